"""A wake-up tells a client that has found nothing when to ask again.

Announcements do not suffice: none is made when a lease runs out, or an item is acknowledged that
another waited behind.
"""

import threading
import time

from fcd.front_door import REPLY, KafkaHeader
from fcd_manager.feeds.notifier import Awaited, arrived
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.storage.database import Database

_SECONDS_REMEMBERED = 60  # a client that still waits has asked again by then


class WakeUps:
    def __init__(self, database: Database, cluster: Cluster) -> None:
        self._database, self._cluster, self._sender = database, cluster, KafkaSender(cluster)
        self._until: dict[Awaited, float] = {}
        self._lock = threading.Lock()

    def expect(self, awaited: Awaited) -> None:
        with self._lock:
            self._until[awaited] = time.monotonic() + _SECONDS_REMEMBERED

    def send_due(self) -> None:
        with self._lock:
            moment = time.monotonic()
            self._until = {each: end for each, end in self._until.items() if end > moment}
            waiting = list(self._until)
        due = arrived(self._database, waiting)
        with self._lock:
            for each in due:
                self._until.pop(each, None)
        # A wake-up is a reply to no call, which a plain consumer passes over like any other.
        if topics := {self._cluster.outbound(each.application) for each in due}:
            headers: dict[str, str] = {KafkaHeader.TYPE: REPLY}
            self._sender.send_confirmed(KafkaRecord(t, None, b"null", headers) for t in topics)
