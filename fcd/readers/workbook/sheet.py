"""One sheet of a workbook is read as a table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from fcd.errors import InputError, Place
from fcd.readers.delimited.misreadings import delimiter_in_one_column
from fcd.readers.grid.header import SAMPLE_ROWS, Header, no_header, whole_header
from fcd.readers.grid.header_search import find_header
from fcd.readers.grid.row import LONGEST_ROW, OTHER_DELIMITERS, Row, batch_of, is_whole_row
from fcd.readers.grid.skipped import WHOLE, SkippedRowSearch, without_rows
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.book import CELL_BYTES, Book, Sheet, SheetRow, SizeGuard, column_letters
from fcd.tables.batching import Spool, batch_records
from fcd.tables.cells import ExactText
from fcd.tables.faults import RowFault
from fcd.tables.skipped import SkipReason, reading_of
from fcd.tables.table import SURPLUS, Column, Table, make_table
from fcd.values.spreadsheets import whole_of_part
from fcd.values.text import SPACES

_MOST_BYTES_OF_A_CHARACTER = 4

_BATCH_CELLS = 300_000
_BATCH_CHARACTERS = 8 * 2**20


class _FilledRow(NamedTuple):
    number: int
    cells: list[str]
    stored: SheetRow


def place_of(sheet: Sheet, source: Source) -> Place:
    return Place(f"{source.name}, sheet '{sheet.name}'")


class SheetReader:
    """A sheet reader finds the header among the first rows at once. `read` takes the rest."""

    def __init__(
        self, book: Book, sheet: Sheet, source: Source, options: ReadOptions, guard: SizeGuard
    ) -> None:
        self._options, self._guard = options, guard
        self._place = place_of(sheet, source)
        self._rest = self._filled_rows(book, sheet)
        self._sample = list(islice(self._rest, SAMPLE_ROWS + (options.header_row or 0)))
        firsts = (_first_filled(row.cells) for row in self._sample if row.stored.cells)
        self._margin = min(firsts, default=0)
        self.rows = self._as_in_csv()
        """These first rows lack the empty columns on their left."""
        self.header = self._find_header()
        """There is no header if the sheet is empty, or the row that the user has named is."""

    def read(self) -> Table:
        header, options = self.header, self._options
        if header is None:
            empty = InputError("the sheet is empty", self._place)
            raise no_header(options, self._place) if self._sample else empty
        numbers = [self.rows[index].end for index in header.positions]
        place = self._place_of(numbers[0]) if numbers else self._place
        self._refuse_if_unsplit(header, place)
        names, written = self._with_margin(header.names), map(self._with_margin, header.rows)
        header = replace(header, names=names, rows=list(written))
        for row in self._sample:
            if row.number in numbers:
                self._refuse_if_uncalculated(row)
        records, totals = _SheetRecords(header.columns(options, place)), dict[int, SkipReason]()
        empty_rows, last = 0, max(numbers, default=0)
        for row in self._body(last):
            self._guard.add(max(len(names) - len(row.cells), 0) * CELL_BYTES)
            empty_rows, last = empty_rows + row.number - last - 1, row.number
            if row.stored.is_total:
                totals[row.number] = SkipReason.TOTAL
                records.add(row.number, [SkipReason.TOTAL.value])  # its formulas may lack results
            else:
                self._refuse_if_uncalculated(row)
                records.add(row.number, row.cells, self._fault_of(row, len(names)))
        columns = records.finish()
        skipped = SkippedRowSearch(records.parts, header, place).run(totals, WHOLE)
        parts = without_rows(records.parts, skipped)
        terms = header.without_unnamed_empty(columns, parts)
        titles = [(self.rows[index].end, SkipReason.TITLE) for index in header.titles]
        table = make_table(terms, parts, len(records), place, has_surplus=records.has_surplus)
        table.reading = {
            "header_row": numbers[0] if numbers else None,
            "empty_rows": empty_rows,
            **reading_of([*titles, *skipped.items()]),
        }
        return table

    def _refuse_if_unsplit(self, header: Header, place: Place) -> None:
        """Refuse a sheet of one column that a spreadsheet made of CSV with another delimiter."""
        names, rows = Row(header.names), self.rows[header.positions.stop :]
        is_told = self._options.columns or names.holds(self._options.expected_terms)
        if not is_told and (mark := delimiter_in_one_column(names, rows, OTHER_DELIMITERS)):
            cause = f"the sheet has one column, but its rows hold {mark!r}"
            advice = "split the text into columns, or name the one with --header-row and --columns"
            raise InputError(f"{cause}; {advice}", place)

    def _fault_of(self, row: _FilledRow, width: int) -> RowFault | None:
        named, is_single = width - self._margin, row.stored.cells.keys() == {self._margin}
        if is_single and named > 2 and is_whole_row(row.cells[-1], named):
            return RowFault.ONE_CELL
        return next(iter(row.stored.faults.values()), None)

    def _body(self, header_row: int) -> Iterator[_FilledRow]:
        """Give the rows under the header. Cells that are merged downward count for each row."""
        merged: dict[int, tuple[int, SheetRow]] = {}
        for row in chain((each for each in self._sample if each.number > header_row), self._rest):
            if merged:
                merged = {at: each for at, each in merged.items() if each[0] >= row.number}
                row = self._with_merged(row, {at: first for at, (_, first) in merged.items()})
            for merge in row.stored.merges:
                if merge.bottom > row.number and merge.left in row.stored.cells:
                    merged[merge.left] = merge.bottom, row.stored
            yield row

    def _with_merged(self, row: _FilledRow, first_rows: dict[int, SheetRow]) -> _FilledRow:
        own = row.stored
        if own.is_total:
            return row
        cells = {at: first.cells[at] for at, first in first_rows.items()} | own.cells
        faults = {at: first.faults[at] for at, first in first_rows.items() if at in first.faults}
        return self._filled(row.number, replace(own, cells=cells, faults=faults | own.faults))

    def _refuse_if_uncalculated(self, row: _FilledRow) -> None:
        if (column := row.stored.uncalculated) is not None:
            cause = "its formula was never calculated; recalculate and save it in a spreadsheet"
            cell = f"{column_letters(column)}{row.number}"
            raise InputError(cause, Place(f"{self._place}, cell {cell}"))

    def _filled_rows(self, book: Book, sheet: Sheet) -> Iterator[_FilledRow]:
        for number, stored in book.rows(sheet):
            row = self._filled(number, stored)
            is_filled = any(text.strip(SPACES) for text in stored.cells.values())
            if is_filled or stored.adds_up_column or stored.uncalculated is not None:
                yield row

    def _filled(self, number: int, stored: SheetRow) -> _FilledRow:
        cells = [""] * (max(stored.cells, default=0) + 1)
        self._enforce_limits(number, stored.cells, len(cells))
        for column, text in stored.cells.items():
            cells[column] = text
        return _FilledRow(number, cells, stored)

    def _enforce_limits(self, number: int, cells: dict[int, str], width: int) -> None:
        limits, size = self._options.limits, sum(map(len, cells.values()))
        self._guard.add(size + width * CELL_BYTES)
        limits.enforce("message_bytes", self._guard.size, self._place)
        if size > LONGEST_ROW:
            cause = f"the row is longer than {LONGEST_ROW // 2**20} MiB"
            raise InputError(cause, self._place_of(number))
        if size * _MOST_BYTES_OF_A_CHARACTER > limits.value_bytes:
            longest = max(len(text.encode()) for text in cells.values())
            limits.enforce("value_bytes", longest, self._place_of(number))

    def _place_of(self, row: int) -> Place:
        return Place(f"{self._place}, row {row}")

    def _with_margin(self, cells: Sequence[str]) -> list[str]:
        """Put the empty columns back on the left, and end the row with its last filled cell."""
        width = max((at for at, text in enumerate(cells, start=1) if text), default=0)
        return [*[""] * self._margin, *map(str, cells[:width])]

    def _as_in_csv(self) -> list[Row]:
        """Make the first rows equally wide. One empty row stands for any number of them."""
        width = max((len(row.cells) for row in self._sample), default=0)
        rows: list[Row] = []
        for number, cells, _ in self._sample:
            if rows and rows[-1].end < number - 1:
                rows.append(Row([], number - 1))
            rows.append(Row((cells + [""] * (width - len(cells)))[self._margin :], number))
        return rows

    def _find_header(self) -> Header | None:
        rows, options = self.rows, self._options
        if options.header_row is not None:
            named = (at for at, row in enumerate(rows) if row.end == options.header_row)
            found = next((at for at in named if rows[at].filled), None)
        elif options.columns:
            return Header.given(options) if rows else None
        else:
            found = find_header(rows, options.expected_terms)
        merges = [
            merge._replace(left=merge.left - self._margin, right=merge.right - self._margin)
            for row in self._sample
            for merge in row.stored.merges
        ]
        return None if found is None else whole_header(rows, found, options, merges)


def _first_filled(cells: list[str]) -> int:
    return next((at for at, text in enumerate(cells) if text.strip(SPACES)), 0)


class _SheetRecords:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._continuing = _continuing_columns(columns)
        self._spool = Spool()
        self._typed: set[int] = set()
        self._numbers: list[int] = []
        self._rows: list[list[str]] = []
        self._faults: dict[int, str] = {}
        self._cells = self._characters = 0
        self.has_surplus = False

    def __len__(self) -> int:
        return len(self._spool)

    def add(self, number: int, cells: list[str], fault: RowFault | None = None) -> None:
        for position, whole in self._continuing.items():
            if position < len(cells) and cells[position]:
                cells[whole] += cells[position]
        if fault:
            self._faults[number] = fault.surplus
        self._numbers.append(number)
        self._rows.append(cells)
        self._cells += len(cells)
        self._characters += sum(map(len, cells))
        is_large = self._cells >= _BATCH_CELLS or self._characters >= _BATCH_CHARACTERS
        if is_large or len(self._rows) == batch_records(len(self._columns)):
            self._flush()

    def finish(self) -> list[Column]:
        self._flush()
        whole = [each for each in self._columns if each.position not in self._continuing]
        return [replace(each, has_exact=each.position in self._typed) for each in whole]

    def parts(self, _keys: Collection[str]) -> Iterator[pl.DataFrame]:
        return iter(self._spool)

    def _flush(self) -> None:
        if self._rows:
            batch = batch_of(self._numbers, self._rows, len(self._columns), sparse=True)
            if self._faults:
                faults = pl.Series([self._faults.pop(number, None) for number in self._numbers])
                batch = batch.with_columns(batch[SURPLUS].fill_null(faults))
            self.has_surplus |= bool(batch[SURPLUS].count())
            self._spool.append(batch.hstack(list(self._typed_cells(set(batch.columns)))))
        self._numbers, self._rows, self._cells, self._characters = [], [], 0, 0

    def _typed_cells(self, keys: set[str]) -> Iterator[pl.Series]:
        for column in (each for each in self._columns if each.key in keys):
            at = column.position
            typed = [len(row) > at and type(row[at]) is ExactText for row in self._rows]
            if any(typed):
                self._typed.add(at)
                yield pl.Series(column.exact_key, typed)


def _continuing_columns(columns: Sequence[Column]) -> dict[int, int]:
    """Find the columns in which FCD's workbooks continue a text that is too long for a cell.

    Give the position of each such column, with that of the column which it continues.
    """
    positions = {column.name: column.position for column in columns}
    parts = [(whole_of_part(column.name), column.position) for column in columns]
    known = sorted((part, at) for part, at in parts if part and part[0] in positions)
    return {at: positions[name] for (name, _number), at in known if positions[name] < at}
