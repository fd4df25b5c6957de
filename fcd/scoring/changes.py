"""What cleaning has changed is told cell by cell, and by the levels that the records came with."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import or_

import polars as pl

from fcd.checks.kind import Dimension
from fcd.cleaning.columns import KEPT, RULE, SAFETY, SENT, Safety, beside
from fcd.errors import NOWHERE
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK, is_secret, shown
from fcd.tables.table import ACCURACY, CLOCK, COMPLETENESS, RECORD, ROW, TIDY, Column
from fcd.values.formulas import first_formula
from fcd.values.text import as_json_array, clean_texts

SCHEMA = pl.Schema(
    {ROW: pl.Int64(), RECORD: pl.Int64()}
    | dict.fromkeys(("key", "column", "before", "after", "rule", "safety"), pl.String())
)
NO_CHANGES = pl.DataFrame(schema=SCHEMA)

AS_SENT = {level: f"{level} as sent" for level in (COMPLETENESS, ACCURACY)}
"""Each level of a cleaned record has this column for what it was before."""
_WORTH_A_LOOK = 2000


def is_changed(column: Column) -> pl.Expr:
    return pl.col(beside(column, RULE)).is_not_null()


def changes_in(program: Program, batch: pl.DataFrame) -> pl.DataFrame:
    """List a cleaned batch's changed cells in record order, with sensitive values masked."""
    columns = sorted(program.cleaner.rules if program.cleaner else (), key=lambda c: c.position)
    parts = [
        program.run(("changes", column.key), partial(_changes_of, program, column), batch)
        for column in columns
        if batch[beside(column, RULE)].count()
    ]
    return pl.concat([NO_CHANGES, *parts]).sort(RECORD, maintain_order=True)


def _changes_of(program: Program, column: Column, frame: pl.LazyFrame) -> pl.LazyFrame:
    scope = program.sides[0].scope
    term = scope.term(scope.naming.name_of(column), NOWHERE)
    texts = [pl.col(beside(column, SENT)), pl.col(column.key)]
    texts = list(map(as_json_array, texts)) if column.repeated else texts
    if (secret := is_secret(program, term, is_failing=True)) is not None:
        # A value that was only spelt otherwise is in its own column, if it passes there.
        is_respelt = (pl.col(beside(column, SAFETY)) == Safety.SAFE.value) & term.present
        secret = pl.when(is_respelt).then(is_secret(program, term)).otherwise(secret)
        texts = [pl.when(secret, text != "").then(pl.lit(MASK)).otherwise(text) for text in texts]
    columns = {
        ROW: pl.col(ROW),
        RECORD: pl.col(RECORD),
        "key": shown(program, program.key) if program.key else pl.lit(None, pl.String),
        "column": pl.lit(term.label),
        "before": texts[0],
        "after": texts[1],
        "rule": pl.col(beside(column, RULE)),
        "safety": pl.col(beside(column, SAFETY)).cast(pl.String),
    }
    needed = program.steps.narrowed(frame, [*columns.values(), is_changed(column)])
    return program.steps.select(needed.filter(is_changed(column)), columns)


def with_levels_as_sent(
    program: Program,
    measured: pl.DataFrame,
    stages: Sequence[Callable[[Program, pl.LazyFrame], pl.LazyFrame]],
) -> pl.DataFrame:
    """Add the levels that these stages, which have measured the batch, give it as it was sent.

    A check is run again only where a cell that it reads has changed.
    """
    if program.cleaner is None or not stages:
        return measured
    levels = [level for level in AS_SENT if level in measured.columns]
    columns = [each for each in program.cleaner.rules if measured[beside(each, RULE)].count()]
    if not columns:
        return measured.with_columns(pl.col(level).alias(AS_SENT[level]) for level in levels)
    swapped = {key: beside(key, SENT) for column in program.cleaner.rules for key in column.schema}
    inputs = {name: measured[swapped.get(name, name)] for name in (*program.shape.schema, CLOCK)}
    sent = pl.DataFrame(inputs).with_columns(pl.lit(False).alias(TIDY))
    changed = {column.key: measured[beside(column, RULE)].is_not_null() for column in columns}
    checks = [check for check in program.checks if check.column in measured.columns]
    outcomes = [_as_sent(program, check, measured[check.column], sent, changed) for check in checks]

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        return reduce(lambda so_far, stage: stage(program, so_far), stages, frame).select(levels)

    found = program.run(("as sent", *stages), build, measured.with_columns(outcomes)).get_columns()
    if len(places := _with_other_gaps(program, measured, columns).arg_true()):
        own = program.run(("as sent", *stages), build, sent.hstack(outcomes)[places])
        found = [level.scatter(places, own[level.name]) for level in found]
    return measured.hstack([level.alias(AS_SENT[level.name]) for level in found])


def _with_other_gaps(program: Program, batch: pl.DataFrame, columns: Sequence[Column]) -> pl.Series:
    """Mark the records in which cleaning may have filled or emptied a term."""
    derives = any(party.rules.derive for party in program.plan.parties)
    may_differ = (
        is_changed(each)
        & (
            pl.col(each.key).is_null()
            | (pl.col(beside(each, SAFETY)) != Safety.SAFE.value)
            | derives
            | each.repeated
        )
        for each in columns
    )
    return batch.select(pl.any_horizontal(may_differ)).to_series()


def with_tidy_marks(program: Program, batch: pl.DataFrame) -> pl.DataFrame:
    """Mark a large batch as tidy if cleaning has made it so, which spares the checks their look."""
    if program.cleaner is None or len(batch) < _WORTH_A_LOOK or batch[TIDY].sum() == len(batch):
        return batch
    columns, cleaned = program.shape.columns, program.cleaner.rules
    is_left = (pl.col(beside(each, KEPT)) for each in cleaned)
    if program.shape.has_surplus or any(each.repeated for each in columns):
        return batch
    others = (batch[each.key] for each in columns if each not in cleaned)
    if not all(clean_texts(each).equals(each) for each in others):
        return batch
    formula = first_formula([pl.col(each.key) for each in columns], pl.lit(False))
    if batch.select(pl.any_horizontal(formula.is_not_null(), *is_left).any()).item():
        return batch
    return batch.with_columns(pl.lit(True).alias(TIDY))


def _as_sent(
    program: Program,
    check: Check,
    outcomes: pl.Series,
    sent: pl.DataFrame,
    changed: Mapping[str, pl.Series],
) -> pl.Series:
    if check.dimension not in (Dimension.COMPLETENESS, Dimension.ACCURACY):
        return outcomes
    read = sorted({TIDY, *program.steps.inputs_of([check.outcome])})
    if not (stale := [changed[key] for key in read if key in changed]):
        return outcomes
    places = reduce(or_, stale).arg_true()
    build = partial(program.steps.select, columns={check.column: check.outcome})
    anew = program.run(("as sent", check), build, sent.select(read)[places])
    return outcomes.clone().scatter(places, anew.to_series())
