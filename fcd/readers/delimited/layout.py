"""Finds the delimiter and the header row from the first lines of a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fcd.errors import InputError, Place
from fcd.readers.delimited.doubts import about_splitting
from fcd.readers.delimited.rows import Splitter, UnclosedQuoteError
from fcd.readers.grid.heading import (
    NO_HEADER,
    SAMPLE_ROWS,
    Header,
    header_index,
    no_header,
    whole_header,
)
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions

_DELIMITERS = (",", ";", "\t", "|", "")
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_row: int | None
    rows_before_data: int
    before_data: bytes
    """All that precedes the data, in UTF-8."""
    header: Header = NO_HEADER
    rival: str | None = None
    """Another delimiter that fits as well."""
    doubts: tuple[str, ...] = ()
    """Warnings about the header and the rows under it."""

    @property
    def lines_before_data(self) -> int:
        return count_line_ends(self.before_data)


class _Fit(NamedTuple):
    """How well a delimiter fits. Earlier fields weigh more."""

    terms: int
    splits: bool = False
    share_as_wide_as_header: float = 0
    is_no_punctuation: bool = False
    width: int = 0

    def rivals(self, other: "_Fit") -> bool:
        """The rows give no reason to prefer either."""
        return self.splits and self[:3] == other[:3]


def find_layout(sample: str, options: ReadOptions, place: Place) -> Layout:
    """Rows are numbered as a spreadsheet shows them, so a `sep=` line is not one."""
    sep_line = _SEP_LINE.match(sample)
    start = sep_line.end() if sep_line else 0
    candidates: Sequence[str] = _DELIMITERS
    if options.delimiter is not None:
        candidates = [options.delimiter]
    elif sep_line:
        candidates = [sep_line[1]]
    limit = SAMPLE_ROWS + (options.header_row or 0)
    # Those that do not occur all give the same rows, which are judged once.
    in_effect = {each: each if each in sample else "" for each in candidates}
    splits = {each: _split(sample[start:], each, limit) for each in set(in_effect.values())}
    judged = {each: _fit(rows, options) for each, rows in splits.items()}
    fits = {each: judged[in_effect[each]] for each in candidates}
    delimiter = max(fits, key=lambda each: fits[each])
    best = fits.pop(delimiter)
    rival = next((each for each, fit in fits.items() if fit.rivals(best)), None)
    rows = splits[in_effect[delimiter]]

    if options.columns and options.header_row is None:
        names, before_data = list(options.columns), sample[:start].encode()
        return Layout(delimiter, names, None, 0, before_data, rival=rival)
    header = header_index(rows, options)
    if rows and rows[-1].is_unclosed and header in (None, len(rows) - 1):
        raise unclosed_quote(place, 1 + count_line_ends(sample[: start + rows[-1].end].encode()))
    if header is None:
        raise no_header(options, place)
    whole = whole_header(rows, header, options)
    first, end = whole.positions.start, whole.positions.stop
    before_data = sample[: start + rows[end - 1].end].encode()
    is_told = options.columns or options.delimiter == ""
    doubts = () if is_told else tuple(about_splitting(rows[end - 1], rows[end:], delimiter))
    return Layout(delimiter, whole.names, first + 1, end, before_data, whole, rival, doubts)


def _split(sample: str, delimiter: str, limit: int) -> list[Row]:
    rows: list[Row] = []
    try:
        for cells, end in islice(Splitter(delimiter).rows(sample), limit):
            rows.append(Row(cells, end))
    except UnclosedQuoteError as error:
        # The row still speaks for its delimiter, or a wrong one would hide the open quote.
        line = sample[rows[-1].end if rows else 0 :].splitlines()[0]
        cells = line.split(delimiter) if delimiter else [line]
        rows.append(Row(cells, error.position, is_unclosed=True))
    return rows


def _fit(rows: list[Row], options: ReadOptions) -> _Fit:
    if options.columns and options.header_row is None:
        terms, width, body = 0, len(options.columns), rows
        is_prose = any(row.is_prose for row in rows[:1])
    elif (header := header_index(rows, options)) is not None:
        terms, width = rows[header].holds(options.expected_terms), len(rows[header].cells)
        body, is_prose = rows[header + 1 :], rows[header].is_prose
    else:
        return _Fit(terms=-1)
    widths = [len(row.cells) for row in rows if row.filled]
    body_widths = [len(row.cells) for row in body if row.filled]
    body_splits = terms > 1 or max(body_widths, default=width) > 1
    is_only_last = not body_widths and len(widths) > 1  # a lone delimiter in the last row
    fitting = widths.count(width) / max(len(widths), 1)
    return _Fit(terms, width > 1 and body_splits and not is_only_last, fitting, not is_prose, width)


def unclosed_quote(place: Place, line: int) -> InputError:
    cause = "a quote opens here and is never closed; inside a quoted cell, write a quote twice"
    return InputError(cause, Place(place.file, line))


def count_line_ends(content: bytes) -> int:
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
