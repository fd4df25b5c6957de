"""The xlsx reader reads Office Open XML workbooks, which are xlsx and xlsm."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.parse import unquote

from fcd.progress import Progress
from fcd.readers.grid.groups import Merge
from fcd.readers.workbook.archive import Archive, Attributes, PartWalker, is_true
from fcd.readers.workbook.book import (
    MOST_COLUMNS,
    Sheet,
    SheetRow,
    SheetRows,
    column_position,
    mistyped,
    too_wide,
)
from fcd.readers.workbook.cells import TRUTHS, NumberReader, iso_text
from fcd.readers.workbook.formats import BUILT_IN, GENERAL, NumberFormat, number_format
from fcd.tables.faults import RowFault

_MERGE = re.compile(rb"""<(?:[\w.-]{1,40}:)?mergeCell\s+ref\s*=\s*["']([$\w]+:[$\w]+)["']""")
_AREA = re.compile(r"([A-Za-z]+)([0-9]{1,9})(?::([A-Za-z]+)([0-9]{1,9}))?")

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_DIGITS = "0123456789"


class XlsxBook:
    format = "xlsx"

    def __init__(self, archive: Archive, path: str, progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        self._related = related_parts(archive, path)
        found = archive.elements(path, "sheet", "workbookPr", "calcPr")
        is_from_1904 = any(is_true(each.get("date1904")) for each in found["workbookPr"])
        self._numbers = NumberReader(is_from_1904)
        self._is_uncalculated = any(is_true(each.get("fullCalcOnLoad")) for each in found["calcPr"])
        self._paths: dict[Sheet, str] = {}
        self.sheets: list[Sheet] = []
        for each in found["sheet"]:
            kind, part = self._related[each["id"]] if each.get("id") else ("", "")
            if kind == "worksheet":
                is_hidden = each.get("state", "visible") != "visible"
                self.sheets.append(Sheet(_unescaped(each["name"]), is_hidden))
                self._paths[self.sheets[-1]] = part

    def rows(self, sheet: Sheet) -> SheetRows:
        path = self._paths[sheet]
        merges, totals = self._merges(path), self._totals(path)
        walker = _XlsxSheetWalker(
            self._strings, self._formats, self._numbers, self._is_uncalculated
        )
        for share in self._archive.walk(path, walker):
            self._progress("Reading", share)
            for number, row in walker.rows:
                if number in merges:
                    row.merges = merges[number]
                if number in totals:  # the row may also run through a longer table beside this
                    row.is_declared_total = all(column in totals[number] for column in row.cells)
                yield number, row
            walker.rows.clear()

    def _merges(self, path: str) -> dict[int, list[Merge]]:
        """Give the merged cells by their first row. A sheet lists them after its cells."""
        merges: dict[int, list[Merge]] = {}
        for match in self._archive.find(path, b"mergeCell", _MERGE):
            merge = _area(match[1].decode())
            merges.setdefault(merge.top, []).append(merge)
        return merges

    def _totals(self, path: str) -> dict[int, range]:
        """Give the columns of each table's totals row, by the row's number."""
        totals = {}
        for kind, part in related_parts(self._archive, path).values():
            is_table = kind == "table" and part in self._archive
            for table in self._archive.elements(part, "table")["table"] if is_table else ():
                if int(table.get("totalsRowCount", 0)):
                    area = _area(table["ref"])
                    totals[area.bottom] = range(area.left, area.right + 1)
        return totals

    @cached_property
    def _strings(self) -> list[str]:
        walker, strings = _StringWalker(), list[str]()
        walker.on_end["si"] = lambda: strings.append(walker.take_string())
        self._read_part("sharedStrings", walker)
        return strings

    @cached_property
    def _formats(self) -> dict[str, NumberFormat]:
        """Give the formats by the number of a cell's style."""
        walker = _XlsxStyles()
        self._read_part("styles", walker)
        codes = BUILT_IN | walker.codes
        return {str(at): number_format(codes.get(each, "")) for at, each in enumerate(walker.used)}

    def _read_part(self, kind: str, walker: PartWalker) -> None:
        paths = (path for its_kind, path in self._related.values() if its_kind == kind)
        if path := next((path for path in paths if path in self._archive), None):
            self._archive.read(path, walker)


def related_parts(archive: Archive, path: str) -> dict[str, tuple[str, str]]:
    """Give the kind and the path of each part that this one names, by id. The root's path is ""."""
    folder, name = posixpath.split(path)
    relations = posixpath.join(folder, "_rels", f"{name}.rels")
    related: dict[str, tuple[str, str]] = {}
    if relations not in archive:
        return related
    for each in archive.elements(relations, "Relationship")["Relationship"]:
        target = posixpath.join(folder, unquote(each["Target"]).replace("\\", "/"))
        related[each["Id"]] = (each["Type"].rpartition("/")[2], posixpath.normpath(target))
    return related


def _area(reference: str) -> Merge:
    match = _AREA.fullmatch(reference.replace("$", ""))
    if match is None:
        raise ValueError(f"'{reference[:20]}' is no range of cells")
    left, top, right, bottom = match[1], match[2], match[3] or match[1], match[4] or match[2]
    return Merge(int(top), column_position(left), int(bottom), column_position(right))


class _XlsxStyles(PartWalker):
    """This walker gathers the cells' formats from two lists. Other styles use the same elements."""

    def __init__(self) -> None:
        super().__init__()
        self.codes: dict[int, str] = {}
        self.used: list[int] = []
        self.on_start = {
            "numFmts": lambda _: self.on_start.update(numFmt=self._code),
            "cellXfs": lambda _: self.on_start.update(xf=self._style),
        }
        self.on_end = {"numFmts": self._leave_list, "cellXfs": self._leave_list}

    def _code(self, attributes: Attributes) -> None:
        self.codes[int(attributes["numFmtId"])] = attributes.get("formatCode", "")

    def _style(self, attributes: Attributes) -> None:
        self.used.append(int(attributes.get("numFmtId", 0)))

    def _leave_list(self) -> None:
        self.on_start.pop("numFmt", None)
        self.on_start.pop("xf", None)


def _unescaped(text: str) -> str:
    """Resolve escapes like `_x000D_`, for what XML cannot hold. A rare character takes two."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16")


class _StringWalker(PartWalker):
    """This walker joins a string's runs of formatted text, without Japanese reading aids."""

    def __init__(self) -> None:
        super().__init__()
        self._runs: list[str] = []
        self._before_aid = 0
        self.on_start = {"t": self._forget_text, "rPh": self._start_aid}
        self.on_end = {"t": self._end_run, "rPh": self._end_aid}

    def take_string(self) -> str:
        string = "".join(self._runs)
        self._runs.clear()
        return string

    def _forget_text(self, _attributes: Attributes) -> None:
        self.text.clear()

    def _end_run(self) -> None:
        self._runs.append(_unescaped("".join(self.text)))

    def _start_aid(self, _attributes: Attributes) -> None:
        self._before_aid = len(self._runs)

    def _end_aid(self) -> None:
        del self._runs[self._before_aid :]


class _XlsxSheetWalker(_StringWalker):
    def __init__(
        self,
        strings: Sequence[str],
        formats: Mapping[str, NumberFormat],
        numbers: NumberReader,
        is_uncalculated: bool,
    ) -> None:
        super().__init__()
        self.rows: list[tuple[int, SheetRow]] = []
        self._strings, self._formats, self._numbers = strings, formats, numbers
        self._is_uncalculated = is_uncalculated
        self._row, self._column = 0, -1
        self._content = SheetRow()
        self._cell: Attributes = {}
        self._stored: str | None = None
        self._has_formula = False
        self.on_start |= {"row": self._start_row, "c": self._start_cell}
        self.on_start |= {"v": self._forget_text, "f": self._forget_text}
        self.on_end |= {"row": self._end_row, "c": self._end_cell, "v": self._end_value}
        self.on_end |= {"f": self._end_formula, "sheetData": self._end_cells}

    def _start_row(self, attributes: Attributes) -> None:
        number = int(attributes.get("r", self._row + 1))
        if not self._row < number < 2**31:
            raise ValueError(f"row {number} follows row {self._row}")
        self._row, self._column, self._content = number, -1, SheetRow()

    def _end_row(self) -> None:
        if self._content.has_content:
            self.rows.append((self._row, self._content))

    def _end_cells(self) -> None:
        """Stop taking rows, since the anchors of buttons and drawings have a `row` too."""
        self.on_start, self.on_end = {}, {}

    def _start_cell(self, attributes: Attributes) -> None:
        reference = attributes.get("r")
        self._column = column_position(reference.rstrip(_DIGITS)) if reference else self._column + 1
        self._cell, self._stored, self._has_formula = attributes, None, False

    def _end_formula(self) -> None:
        self._has_formula = True
        self._content.add_formula("".join(self.text), self._row, self._column)

    def _end_value(self) -> None:
        self._stored = "".join(self.text)

    def _end_cell(self) -> None:
        try:
            text = self._value(self._cell.get("t", "n"))
        except (ValueError, IndexError) as error:
            raise mistyped(self._column, self._row) from error
        if text:
            if self._column >= MOST_COLUMNS:
                raise too_wide()
            if self._column in self._content.cells:
                raise ValueError(f"row {self._row} has two cells in one column")
            self._content.cells[self._column] = text

    def _value(self, kind: str) -> str:
        if self._runs:
            return self.take_string()
        stored = self._stored
        if self._has_formula and self._lacks_result(kind):
            self._content.uncalculated = self._column
        if kind in ("str", "inlineStr"):
            return _unescaped(stored or "")
        if not (stored := stored and stored.strip()):
            return ""
        if kind == "s":
            if (index := int(stored)) < 0:  # it would count from the end
                raise IndexError(index)
            return self._strings[index]
        if kind == "b":
            return TRUTHS[is_true(stored)]
        if kind == "e":
            self._content.faults[self._column] = RowFault.ERROR
            return stored
        shown = self._formats.get(self._cell.get("s", "0"), GENERAL)
        if kind == "d":
            return iso_text(stored, shown.kind)
        return self._numbers.text(stored, shown, self._content, self._column)

    def _lacks_result(self, kind: str) -> bool:
        """Tell whether a formula is uncalculated: libraries store no result for it, or a 0."""
        if self._stored is None or (not self._stored and kind != "str"):
            return True
        return self._is_uncalculated and self._stored == "0"
