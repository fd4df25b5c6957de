"""A writer is made with a `Target`, is given each batch, and finishes with the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Protocol

import polars as pl

from fcd.messages.model import Message
from fcd.report.model import Report
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS, PASSED, RECORD, SURPLUS, Column
from fcd.values.text import as_json_array

VERDICTS = ("passed", "quarantined")
REMOVED = "removed.csv"


class Folder(Protocol):
    def open(self, name: str) -> IO[bytes]: ...


class ResultBatch(Protocol):
    """A batch holds scored records, which are fresh or come from storage."""

    @property
    def records(self) -> pl.DataFrame: ...

    @property
    def findings(self) -> pl.DataFrame: ...

    @property
    def senders_findings(self) -> pl.DataFrame: ...

    @property
    def changes(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class SplitBy:
    column: Column
    missing: tuple[str, ...]
    """The rules give the column these spellings of "no value"."""


@dataclass(frozen=True)
class Target:
    """A target tells a writer where to write, and which columns the result has."""

    folder: Folder
    columns: Sequence[Column]
    has_surplus: bool
    message: Message
    """This is the RES, before its levels are known."""
    organization: str | None = None
    split_by: SplitBy | None = None
    """A workbook is also written for each of this column's values."""
    removed: Callable[[Report], pl.DataFrame] | None = None
    """This gives the RES's removed keys, where only the last record settles them."""

    def split(self, records: pl.DataFrame, *, flat: bool = False) -> dict[str, pl.DataFrame]:
        return by_verdict(records, self.columns, flat=flat)

    def no_records(self) -> pl.DataFrame:
        return no_records(self.columns, has_surplus=self.has_surplus)


class Writer(Protocol):
    def write(self, batch: ResultBatch) -> None: ...

    def finish(self, report: Report) -> None:
        """Write what follows the last batch, if the format has anything there."""
        return


def no_records(columns: Sequence[Column], *, has_surplus: bool) -> pl.DataFrame:
    """Give an empty batch of scored records."""
    schema = {key: dtype for column in columns for key, dtype in column.schema.items()}
    schema |= {RECORD: pl.Int64(), COMPLETENESS: pl.Float64(), ACCURACY: pl.Float64()}
    schema |= {PASSED: pl.Boolean(), FINDINGS: pl.String()}
    return pl.DataFrame(schema=schema | ({SURPLUS: pl.String()} if has_surplus else {}))


def by_verdict(
    records: pl.DataFrame, columns: Sequence[Column], *, flat: bool = False
) -> dict[str, pl.DataFrame]:
    """Split the records into passed and quarantined, under the names that users see."""
    named, passed = tagged(records, columns, flat=flat), records[PASSED]
    return dict(zip(VERDICTS, (named.filter(passed), named.filter(~passed)), strict=True))


def tagged(records: pl.DataFrame, columns: Sequence[Column], *, flat: bool = False) -> pl.DataFrame:
    """Give the columns under their names, then FCD's own. `flat` makes each list a JSON array."""
    if flat:
        lists = [column.key for column in columns if column.repeated]
        records = records.with_columns(as_json_array(pl.col(key)).alias(key) for key in lists)
    named = [records[column.key].alias(column.name) for column in columns]
    for tag in (RECORD, COMPLETENESS, ACCURACY, FINDINGS, SURPLUS):
        if tag in records.columns:
            named.append(records[tag].alias(f"dq_{tag}"))
    return pl.DataFrame(named)
