"""Finds the rows that are no whole records, though they have no surplus cells.

A short row may be a record whose last cells are empty, or a piece of one that an unquoted line
break has cut. The kinds of value in the first rows show where its cells belong.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from fcd.readers.delimited.dialect import Dialect
from fcd.readers.grid.row import OTHER_DELIMITERS, Row, is_whole_row
from fcd.tables.faults import Fault
from fcd.tables.table import LACKING, ROW, SURPLUS, Parts

_EMPTY, _TEXT = "empty", "text"
# Polars reads these too. No value matches two, and one that matches none is text.
_KINDS = {
    _EMPTY: r"\s*",
    "number": r"\s*[-+]?[0-9][-0-9.,:/]*\s*",
    "code": r"\s*[-./]*(?:[A-Za-z_][-A-Za-z_./]*[0-9]|[0-9][-0-9./]*[A-Za-z_])[-0-9A-Za-z_./]*\s*",
    "initials": r"\s*[A-Z]{2,3}\s*",
}
_KIND = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _KINDS.items()))
_RAREST_USUAL_KIND = 0.1
_TELLING_COLUMNS = 3
"""Where short rows are the rule, only one that is odd in its first columns is looked at."""


@dataclass(frozen=True)
class Habits:
    """What the first rows of a file are like."""

    kinds: Sequence[Collection[str]]
    """For each column, the kinds of its values in whole rows. Any fits a column that has none."""
    drops_cells: bool
    """Its writer leaves out the empty cells at the end of a row."""

    @classmethod
    def of(cls, rows: Sequence[Row], width: int, named: int) -> "Habits":
        cells = [row.cells for row in rows if row.filled and not row.is_rule]
        widths = [len(each) for each in cells]
        halves = 2 * sum(max(a, b) < named <= a + b - 1 <= width for a, b in pairwise(widths))
        unexplained = sum(1 < each < named for each in widths) - halves
        keeps_cells = any(named <= len(each) <= width and not each[named - 1] for each in cells)
        drops_cells = unexplained > 1 and not keeps_cells
        # The row under a short one may be the rest of its record.
        whole = [
            each
            for each, above in zip(cells, [named, *widths], strict=False)
            if named <= len(each) <= width and above >= (2 if drops_cells else named)
        ]
        if drops_cells and not whole:
            whole = cells
        kinds = []
        for position in range(named):
            counts = Counter(_kind(each[position]) for each in whole if each[position:])
            least = _RAREST_USUAL_KIND * (counts.total() - counts[_EMPTY])
            usual = {kind for kind, count in counts.items() if count >= least}
            kinds.append(usual - {_EMPTY} if position else usual)
        if drops_cells and kinds[0]:
            # Firms are called 3M and IBM, and the keys of a sorted file change their kind.
            kinds[0] |= {"code", "initials", _TEXT if _TEXT in kinds[0] else "number"}
        return cls(kinds, drops_cells)

    def misfits(self, cells: Sequence[str], first_column: int = 0) -> int:
        """Count the cells that are not of a kind that is usual where they would stand."""
        columns = enumerate(zip(cells, self.kinds[first_column:], strict=False), first_column)
        return sum(
            bool(usual) and _kind(cell) not in usual and (not position or _kind(cell) != _EMPTY)
            for position, (cell, usual) in columns
        )

    def starts_oddly(self) -> pl.Expr:
        """Tell of a batch's rows whether `misfits` would find any among their first cells."""
        odd = [pl.lit(False)]
        for position, usual in enumerate(self.kinds[:_TELLING_COLUMNS]):
            fitting = {*usual, _EMPTY} if position else usual
            is_text = _TEXT in usual
            kinds = [pattern for kind, pattern in _KINDS.items() if (kind in fitting) != is_text]
            if usual and kinds:
                text = pl.col(f"c{position}").fill_null("")
                odd.append(text.str.contains(f"^(?:{'|'.join(kinds)})$") == is_text)
        return pl.any_horizontal(odd)


