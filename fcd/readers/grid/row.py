"""One of a grid's first rows, as the search for the header sees it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from fcd.values.text import SPACES, name_key

OTHER_DELIMITERS = ",;\t|~^¦\x01\x1f"

_RULE = re.compile(r"(?=.*(?:---|===))[-=+|: ]++")
# Of several words, since `#` and `#id` are names of columns.
_COMMENT = re.compile(r"(?:#|//).* \S")


@dataclass(frozen=True)
class Row:
    cells: list[str]
    end: int
    """Its position in the text, or its number in the sheet."""
    is_unclosed: bool = False
    """Then `end` is where its quote opens."""

    @cached_property
    def texts(self) -> dict[int, str]:
        """The filled cells, by position."""
        trimmed = (cell.strip(SPACES) for cell in self.cells)
        return {position: text for position, text in enumerate(trimmed) if text}

    @property
    def filled(self) -> int:
        return len(self.texts)

    @property
    def named(self) -> int:
        """The columns that it would name. pandas leaves the first column of its files unnamed."""
        has_index = len(self.cells) > 1 and not self.cells[0] and bool(self.cells[1])
        return self.filled + has_index

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and _COMMENT.match(self.cells[0]) is not None

    @property
    def is_prose(self) -> bool:
        """It was cut at punctuation, as in `Smith, J`."""
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])

    @property
    def is_rule(self) -> bool:
        """A line of dashes, as in a printed list."""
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
