"""What cleaning has changed is told cell by cell, and by the levels that the records came with."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from fcd.checks.kind import Dimension
from fcd.cleaning.columns import RULE, SAFETY, SENT, Safety, beside
from fcd.errors import NOWHERE, LimitError
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK, is_secret, shown
from fcd.tables.table import ACCURACY, CLOCK, COMPLETENESS, RECORD, ROW, TIDY, Column
from fcd.values.text import as_json_array

SCHEMA = pl.Schema(
    {ROW: pl.Int64(), RECORD: pl.Int64()}
    | dict.fromkeys(("key", "column", "before", "after", "rule", "safety"), pl.String())
)
NO_CHANGES = pl.DataFrame(schema=SCHEMA)

AS_SENT = {level: f"{level} as sent" for level in (COMPLETENESS, ACCURACY)}
"""Each level of a cleaned record has this column for what it was before."""


def is_changed(column: Column) -> pl.Expr:
    """Tell where the cell differs from what was sent. Two repairs may undo each other."""
    differs = pl.col(column.key).ne_missing(pl.col(beside(column, SENT)))
    return pl.col(beside(column, RULE)).is_not_null() & differs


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
    frame: pl.LazyFrame,
    stages: Sequence[Callable[[Program, pl.LazyFrame], pl.LazyFrame]],
) -> pl.LazyFrame:
    """Add the levels that these stages give the records before cleaning. Nothing else is kept."""
    if program.cleaner is None or not stages:
        return frame
    names = frame.collect_schema().names()
    keys = [key for column in program.cleaner.rules for key in column.schema]
    swapped = {key: beside(key, SENT) for key in keys} | {beside(key, SENT): key for key in keys}
    frame = frame.rename(swapped)
    for stage in stages:
        frame = stage(program, frame)
    levels = {level: name for level, name in AS_SENT.items() if level in frame.collect_schema()}
    return frame.select(*names, *levels).rename(swapped | levels)


def repairable_failures(program: Program, scored: pl.DataFrame, failing: Sequence[Check]) -> int:
    """Count the failures that cleaning would mend, apart from those between records."""
    checks = tuple(each for each in failing if each.terms and not each.grouping)
    checks = tuple(each for each in checks if each.dimension is not Dimension.STRUCTURE)
    if not checks:
        return 0
    cleaner = program.possible_cleaner
    keys = cleaner.inputs_of(program.steps.inputs_of(each.outcome for each in checks))
    columns = [name for name in scored.columns if name in {*keys, RECORD, ROW, CLOCK, TIDY}]
    wrong = scored.select(*columns, *(each.column for each in checks))
    wrong = wrong.filter(pl.any_horizontal(each.failed for each in checks))

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        mended = (each.failed & each.outcome.ne_missing(False) for each in checks)
        return program.steps.select(frame, {"mended": pl.sum_horizontal(mended).sum()})

    try:
        return int(program.run(("repairable", *checks), build, cleaner.apply(wrong)).item())
    except LimitError:  # a fix that nobody has asked for must not end the run
        return 0
