"""The splitter cuts delimited text into cells, however it is quoted. It is slower than Polars."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fcd.errors import InputError
from fcd.readers.options import ReadOptions

_LINE_END = re.compile(r"\r\n|\n|\r|\Z")
_MARK = "\ufeff"  # each of several joined files brings its own
# A spreadsheet shows `="01067"` with its leading zero.
_GUARDED = re.compile(r'="([^"\r\n]*)"')
# As the dumps of MySQL and PostgreSQL write them.
_CONTROLS = dict(zip("nrt0bfvZ", "\n\r\t\0\b\f\v\x1a", strict=True))
_NEVER = "(?!)"


@dataclass(frozen=True)
class Dialect:
    """A dialect says how a file separates and protects its cells."""

    delimiter: str
    """The delimiter is empty in a file of one column."""
    quote: str = '"'
    escape: str = ""
    is_padded: bool = False
    """A space follows each delimiter, so the spaces around a cell are no part of it."""
    is_framed: bool = False
    """Each row stands between two bars, as in a printed list."""

    @classmethod
    def of(cls, delimiter: str, options: ReadOptions) -> "Dialect":
        quote = '"' if options.quote is None else options.quote
        # Some programs call it an escape that a quote is written twice.
        return cls(delimiter, quote, "" if options.escape == quote else options.escape or "")

    def split(self, line: str) -> list[str]:
        """Cut a line at every delimiter, without regard to quotes."""
        return line.split(self.delimiter) if self.delimiter else [line]

    def is_list(self, text: str) -> bool:
        """Tell whether the text holds a delimiter that is not the punctuation of a sentence."""
        if not self.delimiter:
            return False
        in_sentences = 0 if self.is_padded else text.count(f"{self.delimiter} ")
        return text.count(self.delimiter) > in_sentences


def refuse_unusable_characters(options: ReadOptions) -> None:
    dialect = Dialect.of(options.delimiter or "", options)
    for name, given in (("quote", dialect.quote), ("escape", dialect.escape)):
        if len(given) > 1 or given.isspace() or given.isalnum():
            raise InputError(f"--{name} is one punctuation mark or 'none', not {given!r}")
        if given and given in dialect.delimiter:
            raise InputError(f"the delimiter {dialect.delimiter!r} must not hold the {name}")
    if "\n" in dialect.delimiter or "\r" in dialect.delimiter:
        raise InputError("the delimiter must not hold a line end")


class UnclosedQuoteError(Exception):
    def __init__(self, position: int, *, may_close_later: bool) -> None:
        self.position = position
        self.may_close_later = may_close_later
        """The text ended inside the cell, so what follows it may still close the quote."""


class Splitter:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        delimiter, quote, escape = (
            re.escape(each) for each in (dialect.delimiter, dialect.quote, dialect.escape)
        )
        # MySQL escapes only the second half of a CRLF.
        pair = rf"\r?{escape}(?:\r\n|(?s:.)|\Z)" if escape else _NEVER
        first, special = re.escape(dialect.delimiter[:1]), rf"{escape}\r\n"
        part_of_delimiter = f"(?!{delimiter}){first}" if dialect.delimiter[1:] else _NEVER
        # Before Python 3.11.5, a possessive group that fails half way goes back only with `|(?!)`.
        plain = rf"(?:[^{first}{special}]++|{pair}|{part_of_delimiter}|(?!))*+"
        padding = "" if dialect.delimiter.startswith(" ") else " *"
        ends = rf"{padding}(?={delimiter or _NEVER}|[\r\n]|\Z)"
        lines = rf"(?:[^{quote}{escape}]++|{quote}{quote}|{pair}|(?!))*+" if quote else ""
        line = rf"(?:[^{quote}{special}]++|{quote}{quote}|{pair}|(?!))*+" if quote else ""
        opener = quote or _NEVER
        self._opener = re.compile(f"{padding if dialect.is_padded else ''}{opener}")
        self._quoted = re.compile(f"({lines}){quote}{ends}")
        # After a space, as in `a, "b, c"`, a quote opens a cell only if it closes on its line.
        self._spaced = re.compile(f"{padding}{opener}({line}){quote}{ends}")
        self._guarded = re.compile(f"{padding}{_GUARDED.pattern}{ends}")
        self._stray = re.compile(f"{line}{quote}{plain}")
        self._plain = re.compile(plain)
        self._open_to_the_end = re.compile(rf"{lines}\Z")
        self._special = re.compile(f"[{quote}{escape}]" if quote or escape else _NEVER)
        self._in_plain = re.compile(rf"{escape}(\r\n|(?s:.))" if escape else _NEVER)
        self._in_quotes = re.compile(f"{self._in_plain.pattern}|{opener}{quote}")

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        """Give each row's cells, and the position after its line end."""
        position, dialect = 0, self.dialect
        while position < len(text):
            position += text.startswith(_MARK, position)
            end = line_end(text, position)
            line = text[position : end.start()]
            if self._special.search(line) or (
                dialect.escape and text.startswith(dialect.escape, end.end())
            ):
                cells, position = self._row(text, position)
            else:
                cells, position = dialect.split(line), end.end()
                if dialect.is_padded:
                    cells = [cell.strip(" ") for cell in cells]
            yield cells, position

    def ends_in_a_row(self, text: str) -> bool:
        """Tell whether the text's last line end is escaped, so that its last row goes on."""
        escape, line = self.dialect.escape, text.removesuffix("\n").removesuffix("\r")
        return bool(escape) and (len(line) - len(line.rstrip(escape))) % 2 == 1

    def _row(self, text: str, position: int) -> tuple[list[str], int]:
        cells, delimiter = [], self.dialect.delimiter
        while True:
            cell, position = self._cell(text, position)
            cells.append(cell)
            if not (delimiter and text.startswith(delimiter, position)):
                return cells, line_end(text, position).end()
            position += len(delimiter)

    def _cell(self, text: str, position: int) -> tuple[str, int]:
        opened = self._opener.match(text, position)
        quoted = (
            self._quoted.match(text, opened.end()) if opened else self._spaced.match(text, position)
        )
        if quoted:
            cell = self._unquoted(quoted[1])
            guarded = cell.startswith("=") and _GUARDED.fullmatch(cell)
            return guarded[1] if guarded else cell, quoted.end()
        if opened:
            return self._with_stray_quote(text, opened.end())
        if self.dialect.quote and (guarded := self._guarded.match(text, position)):
            return guarded[1], guarded.end()
        plain = self._plain.match(text, position)
        assert plain is not None  # it may be empty
        cell = plain[0].strip(" ") if self.dialect.is_padded else plain[0]
        if self.dialect.escape:
            is_null = cell == f"{self.dialect.escape}N"
            cell = "" if is_null else self._in_plain.sub(self._unescaped, cell)
        return cell, plain.end()

    def _with_stray_quote(self, text: str, inside: int) -> tuple[str, int]:
        match, quote = self._stray.match(text, inside), self.dialect.quote
        if match is None:
            still_open = self._open_to_the_end.match(text, inside) is not None
            raise UnclosedQuoteError(inside - 1, may_close_later=still_open)
        # `"Big" Joe` stays as it is; `"The "Big" Joe"` was quoted without doubling.
        cell = match[0][:-1] if match[0].endswith(quote) else quote + match[0]
        return self._in_plain.sub(self._unescaped, cell), match.end()

    def _unquoted(self, inside: str) -> str:
        quote = self.dialect.quote
        if not self.dialect.escape:
            return inside.replace(quote * 2, quote)
        return self._in_quotes.sub(lambda pair: self._unescaped(pair) if pair[1] else quote, inside)

    def _unescaped(self, pair: re.Match[str]) -> str:
        """Resolve an escape. No program escapes other letters, so `C:\\dir` stays as it is."""
        if pair[0].startswith("\\") and pair[1].isalnum():
            return _CONTROLS.get(pair[1], pair[0])
        return pair[1]


def line_end(text: str, position: int) -> re.Match[str]:
    end = _LINE_END.search(text, position)
    assert end is not None  # the end of the text always matches
    return end
