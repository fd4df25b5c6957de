"""OpenDocument spreadsheets. One part holds every sheet."""

from fcd.progress import Progress
from fcd.readers.workbook.archive import Archive, Attributes, by_local_name
from fcd.readers.workbook.book import Doubts, Growth, Rows, Sheet
from fcd.readers.workbook.cells import Numbers
from fcd.readers.workbook.ods_sheet import TABLE, SheetWalker
from fcd.readers.workbook.ods_styles import Styles

CONTENT = "content.xml"

_SHEET_DEPTH = 4


class OdsBook:
    format = "ods"

    def __init__(self, archive: Archive, growth: Growth, progress: Progress) -> None:
        self._archive, self._growth, self._progress = archive, growth, progress
        self._survey = _Survey()
        if "styles.xml" in archive:
            archive.read("styles.xml", self._survey)
        for share in archive.walk(CONTENT, self._survey):
            progress("Opening", share)
        self.sheets = self._survey.sheets

    def rows(self, sheet: Sheet, doubts: Doubts) -> Rows:
        walker = SheetWalker(sheet.name, self._survey, Numbers(doubts), self._growth)
        for share in self._archive.walk(CONTENT, walker):
            self._progress("Reading", share)
            for first, times, cells in walker.rows:
                yield from ((number, cells) for number in range(first, first + times))
            walker.rows.clear()
            if walker.is_done:
                return

    def is_empty(self, sheet: Sheet) -> bool:
        return sheet not in self._survey.filled


class _Survey(Styles):
    """The styles, and after them the sheets."""

    def __init__(self) -> None:
        super().__init__()
        self.sheets: list[Sheet] = []
        self.filled: set[Sheet] = set()
        self.on_start["spreadsheet"] = self._start_sheets

    def _start_sheets(self, _attributes: Attributes) -> None:
        self.on_start = {"table": self._start_sheet}
        self.on_end = {"table-row": self.text.clear}

    def _start_sheet(self, attributes: Attributes) -> None:
        if self.depth == _SHEET_DEPTH:
            is_hidden = attributes.get(f"{TABLE} style-name") in self.hiding
            self.sheets.append(Sheet(attributes.get(f"{TABLE} name", ""), is_hidden))
            self.on_start |= {"table-cell": self._note_value, "p": self._note_content}

    def _note_value(self, attributes: Attributes) -> None:
        if "value-type" in by_local_name(attributes):
            self._note_content(attributes)

    def _note_content(self, _attributes: Attributes) -> None:
        self.filled.add(self.sheets[-1])
        self.on_start = {"table": self._start_sheet}
