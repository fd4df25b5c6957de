"""Finds the delimiter and the header row from the first lines of a file."""

import re
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from fcd.errors import InputError, Place
from fcd.readers.delimited.rows import Splitter, UnclosedQuoteError
from fcd.readers.options import ReadOptions
from fcd.values.text import SPACES, name_key

_DELIMITERS = (",", ";", "\t", "|", "")
_SAMPLE_ROWS = 200
_HEADER_WITHIN = 50
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_row: int | None
    rows_before_data: int
    before_data: bytes
    """All that precedes the data, in UTF-8."""
    titles: int = 0
    """The filled rows above the header."""

    @property
    def lines_before_data(self) -> int:
        return count_line_ends(self.before_data)


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    end: int
    is_unclosed: bool = False
    """Then `end` is where its quote opens."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip(SPACES)) for cell in self.cells)

    def holds(self, terms: Collection[str]) -> int:
        return len({name_key(cell) for cell in self.cells}.intersection(terms))


def find_layout(sample: str, options: ReadOptions, place: Place) -> Layout:
    """Rows are numbered as a spreadsheet shows them, so a `sep=` line is not one."""
    sep_line = _SEP_LINE.match(sample)
    start = sep_line.end() if sep_line else 0
    candidates: Sequence[str] = _DELIMITERS
    if options.delimiter is not None:
        candidates = [options.delimiter]
    elif sep_line:
        candidates = [sep_line[1]]
    limit = _SAMPLE_ROWS + (options.header_row or 0)
    splits = {each: _split(sample[start:], each, limit) for each in candidates}
    delimiter = max(splits, key=lambda each: _plausibility(splits[each], options))
    rows = splits[delimiter]

    if options.columns and options.header_row is None:
        return Layout(delimiter, list(options.columns), None, 0, sample[:start].encode())
    header = _header_index(rows, options)
    if rows and rows[-1].is_unclosed and header in (None, len(rows) - 1):
        raise unclosed_quote(place, 1 + count_line_ends(sample[: start + rows[-1].end].encode()))
    if header is None and options.header_row is not None:
        raise InputError(f"row {options.header_row} is empty, so it is no header", place)
    if header is None:
        raise InputError("the file is empty: it has no header row", place)
    titles = sum(bool(row.filled) for row in rows[:header])
    before_data = sample[: start + rows[header].end].encode()
    names = list(options.columns) or rows[header].cells
    return Layout(delimiter, names, header + 1, header + 1, before_data, titles)


def _split(sample: str, delimiter: str, limit: int) -> list[_Row]:
    rows: list[_Row] = []
    try:
        for cells, end in islice(Splitter(delimiter).rows(sample), limit):
            rows.append(_Row(cells, end))
    except UnclosedQuoteError as error:
        # The row still speaks for its delimiter, or a wrong one would hide the open quote.
        line = sample[rows[-1].end if rows else 0 :].splitlines()[0]
        cells = line.split(delimiter) if delimiter else [line]
        rows.append(_Row(cells, error.position, is_unclosed=True))
    return rows


def _header_index(rows: list[_Row], options: ReadOptions) -> int | None:
    """The row with most of the rules' terms; else the first that is no title."""
    if options.header_row is not None:
        index = options.header_row - 1
        return index if index < len(rows) and rows[index].filled else None
    filled = {index: row for index, row in enumerate(rows) if row.filled}
    if not filled:
        return None
    usual = statistics.median_high(row.filled for row in filled.values())

    def merit(index: int) -> tuple[int, bool]:
        row = filled[index]
        # pandas leaves the first column of its files unnamed.
        named = row.filled + (len(row.cells) > 1 and not row.cells[0] and bool(row.cells[1]))
        is_title = named * 2 < usual or named == 1 < usual
        return row.holds(options.expected_terms), not is_title

    return max(islice(filled, _HEADER_WITHIN), key=merit)


def _plausibility(rows: list[_Row], options: ReadOptions) -> tuple[int, bool, float, int]:
    """More terms found, then a header that splits, then rows as wide as it, then more columns."""
    if options.columns and options.header_row is None:
        terms, width, body = 0, len(options.columns), rows
    elif (header := _header_index(rows, options)) is not None:
        terms, width = rows[header].holds(options.expected_terms), len(rows[header].cells)
        body = rows[header + 1 :]
    else:
        return -1, False, 0, 0
    widths = [len(row.cells) for row in rows if row.filled]
    body_widths = [len(row.cells) for row in body if row.filled]
    body_splits = terms > 1 or max(body_widths, default=width) > 1
    is_only_last = not body_widths and len(widths) > 1  # a lone delimiter in the last row
    fitting = widths.count(width) / max(len(widths), 1)
    return terms, width > 1 and body_splits and not is_only_last, fitting, width


def unclosed_quote(place: Place, line: int) -> InputError:
    cause = "a quote opens here and is never closed; inside a quoted cell, write a quote twice"
    return InputError(cause, Place(place.file, line))


def count_line_ends(content: bytes) -> int:
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
