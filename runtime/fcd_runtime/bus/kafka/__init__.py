"""The bus of the mesh: each service behind its own topic, in any number of copies."""

import math
import queue
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException

from fcd.errors import FcdError
from fcd.parallel import join_all
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import SERVICES, Envelope
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.inspection import oldest_waiting
from fcd_runtime.bus.kafka.records import record_of
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.bus.kafka.station import ServiceHandler
from fcd_runtime.bus.kafka.worker import SECONDS_TO_STOP, Worker
from fcd_runtime.bus.lanes import topic_at, topics_of
from fcd_runtime.bus.service import Service
from fcd_runtime.outages import Retrier
from fcd_runtime.periodic_tasks import PeriodicTask
from fcd_runtime.storage.blobs import Blobs

# Offsets are committed every half second, so a record this old is really waiting.
_STALLED_AFTER_SECONDS = 2
_SECONDS_A_LOOK_HOLDS = 2
_SENDINGS_QUEUED = 1000


class KafkaBus:
    def __init__(self, cluster: Cluster, blobs: Blobs) -> None:
        self._cluster, self._blobs = cluster, blobs
        self._stopping = threading.Event()
        self._outgoing: queue.Queue[Sequence[Envelope]] = queue.Queue(_SENDINGS_QUEUED)
        self._threads: list[threading.Thread] = []
        self._admin = cluster.admin()
        self._workers: list[Worker] = []
        self._producing = Retrier("producer", self._stopping, KafkaException)
        self._stalls: dict[str, tuple[bool, float]] = {}
        self.tasks = [PeriodicTask("topics", 10, self._restore_topics, is_counted=False)]

    def start(self, services: Iterable[Service]) -> None:
        cluster = self._cluster
        cluster.create_topics()
        self._workers = [
            Worker(ServiceHandler(station, service, cluster, self._blobs), cluster, self._stopping)
            for service in services
            for station in topics_of(service.name, service.engine)
        ]
        producer = threading.Thread(target=self._produce, name="fcd-producer", daemon=True)
        self._threads = [*self._workers, producer]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        join_all(self._threads, SECONDS_TO_STOP)

    def send(self, *envelopes: Envelope) -> None:
        with suppress(queue.Full):  # the broker is away; the message's deadline brings it back
            self._outgoing.put_nowait(envelopes)

    def holds(self, envelope: Envelope) -> bool:
        """Kafka cannot be asked for one message, so any stall on its route counts as its own."""
        stations = (topic_at(service, envelope) for service in envelope.route)
        return self._producing.is_failing or any(map(self._is_stalled, stations))

    def is_ready(self) -> bool:
        try:
            self._admin.list_topics(self._cluster.topic(SERVICES[0]), timeout=2)
        except KafkaException:
            return False
        is_stuck = self._producing.is_stuck or any(worker.is_stuck for worker in self._workers)
        return not is_stuck and all(thread.is_alive() for thread in self._threads)

    def _is_stalled(self, station: str) -> bool:
        """Whether the broker is down, or the service is down or behind."""
        is_stalled, looked_at = self._stalls.get(station, (False, -math.inf))
        if time.monotonic() - looked_at > _SECONDS_A_LOOK_HOLDS:
            try:
                written = oldest_waiting(self._cluster, station) or math.inf
            except KafkaException:
                written = 0
            is_stalled = written < time.time() - _STALLED_AFTER_SECONDS
            self._stalls[station] = is_stalled, time.monotonic()
        return is_stalled

    def _restore_topics(self) -> None:
        """Make a deleted topic again. Its messages are sent again at their deadlines."""
        with suppress(FcdError):  # the workers report an outage
            self._cluster.create_topics(seconds=2)

    def _produce(self) -> None:
        cluster, sender = self._cluster, KafkaSender(self._cluster)

        def send(envelopes: list[Envelope]) -> None:
            sender.send_confirmed(record_of(e, cluster, self._blobs) for e in bundled(envelopes))

        while not (self._stopping.is_set() and self._outgoing.empty()):
            waiting: list[Envelope] = []
            with suppress(queue.Empty):
                waiting += self._outgoing.get(timeout=0.2)
                for _ in range(self._outgoing.qsize()):
                    waiting += self._outgoing.get_nowait()
            self._producing.finish(partial(send, waiting))
