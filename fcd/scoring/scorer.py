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
    senders_program: Program | None = None
    """Where `program` words the reasons for the receiver."""
    decoded: Mapping[str, pl.Expr] = field(default_factory=dict)
    """The columns whose values differ in the receiver's copy."""

    @classmethod
    def judged(
        cls, program: Program, measured: pl.LazyFrame, broken: Mapping[str, str]
    ) -> "ScoredBatch":
        scored = evaluate(judge(program, measured, list(broken)))
        return cls(program, scored, tally_of(program, scored), broken)

    @cached_property
    def records(self) -> pl.DataFrame:
        """The output columns, with levels rounded to two decimals, verdict and findings."""
        columns = {name: pl.col(name) for name in (RECORD, ROW, PASSED, FINDINGS)}
        columns |= {level: pl.col(level).round(2) for level in (COMPLETENESS, ACCURACY)}
        for output in self.program.outputs:
            columns |= {key: pl.col(key) for key in output.column.schema}
            columns[output.column.key] = output.value
        columns |= self.decoded
        if self.program.shape.has_surplus:
            columns[SURPLUS] = pl.col(SURPLUS)
        ready = self.program.steps.provide(self.frame.lazy(), columns.values())
        return evaluate(ready.select(**columns))

    @cached_property
    def findings(self) -> pl.DataFrame:
        return self.findings_for(self.program)

    @property
    def senders_findings(self) -> pl.DataFrame:
        return self.findings_for(self.senders_program) if self.senders_program else self.findings

    def findings_for(self, reader: Program) -> pl.DataFrame:
        failing = list(filter(self.tally.failed, reader.checks))
        return all_findings(reader, self.frame, failing, self.broken)


@dataclass
class Batches:
    """A table's batches as stages take them: with the clock, and what the first pass found."""

    program: Program
    table: Table
    now: datetime
    progress: Progress = silent

    def plain(self, keys: set[str] | None = None, task: str = "Checking") -> Iterator[pl.DataFrame]:
        """Without the first pass."""
        clock = pl.lit(self.now, MOMENT).alias(CLOCK)
        for batch in tracked(self.table.batches(keys), self.table.part_count, task, self.progress):
            yield batch.with_columns(clock)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        failures = self._group_failures
        return (groups.with_failures(batch, failures) for batch in self.plain())

    @cached_property
    def _group_failures(self) -> groups.Failures:
        if not groups.groupings_of(self.program):
            return {}
        keys = groups.key_inputs(self.program)
        return groups.find_failures(self.program, self.plain(keys, "Comparing records"))


def score_all(
    batches: Batches,
    stages: Sequence[Stage],
    take: Callable[[ScoredBatch], None],
    broken: Mapping[str, str],
) -> Tally:
    """Hand every batch to `take`, in order. `broken` dataset limits quarantine every record."""
    program, total = batches.program, Tally()

    def score(batch: pl.DataFrame) -> ScoredBatch:
        frame = batch.lazy()
        for stage in stages:
            frame = stage(program, frame)
        return ScoredBatch.judged(program, frame, broken)

    for scored in in_parallel(score, batches):
        total.add(scored.tally)
        wanted = filter(total.wants_examples, filter(scored.tally.failed, program.checks))
        total.add_examples(findings_of(program, scored.frame, wanted, EXAMPLES_PER_CHECK))
        take(scored)
    return total
