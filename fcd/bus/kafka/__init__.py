"""The bus of the mesh: each service behind its own topic, in any number of copies."""

import logging
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from confluent_kafka import KafkaException

from fcd.bus.bundles import bundled
from fcd.bus.envelope import SERVICES, Envelope
from fcd.bus.kafka.backlog import oldest_waiting
from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import record_of
from fcd.bus.kafka.sender import Sender
from fcd.bus.kafka.station import Station
from fcd.bus.kafka.worker import Worker
from fcd.bus.service import OUTAGES, Service
from fcd.storage.blobs import Blobs

# Offsets are committed every half second, so a record this old is really waiting.
_STALLED_AFTER_SECONDS = 2
_SECONDS_A_LOOK_HOLDS = 1
_SENDINGS_QUEUED = 1000

_log = logging.getLogger("fcd.kafka")


class KafkaBus:
    def __init__(self, cluster: Cluster, blobs: Blobs) -> None:
        self._cluster, self._blobs = cluster, blobs
        self._stopping = threading.Event()
        self._outgoing: queue.Queue[Sequence[Envelope]] = queue.Queue(_SENDINGS_QUEUED)
        self._threads: list[threading.Thread] = []
        self._admin = cluster.admin()
        self._is_stalled, self._looked_at = False, -float("inf")

    def start(self, services: Iterable[Service]) -> None:
        self._cluster.create_topics()
        self._threads = [
            Worker(Station(each, self._cluster, self._blobs), self._cluster, self._stopping)
            for each in services
        ]
        self._threads.append(threading.Thread(target=self._produce, name="fcd-send", daemon=True))
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def send(self, *envelopes: Envelope) -> None:
        with suppress(queue.Full):  # the broker is away; the message's deadline brings it back
            self._outgoing.put_nowait(envelopes)

    def holds(self, message_id: str) -> bool:
        """Kafka cannot be asked for one message. So deadlines wait while anything else does."""
        if time.monotonic() - self._looked_at > _SECONDS_A_LOOK_HOLDS:
            self._is_stalled, self._looked_at = self._look_for_a_stall(), time.monotonic()
        return self._is_stalled

    def is_ready(self) -> bool:
        try:
            self._admin.list_topics(self._cluster.topic(SERVICES[0]), timeout=2)
        except KafkaException:
            return False
        return all(thread.is_alive() for thread in self._threads)

    def _look_for_a_stall(self) -> bool:
        """Whether the broker is down, or some service is down or behind."""
        long_ago = time.time() - _STALLED_AFTER_SECONDS
        try:
            written = (oldest_waiting(self._cluster, service) for service in SERVICES)
            return any(moment is not None and moment < long_ago for moment in written)
        except KafkaException:
            return True

    def _produce(self) -> None:
        sender = Sender(self._cluster)
        while not (self._stopping.is_set() and self._outgoing.empty()):
            waiting: list[Envelope] = []
            with suppress(queue.Empty):
                waiting += self._outgoing.get(timeout=0.2)
                for _ in range(self._outgoing.qsize()):
                    waiting += self._outgoing.get_nowait()
            records = (record_of(each, self._cluster, self._blobs) for each in bundled(waiting))
            try:
                sender.send_confirmed(records)
            except (*OUTAGES, KafkaException) as error:
                facts = {"count": len(waiting), "cause": str(error)}
                _log.warning("left until their deadline", extra=facts)
