"""The binary workbooks of Excel 2003 and before."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import olefile
import xlrd

from fcd.errors import FcdError, InputError, Place
from fcd.readers.workbook.book import Cells, Doubt, Doubts, Rows, Sheet, damaged, protected
from fcd.readers.workbook.cells import TRUTHS, Numbers
from fcd.readers.workbook.formats import BUILT_IN, GENERAL, NumberFormat, number_format


class XlsBook:
    format = "xls"

    def __init__(self, content: bytes, place: Place) -> None:
        self._place = place
        with self._explained():
            self._book = xlrd.open_workbook(
                file_contents=self._stream(content),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
            )
            self._formats = dict(enumerate(map(self._format, self._book.xf_list)))
            # xlrd tells in public only of a sheet that it has loaded.
            states = zip(self._book.sheet_names(), self._book._sheet_visibility, strict=True)
            self.sheets = [Sheet(name, bool(state)) for name, state in states]

    def rows(self, sheet: Sheet, doubts: Doubts) -> Rows:
        numbers = Numbers(doubts, counts_from_1904=bool(self._book.datemode))
        with self._explained():
            loaded = self._book.sheet_by_name(sheet.name)
            self._book.unload_sheet(sheet.name)
            for first_row, _, first_column, _ in loaded.merged_cells:
                doubts.add(Doubt.MERGED, first_row + 1, first_column)
            for index in range(loaded.nrows):
                if cells := self._cells(loaded, index, numbers):
                    yield index + 1, cells

    def is_empty(self, sheet: Sheet) -> bool:
        return next(self.rows(sheet, Doubts()), None) is None

    def _cells(self, loaded: Any, index: int, numbers: Numbers) -> Cells:
        cells: Cells = {}
        stored = zip(loaded.row_types(index), loaded.row_values(index), strict=True)
        for column, (kind, value) in enumerate(stored):
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                shown = self._formats.get(loaded.cell_xf_index(index, column), GENERAL)
                cells[column] = numbers.text(repr(value), shown, index + 1, column)
            elif kind == xlrd.XL_CELL_BOOLEAN:
                cells[column] = TRUTHS[bool(value)]
            elif kind == xlrd.XL_CELL_ERROR:
                numbers.doubts.add(Doubt.ERROR, index + 1, column)
                cells[column] = xlrd.error_text_from_code.get(value, "#N/A")
            elif value:
                cells[column] = value
        return cells

    def _format(self, style: Any) -> NumberFormat:
        written = self._book.format_map.get(style.format_key)
        code = written.format_str if written else None
        return number_format(BUILT_IN.get(style.format_key) or code or "")

    def _stream(self, content: bytes) -> bytes:
        """xlrd could open the container itself, but follows a circle of sectors for ever."""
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
