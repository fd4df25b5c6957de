"""What a job's latest runs say, with no database."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from fcd.values.departures import UsualRange
from fcd.values.written_times import GRACE

HISTORY = 30

_LEAST_SHARE, _LEAST_ROWS = 0.2, 10
_LEAST_DELAY = timedelta(minutes=5)
_LEAST_SPAN = timedelta(hours=1)
"""A few runs by hand, one after the other, make no rhythm."""


class Rhythm(NamedTuple):
    usual: timedelta
    longest: timedelta
    """After a pause of more than this, the job is late."""


def rhythm_of(starts: Sequence[int]) -> Rhythm | None:
    """Of its runs' starts in microseconds, in order. None if they are too few or too irregular."""
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = UsualRange.of(gaps)
    if usual is None or usual.spread > usual.middle or _length(sum(gaps)) < _LEAST_SPAN:
        return None
    middle = _length(usual.middle)
    # A long pause that has come twice, such as a weekend, is part of the rhythm.
    repeated = _length(sorted(gaps)[-2]) * GRACE
    return Rhythm(middle, max(repeated, middle + max(_length(usual.spread), _LEAST_DELAY)))


def departs(rows: int, history: Sequence[int]) -> float | None:
    """The usual count, if this one departs from it."""
    usual = UsualRange.of(history)
    if usual and usual.is_left_by(rows, max(usual.middle * _LEAST_SHARE, _LEAST_ROWS)):
        return usual.middle
    return None


def in_words(length: timedelta) -> str:
    seconds = length.total_seconds()
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _length(microseconds: float) -> timedelta:
    return timedelta(microseconds=microseconds)
