"""Tells cheaply whether a piece of text may hold a row that is no record, or no whole one."""

import polars as pl

from fcd.readers.delimited.layout import Layout
from fcd.readers.grid.row import OTHER_DELIMITERS
from fcd.readers.grid.signs import class_of, suspect_pattern

_FIGURE_STARTS = r"[-+(0-9$€£¥\u2212=|:]"


class Suspects:
    def __init__(self, layout: Layout) -> None:
        delimiter, headers = layout.dialect.delimiter, layout.header_rows
        mark = class_of(delimiter or "\0")
        row_in_quotes = rf'"(?:[^"\r\n]|"")*[{mark}](?:[^"\r\n]|"")*"[{mark}]+'
        plain, others = rf'[^"{mark}\r\n]', class_of(set(OTHER_DELIMITERS) - set(delimiter))
        unsplit_row = f"{plain}*[{others}]{plain}*[{mark}]{{2,}}"
        unlabelled_total = rf'^(?:"")?[{mark}].*\s*\z'
        lines = suspect_pattern(delimiter or "\n", [*headers, *layout.titles])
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
