"""What each kind of workbook gives: sheets of rows of text, and doubts about their cells."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

from fcd.errors import InputError, Place, count_of
from fcd.readers.expansion import refuse_if_bomb

MOST_COLUMNS = 16_384

Cells = dict[int, str]
"""A row's cells that are not empty, by column from 0. Typed ones are `ExactText`."""
Rows = Iterator[tuple[int, Cells]]
"""The rows that have a cell, each with its number from 1."""


class Sheet(NamedTuple):
    name: str
    is_hidden: bool


class Doubt(Enum):
    ERROR = "a formula failed, and its error, such as #N/A, is read as the value"
    NOT_CALCULATED = (
        "a formula has no stored result, so the value is missing; "
        "open the workbook in a spreadsheet and save it"
    )
    PLACEHOLDER = (
        "a formula's result is 0, but the workbook was never calculated; "
        "open it in a spreadsheet, recalculate and save it"
    )
    LONG_NUMBER = (
        "a number has more than the 15 digits that a spreadsheet keeps, so its last ones may be "
        "lost; enter ids as text"
    )
    NO_DATE = "a number is formatted as a date or time but is none, and is read as a number"
    MERGED = "cells are merged, and the value counts only for the first row and column of them"


@dataclass
class Doubts:
    """One warning for each kind, however many cells it concerns."""

    first_row: int = 1
    """What stands above the header is of no concern."""
    _rows: dict[Doubt, dict[int, int]] = field(default_factory=dict)
    """The first column in each row."""
    _counts: Counter[tuple[Doubt, int]] = field(default_factory=Counter)

    def add(self, doubt: Doubt, row: int, column: int) -> None:
        self._rows.setdefault(doubt, {}).setdefault(row, column)
        self._counts[doubt, row] += 1

    def warnings(self, place: Place) -> Iterator[str]:
        for doubt, columns in self._rows.items():
            if rows := [row for row in columns if row >= self.first_row]:
                others = sum(self._counts[doubt, row] for row in rows) - 1
                more = f" and {others:,} more" if others else ""
                cell = f"{column_letters(columns[min(rows)])}{min(rows)}"
                yield f"{place}, cell {cell}{more}: {doubt.value}"


class Book(Protocol):
    format: str
    sheets: list[Sheet]
    """Those that hold cells rather than a chart."""

    def rows(self, sheet: Sheet, doubts: Doubts) -> Rows: ...

    def is_empty(self, sheet: Sheet) -> bool: ...


class Growth:
    """Shared strings, repeated rows and far cells make much of little, as packing does."""

    def __init__(self, packed: int, place: Place) -> None:
        self._packed, self._place, self.size = packed, place, 0

    def add(self, size: int) -> None:
        self.size += size
        refuse_if_bomb(self.size, self._packed, self._place, "if it is sound, save it as CSV")


def column_letters(position: int) -> str:
    before, letter = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + letter)


def damaged(cause: object, place: Place) -> InputError:
    return InputError(f"the workbook is damaged or cut off: {cause}", place)


def protected(place: Place) -> InputError:
    return InputError("the workbook is protected by a password; save it without one", place)


def too_wide() -> ValueError:
    return ValueError(f"a row has more than {count_of(MOST_COLUMNS, 'column')}")
