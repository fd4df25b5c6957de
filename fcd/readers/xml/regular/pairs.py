"""Regular records as pairs of a term and a value, which both forms come to; and as columns."""

from dataclasses import dataclass

import polars as pl

from fcd.readers.xml.regular.texts import IrregularError
from fcd.tables.table import nulls
from fcd.values.text import name_key

MOST_CELLS = 1_000_000
"""Of one block. Records that each have terms of their own would make far more."""

SPACE = r"(?:[ \t\n]|\r\n)*"


@dataclass(frozen=True)
class Pairs:
    terms: list[str]
    """In the order in which they first appear."""
    positions: pl.Series
    """Of each pair's term, among `terms`."""
    owners: pl.Series
    """Each pair's record, counted from 0."""
    values: pl.Series
    are_tidy: bool
    lines: pl.Series
    """Where each record starts, counted from 0."""

    def columns(self) -> dict[str, pl.Series]:
        records = len(self.lines)
        size = len(self.terms) * records
        if not 0 < size <= MOST_CELLS or len(set(map(name_key, self.terms))) < len(self.terms):
            raise IrregularError
        cells = self.positions.cast(pl.Int64) * records + self.owners.cast(pl.Int64)
        sources = nulls("", pl.Int64(), size).scatter(cells, pl.int_range(len(cells), eager=True))
        if sources.count() < len(cells):  # a record repeats a term
            raise IrregularError
        values = self.values.gather(sources)
        return {term: values.slice(at * records, records) for at, term in enumerate(self.terms)}


def distinct(texts: pl.Series) -> tuple[list[str], pl.Series]:
    """The different texts, and each text's position among them.

    Markup repeats itself, so Python can afford a close look at each different piece.
    """
    different = texts.unique(maintain_order=True)
    return different.to_list(), texts.cast(pl.Enum(different)).to_physical()
