"""A column with few values gets a list of them, without its misspellings and strays."""

import re
from collections.abc import Callable, Collection

from rapidfuzz import process
from rapidfuzz.distance import OSA, Hamming

from fcd.profiling.counts import MOST, SuggestedCheck, ValueCounts

Vouch = Callable[[Collection[str]], set[str]]
"""The function gives those of some values that other columns bear out."""

LONG_LIST = 20

_FEWEST_VALUES = 20
_MOST_COMPARED = 2000
_MOST_LISTED = 300
_ALWAYS_LISTED = 50
_COMMON_SLIPS = 3  # from so many misspellings on, a column is known to have them
_LONGEST_LISTED = 80
_REPEATS = 5  # how often a listed value occurs on average, at least
_NEW_VALUES = 0.02
"""The share of values seen once estimates how many of the next file's would be new."""

# How many times as often as a misspelling its model must occur; and as a stray, any other value.
_RARER = 5
_SHORT_RARER = 20
_STRAY_RARER = 20

# Lengths of a model. In a short one, a single letter may well make another code.
_SHORT = 4
_LONG = 7
_FEW_CODES = 10


def suggest_values(counts: ValueCounts, vouch: Vouch) -> SuggestedCheck | None:
    if counts.total < _FEWEST_VALUES or len(counts) > _MOST_COMPARED:
        return None
    if counts.counts[:_MOST_LISTED].sum() < MOST * counts.total:
        return None
    suspects = _misspellings(counts)
    fits = ~counts.among(suspects - vouch(suspects))
    listed = counts.where(fits)
    seen_once = (listed.counts == 1).sum()
    is_closed = seen_once <= _NEW_VALUES * counts.total and listed.total >= _REPEATS * len(listed)
    if not is_closed or len(listed) > _MOST_LISTED or counts.share(fits) < MOST:
        return None
    if len(listed) > _ALWAYS_LISTED and len(counts) - len(listed) < _COMMON_SLIPS:
        return None  # so long a list is worth it only if it finds misspellings
    fits &= ~counts.among(_strays(listed))
    if counts.share(fits) < MOST:
        return None
    values = sorted(counts.values.filter(fits))
    if any(len(value) > _LONGEST_LISTED or not value.strip() for value in values):
        return None
    return SuggestedCheck({"values": values}, fits)


def _strays(counts: ValueCounts) -> set[str]:
    """Find one-offs beside a few common values. Where counts tail off, rare values are normal."""
    is_rare = counts.counts == 1
    common, rare = counts.where(~is_rare), counts.where(is_rare)
    if not rare or not 0 < len(common) <= LONG_LIST:
        return set()
    if common.counts[-1] < _STRAY_RARER:
        return set()
    # Any number would be the sibling of any other.
    models = [model for model in common.values if not model.isdigit()]
    return {value for value in rare.values if not any(is_sibling(value, each) for each in models)}


def _misspellings(counts: ValueCounts) -> set[str]:
    """Find the rare values that are close to a far more common one, their model."""
    pairs = counts.pairs()
    common = {value: count for value, count in pairs[:_MOST_LISTED] if count >= _RARER}
    folded = {value: value.casefold() for value in common}
    # Among many short codes, every other one is a letter away from some.
    codes = sum(len(value) <= _SHORT for value in common)
    shortest = _SHORT + 1 if codes > _FEW_CODES else 2
    plain, doubtful, unlike = set(), set(), {}
    for value, count in pairs:
        if _RARER * count > pairs[0][1]:
            continue
        near = process.extract(
            value.casefold(), folded, scorer=OSA.distance, score_cutoff=len(value) // 2 + 1
        )
        models = {model: common[model] / count for *_, model in near}
        models = {model: ratio for model, ratio in models.items() if ratio >= _RARER}
        if any(_is_plain_slip(value, model) for model in models):
            plain.add(value)
        elif any(
            _may_be_slip(value, model, ratio)
            for model, ratio in models.items()
            if len(model) >= shortest
        ):
            doubtful.add(value)
        elif count < _RARER and count < 0.01 * counts.total:
            unlike[value] = models
    # `Iran` is close to `Iraq`. Such likeness counts only where most rare values have it.
    slips = len(plain) + len(doubtful)
    if slips < max(_COMMON_SLIPS, 2 * len(unlike)):
        return plain
    # Where slips are that common, some values have several.
    garbled = {
        value for value in unlike if any(_is_garbled(value, model) for model in unlike[value])
    }
    return plain | doubtful | garbled


def _is_plain_slip(value: str, model: str) -> bool:
    """Tell whether they differ only in case and spacing, or in one letter of a long word."""
    if "".join(value.casefold().split()) == "".join(model.casefold().split()):
        return True
    if len(model) < _LONG or OSA.distance(value, model, score_cutoff=1) > 1:
        return False
    return not is_sibling(value, model)


def _may_be_slip(value: str, model: str, ratio: float) -> bool:
    if len(model) < _SHORT and ratio < _SHORT_RARER:
        return False
    allowed = max(len(model) // 4, 1)
    is_close = OSA.distance(value, model, score_cutoff=allowed) <= allowed
    return is_close and not is_sibling(value, model)


def _is_garbled(value: str, model: str) -> bool:
    if len(value) != len(model) or len(model) <= _SHORT or is_sibling(value, model):
        return False
    return 0 < Hamming.distance(value, model) <= 0.4 * len(model)


def is_sibling(value: str, model: str) -> bool:
    """Tell whether both are of one series: `NET45` and `NET30`, or `XXL` and `XL`."""

    def stem(text: str) -> str:
        lettered = re.sub(r"(?<=[\W_])(?:[^\W\d_]|[IVX]+)$", "A", text.rstrip("+-"))
        return re.sub(r"\d+", "9", lettered)

    is_size = all(re.fullmatch("X*[SML]", each) for each in (value, model))
    return is_size or stem(value) == stem(model)
