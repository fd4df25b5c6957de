"""The columns of a wide table that are profiled. Each takes its time, however few its values."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from fcd.tables.table import Column, Table

MOST_COLUMNS = 200


def fullest_columns(table: Table, most: int) -> Sequence[Column]:
    """In the table's order. Of equally full ones, the first are taken."""
    columns = table.shape.columns
    if len(columns) <= most:
        return columns
    filled: Counter[str] = Counter()
    for batch in table.batches([column.key for column in columns]):
        for column in columns:
            filled[column.key] += _cells_with_content(batch[column.key])
    chosen = set(sorted(columns, key=lambda column: -filled[column.key])[:most])
    return [column for column in columns if column in chosen]


def _cells_with_content(cells: pl.Series) -> int:
    has_content = cells.list.len() > 0 if isinstance(cells.dtype, pl.List) else cells != ""
    return int(has_content.sum())
