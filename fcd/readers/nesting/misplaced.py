"""Holds a record that has an object where the rules check a value, as in `"country": {…}`.

The object's values become other terms, so the checks would see nothing and let the record pass.
The same goes for a text where they check an object's terms, such as a column of JSON text.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from fcd.tables.faults import RowFault
from fcd.tables.table import SURPLUS, Column, Table
from fcd.values.text import name_key


def hold_misplaced_objects(table: Table, terms: frozenset[str], flat: Collection[str] = ()) -> None:
    """Mark such records. `flat` has the columns whose names hold a slash and yet are no paths."""
    table.flat_names = flat
    tests = [
        _is_misplaced(column, inner)
        for column, inner in _with_inner_columns(table, terms, flat).items()
    ]
    tests += _tests_for_texts(table, terms, flat)
    if not tests:
        return
    unheld, is_held = replace(table), pl.any_horizontal(tests)
    if not any(batch.select(is_held.any()).item() for batch in unheld.batches()):
        return
    earlier = pl.col(SURPLUS) if unheld.shape.has_surplus else pl.lit(None, pl.String)
    surplus = pl.coalesce(earlier, pl.when(is_held).then(pl.lit(RowFault.NESTED.surplus)))

    def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
        return (batch.with_columns(surplus.alias(SURPLUS)) for batch in unheld.batches())

    table.shape, table.parts, table.cells = replace(table.shape, has_surplus=True), parts, None


def _with_inner_columns(
    table: Table, terms: frozenset[str], flat: Collection[str]
) -> dict[Column, list[Column]]:
    """Give for each column of the rules those under it that are neither attributes nor terms."""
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
    return ((value.is_null() | has_gap) & pl.any_horizontal(map(_has_text, inner))).fill_null(False)


def _tests_for_texts(table: Table, terms: frozenset[str], flat: Collection[str]) -> list[pl.Expr]:
    """Test the columns that the rules know only as parents. Text with markup has both."""
    columns = {name_key(column.name): column for column in table.shape.columns}
    paths = {term for term in terms if term not in columns or columns[term].name not in flat}
    parents = {path[: mark.start()] for path in paths for mark in re.finditer("/(?!@)", path)}
    tests = []
    for parent in sorted((parents - terms) & columns.keys()):
        inner = (c for path, c in columns.items() if re.match(f"{re.escape(parent)}/(?!@)", path))
        tests.append(_has_text(columns[parent]) & ~pl.any_horizontal(False, *map(_has_text, inner)))
    return tests


def _has_text(column: Column) -> pl.Expr:
    text = pl.col(column.key).list.join("") if column.repeated else pl.col(column.key)
    return text.str.contains(r"\S").fill_null(False)
