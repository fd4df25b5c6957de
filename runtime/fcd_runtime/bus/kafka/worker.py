"""A worker consumes records batch by batch. It alone orders work, outputs and offsets."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Protocol, TypeVar

from confluent_kafka import KafkaException, Message
from polars.exceptions import PanicException
from pydantic import ValidationError

from fcd.errors import FcdError
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.reader import GroupReader
from fcd_runtime.bus.kafka.records import KafkaRecord, dead_letter, envelope_of, record_of
from fcd_runtime.bus.kafka.sender import KafkaSender, TopicsRefusedError
from fcd_runtime.bus.service import Service, is_own_fault
from fcd_runtime.outages import OUTAGES, Retrier
from fcd_runtime.storage.blobs import Blobs

Item = TypeVar("Item")

RECORDS_IN_A_BATCH = 1000
SECONDS_TO_STOP = 15
"""Work that is not done by then, or a broker that is away, is left to the next copy."""

_log = logging.getLogger("fcd.kafka")


class Handler(Protocol):
    """A handler says what is done with the records. Doing it twice must do no harm."""

    group: str
    batch_size: int

    def topics(self) -> list[str]:
        """Name the topics to read. The worker asks before every poll."""

    def reader(self) -> GroupReader:
        """Make a new reader for the group."""

    def cannot_write(self, topic: str) -> None:
        """Take note that the broker refuses this one topic. The batch is tried again."""

    def outputs(self, batch: Sequence[Message]) -> Iterable[KafkaRecord]:
        """Do the work. An outage is tried again, and any other error is some record's fault."""

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        """Give what goes out beside the dead letter of a record that cannot be handled."""


class Worker(threading.Thread):
    """A worker does one batch at a time, so what it cannot keep up with waits in Kafka."""

    def __init__(self, handler: Handler, cluster: Cluster, stopping: threading.Event) -> None:
        super().__init__(name=f"fcd-{handler.group}", daemon=True)
        self._handler, self._cluster, self._stopping = handler, cluster, stopping
        self._reader, self._sender = handler.reader(), KafkaSender(cluster)
        self._retrier = Retrier(handler.group, stopping, KafkaException)

    def is_ready(self) -> bool:
        return self.is_alive() and not self._retrier.is_stuck

    def run(self) -> None:
        with closing(self._reader):
            while not self._stopping.is_set():
                self._reader.follow(self._handler.topics())
                if batch := self._reader.take(self._handler.batch_size):
                    self._finish(batch)

    def _finish(self, batch: list[Message]) -> None:
        """Do the work, confirm its outputs, and store the offsets: only this order loses nothing.

        If a partition moves meanwhile, its next owner waits for the batch. If this process dies or
        is cut off, that owner does the batch again, which does no harm.
        """

        def attempt() -> None:
            nonlocal batch
            batch = self._reader.still_due(batch)
            try:
                together_or_singly(batch, self._work, self._set_aside)
            except TopicsRefusedError as error:
                for topic in error.topics:
                    self._handler.cannot_write(topic)
                raise

        if self._retrier.finish(attempt):
            self._reader.done(batch)

    def _work(self, batch: Sequence[Message]) -> None:
        """Count the attempt first, since after a crash Kafka hands out the same records again."""
        # The time tells a record from one at the same place in a topic that was deleted.
        places = [f"{m.topic()}:{m.partition()}@{m.offset()}:{m.timestamp()[1]}" for m in batch]
        with ATTEMPTS.at_batch("record", places):
            self._sender.send_confirmed(self._handler.outputs(batch))

    def _set_aside(self, message: Message, error: BaseException) -> None:
        reason = _reason(error)
        is_foreseen = isinstance(error, FcdError | ValidationError)
        facts = {"service": self._handler.group, "cause": reason}
        _log.error("dead letter", extra=facts, exc_info=None if is_foreseen else error)
        replies = self._handler.replies_to_poison(message, reason)
        self._sender.send_confirmed([*replies, dead_letter(message, reason, self._cluster)])


def together_or_singly(
    items: Sequence[Item],
    work: Callable[[Sequence[Item]], None],
    give_up: Callable[[Item, BaseException], None],
) -> None:
    """Work on all items at once. If that fails, work on each, and give up those that fail alone.

    Only an outage is raised.
    """
    try:
        work(items)
    except (*OUTAGES, KafkaException):
        raise
    except (Exception, PanicException) as error:
        if len(items) == 1:
            give_up(items[0], error)
            return
        for item in items:
            together_or_singly([item], work, give_up)


def _reason(error: BaseException) -> str:
    """Give the reason for a dead letter. An unforeseen error's own text may quote values."""
    if isinstance(error, ValidationError):
        return f"no envelope: {error.errors()[0]['msg']}"
    if isinstance(error, FcdError):
        return str(error)
    return f"cannot be handled: {type(error).__name__}"


class ServiceHandler:
    """The handler gives a service the envelopes of one topic, which also names its group."""

    def __init__(self, group: str, service: Service, cluster: Cluster, blobs: Blobs) -> None:
        self.group, self._service, self._cluster, self._blobs = group, service, cluster, blobs
        # Long work is confirmed message by message.
        self.batch_size = RECORDS_IN_A_BATCH if group == service.name else 1

    def topics(self) -> list[str]:
        return [self._cluster.topic(self.group)]

    def reader(self) -> GroupReader:
        return GroupReader(self._cluster, self.group)

    def cannot_write(self, topic: str) -> None:
        """Do nothing: every message needs the services' topics, so all must wait for it."""

    def outputs(self, batch: Sequence[Message]) -> list[KafkaRecord]:
        service, blobs = self._service, self._blobs
        try:
            envelopes = [envelope_of(message, blobs) for message in batch]
            if any(envelope.route[:1] != (service.name,) for envelope in envelopes):
                raise FcdError(f"the envelope is not for {service.name}")
            return [record_of(each, self._cluster, blobs) for each in service.handle(envelopes)]
        except OUTAGES as error:
            if is_own_fault(error, blobs):
                raise FcdError(f"its data cannot be used: {type(error).__name__}") from error
            raise

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        """Give none, since nobody is known to have sent it."""
        return []
