"""`findings.csv`: the list to send to a supplier, who will open it in a spreadsheet."""

import polars as pl

from fcd.report.model import Report
from fcd.scoring.findings import SCHEMA
from fcd.values.spreadsheets import write_for_spreadsheets
from fcd.writers.target import ResultBatch, Target


class FindingsWriter:
    def __init__(self, target: Target) -> None:
        self._file = target.folder.open("findings.csv")
        write_for_spreadsheets(pl.DataFrame(schema=SCHEMA), self._file, is_first=True)

    def write(self, batch: ResultBatch) -> None:
        write_for_spreadsheets(batch.senders_findings, self._file, is_first=False)

    def finish(self, _report: Report) -> None:
        """Nothing follows the last row."""
