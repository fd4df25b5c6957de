"""Rows of cells are held one at a time to be judged, and many at a time as a batch of records."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fcd.tables.table import ROW, SURPLUS
from fcd.values.text import SPACES, json_array, name_key

OTHER_DELIMITERS = ",;\t|~^¦\x01\x1f"

_RULE = re.compile(r"(?=.*(?:---|===))[-=+|: ]++")
# Of several words, since `#` and `#id` are names of columns.
_COMMENT = re.compile(r"(?:#|//).* \S")

LONGEST_ROW = 64 * 2**20


@dataclass(frozen=True)
class Row:
    cells: list[str]
    end: int = 0
    """A row ends at this position in the text, or has this number in its sheet."""
    is_unclosed: bool = False
    """If a quote in the row never closes, `end` is where that quote opens."""

    @cached_property
    def texts(self) -> dict[int, str]:
        """Give the filled cells, by position."""
        trimmed = (cell.strip(SPACES) for cell in self.cells)
        return {position: text for position, text in enumerate(trimmed) if text}

    @property
    def filled(self) -> int:
        return len(self.texts)

    @property
    def named(self) -> int:
        """Count the columns that it would name. pandas leaves the first of its files unnamed."""
        has_index = len(self.cells) > 1 and not self.cells[0] and bool(self.cells[1])
        return self.filled + has_index

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and _COMMENT.match(self.cells[0]) is not None

    @property
    def is_prose(self) -> bool:
        """Tell whether it was cut at punctuation, as in `Smith, J`."""
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])

    @property
    def is_rule(self) -> bool:
        """Tell whether it is a line of dashes, as in a printed list."""
        is_dashes = _RULE.fullmatch("".join(self.cells)) is not None
        # A single dash in each cell stands for a missing value.
        return is_dashes and any(len(text) > 1 for text in self.texts.values())

    def holds(self, terms: Collection[str]) -> int:
        return len({name_key(cell) for cell in self.cells}.intersection(terms))


def is_whole_row(text: str, width: int) -> bool:
    """Tell whether a cell holds the delimiters of a row, and not as a sentence's punctuation."""
    return any(
        text.count(mark) >= width - 1 and text.count(mark) > f"{text} ".count(f"{mark} ")
        for mark in OTHER_DELIMITERS
    )


def batch_of(
    numbers: Collection[int], rows: Collection[list[str]], width: int, *, sparse: bool = False
) -> pl.DataFrame:
    """Make a batch in which a short row has missing values, and a long one keeps its surplus.

    Columns that no row reaches are left out; with `sparse`, all without a value. The first stays.
    """
    reach = min(max(map(len, rows), default=1) or 1, width)
    padding = [""] * reach
    cells = [row if len(row) == reach else (row + padding)[:reach] for row in rows]
    columns = zip(*cells, strict=True) if cells else [()] * reach
    texts = pl.DataFrame(
        [
            pl.Series(f"c{position}", values, pl.String)
            for position, values in enumerate(columns)
            if not (sparse and position) or any(values)
        ]
    )
    return texts.select(
        pl.Series(ROW, list(numbers), pl.Int64),
        pl.Series(SURPLUS, [_surplus(row[width:]) for row in rows], pl.String),
        pl.when(pl.all() != "").then(pl.all()),
    )


def _surplus(cells: list[str]) -> str | None:
    while cells and not cells[-1].strip(SPACES):
        cells.pop()
    return json_array(cells) if cells else None
