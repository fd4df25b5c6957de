"""Results on HDFS are a Parquet file for each batch, which any executor can write."""

import io
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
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
_PART = re.compile(r"part-[0-9]{12}\.parquet")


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
        _write_part(self.writing, self.staging / folder, first, rows)


@dataclass(frozen=True)
class TableParts:
    """Each table is a folder of numbered parts, which has the name of its file but no suffix."""

    staging: HdfsPath
    writing: BackgroundWriter

    def __call__(self, name: str, rows: pl.DataFrame, number: int = 0) -> None:
        _write_part(self.writing, self._folder(name), number, rows)

    def write_part(self, number: int, tables: Mapping[str, pl.DataFrame]) -> None:
        with self.writing:
            for name, rows in tables.items():
                self(name, rows, number)

    def complete(self, empty: Mapping[str, pl.DataFrame]) -> None:
        """Give each table that has no part one that tells its columns."""
        self.write_part(0, {n: rows for n, rows in empty.items() if not self._folder(n).exists()})

    def _folder(self, name: str) -> HdfsPath:
        return self.staging / PurePath(name).stem


def _write_part(
    writing: BackgroundWriter, folder: HdfsPath, number: int, rows: pl.DataFrame
) -> None:
    encoded = io.BytesIO()
    rows.write_parquet(encoded, compression="snappy")
    writing.write(folder / f"part-{number:012}.parquet", encoded.getvalue())


class _StagedFolder(ABC):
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

    @abstractmethod
    def _not_ours(self) -> Iterable[str]:
        """Name what a run may write, and no earlier run has."""

    def _refuse_others_folders(self) -> None:
        for name in self._not_ours():
            if (self.path / name).exists():
                cause = "this is no earlier result, and would be replaced; name another folder"
                raise OutputError(cause, Place(str(self.path / name)))


class HdfsFolder(_StagedFolder):
    """The folder takes a check's results, which its report lists."""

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

    def _not_ours(self) -> Iterable[str]:
        ours = listed_in(self.path, _FOLDERS)
        return (name for name in _FOLDERS if name not in ours)


class HdfsTables(_StagedFolder):
    """The folder takes the same tables in every run, and files beside them."""

    def __init__(self, path: HdfsPath, tables: Sequence[str]) -> None:
        super().__init__(path)
        self._tables = tables

    def start_writing(self) -> TableParts:
        self._staging = self._scratch / uuid.uuid4().hex
        return TableParts(self._staging, self._writing)

    def publish_with(self, files: Mapping[str, bytes]) -> None:
        self._writing.wait()
        for name, content in files.items():
            (self._staging / name).write_whole(content)
        self.path.mkdir()
        new = [*self._tables, *files]
        old = [name for name in new if (self.path / name).exists()]
        swap(self.path, old=old, aside=self._scratch, new=new, staging=self._staging)

    def _not_ours(self) -> Iterable[str]:
        return (name for name in self._tables if not _holds_only_parts(self.path / name))


def _holds_only_parts(folder: HdfsPath) -> bool:
    return folder.is_dir() and all(_PART.fullmatch(each.name) for each in folder.iterdir())
