"""`passed.parquet` and `quarantined.parquet` hold the records in columns."""

from collections.abc import Iterable
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from fcd.report.model import Report
from fcd.tables.batching import Spool, batch_records
from fcd.writers.target import VERDICTS, ResultBatch, Target


class ResultWriter:
    """The Parquet writer spools the batches, since Polars writes a file in one go."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._spools = {verdict: Spool() for verdict in VERDICTS}

    def write(self, batch: ResultBatch) -> None:
        for verdict, rows in self._target.split(batch.records).items():
            self._spools[verdict].append(rows)

    def finish(self, _report: Report) -> None:
        for verdict, empty in self._target.split(self._target.no_records()).items():
            file = self._target.folder.open(f"{verdict}.parquet")
            write_parquet(self._spools[verdict], empty.schema, file)


def write_parquet(
    batches: Iterable[pl.DataFrame],
    schema: pl.Schema,
    file: IO[bytes],
    metadata: dict[str, str] | None = None,
) -> None:
    """Write one file. Polars holds a whole row group, so a wide table gets short ones."""
    scan = register_io_source(lambda *_pushed_down: iter(batches), schema=schema)
    scan.sink_parquet(file, row_group_size=3 * batch_records(len(schema)), metadata=metadata)
