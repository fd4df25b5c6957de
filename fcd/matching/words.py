"""Two texts are laid side by side word by word, whatever the order, with allowance for slips."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import product

from rapidfuzz.distance import OSA, LCSseq

from fcd.matching.customary_words import GIVEN_NAMES, MARK, MULTIPLES, NICKNAMES, SHORT_FORMS, UNITS

_DIGITS = re.compile("[0-9]+")
_HOUSE, _NEXT_DOOR = re.compile("[0-9]{1,5}"), 10
_ROMAN = re.compile("x{0,3}(?:ix|iv|v?i{0,3})")
_MEASURE = re.compile(rf"[a-z]{{0,2}}[0-9{MARK}]+(?:x[0-9{MARK}]+)+[a-z]*|[0-9{MARK}]+(?:{UNITS})")
_QUANTITY = re.compile(f"([0-9]{{1,9}}(?:{MARK}[0-9]{{1,9}})?)({UNITS})")
_FIRST_IDEOGRAPH = "\u2e80"
_HAVE_FORMS = frozenset([*SHORT_FORMS, *NICKNAMES])
_FAR_COMMONER, _USUAL = 3, 7
_MOST_LEFT_OVER = 100
"""If the words that are left make more pairs than these, slips are not looked for."""

Slip = Callable[[str, str], float | None]
"""This tells how far two words are from being one, from 0 to 1, or None if they are two."""


@dataclass(slots=True)
class Alignment:
    shared: float
    """The words that both have are so rare, in bits."""
    slips: float
    left: list[str]
    """Only the first text has these words."""
    right: list[str]


def align(first: list[str], second: list[str], bits: Mapping[str, float], slip: Slip) -> Alignment:
    """Pair the words of two texts. `bits` has each word's rarity."""
    found = Alignment(0.0, 0.0, [], second[:])
    for word in first:
        if word in found.right:
            found.right.remove(word)
            found.shared += bits[word]
        else:
            found.left.append(word)
    left, right = found.left, found.right
    if left and right and len(left) * len(right) <= _MOST_LEFT_OVER:
        if len(left) + len(right) > 2:
            _pair_runs(found, left, right, bits)
            _pair_runs(found, right, left, bits)
        if len(left) != len(right):
            _pair_rest(found, bits)
        _pair_words(found, bits, slip)
        if found.left and found.right:
            _pair_rest(found, bits)
    if found.left or found.right:  # a word that one text repeats is no difference
        found.left = [word for word in found.left if word not in second]
        found.right = [word for word in found.right if word not in first]
    return found


def has_same_digits(one: str, other: str) -> bool:
    return _DIGITS.findall(one) == _DIGITS.findall(other)


def is_model_code(word: str) -> bool:
    """Tell a code that names a product from a measure, which many products have."""
    return len(word) >= 5 and has_digit(word) and _MEASURE.fullmatch(word) is None


def has_digit(word: str) -> bool:
    return not word.isalpha() and _DIGITS.search(word) is not None


def is_numeral(word: str) -> bool:
    return has_digit(word) or _ROMAN.fullmatch(word) is not None


def are_two_given_names(one: str, other: str) -> bool:
    """Tell two names from a slip, however alike they are: `Tim` and `Tom`, `Paul` and `Paula`."""
    if one in GIVEN_NAMES and other in GIVEN_NAMES:
        is_variant = one[:-1] == other[:-1] and {one[-1], other[-1]} == {"a", "e"}
        return NICKNAMES.get(one, one) != NICKNAMES.get(other, other) and not is_variant
    his, hers = (other, one) if one.endswith("a") else (one, other)
    return hers == his.removesuffix("o") + "a" and (his in GIVEN_NAMES or hers in GIVEN_NAMES)


def are_far_houses(first: list[str], second: list[str]) -> bool:
    """Tell whether two addresses have numbers that neither a slip nor one building explains."""
    pairs = list(product(*([w for w in each if _HOUSE.fullmatch(w)] for each in (first, second))))
    return bool(pairs) and all(
        OSA.distance(a, b) > 1 and abs(int(a) - int(b)) > _NEXT_DOOR for a, b in pairs
    )


def slip_in_words(one: str, other: str) -> float | None:
    """Allow a typing error, a customary short form and an abbreviation."""
    if SHORT_FORMS.get(one, one) == SHORT_FORMS.get(other, other):
        return 0.0
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if not (short.isalpha() and long.isalpha()) or long[0] >= _FIRST_IDEOGRAPH:
        return None
    if long in (short + "s", short.removesuffix("y") + "ies") and len(short) >= 3:
        return 0.2
    errors = OSA.distance(short, long, score_cutoff=3)
    if errors == 1 and len(long) >= 4:
        return 0.2 if len(long) >= 8 else 0.4 if len(long) >= 5 else 0.6
    if errors == 2 and len(long) >= 7:
        return 0.5 if len(long) >= 10 else 0.8
    if errors == 3 and len(short) >= 9:
        return 1.0
    if short[0] != long[0] or _ROMAN.fullmatch(long):
        return None
    if long.startswith(short):
        return 0.3 if len(short) >= 7 else 0.6 if len(short) >= 3 else 0.9
    is_contraction = 2 <= len(short) <= 5 and not set(short[1:]).intersection("aeiou")
    return 0.6 if is_contraction and LCSseq.similarity(short, long) == len(short) else None


