"""A checked DataFrame has the same columns whichever library it belongs to."""

from collections.abc import Sequence

import polars as pl

from fcd.tables.deletions import is_mark
from fcd.tables.table import OWN_COLUMNS, PASSED
from fcd.values.text import name_key
from fcd.writers.target import no_records, tagged
from fcd_app.checking.engines import StageRunner

VERDICT = ""
"""The verdict's column has this name, which no term has."""


def additions_of(scorer: StageRunner, records: pl.DataFrame | None = None) -> pl.DataFrame:
    """Give what scoring adds to a frame: derived terms, the `dq_` columns, and last the verdict."""
    program = scorer.program
    if records is None:
        records = no_records(program.columns, has_surplus=program.shape.has_surplus)
    named = tagged(records, program.columns[len(program.shape.columns) :])
    return named.hstack([records[PASSED].alias(VERDICT)])


def kept_positions(names: Sequence[object], additions: pl.DataFrame) -> list[int]:
    """Choose the input's columns that stay: not an earlier result's own, nor `dq_delete`."""
    replaced = {*OWN_COLUMNS, *map(name_key, filter(None, additions.columns))}
    texts = enumerate(map(str, names))
    return [at for at, name in texts if name_key(name) not in replaced and not is_mark(name)]
