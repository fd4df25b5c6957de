"""Knows which applications use the front door, and sees to it that they have their topics."""

import logging
import threading
import time

from sqlmodel import select

from fcd.errors import FcdError
from fcd_manager.access.tables import Application
from fcd_manager.connectors.front_door.uploads import remove_abandoned
from fcd_manager.dead_letters.refused_records import HandledLetters
from fcd_manager.feeds.record_store import RecordStore
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.dead_letters import note_passed
from fcd_runtime.callers import Caller
from fcd_runtime.outages import OUTAGES, log_outage
from fcd_runtime.storage.database import Database

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_CHORES = _SECONDS_SET_ASIDE = 5

_log = logging.getLogger("fcd.kafka")


class KafkaApplications(threading.Thread):
    def __init__(
        self, database: Database, store: RecordStore, cluster: Cluster, stopping: threading.Event
    ) -> None:
        super().__init__(name="fcd-keeper", daemon=True)
        self._database, self._store, self._cluster, self._stopping = (
            database,
            store,
            cluster,
            stopping,
        )
        self._lock = threading.Lock()
        self._wanted: dict[str, Caller] = {}
        self._chores_at = 0.0
        self._unwritable_until: dict[str, float] = {}
        self.callers: dict[str, Caller] = {}
        """By name, those whose topics exist."""

    def run(self) -> None:
        pause, has_noted = 0.0, False
        while not self._stopping.wait(pause):
            try:
                self.look()
                if not has_noted:
                    note_passed(self._cluster, HandledLetters(self._database))
                    has_noted = True
                pause = _SECONDS_BETWEEN_LOOKS
            except (*OUTAGES, FcdError) as error:
                log_outage(_log, error)
                pause = 2

    def look(self) -> None:
        users = select(Application.name, Application.organization).filter_by(uses_kafka=True)
        with self._lock:
            with self._database.read() as session:
                wanted = {name: Caller(name, owner) for name, owner in session.exec(users)}
            has_chores = time.monotonic() > self._chores_at
            if wanted != self._wanted or has_chores:
                self.callers, self._wanted = self._with_topics(wanted), wanted
            if has_chores:
                remove_abandoned(self._store)
                self._chores_at = time.monotonic() + _SECONDS_BETWEEN_CHORES

    def cannot_write(self, topic: str) -> None:
        self._unwritable_until[topic] = time.monotonic() + _SECONDS_SET_ASIDE

    def is_set_aside(self, application: str) -> bool:
        """One whose outbound topic is refused must wait by itself, and not hold up the others."""
        until = self._unwritable_until.get(self._cluster.outbound(application), 0)
        return time.monotonic() < until

    def _with_topics(self, callers: dict[str, Caller]) -> dict[str, Caller]:
        cluster = self._cluster
        topics = {name: {cluster.inbound(name), cluster.outbound(name)} for name in callers}
        refused = cluster.create([topic for both in topics.values() for topic in both], seconds=5)
        for topic, cause in refused.items():
            _log.error("a topic cannot be created", extra={"topic": topic, "cause": cause})
        return {name: each for name, each in callers.items() if topics[name].isdisjoint(refused)}
