"""The first pass: checks that compare records see the keys of the whole table."""

from collections.abc import Iterable, Mapping

import polars as pl

from fcd.checks.kind import HINT, Grouping
from fcd.expressions.steps import spread
from fcd.parallel import in_parallel
from fcd.scoring.program import Program
from fcd.tables.engine import evaluate
from fcd.tables.table import RECORD

Failures = Mapping[str, pl.DataFrame]
"""By a grouping's column: the `record` and `hint` of those that fail, in record order."""


def groupings_of(program: Program) -> list[Grouping]:
    return [check.grouping for check in program.checks if check.grouping]


def key_inputs(program: Program) -> set[str]:
    """The input columns that the first pass reads."""
    keys = [key for grouping in groupings_of(program) for key in grouping.keys.values()]
    return program.steps.inputs_of(keys)


def keys_of(program: Program, grouping: Grouping, batch: pl.DataFrame) -> pl.DataFrame:
    """A row for each record to which the check applies; of a repeated term, for each value."""
    ready = program.steps.provide(batch.lazy(), grouping.keys.values())
    return spread(ready.select(RECORD, **grouping.keys).pipe(evaluate)).drop_nulls()


def find_failures(program: Program, batches: Iterable[pl.DataFrame]) -> Failures:
    keys: dict[Grouping, list[pl.DataFrame]] = {grouping: [] for grouping in groupings_of(program)}

    def keys_in(batch: pl.DataFrame) -> list[pl.DataFrame]:
        return [keys_of(program, grouping, batch) for grouping in keys]

    for found in in_parallel(keys_in, batches):
        for parts, part in zip(keys.values(), found, strict=True):
            parts.append(part)
    failures = {}
    while keys:  # so that each check's keys are freed before the next is decided
        grouping, parts = keys.popitem()
        if parts:
            failing = grouping.decide(pl.concat(parts, rechunk=False))
            failures[grouping.column] = failing.sort(RECORD, HINT).unique(
                RECORD, keep="first", maintain_order=True
            )
    return failures


def with_failures(batch: pl.DataFrame, failures: Failures) -> pl.DataFrame:
    """The batch, whose records are consecutive, with a column of hints for each grouping."""
    first = batch[RECORD][0]
    for column, failing in failures.items():
        start, end = failing[RECORD].search_sorted(pl.Series([first, first + batch.height]), "left")
        here = failing[start:end]
        hints = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
        batch = batch.with_columns(hints.scatter(here[RECORD] - first, here[HINT]).alias(column))
    return batch
