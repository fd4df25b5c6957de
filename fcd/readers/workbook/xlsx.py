"""Office Open XML workbooks, xlsx and xlsm: which sheets, styles and strings they have."""

import posixpath
import re
from functools import cached_property
from urllib.parse import unquote

from fcd.progress import Progress
from fcd.readers.grid.groups import Merge
from fcd.readers.workbook.archive import Archive, Attributes, Walker, by_local_name, is_true
from fcd.readers.workbook.book import Rows, Sheet, column_position
from fcd.readers.workbook.cells import Numbers
from fcd.readers.workbook.formats import BUILT_IN, NumberFormat, number_format
from fcd.readers.workbook.xlsx_sheet import SharedStrings, SheetWalker, unescaped

_MERGE = re.compile(rb"""<(?:[\w.-]{1,40}:)?mergeCell\s+ref\s*=\s*["']([$\w]+:[$\w]+)["']""")
_AREA = re.compile(r"([A-Za-z]+)([0-9]{1,9})(?::([A-Za-z]+)([0-9]{1,9}))?")


class XlsxBook:
    format = "xlsx"

    def __init__(self, archive: Archive, path: str, progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        self._related = related_parts(archive, path)
        found = _elements(archive, path, "sheet", "workbookPr", "calcPr")
        self._numbers = Numbers(any(is_true(each.get("date1904")) for each in found["workbookPr"]))
        self._is_uncalculated = any(is_true(each.get("fullCalcOnLoad")) for each in found["calcPr"])
        self._paths: dict[Sheet, str] = {}
        self.sheets: list[Sheet] = []
        for each in found["sheet"]:
            kind, part = self._related[each["id"]] if each.get("id") else ("", "")
            if kind == "worksheet":
                is_hidden = each.get("state", "visible") != "visible"
                self.sheets.append(Sheet(unescaped(each["name"]), is_hidden))
                self._paths[self.sheets[-1]] = part

    def rows(self, sheet: Sheet) -> Rows:
        path = self._paths[sheet]
        merges, totals = self._merges(path), self._totals(path)
        walker = SheetWalker(self._strings, self._formats, self._numbers, self._is_uncalculated)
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
        """Give them by their first row. A sheet lists them after its cells."""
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
            for table in _elements(self._archive, part, "table")["table"] if is_table else ():
                if int(table.get("totalsRowCount", 0)):
                    area = _area(table["ref"])
                    totals[area.bottom] = range(area.left, area.right + 1)
        return totals

    @cached_property
    def _strings(self) -> list[str]:
        walker = SharedStrings()
        if path := self._part("sharedStrings"):
            self._archive.read(path, walker)
        return walker.strings

    @cached_property
    def _formats(self) -> dict[str, NumberFormat]:
        """By the number of a cell's style."""
        walker = _Styles()
        if path := self._part("styles"):
            self._archive.read(path, walker)
        codes = BUILT_IN | walker.codes
        return {str(at): number_format(codes.get(each, "")) for at, each in enumerate(walker.used)}

    def _part(self, kind: str) -> str | None:
        paths = (path for its_kind, path in self._related.values() if its_kind == kind)
        return next((path for path in paths if path in self._archive), None)


def related_parts(archive: Archive, path: str) -> dict[str, tuple[str, str]]:
    """The kind and the path of each part that this one names, by id. The root's path is empty."""
    folder, name = posixpath.split(path)
    relations = posixpath.join(folder, "_rels", f"{name}.rels")
    related: dict[str, tuple[str, str]] = {}
    if relations not in archive:
        return related
    for each in _elements(archive, relations, "Relationship")["Relationship"]:
        target = posixpath.join(folder, unquote(each["Target"]).replace("\\", "/"))
        related[each["Id"]] = (each["Type"].rpartition("/")[2], posixpath.normpath(target))
    return related


def _area(reference: str) -> Merge:
    match = _AREA.fullmatch(reference.replace("$", ""))
    if match is None:
        raise ValueError(f"'{reference[:20]}' is no range of cells")
    left, top, right, bottom = match[1], match[2], match[3] or match[1], match[4] or match[2]
    return Merge(int(top), column_position(left), int(bottom), column_position(right))


def _elements(archive: Archive, path: str, *names: str) -> dict[str, list[Attributes]]:
    found: dict[str, list[Attributes]] = {name: [] for name in names}
    walker = Walker()
    walker.on_start = {name: found[name].append for name in names}
    archive.read(path, walker)
    return {name: list(map(by_local_name, elements)) for name, elements in found.items()}


class _Styles(Walker):
    """Named styles and conditional formats use the same elements, outside these two lists."""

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
