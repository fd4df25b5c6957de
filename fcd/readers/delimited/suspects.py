"""Tells cheaply whether a piece of text may hold a row that is no record, or no whole one."""

from collections.abc import Sequence

import polars as pl

from fcd.readers.grid.signs import class_of, suspect_pattern

_FIGURE_STARTS = r"[-+(0-9$€£¥\u2212=|:]"


class Suspects:
    def __init__(
        self, delimiter: str, headers: Sequence[Sequence[str]], titles: Sequence[Sequence[str]]
    ) -> None:
        mark = class_of(delimiter or "\0")
        row_in_quotes = rf'^"(?:[^"\r\n]|"")*[{mark}](?:[^"\r\n]|"")*"[{mark}]+$'
        unlabelled_total = rf'^(?:"")?[{mark}].*\s*\z'
        lines = suspect_pattern(delimiter or "\n", [*headers, *titles])
        self._in_text = f"{lines}|{row_in_quotes}|{unlabelled_total}"

        # Of each word or number, an outline has only the first character.
        in_quotes, plain = r'(?:[^"\r\n]|"")*', rf'[^"{mark}\r\n]'
        cell, empty = f'(?:"{in_quotes}"|{plain}*)', f'[{mark}](?:""| *)'
        label = f'(?:"{in_quotes}"|[^0-9"{mark}\\r\\n]|{plain}{{2,}})'
        start = f" *(?:[A-Z] )?{_FIGURE_STARTS}"
        figure = f'[{mark}](?:"{start}{in_quotes}"|{start}{plain}*)'
        total = f"{label}?(?:(?:{empty}|{figure})(?:[{mark}]{cell})??)*"
        names = "".join(name for row in headers for name in row)
        header = f'[{class_of(names.lower() + names.upper() + names)}{mark}" ]+'
        self._in_outline = rf'[\r\n][{mark}" ]*(?:\*|(?:{total}|{header})[\r\n])'

    def are_in(self, content: bytes, outline: pl.Series | None = None) -> bool:
        """An outline is a fifth as long as its content, and clears most pieces."""
        if outline is not None and not ("\n" + outline).str.contains(self._in_outline).item():
            return False
        return bool(pl.Series([content.decode()]).str.contains(self._in_text).item())
