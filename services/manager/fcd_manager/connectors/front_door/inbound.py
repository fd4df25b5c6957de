"""Deals with what applications write to their inbound topics."""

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
from fcd.front_door import Header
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
from fcd_runtime.bus.kafka.records import KafkaRecord, dead_letter
from fcd_runtime.bus.kafka.worker import RECORDS_IN_A_BATCH
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database, changed

# What has been read waits in memory until all of it is stored.
_BYTES_AT_ONCE = 16 * 2**20

_log = logging.getLogger("fcd.kafka")

Sending = tuple[InboundRecord, Submission]


class Inbound:
    group, batch_size = "front-door", RECORDS_IN_A_BATCH

    def __init__(
        self,
        intake: Intake,
        lease_seconds: float,
        cluster: Cluster,
        keeper: KafkaApplications,
        wake_ups: WakeUps,
    ) -> None:
        self._intake, self._lease_seconds, self._cluster, self._keeper = (
            intake,
            lease_seconds,
            cluster,
            keeper,
        )
        self._wake_ups = wake_ups
        self._for_plain = replace(intake, throttle=intake.throttle.for_senders_that_wait())
        self._callers: dict[str, Caller] = {}
        """By inbound topic."""

    def topics(self) -> list[str]:
        inbound = {self._cluster.inbound(name): each for name, each in self._keeper.callers.items()}
        self._callers |= inbound
        return sorted(inbound)

    def reader(self) -> OrderedReader:
        return OrderedReader(self._cluster, self.group, self._must_wait)

    def _must_wait(self, records: Sequence[Message]) -> bool:
        """A plain producer that is ahead is not refused, as a caller is: it may not listen."""
        sender = self._callers[records[0].topic() or ""].name
        if self._keeper.is_set_aside(sender):
            return True
        if all(self._letter(record).is_call for record in records):
            return False
        with self._intake.logs.database.read() as session:
            return self._intake.throttle.is_ahead(session, sender)

    def cannot_write(self, topic: str) -> None:
        self._keeper.cannot_write(topic)

    def outputs(self, batch: Sequence[Message]) -> Iterator[KafkaRecord]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic() or ""].append(self._letter(message))
        with self._intake.logs.runner.bursts.handling(len(batch)):
            for topic, letters in by_topic.items():
                yield from self._answers_to(self._callers[topic], letters)

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        return self._letter(message).refusal(FcdError(reason))

    def _letter(self, message: Message) -> InboundRecord:
        sender = self._callers[message.topic() or ""].name
        return InboundRecord.of(message, sender, self._cluster.outbound(sender))

    def _answers_to(
        self, caller: Caller, letters: Iterable[InboundRecord]
    ) -> Iterator[KafkaRecord]:
        for (is_call, has_records), alike in groupby(letters, _kind):
            if has_records:
                intake = self._intake if is_call else self._for_plain
                yield from self._admitted(intake, caller, alike)
            else:
                yield from self._called(caller, alike)

    def _called(self, caller: Caller, letters: Iterable[InboundRecord]) -> Iterator[KafkaRecord]:
        def run(letter: InboundRecord) -> Reply:
            call, context = self._open(caller, letter)
            if isinstance(call, InboxCall):
                refuse_replay(self._intake.logs.database, caller.name, letter.message)
            if (reply := call.run(context)) is None and (awaited := call.awaited(context)):
                self._wake_ups.expect(awaited)
            return reply

        for letter in letters:
            yield from self._answer(letter, or_refusal(run, letter))

    def _admitted(
        self, intake: Intake, caller: Caller, letters: Iterable[InboundRecord]
    ) -> Iterator[KafkaRecord]:
        """Submissions that follow each other are admitted together."""
        sendings: list[Sending] = []
        size = 0
        for letter in letters:
            submission = or_refusal(self._submission, caller, letter)
            if isinstance(submission, FcdError):
                to, feed = letter.headers.get(Header.TO), letter.headers.get(Header.FEED)
                alert_refusal(intake.logs.database, caller, submission, to=to, feed=feed)
                yield from self._answer(letter, submission)
                continue
            sendings.append((letter, submission))
            size += _BYTES_AT_ONCE if submission.source.is_compressed else submission.source.size
            if size >= _BYTES_AT_ONCE:
                yield from self._submit(intake, caller, sendings)
                sendings, size = [], 0
        yield from self._submit(intake, caller, sendings)

    def _submission(self, caller: Caller, letter: InboundRecord) -> Submission:
        intake = self._intake
        if letter.is_call:
            call, context = self._open(caller, letter)
            return cast(Publish, call).submission(context, letter.place)
        submission = letter.submission()
        intake.logs.store.limits.enforce(
            "message_bytes", submission.source.size, submission.source.place
        )
        if reference := letter.headers.get(Header.REFERENCE):
            return replace(submission, source=Handover(intake.logs.store.blobs, caller, reference))
        return submission

    def _open(self, caller: Caller, letter: InboundRecord) -> tuple[Call, CallContext]:
        arguments, _, content = (letter.message.value() or b"").partition(b"\n")
        return self._call(caller, letter, arguments), CallContext(
            self._intake, self._lease_seconds, caller, content
        )

    def _call(self, caller: Caller, letter: InboundRecord, arguments: bytes) -> Call:
        name = letter.headers[Header.CALL]
        if name not in CALLS:
            raise InputError(f"there is no call '{name[:100]}'{suggest(name[:100], CALLS)}")
        if upload := letter.headers.get(Header.UPLOAD):
            hashes = arguments.decode(errors="replace").split()
            source = uploads.take(
                self._intake.logs.store, caller, upload, hashes, name, "body_bytes"
            )
            arguments = source.whole()
        try:
            return CALLS[name].model_validate_json(arguments or b"{}")
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                argument = ".".join(map(str, fault["loc"]))
                faults.append(f"{argument or name}: {fault['msg']}")
            raise InputError("; ".join(faults)) from error

    def _submit(
        self, intake: Intake, caller: Caller, sendings: Sequence[Sending]
    ) -> Iterator[KafkaRecord]:
        if sendings:
            letters, submissions = zip(*sendings, strict=True)
            outcomes = submit.submit_all(intake, caller, submissions)
            for letter, outcome in zip(letters, outcomes, strict=True):
                yield from self._answer(letter, outcome)

    def _answer(self, letter: InboundRecord, outcome: Reply | FcdError) -> Iterator[KafkaRecord]:
        if not isinstance(outcome, FcdError):
            yield from letter.replies(outcome)
            return
        yield from letter.refusal(outcome)
        # A caller waits for its answer. A plain producer may not, so its record is kept.
        if not letter.is_call:
            metrics.messages.labels("refused").inc()
            _log.warning("dead letter", extra={"sender": letter.sender, "code": outcome.code})
            yield dead_letter(letter.message, str(outcome), self._cluster, letter.own_id())


def _kind(letter: InboundRecord) -> tuple[bool, bool]:
    """Whether it is a call, and whether it may bring records."""
    return letter.is_call, not letter.is_call or CALLS.get(letter.headers[Header.CALL]) is Publish


def refuse_replay(database: Database, application: str, call: Message) -> None:
    """Note that the call is taken. A client that still waits for a refused one sends it anew."""
    where = {"application": application, "partition_number": call.partition() or 0}
    taken = {"position": call.offset() or 0, "sent_at": call.timestamp()[1]}
    is_new = sa.or_(*(col(getattr(LastInboxCall, name)) < taken[name] for name in taken))
    with database.write(durable=False) as session:
        if changed(
            session, sa.update(LastInboxCall).filter_by(**where).where(is_new).values(taken)
        ):
            return
        if session.get(LastInboxCall, where):
            raise BusyError("this call was read before a restart; send it again", retry_after=0)
        session.add(LastInboxCall.model_validate(where | taken))
