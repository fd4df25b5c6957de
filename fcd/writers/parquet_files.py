"""`passed.parquet` and `quarantined.parquet`."""

from collections.abc import Iterator

import polars as pl
from polars.io.plugins import register_io_source

from fcd.report.model import Report
from fcd.tables.spool import Spool
from fcd.writers.target import VERDICTS, ResultBatch, Target


class ResultWriter:
    """Polars writes a Parquet file in one go, so the batches wait in a spool."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._spools = {verdict: Spool() for verdict in VERDICTS}

    def write(self, batch: ResultBatch) -> None:
        for verdict, rows in self._target.split(batch.records).items():
            self._spools[verdict].append(rows)

    def finish(self, _report: Report) -> None:
        for verdict, empty in self._target.split(self._target.no_records()).items():
            file = self._target.folder.open(f"{verdict}.parquet")
            _scan(self._spools[verdict], empty.schema).sink_parquet(file)


def _scan(spool: Spool, schema: pl.Schema) -> pl.LazyFrame:
    def batches(*_pushed_down: object) -> Iterator[pl.DataFrame]:
        return (spool[index] for index in range(len(spool)))

    return register_io_source(batches, schema=schema)
