"""One check of one table, in this process: the stages run back to back, with no bus."""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from fcd.errors import RuleError
from fcd.messages.model import Message, MessageType
from fcd.progress import Progress, silent
from fcd.report.build import Run, build_report, doubts
from fcd.report.model import Report
from fcd.report.outline import Outline
from fcd.scoring.dataset import broken_limits
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches, ScoredBatch, score_all
from fcd.scoring.tally import Tally
from fcd.scoring.translation import parties_for
from fcd.tables.table import Table
from fcd.writers import writer_for
from fcd.writers.findings_file import FindingsWriter
from fcd.writers.folder import OutputFolder
from fcd.writers.target import Target, Writer
from fcd_110 import decode, encode, examine
from fcd_120 import decode_event, encode_event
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
        self._senders_program, self.gaps = examine(self.plan, self.input.table.shape)
        self.program = self._senders_program
        if self.plan.receiver:
            shape = encode(self.plan, self.input.table.shape)
            self.program = Program(self.plan, shape, for_receiver=True)
        self._decoding = decode(self.program)
        self._refuse_if_strict(self.program.misnamed)

    def run(self, start_writers: Callable[[], Sequence[Writer]] = tuple) -> Report:
        """Score every record. `start_writers` is called again if they must all be written anew."""
        table = self.input.table
        batches = Batches(self.program, table, self.now, self.progress)
        writers = start_writers()
        tally = self._score_into(writers, batches, broken={})
        outline = Outline.of(self.program)
        self._refuse_if_strict(doubts(outline, tally))
        # Only now is it known whether the data set as a whole is held back.
        if broken := broken_limits(self.program, tally):
            writers = start_writers()
            tally = self._score_into(writers, batches, broken)
        warnings = [*table.warnings, *(gap.warning for gap in self.gaps)]
        run = Run(self.input.name, self.input.sha256, self.now, "local", table.reading, warnings)
        report = build_report(outline, tally, broken, run)
        for writer in writers:
            writer.finish(report)
        return report

    def run_into(self, outputs: Outputs) -> Report:
        from fcd.report.page import page_template, render_page

        # The first pass leaves a core half idle, which is enough to compile the page.
        threading.Thread(target=page_template).start()
        kinds = [writer_for(outputs.format), *([FindingsWriter] if outputs.findings else [])]
        columns = self._decoding.columns
        with OutputFolder(outputs.folder, spare=self.input.path) as folder:
            target = Target(folder, columns, self.program.shape.has_surplus, self._result_message())

            def start_writers() -> list[Writer]:
                folder.discard()
                return [kind(target) for kind in kinds]

            report = self.run(start_writers)
            folder.open("report.html").write(render_page(report).encode())
            folder.publish_with(report)
        return report

    def _score_into(
        self, writers: Sequence[Writer], batches: Batches, broken: Mapping[str, str]
    ) -> Tally:
        senders = self._senders_program if self.plan.receiver else None

        def take(batch: ScoredBatch) -> None:
            batch = replace(batch, senders_program=senders, decoded=self._decoding.values)
            for writer in writers:
                writer.write(batch)

        return score_all(batches, STAGES, take, broken)

    def _result_message(self) -> Message:
        """The RES. It keeps the route and the history of a message that was checked."""
        earlier, plan = self.input.message or Message(MessageType.RES), self.plan
        source = Path(self.input.name).name if self.input.path else self.input.name
        facts = {"application": "fcd check", "source": source}
        events = [encode_event(self.now, plan.sender, sha256=self.input.sha256, **facts)]
        if plan.receiver:
            events.append(decode_event(self.now, plan.receiver, **facts))
        reader = plan.receiver or plan.sender
        return replace(
            earlier,
            type=MessageType.RES,
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{events} {plan.rules_fingerprint}")),
            correlation_id=earlier.id,
            vocabulary=reader.vocabulary if reader else earlier.vocabulary,
            vocabulary_version=str(reader.version) if reader else earlier.vocabulary_version,
            query=None,
            parties=parties_for(plan, reader),
            provenance=(*earlier.provenance, *events),
        )

    def _refuse_if_strict(self, warnings: Sequence[str]) -> None:
        if self.strict and warnings:
            raise RuleError("\n".join(warnings))
