"""Checks that compare records get a first pass, which sees only the keys of the whole table."""

from collections.abc import Iterable, Mapping

import polars as pl

from fcd.checks.kind import HINT, IS_SECRET, OWN_KEY, Grouping
from fcd.expressions.steps import spread
from fcd.parallel import in_parallel
from fcd.scoring.program import Program
from fcd.scoring.rulings import DISCARDED
from fcd.scoring.sensitive import MASK, is_secret, shown
from fcd.tables.table import OFFSET, RECORD, ROW, nulls

Failures = Mapping[str, pl.DataFrame]
"""Each grouping's column maps to the `record` and `hint` of those that fail, in order."""

_NO_FAILURES = pl.DataFrame(schema={RECORD: pl.Int64, HINT: pl.String})


def groupings_of(program: Program) -> list[Grouping]:
    return [check.grouping for check in program.checks if check.grouping]


def key_inputs(program: Program) -> set[str]:
    """Name the input columns that the first pass reads."""
    wanted = (_columns_of(program, grouping) for grouping in groupings_of(program))
    read = program.steps.inputs_of(key for columns in wanted for key in columns.values())
    return {*read, *program.deletion_marks}


def keys_of(program: Program, grouping: Grouping, batch: pl.DataFrame) -> pl.DataFrame:
    """Give a row for each record to which the check applies, or for each of its repeated values."""

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        places = {name: pl.col(name) for name in (RECORD, OFFSET) if name in frame.collect_schema()}
        return program.steps.select(frame, {**places, **_columns_of(program, grouping)})

    batch = program.records_in(batch)
    if DISCARDED in batch.columns:
        batch = batch.filter(~pl.col(DISCARDED))
    keys, names = spread(program.run(grouping, build, batch)), list(grouping.keys)
    return keys.drop_nulls(names) if any(keys[name].has_nulls() for name in names) else keys


def _columns_of(program: Program, grouping: Grouping) -> dict[str, pl.Expr]:
    columns = dict(grouping.keys)
    (check,) = (each for each in program.checks if each.grouping is grouping)
    if grouping.names_others:
        columns[ROW] = pl.col(ROW)
        if program.key and check.identity != frozenset(term.identity for term in program.key):
            columns[OWN_KEY] = shown(program, program.key).replace(MASK, None)
    elif (secret := is_secret(program, check.terms[0])) is not None:
        columns[IS_SECRET] = secret
    return columns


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
        failures[grouping.column] = _NO_FAILURES
        if sum(part.height for part in parts) > 1:
            failing = grouping.decide(pl.concat(parts, rechunk=False))
            failures[grouping.column] = one_for_each_record(failing)
    return failures


def one_for_each_record(failing: pl.DataFrame) -> pl.DataFrame:
    """Keep one failure of each record. With a repeated term it can fail in several groups."""
    return failing.sort(RECORD, HINT).unique(RECORD, keep="first", maintain_order=True)


def with_failures(batch: pl.DataFrame, failures: Failures) -> pl.DataFrame:
    """Add a column of hints for each grouping to a batch of consecutive records."""
    first = batch[RECORD][0]
    for column, failing in failures.items():
        hints = nulls(column, pl.String(), batch.height)
        if not failing.is_empty():
            bounds = pl.Series([first, first + batch.height])
            here = failing[slice(*failing[RECORD].search_sorted(bounds, "left"))]
            hints = hints.scatter(here[RECORD] - first, here[HINT])
        batch = batch.hstack([hints])
    return batch
