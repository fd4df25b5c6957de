"""Tells a client that has found nothing when to ask again, so that it need not keep asking.

Announcements do not suffice: none is made when a lease runs out, or an item is acknowledged that
another waited behind.
"""

import logging
import threading
import time

from confluent_kafka import KafkaException

from fcd.front_door import REPLY, Header
from fcd_manager.feeds.notifier import SECONDS_BETWEEN_LOOKS, Awaited, arrived
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender
from fcd_runtime.outages import OUTAGES, log_outage
from fcd_runtime.storage.database import Database

_SECONDS_REMEMBERED = 60  # a client that still waits has asked again by then

_log = logging.getLogger("fcd.kafka")


class WakeUps(threading.Thread):
    def __init__(self, database: Database, cluster: Cluster, stopping: threading.Event) -> None:
        super().__init__(name="fcd-wake-ups", daemon=True)
        self._database, self._cluster, self._stopping = database, cluster, stopping
        self._until: dict[Awaited, float] = {}
        self._lock = threading.Lock()

    def expect(self, awaited: Awaited) -> None:
        with self._lock:
            self._until[awaited] = time.monotonic() + _SECONDS_REMEMBERED

    def run(self) -> None:
        sender, pause = KafkaSender(self._cluster), SECONDS_BETWEEN_LOOKS
        while not self._stopping.wait(pause):
            try:
                if applications := self._take_due():
                    sender.send_confirmed(map(self._wake_up, applications))
                pause = SECONDS_BETWEEN_LOOKS
            except (*OUTAGES, KafkaException) as error:
                log_outage(_log, error)
                pause = 2

    def _take_due(self) -> set[str]:
        with self._lock:
            moment = time.monotonic()
            self._until = {each: end for each, end in self._until.items() if end > moment}
            waiting = list(self._until)
        due = arrived(self._database, waiting)
        with self._lock:
            for each in due:
                self._until.pop(each, None)
        return {each.application for each in due}

    def _wake_up(self, application: str) -> KafkaRecord:
        """It is a reply to no call, which a plain consumer passes over like any other."""
        return KafkaRecord(self._cluster.outbound(application), None, b"null", {Header.TYPE: REPLY})
