"""Consumes records batch by batch. The order of work, outputs and offsets is here alone."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Protocol

import polars as pl
from confluent_kafka import KafkaException, Message, TopicPartition
from prometheus_client import Counter
from pydantic import ValidationError

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record, dead_letter
from fcd.bus.kafka.sender import Sender, TopicsRefusedError
from fcd.bus.service import OUTAGES, log_outage
from fcd.errors import FcdError

RECORDS_IN_A_BATCH = 1000
SECONDS_TO_STOP = 15
"""Work that is not done by then, or a broker that is away, is left to the next copy."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0
_SECONDS_HELD_BACK = 0.5

_OUTAGES = Counter("fcd_outages", "Batches that had to be tried again.", ["service"])
_log = logging.getLogger("fcd.kafka")


class Handler(Protocol):
    """What is done with the records. Doing it twice must do no harm."""

    @property
    def group(self) -> str: ...

    @property
    def batch_size(self) -> int: ...

    def topics(self) -> list[str]:
        """It is asked before every poll."""

    def must_wait(self, records: Sequence[Message]) -> bool:
        """Whether these records of one topic, and all after them, are to stay in Kafka for now."""

    def cannot_write(self, topic: str) -> None:
        """The broker refuses this one topic. The batch is tried again."""

    def outputs(self, batch: Sequence[Message]) -> Iterable[Record]:
        """An outage is tried again. Any other error is some record's fault."""

    def replies_to_poison(self, message: Message, reason: str) -> list[Record]:
        """They go out beside its dead letter."""


class Worker(threading.Thread):
    """It takes no more until a batch is done, so what it cannot keep up with waits in Kafka."""

    def __init__(self, handler: Handler, cluster: Cluster, stopping: threading.Event) -> None:
        super().__init__(name=f"fcd-{handler.group}", daemon=True)
        self._handler, self._cluster, self._stopping = handler, cluster, stopping
        self._consumer, self._sender = cluster.consumer(handler.group), Sender(cluster)
        self._topics: list[str] = []
        self._held_back: list[TopicPartition] = []
        self._held_until = 0.0
        self.is_stuck = False

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                self._follow_topics()
                if batch := self._take():
                    self._finish(batch)
        finally:
            self._consumer.close()

    def _follow_topics(self) -> None:
        if (topics := self._handler.topics()) != self._topics:
            if topics:
                self._consumer.subscribe(topics)
            else:
                self._consumer.unsubscribe()
            self._topics = topics
        if self._held_back and time.monotonic() > self._held_until:
            with suppress(KafkaException):
                self._consumer.resume(self._held_back)
            self._held_back = []

    def _take(self) -> list[Message]:
        """Waits for one record, and takes whatever else is there already."""
        first = self._consumer.poll(0.2)
        if first is None:  # not `if not first`: a record without a value is false too
            return []
        more = self._handler.batch_size - 1
        taken = [first, *(self._consumer.consume(more, 0) if more else ())]
        for failure in filter(None, (message.error() for message in taken)):
            if failure.fatal():
                raise KafkaException(failure)
            _log.warning("cannot consume", extra={"cause": failure.str()})
        return [message for message in taken if not message.error()]

    def _finish(self, batch: list[Message]) -> None:
        """The one order that loses nothing: do the work, confirm its outputs, store the offsets.

        Partitions move only inside `poll`, so never between these steps. If this process dies or
        loses a partition, the next owner does the batch again, which does no harm.
        """
        pause = _FIRST_PAUSE
        while True:
            try:
                batch = self._without_held_back(batch)
                self._work(batch)
                break
            except (*OUTAGES, KafkaException) as error:
                if isinstance(error, TopicsRefusedError):
                    for topic in error.topics:
                        self._handler.cannot_write(topic)
                _OUTAGES.labels(self._handler.group).inc()
                self.is_stuck = pause >= _LONGEST_PAUSE
                log_outage(_log, error, service=self._handler.group)
            if self._stopping.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)
        self.is_stuck = False
        last_by_partition = {(each.topic(), each.partition()): each for each in batch}
        for last in last_by_partition.values():
            with suppress(KafkaException):  # the partition is no longer ours
                self._consumer.store_offsets(last)

    def _work(self, batch: Sequence[Message]) -> None:
        """Only an outage is raised. A batch that fails otherwise is done record by record."""
        try:
            self._sender.send_confirmed(self._handler.outputs(batch))
        except (*OUTAGES, KafkaException):
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            if len(batch) == 1:
                self._bury(batch[0], error)
                return
            for message in batch:
                self._work([message])

    def _bury(self, message: Message, error: BaseException) -> None:
        reason = _reason(error)
        is_foreseen = isinstance(error, FcdError | ValidationError)
        facts = {"service": self._handler.group, "cause": reason}
        _log.error("dead letter", extra=facts, exc_info=None if is_foreseen else error)
        replies = self._handler.replies_to_poison(message, reason)
        self._sender.send_confirmed([*replies, dead_letter(message, reason, self._cluster)])

    def _without_held_back(self, batch: list[Message]) -> list[Message]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic()].append(message)
        waiting = {topic for topic, own in by_topic.items() if self._handler.must_wait(own)}
        firsts = {
            (each.topic() or "", each.partition() or 0): each.offset() or 0
            for each in reversed(batch)
            if each.topic() in waiting
        }
        for (topic, partition), offset in firsts.items():
            place = TopicPartition(topic, partition, offset)
            self._consumer.pause([place])
            self._held_back.append(place)
            self._held_until = time.monotonic() + _SECONDS_HELD_BACK
            self._consumer.seek(place)
        return [message for message in batch if message.topic() not in waiting]


def _reason(error: BaseException) -> str:
    """Other errors' own texts may quote a record's values."""
    if isinstance(error, ValidationError):
        return f"no envelope: {error.errors()[0]['msg']}"
    if isinstance(error, FcdError):
        return str(error)
    return f"cannot be handled: {type(error).__name__}"
