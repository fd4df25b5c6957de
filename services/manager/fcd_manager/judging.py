"""Gives the verdicts on a measured message, and stores its records with their findings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from fcd.bus.envelope import FCD110, MEASURE130, Envelope, folder_of
from fcd.bus.service import Workshop
from fcd.parallel import in_parallel
from fcd.report.build import Run, build_report
from fcd.scoring.scorer import ScoredBatch
from fcd.scoring.tally import Tally
from fcd.storage.payloads import Part
from fcd.tables.table import PASSED, RECORD
from fcd_manager.results import Side, StoredResult, Wording, decoded_key


@dataclass
class Judging:
    """Judges every record, and stores them with each side's findings."""

    workshop: Workshop
    envelope: Envelope
    broken: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        envelope, plans = self.envelope, self.workshop.plans
        self.programs = dict.fromkeys(Side, self.workshop.program(envelope))
        self._plan = plan = plans.get(envelope.plan)
        if plan.receiver or plan.withhold:
            self.programs[Side.RECEIVER] = plans.program(
                envelope.plan, envelope.shape, for_receiver=True
            )
        self.total = Tally()
        self._records: list[Part] = []
        self._findings: dict[Side, list[Part]] = {side: [] for side in Side}
        self._examples = {side: Tally() for side in Side}
        for tally, records, findings in in_parallel(self._judge, self._measured()):
            self.total.add(tally)
            self._keep(self._records, records)
            for side, found in findings.items():
                self._keep(self._findings[side], found)
                self._examples[side].add_examples(found)

    def result(self, intake: dict[str, Any]) -> StoredResult:
        envelope, senders = self.envelope, self.programs[Side.SENDER]
        run = Run(
            intake["input"],
            envelope.sha256,
            envelope.clock,
            "local",
            intake["reading"],
            intake["warnings"],
        )
        columns = {Side.SENDER: senders.columns, Side.RECEIVER: envelope.decoded}
        ends = {Side.SENDER: envelope.sender, Side.RECEIVER: envelope.receiver}
        sides = {}
        for side, program in self.programs.items():
            tally = replace(self.total, examples=self._examples[side].examples)
            report = dict(build_report(program, tally, self.broken, run))
            sides[side] = Wording(
                columns[side], tuple(self._findings[side]), report, ends[side].organization
            )
        return StoredResult(
            envelope.plan,
            tuple(self._records),
            envelope.shape.has_surplus,
            self._plan.withhold,
            sides,
            envelope.provenance,
        )

    def _measured(self) -> Iterator[tuple[pl.DataFrame, list[pl.Series]]]:
        """Each batch with the measurers' columns, and the receiver's values that go with it."""
        envelope, payloads = self.envelope, self.workshop.payloads
        for index, batch in enumerate(self.workshop.batches(envelope).plain()):
            added = {name: payloads.get(payload[index]) for name, payload in envelope.added.items()}
            decoded = [each.alias(decoded_key(each.name)) for each in added.pop(FCD110, ())]
            measured = batch.hstack([column for columns in added.values() for column in columns])
            if MEASURE130 not in added:
                levels = (view.accuracy for view in self.programs[Side.SENDER].views)
                measured = measured.with_columns(
                    pl.lit(None, pl.Float64).alias(each) for each in levels
                )
            yield measured, decoded

    def _judge(
        self, batch: tuple[pl.DataFrame, list[pl.Series]]
    ) -> tuple[Tally, pl.DataFrame, dict[Side, pl.DataFrame]]:
        measured, decoded = batch
        senders, receivers = self.programs[Side.SENDER], self.programs[Side.RECEIVER]
        scored = ScoredBatch.of(senders, measured, (), self.broken)
        theirs = scored.findings if receivers is senders else scored.findings_for(receivers)
        if self._plan.withhold:
            theirs = theirs.join(
                scored.frame.filter(PASSED), on=RECORD, how="semi", maintain_order="left"
            )
        findings = {Side.SENDER: scored.findings, Side.RECEIVER: theirs}
        return scored.tally, scored.records.hstack(decoded), findings

    def _keep(self, parts: list[Part], batch: pl.DataFrame) -> None:
        folder = folder_of(self.envelope.id, "result")
        parts.append(self.workshop.payloads.put(folder, batch, is_first=not parts))
