"""The events of one exchange, as one organization may know it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from fcd_120.exchanges import names
from fcd_120.exchanges.events import spec
from fcd_120.exchanges.events.datasets import Columns, Terms, verdicts
from fcd_120.exchanges.events.runs import Run
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.names import STAGES, Named
from fcd_runtime.bus.envelope import MEASURE130
from fcd_runtime.exchanges import EndedExchange


def events_of(
    message: EndedExchange, sources: Sequence[Named], organization: str | None
) -> list[Json]:
    """Without an organization, for the operator, who sees both ends."""
    passage = message.passage
    terms: Terms = "both"
    if organization and passage.sender.organization != passage.receiver.organization:
        terms = "sender" if organization == passage.sender.organization else "receiver"
    return _Telling(message, sources, terms).run().events()


@dataclass(frozen=True)
class _Telling:
    message: EndedExchange
    sources: Sequence[Named]
    terms: Terms

    @property
    def _hides(self) -> bool:
        """Whether the reader is to learn nothing of the quarantined records."""
        return self.message.passage.withhold and self.terms == "receiver"

    def run(self) -> Run:
        message, passage = self.message, self.message.passage
        facets = {"processing_engine": spec.engine(passage.engine), "fcd_exchange": self._facts()}
        head = message.id, names.job_of(passage), "RELEASE" if passage.is_release else "EXCHANGE"
        times = message.accepted_at, message.finished_at
        read, *also_read = self._sources()
        if message.is_failed:
            # The cause may quote the records, so only the sender is told it.
            facets["errorMessage"] = spec.error("the message failed in FCD, and was not delivered")
            return Run(*head, *times, facets, [each._asdict() for each in (read, *also_read)])
        stages = [each for each in STAGES if each != "accuracy" or MEASURE130 in passage.services]
        inputs = [self._input(read), *(each._asdict() for each in also_read)]
        return Run(*head, *times, facets, inputs, self._outputs(read), stages)

    def _sources(self) -> list[Named]:
        """The first has the message's columns. The sender's files and tables are its own matter."""
        passage = self.message.passage
        if passage.is_release:
            return [names.sent(passage) if self._hides else names.quarantined(passage)]
        if self.terms == "receiver":
            return [names.sent(passage)]
        if len(self.sources) == 1:
            return list(self.sources)
        return [names.sent(passage), *self.sources]

    def _input(self, read: Named) -> Json:
        message, passage = self.message, self.message.passage
        if passage.is_release:  # a few chosen records say nothing of the data set
            return read._asdict()
        columns = Columns(passage.form, self.terms)
        dataset = columns.read(
            read, is_described=read == names.sent(passage) or names.is_file(read)
        )
        if not self._hides:
            counts = dict(zip(passage.form.counters, message.counts, strict=True))
            dataset["inputFacets"] = columns.quality(counts, message.broken)
        return dataset

    def _outputs(self, read: Named) -> list[Json]:
        passage, (records, passed, *_) = self.message.passage, self.message.counts
        columns = Columns(passage.form, self.terms)
        rows = passed if passage.withhold else records
        outputs = [columns.written(names.delivered(passage), read, rows)]
        if not passage.is_release:
            outputs[0]["facets"] |= verdicts(rows, rows - passed)
        if (passage.form.checks or passed < records) and not (self._hides or passage.is_release):
            # Stewards see a case in the terms in which it was sent.
            as_sent = Columns(passage.form, "receiver" if self.terms == "receiver" else "sender")
            # A record that is delivered too is counted there, so that a run's rows add up.
            held_back = records - passed if passage.withhold else None
            outputs.append(as_sent.written(names.quarantined(passage), read, held_back))
        return outputs

    def _facts(self) -> Json:
        message, passage = self.message, self.message.passage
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
            feed=passage.feed,
            sender=passage.sender.application,
            receiver=passage.receiver.application,
            withholds=passage.withhold,
            ruleSet=passage.rule_set,
            ruleVersion=passage.rule_version,
            rules=[spec.given(**asdict(each)) for each in passage.form.rules],
            **({} if self._hides else measured),
        )