@dataclass(frozen=True)
class _Line:
    index: int
    """Its place among the rows, from 0."""
    number: int
    cells: list[str]
    """As many as it has; a whole row has one for each named column."""
    has_surplus: bool

    @property
    def is_single(self) -> bool:
        return not any(self.cells[1:])


class MisshapenRows:
    def __init__(self, dialect: Dialect, habits: Habits, width: int) -> None:
        self._dialect, self._habits, self._width = dialect, habits, width
        self._named = len(habits.kinds)
        self._keys = [f"c{position}" for position in range(self._named)]
        self.faults: dict[int, Fault] = {}

    def search(self, parts: Parts) -> None:
        neighbours: list[_Line] = []
        for line in self._lines(parts):
            if neighbours and line.index != neighbours[-1].index + 1:
                self._judge(neighbours)
                neighbours = []
            neighbours.append(line)
        self._judge(neighbours)

    def marked_in(self, parts: Parts) -> Parts:
        numbers = pl.Series(list(self.faults), dtype=pl.Int64)
        marks = pl.Series([fault.surplus for fault in self.faults.values()], dtype=pl.String)
        mark = pl.col(ROW).replace_strict(numbers, marks, default=None).alias(SURPLUS)

        def marked(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for part in parts(keys):
                yield part.with_columns(pl.coalesce(SURPLUS, mark) if SURPLUS in part else mark)

        return marked if self.faults else parts

    def _lines(self, parts: Parts) -> Iterator[_Line]:
        """Give the rows that are in doubt, and those beside them."""
        is_short, first = pl.col(LACKING).is_not_null(), pl.col("c0")
        is_single = pl.all_horizontal(pl.col(self._keys[1:]).is_null())
        marks = [self._dialect.delimiter or "\n", *OTHER_DELIMITERS]
        may_be_row = is_single & first.str.contains_any(marks)
        if self._habits.drops_cells:
            is_short = (is_short | is_short.shift(fill_value=False)) & self._habits.starts_oddly()
        is_doubtful = (is_short | may_be_row).fill_null(False)
        beside = (is_doubtful.shift(n, fill_value=True) for n in (-2, -1, 1, 2))
        start = 0
        for part in parts({ROW, SURPLUS, LACKING, *self._keys}):
            absent = {key: pl.lit(None) for key in (SURPLUS, LACKING) if key not in part}
            numbered = part.with_columns(**absent).with_row_index("index", start)
            chosen = numbered.filter(pl.any_horizontal(is_doubtful, *beside))
            columns = chosen.select("index", ROW, SURPLUS, LACKING, *self._keys)
            for index, number, surplus, lacking, *cells in columns.iter_rows():
                own = [cell or "" for cell in cells[: self._named - (lacking or 0)]]
                yield _Line(index, number, own, surplus is not None)
            start += part.height

    def _judge(self, lines: Sequence[_Line]) -> None:
        """Judge rows that follow one another."""
        self.faults |= {line.number: Fault.ONE_CELL for line in lines if self._holds_a_row(line)}
        position = 0
        while position < len(lines):
            line = lines[position]
            pieces = self._pieces(lines, position) if self._is_piece(line) else []
            is_single = len(line.cells) <= 2 and line.is_single
            if self._is_piece(line) and (is_single or self._lacks_key(line)):
                pieces += self._ends_a_record(lines, position, starts_one=bool(pieces))
            self.faults |= {piece.number: Fault.CUT for piece in pieces}
            position += max(len({each.index for each in pieces if each.index >= line.index}), 1)

    def _is_piece(self, line: _Line) -> bool:
        return len(line.cells) < self._named and line.number not in self.faults

    def _lacks_key(self, line: _Line) -> bool:
        """Tell whether the row starts with words, where records start with a number or a code."""
        return _kind(line.cells[0]) == _TEXT and self._habits.misfits(line.cells[:1]) > 0

    def _holds_a_row(self, line: _Line) -> bool:
        if line.has_surplus or not line.is_single:
            return False
        text, is_short = line.cells[0], len(line.cells) < self._named
        is_odd = self._habits.misfits([text]) > 0
        if self._dialect.is_list(text):
            is_as_wide = len(self._dialect.split(text)) >= self._named
            return is_as_wide + is_odd + (is_short or self._named > 2) >= 2
        # One delimiter among words says little: they are more likely the end of a cut cell.
        is_telling = self._named > 2 or (is_short and _kind(text) != _TEXT)
        return is_telling and is_whole_row(text, self._named)

    def _pieces(self, lines: Sequence[_Line], start: int) -> list[_Line]:
        """Give the rows from this short one on that are one record, if there are any."""
        pieces, cells = [lines[start]], len(lines[start].cells)
        apart = joined = 0
        for position in range(start + 1, len(lines)):
            line = lines[position]
            if line.number in self.faults or cells >= self._named:
                break
            if line.has_surplus or cells + len(line.cells) - 1 > self._width:
                # A writer that does not quote line breaks does not quote delimiters either.
                if self._lacks_key(line) and not self._habits.drops_cells:
                    return [*pieces, line]
                break
            has_key = _kind(line.cells[0]) != _TEXT and not self._habits.misfits(line.cells[:1])
            if has_key and (line.is_single or (cells <= 2 and pieces[0].is_single)):
                break
            if self._habits.drops_cells and not self._habits.misfits(line.cells[:_TELLING_COLUMNS]):
                break
            apart += self._habits.misfits(line.cells)
            joined += self._habits.misfits(line.cells[1:], cells)
            pieces.append(line)
            cells += len(line.cells) - 1
        start_alike = any(self._starts_alike(each, pieces[0]) for each in pieces[1:])
        if apart > joined and (cells >= self._named or not start_alike):
            return pieces
        if cells >= self._named and apart == joined and not self._habits.drops_cells:
            return [] if start_alike else pieces
        # A record that is cut may lack its last cells as well.
        is_odd = len(pieces) > 1 and self._habits.misfits(pieces[1].cells[:1])
        return pieces[:2] if is_odd and len(pieces[1].cells) < self._named else []

    def _ends_a_record(self, lines: Sequence[_Line], at: int, *, starts_one: bool) -> list[_Line]:
        """Give a short row that is no record, with the row above if that may have lost it."""
        line, above = lines[at], lines[at - 1] if at else None
        last_kinds = self._habits.kinds[-1]
        is_odd = self._habits.misfits(line.cells[:1]) > 0
        is_text = _kind(line.cells[0]) == _TEXT and not self._habits.drops_cells
        if above is None or len(above.cells) < self._named or above.has_surplus:
            was_cut = above is not None and self.faults.get(above.number) is Fault.CUT
            return [line] if is_odd or (is_text and was_cut) else []
        may_go_on = _kind(above.cells[-1]) == _TEXT or not last_kinds or _TEXT in last_kinds
        # Under the last record, or set apart from it, a single cell is more likely a note.
        is_between = at + 1 < len(lines) and line.number == above.number + 1 and not starts_one
        is_unlike = not (self._habits.drops_cells or self._starts_alike(line, above))
        if (may_go_on and (is_odd or is_unlike)) or (is_odd and is_between):
            return [above, line]
        return [line] if is_odd and not starts_one else []

    def _starts_alike(self, line: _Line, other: _Line) -> bool:
        """Tell whether both rows start with a number, or both with a code, of about one length."""
        own, its = line.cells[0], other.cells[0]
        is_as_long = abs(len(own) - len(its)) <= 1
        return is_as_long and _kind(own) not in (_TEXT, _EMPTY) and _kind(own) == _kind(its)


def _kind(text: str) -> str:
    match = _KIND.fullmatch(text)
    return str(match.lastgroup) if match else _TEXT
