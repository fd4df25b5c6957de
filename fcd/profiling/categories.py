"""The list of a column with few values. A rare value is left out only if it is a misspelling."""

import re
from collections.abc import Callable, Collection

from rapidfuzz.distance import OSA, Hamming

from fcd.profiling.counts import MOST, Counts, Suggestion

Vouch = Callable[[Collection[str]], set[str]]
"""Gives those of some values that other columns bear out."""

LONG_LIST = 20

_FEWEST_VALUES = 20
_MOST_COMPARED = 2000
_MOST_LISTED = 50
_LONGEST_LISTED = 80
_REPEATS = 5
_NEW_VALUES = 0.02
"""The share of values seen once estimates how many of the next file's would be new."""

_RARER = 5
_SHORT = 4
_SHORT_RARER = 20
_LONG = 7


def suggest_values(counts: Counts, vouch: Vouch) -> Suggestion | None:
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
    values = sorted(listed.values)
    if any(len(value) > _LONGEST_LISTED or not value.strip() for value in values):
        return None
    return Suggestion({"values": values}, fits)


def _misspellings(counts: Counts) -> set[str]:
    pairs = counts.pairs()
    common = [(value, count) for value, count in pairs[:_MOST_LISTED] if count >= _RARER]
    plain, doubtful, unlike = set(), set(), set()
    for value, count in pairs:
        models = [(model, times / count) for model, times in common if times >= _RARER * count]
        if any(_is_plain_slip(value, model) for model, _ in models):
            plain.add(value)
        elif any(_may_be_slip(value, model, ratio) for model, ratio in models):
            doubtful.add(value)
        elif models and count < 0.01 * counts.total:
            unlike.add(value)
    # `Iran` is close to `Iraq`. Such likeness counts only where most rare values have it.
    slips = len(plain) + len(doubtful)
    if slips < max(3, 2 * len(unlike)):
        return plain
    # Where slips are that common, some values have several.
    garbled = {value for value in unlike if any(_is_garbled(value, model) for model, _ in common)}
    return plain | doubtful | garbled


def _is_plain_slip(value: str, model: str) -> bool:
    """The same but for case and spacing, or a long word with one wrong letter."""
    if "".join(value.casefold().split()) == "".join(model.casefold().split()):
        return True
    if len(model) < _LONG or OSA.distance(value, model, score_cutoff=1) > 1:
        return False
    return not _is_sibling(value, model)


def _may_be_slip(value: str, model: str, ratio: float) -> bool:
    if len(model) < 2 or (len(model) < _SHORT and ratio < _SHORT_RARER):
        return False
    allowed = max(len(model) // 4, 1)
    is_close = OSA.distance(value, model, score_cutoff=allowed) <= allowed
    return is_close and not _is_sibling(value, model)


def _is_garbled(value: str, model: str) -> bool:
    if len(value) != len(model) or len(model) <= _SHORT or _is_sibling(value, model):
        return False
    return 0 < Hamming.distance(value, model) <= 0.4 * len(model)


def _is_sibling(value: str, model: str) -> bool:
    """`NET45` beside `NET30`, `Class C` beside `Class A`, `XXL` beside `XL`."""

    def stem(text: str) -> str:
        lettered = re.sub(r"(?<=[\W_])(?:[^\W\d_]|[IVX]+)$", "A", text.rstrip("+-"))
        return re.sub(r"\d+", "9", lettered)

    is_size = all(re.fullmatch("X*[SML]", each) for each in (value, model))
    return is_size or stem(value) == stem(model)
