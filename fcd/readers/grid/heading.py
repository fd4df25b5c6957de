"""The names of a grid's columns, and the table that they make of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from fcd.errors import InputError, Place, count_of
from fcd.readers.grid.header import find_header
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions
from fcd.tables.table import Column, Parts, refuse_repeated_names
from fcd.values.text import SPACES, name_key

SAMPLE_ROWS = 200
"""The header is looked for in so many rows."""


@dataclass(frozen=True)
class Heading:
    names: Sequence[str]
    """As they are written, so some may be empty."""
    place: Place
    titles: int = 0
    """The filled rows above the header."""

    def columns(self, options: ReadOptions) -> list[Column]:
        """An unnamed column is called by its number."""
        options.limits.enforce("terms", len(self.names), self.place)
        taken = set(map(name_key, self.names))
        names = []
        for number, name in enumerate(self.names, start=1):
            stand_in = f"column_{number}"
            while stand_in in taken:
                stand_in += "_"
            names.append(name if name.strip(SPACES) else stand_in)
        advice = ", or name the columns with --columns if there is no header"
        refuse_repeated_names(names, self.place, "" if options.columns else advice)
        return [Column(name, position) for position, name in enumerate(names)]

    def without_unnamed_empty(self, columns: Sequence[Column], parts: Parts) -> list[Column]:
        empty = {each.key for each in columns if not self.names[each.position].strip(SPACES)}
        for part in parts(set(empty)) if empty else ():
            if present := empty.intersection(part.columns):
                filled = part.select((pl.col(present).str.strip_chars() != "").any())
                empty -= {key for key, has_value in filled.row(0, named=True).items() if has_value}
            if not empty:
                break
        return [column for column in columns if column.key not in empty]

    def warnings(self, options: ReadOptions) -> list[str]:
        if not self.titles or options.header_row is not None:
            return []
        skipped = count_of(self.titles, "filled row")
        cause = f"this is taken as the header, with {skipped} above it; --header-row overrides"
        return [self.place.describe(cause)]


def header_index(rows: Sequence[Row], options: ReadOptions) -> int | None:
    if options.header_row is None:
        return find_header(rows, options.expected_terms)
    index = options.header_row - 1
    return index if index < len(rows) and rows[index].filled else None


def no_header(options: ReadOptions, place: Place) -> InputError:
    if options.header_row is not None:
        return InputError(f"row {options.header_row} is empty, so it is no header", place)
    return InputError("the file is empty: it has no header row", place)