def slip_in_names(one: str, other: str) -> float | None:
    """Allow a nickname too, and more errors in short words, since people's names are dictated."""
    if NICKNAMES.get(one, one) == NICKNAMES.get(other, other):
        return 0.4
    found = slip_in_words(one, other)
    if found is None and one[0] < _FIRST_IDEOGRAPH and one.isalpha() and other.isalpha():
        return 1.0 if OSA.normalized_similarity(one, other) >= 0.6 else None
    return found


def slip_in_titles(one: str, other: str) -> float | None:
    """Allow a model's code with letters before or after it, such as those of its colour."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if not has_digit(short):
        return slip_in_words(one, other)
    if _quantity(one) == _quantity(other):
        return 0.0
    if long.startswith(short) and long[len(short) :] in UNITS.split("|"):
        return 0.2
    is_within = is_model_code(short) and short in long and has_same_digits(short, long)
    return 0.8 if is_within else None


def _quantity(word: str) -> tuple[Decimal, str] | str:
    """Give a quantity in its smallest unit, and any other word as it is."""
    if (found := _QUANTITY.fullmatch(word)) is None:
        return word
    times, unit = MULTIPLES.get(found[2], (1, found[2]))
    return Decimal(found[1].replace(MARK, ".")) * times, unit


def _pair_runs(
    found: Alignment, wholes: list[str], pieces: list[str], bits: Mapping[str, float]
) -> None:
    """Pair a word with the neighbouring words that spell it."""
    for whole in wholes[:] if len(pieces) > 1 else ():
        for start, piece in enumerate(pieces):
            if piece[0] == whole[0] and (run := _run(whole, pieces[start:])):
                found.shared += bits[whole]
                found.slips += run[1]
                wholes.remove(whole)
                del pieces[start : start + run[0]]
                break


def _run(whole: str, pieces: list[str]) -> tuple[int, float] | None:
    """Tell how many of the first pieces stand for a word, and with what slip."""
    count, spelt = 1, pieces[0]
    while count < len(pieces) and len(spelt) < len(whole):
        count, spelt = count + 1, spelt + pieces[count]
    if spelt == whole:
        return None if whole.isdigit() and len(whole) < 5 else (count, 0)
    if len(whole) < 3 or len(pieces) < 2 or not whole.isalpha():
        return None
    if "".join([each[0] for each in pieces[: len(whole)]]) == whole:
        return len(whole), 1
    start, end = pieces[:2]
    is_shortened = min(len(start), len(end)) >= 3 and len(start + end) < len(whole)
    return (2, 0.6) if is_shortened and whole.startswith(start) and whole.endswith(end) else None


def _pair_words(found: Alignment, bits: Mapping[str, float], slip: Slip) -> None:
    near = []
    for one in found.left:
        for other in found.right:
            if one[0] != other[0] and one[-1] != other[-1] and _is_plain(one, other):
                continue  # most pairs end here, which saves much time
            cost = slip(one, other)
            # A rare word beside a far commoner one is the likelier to be its misspelling.
            if cost is not None:
                is_misspelt = cost < 0.9 and abs(bits[one] - bits[other]) >= _FAR_COMMONER
                if not is_misspelt and max(bits[one], bits[other]) < _USUAL:
                    cost *= 2  # two usual words, as `social` and `socialist`, are seldom one
                near.append((cost / 3 if is_misspelt else cost, one, other))
            elif abs(gap := bits[one] - bits[other]) >= 2 * _FAR_COMMONER and (
                _is_garbled(one, other) if gap > 0 else _is_garbled(other, one)
            ):
                near.append((1.0, one, other))
    for cost, one, other in sorted(near):
        if one in found.left and other in found.right:
            found.left.remove(one)
            found.right.remove(other)
            found.slips += cost
            found.shared += min(bits[one], bits[other], 3 * min(len(one), len(other)))


def _is_plain(one: str, other: str) -> bool:
    """Tell whether two words can be one only by their letters."""
    return (one + other).isalpha() and not (one in _HAVE_FORMS and other in _HAVE_FORMS)


def _is_garbled(rare: str, common: str) -> bool:
    """Tell whether a word is a badly typed or shortened form of another."""
    if not (rare + common).isalpha() or rare[0] >= _FIRST_IDEOGRAPH:
        return False
    models = common, SHORT_FORMS.get(common, common), common[: max(len(rare), 3)]
    return any(OSA.normalized_similarity(rare, model) >= 0.65 for model in models)


def _pair_rest(found: Alignment, bits: Mapping[str, float]) -> None:
    """Pair all that is left if it differs by little more than where its spaces are."""
    one, other = "".join(found.left), "".join(found.right)
    if (
        min(len(one), len(other)) < 6
        or abs(len(one) - len(other)) > 4
        or one[0] >= _FIRST_IDEOGRAPH
    ):
        return
    most = 1 if len(found.left) == len(found.right) else max(len(one) // 6, 1)
    errors = OSA.distance(one, other, score_cutoff=most)
    if errors <= most and has_same_digits(one, other):
        found.shared += min(max(bits[word] for word in each) for each in (found.left, found.right))
        found.slips += 0.5 * errors
        found.left, found.right = [], []
