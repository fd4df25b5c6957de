"""Takes each topic's records in one order: by their timestamps, if it has several partitions."""

import logging
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.reader import SECONDS_TO_POLL, Reader
from fcd.bus.service import log_outage

_SETTINGS = {
    "enable.partition.eof": True,
    # Only these let a member choose its partitions. The first spreads topics of one partition.
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin,range",
}
_BYTES_READ_AHEAD, _BYTES_BESIDE_A_VALUE = 8 * 2**20, 500
_SECONDS_HELD_BACK = 0.5
_SECONDS_TO_ASK = 2

_log = logging.getLogger("fcd.kafka")


@dataclass
class _Partition:
    place: TopicPartition
    records: deque[Message] = field(default_factory=deque)
    """Those that are fetched and not yet taken."""
    size: int = 0
    end_seen: int = -1
    is_paused: bool = False
    is_read_out: bool = True
    """Whether the broker has nothing beyond `records`."""

    def next_time(self) -> float:
        """One with records that are not yet fetched may hold the oldest of all."""
        if self.records:
            return self.records[0].timestamp()[1]
        return math.inf if self.is_read_out else -math.inf


class OrderedReader(Reader):
    """The member of the group that is given a topic's first partition reads all of them.

    `must_wait` says whether these records of one topic, and all after them, are to wait for now.
    """

    def __init__(
        self, cluster: Cluster, group: str, must_wait: Callable[[Sequence[Message]], bool]
    ) -> None:
        super().__init__(cluster.consumer(group, _SETTINGS))
        # The consumer's own questions would wait behind its fetches.
        self._admin, self._must_wait = cluster.admin(), must_wait
        self._given: list[str] = []
        """The topics that the group has given to this member, until they are assigned."""
        self._partitions: dict[str, list[_Partition]] = {}
        self._last_taken: dict[str, _Partition] = {}
        self._held_until: dict[str, float] = {}
        self._has_more = False

    def take(self, at_most: int) -> list[Message]:
        batch: list[Message] = []
        try:
            self._assign()
        except KafkaException as error:
            log_outage(_log, error)
        self._fetch(at_most, 0 if self._has_more else SECONDS_TO_POLL)
        for topic in self._topics_with_records():
            if len(batch) < at_most and time.monotonic() >= self._held_until.get(topic, 0):
                batch += self._oldest(topic, at_most - len(batch))
                self._partitions[topic] = self._partitions.pop(topic)  # the others go first next
        self._has_more = bool(batch and self._topics_with_records())
        return batch

    def still_due(self, batch: list[Message]) -> list[Message]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic() or ""].append(message)
        waiting = [topic for topic, own in by_topic.items() if self._must_wait(own)]
        for topic in waiting:
            self._held_until[topic] = time.monotonic() + _SECONDS_HELD_BACK
            for message in reversed(by_topic.pop(topic)):
                partition = self._partitions[topic][message.partition() or 0]
                partition.records.appendleft(message)
                partition.size += _size(message)
        return [message for own in by_topic.values() for message in own]

    def _subscribe(self, topics: list[str]) -> None:
        self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke)

    def _on_assign(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        self._given = [place.topic for place in given if place.partition == 0]
        consumer.assign([])

    def _on_revoke(self, consumer: Consumer, _taken: list[TopicPartition]) -> None:
        paused = [each.place for own in self._partitions.values() for each in own if each.is_paused]
        with suppress(KafkaException):
            consumer.resume(paused)
        self._given, self._partitions, self._last_taken = [], {}, {}

    def _assign(self) -> None:
        if not self._given:
            return
        described = self._admin.list_topics(timeout=_SECONDS_TO_ASK).topics
        # A topic that has been deleted is given anew when it is back.
        counts = {t: len(described[t].partitions) if t in described else 0 for t in self._given}
        places = {t: [TopicPartition(t, n) for n in range(max(counts[t], 1))] for t in counts}
        self._consumer.assign([place for own in places.values() for place in own])
        self._partitions = {topic: list(map(_Partition, own)) for topic, own in places.items()}
        self._given = []

    def _fetch(self, at_most: int, seconds: float) -> None:
        self._limit_reading_ahead()
        for message in self._poll(at_most, seconds):
            # Without partitions, they were revoked during the poll.
            partitions = self._partitions.get(message.topic() or "")
            if partitions and (failure := message.error()) is None:
                partition = partitions[message.partition() or 0]
                partition.records.append(message)
                partition.size += _size(message)
            elif partitions and failure and failure.code() == KafkaError._PARTITION_EOF:
                partitions[message.partition() or 0].end_seen = message.offset() or 0

    def _limit_reading_ahead(self) -> None:
        for partitions in self._partitions.values():
            for each in partitions:
                is_full = each.size > _BYTES_READ_AHEAD / (2 if each.is_paused else 1)
                if is_full != each.is_paused:
                    with suppress(KafkaException):
                        (self._consumer.pause if is_full else self._consumer.resume)([each.place])
                        each.is_paused = is_full

    def _topics_with_records(self) -> list[str]:
        return [t for t, own in self._partitions.items() if any(each.records for each in own)]

    def _oldest(self, topic: str, at_most: int) -> list[Message]:
        """As many as are sure to be older than all that stay, here or in the broker."""
        partitions, taken = self._partitions[topic], list[Message]()
        if len(partitions) > 1:
            try:
                self._ask_for_ends(partitions)
            except KafkaException as error:
                log_outage(_log, error, topic=topic)
                self._held_until[topic] = time.monotonic() + _SECONDS_TO_ASK
                return []
        while len(taken) < at_most:
            # Producers stay with a partition for a while, which settles most ties.
            last = self._last_taken.get(topic)
            first, *others = sorted(partitions, key=lambda p: (p.next_time(), p is not last))
            if not first.records:
                break
            self._last_taken[topic] = first
            until = others[0].next_time() if others else math.inf
            while first.records and len(taken) < at_most and first.next_time() <= until:
                taken.append(first.records.popleft())
                first.size -= _size(taken[-1])
        return taken

    def _ask_for_ends(self, partitions: list[_Partition]) -> None:
        """It asks after the fetch, so it sees all that was written before any fetched record."""
        places = [each.place for each in partitions]
        latest: Any = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = self._admin.list_offsets(
            dict.fromkeys(places, latest),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=_SECONDS_TO_ASK,
        )
        for each, position in zip(partitions, self._consumer.position(places), strict=True):
            end = ends[each.place].result().offset
            each.is_read_out = max(position.offset, each.end_seen, 0) >= end


def _size(message: Message) -> int:
    return len(message) + _BYTES_BESIDE_A_VALUE
