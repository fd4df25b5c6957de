"""Two texts are laid side by side word by word, whatever the order, with allowance for slips."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from rapidfuzz.distance import OSA, LCSseq

from fcd.matching.customary_words import MARK, MULTIPLES, NICKNAMES, SHORT_FORMS, UNITS

_DIGITS = re.compile("[0-9]+")
_ROMAN = re.compile("x{0,3}(?:ix|iv|v?i{0,3})")
_MEASURE = re.compile(rf"[a-z]{{0,2}}[0-9{MARK}]+(?:x[0-9{MARK}]+)+[a-z]*|[0-9{MARK}]+(?:{UNITS})")
_QUANTITY = re.compile(f"([0-9]{{1,9}}(?:{MARK}[0-9]{{1,9}})?)({UNITS})")
_FIRST_IDEOGRAPH = "\u2e80"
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
    both = set(first).intersection(second)
    found = Alignment(
        sum([bits[word] for word in sorted(both)]),
        0.0,
        [word for word in first if word not in both],
        [word for word in second if word not in both],
    )
    if found.left and found.right and len(found.left) * len(found.right) <= _MOST_LEFT_OVER:
        _pair_runs(found, found.left, found.right, bits)
        _pair_runs(found, found.right, found.left, bits)
        if len(found.left) != len(found.right):
            _pair_rest(found, bits)
        _pair_words(found, bits, slip)
        _pair_rest(found, bits)
    return found


def digits_in(word: str) -> list[str]:
    return _DIGITS.findall(word)


def is_model_code(word: str) -> bool:
    """Tell a code that names a product from a measure, which many products have."""
    return len(word) >= 5 and has_digit(word) and _MEASURE.fullmatch(word) is None


def has_digit(word: str) -> bool:
    return not word.isalpha() and _DIGITS.search(word) is not None


def is_numeral(word: str) -> bool:
    return has_digit(word) or _ROMAN.fullmatch(word) is not None


def slip_in_words(one: str, other: str) -> float | None:
    """Allow a typing error, a customary short form and an abbreviation."""
    if SHORT_FORMS.get(one, one) == SHORT_FORMS.get(other, other):
        return 0.0
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if not (short.isalpha() and long.isalpha()) or long[0] >= _FIRST_IDEOGRAPH:
        return None
    errors = OSA.distance(short, long, score_cutoff=3)
    if errors == 1 and len(long) >= 4:
        return 0.2 if len(long) >= 8 or long == short + "s" else 0.4 if len(long) >= 5 else 0.6
    if errors == 2 and len(long) >= 7:
        return 0.5 if len(long) >= 10 else 0.8
    if errors == 3 and len(short) >= 9:
        return 1.0
    if short[0] != long[0] or _ROMAN.fullmatch(long):
        return None
    if long.startswith(short):
        return 0.6 if len(short) >= 3 else 0.9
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
    is_within = is_model_code(short) and short in long and digits_in(short) == digits_in(long)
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
    """Pair a word with the neighbouring words that spell it, or whose initials it is."""
    for whole in wholes[:] if len(pieces) > 1 else ():
        for start, piece in enumerate(pieces):
            if piece[0] != whole[0]:
                continue
            end, spelt = start + 1, piece
            while end < len(pieces) and len(spelt) < len(whole):
                end, spelt = end + 1, spelt + pieces[end]
            if spelt != whole or (whole.isdigit() and len(whole) < 5):
                end = start + len(whole)
                initials = "".join([each[0] for each in pieces[start:end]])
                if len(whole) < 3 or initials != whole or not whole.isalpha():
                    continue
                found.slips += 1
            found.shared += bits[whole]
            wholes.remove(whole)
            del pieces[start:end]
            break


def _pair_words(found: Alignment, bits: Mapping[str, float], slip: Slip) -> None:
    near = [
        (cost, one, other)
        for one in found.left
        for other in found.right
        if (cost := slip(one, other)) is not None
    ]
    for cost, one, other in sorted(near):
        if one in found.left and other in found.right:
            found.left.remove(one)
            found.right.remove(other)
            # A rare word beside a far commoner one is the likelier to be its misspelling.
            found.slips += cost / 3 if abs(bits[one] - bits[other]) >= 3 and cost < 0.9 else cost
            found.shared += min(bits[one], bits[other], 3 * min(len(one), len(other)))


def _pair_rest(found: Alignment, bits: Mapping[str, float]) -> None:
    """Pair all that is left if it differs by little more than where its spaces are."""
    one, other = "".join(found.left), "".join(found.right)
    if min(len(one), len(other)) < 6 or one[0] >= _FIRST_IDEOGRAPH:
        return
    errors = OSA.distance(one, other, score_cutoff=1)
    if errors <= 1 and digits_in(one) == digits_in(other):
        found.shared += min(max(bits[word] for word in each) for each in (found.left, found.right))
        found.slips += 0.5 * errors
        found.left, found.right = [], []
