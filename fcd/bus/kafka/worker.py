"""Runs one service behind its topic."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import KafkaException, Message
from pydantic import ValidationError

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record, dead_letter, envelope_of, record_of
from fcd.bus.kafka.sender import Sender
from fcd.bus.service import OUTAGES, Service
from fcd.errors import FcdError
from fcd.storage.blobs import Blobs

_RECORDS_IN_A_BATCH = 100
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 5.0

_log = logging.getLogger("fcd.kafka")


class Worker(threading.Thread):
    """It takes no more until a batch is done, which is all the backpressure there need be."""

    def __init__(
        self, service: Service, cluster: Cluster, blobs: Blobs, stopping: threading.Event
    ) -> None:
        super().__init__(name=f"fcd-{service.name}", daemon=True)
        self._service, self._cluster, self._blobs = service, cluster, blobs
        self._stopping = stopping
        self._consumer, self._sender = cluster.consumer(service.name), Sender(cluster)

    def run(self) -> None:
        self._consumer.subscribe([self._cluster.topic(self._service.name)])
        try:
            while not self._stopping.is_set():
                if batch := self._take():
                    self._finish(batch)
        finally:
            self._consumer.close()

    def _take(self) -> list[Message]:
        """Waits for one record, and takes whatever else is there already."""
        first = self._consumer.poll(0.2)
        if first is None:  # not `if not first`: a record without a value is false too
            return []
        taken = [first, *self._consumer.consume(_RECORDS_IN_A_BATCH - 1, 0)]
        for failure in filter(None, (message.error() for message in taken)):
            if failure.fatal():
                raise KafkaException(failure)
            _log.warning("cannot consume", extra={"cause": failure.str()})
        return [message for message in taken if not message.error()]

    def _finish(self, batch: Sequence[Message]) -> None:
        """The one order that loses nothing: do the work, confirm its outputs, store the offsets.

        Partitions move only inside `poll`, so never between these steps. If this process dies or
        loses a partition, the next owner does the batch again, which does no harm.
        """
        pause = _FIRST_PAUSE
        while not self._attempt(batch):
            if self._stopping.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)
        for message in batch:
            with suppress(KafkaException):  # the partition is no longer ours
                self._consumer.store_offsets(message)

    def _attempt(self, batch: Sequence[Message]) -> bool:
        try:
            self._sender.send_confirmed(
                [out for message in batch for out in self._outputs(message)]
            )
        except (*OUTAGES, KafkaException) as error:
            facts = {"service": self._service.name, "cause": str(error).splitlines()[0]}
            _log.warning("outage; trying again", extra=facts)
            return False
        return True

    def _outputs(self, message: Message) -> list[Record]:
        """Only an outage is raised. Anything else is this record's fault, and must not block."""
        try:
            envelope = envelope_of(message, self._blobs)
            if envelope.route[:1] != (self._service.name,):
                raise FcdError(f"the envelope is not for {self._service.name}")
            onward = self._service.handle([envelope])
            return [record_of(each, self._cluster, self._blobs) for each in onward]
        except OUTAGES:
            raise
        except Exception as error:
            reason = _reason(error)
            _log.error("dead letter", extra={"service": self._service.name, "cause": reason})
            return [dead_letter(message, reason, self._cluster)]


def _reason(error: Exception) -> str:
    """Other errors' own texts may quote a record's values."""
    if isinstance(error, ValidationError):
        return f"no envelope: {error.errors()[0]['msg']}"
    return (
        str(error) if isinstance(error, FcdError) else f"cannot be handled: {type(error).__name__}"
    )
