"""A result can be fetched as any of the files that `fcd check` writes."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from fcd.errors import NotFoundError, suggest
from fcd.report.page import render_page
from fcd.tables.table import PASSED
from fcd.values.text import as_json_array
from fcd.writers import writer_for
from fcd.writers.csv_files import ChangesWriter, FindingsWriter
from fcd.writers.parquet_files import write_parquet
from fcd.writers.target import VERDICTS, Target, Writer
from fcd_manager.delivery.party_results import PartyResult
from fcd_runtime.attempts import ATTEMPTS

WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_TYPES = {
    "csv": "text/csv",
    "xml": "application/xml",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": WORKBOOK,
}
TABLE_TYPES = {name: kind for name, kind in _TYPES.items() if name != "xml"}
_KEYS = ("removed", "stale")
MEDIA_TYPES = {
    **{f"{stem}.{suffix}": kind for stem in VERDICTS for suffix, kind in _TYPES.items()},
    "findings.xlsx": WORKBOOK,
    **{f"{stem}.{suffix}": kind for stem in _KEYS for suffix, kind in TABLE_TYPES.items()},
    "result.xml": "application/xml",
    "findings.csv": "text/csv",
    "changes.csv": "text/csv",
    "report.json": "application/json",
    "report.html": "text/html",
}


@dataclass
class _OneFile:
    """This folder keeps only one of the files that a writer opens."""

    name: str
    file: IO[bytes]
    others: ExitStack

    def open(self, name: str) -> IO[bytes]:
        if name == self.name:
            return self.file
        return self.others.enter_context(Path(os.devnull).open("wb"))


def in_temporary_file(write: Callable[[IO[bytes]], object]) -> IO[bytes]:
    """Write into a temporary file, which is removed when the caller closes it."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        write(file)
        file.flush()
    except BaseException:
        file.close()
        raise
    return file


def write_file(result: PartyResult, name: str, file: IO[bytes]) -> None:
    if name not in MEDIA_TYPES:
        raise NotFoundError(f"a result has no file '{name}'{suggest(name, MEDIA_TYPES)}")
    with ATTEMPTS.at(name, [result.message.id]):
        _write_file(result, name, file)


def _write_file(result: PartyResult, name: str, file: IO[bytes]) -> None:
    stem, suffix = name.split(".")
    if stem in _KEYS:
        keys = result.keys(stem)
        write_table(keys.clear(), [keys], stem, suffix, file)
        return
    report = result.report()
    if stem == "report":
        text = render_page(report) if suffix == "html" else json.dumps(report, indent=2) + "\n"
        file.write(text.encode())
        return
    with ExitStack() as others:
        folder, wording = _OneFile(name, file, others), result.party_layout.wording
        has_surplus = result.party_layout.layout.has_surplus
        head = result.head(removed=None, stale=None) if stem != "result" else result.head()
        target = Target(folder, wording.columns, has_surplus, head, wording.organization)
        writer = _writer_of(stem, suffix, target)
        for batch in result.batches():
            if stem in VERDICTS:
                wanted = batch.records.filter(pl.col(PASSED) == (stem == "passed"))
                batch = replace(batch, records=wanted)
            writer.write(batch)
        writer.finish(report)


def write_table(
    none: pl.DataFrame, batches: Iterable[pl.DataFrame], title: str, suffix: str, file: IO[bytes]
) -> None:
    """Write frames with the terms of `none`. Where a format has no lists, they are JSON arrays."""
    lists = [n for n, column in enumerate(none) if isinstance(column.dtype, pl.List)]
    as_text = [as_json_array(pl.nth(n)).alias(none.columns[n]) for n in lists]
    if suffix == "parquet":
        write_parquet(batches, none.schema, file)
    elif suffix == "jsonl":
        for batch in batches:
            batch.write_ndjson(file)
    elif suffix == "xlsx":
        from fcd.writers.workbook import TextSheet, write_workbook

        sheet = TextSheet(title, none.columns)
        for batch in batches:
            sheet.add(batch.with_columns(as_text))
        write_workbook(file, [sheet])
    elif none.width:
        for number, batch in enumerate(chain([none], batches)):
            batch.with_columns(as_text).write_csv(file, include_header=not number)


def _writer_of(stem: str, suffix: str, target: Target) -> Writer:
    if suffix == "xlsx":
        from fcd.writers.xlsx_files import ResultWriter

        return ResultWriter(target, wanted=[stem])
    if stem == "changes":
        return ChangesWriter(target)
    if stem == "findings":
        return FindingsWriter(target)
    return writer_for("iso29002" if stem in VERDICTS and suffix == "xml" else suffix)(target)
