"""Charts over time are laid out here, in percentages of the plot. `charts.html` draws them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from fcd.errors import count_of
from fcd.report.wording import percent
from fcd_manager.history.levels import RuleChange

_FLOORS = (95, 90, 80, 60, 40, 20, 0)
"""A level's axis starts at the highest of these that shows it whole."""


@dataclass(frozen=True)
class Period:
    """A period is the hours or days that a chart covers."""

    title: str
    step: timedelta
    steps: int
    end: datetime

    @classmethod
    def until(cls, moment: datetime, title: str, step: timedelta, steps: int) -> "Period":
        midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
        return cls(title, step, steps, midnight + ((moment - midnight) // step + 1) * step)

    @property
    def start(self) -> datetime:
        return self.end - self.step * self.steps

    @property
    def is_hourly(self) -> bool:
        return self.step < timedelta(days=1)

    def place_of(self, moment: datetime) -> float:
        """Place the moment in the middle of its step."""
        return round(100 * ((moment - self.start) // self.step + 0.5) / self.steps, 2)

    def label_of(self, moment: datetime) -> str:
        return f"{moment.day} {moment:%b}" + (f", {moment:%H}:00" if self.is_hourly else "")


class Point(NamedTuple):
    x: float
    y: float
    title: str


class RuleChangeMark(NamedTuple):
    x: float
    label: str
    title: str


class Chart(NamedTuple):
    period: Period
    points: Sequence[Point]
    marks: Sequence[RuleChangeMark]
    bottom: str
    top: str
    has_bars: bool

    @property
    def description(self) -> str:
        ends = dict.fromkeys(point.title for point in (*self.points[:1], *self.points[-1:]))
        return "; ".join([*ends, *(mark.title for mark in self.marks)]) or "Nothing measured"


def level_chart(
    period: Period, levels: Mapping[datetime, float | None], changes: Sequence[RuleChange]
) -> Chart:
    known = {moment: level for moment, level in levels.items() if level is not None}
    floor = next(each for each in _FLOORS if each <= min(known.values(), default=0))
    points = [
        _point(period, moment, (level - floor) / (100 - floor), percent(level))
        for moment, level in known.items()
    ]
    return Chart(period, points, _marks(period, changes), f"{floor}%", "100%", has_bars=False)


def volume_chart(
    period: Period, records: Mapping[datetime, int], changes: Sequence[RuleChange]
) -> Chart:
    top = _round_up(max(records.values(), default=0))
    points = [
        _point(period, moment, count / top, count_of(count, "record"))
        for moment, count in records.items()
    ]
    return Chart(period, points, _marks(period, changes), "0", _short(top), has_bars=True)


def _point(period: Period, moment: datetime, height: float, words: str) -> Point:
    title = f"{period.label_of(moment)}: {words}"
    return Point(period.place_of(moment), round(100 - 100 * height, 2), title)


def _marks(period: Period, changes: Sequence[RuleChange]) -> list[RuleChangeMark]:
    """Mark where the rules change. Of several changes in one step, the last stands for all."""
    marks = {}
    for change in changes:
        rules = f"{change.rule_set}, version {change.version}" if change.rule_set else "none"
        title = f"{period.label_of(change.at)}: the rules change to {rules}"
        x = period.place_of(change.at)
        marks[x] = RuleChangeMark(x, f"v{change.version}" if change.rule_set else "none", title)
    return list(marks.values())


def _round_up(count: int) -> int:
    unit: int = 10 ** math.floor(math.log10(max(count, 1)))
    return max(math.ceil(count / unit), 1) * unit


def _short(count: int) -> str:
    units = ((10**9, "G"), (10**6, "M"), (10**3, "k"))
    return next((f"{count // size}{letter}" for size, letter in units if count >= size), str(count))
