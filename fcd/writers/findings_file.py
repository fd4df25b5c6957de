"""`findings.csv`: the list to send to a supplier, who will open it in a spreadsheet."""

import polars as pl

from fcd.report.model import Report
from fcd.scoring.findings import SCHEMA
from fcd.scoring.scorer import ScoredBatch
from fcd.writers.target import Target

# `-5` and `+34 926 295` call nothing, and stay as they are.
_FORMULA = r"^\s*(?:[=@]|[+-](?s:.)*[\p{L}|!])"


class FindingsWriter:
    def __init__(self, target: Target) -> None:
        self._file = target.folder.open("findings.csv")
        # Without the byte order mark, Excel takes the file for Windows-1252.
        pl.DataFrame(schema=SCHEMA).write_csv(self._file, include_bom=True)

    def write(self, batch: ScoredBatch) -> None:
        texts = [name for name, dtype in SCHEMA.items() if dtype == pl.String]
        harmless = batch.findings.with_columns(map(_never_a_formula, texts))
        harmless.write_csv(self._file, include_header=False)

    def finish(self, _report: Report) -> None:
        """Nothing follows the last row."""


def _never_a_formula(name: str) -> pl.Expr:
    text = pl.col(name)
    return pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text).alias(name)
