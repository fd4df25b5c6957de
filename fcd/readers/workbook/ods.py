"""The ods reader reads OpenDocument spreadsheets, in which one part holds every sheet."""

import re
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from fcd.progress import Progress
from fcd.readers.grid.groups import Merge
from fcd.readers.workbook.archive import Archive, Attributes, PartWalker, is_true
from fcd.readers.workbook.book import (
    CELL_BYTES,
    MOST_COLUMNS,
    Sheet,
    SheetRow,
    SheetRows,
    SizeGuard,
    mistyped,
    too_wide,
)
from fcd.readers.workbook.cells import TRUTHS, NumberReader, clock_text, iso_text, time_text
from fcd.readers.workbook.formats import FormatKind
from fcd.readers.workbook.ods_styles import OdsStyles
from fcd.tables.cells import ExactText
from fcd.tables.faults import RowFault

CONTENT = "content.xml"

_SHEET_DEPTH = 4
_TABLE = "urn:oasis:names:tc:opendocument:xmlns:table:1.0"
_OFFICE = "urn:oasis:names:tc:opendocument:xmlns:office:1.0"
_TEXT = "urn:oasis:names:tc:opendocument:xmlns:text:1.0"
_CALC_TYPE = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0 value-type"
_TYPE, _FORMULA, _STYLE = f"{_OFFICE} value-type", f"{_TABLE} formula", f"{_TABLE} style-name"
_DEFAULT_STYLE, _COLUMNS = f"{_TABLE} default-cell-style-name", f"{_TABLE} number-columns-repeated"
_SPANS = (f"{_TABLE} number-columns-spanned", f"{_TABLE} number-rows-spanned")

# LibreOffice saves the booleans of an xlsx file as numbers with these.
_TRUTH_FORMULAS = {"of:=TRUE()": True, "of:=FALSE()": False}
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", re.ASCII)
_PADDED = re.compile(r"0[0-9][-0-9 ./]*")
_USUAL_EPOCH = "1899-12-30"
_MILLISECONDS = (86_400_000, 3_600_000, 60_000, 1000)


class OdsBook:
    format = "ods"

    def __init__(self, archive: Archive, guard: SizeGuard, progress: Progress) -> None:
        self._archive, self._guard, self._progress = archive, guard, progress
        self._styles = _StylesAndSheets()
        if "styles.xml" in archive:
            archive.read("styles.xml", self._styles)
        for share in archive.walk(CONTENT, self._styles):
            progress("Opening", share)
        self.sheets = self._styles.sheets
        self._walk: tuple[_OdsSheetWalker, Iterator[float]] | None = None

    def rows(self, sheet: Sheet) -> SheetRows:
        """Go on from the last sheet that was read, so that a look at all takes one pass."""
        position = self.sheets.index(sheet)
        if self._walk is None or position <= self._walk[0].wanted:
            walker = _OdsSheetWalker(self._styles, self._guard)
            self._walk = walker, self._archive.walk(CONTENT, walker)
        walker, shares = self._walk
        walker.go_to(position)
        while True:
            while walker.rows and walker.rows[0].sheet <= position:
                its_sheet, first, times, row = walker.rows.popleft()
                if its_sheet == position:
                    # Counted ahead, so that a row repeated to the sheet's end is refused at once.
                    self._guard.foresee(times * max(len(row.cells), 1) * CELL_BYTES)
                    yield from ((number, row) for number in range(first, first + times))
            if walker.sheet > position or (share := next(shares, None)) is None:
                return
            self._progress("Reading", share)


class _StylesAndSheets(OdsStyles):
    """This walker gathers the styles, and after them the sheets."""

    def __init__(self) -> None:
        super().__init__()
        self.sheets: list[Sheet] = []
        self.on_start["spreadsheet"] = self._start_sheets

    def _start_sheets(self, _attributes: Attributes) -> None:
        self.on_start = {"table": self._start_sheet}
        self.on_end = {"table-row": self.text.clear}

    def _start_sheet(self, attributes: Attributes) -> None:
        if self.depth == _SHEET_DEPTH:
            is_hidden = attributes.get(_STYLE) in self.hiding
            self.sheets.append(Sheet(attributes.get(f"{_TABLE} name", ""), is_hidden))


