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


def about_last_row(row: Row) -> Iterator[str]:
    label, *others = [*row.texts.values()] or [""]
    is_summed = bool(others) and all(map(VALUE.fullmatch, others))
    if is_summed and _TOTAL.fullmatch(label.removesuffix(":")):
        yield f"{LAST_ROW} a total"
    elif row.is_rule or (not others and _FOOTER.fullmatch(label)):
        yield f"{LAST_ROW} a footer"
