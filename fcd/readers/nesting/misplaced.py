"""Holds a record that has an object where the rules check a value, as in `"country": {…}`.

The object's values become other terms, so the checks would see nothing and let the record pass.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from fcd.tables.faults import Fault
from fcd.tables.table import SURPLUS, Column, Table
from fcd.values.text import name_key


def hold_misplaced_objects(table: Table, terms: frozenset[str], flat: Collection[str] = ()) -> None:
    """`flat` has the columns whose names hold a slash of their own, and so are no paths."""
    tests = [
        _is_misplaced(column, inner)
        for column, inner in _with_inner_columns(table, terms, flat).items()
    ]
    if not tests:
        return
    unheld, is_held = replace(table), pl.any_horizontal(tests)
    if not any(batch.select(is_held.any()).item() for batch in unheld.batches()):
        return
    earlier = pl.col(SURPLUS) if unheld.shape.has_surplus else pl.lit(None, pl.String)
    surplus = pl.coalesce(earlier, pl.when(is_held).then(pl.lit(Fault.NESTED.surplus)))

    def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
        return (batch.with_columns(surplus.alias(SURPLUS)) for batch in unheld.batches())

    table.shape, table.parts, table.cells = replace(table.shape, has_surplus=True), parts, None


def _with_inner_columns(
    table: Table, terms: frozenset[str], flat: Collection[str]
) -> dict[Column, list[Column]]:
    """For each column of the rules, those under it that are neither attributes nor terms."""
    columns = {name_key(column.name): column for column in table.shape.columns}
    found: dict[Column, list[Column]] = {}
    for path, column in columns.items():
        if path in terms or column.name in flat:
            continue
        for at in (at for at, mark in enumerate(path) if mark == "/"):
            if path[:at] in terms and path[:at] in columns and path[at + 1 : at + 2] != "@":
                found.setdefault(columns[path[:at]], []).append(column)
    return found


def _is_misplaced(column: Column, inner: list[Column]) -> pl.Expr:
    value = pl.col(column.key)
    has_gap = value.list.drop_nulls().list.len() < value.list.len() if column.repeated else False
    is_filled = (
        pl.col(each.key).list.drop_nulls().list.len() > 0
        if each.repeated
        else pl.col(each.key).is_not_null()
        for each in inner
    )
    return ((value.is_null() | has_gap) & pl.any_horizontal(is_filled)).fill_null(False)
