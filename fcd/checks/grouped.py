"""What the checks that compare records with each other share."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from fcd.checks.kind import Grouping, Keeps, Subject, Test
from fcd.expressions.terms import Readings
from fcd.rules.model import Reach
from fcd.tables.table import OFFSET


def within_message(keys: list[str], records: pl.DataFrame) -> list[str]:
    """Records are compared only with those of their own message."""
    return [*keys, OFFSET] if OFFSET in records.columns else keys


def group_test(
    subject: Subject,
    keys: Mapping[str, pl.Expr],
    decide: Callable[[pl.DataFrame], pl.DataFrame],
    reason: str,
    *,
    by: Sequence[str] = (),
    reach: Reach | None = None,
    keeps: Keeps | None = None,
    names_others: bool = False,
) -> Test:
    """A test that applies where no key is missing, and fails the records that `decide` names."""
    column = subject.scope.steps.reserve(pl.String())
    grouping = Grouping(keys, decide, column, by or list(keys), reach, keeps, names_others)
    hint = pl.col(grouping.column)
    complete = pl.all_horizontal(key.is_not_null() for key in keys.values())
    outcome = pl.when(complete).then(hint.is_null())
    return Test(Readings((outcome,)), reason, grouping)
