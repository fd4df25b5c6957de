"""Results on HDFS are a Parquet file for each batch, which any executor can write."""

import io
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import polars as pl

from fcd.errors import OutputError, Place
from fcd.files.hdfs import BackgroundWriter, HdfsPath
from fcd.report.model import Report
from fcd.scoring.changes import NO_CHANGES
from fcd.scoring.findings import NO_FINDINGS
from fcd.tables.table import RECORD, Column
from fcd.writers.folder import REPORT, listed_in, not_written, report_file, swap
from fcd.writers.target import REMOVED, VERDICTS, ResultBatch, by_verdict, no_records

_FINDINGS, _CHANGES = "findings", "changes"
_FOLDERS = (*VERDICTS, _FINDINGS, _CHANGES)


@dataclass(frozen=True)
class PartWriter:
    """Each batch is a part that is named by its first record, so writing it again is harmless."""

    staging: HdfsPath
    no_records: pl.DataFrame
    columns: Sequence[Column]
    with_findings: bool
    with_changes: bool
    writing: BackgroundWriter

    def write(self, batch: ResultBatch) -> None:
        records = batch.records
        parts = by_verdict(records, self.columns)
        parts |= {_FINDINGS: batch.senders_findings} if self.with_findings else {}
        parts |= {_CHANGES: batch.changes} if self.with_changes else {}
        for folder, rows in parts.items():
            if not rows.is_empty():
                self._write(folder, records[RECORD][0], rows)

    def finish(self, _report: Report) -> None:
        """Wait for the parts, and give each empty folder one that tells its columns."""
        self.writing.wait()
        empty = by_verdict(self.no_records, self.columns)
        empty |= {_FINDINGS: NO_FINDINGS} if self.with_findings else {}
        empty |= {_CHANGES: NO_CHANGES} if self.with_changes else {}
        for folder, rows in empty.items():
            if not (self.staging / folder).exists():
                self._write(folder, 0, rows)
        self.writing.wait()

    def _write(self, folder: str, first: int, rows: pl.DataFrame) -> None:
        encoded = io.BytesIO()
        rows.write_parquet(encoded, compression="snappy")
        path = self.staging / folder / f"part-{first:012}.parquet"
        self.writing.write(path, encoded.getvalue())


class HdfsFolder:
    """An HDFS folder gets all of a run's files or none, as an `OutputFolder` does."""

    def __init__(self, path: HdfsPath) -> None:
        self.path, self._writing = path, BackgroundWriter()

    def __enter__(self) -> Self:
        try:
            nearest = self.path if self.path.is_dir() else self.path.parent
            self._scratch = nearest / f".fcd-partial-{uuid.uuid4().hex}"
            self._refuse_others_folders()
            self._scratch.mkdir()
        except OSError as error:
            raise not_written(error, self.path) from error
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with suppress(OSError), self._writing:
            pass  # so that nothing is written after the removal
        with suppress(OSError):
            self._scratch.remove()
        if isinstance(error, OSError):
            raise not_written(error, self.path) from error

    def start_writing(
        self,
        columns: Sequence[Column],
        *,
        has_surplus: bool,
        with_findings: bool,
        with_changes: bool,
    ) -> PartWriter:
        """Start an attempt, which writes a folder of its own."""
        self._staging = self._scratch / uuid.uuid4().hex
        empty = no_records(columns, has_surplus=has_surplus)
        return PartWriter(self._staging, empty, columns, with_findings, with_changes, self._writing)

    def publish_with(self, report: Report, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            (self._staging / name).write_whole(content)
        written = sorted(entry.name for entry in self._staging.iterdir())
        (self._staging / REPORT).write_whole(report_file(report, written))
        self.path.mkdir()
        new = [*written, REPORT]
        names = dict.fromkeys([*new, *listed_in(self.path, (*_FOLDERS, REMOVED))])
        old = [name for name in names if (self.path / name).exists()]
        swap(self.path, old=old, aside=self._scratch, new=new, staging=self._staging)

    def _refuse_others_folders(self) -> None:
        ours = listed_in(self.path, _FOLDERS)
        for name in _FOLDERS:
            if name not in ours and (self.path / name).exists():
                cause = "this is no earlier result, and would be replaced; name another folder"
                raise OutputError(cause, Place(str(self.path / name)))
