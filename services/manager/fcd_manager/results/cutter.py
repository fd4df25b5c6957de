"""Gives each message of a bundle its own rows of what was made for all."""

from bisect import bisect_right

import polars as pl

from fcd.bus.envelope import Carried, folder_of
from fcd.storage.payloads import Part, Payload, Payloads
from fcd.tables.few import sliced
from fcd.tables.table import RECORD


class Cutter:
    """For a frame in record order."""

    def __init__(self, payloads: Payloads, frame: pl.DataFrame, *, as_cells: bool) -> None:
        self._payloads, self._frame = payloads, frame
        self._cells = frame.to_dict(as_series=False) if as_cells else None
        self._numbers: list[int] = frame[RECORD].to_list()

    def of(self, message: Carried, offset: int) -> Payload:
        """Its records are numbered from 1 again."""
        start = bisect_right(self._numbers, offset)
        stop = bisect_right(self._numbers, offset + message.records)
        if start == stop:
            return (Part(0),)
        numbers = [number - offset for number in self._numbers[start:stop]]
        if self._cells is not None:
            return (Part(len(numbers), cells=sliced(self._cells, start, stop) | {RECORD: numbers}),)
        own = self._frame.slice(start, len(numbers))
        own.replace_column(own.get_column_index(RECORD), pl.Series(RECORD, numbers, pl.Int64))
        return self._payloads.put_all(folder_of(message.id, "result"), [own])
