"""FCD's workbooks hold text and marked cells. Its reader gives back exactly what went in."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import repeat
from typing import IO, Any, NamedTuple

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from fcd.errors import FcdError
from fcd.tables.batching import Spool, writing_temporary_file
from fcd.values.spreadsheets import LONGEST_SHEET_NAME, part_name, sheet_part_name
from fcd.writers.typed_cells import typed_cell

MOST_NOTES = 10_000
"""Cells past so many notes are only coloured, since spreadsheets crawl with more."""
PIECE = 16_000
"""So many characters fit a cell even if each counts twice."""

_LONGEST_CELL = 32_767
_LONGEST_NOTE = 2_000
_TEXT = {"num_format": "@"}  # so that what a person types there stays text too
# With the carriage return, which a parser would turn into a line feed.
_NOT_IN_XML = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_NEEDS_AN_ESCAPE = re.compile(_NOT_IN_XML + "|_(?=x[0-9A-Fa-f]{4})")

ROWS_OF_A_SHEET = 1_048_575
"""So many rows fit under a sheet's header."""

_MOST_COLUMNS = 16_384
_NARROWEST, _WIDEST = 9, 50
_MARKS = {"row": pl.Int64, "column": pl.String, "note": pl.String, "is_warning": pl.Boolean}
# So that the same rows give the same bytes.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)


class _Worksheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(data: Any) -> Any:
        """Escape a cell's text. XlsxWriter would change one like `_x0041_x0042_`."""
        if not isinstance(data, str):
            return data
        return _NEEDS_AN_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", data)


def is_too_long(text: str) -> bool:
    """Tell whether a text overflows a cell. Spreadsheets count in UTF-16."""
    return len(text) > PIECE and len(text.encode("utf-16-le")) > 2 * _LONGEST_CELL


