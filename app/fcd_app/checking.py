"""One check of one table, in this process: the stages run back to back, with no bus."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from fcd.errors import RuleError
from fcd.messages.model import Message, MessageType, ProvenanceEvent
from fcd.progress import Progress, silent
from fcd.report.build import Run, build_report, doubts
from fcd.report.model import Report
from fcd.scoring.dataset import broken_limits
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import ScoredBatch, Scorer
from fcd.scoring.tally import Tally
from fcd.tables.table import Table
from fcd.writers import writer_for
from fcd.writers.findings_file import FindingsWriter
from fcd.writers.folder import REPORT, OutputFolder
from fcd.writers.target import Target, Writer
from fcd_130 import measure_accuracy
from fcd_140 import measure_completeness

STAGES = (measure_completeness, measure_accuracy)


@dataclass(frozen=True)
class Input:
    name: str
    table: Table
    sha256: str
    path: Path | None = None

    @property
    def message(self) -> Message | None:
        return self.table.context if isinstance(self.table.context, Message) else None


@dataclass(frozen=True)
class Outputs:
    folder: Path
    format: str = "csv"
    findings: bool = False


@dataclass
class Check:
    input: Input
    plan: Plan
    strict: bool = False
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    progress: Progress = silent

    def __post_init__(self) -> None:
        self.program = Program(self.plan, self.input.table.shape)
        self._refuse_if_strict(self.program.misnamed)

    def run(self, start_writers: Callable[[], Sequence[Writer]] = tuple) -> Report:
        """Score every record. `start_writers` is called again if they must all be written anew."""
        scorer = Scorer(self.program, self.input.table, STAGES, self.now, self.progress)
        writers = start_writers()
        tally = _score_into(scorer, writers, broken={})
        self._refuse_if_strict(doubts(self.program, tally))
        # Only now is it known whether the data set as a whole is held back.
        if broken := broken_limits(self.program, tally):
            writers = start_writers()
            tally = _score_into(scorer, writers, broken)
        table = self.input.table
        run = Run(
            self.input.name, self.input.sha256, self.now, "local", table.reading, table.warnings
        )
        report = build_report(self.program, tally, broken, run)
        for writer in writers:
            writer.finish(report)
        return report

    def run_into(self, outputs: Outputs) -> Report:
        from fcd.report.page import render_page

        kinds = [writer_for(outputs.format), *([FindingsWriter] if outputs.findings else [])]
        columns = [output.column for output in self.program.outputs]
        with OutputFolder(outputs.folder, spare=self.input.path) as folder:
            target = Target(folder, columns, self.program.shape.has_surplus, self._result_message())

            def start_writers() -> list[Writer]:
                folder.discard()
                return [kind(target) for kind in kinds]

            report = self.run(start_writers)
            folder.open("report.html").write(render_page(report).encode())
            report["files"] = [*folder.names, REPORT]
            folder.open(REPORT).write(f"{as_json(report)}\n".encode())
            folder.publish()
        return report

    def _result_message(self) -> Message:
        """The RES. It keeps the route and the history of a message that was checked."""
        earlier = self.input.message or Message(MessageType.RES)
        read = ProvenanceEvent(
            "encode",
            self.now,
            application="fcd check",
            source=Path(self.input.name).name if self.input.path else self.input.name,
            sha256=self.input.sha256,
        )
        return replace(
            earlier,
            type=MessageType.RES,
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{read} {self.plan.rules_fingerprint}")),
            correlation_id=earlier.id,
            query=None,
            parties=self.plan.parties,
            provenance=(*earlier.provenance, read),
        )

    def _refuse_if_strict(self, warnings: Sequence[str]) -> None:
        if self.strict and warnings:
            raise RuleError("\n".join(warnings))


def as_json(report: object) -> str:
    return json.dumps(report, indent=2, ensure_ascii=False)


def _score_into(scorer: Scorer, writers: Sequence[Writer], broken: Mapping[str, str]) -> Tally:
    def take(batch: ScoredBatch) -> None:
        for writer in writers:
            writer.write(batch)

    return scorer.run(take, broken)
