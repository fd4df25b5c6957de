"""Many columns are stacked into one, for work that is the same in each.

An operation takes as long to start as to run on a thousand values, so one for each column would
be nearly all the work on a wide table.
"""

from collections.abc import Sequence

import polars as pl

MANY_COLUMNS = 100
OWNER, PLACE, TEXT = "owner", "place", "text"


def stacked(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Give each cell that is not null, with the index of its record and that of its column.

    The items of a list come one by one.
    """
    singles, lists = stacked_by_kind(columns)
    return pl.concat([singles, lists.explode(TEXT, empty_as_null=False).drop_nulls()])


def stacked_by_kind(columns: Sequence[pl.Series]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the cells that hold one text, and those that hold a list."""
    height = len(columns[0]) if columns else 0
    singles: dict[int, pl.Series] = {}
    lists: dict[int, pl.Series] = {}
    for place, column in enumerate(columns):
        if column.null_count() < height:
            (lists if isinstance(column.dtype, pl.List) else singles)[place] = column
    return _stack(singles, pl.String(), height), _stack(lists, pl.List(pl.String), height)


def _stack(columns: dict[int, pl.Series], dtype: pl.DataType, height: int) -> pl.DataFrame:
    cells = pl.concat([pl.Series(TEXT, dtype=dtype), *columns.values()], rechunk=True)
    at = cells.is_not_null().arg_true()
    places = pl.Series(list(columns), dtype=pl.UInt32).gather(at // height)
    return pl.DataFrame({OWNER: at % height, PLACE: places, TEXT: cells.drop_nulls()})


def by_record(found: pl.DataFrame, value: pl.Expr, height: int) -> pl.Series:
    """Aggregate the cells of each record. One that has none gets null."""
    records = pl.DataFrame({OWNER: pl.int_range(height, dtype=pl.UInt32, eager=True)})
    values = found.group_by(OWNER).agg(value)
    return records.join(values, on=OWNER, how="left", maintain_order="left").to_series(1)
