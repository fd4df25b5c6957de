"""`Removals` finds the keys of the records that a checked file deletes."""

from datetime import datetime
from functools import cached_property

import polars as pl

from fcd.errors import InputError, Place
from fcd.report.model import Report
from fcd.scoring.outputs import if_passed, values_of
from fcd.scoring.scorer import with_clock
from fcd.tables.table import RECORD, ROW, Column, Deletions
from fcd.values.identifiers import ValueFormat
from fcd.values.text import as_json_array, cleaned
from fcd.writers.target import ResultBatch
from fcd_app.checking.engines import StageRunner

_HAS_KEY, _PRECEDING, _KEY = "has key", "preceding", "key"


class Removals:
    """The deleted keys are gathered as by a writer, since a later record takes a deletion back.

    Where the rules name no key, a deletion goes by all that its row holds.
    """

    def __init__(self, scorer: StageRunner, deletions: Deletions, now: datetime, file: str) -> None:
        program, decoding = scorer.program, scorer.decoding
        named = list(zip(program.outputs, decoding.columns, strict=True))
        if program.key:
            named = [
                (output, column)
                for term in dict.fromkeys(program.key)
                for output, column in named
                if output.value.meta.eq(term.original)
            ]
        delivered = if_passed(values_of(program.outputs) | dict(decoding.values))
        values = {each.key: delivered[each.key] for _, each in named}
        self._formats = [term.format for term in dict.fromkeys(program.key) if not term.is_absent]
        values[ROW] = pl.col(ROW)
        values[_HAS_KEY] = pl.any_horizontal(not program.key, *(t.present for t in program.key))

        def build(frame: pl.LazyFrame) -> pl.LazyFrame:
            return program.steps.select(frame, values)

        batches = (program.cleaned(with_clock(batch, now)) for batch in deletions.batches())
        rows = pl.concat(program.run("removals", build, batch) for batch in batches)
        if len(nameless := rows[ROW].filter(~rows[_HAS_KEY])):
            terms = " + ".join(term.label for term in program.key)
            raise InputError(f"a deletion needs its key, {terms}", Place(file, nameless[0]))
        self._is_keyed = bool(program.key)
        self._columns = [each for _, each in named if self._is_keyed or rows[each.key].count()]
        self._rows = rows.with_columns(deletions.preceding.alias(_PRECEDING))
        if self._is_keyed:
            self._rows = self._rows.with_columns(self._key).unique(
                _KEY, keep="last", maintain_order=True
            )

    def write(self, batch: ResultBatch) -> None:
        if self._is_keyed:
            last = batch.records.select(self._key, RECORD).group_by(_KEY).max()
            rows = self._rows.join(last, _KEY, "left", maintain_order="left")
            self._rows = rows.filter(pl.col(RECORD).fill_null(0) <= pl.col(_PRECEDING)).drop(RECORD)

    def finish(self, _report: Report) -> None:
        """Do nothing: the keys are asked for when all writers have had the records."""

    def keys(self, report: Report) -> pl.DataFrame:
        """Give the removed keys under their terms' names. A held data set removes nothing."""
        rows = self._rows.clear() if report["dataset"] else self._rows
        return pl.DataFrame({column.name: rows[column.key] for column in self._columns})

    def as_csv(self, report: Report) -> bytes:
        flat = {
            each.name: as_json_array(pl.nth(at)) if each.repeated else pl.nth(at)
            for at, each in enumerate(self._columns)
        }
        return (
            self.keys(report)
            .select(value.alias(name) for name, value in flat.items())
            .write_csv()
            .encode()
        )

    @cached_property
    def _key(self) -> pl.Expr:
        """Give each record's key as one text. A quarantined record has it as it was sent."""
        texts = map(_text, self._columns, self._formats)
        return pl.concat_str(texts, separator="\x1f").alias(_KEY)


def _text(column: Column, identifier: ValueFormat | None) -> pl.Expr:
    value = pl.col(column.key)
    text = cleaned(value.list.join(", ") if column.repeated else value).fill_null("")
    return identifier.compact(text) if identifier else text
