"""Builds one table from the records that lxml has read and the runs between them."""

from collections.abc import Collection, Iterator

import polars as pl

from fcd.limits import Limits
from fcd.readers.xml.regular.blocks import Run
from fcd.tables.collector import Collector, Record
from fcd.tables.table import ROW, TIDY, Table
from fcd.values.text import SPACES, name_key

_BATCH_CELLS = 300_000
_MOST_RUNS = 8  # this bounds a batch of long values


class RunCollector(Collector):
    """Runs that follow one another share a batch: scoring pays for each batch."""

    def __init__(self, file: str, limits: Limits) -> None:
        super().__init__(file, limits)
        self.has_runs = False
        self._runs: list[pl.DataFrame] = []
        self._runs_are_tidy = True
        self._tidy_batches: set[int] = set()

    def add(self, record: Record) -> None:
        self._flush_runs()
        super().add(record)

    def add_run(self, run: Run, first_line: int) -> None:
        self._flush()
        self.has_runs = True
        columns = {ROW: run.lines + first_line}
        for name, values in run.columns.items():
            is_kept = name_key(name) in self._kept or _has_a_value(values)
            columns[self.declare(name, keep=is_kept).key] = values
        self._runs.append(pl.DataFrame(columns))
        self._runs_are_tidy &= run.are_tidy
        cells = sum(frame.height for frame in self._runs) * len(self._columns)
        if cells >= _BATCH_CELLS or len(self._runs) >= _MOST_RUNS:
            self._flush_runs()

    def finish(self) -> Table:
        self._flush_runs()
        table = super().finish()
        unmarked, tidy_batches = table.parts, self._tidy_batches

        def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for index, part in enumerate(unmarked(keys)):
                tidy = pl.Series(TIDY, [index in tidy_batches]).new_from_index(0, part.height)
                yield part.hstack([tidy])

        table.parts = parts
        return table

    def _flush_runs(self) -> None:
        if not self._runs:
            return
        index = self._spool.append(pl.concat(self._runs, how="diagonal", rechunk=True))
        if self._runs_are_tidy:
            self._tidy_batches.add(index)
        self._runs, self._runs_are_tidy = [], True


def _has_a_value(values: pl.Series) -> bool:
    if (values[0] or "").strip(SPACES):  # mostly, and then no query need start
        return True
    return (values.str.strip_chars().str.len_bytes() > 0).any()