class _RepeatedRow(NamedTuple):
    sheet: int
    first: int
    times: int
    row: SheetRow


class _OdsSheetWalker(PartWalker):
    """This walker gathers the rows of the wanted sheet and of later ones. Sheets count from 0."""

    def __init__(self, styles: OdsStyles, guard: SizeGuard) -> None:
        super().__init__()
        self.rows: deque[_RepeatedRow] = deque()
        self.sheet, self.wanted = -1, 0
        self._styles, self._numbers, self._guard = styles, NumberReader(), guard
        self._column_styles: list[str] = []
        self._row, self._times, self._row_style, self._column = 1, 1, "", 0
        self._content = SheetRow()
        self._cell: Attributes = {}
        self._cell_depth = 0
        self._epoch = _USUAL_EPOCH
        self._paragraphs: list[str] = []

    def go_to(self, sheet: int) -> None:
        self.wanted = sheet
        if self.sheet < sheet:
            self.on_start = {"table": self._start_sheet, "null-date": self._note_epoch}
            self.on_end, self._cell_depth = {"table-row": self.text.clear}, 0

    def _note_epoch(self, attributes: Attributes) -> None:
        self._epoch = attributes.get(f"{_TABLE} date-value", _USUAL_EPOCH)

    def _start_sheet(self, _attributes: Attributes) -> None:
        if self._cell_depth:
            raise ValueError(f"a cell of row {self._row} holds a table")
        self.sheet += self.depth == _SHEET_DEPTH
        if self.depth != _SHEET_DEPTH or self.sheet < self.wanted:
            return
        self._row, self._column_styles = 1, []
        cells = ("table-cell", "covered-table-cell")
        self.on_start = dict.fromkeys(cells, self._start_cell)
        self.on_start |= {"table-column": self._note_columns, "table-row": self._start_row}
        self.on_start |= {"p": lambda _: self.text.clear(), "s": self._add_spaces}
        self.on_start["tab"] = lambda _: self.text.append("\t")
        self.on_start["line-break"] = lambda _: self.text.append("\n")
        self.on_end = dict.fromkeys(cells, self._end_cell)
        self.on_end |= {"table-row": self._end_row, "p": self._end_paragraph}
        self.on_start["table"], self.on_end["table"] = self._start_sheet, self._end_sheet

    def _end_sheet(self) -> None:
        """Stop taking rows, since the tables of links that follow the sheets have rows too."""
        if self.depth == _SHEET_DEPTH:
            self.on_start, self.on_end = {"table": self._start_sheet}, {}

    def _note_columns(self, attributes: Attributes) -> None:
        count = min(_count(attributes, _COLUMNS), MOST_COLUMNS - len(self._column_styles))
        self._column_styles += [attributes.get(_DEFAULT_STYLE, "")] * count

    def _start_row(self, attributes: Attributes) -> None:
        self._times = _count(attributes, f"{_TABLE} number-rows-repeated")
        self._row_style, self._column = attributes.get(_DEFAULT_STYLE, ""), 0
        self._content = SheetRow()

    def _end_row(self) -> None:
        if self._content.has_content:
            self.rows.append(_RepeatedRow(self.sheet, self._row, self._times, self._content))
        self._row += self._times

    def _start_cell(self, attributes: Attributes) -> None:
        self._cell, self._cell_depth, self._paragraphs = attributes, self.depth, []

    def _add_spaces(self, attributes: Attributes) -> None:
        count = _count(attributes, f"{_TEXT} c")
        self._guard.add(count)
        self.text.append(" " * count)

    def _end_paragraph(self) -> None:
        if self.depth == self._cell_depth + 1:  # deeper ones belong to a comment or a drawing
            self._paragraphs.append("".join(self.text))

    def _end_cell(self) -> None:
        cell, end = self._cell, self._column + _count(self._cell, _COLUMNS)
        if any(cell.get(span, "1") != "1" for span in _SPANS):
            columns, rows = (_count(cell, span) - 1 for span in _SPANS)
            merge = Merge(self._row, self._column, self._row + rows, self._column + columns)
            self._content.merges.append(merge)
        if _TYPE in cell or _FORMULA in cell or self._paragraphs:
            if end > MOST_COLUMNS:
                raise too_wide()
            for self._column in range(self._column, end):  # noqa: B020
                self._add_value()
        self._column, self._cell_depth = end, 0

    def _add_value(self) -> None:
        if formula := self._cell.get(_FORMULA):
            self._content.add_formula(formula, self._row, self._column)
        try:
            text = self._value(self._cell)
        except (ValueError, KeyError, OverflowError) as error:
            raise mistyped(self._column, self._row) from error
        if text:
            self._content.cells[self._column] = text

    def _value(self, cell: Attributes) -> str:
        if len(self._paragraphs) > 1:
            self._paragraphs = ["\n".join(self._paragraphs)]
        shown = "".join(self._paragraphs)
        if cell.get(_CALC_TYPE) == "error":
            self._content.faults[self._column] = RowFault.ERROR
            return shown
        if cell.get(_FORMULA) in _TRUTH_FORMULAS:
            return TRUTHS[_TRUTH_FORMULAS[cell[_FORMULA]]]
        match cell.get(_TYPE):
            case "float" | "percentage" | "currency" if f"{_OFFICE} value" in cell:
                return self._number(cell, shown)
            case "date":
                return iso_text(cell[f"{_OFFICE} date-value"], FormatKind.DATE)
            case "time":
                return self._time(cell)
            case "boolean":
                return TRUTHS[is_true(cell[f"{_OFFICE} boolean-value"].lower())]
            case "string":
                return cell.get(f"{_OFFICE} string-value") or shown
        if _FORMULA in cell and not self._paragraphs:
            self._content.uncalculated = self._column
        return shown

    def _number(self, cell: Attributes, shown: str) -> ExactText:
        style = self._styles.format_of(self._style_of(cell))
        text = self._numbers.text(cell[f"{_OFFICE} value"], style, self._content, self._column)
        # The styles cannot hold a format such as `0####`, but the cell has its displayed text.
        is_padded = _PADDED.fullmatch(shown) and re.sub("[^0-9]", "", shown).lstrip("0") == text
        return ExactText(shown.strip()) if is_padded else text

    def _time(self, cell: Attributes) -> ExactText:
        """Read a time. A date that is formatted as one is stored as the hours since the epoch."""
        milliseconds = _milliseconds(cell[f"{_OFFICE} time-value"])
        if self._styles.shows_time_of_day(self._style_of(cell)):
            return ExactText(time_text(milliseconds, datetime.fromisoformat(self._epoch[:10])))
        return ExactText(clock_text(milliseconds))

    def _style_of(self, cell: Attributes) -> str:
        of_column = self._column_styles[self._column : self._column + 1]
        return cell.get(_STYLE) or self._row_style or "".join(of_column)


def _count(attributes: Attributes, name: str) -> int:
    count = int(attributes.get(name, 1))
    if not 0 <= count < 2**31:
        raise ValueError(f"something is repeated {count} times")
    return count


def _milliseconds(duration: str) -> int:
    """Read a duration such as `PT13H30M00S`."""
    match = _DURATION.fullmatch(duration)
    if match is None:
        raise ValueError(duration)
    amounts = zip(match.groups()[1:], _MILLISECONDS, strict=True)
    milliseconds = round(sum(float(amount or 0) * unit for amount, unit in amounts))
    return -milliseconds if match[1] else milliseconds
