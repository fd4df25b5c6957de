"""`determined_by` checks that records which agree in some terms agree in this one."""

from functools import partial

import polars as pl

from fcd.checks.kind import (
    HINT,
    IS_SECRET,
    CheckKind,
    Dimension,
    Grouping,
    ValueTest,
    WrittenCheck,
    within_message,
)
from fcd.checks.parameters import as_parameters
from fcd.rules.schemas import SOME_TEXTS
from fcd.tables.table import RECORD

TRUSTED = "trusted"
_VALUE = "value"


def is_trusted(check: WrittenCheck) -> pl.Expr | None:
    """Tell for each record whether it meets the entry's `trust`, however it is read."""
    if check.rule.trust is None:
        return None
    readings = check.scope.condition(check.rule.trust).each
    return pl.all_horizontal(map(check.scope.steps.for_any, readings)).fill_null(False)


def voters(group: list[str], records: pl.DataFrame) -> pl.DataFrame:
    """Keep a group's trusted records, or all of them if it has none."""
    if TRUSTED not in records.columns:
        return records
    return records.filter(pl.col(TRUSTED) == pl.col(TRUSTED).any().over(group))


def _bind(check: WrittenCheck) -> ValueTest:
    terms = [check.scope.named(node) for node in check.setting.items()]
    if not terms:
        raise check.setting.error("'determined_by' names no term")
    group = {f"key{n}": check.comparable(term) for n, term in enumerate(terms)}
    keys = {**group, _VALUE: check.comparable(check.term)}
    if (trusted := is_trusted(check)) is not None:
        keys[TRUSTED] = trusted
    labels = " + ".join(term.label for term in terms)
    reason = f"{check.label} differs from other records with the same {labels}"
    decide, column = partial(_outliers, list(group)), check.scope.steps.reserve(pl.String())
    return ValueTest.of_groups(Grouping(keys, decide, column, by=list(group)), reason)


def _outliers(group: list[str], records: pl.DataFrame) -> pl.DataFrame:
    group = within_message(group, records)
    is_secret = pl.col(IS_SECRET).any() if IS_SECRET in records.columns else pl.lit(False)
    by_value = voters(group, records).group_by(*group, _VALUE)
    counts = by_value.agg(pl.len(), is_secret.alias(IS_SECRET))
    most_frequent = counts.filter(pl.col("len") == pl.col("len").max().over(group))
    winners = most_frequent.group_by(group).agg(
        winner=pl.col(_VALUE).min(), tie=pl.len() > 1, hidden=pl.col(IS_SECRET).any()
    )
    values = records if TRUSTED in records.columns else counts
    losers = (
        values.select(*group, _VALUE)
        .unique()
        .join(winners, on=group)
        .filter(pl.col("tie") | (pl.col(_VALUE) != pl.col("winner")))
    )
    hint = as_parameters(
        most=pl.when(~pl.col("tie"), ~pl.col("hidden")).then("winner"),
        is_tie=pl.when("tie").then(True),
    )
    return records.join(losers, on=[*group, _VALUE]).select(RECORD, hint.alias(HINT))


DETERMINED_BY = CheckKind(
    "determined_by",
    Dimension.CONSISTENCY,
    _bind,
    "Records that agree in these terms agree in this one.",
    SOME_TEXTS,
)
