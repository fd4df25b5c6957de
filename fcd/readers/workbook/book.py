"""A book is what each kind of workbook gives: sheets of rows of text, and facts on their cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Protocol

from fcd.errors import InputError, Place, count_of
from fcd.readers.grid.groups import Merge
from fcd.readers.source import refuse_if_bomb
from fcd.tables.faults import RowFault

MOST_COLUMNS = 16_384
AS_CSV = "if it is sound, save it as CSV"
CELL_BYTES = 4
"""A cell counts for so many bytes without its text."""

# An ods file writes `of:=SUM([.C2:.C9])`.
_SUM = re.compile(
    r"(?:\w+:)?=?\+?(?:ROUND\()?(?:SUM\(|SUBTOTAL\([0-9]+[,;]|(?:[\w.]+\.)?AGGREGATE\([0-9]+[,;][0-9][,;])"
    r"\[?\.?([A-Z]{1,3})([0-9]{1,9}):\.?\1([0-9]{1,9})\]?\)(?:[,;][0-9]\))?",
    re.IGNORECASE,
)


class Sheet(NamedTuple):
    name: str
    is_hidden: bool


@dataclass(slots=True)
class SheetRow:
    """A sheet's row is held as the workbook stores it. Its cells go by column, from 0."""

    cells: dict[int, str] = field(default_factory=dict)
    """Empty cells are left out, and typed ones are `ExactText`."""
    faults: dict[int, RowFault] = field(default_factory=dict)
    formulas: list[int] = field(default_factory=list)
    uncalculated: int | None = None
    """This column has a formula whose result was never stored."""
    merges: list[Merge] = field(default_factory=list)
    """These merged cells start in the row."""
    adds_up_column: bool = False
    """One of its formulas is the sum of cells above it."""
    is_declared_total: bool = False

    def add_formula(self, formula: str, row: int, column: int) -> None:
        """Note a formula of an xlsx or ods file. The row counts from 1."""
        self.formulas.append(column)
        found = ":" in formula and _SUM.fullmatch(formula.replace("$", "").replace(" ", ""))
        if found and column_position(found[1]) == column:
            self.adds_up_column |= int(found[2]) <= int(found[3]) < row

    @property
    def has_content(self) -> bool:
        return bool(self.cells) or self.adds_up_column or self.uncalculated is not None

    @property
    def is_total(self) -> bool:
        """Tell whether it is a total. A record may hold a sum too, but has more than a label."""
        is_only_sums = self.adds_up_column and len(self.cells.keys() - self.formulas) < 2
        return is_only_sums or self.is_declared_total


SheetRows = Iterator[tuple[int, SheetRow]]
"""A sheet gives the rows that have content, each with its number from 1."""


class Book(Protocol):
    format: str
    sheets: list[Sheet]
    """Sheets that hold a chart rather than cells are left out."""

    def rows(self, sheet: Sheet) -> SheetRows:
        """Start to read a sheet. The rows of an earlier call must not be read any further."""


class SizeGuard:
    """The guard bounds a workbook's growth by shared strings, repeated rows and far cells."""

    def __init__(self, packed: int, place: Place) -> None:
        self._packed, self._place, self.size = packed, place, 0

    def add(self, size: int) -> None:
        self.foresee(size)
        self.size += size

    def foresee(self, size: int) -> None:
        """Refuse now what would be too much once it is added."""
        refuse_if_bomb(self.size + size, self._packed, self._place, AS_CSV)


def column_letters(position: int) -> str:
    before, letter = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + letter)


@lru_cache(maxsize=MOST_COLUMNS)
def column_position(letters: str) -> int:
    if not (0 < len(letters) <= 3 and letters.isascii() and letters.isalpha()):
        raise ValueError(f"'{letters[:20]}' is no column")
    number = 0
    for letter in letters.upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def damaged(cause: object, place: Place) -> InputError:
    return InputError(f"the workbook is damaged or cut off: {cause}", place)


def protected(place: Place) -> InputError:
    return InputError("the workbook is protected by a password; save it without one", place)


def too_wide() -> ValueError:
    return ValueError(f"a row has more than {count_of(MOST_COLUMNS, 'column')}")


def mistyped(column: int, row: int) -> ValueError:
    return ValueError(f"cell {column_letters(column)}{row} does not hold what its type says")
