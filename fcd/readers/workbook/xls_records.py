"""What xlrd does not tell of an xls file: its formulas, and how many strings it really has."""

import re
from collections.abc import Iterator
from itertools import pairwise
from struct import pack, unpack_from
from typing import NamedTuple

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


class Formula(NamedTuple):
    column: int
    adds_up_column: bool
    lacks_result: bool


class XlsRecords:
    """Only files of Excel 97 and later are looked into."""

    def __init__(self, stream: bytes) -> None:
        self._stream = stream
        self.formulas: dict[int, dict[int, list[Formula]]] = {}
        """By the position of their sheet, and then by their row. Both count from 0."""
        self._count_at: int | None = None
        self._strings_used = 0
        self._is_calculated = False
        starts = self._read_globals() if stream.startswith(_EXCEL_97) else []
        ends = dict(pairwise([*sorted(set(starts)), len(stream)]))
        by_start = {start: self._read_sheet(start, end) for start, end in ends.items()}
        self.formulas = {number: by_start[start] for number, start in enumerate(starts)}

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

    def _read_sheet(self, start: int, end: int) -> dict[int, list[Formula]]:
        stream, row, column = self._stream, 0, 0
        formulas: dict[int, list[Formula]] = {}
        for kind, at, stop in self._records(start, end):
            if kind == _STRING_CELL:
                (index,) = unpack_from("<I", stream, at + 6)
                self._strings_used = max(self._strings_used, index + 1)
            elif kind == _FORMULA:
                row, column = unpack_from("<HH", stream, at)
                tokens = stream[at + 22 : stop]
                is_empty = _EMPTY_TEXT.match(stream, at + 6) is not None
                lacks_result = is_empty and not self._is_calculated
                formula = Formula(column, _adds_up_column(tokens, row, column), lacks_result)
                formulas.setdefault(row, []).append(formula)
            # It follows the first of the cells that share it.
            elif kind == _SHARED_FORMULA and _adds_up_column(stream[at + 10 : stop], row, column):
                formulas.setdefault(row, []).append(Formula(column, True, False))
        return formulas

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
