"""The rows under a sheet's header, gathered in batches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import polars as pl

from fcd.readers.grid.records import batch_of
from fcd.tables.batching import Spool, batch_records
from fcd.tables.cells import ExactText
from fcd.tables.faults import RowFault
from fcd.tables.table import SURPLUS, Column
from fcd.values.spreadsheets import whole_of_part

_BATCH_CELLS = 300_000
_BATCH_CHARACTERS = 8 * 2**20


class Records:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._continuing = _continuing_columns(columns)
        self._spool = Spool()
        self._typed: set[int] = set()
        self._numbers: list[int] = []
        self._rows: list[list[str]] = []
        self._faults: dict[int, str] = {}
        self._cells = self._characters = 0
        self.has_surplus = False

    def __len__(self) -> int:
        return len(self._spool)

    def add(self, number: int, cells: list[str], fault: RowFault | None = None) -> None:
        for position, whole in self._continuing.items():
            if position < len(cells) and cells[position]:
                cells[whole] += cells[position]
        if fault:
            self._faults[number] = fault.surplus
        self._numbers.append(number)
        self._rows.append(cells)
        self._cells += len(cells)
        self._characters += sum(map(len, cells))
        is_large = self._cells >= _BATCH_CELLS or self._characters >= _BATCH_CHARACTERS
        if is_large or len(self._rows) == batch_records(len(self._columns)):
            self._flush()

    def finish(self) -> list[Column]:
        self._flush()
        whole = [each for each in self._columns if each.position not in self._continuing]
        return [replace(each, has_exact=each.position in self._typed) for each in whole]

    def parts(self, _keys: Collection[str]) -> Iterator[pl.DataFrame]:
        return (self._spool[index] for index in range(len(self._spool)))

    def _flush(self) -> None:
        if self._rows:
            batch = batch_of(self._numbers, self._rows, len(self._columns), sparse=True)
            if self._faults:
                faults = pl.Series([self._faults.pop(number, None) for number in self._numbers])
                batch = batch.with_columns(batch[SURPLUS].fill_null(faults))
            self.has_surplus |= bool(batch[SURPLUS].count())
            self._spool.append(batch.hstack(list(self._typed_cells(set(batch.columns)))))
        self._numbers, self._rows, self._cells, self._characters = [], [], 0, 0

    def _typed_cells(self, keys: set[str]) -> Iterator[pl.Series]:
        for column in (each for each in self._columns if each.key in keys):
            at = column.position
            typed = [len(row) > at and type(row[at]) is ExactText for row in self._rows]
            if any(typed):
                self._typed.add(at)
                yield pl.Series(column.exact_key, typed)


def _continuing_columns(columns: Sequence[Column]) -> dict[int, int]:
    """FCD's workbooks continue a text that is too long for a cell in further columns.

    Gives the position of each such column, with that of the column which it continues.
    """
    positions = {column.name: column.position for column in columns}
    parts = [(whole_of_part(column.name), column.position) for column in columns]
    known = sorted((part, at) for part, at in parts if part and part[0] in positions)
    return {at: positions[name] for (name, _number), at in known if positions[name] < at}
