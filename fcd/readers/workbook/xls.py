"""The binary workbooks of Excel 2003 and before."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import olefile
import xlrd

from fcd.errors import FcdError, InputError, Place
from fcd.readers.grid.groups import Merge
from fcd.readers.workbook.book import Rows, Sheet, SheetRow, damaged, protected
from fcd.readers.workbook.cells import TRUTHS, Numbers
from fcd.readers.workbook.formats import BUILT_IN, GENERAL, number_format
from fcd.readers.workbook.xls_records import XlsRecords
from fcd.tables.faults import RowFault


class XlsBook:
    format = "xls"

    def __init__(self, content: bytes, place: Place) -> None:
        self._place = place
        with self._explained():
            self._records = XlsRecords(self._stream(content))
            self._book = xlrd.open_workbook(
                file_contents=self._records.with_true_string_count(),
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                logfile=io.StringIO(),
            )
            codes = BUILT_IN | {each.format_key: each.format_str for each in self._book.format_list}
            styles = enumerate(self._book.xf_list)
            self._formats = {at: number_format(codes.get(xf.format_key, "")) for at, xf in styles}
            self._numbers = Numbers(counts_from_1904=bool(self._book.datemode))
            # xlrd tells in public only of a sheet that it has loaded.
            states = zip(self._book.sheet_names(), self._book._sheet_visibility, strict=True)
            self.sheets = [Sheet(name, bool(state)) for name, state in states]

    def rows(self, sheet: Sheet) -> Rows:
        with self._explained():
            loaded = self._book.sheet_by_name(sheet.name)
            self._book.unload_sheet(sheet.name)
            merges: dict[int, list[Merge]] = {}
            for top, under, left, beyond in loaded.merged_cells:
                merges.setdefault(top, []).append(Merge(top + 1, left, under, beyond - 1))
            formulas = self._records.formulas.get(loaded.number, {})
            for index in range(loaded.nrows):
                row = self._row(loaded, index)
                row.merges = merges.get(index, [])
                for formula in formulas.get(index, ()):
                    row.formulas.append(formula.column)
                    row.adds_up_column |= formula.adds_up_column
                    if formula.lacks_result:
                        row.uncalculated = formula.column
                if row.has_content:
                    yield index + 1, row

    def _row(self, loaded: Any, index: int) -> SheetRow:
        row = SheetRow()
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
