"""`cleaned.csv` has the input's columns and all its records, in their order."""

import polars as pl

from fcd.errors import count_of
from fcd.report.model import Report
from fcd.scoring.program import Program
from fcd.scoring.scorer import ScoredBatch
from fcd.tables.table import FINDINGS, SURPLUS
from fcd.values.formulas import is_held_for_one, with_guard
from fcd.values.text import as_json_array
from fcd.writers.same_format import CleanedRecords, Original, write_same_format
from fcd.writers.target import ResultBatch, Target, Writer


def cleaned_records(program: Program, frame: pl.DataFrame) -> pl.DataFrame:
    """Give a cleaned batch under the input's names. A row's surplus cells come last."""
    named = {column.name: frame[column.key] for column in program.shape.columns}
    return pl.DataFrame(named | ({"dq_surplus": frame[SURPLUS]} if SURPLUS in frame else {}))


class CleanedWriter(Writer):
    def __init__(self, target: Target, program: Program, like: Original | None = None) -> None:
        """With `like`, the records are also written in the format of that input."""
        shape, self._folder = program.shape, target.folder
        self._kept = like and CleanedRecords(like, shape.columns, shape.has_surplus)
        self._file, self._program, self._formulas = target.folder.open("cleaned.csv"), program, 0
        names = cleaned_records(program, pl.DataFrame(schema=program.shape.schema)).columns
        header = with_guard(pl.Series(names, dtype=pl.String))
        pl.DataFrame(schema=dict.fromkeys(header, pl.String)).write_csv(self._file)

    def write(self, batch: ResultBatch) -> None:
        assert isinstance(batch, ScoredBatch)  # only the local engine keeps the values unchecked
        if self._kept:
            self._kept.add(batch.frame)
        rows = cleaned_records(self._program, batch.frame)
        lists = [at for at, each in enumerate(rows) if isinstance(each.dtype, pl.List)]
        rows = rows.with_columns(as_json_array(pl.nth(at)).alias(rows.columns[at]) for at in lists)
        if (is_held := is_held_for_one(batch.frame[FINDINGS])).any():
            rows = rows.with_columns(with_guard(column, is_held) for column in rows)
            self._formulas += int(is_held.sum())
        rows.write_csv(self._file, include_header=False, batch_size=2**15)

    def finish(self, report: Report) -> None:
        if self._formulas:
            records = count_of(self._formulas, "record")
            report["warnings"].append(f"cleaned.csv has a quote before formulas in {records}")
        if self._kept:
            report["warnings"] += write_same_format(self._kept, self._folder)
