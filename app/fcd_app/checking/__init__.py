"""`TableCheck` checks one table on either engine. The stages run back to back, with no bus."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from fcd.errors import FcdError, RuleError
from fcd.files import AnyPath
from fcd.messages.model import Message, MessageType
from fcd.progress import Progress, silent
from fcd.readers.source import Source
from fcd.report.build import RunFacts, build_report, doubts
from fcd.report.model import Report
from fcd.report.outline import ReportOutline
from fcd.scoring.absent_terms import refuse_absent_terms, refuse_renamed_terms
from fcd.scoring.judge import broken_limits
from fcd.scoring.plan import Plan
from fcd.scoring.repairable import repairable_failures
from fcd.scoring.tally import Tally
from fcd.scoring.translation import parties_for
from fcd.tables.table import Table
from fcd.values.written_times import moment_of
from fcd.writers import writer_for
from fcd.writers.csv_files import ChangesWriter, FindingsWriter
from fcd.writers.folder import OutputFolder
from fcd.writers.target import REMOVED, Target, Writer
from fcd_120 import clean_events, decode_event, encode_event
from fcd_app.checking.engines import Engine, LocalEngine, StageRunner
from fcd_app.checking.removals import Removals


@dataclass(frozen=True)
class Input:
    name: str
    table: Table
    sha256: str
    path: Path | None = None
    engine: Engine | None = None
    """This engine holds the records, unless the table itself gives them."""
    address: str | None = None
    """Provenance names a table or a view by this."""
    source: Source | None = None
    """The input is this one file, which can be read again."""

    @property
    def message(self) -> Message | None:
        return self.table.context if isinstance(self.table.context, Message) else None


@dataclass(frozen=True)
class Outputs:
    folder: AnyPath
    format: str = "csv"
    findings: bool = False
    split_by: str | None = None
    writer: Callable[[Target], Writer] | None = None
    """This writes the records in place of the format's writer."""


def clock_of(now: str | None) -> datetime:
    try:
        return moment_of(now, is_start=True) if now else datetime.now(UTC)
    except FcdError as error:
        raise FcdError(f"--now is written like 2025-12-31T23:00:00Z, not '{now}'") from error


@dataclass
class TableCheck:
    input: Input
    plan: Plan
    strict: bool = False
    now: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    progress: Progress = silent
    for_sender: bool = False
    """The result stays in the sender's terms, although the plan has a receiver."""
    deleted: int | None = None
    """This counts the deleted keys, where they are fewer than the table's deletions."""
    is_part: bool = False
    """The table is a part of the data set that the rules describe."""
    counts_repairable: bool = False
    """The report says how many failures cleaning would mend, where it is off."""
    tally: Tally = field(default_factory=Tally, init=False)
    """The tally holds the counts of the last run."""

    def __post_init__(self) -> None:
        self.scorer = StageRunner(
            self.plan,
            self.input.table.shape,
            for_sender=self.for_sender,
            counts_repairable=self.counts_repairable,
        )
        self.program, self.gaps = self.scorer.program, self.scorer.gaps
        self._refuse_if_strict(self.program.misnamed)
        deletions = self.input.table.deletions
        self._deleted = len(deletions or ()) if self.deleted is None else self.deleted
        self._refuse_absent_terms(has_records=not self._deleted)
        refuse_renamed_terms(self.program, self.input.table)
        self._removals = None
        if deletions:
            self._removals = Removals(self.scorer, deletions, self.now, self.input.name)

    def run(self, start_writers: Callable[[], Sequence[Writer]] = tuple) -> Report:
        """Score every record. `start_writers` is called again if they must all be written anew."""
        table = self.input.table
        engine = self.input.engine or LocalEngine(table, self.progress)
        writers = start_writers()
        tally = engine.score(self.scorer, self.now, writers, {})
        outline = ReportOutline.of(self.program)
        if tally.records or not self._deleted:
            self._refuse_absent_terms(has_records=True)
            self._refuse_if_strict(doubts(outline, tally))
        # Only now is it known whether the data set as a whole is held back.
        if broken := broken_limits(self.program, tally, self._deleted, self.is_part):
            writers = start_writers()
            tally = engine.score(self.scorer, self.now, writers, broken)
        self.tally = tally
        warnings = [*table.warnings, *(gap.warning for gap in self.gaps)]
        run = RunFacts(
            self.input.name, self.input.sha256, self.now, engine.name, table.reading, warnings
        )
        report = build_report(outline, tally, broken, run)
        if repairable := repairable_failures(self.program, tally.failing_samples):
            failures = sum(check["failed"] for check in report["checks"])
            report["repairable"] = min(repairable, failures)
        for writer in writers:
            writer.finish(report)
        return report

    def run_into(self, outputs: Outputs) -> Report:
        columns, has_surplus = self.scorer.decoding.columns, self.program.shape.has_surplus
        removals = self._removals
        watching: list[Writer] = [removals] if removals else []
        if not isinstance(outputs.folder, Path):
            from fcd.writers.hdfs_folder import HdfsFolder

            with HdfsFolder(outputs.folder) as parts:
                wanted = {"has_surplus": has_surplus, "with_findings": outputs.findings}
                wanted["with_changes"] = self.plan.cleans
                report = self.run(lambda: [parts.start_writing(columns, **wanted), *watching])
                parts.publish_with(report, self._last_files(report))
            return report
        kinds: list[Callable[[Target], Writer]] = [outputs.writer or writer_for(outputs.format)]
        kinds += [FindingsWriter] if outputs.findings else []
        kinds += [ChangesWriter] if self.plan.cleans else []
        split = None if outputs.split_by is None else self.scorer.column_to_split(outputs.split_by)
        with OutputFolder(outputs.folder, spare=self.input.path) as folder:
            message, removed = self._result_message(), removals.keys if removals else None
            target = Target(folder, columns, has_surplus, message, split_by=split, removed=removed)

            def start_writers() -> list[Writer]:
                folder.discard()
                return [*watching, *(kind(target) for kind in kinds)]

            report = self.run(start_writers)
            for name, content in self._last_files(report).items():
                folder.open(name).write(content)
            folder.publish_with(report)
        return report

    def _last_files(self, report: Report) -> dict[str, bytes]:
        from fcd.report.page import render_page

        files = {REMOVED: self._removals.as_csv(report)} if self._removals else {}
        return files | {"report.html": render_page(report).encode()}

    def _result_message(self) -> Message:
        """Make the RES, which keeps the route and the provenance of a message that was checked."""
        earlier, plan = self.input.message or Message(MessageType.RES), self.plan
        source = Path(self.input.name).name if self.input.path else self.input.name
        facts = {"application": "fcd check", "source": source}
        events = [encode_event(self.now, plan.sender, sha256=self.input.sha256, **facts)]
        events += clean_events(self.now, plan, **facts)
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
            sequence=None,
            is_snapshot=False if self.input.table.is_update else earlier.is_snapshot,
            is_revision=False,
            parties=parties_for(plan, reader),
            provenance=(*earlier.provenance, *events),
        )

    def _refuse_absent_terms(self, *, has_records: bool) -> None:
        refuse_absent_terms(self.program, is_whole=has_records and not self.input.table.is_partial)

    def _refuse_if_strict(self, warnings: Sequence[str]) -> None:
        if self.strict and warnings:
            raise RuleError("\n".join(warnings))
