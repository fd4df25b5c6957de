"""A comparison gives points to two unequal spellings. A point is a bit: it doubles the odds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from fcd.matching import words
from fcd.matching.customary_words import MAIL_PROVIDER, MINOR_WORDS, POST_BOX
from fcd.matching.evidence import Agreement

Verdict = tuple[Agreement, float]

_RARE = 10.0
"""A word of so many bits, which one record in a thousand has, is as telling as any."""
_MINOR = 0.25
"""Words of less weight, such as `of the`, are no rivals."""


@dataclass(slots=True)
class Scale:
    """A comparison weighs by what is known of its term."""

    enough: float
    """These bits single out one record of all."""
    bonus: float
    penalty: float
    bits: Mapping[str, float]
    """Each word is so rare."""

    def weight(self, left_over: list[str]) -> float:
        """Add up how telling these words are, each from 0 to 1."""
        bits = self.bits
        return sum([0.1 if w in MINOR_WORDS else min(bits[w] / _RARE, 1) for w in left_over])


Comparison = Callable[[str, str, float, Scale], Verdict]
"""It is also given the rarity of the commoner of the two values."""


def exactly(_one: str, _other: str, _rarity: float, scale: Scale) -> Verdict:
    return Agreement.DIFFERENT, -scale.penalty


def codes(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Allow one wrong character, and a prefix such as a country's."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if len(short) >= 6 and long.endswith(short) and long[: -len(short)].rstrip("0").isalpha():
        return Agreement.ALIKE, rarity + scale.bonus - 1
    if len(long) >= 6 and OSA.distance(one, other, score_cutoff=1) == 1:
        # Numbers that are given out in turn are near each other by chance.
        is_in_turn = one[:-2] == other[:-2]
        return (Agreement.PARTLY, 1) if is_in_turn else (Agreement.NEAR, min(rarity - 6, 6))
    return Agreement.DIFFERENT, -scale.penalty


def phones(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Allow that one lacks the code of the country or the area."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if len(short) >= 6 and long.endswith(short):
        return Agreement.ALIKE, rarity + scale.bonus - 1
    return codes(one, other, rarity - 2, scale)


def postcodes(one: str, other: str, _rarity: float, scale: Scale) -> Verdict:
    if OSA.distance(one, other, score_cutoff=1) == 1:
        return Agreement.PARTLY, 0
    return Agreement.DIFFERENT, -scale.penalty


def spellings(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Allow typing errors, and an addition such as a city's district."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    errors = OSA.distance(one, other, score_cutoff=2)
    if errors <= min(len(long) // 4, 2) and words.has_same_digits(one, other):
        return Agreement.ALIKE, max(rarity - 2, 0)
    if len(short) >= 4 and short in long:
        return Agreement.CONTAINED, max(rarity - 4, 0)
    return Agreement.DIFFERENT, -scale.penalty


def features(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Take sizes and other short values exactly."""
    is_exact = min(len(one), len(other)) < 5 or words.has_digit(one + other)
    return (exactly if is_exact else spellings)(one, other, rarity, scale)


