"""What applications write to their inbound topics is admitted or run, and answered."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

import sqlalchemy as sa
from confluent_kafka import Message
from pydantic import ValidationError
from sqlmodel import col

from fcd.errors import BusyError, FcdError, InputError, suggest
from fcd.front_door import KafkaHeader
from fcd_manager.alerts.alerts import alert_refusal
from fcd_manager.connectors.front_door import uploads
from fcd_manager.connectors.front_door.applications import KafkaApplications
from fcd_manager.connectors.front_door.calls import (
    CALLS,
    Call,
    CallContext,
    InboxCall,
    Publish,
    Reply,
)
from fcd_manager.connectors.front_door.inbound_records import InboundRecord
from fcd_manager.connectors.front_door.tables import LastInboxCall
from fcd_manager.connectors.front_door.wake_ups import WakeUps
from fcd_manager.feeds import metrics
from fcd_manager.publish import submit
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import Submission, or_refusal
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.ordered_reader import OrderedReader
from fcd_runtime.bus.kafka.records import KafkaRecord, dead_letter, headers_of
from fcd_runtime.bus.kafka.worker import RECORDS_IN_A_BATCH
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database, changed

# What has been read waits in memory until all of it is stored.
_BYTES_AT_ONCE = 16 * 2**20

_log = logging.getLogger("fcd.kafka")

Sending = tuple[InboundRecord, Submission]


class Inbound:
    """The handler admits messages and runs calls for the front door's worker, and gives replies."""

    group, batch_size = "front-door", RECORDS_IN_A_BATCH

    def __init__(
        self,
        intake: Intake,
        lease_seconds: float,
        cluster: Cluster,
        applications: KafkaApplications,
        wake_ups: WakeUps,
    ) -> None:
        self._intake, self._lease_seconds, self._cluster = intake, lease_seconds, cluster
        self._applications, self._wake_ups = applications, wake_ups
        self._database, self._store = intake.database, intake.store
        self._for_plain = replace(intake, throttle=intake.throttle.for_senders_that_wait())
        self._callers: dict[str, Caller] = {}
        """Each inbound topic leads to the application whose it is."""

    def topics(self) -> list[str]:
        callers = self._applications.callers
        inbound = {self._cluster.inbound(name): each for name, each in callers.items()}
        self._callers |= inbound
        return sorted(inbound)

    def reader(self) -> OrderedReader:
        return OrderedReader(self._cluster, self.group, self._must_wait)

    def _must_wait(self, batch: Sequence[Message]) -> bool:
        """Tell whether to hold these back. A plain producer is not refused: it may not listen."""
        sender = self._callers[batch[0].topic() or ""].name
        if self._applications.is_set_aside(sender):
            return True
        if all(self._record_of(each).is_call for each in batch):
            return False
        with self._database.read() as session:
            return self._intake.throttle.is_ahead(session, sender)

    def cannot_write(self, topic: str) -> None:
        self._applications.cannot_write(topic)

    def outputs(self, batch: Sequence[Message]) -> Iterator[KafkaRecord]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic() or ""].append(self._record_of(message))
        with self._intake.logs.runner.bursts.handling(len(batch)):
            for topic, records in by_topic.items():
                yield from self._answers_to(self._callers[topic], records)

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        return self._record_of(message).refusal(FcdError(reason))

    def _record_of(self, message: Message) -> InboundRecord:
        sender = self._callers[message.topic() or ""].name
        return InboundRecord(message, headers_of(message), sender, self._cluster.outbound(sender))

    def _answers_to(
        self, caller: Caller, records: Iterable[InboundRecord]
    ) -> Iterator[KafkaRecord]:
        for (is_call, has_records), alike in groupby(records, _kind):
            if has_records:
                intake = self._intake if is_call else self._for_plain
                yield from self._admitted(intake, caller, alike)
            else:
                yield from self._called(caller, alike)

    def _called(self, caller: Caller, records: Iterable[InboundRecord]) -> Iterator[KafkaRecord]:
        def run(record: InboundRecord) -> Reply:
            call, context = self._open(caller, record)
            if isinstance(call, InboxCall):
                refuse_replay(self._database, caller.name, record.message)
            if (reply := call.run(context)) is None and (awaited := call.awaited(context)):
                self._wake_ups.expect(awaited)
            return reply

        for record in records:
            yield from self._answer(record, or_refusal(run, record))

    def _admitted(
        self, intake: Intake, caller: Caller, records: Iterable[InboundRecord]
    ) -> Iterator[KafkaRecord]:
        """Admit submissions that follow each other together, and answer each."""
        sendings: list[Sending] = []
        size = 0
        for record in records:
            submission = or_refusal(self._submission, caller, record)
            if isinstance(submission, FcdError):
                to, feed = record.headers.get(KafkaHeader.TO), record.headers.get(KafkaHeader.FEED)
                alert_refusal(self._database, caller, submission, to=to, feed=feed)
                yield from self._answer(record, submission)
                continue
            sendings.append((record, submission))
            size += _BYTES_AT_ONCE if submission.source.is_compressed else submission.source.size
            if size >= _BYTES_AT_ONCE:
                yield from self._submit(intake, caller, sendings)
                sendings, size = [], 0
        yield from self._submit(intake, caller, sendings)

    def _submission(self, caller: Caller, record: InboundRecord) -> Submission:
        if record.is_call:
            call, context = self._open(caller, record)
            return cast(Publish, call).submission(context, record.place)
        submission = record.submission()
        self._store.limits.enforce("message_bytes", submission.source.size, submission.source.place)
        if reference := record.headers.get(KafkaHeader.REFERENCE):
            return replace(submission, source=Handover(self._store.blobs, caller, reference))
        return submission

    def _open(self, caller: Caller, record: InboundRecord) -> tuple[Call, CallContext]:
        arguments, _, content = (record.message.value() or b"").partition(b"\n")
        context = CallContext(self._intake, self._lease_seconds, caller, content)
        name = record.headers[KafkaHeader.CALL]
        if name not in CALLS:
            raise InputError(f"there is no call '{name[:100]}'{suggest(name[:100], CALLS)}")
        if upload := record.headers.get(KafkaHeader.UPLOAD):
            hashes = arguments.decode(errors="replace").split()
            source = uploads.take(self._store, caller, upload, hashes, name, "body_bytes")
            arguments = source.whole()
        try:
            return CALLS[name].model_validate_json(arguments or b"{}"), context
        except ValidationError as error:
            faults = [(".".join(map(str, e["loc"])) or name, e["msg"]) for e in error.errors()]
            raise InputError("; ".join(f"{place}: {cause}" for place, cause in faults)) from error

    def _submit(
        self, intake: Intake, caller: Caller, sendings: Sequence[Sending]
    ) -> Iterator[KafkaRecord]:
        if sendings:
            records, submissions = zip(*sendings, strict=True)
            outcomes = submit.submit_all(intake, caller, submissions)
            for record, outcome in zip(records, outcomes, strict=True):
                yield from self._answer(record, outcome)

    def _answer(self, record: InboundRecord, outcome: Reply | FcdError) -> Iterator[KafkaRecord]:
        if not isinstance(outcome, FcdError):
            yield from record.replies(outcome)
            return
        yield from record.refusal(outcome)
        # A caller waits for its answer. A plain producer may not, so its record is kept.
        if not record.is_call:
            metrics.messages.labels("refused").inc()
            _log.warning("dead letter", extra={"sender": record.sender, "code": outcome.code})
            yield dead_letter(record.message, str(outcome), self._cluster, record.own_id())


def _kind(record: InboundRecord) -> tuple[bool, bool]:
    """Tell whether it is a call, and whether it may bring records."""
    return record.is_call, not record.is_call or CALLS.get(
        record.headers[KafkaHeader.CALL]
    ) is Publish


def refuse_replay(database: Database, application: str, call: Message) -> None:
    """Refuse a call on an inbox that Kafka hands over again after a crash, or note it as taken.

    An old call would lease results for nobody, or acknowledge one that has to come again. A client
    that still waits for a refused call sends it anew.
    """
    where = {"application": application, "partition_number": call.partition() or 0}
    taken = {"position": call.offset() or 0, "sent_at": call.timestamp()[1]}
    is_new = sa.or_(*(col(getattr(LastInboxCall, name)) < taken[name] for name in taken))
    noting = sa.update(LastInboxCall).filter_by(**where).where(is_new).values(taken)
    with database.write(durable=False) as session:
        if changed(session, noting):
            return
        if session.get(LastInboxCall, where):
            raise BusyError("this call was read before a restart; send it again", retry_after=0)
        session.add(LastInboxCall.model_validate(where | taken))
