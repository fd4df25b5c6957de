"""Rows of cells as a batch of records."""

from collections.abc import Collection

import polars as pl

from fcd.tables.table import ROW, SURPLUS
from fcd.values.text import SPACES, json_array

LONGEST_ROW = 64 * 2**20


def batch_of(
    numbers: Collection[int], rows: Collection[list[str]], width: int, *, sparse: bool = False
) -> pl.DataFrame:
    """A short row has missing values, and a long one keeps its surplus.

    Columns that no row reaches are left out; with `sparse`, all without a value. The first stays.
    """
    reach = min(max(map(len, rows), default=1) or 1, width)
    padding = [""] * reach
    cells = [row if len(row) == reach else (row + padding)[:reach] for row in rows]
    columns = zip(*cells, strict=True) if cells else [()] * reach
    texts = pl.DataFrame(
        [
            pl.Series(f"c{position}", values, pl.String)
            for position, values in enumerate(columns)
            if not (sparse and position) or any(values)
        ]
    )
    return texts.select(
        pl.Series(ROW, list(numbers), pl.Int64),
        pl.Series(SURPLUS, [_surplus(row[width:]) for row in rows], pl.String),
        pl.when(pl.all() != "").then(pl.all()),
    )


def _surplus(cells: list[str]) -> str | None:
    while cells and not cells[-1].strip(SPACES):
        cells.pop()
    return json_array(cells) if cells else None
