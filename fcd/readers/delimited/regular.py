"""A regular block is one that Polars reads right: sound quotes, no surplus, no empty rows.

Polars' CSV reader drops stray quotes and rejects surplus cells, so a pattern first proves each
block regular. It sees an outline of the block, with each run of plain characters cut to one. The
same pass shows whether a row may be a total or the like; only then are skipped rows looked for.
"""

from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from fcd.readers.delimited.layout import TextLayout
from fcd.readers.grid.row import OTHER_DELIMITERS
from fcd.readers.grid.signs import class_of, doubtful_line_pattern
from fcd.tables.table import LACKING, ROW
from fcd.values.formulas import NOT_FIRST_IF_TIDY
from fcd.values.text import PLAIN

# Past this, the pattern that counts cells grows too large.
_WIDEST = 1000
_WIDEST_TIDY = 200
_WORTH_A_TIDY_TEST = 2**16

_FIGURE_STARTS = r"[-+(0-9$€£¥\u2212=|:]"


class Grade(IntEnum):
    """A grade says how much of the work on a block can be left to Polars, or left out."""

    IRREGULAR = 0
    SHORT = 1
    """The block is regular, but some rows lack cells."""
    REGULAR = 2
    TIDY = 3
    """The block is regular and every cell is as checks see it, which saves a pass per column."""


class DoubtfulRows:
    """This cheap test tells whether text may hold a row that is no record, or no whole one."""

    def __init__(self, layout: TextLayout) -> None:
        delimiter, headers = layout.dialect.delimiter, layout.header.rows
        mark = class_of(delimiter or "\0")
        row_in_quotes = rf'"(?:[^"\r\n]|"")*[{mark}](?:[^"\r\n]|"")*"[{mark}]+'
        plain, others = rf'[^"{mark}\r\n]', class_of(set(OTHER_DELIMITERS) - set(delimiter))
        unsplit_row = f"{plain}*[{others}]{plain}*[{mark}]{{2,}}"
        unlabelled_total = rf'^(?:"")?[{mark}].*\s*\z'
        lines = doubtful_line_pattern(delimiter or "\n", layout.header)
        # As the end of a cut cell, `Works, Inc` has the cells of a whole row.
        prose = "" if layout.dialect.is_padded else f"|{plain}+(?:[{mark}] {plain}*)+"
        self._in_text = f"{lines}|{unlabelled_total}|^(?:{row_in_quotes}|{unsplit_row}{prose})$"

        # Of each word or number, an outline has only the first character.
        in_quotes = r'(?:[^"\r\n]|"")*'
        cell, empty = f'(?:"{in_quotes}"|{plain}*)', f'[{mark}](?:""| *)'
        label = f'(?:"{in_quotes}"|[^0-9"{mark}\\r\\n]|{plain}{{2,}})'
        start = f" *(?:[A-Z] )?{_FIGURE_STARTS}"
        figure = f'[{mark}](?:"{start}{in_quotes}"|{start}{plain}*)'
        unit = f"[{mark}]{cell}"
        amounts = f"(?:{empty}|{figure}(?:{unit})??)*"
        total = f"(?:{label}|{figure}){amounts}(?:{empty}{unit}(?:{figure}{amounts})?)?"
        names = "".join(name for row in headers for name in row)
        header = f'[{class_of(names.lower() + names.upper() + names)}{mark}" ]+'
        whole = f"{total}|{header}|[0-9][{mark}]{{2,}}{prose}"
        self.line_in_outline = rf'[{mark}" ]*(?:\*|(?:{whole})(?mR:$))'
        """This matches the outline of every such line, and of some others."""

    def are_in(self, content: bytes) -> bool:
        return bool(pl.Series([content.decode()]).str.contains(self._in_text).item())


