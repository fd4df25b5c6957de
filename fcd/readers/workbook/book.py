"""What each kind of workbook gives: sheets of rows of text, and doubts about their cells."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple, Protocol

from fcd.errors import InputError, Place, count_of
from fcd.readers.expansion import refuse_if_bomb

MOST_COLUMNS = 16_384
AS_CSV = "if it is sound, save it as CSV"
CELL_BYTES = 4
"""What a cell weighs without its text."""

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


class Doubts:
    """One warning for each kind, however many cells it concerns."""

    def __init__(self) -> None:
        self._first_row: int | None = None
        self._early: list[tuple[Doubt, int, int]] = []
        self._first_cells: dict[Doubt, tuple[int, int]] = {}
        self._counts: Counter[Doubt] = Counter()

    def add(self, doubt: Doubt, row: int, column: int) -> None:
        if self._first_row is None:
            self._early.append((doubt, row, column))
        elif row >= self._first_row:
            self._counts[doubt] += 1
            cell = (row, column)
            self._first_cells[doubt] = min(self._first_cells.get(doubt, cell), cell)

    def count_from(self, row: int) -> None:
        """What stands above the header is of no concern."""
        self._first_row = row
        while self._early:
            self.add(*self._early.pop())

    def warnings(self, place: Place) -> Iterator[str]:
        for doubt, (row, column) in sorted(self._first_cells.items(), key=lambda item: item[1]):
            others = self._counts[doubt] - 1
            more = f" and {others:,} more" if others else ""
            yield f"{place}, cell {column_letters(column)}{row}{more}: {doubt.value}"


class Book(Protocol):
    format: str
    sheets: list[Sheet]
    """Those that hold cells rather than a chart."""

    def rows(self, sheet: Sheet, doubts: Doubts) -> Rows: ...

    def is_empty(self, sheet: Sheet) -> bool: ...


class Growth:
    """Bounds what a workbook grows to: shared strings, repeated rows and far cells add to it."""

    def __init__(self, packed: int, place: Place) -> None:
        self._packed, self._place, self.size = packed, place, 0

    def add(self, size: int) -> None:
        self.foresee(size)
        self.size += size

    def foresee(self, size: int) -> None:
        """Refuses now what would be too much once it is added."""
        refuse_if_bomb(self.size + size, self._packed, self._place, AS_CSV)


def column_letters(position: int) -> str:
    before, letter = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + letter)


def damaged(cause: object, place: Place) -> InputError:
    return InputError(f"the workbook is damaged or cut off: {cause}", place)


def protected(place: Place) -> InputError:
    return InputError("the workbook is protected by a password; save it without one", place)


def too_wide() -> ValueError:
    return ValueError(f"a row has more than {count_of(MOST_COLUMNS, 'column')}")
