"""An engine hands a table's batches to the services' stages, which run back to back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

import polars as pl

from fcd.errors import NOWHERE, FcdError, suggest
from fcd.progress import Progress, silent
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS
from fcd.scoring.scorer import Batches, ScoredBatch, score_all
from fcd.scoring.tally import Tally
from fcd.scoring.weights import Weights
from fcd.tables.table import Shape, Table
from fcd.values.text import name_key
from fcd.writers.target import SplitBy, Writer
from fcd_110 import decode, encode, examine
from fcd_110.coding import Decoding
from fcd_130 import measure_accuracy
from fcd_140 import measure_completeness

STAGES = (measure_completeness, measure_accuracy)


class StageRunner:
    def __init__(
        self, plan: Plan, shape: Shape, *, for_sender: bool = False, counts_repairable: bool = False
    ) -> None:
        """With `for_sender`, the result stays in the sender's terms whoever receives it."""
        self.counts_repairable = counts_repairable and not plan.cleans
        self.plan, self.shape = plan, encode(plan, shape)
        self._senders_program, self.gaps = examine(plan, shape)
        self.program = self._senders_program
        if plan.receiver and not for_sender:
            self.program = Program(plan, self.shape, for_receiver=True)
        self.decoding = Decoding(self.program.columns, {}) if for_sender else decode(self.program)

    def score(self, batch: pl.DataFrame, broken: Mapping[str, str]) -> ScoredBatch:
        scored = ScoredBatch.of(self.program, batch, STAGES, broken)
        if self.counts_repairable:
            scored.keep_failing_sample()
        return self.decoded(scored)

    def decoded(self, batch: ScoredBatch) -> ScoredBatch:
        senders = None if self.program is self._senders_program else self._senders_program
        return replace(batch, senders_program=senders, decoded=self.decoding.values)

    def column_to_split(self, name: str) -> SplitBy:
        """Find a column of the result, by its name there or in the input."""
        program = self.program
        columns = {name_key(each.column.name): at for at, each in enumerate(program.outputs)}
        columns |= {name_key(each.name): at for at, each in enumerate(self.decoding.columns)}
        if name_key(name) not in columns:
            known = [column.name for column in self.decoding.columns]
            raise FcdError(f"--split-by: there is no column '{name}'{suggest(name, known)}")
        column = self.decoding.columns[columns[name_key(name)]]
        if column.repeated:
            raise FcdError(f"--split-by: '{name}' is repeated, so a record would have many files")
        derived = [
            side.scope.term(written, NOWHERE)
            for side in program.sides
            for written in side.party.rules.derive
        ]
        own = (term for term in derived if name_key(term.label) == name_key(column.name))
        if column.key in program.sensitive or any(map(program.is_sensitive, own)):
            raise FcdError(f"--split-by: '{name}' is sensitive, and would show in the files' names")
        scored = program.outputs[columns[name_key(name)]].column
        missing = {
            spelling
            for side in program.sides
            for spelling in side.scope.missing_of(side.scope.naming.name_of(scored))
        }
        return SplitBy(column, tuple(sorted(missing)))


class Engine(Protocol):
    """An engine holds one table's records, and scores them."""

    name: str

    def score(
        self,
        scorer: StageRunner,
        now: datetime,
        writers: Sequence[Writer],
        broken: Mapping[str, str],
    ) -> Tally:
        """Hand every batch to the writers. `broken` dataset limits quarantine every record."""


class LocalEngine:
    name = "local"

    def __init__(
        self,
        table: Table,
        progress: Progress = silent,
        rulings: pl.DataFrame = NO_RULINGS,
        *,
        suggests: bool = False,
    ) -> None:
        """With `suggests`, cleaning also makes the likely repairs."""
        self._suggests = suggests
        self._table, self._progress, self._rulings = table, progress, rulings
        self._batches: Batches | None = None

    def score(
        self,
        scorer: StageRunner,
        now: datetime,
        writers: Sequence[Writer],
        broken: Mapping[str, str],
    ) -> Tally:
        # Kept, with its first pass, in case the records are scored again.
        self._batches = self._batches or self._new_batches(scorer.program, now)

        def take(batch: ScoredBatch) -> None:
            decoded = scorer.decoded(batch)
            for writer in writers:
                writer.write(decoded)

        counts = scorer.counts_repairable
        return score_all(self._batches, STAGES, take, broken, counts_repairable=counts)

    def _new_batches(self, program: Program, now: datetime) -> Batches:
        table = Weights(program, self._table).table
        batches = Batches(program, table, now, self._progress, rulings=self._rulings)
        if self._suggests and program.cleaner:
            from fcd.cleaning.suggestions import TableSuggestions

            suggestions = TableSuggestions(program.cleaner)
            suggestions.find(batches.plain(suggestions.inputs, "Looking for likely values"))
            batches.suggested = suggestions
        return batches
