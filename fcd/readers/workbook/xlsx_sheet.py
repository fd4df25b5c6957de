"""The cells of an xlsx sheet, and the strings that they share."""

import re
from collections.abc import Mapping, Sequence

from fcd.readers.workbook.archive import Attributes, Walker, is_true
from fcd.readers.workbook.book import (
    MOST_COLUMNS,
    SheetRow,
    column_letters,
    column_position,
    too_wide,
)
from fcd.readers.workbook.cells import TRUTHS, Numbers, iso_text
from fcd.readers.workbook.formats import GENERAL, NumberFormat
from fcd.readers.workbook.sums import adds_up_column
from fcd.tables.faults import RowFault

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_DIGITS = "0123456789"


def unescaped(text: str) -> str:
    """What XML cannot hold is written like `_x000D_`, and a rare character as two of these."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16")


class _Runs(Walker):
    """Gathers a string from its runs of formatted text, without the reading aids of Japanese."""

    def __init__(self) -> None:
        super().__init__()
        self._runs: list[str] = []
        self._before_aid = 0
        self.on_start = {"t": self._forget_text, "rPh": self._start_aid}
        self.on_end = {"t": self._end_run, "rPh": self._end_aid}

    def _take_string(self) -> str:
        string = "".join(self._runs)
        self._runs.clear()
        return string

    def _forget_text(self, _attributes: Attributes) -> None:
        self.text.clear()

    def _end_run(self) -> None:
        self._runs.append(unescaped("".join(self.text)))

    def _start_aid(self, _attributes: Attributes) -> None:
        self._before_aid = len(self._runs)

    def _end_aid(self) -> None:
        del self._runs[self._before_aid :]


class SharedStrings(_Runs):
    def __init__(self) -> None:
        super().__init__()
        self.strings: list[str] = []
        self.on_end["si"] = lambda: self.strings.append(self._take_string())


class SheetWalker(_Runs):
    def __init__(
        self,
        strings: Sequence[str],
        formats: Mapping[str, NumberFormat],
        numbers: Numbers,
        is_uncalculated: bool,
    ) -> None:
        super().__init__()
        self.rows: list[tuple[int, SheetRow]] = []
        self._strings, self._formats, self._numbers = strings, formats, numbers
        self._is_uncalculated = is_uncalculated
        self._row, self._column = 0, -1
        self._content = SheetRow()
        self._cell: Attributes = {}
        self._stored: str | None = None
        self._has_formula = False
        self.on_start |= {"row": self._start_row, "c": self._start_cell, "v": self._forget_text}
        self.on_start |= {"f": self._forget_text}
        self.on_end |= {"row": self._end_row, "c": self._end_cell, "v": self._end_value}
        self.on_end |= {"f": self._end_formula, "sheetData": self._end_cells}

    def _start_row(self, attributes: Attributes) -> None:
        number = int(attributes.get("r", self._row + 1))
        if not self._row < number < 2**31:
            raise ValueError(f"row {number} follows row {self._row}")
        self._row, self._column, self._content = number, -1, SheetRow()

    def _end_row(self) -> None:
        if self._content.has_content:
            self.rows.append((self._row, self._content))

    def _end_cells(self) -> None:
        """The anchors of buttons and drawings, further down, have a `row` too."""
        self.on_start, self.on_end = {}, {}

    def _start_cell(self, attributes: Attributes) -> None:
        reference = attributes.get("r")
        self._column = column_position(reference.rstrip(_DIGITS)) if reference else self._column + 1
        self._cell, self._stored, self._has_formula = attributes, None, False

    def _end_formula(self) -> None:
        self._has_formula = True
        self._content.formulas.append(self._column)
        if adds_up_column("".join(self.text), self._row, self._column):
            self._content.adds_up_column = True

    def _end_value(self) -> None:
        self._stored = "".join(self.text)

    def _end_cell(self) -> None:
        try:
            text = self._value(self._cell.get("t", "n"))
        except (ValueError, IndexError) as error:
            cell = f"{column_letters(self._column)}{self._row}"
            raise ValueError(f"cell {cell} does not hold what its type says") from error
        if text:
            if self._column >= MOST_COLUMNS:
                raise too_wide()
            if self._column in self._content.cells:
                raise ValueError(f"row {self._row} has two cells in one column")
            self._content.cells[self._column] = text

    def _value(self, kind: str) -> str:
        if self._runs:
            return self._take_string()
        stored = self._stored
        if self._has_formula and self._lacks_result(kind):
            self._content.uncalculated = self._column
        if kind in ("str", "inlineStr"):
            return unescaped(stored or "")
        if not (stored := stored and stored.strip()):
            return ""
        if kind == "s":
            if (index := int(stored)) < 0:  # it would count from the end
                raise IndexError(index)
            return self._strings[index]
        if kind == "b":
            return TRUTHS[is_true(stored)]
        if kind == "e":
            self._content.faults[self._column] = RowFault.ERROR
            return stored
        shown = self._formats.get(self._cell.get("s", "0"), GENERAL)
        if kind == "d":
            return iso_text(stored, shown.kind)
        return self._numbers.text(stored, shown, self._content, self._column)

    def _lacks_result(self, kind: str) -> bool:
        """Libraries write formulas that they cannot calculate: with no result, or with a 0."""
        if self._stored is None or (not self._stored and kind != "str"):
            return True
        return self._is_uncalculated and self._stored == "0"
