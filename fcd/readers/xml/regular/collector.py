"""Builds one table from the records that lxml has read and the runs between them."""

from collections import Counter
from collections.abc import Collection, Iterator

import polars as pl

from fcd.errors import Place
from fcd.limits import Limits
from fcd.readers.xml.regular.blocks import Run
from fcd.tables.collector import Collector, Record
from fcd.tables.table import ROW, TIDY, Table
from fcd.values.text import SPACES, name_key

_BATCH_CELLS = 300_000
_MOST_RUNS = 8  # this bounds a batch of long values
_RARE = 0.01


class RunCollector(Collector):
    """Runs that follow one another share a batch: scoring pays for each batch."""

    def __init__(self, file: str, limits: Limits) -> None:
        super().__init__(file, limits)
        self.has_runs = False
        self._runs: list[pl.DataFrame] = []
        self._runs_are_tidy = True
        self._tidy_batches: set[int] = set()
        self._records = 0
        self._repeats: Counter[str] = Counter()
        self._first_repeats: dict[str, int] = {}

    def add(self, record: Record) -> None:
        self._flush_runs()
        self._records += 1
        for name, value in record.values.items():
            if isinstance(value, list):
                self._repeats[name] += 1
                self._first_repeats.setdefault(name, record.row)
        super().add(record)

    def add_run(self, run: Run, first_line: int) -> None:
        self._flush()
        self.has_runs = True
        self._records += len(run.lines)
        columns = {ROW: run.lines + first_line}
        for name, values in run.columns.items():
            is_kept = name_key(name) in self._kept or _has_a_value(values)
            columns[self.declare(name, keep=is_kept).key] = values
        if sum(map(len, self._runs)) * len(self._columns) >= _BATCH_CELLS:
            self._flush_runs()  # this run has brought many terms
        self._runs.append(pl.DataFrame(columns))
        self._runs_are_tidy &= run.are_tidy
        cells = sum(frame.height for frame in self._runs) * len(self._columns)
        if cells >= _BATCH_CELLS or len(self._runs) >= _MOST_RUNS:
            self._flush_runs()

    def _table(self) -> Table:
        self._flush_runs()
        table = super()._table()
        unmarked, tidy_batches = table.parts, self._tidy_batches

        def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
            for index, part in enumerate(unmarked(keys)):
                tidy = pl.Series(TIDY, [index in tidy_batches]).new_from_index(0, part.height)
                yield part.hstack([tidy])

        table.parts = parts
        table.warnings += self._about_rare_repeats()
        return table

    def _about_rare_repeats(self) -> Iterator[str]:
        """One slip of the sender's would change the term's form in every record of the result."""
        for name, count in self._repeats.items():
            if count <= _RARE * self._records:
                cause = f"'{name}' is repeated here, and in only {count:,} of {self._records:,}"
                place = Place(self._file, self._first_repeats[name])
                yield place.describe(f"{cause} records; that makes it a list in all of them")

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
