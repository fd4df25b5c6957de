"""The filled terms of a wide table are found all at once, where no check needs them one by one.

From `MANY_COLUMNS` on, the columns are stacked into one, since starting an operation for each would
be most of the work.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.values.stacking import MANY_COLUMNS, PLACE, TEXT, by_record, stacked
from fcd.values.text import cleaned, is_filled


@dataclass(frozen=True, eq=False)
class Presence:
    """A presence is one expression that tells which of many terms each record has filled."""

    places: Collection[int]
    """The covered terms have these places among a view's terms."""
    filled: pl.Expr
    """This lists for each record the places whose terms have a value."""


def presence_of(
    terms: Sequence[Term], demanded: Collection[Hashable], steps: Steps
) -> Presence | None:
    """Cover the columns that are as they were sent and not `demanded`, if they are many."""
    places = {
        term.identity: place
        for place, term in enumerate(terms)
        if isinstance(term.identity, str) and term.unmapped is None
    }
    covered = [place for identity, place in places.items() if identity not in demanded]
    if len(covered) < MANY_COLUMNS:
        return None
    by_missing: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, place in enumerate(covered):
        by_missing[terms[place].missing].append(index)
    find = partial(_filled, covered, by_missing)
    columns, dtype = [terms[place].original for place in covered], pl.List(pl.UInt32)
    filled = pl.map_batches(columns, find, dtype, is_elementwise=True)
    return Presence(frozenset(covered), steps.add_whole(filled, dtype))


def _filled(
    places: Sequence[int],
    by_missing: Mapping[tuple[str, ...], Sequence[int]],
    columns: Sequence[pl.Series],
) -> pl.Series:
    found = []
    for missing, indexes in by_missing.items():
        cells = stacked([columns[index] for index in indexes])
        cells = cells.filter(is_filled(cleaned(pl.col(TEXT)), missing))
        own = pl.Series(PLACE, [places[index] for index in indexes], pl.UInt32)
        found.append(cells.drop(TEXT).with_columns(own.gather(cells[PLACE])))
    return by_record(pl.concat(found).unique(), pl.col(PLACE), len(columns[0])).fill_null([])
