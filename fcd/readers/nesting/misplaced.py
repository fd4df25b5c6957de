"""A record is held back if it has an object where the rules check a value: `"country": {…}`.

The object's values become other terms, so the checks would see nothing and let the record pass.
The same goes for a text where they check an object's terms, such as a column of JSON text.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from fcd.tables.faults import RowFault
from fcd.tables.table import SURPLUS, Column, Table
from fcd.values.text import name_key


def hold_misplaced_objects(table: Table, terms: frozenset[str], flat: Collection[str] = ()) -> None:
    """Mark such records. `flat` has the columns whose names hold a slash and yet are no paths."""
    table.flat_names = flat
    if not (tests := list(_tests(table, terms, flat))):
        return
    unheld, is_held = replace(table), pl.any_horizontal(tests)
    if not any(batch.select(is_held.any()).item() for batch in unheld.batches()):
        return
    earlier = pl.col(SURPLUS) if unheld.shape.has_surplus else pl.lit(None, pl.String)
    surplus = pl.coalesce(earlier, pl.when(is_held).then(pl.lit(RowFault.NESTED.surplus)))

    def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
        return (batch.with_columns(surplus.alias(SURPLUS)) for batch in unheld.batches())

    table.shape, table.parts, table.cells = replace(table.shape, has_surplus=True), parts, None


def _tests(table: Table, terms: frozenset[str], flat: Collection[str]) -> Iterator[pl.Expr]:
    """Give expressions, any of which is true of a record that must be held."""
    columns = {name_key(column.name): column for column in table.shape.columns}
    # Under a column of the rules, an object gives others that are neither attributes nor terms.
    under: dict[str, list[Column]] = defaultdict(list)
    for path, column in columns.items():
        if path not in terms and column.name not in flat:
            for parent in _parents_of(path):
                under[parent].append(column)
    for parent in under.keys() & terms & columns.keys():
        yield _is_misplaced(columns[parent], under[parent])
    # A column that the rules know only as a parent may have text beside markup, but not alone.
    paths = (term for term in terms if term not in columns or columns[term].name not in flat)
    parents = {parent for path in paths for parent in _parents_of(path)}
    for parent in (parents - terms) & columns.keys():
        inner = (column for path, column in columns.items() if parent in _parents_of(path))
        yield _has_text(columns[parent]) & ~pl.any_horizontal(False, *map(_has_text, inner))


def _parents_of(path: str) -> list[str]:
    return [path[: mark.start()] for mark in re.finditer("/(?!@)", path)]


def _is_misplaced(column: Column, inner: list[Column]) -> pl.Expr:
    value = pl.col(column.key)
    has_gap = value.list.drop_nulls().list.len() < value.list.len() if column.repeated else False
    return ((value.is_null() | has_gap) & pl.any_horizontal(map(_has_text, inner))).fill_null(False)


def _has_text(column: Column) -> pl.Expr:
    text = pl.col(column.key).list.join("") if column.repeated else pl.col(column.key)
    return text.str.contains(r"\S").fill_null(False)
