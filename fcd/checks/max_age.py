"""`max_age` checks that a date is recent enough."""

from datetime import timedelta

import polars as pl

from fcd.checks.kind import CheckKind, Dimension, ValueTest, WrittenCheck
from fcd.rules.document import Node
from fcd.tables.table import CLOCK
from fcd.values.types import DATE, DATETIME
from fcd.values.written_times import DURATION, duration_of


def age_of(setting: Node) -> timedelta:
    try:
        return duration_of(setting.text())
    except ValueError as error:
        raise setting.error(f"'max_age' {error}") from error


def _bind(check: WrittenCheck) -> ValueTest:
    written = check.setting.text().strip()
    declared = check.value_type()
    if declared not in (None, DATE, DATETIME):
        raise check.setting.error("'max_age' needs the type date or datetime")
    oldest = pl.col(CLOCK) - age_of(check.setting)
    limit = oldest.dt.date() if declared is DATE else oldest
    outcomes = check.read(declared or DATETIME).map(lambda moment: moment >= limit)
    reason = f"{check.label} is older than {written}"
    if declared is None:  # no `type` check is there to report what is not a date
        filled = pl.when(check.value.is_not_null())
        outcomes = outcomes.map(lambda recent: filled.then(recent.fill_null(False)))
        reason += ", or is not a date"
    return ValueTest(outcomes, reason)


MAX_AGE = CheckKind(
    "max_age",
    Dimension.CURRENTNESS,
    _bind,
    "The date is at most this old: 365d.",
    {"type": "string", "pattern": f"^{DURATION}$"},
)
