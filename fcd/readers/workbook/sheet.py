"""One sheet as a table."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from fcd.errors import InputError, Place
from fcd.readers.delimited.misreadings import delimiter_in_one_column
from fcd.readers.grid.heading import (
    NO_HEADER,
    SAMPLE_ROWS,
    Header,
    Heading,
    header_index,
    no_header,
    whole_header,
    with_titles,
)
from fcd.readers.grid.records import LONGEST_ROW
from fcd.readers.grid.row import OTHER_DELIMITERS, Row, is_whole_row
from fcd.readers.grid.skipped import find_skipped_rows
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.book import (
    CELL_BYTES,
    Book,
    Growth,
    Sheet,
    SheetRow,
    column_letters,
)
from fcd.readers.workbook.records import Records
from fcd.tables.faults import RowFault
from fcd.tables.skipped import SkipReason
from fcd.tables.table import Table, make_table
from fcd.values.text import SPACES

_MOST_BYTES_OF_A_CHARACTER = 4


class _Filled(NamedTuple):
    number: int
    cells: list[str]
    stored: SheetRow


def place_of(sheet: Sheet, source: Source) -> Place:
    return Place(f"{source.name}, sheet '{sheet.name}'")


class SheetReader:
    """Reads the first rows at once and finds the header among them. `read` takes the rest."""

    def __init__(
        self, book: Book, sheet: Sheet, source: Source, options: ReadOptions, growth: Growth
    ) -> None:
        self._options, self._growth = options, growth
        self._place = place_of(sheet, source)
        self._rest = self._filled_rows(book, sheet)
        self._sample = list(islice(self._rest, SAMPLE_ROWS + (options.header_row or 0)))
        firsts = (_first_filled(row.cells) for row in self._sample if row.stored.cells)
        self._margin = min(firsts, default=0)
        self.rows = self._as_in_csv()
        """The first rows, without the empty columns on their left."""
        self.header = self._find_header()
        """None if the sheet is empty, or the row that the user has named is."""

    def read(self) -> Table:
        header, options = self.header, self._options
        if header is None:
            empty = InputError("the sheet is empty", self._place)
            raise no_header(options, self._place) if self._sample else empty
        numbers = [self.rows[index].end for index in header.positions]
        place = self._place_of(numbers[0]) if numbers else self._place
        names = self._with_margin(header.names or list(options.columns))
        heading = Heading(names, place, header.doubt)
        self._refuse_if_unsplit(header, place)
        for row in self._sample:
            if row.number in numbers:
                self._refuse_if_uncalculated(row)
        records, totals = Records(heading.columns(options)), dict[int, SkipReason]()
        empty_rows, last = 0, max(numbers, default=0)
        for row in self._body(last):
            self._growth.add(max(len(names) - len(row.cells), 0) * CELL_BYTES)
            empty_rows, last = empty_rows + row.number - last - 1, row.number
            if row.stored.is_total:
                totals[row.number] = SkipReason.TOTAL
                records.add(
                    row.number, [SkipReason.TOTAL.value]
                )  # its formulas may have no results
            else:
                self._refuse_if_uncalculated(row)
                records.add(row.number, row.cells, self._fault_of(row, len(names)))
        columns = records.finish()
        written = [self._with_margin(list(cells)) for cells in header.rows] or [names]
        titles = [self.rows[index].cells for index in header.titles]
        skipped = find_skipped_rows(
            records.parts, len(names), written, totals, titles=titles, place=place
        )
        parts = skipped.left_out_of(records.parts)
        terms = heading.without_unnamed_empty(columns, parts)
        table = make_table(terms, parts, len(records), place, has_surplus=records.has_surplus)
        table.reading = {
            "header_row": numbers[0] if numbers else None,
            "empty_rows": empty_rows,
            **with_titles([self.rows[index].end for index in header.titles], skipped.reading),
        }
        return table

    def _refuse_if_unsplit(self, header: Header, place: Place) -> None:
        """A spreadsheet that opens a CSV file with another delimiter puts it into one column."""
        names, rows = Row(header.names, 0), self.rows[header.positions.stop :]
        is_told = self._options.columns or names.holds(self._options.expected_terms)
        if not is_told and (mark := delimiter_in_one_column(names, rows, OTHER_DELIMITERS)):
            cause = f"the sheet has one column, but its rows hold {mark!r}"
            advice = "split the text into columns, or name the one with --header-row and --columns"
            raise InputError(f"{cause}; {advice}", place)

    def _fault_of(self, row: _Filled, width: int) -> RowFault | None:
        named, is_single = width - self._margin, row.stored.cells.keys() == {self._margin}
        if is_single and named > 2 and is_whole_row(row.cells[-1], named):
            return RowFault.ONE_CELL
        return next(iter(row.stored.faults.values()), None)

    def _body(self, header_row: int) -> Iterator[_Filled]:
        """The value of cells that are merged downward counts for each of their rows."""
        merged: dict[int, tuple[int, SheetRow]] = {}
        for row in chain((each for each in self._sample if each.number > header_row), self._rest):
            if merged:
                merged = {at: each for at, each in merged.items() if each[0] >= row.number}
                row = self._with_merged(row, {at: first for at, (_, first) in merged.items()})
            for merge in row.stored.merges:
                if merge.bottom > row.number and merge.left in row.stored.cells:
                    merged[merge.left] = merge.bottom, row.stored
            yield row

    def _with_merged(self, row: _Filled, first_rows: dict[int, SheetRow]) -> _Filled:
        own = row.stored
        if own.is_total:
            return row
        cells = {at: first.cells[at] for at, first in first_rows.items()} | own.cells
        faults = {at: first.faults[at] for at, first in first_rows.items() if at in first.faults}
        return self._filled(row.number, replace(own, cells=cells, faults=faults | own.faults))

    def _refuse_if_uncalculated(self, row: _Filled) -> None:
        if (column := row.stored.uncalculated) is not None:
            cause = "its formula was never calculated; recalculate and save it in a spreadsheet"
            cell = f"{column_letters(column)}{row.number}"
            raise InputError(cause, Place(f"{self._place}, cell {cell}"))

    def _filled_rows(self, book: Book, sheet: Sheet) -> Iterator[_Filled]:
        for number, stored in book.rows(sheet):
            row = self._filled(number, stored)
            is_filled = any(text.strip(SPACES) for text in stored.cells.values())
            if is_filled or stored.adds_up_column or stored.uncalculated is not None:
                yield row

    def _filled(self, number: int, stored: SheetRow) -> _Filled:
        cells = [""] * (max(stored.cells, default=0) + 1)
        self._weigh(number, stored.cells, len(cells))
        for column, text in stored.cells.items():
            cells[column] = text
        return _Filled(number, cells, stored)

    def _weigh(self, number: int, cells: dict[int, str], width: int) -> None:
        limits, size = self._options.limits, sum(map(len, cells.values()))
        self._growth.add(size + width * CELL_BYTES)
        limits.enforce("message_bytes", self._growth.size, self._place)
        if size > LONGEST_ROW:
            cause = f"the row is longer than {LONGEST_ROW // 2**20} MiB"
            raise InputError(cause, self._place_of(number))
        if size * _MOST_BYTES_OF_A_CHARACTER > limits.value_bytes:
            longest = max(len(text.encode()) for text in cells.values())
            limits.enforce("value_bytes", longest, self._place_of(number))

    def _place_of(self, row: int) -> Place:
        return Place(f"{self._place}, row {row}")

    def _with_margin(self, cells: list[str]) -> list[str]:
        """A row of a sheet ends with its last filled cell."""
        width = max((at for at, text in enumerate(cells, start=1) if text), default=0)
        return [*[""] * self._margin, *map(str, cells[:width])]

    def _as_in_csv(self) -> list[Row]:
        """There all rows are equally wide. One empty row stands for any number of them."""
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
            return NO_HEADER if rows else None
        else:
            found = header_index(rows, options)
        merges = [
            merge._replace(left=merge.left - self._margin, right=merge.right - self._margin)
            for row in self._sample
            for merge in row.stored.merges
        ]
        return None if found is None else whole_header(rows, found, options, merges)


def _first_filled(cells: list[str]) -> int:
    return next((at for at, text in enumerate(cells) if text.strip(SPACES)), 0)