class _CellWriter:
    def __init__(self, workbook: Any) -> None:
        self.plain = workbook.add_format(_TEXT)
        self.header = workbook.add_format(_TEXT | {"bold": True, "bottom": 1})
        self.failed = workbook.add_format(_TEXT | {"bg_color": "#FFC7CE"})
        self.warned = workbook.add_format(_TEXT | {"bg_color": "#FFEB9C"})
        self._notes = 0
        self._style = cache(lambda shown: workbook.add_format({"num_format": shown}))

    def write_typed(self, worksheet: Any, row: int, column: int, text: str) -> None:
        """Write a number, a boolean or a time as one if it is read back as this same text."""
        value, shown = typed_cell(text) or (None, "")
        if value is None:
            self.write(worksheet, row, column, text, self.plain)
        else:
            worksheet.write(row, column, value, self._style(shown))

    def write(self, worksheet: Any, row: int, column: int, text: str, style: Any) -> None:
        """Write a text. One that is too long goes on in the cells to the right."""
        if not text:
            worksheet.write_blank(row, column, None, style)
        elif is_too_long(text):
            for further, start in enumerate(range(0, len(text), PIECE)):
                self.write(worksheet, row, column + further, text[start : start + PIECE], style)
        else:
            worksheet.write_string(row, column, text, style)

    def note(self, worksheet: Any, row: int, column: int, text: str) -> None:
        self._notes += 1
        if text and self._notes <= MOST_NOTES:
            shown = re.sub(_NOT_IN_XML, "\ufffd", text[:_LONGEST_NOTE])
            lines = sum(len(line) // 45 + 1 for line in shown.split("\n"))
            size = {"width": 320, "height": 20 + 16 * lines}
            worksheet.write_comment(row, column, shown, {"author": "FCD", **size})


class CellMark(NamedTuple):
    row: int
    """Rows count from 0, in the frame that the mark is added with."""
    column: str
    note: str
    is_warning: bool = False
    """A warning is yellow rather than red."""


class TextSheet:
    """A sheet's rows wait in a spool, because the longest value decides which columns it needs."""

    def __init__(self, name: str, columns: Sequence[str], spool: Spool | None = None) -> None:
        """Take a name that holds none of `[]:*?/\\`. Many sheets should share one spool."""
        self.name = name[:LONGEST_SHEET_NAME]
        self.longest = dict.fromkeys(columns, 0)
        """Each column's longest value has so many characters."""
        self.overlong: set[str] = set()
        """These columns have a value that no cell holds."""
        self.header_row: int | None = 1
        """The header stands in this row, if there is one."""
        self._spool = Spool() if spool is None else spool
        self._batches: list[tuple[int, int | None]] = []

    def add(
        self, rows: pl.DataFrame, marks: Iterable[CellMark] = (), typed: Sequence[pl.Series] = ()
    ) -> None:
        """Add rows that have the sheet's columns, of any type that casts to text.

        `typed` tells for each column which cells need not be text.
        """
        if rows.is_empty():
            return
        texts = [rows.get_column(name).cast(pl.String) for name in self.longest]
        for text in texts:
            lengths = text.str.len_chars()
            longest: Any = lengths.max() or 0
            self.longest[text.name] = max(self.longest[text.name], longest)
            if longest > PIECE and any(map(is_too_long, text.filter(lengths > PIECE))):
                self.overlong.add(text.name)
        marked = None
        if marks := list(marks):
            marked = self._spool.append(pl.DataFrame(marks, schema=_MARKS, orient="row"))
        cells = pl.DataFrame({str(at): each for at, each in enumerate([*texts, *typed])})
        self._batches.append((self._spool.append(cells), marked))

    def rows(self) -> Iterator[tuple[Sequence[Any], Sequence[CellMark]]]:
        """Give each row's texts, then whether each is typed if that was told, and its marks."""
        for rows, marks in self._batches:
            by_row = defaultdict(list)
            for mark in (
                () if marks is None else map(CellMark._make, self._spool[marks].iter_rows())
            ):
                by_row[mark.row].append(mark)
            for index, row in enumerate(self._spool[rows].iter_rows()):
                yield row, by_row.get(index, ())


def write_workbook(file: IO[bytes], sheets: Iterable[TextSheet]) -> None:
    """Write the sheets. Too many rows go on in `NAME (dq_part 2)`, as do too long texts."""
    with writing_temporary_file():
        scratch = tempfile.TemporaryDirectory(prefix="fcd-")
    with scratch as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        workbook = xlsxwriter.Workbook(file, options)
        workbook.set_properties({"created": _CREATED})
        cells = _CellWriter(workbook)
        with writing_temporary_file():
            for sheet in sheets:
                _SheetWriter(workbook, cells, sheet).write()
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from error


class _SheetWriter:
    """A sheet writer puts one sheet's rows into as many worksheets as they take."""

    def __init__(self, workbook: Any, cells: _CellWriter, sheet: TextSheet) -> None:
        self._workbook, self._cells, self._sheet = workbook, cells, sheet
        self._names: list[str] = []
        self._positions: dict[str, int] = {}
        for name, longest in sheet.longest.items():
            pieces = -(-longest // PIECE) if name in sheet.overlong else 1
            self._positions[name] = len(self._names)
            self._names += [name, *(part_name(name, number) for number in range(2, pieces + 1))]
        if len(self._names) > _MOST_COLUMNS or any(map(is_too_long, self._names)):
            cause = f"a sheet holds {_MOST_COLUMNS:,} columns, and 32,767 characters in a name"
            raise FcdError(f"{cause}; these records need another --format")

    def write(self) -> None:
        cells, positions = self._cells, list(self._positions.values())
        top = (self._sheet.header_row or 0) - 1
        worksheet, worksheets, row = self._start(self._sheet.name), 1, top
        for values, marks in self._sheet.rows():
            if row == ROWS_OF_A_SHEET:
                self._end(worksheet, row)
                worksheets, row = worksheets + 1, top
                worksheet = self._start(sheet_part_name(self._sheet.name, worksheets))
            row += 1
            styles = self._annotate(worksheet, row, marks) if marks else {}
            typed = values[len(positions) :] or repeat(False)
            for column, value, is_typed in zip(positions, values, typed, strict=False):
                if value and is_typed:
                    cells.write_typed(worksheet, row, column, value)
                elif value or column in styles:
                    style = styles.get(column, cells.plain)
                    cells.write(worksheet, row, column, value or "", style)
        self._end(worksheet, row)

    def _start(self, name: str) -> Any:
        worksheet = self._workbook.add_worksheet(name, _Worksheet)
        for column, title in enumerate(self._names):
            width = max(self._sheet.longest.get(title, _WIDEST) + 1, len(title) + 4, _NARROWEST)
            worksheet.set_column(column, column, min(width, _WIDEST), self._cells.plain)
        if row := self._sheet.header_row:
            for column, title in enumerate(self._names):
                self._cells.write(worksheet, row - 1, column, title, self._cells.header)
            worksheet.freeze_panes(row, 0)
        worksheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        return worksheet

    def _end(self, worksheet: Any, rows: int) -> None:
        if self._names and self._sheet.header_row:
            worksheet.autofilter(self._sheet.header_row - 1, 0, rows, len(self._names) - 1)

    def _annotate(self, worksheet: Any, row: int, marks: Sequence[CellMark]) -> dict[int, Any]:
        """Write the row's notes, and return the style of each marked cell."""
        by_column = defaultdict(list)
        for mark in marks:
            by_column[self._positions[mark.column]].append(mark)
        styles = {}
        for column, own in by_column.items():
            notes = dict.fromkeys(each.note for each in own)
            self._cells.note(worksheet, row, column, "\n".join(notes))
            is_warning = all(each.is_warning for each in own)
            styles[column] = self._cells.warned if is_warning else self._cells.failed
        return styles
