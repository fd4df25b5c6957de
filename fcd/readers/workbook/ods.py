"""OpenDocument spreadsheets. One part holds every sheet."""

from collections.abc import Iterator

from fcd.progress import Progress
from fcd.readers.workbook.archive import Archive, Attributes
from fcd.readers.workbook.book import CELL_BYTES, Growth, Rows, Sheet
from fcd.readers.workbook.ods_sheet import SHEET_DEPTH, TABLE, SheetWalker
from fcd.readers.workbook.ods_styles import Styles

CONTENT = "content.xml"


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
        self._walk: tuple[SheetWalker, Iterator[float]] | None = None

    def rows(self, sheet: Sheet) -> Rows:
        """Go on from the last sheet that was read, so that a look at all takes one pass."""
        position = self.sheets.index(sheet)
        if self._walk is None or position <= self._walk[0].wanted:
            walker = SheetWalker(self._survey, self._growth)
            self._walk = walker, self._archive.walk(CONTENT, walker)
        walker, shares = self._walk
        walker.go_to(position)
        while True:
            while walker.rows and walker.rows[0].sheet <= position:
                its_sheet, first, times, row = walker.rows.popleft()
                if its_sheet == position:
                    # Counted ahead, so that a row repeated to the sheet's end is refused at once.
                    self._growth.foresee(times * max(len(row.cells), 1) * CELL_BYTES)
                    yield from ((number, row) for number in range(first, first + times))
            if walker.sheet > position or (share := next(shares, None)) is None:
                return
            self._progress("Reading", share)


class _Survey(Styles):
    """The styles, and after them the sheets."""

    def __init__(self) -> None:
        super().__init__()
        self.sheets: list[Sheet] = []
        self.on_start["spreadsheet"] = self._start_sheets

    def _start_sheets(self, _attributes: Attributes) -> None:
        self.on_start = {"table": self._start_sheet}
        self.on_end = {"table-row": self.text.clear}

    def _start_sheet(self, attributes: Attributes) -> None:
        if self.depth == SHEET_DEPTH:
            is_hidden = attributes.get(f"{TABLE} style-name") in self.hiding
            self.sheets.append(Sheet(attributes.get(f"{TABLE} name", ""), is_hidden))
