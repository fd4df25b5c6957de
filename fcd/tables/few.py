"""A few records are kept as plain lists, since building a frame would cost more than all else.

This second form of a batch stays because it saves more than a fifth of the time of a mesh's one-
record messages. `bench/shortcuts.py` measures that.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

Cells = dict[str, list[Any]]
"""Each column's key in a batch maps to its values."""

FEW_RECORDS = 100
_ROWS_QUICKER_AS_DICTS = 10


def joined(parts: Sequence[Cells]) -> Cells:
    """Put parts that have the same columns one below the other."""
    if len(parts) == 1:
        return parts[0]
    return {key: list(chain.from_iterable([part[key] for part in parts])) for key in parts[0]}


def sliced(cells: Cells, start: int, stop: int) -> Cells:
    return {key: values[start:stop] for key, values in cells.items()}


def frame_of(cells: Cells, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Make a frame of those columns that the schema names."""
    wanted = {key: schema[key] for key in cells if key in schema}
    if wanted and len(cells[next(iter(wanted))]) <= _ROWS_QUICKER_AS_DICTS:
        rows = zip(*map(cells.__getitem__, wanted), strict=True)
        return pl.from_dicts([dict(zip(wanted, row, strict=True)) for row in rows], wanted)
    return pl.DataFrame([pl.Series(key, cells[key], dtype) for key, dtype in wanted.items()])
