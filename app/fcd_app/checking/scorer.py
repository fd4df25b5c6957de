"""The services' stages back to back, and what an engine does with them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

import polars as pl

from fcd.progress import Progress, silent
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches, ScoredBatch, score_all
from fcd.scoring.tally import Tally
from fcd.tables.table import Shape, Table
from fcd.writers.target import Writer
from fcd_110 import decode, encode, examine
from fcd_130 import measure_accuracy
from fcd_140 import measure_completeness

STAGES = (measure_completeness, measure_accuracy)


class Scorer:
    def __init__(self, plan: Plan, shape: Shape) -> None:
        self.plan, self.shape = plan, encode(plan, shape)
        self._senders_program, self.gaps = examine(plan, shape)
        self.program = self._senders_program
        if plan.receiver:
            self.program = Program(plan, self.shape, for_receiver=True)
        self.decoding = decode(self.program)

    def score(self, batch: pl.DataFrame, broken: Mapping[str, str]) -> ScoredBatch:
        return self.decoded(ScoredBatch.of(self.program, batch, STAGES, broken))

    def decoded(self, batch: ScoredBatch) -> ScoredBatch:
        senders = self._senders_program if self.plan.receiver else None
        return replace(batch, senders_program=senders, decoded=self.decoding.values)


class Engine(Protocol):
    """It has one table's records."""

    name: str

    def score(
        self, scorer: Scorer, now: datetime, writers: Sequence[Writer], broken: Mapping[str, str]
    ) -> Tally:
        """Hand every batch to the writers. `broken` dataset limits quarantine every record."""


class LocalEngine:
    name = "local"

    def __init__(self, table: Table, progress: Progress = silent) -> None:
        self._table, self._progress = table, progress
        self._batches: Batches | None = None

    def score(
        self, scorer: Scorer, now: datetime, writers: Sequence[Writer], broken: Mapping[str, str]
    ) -> Tally:
        # Kept, with its first pass, in case the records are scored again.
        self._batches = self._batches or Batches(scorer.program, self._table, now, self._progress)

        def take(batch: ScoredBatch) -> None:
            decoded = scorer.decoded(batch)
            for writer in writers:
                writer.write(decoded)

        return score_all(self._batches, STAGES, take, broken)
