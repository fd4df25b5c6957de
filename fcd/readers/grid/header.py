"""A grid's header gives the columns their names, or says why they are in doubt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from fcd.errors import InputError, Place
from fcd.readers.grid.groups import Merge, find_groups
from fcd.readers.grid.header_search import (
    find_header,
    is_like_record,
    is_record_above,
    may_be_title,
    rows_below,
    stands_out,
)
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions
from fcd.tables.table import Column, Parts, refuse_repeated_names
from fcd.values.text import name_key

SAMPLE_ROWS = 200
"""The header is looked for in so many rows."""


@dataclass(frozen=True)
class Header:
    """A header is the rows that name the columns. Positions count among the first rows, from 0."""

    names: list[str]
    """The names are as they are written, so some may be empty."""
    rows: Sequence[Sequence[str]]
    positions: range = range(0)
    titles: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """The filled rows above the header are kept by their position."""
    doubt: str | None = None
    """A doubt says why the rows cannot be taken for the header unless the user says so."""

    @classmethod
    def given(cls, options: ReadOptions) -> "Header":
        """Take `--columns` for the header of a file that has none."""
        return cls(list(options.columns), [options.columns])

    def columns(self, options: ReadOptions, place: Place) -> list[Column]:
        """Give the columns. An unnamed one is called by its number."""
        if self.doubt:
            raise InputError(self.doubt, place)
        options.limits.enforce("terms", len(self.names), place)
        taken = set(map(name_key, self.names))
        names = []
        for number, name in enumerate(self.names, start=1):
            stand_in = f"column_{number}"
            while stand_in in taken:
                stand_in += "_"
            names.append(name if name_key(name) else stand_in)
        advice = ", or name the columns with --columns if there is no header"
        refuse_repeated_names(names, place, "" if options.columns else advice)
        return [Column(name, position) for position, name in enumerate(names)]

    def without_unnamed_empty(self, columns: Sequence[Column], parts: Parts) -> list[Column]:
        empty = {each.key for each in columns if not name_key(self.names[each.position])}
        for part in parts(set(empty)) if empty else ():
            if present := empty.intersection(part.columns):
                filled = part.select((pl.col(present).str.strip_chars() != "").any())
                empty -= {key for key, has_value in filled.row(0, named=True).items() if has_value}
            if not empty:
                break
        return [column for column in columns if column.key not in empty]


def header_index(rows: Sequence[Row], options: ReadOptions) -> int | None:
    if options.header_row is None:
        return find_header(rows, options.expected_terms)
    index = options.header_row - 1
    return index if index < len(rows) and rows[index].filled else None


def whole_header(
    rows: Sequence[Row], found: int, options: ReadOptions, merges: Collection[Merge] = ()
) -> Header:
    """Extend the row that was found or named by the rows that form one header with it."""
    grouped = None if options.columns else find_groups(rows, found, options, merges)
    positions, names = grouped or (range(found, found + 1), rows[found].cells)
    titles = {at: rows[at].cells for at in range(positions.start) if rows[at].filled}
    is_guessed = options.header_row is None
    doubt = _doubt(rows, positions, Row(names), options) if is_guessed else None
    written = [rows[index].cells for index in positions]
    return Header(list(options.columns) or names, written, positions, titles, doubt)


def _doubt(rows: Sequence[Row], positions: range, names: Row, options: ReadOptions) -> str | None:
    below = rows_below(rows, positions[-1])
    if any(row.filled and is_record_above(row, names, below) for row in rows[: positions.start]):
        cause = "this looks like the header, but a row above it looks like a record"
        return f"{cause}; move the header up, or pass over those rows with --header-row"
    if len(positions) > 1 or names.holds(options.expected_terms):
        return None
    # Columns may be named by numbers, such as sizes, but then the first one's name stands out.
    if is_like_record(names, below) and not stands_out(Row(names.cells[:1]), below):
        cause = "this row looks like data, so the header may be missing"
        return f"{cause}; name the columns with --columns, or the header with --header-row"
    if may_be_title(names, rows[positions.stop :]):
        return "this row may be the header, or a title above it; name the header with --header-row"
    return None


def no_header(options: ReadOptions, place: Place) -> InputError:
    if options.header_row is not None:
        return InputError(f"row {options.header_row} is empty, so it is no header", place)
    return InputError("the file is empty: it has no header row", place)
