"""Workbooks: xlsx, xlsm, xls and ods."""

from collections.abc import Iterator
from itertools import chain, islice

from fcd.errors import InputError, Place
from fcd.readers.grid.heading import SAMPLE_ROWS, Heading, header_index, no_header
from fcd.readers.grid.records import LONGEST_ROW
from fcd.readers.grid.row import Row
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.workbook.book import CELL_BYTES, Book, Cells, Doubts, Growth, Sheet
from fcd.readers.workbook.opening import choose_sheets, opened
from fcd.readers.workbook.records import Records
from fcd.tables.table import Table, make_table
from fcd.values.text import SPACES

_Numbered = tuple[int, list[str]]

_MOST_BYTES_OF_A_CHARACTER = 4


def read(source: Source, options: ReadOptions) -> Table:
    growth = Growth(source.size, source.place)
    with opened(source, options.limits, growth) as book:
        sheets, warnings = choose_sheets(book, options.sheet, source.place)
        first, *further = (_Grid(book, each, source, options, growth) for each in sheets)
        columns = first.heading.columns(options)
        records = Records(columns)
        for grid in (first, *further):
            if grid.heading.names != first.heading.names:
                cause = f"this continues '{sheets[0].name}', but has other columns"
                raise InputError(cause, grid.heading.place)
            grid.add_to(records)
            warnings += grid.warnings()
        terms = first.heading.without_unnamed_empty(records.finish(), records.parts)
    source.refuse_if_changed()
    place = first.heading.place
    table = make_table(terms, records.parts, len(records), place, has_surplus=records.has_surplus)
    table.reading = {
        "format": book.format,
        "sheet": sheets[0].name,
        "header_row": first.header_row,
        "empty_rows": sum(grid.empty_rows for grid in (first, *further)),
    }
    table.warnings += warnings
    return table


class _Grid:
    """One sheet. Its header is found at once, and the rest is read by `add_to`."""

    def __init__(
        self, book: Book, sheet: Sheet, source: Source, options: ReadOptions, growth: Growth
    ) -> None:
        self._options, self._growth, self._doubts = options, growth, Doubts()
        self._place = Place(f"{source.name}, sheet '{sheet.name}'")
        self.header_row: int | None = None
        self.empty_rows = 0
        self._titles = 0
        rows = self._filled_rows(book, sheet)
        sample = list(islice(rows, SAMPLE_ROWS + (options.header_row or 0)))
        if not sample:
            raise InputError("the sheet is empty", self._place)
        self.heading = self._heading(sample)
        self._doubts.count_from(self.header_row or 1)
        first_rows = sample[self._titles + bool(self.header_row) :]
        self._rows = chain(first_rows, rows)

    def add_to(self, records: Records) -> None:
        last, width = self.header_row or 0, len(self.heading.names)
        for number, cells in self._rows:
            self._growth.add(max(width - len(cells), 0) * CELL_BYTES)
            self.empty_rows += number - last - 1
            records.add(number, cells, sum(map(len, cells)))
            last = number

    def warnings(self) -> list[str]:
        return list(self._doubts.warnings(self._place))

    def _filled_rows(self, book: Book, sheet: Sheet) -> Iterator[_Numbered]:
        for number, cells in book.rows(sheet, self._doubts):
            row = [""] * (max(cells) + 1)
            self._weigh(number, cells, len(row))
            for column, text in cells.items():
                row[column] = text
            if any(text.strip(SPACES) for text in cells.values()):
                yield number, row

    def _weigh(self, number: int, cells: Cells, width: int) -> None:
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

    def _heading(self, sample: list[_Numbered]) -> Heading:
        options = self._options
        margin = min(_first_filled(cells) for _, cells in sample)
        named = [*[""] * margin, *options.columns] if options.columns else None
        if named and options.header_row is None:
            return Heading(named, self._place)
        self.header_row = options.header_row or _find_header_row(sample, margin, options)
        numbers = [number for number, _ in sample]
        if self.header_row not in numbers:
            raise no_header(options, self._place)
        self._titles = numbers.index(self.header_row)
        names = [str(name) for name in sample[self._titles][1]]
        return Heading(named or names, self._place_of(self.header_row))


def _first_filled(cells: list[str]) -> int:
    return next(at for at, text in enumerate(cells) if text.strip(SPACES))


def _find_header_row(sample: list[_Numbered], margin: int, options: ReadOptions) -> int:
    """As in the CSV that a spreadsheet would save, where all rows are equally wide."""
    width = max(len(cells) for _, cells in sample)
    rows: list[Row] = []
    for number, cells in sample:
        if rows and rows[-1].end < number - 1:
            rows.append(Row([], number - 1))
        rows.append(Row(cells[margin:] + [""] * (width - len(cells)), number))
    return rows[header_index(rows, options) or 0].end
