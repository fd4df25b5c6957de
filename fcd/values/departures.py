"""A figure departs from its history if it lies outside the usual range.

The median and the deviations from it are used, so that one bad night does not hide the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

LEAST_HISTORY = 5

_DEVIATIONS = 4
_TO_STANDARD_DEVIATION = 1.4826


@dataclass(frozen=True)
class UsualRange:
    """A figure is usual if it lies within `spread` of its history's median."""

    middle: float
    spread: float

    @classmethod
    def of(cls, history: Sequence[float]) -> "UsualRange | None":
        if len(history) < LEAST_HISTORY:
            return None
        middle = median(history)
        deviation = median(abs(figure - middle) for figure in history)
        return cls(middle, _DEVIATIONS * _TO_STANDARD_DEVIATION * deviation)

    def is_left_by(self, figure: float, least: float) -> bool:
        """Tell whether the figure departs. `least` keeps a small step from being an alarm."""
        return abs(figure - self.middle) > max(self.spread, least)
