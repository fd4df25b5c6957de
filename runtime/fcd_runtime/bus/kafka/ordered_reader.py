"""Each topic's records are taken in one order: by their timestamps, across its partitions."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaException, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec

from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.reader import SECONDS_TO_ASK, GroupReader, Partition, place_of
from fcd_runtime.outages import log_outage

_SETTINGS = {
    "enable.partition.eof": True,
    # Only these let a member choose its partitions. The first spreads topics of one partition.
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin,range",
}
_SECONDS_HELD_BACK = 0.5

_log = logging.getLogger("fcd.kafka")


class OrderedReader(GroupReader):
    """An ordered reader reads all partitions of each topic whose first one the group gives it.

    `must_wait` says whether these records of one topic, and all after them, are to wait for now.
    """

    def __init__(
        self, cluster: Cluster, group: str, must_wait: Callable[[Sequence[Message]], bool]
    ) -> None:
        super().__init__(cluster, group, _SETTINGS)
        self._must_wait = must_wait
        self._given: list[str] = []
        """The group has given these topics to this member, and they are yet to be assigned."""
        self._counts: dict[str, int] = {}
        """The counts are each assigned topic's partitions, in the order of the topics' turns."""
        self._last_taken: dict[str, Partition] = {}
        self._held_until: dict[str, float] = {}

    def still_due(self, batch: list[Message]) -> list[Message]:
        by_topic = defaultdict(list)
        for message in batch:
            by_topic[message.topic() or ""].append(message)
        waiting = [topic for topic, own in by_topic.items() if self._must_wait(own)]
        with self._lock:
            for topic in waiting:
                self._held_until[topic] = time.monotonic() + _SECONDS_HELD_BACK
                for message in reversed(by_topic.pop(topic)):
                    self._in_hand[place_of(message)][0].put_back(message)
        return [message for own in by_topic.values() for message in own]

    def _on_assign(self, consumer: Consumer, given: list[TopicPartition]) -> None:
        self._given = [place.topic for place in given if place.partition == 0]
        consumer.assign([])
        super()._on_assign(consumer, [])

    def _on_revoke(self, consumer: Consumer, _taken: list[TopicPartition]) -> None:
        super()._on_revoke(consumer, [TopicPartition(*place) for place in self._partitions])
        self._given, self._counts, self._last_taken = [], {}, {}

    def _fetch(self, at_most: int, seconds: float) -> None:
        try:
            self._assign()
        except KafkaException as error:
            log_outage(_log, error)
        super()._fetch(at_most, seconds)

    def _assign(self) -> None:
        if not self._given:
            return
        described = self._admin.list_topics(timeout=SECONDS_TO_ASK).topics
        # A topic that has been deleted is given anew when it is back.
        found = {t: len(described[t].partitions) if t in described else 0 for t in self._given}
        counts = {topic: max(count, 1) for topic, count in found.items()}
        places = [TopicPartition(t, n) for t, count in counts.items() for n in range(count)]
        self._consumer.assign(places)
        super()._on_assign(self._consumer, places)
        self._given, self._counts = [], counts

    def _choose(self, at_most: int) -> list[Message]:
        having, now = {p.place[0] for p in self._partitions.values() if p.records}, time.monotonic()
        due = [t for t in self._counts if t in having and now >= self._held_until.get(t, 0)]
        # Asked after the fetch, the broker knows of all that was written before any fetched record.
        counts, batch = self._look_at_topics(due), list[Message]()
        for topic in due:
            try:
                # One that has grown waits for the rebalance that brings its new partitions.
                if counts.get(topic) != self._counts[topic]:
                    self._held_until[topic] = time.monotonic() + _SECONDS_HELD_BACK
                elif len(batch) < at_most:
                    batch += self._oldest(topic, at_most - len(batch))
                    self._counts[topic] = self._counts.pop(topic)  # the others go first next
            except KafkaException as error:
                log_outage(_log, error, topic=topic)
                self._held_until[topic] = time.monotonic() + SECONDS_TO_ASK
        return batch

    def _oldest(self, topic: str, at_most: int) -> list[Message]:
        """Take as many as are sure to be older than all that stay, here or in the broker."""
        partitions = [self._partitions[topic, n] for n in range(self._counts[topic])]
        if any(each.records and not each.is_free for each in partitions):
            return []
        unread = set(self._not_read_out(partitions) if len(partitions) > 1 else ())

        def next_time(partition: Partition) -> float:
            """Put one with unfetched records first, since it may hold the oldest of all."""
            is_unknown = not partition.records and partition in unread
            return -math.inf if is_unknown else partition.next_time()

        taken: list[Message] = []
        while len(taken) < at_most:
            # Producers stay with a partition for a while, which settles most ties.
            last = self._last_taken.get(topic)
            first, *others = sorted(partitions, key=lambda p: (next_time(p), p is not last))
            if not first.records:
                break
            self._last_taken[topic] = first
            until = next_time(others[0]) if others else math.inf
            while first.records and len(taken) < at_most and first.next_time() <= until:
                taken.append(first.pop())
        return taken

    def _not_read_out(self, partitions: list[Partition]) -> Iterable[Partition]:
        """Give those of which the broker has more than is fetched."""
        places = [TopicPartition(*each.place) for each in partitions]
        latest: Any = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = self._admin.list_offsets(
            dict.fromkeys(places, latest),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=SECONDS_TO_ASK,
        )
        positions = self._consumer.position(places)
        for each, place, position in zip(partitions, places, positions, strict=True):
            if max(position.offset, each.end_seen, 0) < ends[place].result().offset:
                yield each
