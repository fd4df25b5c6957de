"""`max_age`: a date is recent enough."""

import re
from datetime import timedelta

import polars as pl

from fcd.checks.kind import Dimension, Kind, Subject, Test
from fcd.rules.document import Node
from fcd.tables.table import CLOCK
from fcd.values.types import DATE, DATETIME

_UNITS = {
    "s": timedelta(seconds=1),
    "min": timedelta(minutes=1),
    "h": timedelta(hours=1),
    "d": timedelta(days=1),
    "w": timedelta(weeks=1),
    "y": timedelta(days=365),
}
_LONGEST = timedelta(days=365_000)

AGE = rf"([0-9]{{1,6}}) ?({'|'.join(_UNITS)})"


def age_of(setting: Node) -> timedelta:
    age = re.fullmatch(AGE, setting.text().strip())
    if age is None:
        units = ", ".join(_UNITS)
        raise setting.error(f"'max_age' is written like 365d ({units}), not '{setting.text()}'")
    return min(int(age[1]) * _UNITS[age[2]], _LONGEST)


def _bind(subject: Subject) -> Test:
    written = subject.setting.text().strip()
    declared = subject.value_type()
    if declared not in (None, DATE, DATETIME):
        raise subject.setting.error("'max_age' needs the type date or datetime")
    oldest = pl.col(CLOCK) - age_of(subject.setting)
    limit = oldest.dt.date() if declared is DATE else oldest
    outcomes = subject.read(declared or DATETIME).map(lambda moment: moment >= limit)
    reason = f"{subject.label} is older than {written}"
    if declared is None:  # no `type` check is there to report what is not a date
        filled = pl.when(subject.term.value.is_not_null())
        outcomes = outcomes.map(lambda recent: filled.then(recent.fill_null(False)))
        reason += ", or is not a date"
    return Test(outcomes, reason)


MAX_AGE = Kind("max_age", Dimension.CURRENTNESS, _bind)
