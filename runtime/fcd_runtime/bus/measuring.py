"""A measuring service adds the outcomes of its checks, and its levels, to the envelope."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from fcd.checks.kind import Dimension
from fcd.errors import FcdError
from fcd.option_values import SPARK
from fcd.parallel import in_parallel
from fcd.scoring.changes import AS_SENT, with_levels_as_sent
from fcd.scoring.check import Check
from fcd.scoring.program import Program
from fcd.scoring.scorer import Stage
from fcd.spark.session import explained, session
from fcd.tables.queries import select_columns
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.service import PayloadStore, Service


@dataclass(frozen=True)
class Measurer:
    name: str
    stage: Stage
    dimensions: Sequence[Dimension]
    also_kept: Callable[[Program], Iterable[str]]

    def local_service(self, store: PayloadStore) -> Service:
        def work(envelope: Envelope) -> Envelope:
            program, batches = store.program(envelope), store.batches(envelope)
            given = batches if self.compares(program) else batches.plain()
            results = in_parallel(partial(self.measure, program), given)
            return envelope.with_added(self.name, store.keep(envelope, results))

        return Service(self.name, work)

    def spark_service(self, store: PayloadStore, master: str | None) -> Service:
        """Make the service that works on Spark, which starts with the first job and stays."""

        def work(envelope: Envelope) -> Envelope:
            spark = session(master)
            from fcd_runtime.bus.spark_job import measure_on_spark

            try:
                with explained():
                    added = measure_on_spark(spark, self, envelope, store)
            except FcdError:
                store.blobs.try_writing()  # an executor may have met an outage of the store
                raise
            return envelope.with_added(self.name, added)

        return Service(self.name, work, SPARK)

    def compares(self, program: Program) -> bool:
        return any(check.grouping for check in self._checks(program))

    def measure(self, program: Program, batch: pl.DataFrame) -> pl.DataFrame:
        checks = self._checks(program)
        hints = [check.grouping.column for check in checks if check.grouping]
        kept = [*(check.column for check in checks), *hints, *self.also_kept(program)]

        def build(frame: pl.LazyFrame) -> pl.LazyFrame:
            return select_columns(self.stage(program, frame), {name: pl.col(name) for name in kept})

        measured = program.run(self.name, build, batch)
        if program.cleaner is None:
            return measured
        both = with_levels_as_sent(program, batch.with_columns(measured), [self.stage])
        return measured.hstack([both[name] for name in AS_SENT.values() if name in both])

    def _checks(self, program: Program) -> list[Check]:
        return [check for check in program.checks if check.dimension in self.dimensions]
