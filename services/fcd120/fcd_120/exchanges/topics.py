"""OpenLineage events come by Kafka too. Each application has a topic, which says who sent them."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Message
from pydantic_core import from_json

from fcd.errors import FcdError, InputError
from fcd.parallel import join_all
from fcd_120.lineage.accepting import record_events
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.reader import GroupReader
from fcd_runtime.bus.kafka.records import KafkaRecord, dead_letter
from fcd_runtime.bus.kafka.worker import RECORDS_IN_A_BATCH, SECONDS_TO_STOP, Worker
from fcd_runtime.outages import OUTAGES, log_outage
from fcd_runtime.storage.database import Database

Senders = Callable[[], Mapping[str, str]]
"""The function gives the applications that use Kafka, each with its organization."""

_SECONDS_BETWEEN_LOOKS = 2

_log = logging.getLogger("fcd.kafka")


@contextmanager
def consuming(database: Database, cluster: Cluster, senders: Senders) -> Iterator[Worker]:
    stopping = threading.Event()
    worker = Worker(_Topics(database, cluster, senders), cluster, stopping)
    worker.start()
    try:
        yield worker
    finally:
        stopping.set()
        join_all([worker], SECONDS_TO_STOP)


class _Topics:
    group, batch_size = "lineage", RECORDS_IN_A_BATCH

    def __init__(self, database: Database, cluster: Cluster, senders: Senders) -> None:
        self._database, self._cluster, self._senders = database, cluster, senders
        self._organizations: dict[str, str] = {}
        """A topic that is given up stays here, for its records that are already fetched."""
        self._topics: list[str] = []
        self._next_look = 0.0

    def topics(self) -> list[str]:
        if time.monotonic() > self._next_look:
            try:
                self._look()
            except (*OUTAGES, FcdError) as error:
                log_outage(_log, error)
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return self._topics

    def _look(self) -> None:
        wanted = {self._cluster.lineage(name): owner for name, owner in self._senders().items()}
        self._organizations |= wanted
        refused = self._cluster.create(wanted, seconds=5)  # one may also have been deleted
        for topic, cause in refused.items():
            _log.error("a topic cannot be created", extra={"topic": topic, "cause": cause})
        self._topics = sorted(wanted.keys() - refused.keys())

    def reader(self) -> GroupReader:
        return GroupReader(self._cluster, self.group)

    def cannot_write(self, topic: str) -> None:
        """Do nothing: only dead letters are written, and the worker waits until it can."""

    def outputs(self, batch: Sequence[Message]) -> Iterator[KafkaRecord]:
        by_organization = defaultdict(list)
        for message in batch:
            by_organization[self._organizations[message.topic() or ""]].append(message)
        for organization, messages in by_organization.items():
            held = [_events_in(message) for message in messages]
            events = [event for own in held for event in own]
            outcomes = iter(record_events(self._database, organization, events))
            for message, own in zip(messages, held, strict=True):
                if reason := _refusal([next(outcomes).reason for _ in own]):
                    _log.warning("dead letter", extra={"topic": message.topic()})
                    yield dead_letter(message, reason, self._cluster)

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        """Give no reply, since OpenLineage's producers read none."""
        return []


def _events_in(message: Message) -> list[Any]:
    """Read one event, or an array of them. What is no JSON gives its error instead."""
    try:
        given = from_json((message.value() or b"").removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        return [InputError(f"the record is no JSON: {error}")]
    return given if isinstance(given, list) else [given]


def _refusal(reasons: Sequence[str | None]) -> str | None:
    if len(reasons) == 1:
        return reasons[0]
    return "; ".join(f"event {n}: {each}" for n, each in enumerate(reasons, start=1) if each)
