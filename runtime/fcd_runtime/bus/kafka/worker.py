"""Consumes records batch by batch. The order of work, outputs and offsets is here alone."""

import logging
import threading
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Protocol

import polars as pl
from confluent_kafka import KafkaException, Message
from pydantic import ValidationError

from fcd.errors import FcdError
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.reader import GroupReader
from fcd_runtime.bus.kafka.records import KafkaRecord, dead_letter
from fcd_runtime.bus.kafka.sender import KafkaSender, TopicsRefusedError
from fcd_runtime.outages import OUTAGES, Retrier

RECORDS_IN_A_BATCH = 1000
SECONDS_TO_STOP = 15
"""Work that is not done by then, or a broker that is away, is left to the next copy."""

_log = logging.getLogger("fcd.kafka")


class Handler(Protocol):
    """What is done with the records. Doing it twice must do no harm."""

    @property
    def group(self) -> str: ...

    @property
    def batch_size(self) -> int: ...

    def topics(self) -> list[str]:
        """It is asked before every poll."""

    def reader(self) -> GroupReader:
        """A new one, for its group."""

    def cannot_write(self, topic: str) -> None:
        """The broker refuses this one topic. The batch is tried again."""

    def outputs(self, batch: Sequence[Message]) -> Iterable[KafkaRecord]:
        """An outage is tried again. Any other error is some record's fault."""

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        """They go out beside its dead letter."""


class Worker(threading.Thread):
    """It takes no more until a batch is done, so what it cannot keep up with waits in Kafka."""

    def __init__(self, handler: Handler, cluster: Cluster, stopping: threading.Event) -> None:
        super().__init__(name=f"fcd-{handler.group}", daemon=True)
        self._handler, self._cluster, self._stopping = handler, cluster, stopping
        self._reader, self._sender = handler.reader(), KafkaSender(cluster)
        self._retrier = Retrier(handler.group, stopping, KafkaException)

    @property
    def is_stuck(self) -> bool:
        return self._retrier.is_stuck

    def run(self) -> None:
        with closing(self._reader):
            while not self._stopping.is_set():
                self._reader.follow(self._handler.topics())
                if batch := self._reader.take(self._handler.batch_size):
                    self._finish(batch)

    def _finish(self, batch: list[Message]) -> None:
        """The one order that loses nothing: do the work, confirm its outputs, store the offsets.

        If a partition moves meanwhile, its next owner waits for the batch. If this process dies or
        is cut off, that owner does the batch again, which does no harm.
        """

        def attempt() -> None:
            nonlocal batch
            batch = self._reader.still_due(batch)
            try:
                self._work(batch)
            except TopicsRefusedError as error:
                for topic in error.topics:
                    self._handler.cannot_write(topic)
                raise

        if self._retrier.finish(attempt):
            self._reader.done(batch)

    def _work(self, batch: Sequence[Message]) -> None:
        """Only an outage is raised. A batch that fails otherwise is done record by record."""
        try:
            with attempt_at(batch):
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


def _reason(error: BaseException) -> str:
    """Other errors' own texts may quote a record's values."""
    if isinstance(error, ValidationError):
        return f"no envelope: {error.errors()[0]['msg']}"
    if isinstance(error, FcdError):
        return str(error)
    return f"cannot be handled: {type(error).__name__}"


def attempt_at(batch: Sequence[Message]) -> AbstractContextManager[None]:
    """Count the block as an attempt. A batch with a suspect fails, to be done record by record."""
    # The time tells a record from one at the same place in a topic that was deleted.
    places = [f"{m.topic()}:{m.partition()}@{m.offset()}:{m.timestamp()[1]}" for m in batch]
    return ATTEMPTS.at_batch("record", places)
