"""Tells from a row's cells where a sensitive value may have slipped to."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from fcd.tables.table import LACKING, SURPLUS, Column, Shape
from fcd.values.identifiers import FORMATS

NUMBER_FORMATS = frozenset({"iban", "lei", "gtin", "eu_vat", "duns"})
_FOUR_DIGITS = r"(?:[0-9][^0-9]*){4}"  # these are left of a number, however it is mistyped
_MOST_CELLS_COMPARED = 8  # a row that ends with so many empty ones may have lost any number


@dataclass
class Form:
    """This is what the rules tell of a column's values."""

    formats: set[str] = field(default_factory=set)
    patterns: set[str] = field(default_factory=set)
    proofs: list[pl.Expr] = field(default_factory=list)
    """Where one of these is true, the column holds a value of its own."""


class Suspicion(NamedTuple):
    is_likely: pl.Expr
    is_possible: pl.Expr
    """This counts only if something is wrong with the value, or ordinary ones would be masked."""

    def given(self, is_wrong: pl.Expr) -> pl.Expr:
        if is_wrong.meta.eq(pl.lit(False)):  # this spares a look at every key of a large table
            return self.is_likely
        return self.is_likely | (self.is_possible & is_wrong.fill_null(False))


def misplaced(
    shape: Shape,
    sensitive: Collection[Hashable],
    forms: Mapping[Hashable, Form],
    telling: Collection[str] = FORMATS,
) -> dict[Hashable, Suspicion]:
    """By a column's key, tell in which rows it may hold the value of a sensitive column.

    A value that has one of the `telling` formats gives itself away.
    """
    if not sensitive:
        return {}
    sent = [column for column in shape.columns if not column.is_added]
    last = [_is_empty(column) for column in sent[-_MOST_CELLS_COMPARED:]]
    found: dict[Hashable, list[Suspicion]] = defaultdict(list)
    for place, other in ((n, each) for n, each in enumerate(sent) if each.key in sensitive):
        for own_place, column in enumerate(sent):
            moves = place - own_place
            if moves > 0 and shape.has_short_rows:
                is_short = pl.col(LACKING) >= other.position - column.position
                found[column.key].append(Suspicion(is_short, pl.lit(False)))
            if moves and moves >= -1 and not column.repeated:
                found[column.key] += _signs(column, other, moves, last, forms, telling)
    for column in shape.columns if shape.has_surplus else ():
        found[column.key].append(Suspicion(pl.col(SURPLUS).is_not_null(), pl.lit(False)))
    return {
        key: Suspicion(*(pl.any_horizontal(s).fill_null(False) for s in zip(*own, strict=True)))
        for key, own in found.items()
    }


def _signs(
    column: Column,
    secret: Column,
    moves: int,
    last_are_empty: Sequence[pl.Expr],
    forms: Mapping[Hashable, Form],
    telling: Collection[str],
) -> Iterator[Suspicion]:
    """The column stands `moves` places to the left of the sensitive one."""
    form, own = forms.get(secret.key, Form()), forms.get(column.key, Form())
    value = pl.col(column.key).str.strip_chars()
    formats = sorted(form.formats.intersection(telling) - own.formats)
    matches = pl.any_horizontal(False, *map(value.str.contains, sorted(form.patterns)))
    is_in_place = pl.any_horizontal(False, *form.proofs).fill_null(False)
    has_digits = value.str.contains(_FOUR_DIGITS)

    def where(is_there: pl.Expr, may_be_it: pl.Expr) -> Suspicion:
        tests = (FORMATS[name].is_right(pl.when(is_there).then(value)) for name in formats)
        return Suspicion(pl.any_horizontal(False, *tests), is_there & may_be_it)

    if moves > 0:  # each cell that is lost before it leaves an empty one at the row's end
        is_number = bool(form.formats) and form.formats <= NUMBER_FORMATS
        is_alike = has_digits if is_number else value.is_not_null()
        ends_early = pl.all_horizontal(last_are_empty[-moves:])
        yield where(ends_early, matches | (is_alike & ~is_in_place))
    if abs(moves) == 1:  # it was typed into the wrong cell, or pushed on by a further one
        is_missed = ~is_in_place if form.proofs else _is_empty(secret)
        yield where(is_missed, matches | has_digits)


def _is_empty(column: Column) -> pl.Expr:
    cell = pl.col(column.key)
    size = cell.list.len() if column.repeated else cell.str.strip_chars().str.len_bytes()
    return size.fill_null(0) == 0
