"""The xls reader reads the binary workbooks of Excel 2003 and before."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from struct import pack, unpack_from
from typing import Any

import olefile
import xlrd

from fcd.errors import FcdError, InputError, Place
from fcd.readers.grid.groups import Merge
from fcd.readers.workbook.book import Sheet, SheetRow, SheetRows, damaged, protected
from fcd.readers.workbook.cells import TRUTHS, NumberReader
from fcd.readers.workbook.formats import BUILT_IN, GENERAL, number_format
from fcd.tables.faults import RowFault

_EXCEL_97 = b"\x09\x08\x10\x00\x00\x06"
_BOF, _EOF, _SHEET, _STRINGS, _STRING_CELL = 0x809, 0x0A, 0x85, 0xFC, 0xFD
_FORMULA, _SHARED_FORMULA, _PASSWORD, _STRING_INDEX = 0x06, 0x4BC, 0x2F, 0xFF
_COLUMNS, _ROWS = 0x100, 0x10000
_RELATIVE_COLUMN, _RELATIVE_ROW = 0x4000, 0x8000

# A formula is stored with its operands first: an area, and then SUM; or a number, an area and
# then SUBTOTAL.
_AREA = rb"([\x25\x45\x65\x2d\x4d\x6d])(.{8})"
_CALL = rb"[\x22\x42\x62]"
_SUM = re.compile(
    rb"(?:\x1e..)?%b(?:\x19\x10..|%b(?:\x01\x04\x00|\x02\x58\x01))" % (_AREA, _CALL), re.DOTALL
)
_SHARED_AREAS = b"\x2d\x4d\x6d"
# The result of a formula that gives an empty text. Libraries write it for any formula.
_EMPTY_TEXT = re.compile(rb"\x03.{5}\xff\xff", re.DOTALL)


class XlsBook:
    format = "xls"

    def __init__(self, content: bytes, place: Place) -> None:
        self._place = place
        with self._explained():
            self._raw = _RawStream(self._stream(content))
            self._book = xlrd.open_workbook(
                file_contents=self._raw.with_true_string_count(),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
            )
            codes = BUILT_IN | {each.format_key: each.format_str for each in self._book.format_list}
            styles = enumerate(self._book.xf_list)
            self._formats = {at: number_format(codes.get(xf.format_key, "")) for at, xf in styles}
            self._numbers = NumberReader(counts_from_1904=bool(self._book.datemode))
            # xlrd tells in public only of a sheet that it has loaded.
            states = zip(self._book.sheet_names(), self._book._sheet_visibility, strict=True)
            self.sheets = [Sheet(name, bool(state)) for name, state in states]

    def rows(self, sheet: Sheet) -> SheetRows:
        with self._explained():
            loaded = self._book.sheet_by_name(sheet.name)
            self._book.unload_sheet(sheet.name)
            merges: dict[int, list[Merge]] = {}
            for top, under, left, beyond in loaded.merged_cells:
                merges.setdefault(top, []).append(Merge(top + 1, left, under, beyond - 1))
            formulas = self._raw.formulas.get(loaded.number, {})
            for index in range(loaded.nrows):
                row = self._row(loaded, index, formulas.get(index))
                row.merges = merges.get(index, [])
                if row.has_content:
                    yield index + 1, row

    def _row(self, loaded: Any, index: int, formulas: SheetRow | None) -> SheetRow:
        row = replace(formulas, cells={}, faults={}) if formulas else SheetRow()
        stored = zip(loaded.row_types(index), loaded.row_values(index), strict=True)
        for column, (kind, value) in enumerate(stored):
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                shown = self._formats.get(loaded.cell_xf_index(index, column), GENERAL)
                row.cells[column] = self._numbers.text(repr(value), shown, row, column)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                row.cells[column] = TRUTHS[bool(value)]
            elif kind == xlrd.XL_CELL_ERROR:
                row.faults[column] = RowFault.ERROR
                row.cells[column] = xlrd.error_text_from_code.get(value, "#N/A")
            elif value:
                row.cells[column] = value
        return row

    def _stream(self, content: bytes) -> bytes:
        """Open the container. xlrd could do that, but follows a circle of sectors for ever."""
        if not content.startswith(olefile.MAGIC):
            return content
        with olefile.OleFileIO(io.BytesIO(content)) as container:
            if container.exists("EncryptedPackage"):
                raise protected(self._place)
            for name in filter(container.exists, ("Workbook", "Book")):
                if container.get_size(name) > len(content):
                    raise damaged("it is shorter than it says", self._place)
                return bytes(container.openstream(name).read())
        raise InputError("this is an Office document, but no workbook", self._place)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (FcdError, MemoryError):
            raise
        except Exception as error:  # both libraries meet damage with whatever error it leads to
            if "encrypted" in str(error):
                raise protected(self._place) from error
            raise damaged(str(error)[:200] or "a record is unsound", self._place) from error


class _RawStream:
    """The raw stream tells what xlrd does not, from Excel 97 on: formulas and the string count."""

    def __init__(self, stream: bytes) -> None:
        self._stream = stream
        self._count_at: int | None = None
        self._strings_used = 0
        self._is_calculated = False
        starts = self._read_globals() if stream.startswith(_EXCEL_97) else []
        ends = dict(pairwise([*sorted(set(starts)), len(stream)]))
        by_start = {start: self._read_sheet(start, end) for start, end in ends.items()}
        self.formulas = {number: by_start[start] for number, start in enumerate(starts)}
        """The formulas go by their sheet and their row, both from 0. These rows have no cells."""

    def with_true_string_count(self) -> bytes:
        """Give the stream. Some programs write a wrong count, which Excel does not look at."""
        if self._count_at is None:
            return self._stream
        before, after = self._stream[: self._count_at], self._stream[self._count_at + 4 :]
        return before + pack("<I", min(self._strings_used, 2**31 - 1)) + after

    def _read_globals(self) -> list[int]:
        """Return where each sheet of cells starts."""
        starts = []
        for kind, at, _ in self._records(0, len(self._stream)):
            if kind == _PASSWORD:
                return []
            if kind == _STRINGS:
                self._count_at = at + 4
            elif kind == _STRING_INDEX:  # spreadsheets write it, and libraries such as xlwt do not
                self._is_calculated = True
            elif kind == _SHEET:
                start, _visibility, sheet_type = unpack_from("<IBB", self._stream, at)
                starts += [] if sheet_type else [start]
        return starts

    def _read_sheet(self, start: int, end: int) -> dict[int, SheetRow]:
        stream, row, column = self._stream, 0, 0
        rows: dict[int, SheetRow] = defaultdict(SheetRow)
        for kind, at, stop in self._records(start, end):
            if kind == _STRING_CELL:
                (index,) = unpack_from("<I", stream, at + 6)
                self._strings_used = max(self._strings_used, index + 1)
            elif kind == _FORMULA:
                row, column = unpack_from("<HH", stream, at)
                rows[row].formulas.append(column)
                rows[row].adds_up_column |= _adds_up_column(stream[at + 22 : stop], row, column)
                if _EMPTY_TEXT.match(stream, at + 6) and not self._is_calculated:
                    rows[row].uncalculated = column
            # It follows the first of the cells that share it.
            elif kind == _SHARED_FORMULA and _adds_up_column(stream[at + 10 : stop], row, column):
                rows[row].adds_up_column = True
        return rows

    def _records(self, at: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Give each record's kind, and where its data starts and stops."""
        depth = 0  # a chart's records nest in those of its sheet
        while at + 4 <= min(end, len(self._stream)):
            kind, size = unpack_from("<HH", self._stream, at)
            depth += (kind == _BOF) - (kind == _EOF)
            if depth <= 0:
                return
            at += 4 + size
            yield kind, at - size, at


def _adds_up_column(tokens: bytes, row: int, column: int) -> bool:
    match = _SUM.fullmatch(tokens)
    if match is None:
        return False
    top, bottom, left, right = unpack_from("<4H", match[2])
    corners = [(top, left), (bottom, right)]
    if match[1] in _SHARED_AREAS:  # these count from the cell
        corners = [
            (r + row * bool(c & _RELATIVE_ROW), c + column * bool(c & _RELATIVE_COLUMN))
            for r, c in corners
        ]
    return all(r % _ROWS < row and c % _COLUMNS == column for r, c in corners)