def emails(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Compare addresses whose two words are the mailbox and the domain."""
    if OSA.distance(one, other, score_cutoff=1) == 1 and words.has_same_digits(one, other):
        return Agreement.ALIKE, max(rarity - 3, 0)
    domain = one.rpartition(" ")[2]
    is_own = scale.bits[domain] >= scale.enough - 1.1 and not MAIL_PROVIDER.match(domain)
    if is_own and domain == other.rpartition(" ")[2]:
        return Agreement.ONE_DOMAIN, scale.enough / 2
    return Agreement.DIFFERENT, -scale.penalty


def birth_dates(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Allow one wrong digit, and day and month in each other's place."""
    if one[:4] + one[6:] + one[4:6] == other:
        return Agreement.ALIKE, max(rarity - 1, 0)
    if OSA.distance(one, other, score_cutoff=1) == 1:
        return Agreement.NEAR, max(rarity - 7, 0)
    return Agreement.DOUBTFUL, -scale.penalty


def organizations(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    found = words.align(one.split(), other.split(), scale.bits, words.slip_in_words)
    if not found.left and not found.right:
        return Agreement.ALIKE, rarity + scale.bonus - 4 * found.slips
    if not found.shared:
        return Agreement.DIFFERENT, -scale.penalty
    less, more = sorted((scale.weight(found.left), scale.weight(found.right)))
    shared = min(found.shared, rarity) - 4 * found.slips
    if MINOR_WORDS.issuperset(found.left + found.right):
        return Agreement.ALIKE, shared + scale.bonus - 1 - 5 * more
    # However common a further word is, the name alone is then not enough.
    contained = shared + scale.bonus - min(2.8 + 3.2 * more, 9)
    if not less:
        return Agreement.CONTAINED, contained
    # A rare word in place of another one speaks against, whatever else is shared.
    rivals = -scale.penalty * (1 - found.shared / (found.shared + _RARE * less))
    if any(map(words.is_numeral, found.left)) and any(map(words.is_numeral, found.right)):
        return Agreement.DOUBTFUL, rivals
    share = min(less / 0.4, 1)
    return Agreement.PARTLY, share * rivals + (1 - share) * contained


def people(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    first, second = one.split(), other.split()
    found = words.align(first, second, scale.bits, words.slip_in_names)
    if not found.shared:
        return Agreement.DIFFERENT, -scale.penalty
    relatives = Agreement.DIFFERENT, -0.8 * scale.penalty
    have_own_starts = first[0] not in second and second[0] not in first
    if have_own_starts and words.are_two_given_names(first[0], second[0]):
        return relatives
    shared = min(found.shared, rarity) - 3 * found.slips
    if not found.left and not found.right:
        return Agreement.ALIKE, shared + scale.bonus
    if not found.left or not found.right:
        # A family shares its name, so that alone says little.
        return Agreement.CONTAINED, shared - 2 if min(len(first), len(second)) > 1 else shared / 3
    if first[0] in found.left and second[0] in found.right:
        return relatives
    return Agreement.DOUBTFUL, -0.4 * scale.penalty


def addresses(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    if bool(POST_BOX.match(one)) != bool(POST_BOX.match(other)):
        return Agreement.BLANK, 0  # a box says nothing of a street
    found = words.align(one.split(), other.split(), scale.bits, words.slip_in_words)
    if not found.left and not found.right:
        return Agreement.ALIKE, rarity + scale.bonus - 2 * found.slips
    shared = min(found.shared, rarity) - 2 * found.slips
    if not found.left or not found.right:
        return Agreement.CONTAINED, shared - 1
    less = min(scale.weight(found.left), scale.weight(found.right))
    points = shared - 8 * less
    if points <= -scale.penalty / 2 or found.shared < _RARE * less / 2:
        return Agreement.DOUBTFUL, -scale.penalty
    both = [word for word in one.split() if word not in found.left]
    is_far = all(map(str.isdigit, both)) or (  # only the number, or only the street
        not any(map(str.isdigit, both)) and words.are_far_houses(found.left, found.right)
    )
    return Agreement.DOUBTFUL if is_far else Agreement.PARTLY, points


def titles(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Compare what a product or a work is called, in which codes and measures tell most."""
    first, second = one.split(), other.split()
    found = words.align(first, second, scale.bits, words.slip_in_titles)
    if not found.left and not found.right:
        return Agreement.ALIKE, rarity + scale.bonus - 3 * found.slips
    if not found.shared:
        return Agreement.DIFFERENT, -scale.penalty
    less, more = sorted((scale.weight(found.left), scale.weight(found.right)))
    likeness = found.shared / (found.shared + _RARE * (less + 0.35 * more + found.slips / 2))
    points = (rarity + scale.bonus + scale.penalty) * likeness**1.5 - scale.penalty
    if any(map(words.is_numeral, found.left)) and any(map(words.is_numeral, found.right)):
        return Agreement.DIFFERENT, min(points, 0) - 3
    models = [scale.bits[w] for w in first if w not in found.left and words.is_model_code(w)]
    is_variant = all(map(words.has_digit, found.left + found.right))
    if models and max(models) >= scale.enough - 1.7 and not is_variant:
        return Agreement.PARTLY, max(points, scale.enough + 1 + 3 * likeness)
    if MINOR_WORDS.issuperset(found.left + found.right):
        return Agreement.ALIKE, points
    # Any word may be what tells two variants apart.
    return Agreement.DOUBTFUL, min(points, points / 2) if less >= _MINOR else points


def texts(one: str, other: str, rarity: float, scale: Scale) -> Verdict:
    """Compare free text by the share of its words that both have."""
    first, second = set(one.split()), set(other.split())
    shared = scale.weight(sorted(first & second))
    least = min(scale.weight(sorted(first)), scale.weight(sorted(second)))
    if shared * 4 <= least:
        return Agreement.DIFFERENT, -scale.penalty
    return Agreement.PARTLY, min(rarity, 4) * (shared / least - 0.25)
