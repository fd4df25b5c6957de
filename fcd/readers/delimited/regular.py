"""Blocks that Polars reads right: sound quotes, no surplus cells, no empty rows."""

from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from fcd.tables.table import LACKING, ROW
from fcd.values.text import PLAIN

# Past this, the pattern that counts cells grows too large.
_WIDEST = 1000
_WIDEST_TIDY = 200
_WORTH_A_TIDY_TEST = 2**16


class Grade(IntEnum):
    IRREGULAR = 0
    SHORT = 1
    """Regular, but some rows lack cells."""
    REGULAR = 2
    TIDY = 3
    """Regular, and every cell is as checks see it. One pass here saves one per column later."""


class RegularBlocks:
    def __init__(self, delimiter: str, keys: Sequence[str], line_end: bytes, named: int) -> None:
        """A whole row has at least as many cells as the header has `named`."""
        self._named = named
        self._separator = delimiter or "\0"
        self._schema = dict.fromkeys(keys, pl.String)
        self._line_end = line_end.decode()
        self._is_possible = delimiter.isascii() and not delimiter.isalnum() and len(keys) <= _WIDEST
        self._is_narrow = len(keys) <= _WIDEST_TIDY

        mark = f"\\x{{{ord(self._separator):x}}}"
        end = r"\r?\n" if line_end == b"\n" else r"\r"

        def rows(first_cell: str, cell: str, fewest: int = named) -> str:
            more = f"(?:{mark}{cell}){{{fewest - 1},{len(keys) - 1}}}{mark}*" if delimiter else ""
            return rf"\A(?:{first_cell}{more}{end})*\z"

        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
        empty_row = rf'[\s"{mark}]*{end}'
        tidy_cell = _filled_tidy_cell(mark)
        self._tidy = rows(tidy_cell, f'(?:{tidy_cell}|""|)')
        self._whole, self._sound = rows(cell, cell), rows(cell, cell, fewest=1)
        self._unwanted = (rf"\A{empty_row}", self._line_end + empty_row)

    def grade(self, content: bytes) -> Grade:
        """Content that is not UTF-8, or that stops in the middle of a row, is irregular."""
        if not self._is_possible:
            return Grade.IRREGULAR
        is_large = len(content) >= _WORTH_A_TIDY_TEST
        outline = _outline(content, self._separator) if is_large else pl.Series([content])
        try:
            text = outline.cast(pl.String).str
        except pl.exceptions.ComputeError:
            return Grade.IRREGULAR
        if is_large and self._is_narrow and text.contains(self._tidy).item():
            return Grade.TIDY
        is_whole = text.contains(self._whole).item()
        if not (is_whole or text.contains(self._sound).item()):
            return Grade.IRREGULAR
        if any(text.contains(each).item() for each in self._unwanted):
            return Grade.IRREGULAR
        return Grade.REGULAR if is_whole else Grade.SHORT

    def lacking(self, content: bytes) -> pl.Series:
        """Count the cells that each row of a regular block lacks."""
        bare = pl.Series([content]).cast(pl.String).str.replace_all('"[^"]*"', "")
        rows = bare.str.split(self._line_end)[0].head(-1)
        lacking = (
            self._named - 1 - rows.str.count_matches(self._separator, literal=True).cast(pl.Int32)
        )
        return pl.select(pl.when(lacking > 0).then(lacking).alias(LACKING)).to_series()

    def parse(self, content: bytes, keys: Sequence[str]) -> pl.DataFrame:
        # Polars would take these first bytes for a byte order mark, or for compressed data.
        is_misleading = content.startswith((b"\xef\xbb\xbf", b"\x1f", b"x", b"("))
        rows = pl.scan_csv(
            self._line_end.encode() + content if is_misleading else content,
            skip_lines=int(is_misleading),
            has_header=False,
            schema=self._schema,
            separator=self._separator,
            eol_char=self._line_end,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return rows.select(keys).collect().with_row_index(ROW)


def _outline(content: bytes, separator: str) -> pl.Series:
    """The content with each run of plain characters cut to its first, as one binary value.

    The patterns judge it as they would the content, and have a fifth of the bytes to step through.
    Plain is all ASCII above the quote, but for the separator.
    """
    codes: pl.Series = pl.Series([content]).cast(pl.List(pl.UInt8))[0]
    # As signed numbers, the bytes beyond ASCII are negative.
    matters = (codes.reinterpret(signed=True) <= ord('"')) | (codes == ord(separator))
    kept = codes.filter(matters | matters.shift(fill_value=True))
    return kept.implode().cast(pl.Binary)


def _filled_tidy_cell(mark: str) -> str:
    """Match a cell that is already as checks see it."""
    inner, edge = f'[{PLAIN}&&[^"]]', rf'[{PLAIN}&&[^"\s]]'
    quoted = f'"(?:{edge}|"")(?:(?:{inner}|"")*(?:{edge}|""))?"'
    inner, edge = rf'[{PLAIN}&&[^"{mark}\r\n]]', rf'[{PLAIN}&&[^"{mark}\s]]'
    return f"(?:{quoted}|{edge}(?:{inner}*{edge})?)"
