"""`passed.csv` and `quarantined.csv` are for programs, so only formulas are guarded."""

import polars as pl

from fcd.scoring.changes import NO_CHANGES
from fcd.scoring.findings import NO_FINDINGS
from fcd.tables.table import ACCURACY, COMPLETENESS, FINDINGS
from fcd.values.formulas import is_held_for_one, with_guard
from fcd.values.spreadsheets import write_for_spreadsheets
from fcd.writers.target import VERDICTS, ResultBatch, Target, Writer


class ResultWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._target = target
        self._files = {verdict: target.folder.open(f"{verdict}.csv") for verdict in VERDICTS}
        self._write(target.no_records(), include_header=True)

    def write(self, batch: ResultBatch) -> None:
        self._write(batch.records, include_header=False)

    def _write(self, records: pl.DataFrame, *, include_header: bool) -> None:
        # Decimals are written several times as fast as floats with a precision.
        levels = pl.col(COMPLETENESS, ACCURACY).cast(pl.Decimal(5, 2))
        findings = pl.when(pl.col(FINDINGS) != "").then(FINDINGS)  # else Polars writes ""
        printable = records.with_columns(levels, findings)
        for verdict, rows in self._target.split(printable, flat=True).items():
            if verdict == "quarantined" and (is_held := is_held_for_one(rows["dq_findings"])).any():
                rows = rows.with_columns(
                    with_guard(c, is_held) for c in rows if c.dtype == pl.String
                )
            if include_header:
                rows.columns = with_guard(pl.Series(rows.columns)).to_list()
            rows.write_csv(self._files[verdict], include_header=include_header, batch_size=2**15)


class FindingsWriter(Writer):
    """`findings.csv` is the list for a supplier, who will open it in a spreadsheet."""

    def __init__(self, target: Target) -> None:
        self._file = target.folder.open("findings.csv")
        write_for_spreadsheets(NO_FINDINGS, self._file, is_first=True)

    def write(self, batch: ResultBatch) -> None:
        write_for_spreadsheets(batch.senders_findings, self._file, is_first=False)


class ChangesWriter(Writer):
    """`changes.csv` has a row for each cell that cleaning has changed."""

    def __init__(self, target: Target) -> None:
        self._file = target.folder.open("changes.csv")
        write_for_spreadsheets(NO_CHANGES, self._file, is_first=True)

    def write(self, batch: ResultBatch) -> None:
        write_for_spreadsheets(batch.changes, self._file, is_first=False)
