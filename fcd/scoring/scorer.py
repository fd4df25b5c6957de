"""The stages run over a table batch by batch, so memory does not grow with the table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial

import polars as pl

from fcd.parallel import in_parallel, one_behind
from fcd.progress import Progress, silent, tracked
from fcd.scoring import groups
from fcd.scoring.changes import changes_in, with_levels_as_sent, with_tidy_marks
from fcd.scoring.findings import all_findings, findings_of, worded
from fcd.scoring.judge import judge
from fcd.scoring.outputs import by_verdict, values_of
from fcd.scoring.program import Program
from fcd.scoring.repairable import failing_sample
from fcd.scoring.rulings import NO_RULINGS, with_rulings
from fcd.scoring.tally import EXAMPLES_PER_CHECK, Tally, tally_of
from fcd.tables.table import (
    ACCURACY,
    CLOCK,
    COMPLETENESS,
    FINDINGS,
    OFFSET,
    PASSED,
    RECORD,
    ROW,
    SURPLUS,
    Table,
)
from fcd.values.dates import MOMENT

_WORTH_A_TEST = 2000

Stage = Callable[[Program, pl.LazyFrame], pl.LazyFrame]
"""A stage appends the outcomes of one measurer's checks and its levels, and does no I/O."""


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    program: Program
    frame: pl.DataFrame
    """The frame has every working column."""
    tally: Tally
    broken: Mapping[str, str] = field(default_factory=dict)
    senders_program: Program | None = None
    """This words the reasons for the sender, where `program` words them for the receiver."""
    decoded: Mapping[str, pl.Expr] = field(default_factory=dict)
    """The values of these columns differ in the receiver's copy."""

    @classmethod
    def of(
        cls,
        program: Program,
        batch: pl.DataFrame,
        stages: Sequence[Stage],
        broken: Mapping[str, str],
    ) -> "ScoredBatch":
        """Run the stages that the batch has not been through, and judge it."""

        def build(frame: pl.LazyFrame) -> pl.LazyFrame:
            for stage in stages:
                frame = stage(program, frame)
            return judge(program, frame, list(broken))

        scored = program.run(("judge", *stages, *broken), build, with_tidy_marks(program, batch))
        scored = with_levels_as_sent(program, scored, stages)
        return cls(program, scored, tally_of(program, program.records_in(scored)), broken)

    @cached_property
    def records(self) -> pl.DataFrame:
        """Give the output columns, the rounded levels, the verdict and the findings."""
        is_tidy = self.frame.height > _WORTH_A_TEST and _are_originals(self.program, self.frame)
        build = partial(_records, self.program, self.decoded, is_tidy)
        return self.program.run(("records", is_tidy, *self.decoded), build, self.frame)

    @cached_property
    def findings(self) -> pl.DataFrame:
        return worded(self.findings_for(self.program))

    @property
    def changes(self) -> pl.DataFrame:
        """List the cells that cleaning has changed, in the sender's terms."""
        return changes_in(self.senders_program or self.program, self.frame)

    def keep_failing_sample(self) -> None:
        """Put into the tally the records that show how much cleaning would mend."""
        if any(map(self.tally.failed, self.program.checks)):
            self.tally.failing_samples.append(failing_sample(self.program, self.frame))

    @property
    def senders_findings(self) -> pl.DataFrame:
        program = self.senders_program
        return worded(self.findings_for(program)) if program else self.findings

    def findings_for(self, reader: Program) -> pl.DataFrame:
        """Give the findings as data, with their reasons in that program's terms."""
        failing = list(filter(self.tally.failed, reader.checks))
        return all_findings(reader, self.frame, failing, self.broken)


def _are_originals(program: Program, frame: pl.DataFrame) -> bool:
    """Tell whether the checks saw every value as it was sent, as far as that shows at a glance."""

    def build(records: pl.LazyFrame) -> pl.LazyFrame:
        tests = (each.is_original for each in program.outputs)
        all_hold = pl.all_horizontal(True, *(test for test in tests if test is not None))
        return program.steps.select(records, {"all": all_hold})

    return bool(program.run("originals", build, frame).item())


def _records(
    program: Program, decoded: Mapping[str, pl.Expr], is_tidy: bool, frame: pl.LazyFrame
) -> pl.LazyFrame:
    columns = {name: pl.col(name) for name in (RECORD, ROW, PASSED, FINDINGS)}
    columns |= {level: pl.col(level).round(2) for level in (COMPLETENESS, ACCURACY)}
    for output in program.outputs:
        columns |= {key: pl.col(key) for key in output.column.schema}
    changing = (each for each in program.outputs if not is_tidy or each.is_original is None)
    columns |= {each.column.key: each.value for each in program.outputs}
    columns |= by_verdict(values_of(changing) | dict(decoded))
    if program.shape.has_surplus:
        columns[SURPLUS] = pl.col(SURPLUS)
    return program.steps.select(frame, columns)


