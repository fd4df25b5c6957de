"""Lays records that hold only some of their terms over their earlier, whole versions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import polars as pl

from fcd.tables.table import RECORD, ROW, SURPLUS, Column, Shape, Table
from fcd.tables.union import reshaped, united
from fcd.values.text import name_key


def merged(update: Table, earlier: Iterable[tuple[Shape, pl.DataFrame]]) -> Table:
    """Give the update's records, each with the earlier values of the groups that it lacks.

    A group is all the terms whose paths start with one name, and a record brings it if it has a
    value in one of them. In an earlier frame, `RECORD` names the update's record.
    """
    known = [(shape, records) for shape, records in earlier if records.height]
    if not known:
        return replace(update, is_partial=False)
    shape = united([*(own for own, _ in known), update.shape])
    before = pl.concat(_in_shape(shape, own, records) for own, records in known)
    before = before.unique(RECORD, keep="first")
    news, choices = reshaped(update, shape), list(_choices(shape))

    def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for batch in news.batches():
            both = batch.join(before, RECORD, "left", suffix=" earlier", maintain_order="left")
            yield both.select(ROW, *choices)

    return replace(news, parts=parts, is_partial=False)


def _in_shape(shape: Shape, own: Shape, records: pl.DataFrame) -> pl.DataFrame:
    table = reshaped(Table(own, lambda _keys: [records], 1), shape)
    return next(table.batches()).with_columns(records[RECORD].cast(pl.Int64))


def _choices(shape: Shape) -> Iterator[pl.Expr]:
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in shape.columns:
        groups[name_key(column.name).partition("/")[0]].append(column)
    for columns in groups.values():
        is_brought = pl.any_horizontal(pl.col(column.key).is_not_null() for column in columns)
        for key in (key for column in columns for key in column.schema):
            yield pl.when(is_brought).then(key).otherwise(f"{key} earlier")
    if shape.has_surplus:
        yield pl.coalesce(SURPLUS, f"{SURPLUS} earlier")
