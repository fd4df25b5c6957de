"""Splits delimited text into cells, however it is quoted. Right, but slower than Polars."""

import re
from collections.abc import Iterator

_LINE_END = re.compile(r"\r\n|\n|\r|\Z")


class UnclosedQuoteError(Exception):
    def __init__(self, position: int, *, may_close_later: bool) -> None:
        self.position = position
        self.may_close_later = may_close_later
        """The text ended inside the cell, so what follows it may still close the quote."""


class Splitter:
    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        stop = re.escape(delimiter) + r"\r\n"
        padding = "" if delimiter == " " else " *"
        ends = rf"{padding}(?=[{stop}]|\Z)"
        self._quoted = re.compile(rf'"((?:[^"]++|"")*+)"{ends}')
        # After a space, as in `a, "b, c"`, a quote opens a cell only if it closes on its line.
        self._spaced = re.compile(rf'{padding}"((?:[^"\r\n]++|"")*+)"{ends}')
        self._stray = re.compile(rf'"(?:[^"\r\n]++|"")*+"[^{stop}]*')
        self._plain = re.compile(rf"[^{stop}]*")
        self._open_to_the_end = re.compile(r'"(?:[^"]++|"")*+\Z')

    def rows(self, text: str) -> Iterator[tuple[list[str], int]]:
        """Each row's cells, and the position after its line end."""
        position = 0
        while position < len(text):
            end = _line_end(text, position)
            line = text[position : end.start()]
            if '"' in line:
                cells, position = self._row_with_quotes(text, position)
            else:
                cells = line.split(self._delimiter) if self._delimiter else [line]
                position = end.end()
            yield cells, position

    def _row_with_quotes(self, text: str, position: int) -> tuple[list[str], int]:
        cells = []
        while True:
            cell, position = self._cell(text, position)
            cells.append(cell)
            if not (self._delimiter and text.startswith(self._delimiter, position)):
                return cells, _line_end(text, position).end()
            position += 1

    def _cell(self, text: str, position: int) -> tuple[str, int]:
        opens = text.startswith('"', position)
        if quoted := (self._quoted if opens else self._spaced).match(text, position):
            return quoted[1].replace('""', '"'), quoted.end()
        match = (self._stray if opens else self._plain).match(text, position)
        if match is None:
            still_open = self._open_to_the_end.match(text, position) is not None
            raise UnclosedQuoteError(position, may_close_later=still_open)
        # `"Big" Joe` stays as it is; `"The "Big" Joe"` was quoted without doubling.
        is_wrapped = opens and match[0].endswith('"')
        return match[0][1:-1] if is_wrapped else match[0], match.end()


def _line_end(text: str, position: int) -> re.Match[str]:
    end = _LINE_END.search(text, position)
    assert end is not None  # the end of the text always matches
    return end