class RegularBlocks:
    def __init__(self, layout: TextLayout, keys: Sequence[str]) -> None:
        dialect, named, line_end = layout.dialect, layout.named, layout.line_end
        delimiter = dialect.delimiter
        self._named, self._is_padded = named, dialect.is_padded
        self._misreadings = layout.misreadings
        self._separator = delimiter[:1] or "\0"
        self._schema = dict.fromkeys(keys, pl.String)
        self._line_end = line_end.decode()
        is_plain = len(delimiter) < 2 and delimiter.isascii() and not delimiter.isalnum()
        self._is_possible = is_plain and not dialect.is_framed and len(keys) <= _WIDEST
        has_usual_quotes = dialect.quote == '"' and not dialect.is_padded
        unusual = dialect.escape + ("" if has_usual_quotes else f'"{dialect.quote}')
        self._left_to_splitter = [each.encode() for each in set(unusual)]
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
        line_start = rf"(?:\A|{self._line_end})"
        self._unwanted = [rf"{each}(?:{empty_row}|\ufeff)" for each in (r"\A", self._line_end)]
        self._doubtful_rows = DoubtfulRows(layout)
        self._doubtful = line_start + self._doubtful_rows.line_in_outline
        self._cell_of_lines = rf'(?:{line_start}|{mark})"(?:[^"\r\n]|"")*(?mR:$)'
        # The first choice wins wherever it matches, so only plain content is matched as a whole.
        self._plain = rf"\A(?s:.)*?(?:{self._doubtful}|{self._cell_of_lines})|{self._tidy}"

    def grade(self, content: bytes) -> tuple[Grade, bool]:
        """Give the grade, and tell whether some row may be no record or no whole one.

        Content that stops in the middle of a row is irregular. If it is not UTF-8, this raises.
        """
        if not self._is_possible or self._needs_splitter(content):
            return Grade.IRREGULAR, self._doubtful_rows.are_in(content)
        is_large = len(content) >= _WORTH_A_TIDY_TEST
        outline = _outline(content, self._separator) if is_large else pl.Series([content])
        try:
            text = outline.cast(pl.String)
        except pl.exceptions.ComputeError:
            return Grade.IRREGULAR, self._doubtful_rows.are_in(content)
        if is_large and self._is_narrow:
            # Most files need only this one pass.
            left = text.str.replace(self._plain, "").str.len_bytes().item()
            if not left:
                return Grade.TIDY, False
            if left == text.str.len_bytes().item():
                grade = self._untidy_grade(text)
                return grade, grade is Grade.IRREGULAR and self._doubtful_rows.are_in(content)
        is_tidy = is_large and self._is_narrow and text.str.contains(self._tidy).item()
        grade = Grade.TIDY if is_tidy else self._untidy_grade(text)
        if grade is not Grade.IRREGULAR and self._swallows_rows(content, text, grade):
            grade = Grade.IRREGULAR
        has_sound_outline = is_large and grade is not Grade.IRREGULAR
        is_clear = has_sound_outline and not text.str.contains(self._doubtful).item()
        return grade, not is_clear and self._doubtful_rows.are_in(content)

    def _needs_splitter(self, content: bytes) -> bool:
        # One byte is found several times as fast as four.
        has_guard = b"=" in content and b'"=""' in content
        is_unusual = any(each in content for each in self._left_to_splitter)
        return has_guard or is_unusual or self._misreadings.may_hold_escapes(content)

    def _untidy_grade(self, text: pl.Series) -> Grade:
        is_whole = text.str.contains(self._whole).item()
        if not (is_whole or text.str.contains(self._sound).item()):
            return Grade.IRREGULAR
        if any(text.str.contains(each).item() for each in self._unwanted):
            return Grade.IRREGULAR
        return Grade.REGULAR if is_whole else Grade.SHORT

    def _swallows_rows(self, content: bytes, outline: pl.Series, grade: Grade) -> bool:
        """Tell whether two stray quotes in one column have made one cell of several rows."""
        doubts = self._misreadings.doubts_quotes and b'"' in content
        if not (doubts and outline.str.contains(self._cell_of_lines).item()):
            return False
        keys = list(self._schema)
        lacking = self.lacking(content) if grade is Grade.SHORT else pl.lit(None).alias(LACKING)
        rows = self.parse(content, keys).with_columns(lacking)
        doubtful = rows.filter(self._misreadings.may_swallow_rows(keys))
        return any(
            self._misreadings.swallows_rows(cells[: self._named - lacks] if lacks else cells)
            for lacks, *cells in doubtful.select(LACKING, pl.col(keys).fill_null("")).iter_rows()
        )

    def lacking(self, content: bytes) -> pl.Series:
        """Count the cells that each row of a regular block lacks."""
        bare = pl.Series([content]).cast(pl.String).str.replace_all('"[^"]*"', "")
        rows = bare.str.split(self._line_end)[0].head(-1)
        cells = rows.str.count_matches(self._separator, literal=True).cast(pl.Int32) + 1
        lacking = self._named - cells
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
        cells = pl.col(keys)
        if self._is_padded:
            cells = pl.when((trimmed := cells.str.strip_chars(" ")) != "").then(trimmed)
        return rows.select(cells).collect().with_row_index(ROW)


def _outline(content: bytes, separator: str) -> pl.Series:
    """Give the content with each run of plain characters cut to its first, as one binary value.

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
    first = f"[{edge}--[{NOT_FIRST_IF_TIDY}]]"
    quoted = f'"(?:{first}|"")(?:(?:{inner}|"")*(?:{edge}|""))?"'
    inner, edge = rf'[{PLAIN}&&[^"{mark}\r\n]]', rf'[{PLAIN}&&[^"{mark}\s]]'
    first = f"[{edge}--[{NOT_FIRST_IF_TIDY}]]"
    return f"(?:{quoted}|{first}(?:{inner}*{edge})?)"
