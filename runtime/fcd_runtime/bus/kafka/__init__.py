"""On the bus of the mesh, each service runs behind its own topics, in any number of copies."""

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
from fcd_runtime.bus.kafka.worker import SECONDS_TO_STOP, ServiceHandler, Worker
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
        self._producer = threading.Thread(target=self._produce, name="fcd-producer", daemon=True)
        self._admin = cluster.admin()
        self._workers: list[Worker] = []
        self._producing = Retrier("producer", self._stopping, KafkaException)
        self._stalls: dict[str, tuple[bool, float]] = {}
        self.tasks = [PeriodicTask("topics", 10, self._restore_topics, is_counted=False)]

    def start(self, services: Iterable[Service]) -> None:
        cluster, blobs = self._cluster, self._blobs
        cluster.create_topics()
        self._workers = [
            Worker(ServiceHandler(topic, service, cluster, blobs), cluster, self._stopping)
            for service in services
            for topic in topics_of(service.name, service.engine)
        ]
        for thread in (*self._workers, self._producer):
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        join_all([*self._workers, self._producer], SECONDS_TO_STOP)

    def send(self, *envelopes: Envelope) -> None:
        with suppress(queue.Full):  # the broker is away; the message's deadline brings it back
            self._outgoing.put_nowait(envelopes)

    def holds(self, envelope: Envelope) -> bool:
        """Tell whether its route is stalled anywhere, since Kafka cannot be asked for a message."""
        topics = (topic_at(service, envelope) for service in envelope.route)
        return self._producing.is_failing or any(map(self._is_stalled, topics))

    def is_ready(self) -> bool:
        try:
            self._admin.list_topics(self._cluster.topic(SERVICES[0]), timeout=2)
        except KafkaException:
            return False
        can_send = self._producer.is_alive() and not self._producing.is_stuck
        return can_send and all(worker.is_ready() for worker in self._workers)

    def _is_stalled(self, topic: str) -> bool:
        """Tell whether the broker is down, or the service is down or behind."""
        is_stalled, looked_at = self._stalls.get(topic, (False, -math.inf))
        if time.monotonic() - looked_at > _SECONDS_A_LOOK_HOLDS:
            try:
                written = oldest_waiting(self._cluster, topic) or math.inf
            except KafkaException:
                written = 0
            is_stalled = written < time.time() - _STALLED_AFTER_SECONDS
            self._stalls[topic] = is_stalled, time.monotonic()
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