@dataclass
class Batches:
    """The batches bring the stages a table with its clock, rulings and first pass's hints."""

    program: Program
    table: Table
    now: datetime
    progress: Progress = silent
    messages: Sequence[tuple[datetime, int]] = ()
    """A batch of several small messages has here each one's clock and count of records."""
    rulings: pl.DataFrame = field(default_factory=lambda: NO_RULINGS)
    is_compared: bool = False
    """The records have met their batch already, and the rulings hold what came of it."""
    suggested: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """This lays the suggestions that were asked for over a cleaned batch."""

    def plain(self, keys: set[str] | None = None, task: str = "Checking") -> Iterator[pl.DataFrame]:
        """Yield the batches without the first pass."""
        ruled = self.uncleaned(keys, task)
        return in_parallel(self._cleaned, ruled, ahead=1) if self.program.cleaner else ruled

    def uncleaned(
        self, keys: set[str] | None = None, task: str = "Checking"
    ) -> Iterator[pl.DataFrame]:
        """Yield the batches with their rulings and clock, and all that cleaning would read."""
        read = self.table.batches(self.program.columns_for(keys))
        return map(self._ruled, tracked(read, self.table.part_count, task, self.progress))

    def _ruled(self, batch: pl.DataFrame) -> pl.DataFrame:
        ruled = with_rulings(batch, self.rulings)
        return ruled.hstack(self._by_message()) if self.messages else with_clock(ruled, self.now)

    def _cleaned(self, batch: pl.DataFrame) -> pl.DataFrame:
        batch = self.program.cleaned(batch)
        if self.suggested is None:
            return batch
        return self.program.cleaned(self.suggested(batch))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        failures = self._group_failures
        return (groups.with_failures(batch, failures) for batch in self.plain())

    def _by_message(self) -> list[pl.Series]:
        clocks: list[int] = []
        offsets: list[int] = []
        for clock, records in self.messages:
            offsets += [len(offsets)] * records
            clocks += [_microseconds(clock)] * records
        return [_clocks(clocks), pl.Series(OFFSET, offsets, pl.Int64)]

    @cached_property
    def _group_failures(self) -> groups.Failures:
        if not groups.groupings_of(self.program):
            return {}
        # The values of one record's repeated term can still contradict each other.
        are_single = self.messages and all(records == 1 for _, records in self.messages)
        has_lists = any(column.repeated for column in self.table.shape.columns)
        if self.is_compared or (are_single and not has_lists):
            return groups.find_failures(self.program, ())
        keys = groups.key_inputs(self.program)
        return groups.find_failures(self.program, self.plain(keys, "Comparing records"))


def with_clock(batch: pl.DataFrame, now: datetime) -> pl.DataFrame:
    return batch.hstack([_clocks([_microseconds(now)]).new_from_index(0, batch.height)])


def _microseconds(clock: datetime) -> int:
    return round(clock.timestamp() * 1e6)


def _clocks(microseconds: list[int]) -> pl.Series:
    return pl.Series(CLOCK, microseconds).cast(MOMENT)


def add_to(total: Tally, scored: ScoredBatch) -> None:
    """Add a batch's counts to the total, and those of its examples that are still wanted."""
    program = scored.program
    total.add(scored.tally)
    wanted = filter(total.wants_examples, filter(scored.tally.failed, program.checks))
    records = program.records_in(scored.frame)
    total.add_examples(findings_of(program, records, wanted, EXAMPLES_PER_CHECK))


def score_all(
    batches: Batches,
    stages: Sequence[Stage],
    take: Callable[[ScoredBatch], None],
    broken: Mapping[str, str],
    *,
    counts_repairable: bool = False,
) -> Tally:
    """Hand every batch to `take`, in order. `broken` dataset limits quarantine every record."""
    program, total = batches.program, Tally()

    def finish(scored: ScoredBatch) -> None:
        add_to(total, scored)
        take(scored)

    def score(batch: pl.DataFrame) -> ScoredBatch:
        scored = ScoredBatch.of(program, batch, stages, broken)
        if counts_repairable:
            scored.keep_failing_sample()
        return scored

    one_behind(finish, in_parallel(score, batches, ahead=1))
    return total
