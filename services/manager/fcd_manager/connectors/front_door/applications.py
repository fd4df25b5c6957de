"""The front door knows which applications use it, and sees to it that they have their topics."""

import logging
import threading
import time

from sqlmodel import select

from fcd_manager.access.tables import Application
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database

_SECONDS_SET_ASIDE = 5
_USERS = select(Application.name, Application.organization).filter_by(uses_kafka=True)

_log = logging.getLogger("fcd.kafka")


def organizations_by_user(database: Database) -> dict[str, str]:
    """Name the applications that use Kafka, each with its organization."""
    with database.read() as session:
        return dict(session.exec(_USERS).all())


class KafkaApplications:
    def __init__(self, database: Database, cluster: Cluster) -> None:
        self._database, self._cluster, self._lock = database, cluster, threading.Lock()
        self._wanted: dict[str, str] = {}
        self._unwritable_until: dict[str, float] = {}
        self.callers: dict[str, Caller] = {}
        """The applications whose topics exist stand here by name."""

    def look(self, *, restore_topics: bool = False) -> None:
        """Take up new applications. To restore deleted topics, the broker is asked in any case."""
        with self._lock:
            wanted = organizations_by_user(self._database)
            if restore_topics or wanted != self._wanted:
                self.callers, self._wanted = self._with_topics(wanted), wanted

    def cannot_write(self, topic: str) -> None:
        self._unwritable_until[topic] = time.monotonic() + _SECONDS_SET_ASIDE

    def is_set_aside(self, application: str) -> bool:
        """Tell whether its outbound topic is refused. It then waits, and holds up no other."""
        until = self._unwritable_until.get(self._cluster.outbound(application), 0)
        return time.monotonic() < until

    def _with_topics(self, owners: dict[str, str]) -> dict[str, Caller]:
        cluster = self._cluster
        topics = {name: {cluster.inbound(name), cluster.outbound(name)} for name in owners}
        refused = cluster.create([topic for both in topics.values() for topic in both], seconds=5)
        for topic, cause in refused.items():
            _log.error("a topic cannot be created", extra={"topic": topic, "cause": cause})
        usable = (name for name in owners if topics[name].isdisjoint(refused))
        return {name: Caller(name, owners[name]) for name in usable}
