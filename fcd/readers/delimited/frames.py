"""A frame is the bars with which SAP's screens, database shells and Markdown print a list."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fcd.readers.delimited.splitter import Dialect, Splitter, line_end
from fcd.tables.faults import RowFault
from fcd.tables.skipped import SkipReason

_DASHES = r"(?=[^\r\n]*---)[-=+|: ]++"
_HEADER = re.compile(rf"^ *(\|[^\r\n]*\|) *\r?\n{_DASHES}\r?$", re.MULTILINE)
_IS_DASHES = re.compile(_DASHES)
# Stars, an empty cell and a figure. Without one, a star may be a key that means "any".
_TOTAL = re.compile(r"(?=.*\| *\|)\| *\*++(?=[ |]).*[0-9]")
_PADDING = " \f\ufeff"
_LINES_ABOVE = 100


def find_frame(sample: str) -> str | None:
    """Give the widest of the first lines that stand between bars and above dashes."""
    if "|" not in sample:
        return None
    start = "\n".join(sample.split("\n", _LINES_ABOVE)[:_LINES_ABOVE])
    lines = [match[1] for match in _HEADER.finditer(start) if not _IS_DASHES.fullmatch(match[1])]
    lines = lines or _aligned(start.splitlines())
    widest = max(lines, key=len, default="")
    # In a cell of a CSV file, such a table is only text.
    is_in_cell = start[: start.find(widest)].count('"') % 2 == 1
    return widest if widest and not is_in_cell else None


def _aligned(lines: Sequence[str]) -> list[str]:
    """Find a frame without dashes: padded lines that all have their bars in the same places."""
    bars = {tuple(_bars(line)) if line[:1] == line[-1:] == "|" else () for line in lines if line}
    is_frame = len(bars) == 1 and () not in bars and any(" |" in line for line in lines[1:])
    return [max(lines, key=len)] if is_frame else []


def _bars(line: str) -> list[int]:
    return [position for position, mark in enumerate(line) if mark == "|"]


class FrameSplitter(Splitter):
    """This splitter cuts a printed list. A bar is text unless it is under one of the header's."""

    def __init__(self, frame: str) -> None:
        super().__init__(Dialect("|", quote="", is_padded=True, is_framed=True))
        self._bars = _bars(frame)

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        position = 0
        while position < len(text):
            end = line_end(text, position)
            line, position = text[position : end.start()].strip(_PADDING), end.end()
            yield self._cells(line), position

    def _cells(self, line: str) -> list[str]:
        if "|" not in line or _IS_DASHES.fullmatch(line):
            return [line]
        bars = self._bars
        if len(line) == bars[-1] + 1 and all(line[position] == "|" for position in bars):
            cells = [line[left + 1 : right] for left, right in pairwise(bars)]
        else:
            inside = line.removeprefix("|").removesuffix("|")
            cells = [each.replace("\\|", "|") for each in re.split(r"(?<!\\)\|", inside)]
        return [cell.strip(" ") for cell in cells]


class FrameMarks:
    """The marks note what the frame itself shows of each line under the header."""

    def __init__(self) -> None:
        self.skipped: dict[int, SkipReason] = {}
        self.held: dict[int, RowFault] = {}
        self._is_inside = False

    def note(self, number: int, written: str) -> None:
        line = written.strip(_PADDING)
        is_dashes = _IS_DASHES.fullmatch(line) is not None
        self._is_inside = bool(line) and not is_dashes and ("|" in line or self._is_inside)
        if line and not self._is_inside:
            self.skipped[number] = SkipReason.DASHES if is_dashes else SkipReason.PAGE
        elif line and not line[0] == line[-1] == "|":
            self.held[number] = RowFault.CUT
        elif _TOTAL.match(line):
            self.skipped[number] = SkipReason.TOTAL
