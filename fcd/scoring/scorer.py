"""Runs the stages over a table, batch by batch, in flat memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import polars as pl

from fcd.parallel import in_parallel
from fcd.progress import Progress, silent, tracked
from fcd.scoring import groups
from fcd.scoring.findings import all_findings, findings_of
from fcd.scoring.judge import judge
from fcd.scoring.program import Program
from fcd.scoring.tally import EXAMPLES_PER_CHECK, Tally, tally_of
from fcd.tables.engine import evaluate
from fcd.tables.table import (
    ACCURACY,
    CLOCK,
    COMPLETENESS,
    FINDINGS,
    PASSED,
    RECORD,
    ROW,
    SURPLUS,
    Table,
)
from fcd.values.dates import MOMENT

Stage = Callable[[Program, pl.LazyFrame], pl.LazyFrame]
"""A measurer's core: it appends the outcomes of its checks and its levels, and does no I/O."""


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    program: Program
    frame: pl.DataFrame
    """With every working column."""
    tally: Tally
    broken: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def records(self) -> pl.DataFrame:
        """The output columns, with levels rounded to two decimals, verdict and findings."""
        columns = {name: pl.col(name) for name in (RECORD, ROW, PASSED, FINDINGS)}
        columns |= {level: pl.col(level).round(2) for level in (COMPLETENESS, ACCURACY)}
        for output in self.program.outputs:
            columns |= {key: pl.col(key) for key in output.column.schema}
            columns[output.column.key] = output.value
        if self.program.shape.has_surplus:
            columns[SURPLUS] = pl.col(SURPLUS)
        ready = self.program.steps.provide(self.frame.lazy(), columns.values())
        return ready.select(**columns).pipe(evaluate)

    @cached_property
    def findings(self) -> pl.DataFrame:
        failing = filter(self.tally.failed, self.program.checks)
        return all_findings(self.program, self.frame, failing, self.broken)


@dataclass
class Scorer:
    program: Program
    table: Table
    stages: Sequence[Stage]
    now: datetime
    progress: Progress = silent

    def run(
        self, take: Callable[[ScoredBatch], None], broken: Mapping[str, str] | None = None
    ) -> Tally:
        """Hand every batch to `take`, in order. `broken` dataset limits quarantine them all."""
        failures, total = self._group_failures, Tally()

        def score(batch: pl.DataFrame) -> ScoredBatch:
            return self._score(groups.with_failures(batch, failures), broken or {})

        for scored in in_parallel(score, self._batches("Checking")):
            self._add_examples(scored, total)
            total.add(scored.tally)
            take(scored)
        return total

    @cached_property
    def _group_failures(self) -> groups.Failures:
        if not groups.groupings_of(self.program):
            return {}
        batches = self._batches("Comparing records", groups.key_inputs(self.program))
        return groups.find_failures(self.program, batches)

    def _batches(self, task: str, keys: set[str] | None = None) -> Iterator[pl.DataFrame]:
        clock = pl.lit(self.now, MOMENT).alias(CLOCK)
        for batch in tracked(self.table.batches(keys), self.table.part_count, task, self.progress):
            yield batch.with_columns(clock)

    def _score(self, batch: pl.DataFrame, broken: Mapping[str, str]) -> ScoredBatch:
        frame = batch.lazy()
        for stage in self.stages:
            frame = stage(self.program, frame)
        scored = judge(self.program, frame, list(broken)).pipe(evaluate)
        return ScoredBatch(self.program, scored, tally_of(self.program, scored), broken)

    def _add_examples(self, scored: ScoredBatch, total: Tally) -> None:
        wanted = [
            c for c in self.program.checks if scored.tally.failed(c) and total.wants_examples(c)
        ]
        if wanted:
            for finding in findings_of(
                self.program, scored.frame, wanted, EXAMPLES_PER_CHECK
            ).to_dicts():
                scored.tally.examples.setdefault(finding["check"], []).append(finding)
