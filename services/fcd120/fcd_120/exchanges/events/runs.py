"""An exchange or one `fcd check` becomes the events of a run, with its stages as child runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from fcd.checks.kind import MEASURED_BY_130
from fcd.report.model import Report
from fcd_120.exchanges import names
from fcd_120.exchanges.events import spec
from fcd_120.exchanges.events.datasets import DatasetDescriber, Terms, verdicts
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.names import STAGES, FullName, is_file, run_id
from fcd_runtime.bus.envelope import MEASURE130
from fcd_runtime.exchanges import ColumnMapping, EndedExchange


def events_of(
    message: EndedExchange, sources: Sequence[FullName], organization: str | None
) -> list[Json]:
    """Return an exchange as the organization may know it, or without one, with both its ends."""
    setup = message.passage
    terms: Terms = "both"
    if organization and setup.sender.organization != setup.receiver.organization:
        terms = "sender" if organization == setup.sender.organization else "receiver"
    return _ExchangeDescriber(message, sources, terms).events()


def events_of_check(
    job: FullName,
    times: tuple[datetime, datetime],
    form: ColumnMapping,
    counts: Mapping[str, int],
    report: Report,
    source: FullName,
    written: Mapping[FullName, int],
) -> list[Json]:
    """Return a check's events. `written` gives each file of records its number of rows."""
    columns = DatasetDescriber(form)
    read = columns.read(source, is_described=is_file(source))
    read["inputFacets"] = columns.quality(counts, [limit["id"] for limit in report["dataset"]])
    facts = spec.facet(
        "RunFacet",
        rules=[spec.given(**asdict(each)) for each in form.rules],
        sha256=report["provenance"]["input_sha256"],
        records=report["records"],
        passed=report["passed"],
        quarantined=report["quarantined"],
        completeness=report["completeness"],
        accuracy=report["accuracy"],
    )
    facets = {"processing_engine": spec.engine(report["provenance"]["engine"]), "fcd_check": facts}
    outputs = [columns.written(named, source, rows) for named, rows in written.items()]
    measures_accuracy = any(check.dimension in MEASURED_BY_130 for check in form.checks)
    stages = [each for each in STAGES if each != "accuracy" or measures_accuracy]
    return _OwnRun(uuid4().hex, job, "CHECK", *times).events(facets, [read], outputs, stages)


class _OwnRun(NamedTuple):
    id: str
    """The id has 32 hexadecimal digits."""
    job: FullName
    kind: str
    started_at: datetime
    ended_at: datetime

    def events(
        self, facets: Json, inputs: list[Json], outputs: list[Json], stages: Sequence[str]
    ) -> list[Json]:
        """Return the run's events. Only the end names data sets: a start could only guess."""
        own, job = run_id(self.id), spec.job(self.job, self.kind)
        start = spec.run_event("START", self.started_at, {"runId": own, "facets": {}}, job)
        kind = "FAIL" if "errorMessage" in facets else "COMPLETE"
        run = {"runId": own, "facets": facets}
        end = spec.run_event(kind, self.ended_at, run, job, inputs=inputs, outputs=outputs)
        return [start, *self._stage_events(stages), end]

    def _stage_events(self, stages: Sequence[str]) -> Iterator[Json]:
        """Give each stage the whole run's times, since stages work on many messages at once."""
        run, job = {"runId": run_id(self.id)}, self.job._asdict()
        facets = {"parent": spec.facet("ParentRunFacet", run=run, job=job)}
        for kind, at in (("START", self.started_at), ("COMPLETE", self.ended_at)):
            for stage in stages:
                child = {"runId": run_id(self.id, STAGES.index(stage) + 1), "facets": facets}
                job = spec.job(self.job._replace(name=f"{self.job.name}.{stage}"), "STAGE")
                yield spec.run_event(kind, at, child, job)


@dataclass(frozen=True)
class _ExchangeDescriber:
    message: EndedExchange
    sources: Sequence[FullName]
    terms: Terms

    @property
    def _hides(self) -> bool:
        """Tell whether the reader is to learn nothing of the quarantined records."""
        return self.message.passage.withhold and self.terms == "receiver"

    def events(self) -> list[Json]:
        message, setup = self.message, self.message.passage
        facets = {"processing_engine": spec.engine(setup.engine), "fcd_exchange": self._facts()}
        read, *others = self._sources()
        also_read = [each._asdict() for each in others]
        kind = "RELEASE" if setup.is_release else "EXCHANGE"
        run = _OwnRun(
            message.id, names.job_of(setup), kind, message.accepted_at, message.finished_at
        )
        if message.is_failed:
            # The cause may quote the records, so only the sender is told it.
            cause = "the message failed in FCD, and was not delivered"
            error = spec.facet("ErrorMessageRunFacet", message=cause, programmingLanguage="Python")
            return run.events(
                facets | {"errorMessage": error}, [read._asdict(), *also_read], [], []
            )
        stages = [each for each in STAGES if each != "accuracy" or MEASURE130 in setup.services]
        return run.events(facets, [self._input(read), *also_read], self._outputs(read), stages)

    def _sources(self) -> list[FullName]:
        """Return the inputs, first the one with the columns. A receiver learns no file or table."""
        setup = self.message.passage
        if setup.is_release:
            return [names.sent(setup) if self._hides else names.quarantined(setup)]
        if self.terms == "receiver":
            return [names.sent(setup)]
        if len(self.sources) == 1 and not setup.is_golden:
            return list(self.sources)
        return [names.sent(setup), *self.sources]

    def _input(self, read: FullName) -> Json:
        message, setup = self.message, self.message.passage
        if setup.is_release:  # a few chosen records say nothing of the data set
            return read._asdict()
        columns = DatasetDescriber(setup.form, self.terms)
        dataset = columns.read(read, is_described=read == names.sent(setup) or names.is_file(read))
        if not self._hides:
            counts = dict(zip(setup.form.counters, message.counts, strict=True))
            dataset["inputFacets"] = columns.quality(counts, message.broken)
        return dataset

    def _outputs(self, read: FullName) -> list[Json]:
        setup, (records, passed, *_) = self.message.passage, self.message.counts
        columns = DatasetDescriber(setup.form, self.terms)
        rows = passed if setup.withhold else records
        outputs = [columns.written(names.delivered(setup), read, rows)]
        if not setup.is_release:
            outputs[0]["facets"] |= verdicts(rows, rows - passed)
        if (setup.form.checks or passed < records) and not (self._hides or setup.is_release):
            # Stewards see a case in the terms in which it was sent.
            as_sent = DatasetDescriber(
                setup.form, "receiver" if self.terms == "receiver" else "sender"
            )
            # A record that is delivered too is counted there, so that a run's rows add up.
            held_back = records - passed if setup.withhold else None
            outputs.append(as_sent.written(names.quarantined(setup), read, held_back))
        return outputs

    def _facts(self) -> Json:
        message, setup = self.message, self.message.passage
        records, passed, *_ = message.counts
        measured = {
            "sha256": message.sha256,
            "records": records,
            "passed": None if message.is_failed else passed,
            "quarantined": None if message.is_failed else records - passed,
            "completeness": message.completeness,
            "accuracy": message.accuracy,
        }
        return spec.facet(
            "RunFacet",
            message=message.id,
            feed=setup.feed,
            sender=setup.sender.application,
            receiver=setup.receiver.application,
            withholds=setup.withhold,
            ruleSet=setup.rule_set,
            ruleVersion=setup.rule_version,
            rules=[spec.given(**asdict(each)) for each in setup.form.rules],
            **({} if self._hides else measured),
        )
