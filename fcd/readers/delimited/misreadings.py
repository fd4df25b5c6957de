"""A misreading is a sign that text is not split as its writer meant. The file is then refused."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import polars as pl

from fcd.readers.delimited.splitter import Dialect
from fcd.readers.grid.header_search import shape_of
from fcd.readers.grid.row import OTHER_DELIMITERS, Row
from fcd.readers.options import ReadOptions
from fcd.tables.table import OWN_COLUMNS
from fcd.values.text import name_key

ESCAPES = (
    "this line seems to hold backslash escapes; read them with --escape '\\', "
    "or as plain text with --escape none"
)

_LINE_ENDS = re.compile(r"\r\n|\n|\r")
_APOSTROPHE = re.compile(r"\\'(?<=[^\W\d]\\')[^\W\d]")
# No path or user name goes on like this.
_LINE_BREAK = r"\\(?:r\\n|(?<!:\\)n(?:[A-Z][a-z]|[0-9]{4,5} ))"
# A dump doubles every backslash that is text.
_NO_ESCAPE = re.compile(r"\\(?<!\\\\)[^\WNnrt]")
_WEAK_EVIDENCE = 2
"""So few delimiters in a cell may be there by chance."""


def about_one_column(header: Row, below: Sequence[Row], dialect: Dialect) -> str | None:
    """Give a cause if the header and most rows hold a delimiter, and are not split at it."""
    mark = delimiter_in_one_column(header, below, [dialect.delimiter, *OTHER_DELIMITERS, ":"])
    advice = "name the delimiter with --delimiter, or --delimiter none"
    if mark == dialect.delimiter:
        advice = "export it without the quotes around each row, or add --delimiter none"
    return mark and f"this is read as one column, but the rows hold {mark!r}; {advice}"


def delimiter_in_one_column(header: Row, below: Sequence[Row], marks: Iterable[str]) -> str | None:
    rows = [row for row in below if row.filled]
    if header.filled > 1 or not rows or any(row.filled > 1 for row in rows):
        return None
    texts = ["".join(row.cells) for row in rows]
    whole = "".join(texts)
    for mark in (each for each in marks if each and each in whole):
        count = "".join(header.cells).strip(mark).count(mark)
        holding = sum(text.count(mark) >= count for text in texts) if count else 0
        # Under a title, the rows of a table that has no header hold it equally often.
        counts = {text.count(mark) * Dialect(mark).is_list(text) for text in texts}
        is_table = mark in ";\t|" and len(texts) > 1 and len(counts) == 1 and min(counts) > 1
        if is_table or 2 * holding > len(texts):
            return mark
    return None


def about_names(names: Sequence[str], options: ReadOptions) -> str | None:
    """Give a cause if the names still hold what should have enclosed or parted them."""
    if options.escape is None and any('\\"' in name for name in names):
        return ESCAPES
    if options.quote is None and all(re.fullmatch("'.+'", name) for name in names):
        return 'the names stand in single quotes; add --quote "\'", or --quote none to keep them'
    ends = {mark for left, right in pairwise(names) for mark in (left[-1:], right[:1])}
    if options.delimiter is None and len(ends) == 1 and ends <= set("~^*#@!$;,|"):
        return "the delimiter seems to have several characters; name it with --delimiter"
    return None


class Misreadings:
    """Misreadings are sought row by row. What an option says of quotes or escapes is trusted."""

    def __init__(
        self, dialect: Dialect, names: Sequence[str], options: ReadOptions, sample: str
    ) -> None:
        is_own = any(name_key(name) in OWN_COLUMNS for name in names)
        self._dialect, self._width = dialect, len(names)
        self.doubts_quotes = options.quote is None and bool(dialect.quote) and not is_own
        self._doubts_escapes = options.escape is None and not (is_own or dialect.is_framed)
        delimiter, quote = re.escape(dialect.delimiter or "\n"), re.escape(dialect.quote or '"')
        starts, ends = f"(?:^|(?<={delimiter}))", rf"(?={delimiter}|[\r\n]|\Z)"
        inside = f"(?:[^{quote}]++|{quote * 2}|(?!))*+"
        self._sound = re.compile(f"{starts} *{quote}{inside}{quote} *{ends}")
        self._last_quote = re.compile(quote + ends)
        # A dump writes `\N` for null. In any other file, `\n` is more likely part of a path.
        is_dump = re.search(rf"(?m){starts}\\N{ends}", sample) if "\\N" in sample else None
        in_dumps = r"\\[\\nrt\r\n]" if is_dump else _LINE_BREAK
        self._sure = re.compile(f"{_APOSTROPHE.pattern}|{in_dumps}")
        self._sample, text = sample, rf"[^\\\r\n{quote}{delimiter}]"
        # A drive, a domain in capitals, a leading mark or a file's suffix tell a path or a user.
        self._in_words = (
            rf"(?m){starts}(?![A-Z][-0-9A-Z_]+\\[-.\w]+{ends}|[.%~$]){text}++"
            rf"(?<!\b[A-Za-z]:)\\[nrt](?!(?:{text}|\\)*\.[A-Za-z]{{2,4}}{ends})"
        )

    @cached_property
    def _may_be_dump(self) -> bool:
        return not _NO_ESCAPE.search(self._sample)

    def _shows_escapes(self, text: str) -> bool:
        may_be = self._may_be_dump and re.search(r"\\[nrt]", text)
        return bool(self._sure.search(text) or (may_be and re.search(self._in_words, text)))

    def may_hold_escapes(self, content: bytes) -> bool:
        """Tell whether rows with sound quotes need a closer look."""
        if not (self._doubts_escapes and b"\\" in content):
            return False
        text = content.decode(errors="ignore")
        return f"\\{self._dialect.delimiter}" in text or self._shows_escapes(text)

    def cause(self, written: str, cells: Sequence[str]) -> str | None:
        if "\\" in written and self._doubts_escapes and self._holds_escapes(written, cells):
            return ESCAPES
        if self.doubts_quotes and '"' in written and self.swallows_rows(cells):
            return (
                "a quoted cell starts in this row and seems to swallow the next rows; "
                "if quotes are plain text add --quote none, and if the cell is right --quote '\"'"
            )
        return None

    def explains_open_quote(self, written: str) -> bool:
        return self._doubts_escapes and f"\\{self._dialect.quote}" in written

    def may_swallow_rows(self, keys: Sequence[str]) -> pl.Expr:
        """Tell in which rows of a batch `swallows_rows` may find something."""
        cells, delimiter = pl.col(keys), self._dialect.delimiter or "\0"
        is_wide = cells.str.count_matches(delimiter, literal=True) >= self._width - 1
        ends_as_row = cells.str.contains(rf"(?R){pl.escape_regex(delimiter)}(?:[^ \r\n].*)?\z")
        has_lines = cells.str.contains(r"[\r\n]")
        return pl.any_horizontal(
            has_lines & (is_wide | ends_as_row), pl.col(keys[0]).str.contains(r"[\r\n]")
        )

    def swallows_rows(self, cells: Sequence[str]) -> bool:
        """Tell whether the lines of a cell would be rows if its two quotes were text."""
        return any(
            self._are_rows(cells, position)
            for position, cell in enumerate(cells)
            if "\n" in cell or "\r" in cell
        )

    def _are_rows(self, cells: Sequence[str], position: int) -> bool:
        cell, dialect = cells[position], self._dialect
        lines = [dialect.split(line) for line in _LINE_ENDS.split(cell)]
        if self._width == 1:
            return True
        if not dialect.is_list(cell):
            return False
        first = [*cells[:position], *lines[0]]
        last, between = [*lines[-1], *cells[position + 1 :]], [e for e in lines[1:-1] if e != [""]]
        shapes = [shape_of(row[0]) for row in (first, last)]
        if len(first) == len(last) == self._width:
            is_weak = cell.count(dialect.delimiter) <= _WEAK_EVIDENCE
            return not is_weak or ("0" in shapes[0]) == ("0" in shapes[1])
        starts_alike = shapes[0] == shapes[1] and "0" in shapes[0]
        if starts_alike and len(first) <= self._width and 1 < len(last) <= self._width:
            return len(lines[-1]) == position + 1 or len(last) == self._width
        whole = sum(len(row) == self._width for row in between)
        return self._width > 2 and 2 * whole > len(between)

    def _holds_escapes(self, written: str, cells: Sequence[str]) -> bool:
        delimiter, quote = self._dialect.delimiter, self._dialect.quote
        unquoted = self._sound.sub("", written) if quote else written
        escaped = "\\" + (quote or '"')
        if escaped in unquoted or (escaped in written and self._last_quote.search(unquoted)):
            return True
        surplus = len(cells) - self._width
        is_shifted = bool(delimiter) and 0 < surplus == unquoted.count(f"\\{delimiter}")
        return is_shifted or self._shows_escapes(unquoted) or bool(_APOSTROPHE.search(written))
