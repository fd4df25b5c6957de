"""Rows that are probably no records, and a header that probably is one. They only get warnings."""

import re
from collections.abc import Iterator, Sequence

from fcd.readers.grid.header import ROWS_COMPARED, VALUE, is_like_record, may_be_title
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions

LAST_ROW = "the last row is read as a record, but looks like"

_TOTAL = re.compile(
    r"(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|totale|totaal|合計|合计|итого",
    re.IGNORECASE,
)
_FOOTER = re.compile(r"```|\(?[0-9][0-9,.]* (?:rows?|records?)(?: \w+)?[.)]?", re.IGNORECASE)


def about_first_rows(header: Row, below: Sequence[Row], options: ReadOptions) -> Iterator[str]:
    """The caller puts the header's place before each warning."""
    filled = [row for row in below if row.filled]
    is_guessed = options.header_row is None and not header.holds(options.expected_terms)
    if is_guessed and is_like_record(header, filled[:ROWS_COMPARED]):
        yield "this is taken as the header, but looks like data; --columns names the columns"
    elif is_guessed and may_be_title(header, below):
        yield "this is taken as the header, but may be a title above it; --header-row overrides"
    elif header.filled > 1 and any(_repeats(header, row) for row in filled):
        yield "the header comes again further down, where it is read as a record"
    if filled and filled[0].is_rule:
        yield "the line of dashes under the header is read as a record"
    elif filled and _is_units(filled[0], filled[1 : ROWS_COMPARED + 1]):
        yield "the row under the header is read as a record, but looks like units or notes"


def about_last_row(row: Row) -> Iterator[str]:
    label, *others = [*row.texts.values()] or [""]
    is_summed = bool(others) and all(map(VALUE.fullmatch, others))
    if is_summed and _TOTAL.fullmatch(label.removesuffix(":")):
        yield f"{LAST_ROW} a total"
    elif row.is_rule or (not others and _FOOTER.fullmatch(label)):
        yield f"{LAST_ROW} a footer"


def _repeats(header: Row, row: Row) -> bool:
    """A file that was appended brings its own byte order mark."""
    return [row.cells[0].lstrip("\ufeff"), *row.cells[1:]] == header.cells


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """It has no number, and fills only columns in which the next rows have nothing else."""
    columns = [[each.texts[at] for each in below if at in each.texts] for at in row.texts]
    are_numbers = all(len(texts) > 1 and all(map(VALUE.fullmatch, texts)) for texts in columns)
    is_sparse = all(row.filled < each.filled for each in below)
    return are_numbers and is_sparse and not any(map(VALUE.fullmatch, row.texts.values()))
