"""Puts any text into a workbook's cell, so that it stays the same text."""

import re
from typing import Any

from xlsxwriter.worksheet import Worksheet

MOST_NOTES = 10_000
"""Of a workbook. Spreadsheets crawl with more, so further cells are only coloured."""
PIECE = 16_000
"""So many characters fit a cell even if each counts twice."""

_LONGEST_CELL = 32_767
_LONGEST_NOTE = 2_000
_TEXT = {"num_format": "@"}  # so that what a person types there stays text too
# With the carriage return, which a parser would turn into a line feed.
_NOT_IN_XML = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
_NEEDS_AN_ESCAPE = re.compile(_NOT_IN_XML + "|_(?=x[0-9A-Fa-f]{4})")


class Page(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(data: Any) -> Any:
        """XlsxWriter's own misses a text like `_x0041_x0042_`, which would come back changed."""
        if not isinstance(data, str):
            return data
        return _NEEDS_AN_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", data)


def is_too_long(text: str) -> bool:
    """Spreadsheets count in UTF-16."""
    return len(text) > PIECE and len(text.encode("utf-16-le")) > 2 * _LONGEST_CELL


class Pen:
    def __init__(self, workbook: Any) -> None:
        self.plain = workbook.add_format(_TEXT)
        self.header = workbook.add_format(_TEXT | {"bold": True, "bottom": 1})
        self.failed = workbook.add_format(_TEXT | {"bg_color": "#FFC7CE"})
        self.warned = workbook.add_format(_TEXT | {"bg_color": "#FFEB9C"})
        self._notes = 0

    def write(self, page: Any, row: int, column: int, text: str, style: Any) -> None:
        """A text that is too long goes on in the cells to the right."""
        if not text:
            page.write_blank(row, column, None, style)
        elif is_too_long(text):
            for further, start in enumerate(range(0, len(text), PIECE)):
                self.write(page, row, column + further, text[start : start + PIECE], style)
        else:
            page.write_string(row, column, text, style)

    def note(self, page: Any, row: int, column: int, text: str) -> None:
        self._notes += 1
        if text and self._notes <= MOST_NOTES:
            shown = re.sub(_NOT_IN_XML, "\ufffd", text[:_LONGEST_NOTE])
            lines = sum(len(line) // 45 + 1 for line in shown.split("\n"))
            size = {"width": 320, "height": 20 + 16 * lines}
            page.write_comment(row, column, shown, {"author": "FCD", **size})
