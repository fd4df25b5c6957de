"""A few records as plain lists. For so few, building a frame costs more than all else."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

Cells = dict[str, list[Any]]
"""Each column's values, under its key in a batch."""

FEW_RECORDS = 100
_ROWS_QUICKER_AS_DICTS = 10


def joined(parts: Sequence[Cells]) -> Cells:
    """The parts, which have the same columns, one below the other."""
    if len(parts) == 1:
        return parts[0]
    return {key: list(chain.from_iterable([part[key] for part in parts])) for key in parts[0]}


def sliced(cells: Cells, start: int, stop: int) -> Cells:
    return {key: values[start:stop] for key, values in cells.items()}


def frame_of(cells: Cells, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Of the columns that the schema names."""
    wanted = {key: schema[key] for key in cells if key in schema}
    if wanted and len(cells[next(iter(wanted))]) <= _ROWS_QUICKER_AS_DICTS:
        rows = zip(*map(cells.__getitem__, wanted), strict=True)
        return pl.from_dicts([dict(zip(wanted, row, strict=True)) for row in rows], wanted)
    return pl.DataFrame([pl.Series(key, cells[key], dtype) for key, dtype in wanted.items()])
