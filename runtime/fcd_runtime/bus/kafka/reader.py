"""A reader takes its group's records as they come, and stores the offsets of those done."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)

from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.holds import Holds, Place

SECONDS_TO_ASK = 2

_OF_TOPIC = "fcd-topic "
_SECONDS_TO_POLL = 0.2
_SECONDS_BETWEEN_LOOKS = 3
_SECONDS_UNPOLLED, _RECORDS_MEANWHILE = 0.3, 10
_BYTES_READ_AHEAD, _BYTES_BESIDE_A_VALUE = 8 * 2**20, 500

_log = logging.getLogger("fcd.kafka")


@dataclass(eq=False)
class Partition:
    """A partition's state is kept here from its assignment until it is revoked."""

    place: Place
    topic_id: str | None = None
    """By this, a topic that is made anew is told from the one that had its name."""
    records: deque[Message] = field(default_factory=deque)
    """These records are fetched and not yet taken."""
    size: int = 0
    end_seen: int = -1
    is_paused: bool = False
    is_free: bool = False
    """No earlier owner still works on a partition that is known to be free."""

    @property
    def mark(self) -> str:
        """Give what says beside a committed offset which topic of this name it counts in."""
        return "" if self.topic_id is None else _OF_TOPIC + self.topic_id

    def add(self, message: Message) -> None:
        self.records.append(message)
        self.size += len(message) + _BYTES_BESIDE_A_VALUE

    def pop(self) -> Message:
        message = self.records.popleft()
        self.size -= len(message) + _BYTES_BESIDE_A_VALUE
        return message

    def put_back(self, message: Message) -> None:
        self.add(message)
        self.records.rotate()

    def next_time(self) -> float:
        return self.records[0].timestamp()[1] if self.records else math.inf


class GroupReader:
    """A group reader shares partitions with its service's other copies, and keeps their order.

    While its caller works, a thread goes on polling, so that a rebalance waits for no work. A
    partition that is revoked meanwhile is held until `done`.
    """

    def __init__(self, cluster: Cluster, group: str, more: Mapping[str, Any] | None = None) -> None:
        self._consumer = cluster.consumer(group, more)
        # The consumer's own questions would wait behind its fetches.
        self._admin, self._holds = cluster.admin(), Holds(self._consumer)
        self._topics: list[str] = []
        self._partitions: dict[Place, Partition] = {}
        self._in_hand: dict[Place, tuple[Partition, int]] = {}
        """The last batch is from these partitions, each with its first offset."""
        self._has_more = False
        self._polled_at = self._look_at = 0.0
        self._failure: KafkaException | None = None
        self._lock, self._closing = threading.Lock(), threading.Event()
        threading.Thread(target=self._keep_polling, name="fcd-poller", daemon=True).start()

    def follow(self, topics: list[str]) -> None:
        if topics != self._topics:
            with self._lock:
                if topics:
                    self._consumer.subscribe(topics, self._on_assign, self._on_revoke)
                else:
                    self._consumer.unsubscribe()
            self._topics = topics

    def take(self, at_most: int) -> list[Message]:
        """Wait a moment for records. Call `done` before taking more."""
        with self._lock:
            if self._failure:
                raise self._failure
            self._fetch(at_most, 0 if self._has_more else _SECONDS_TO_POLL)
            if time.monotonic() > self._look_at:
                self._look_at_topics({topic for topic, _ in self._partitions})
                self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            self._ask_for_holds()
            batch = self._choose(at_most)
            self._in_hand = {
                place: (self._partitions[place], first.offset() or 0)
                for place, first in _lasts(reversed(batch)).items()
            }
            self._has_more = bool(batch) and any(p.records for p in self._partitions.values())
            return batch

    def still_due(self, batch: list[Message]) -> list[Message]:
        """Give what of the last batch is to be done now. The rest is taken again later."""
        return batch

    def done(self, batch: Iterable[Message]) -> None:
        lasts = _lasts(batch)
        with self._lock:
            for place, (partition, first) in self._in_hand.items():
                last = lasts.get(place)
                if self._partitions.get(place) is not partition:
                    self._holds.lift(place, first if last is None else (last.offset() or 0) + 1)
                elif last is not None:
                    following, epoch = (last.offset() or 0) + 1, last.leader_epoch()
                    stored = TopicPartition(
                        *place, following, partition.mark, -1 if epoch is None else epoch
                    )
                    with suppress(KafkaException):  # its topic is gone
                        self._consumer.store_offsets(offsets=[stored])
            self._in_hand = {}

    def close(self) -> None:
        self._closing.set()
        self.done([])
        with self._lock:
            self._holds.commit()
            self._consumer.close()

    def _on_assign(self, _consumer: Consumer, given: list[TopicPartition]) -> None:
        self._holds.on_assign()
        self._look_at = 0.0
        self._partitions |= {place: Partition(place) for place in _places(given)}

    def _on_revoke(self, _consumer: Consumer, taken: list[TopicPartition]) -> None:
        gone = [self._partitions.pop(each) for each in _places(taken) if each in self._partitions]
        for partition in gone:
            self._pause(partition, is_paused=False)  # a pause would outlast the assignment
        in_hand = self._in_hand.values()
        self._holds.on_revoke({each.place: first for each, first in in_hand if each in gone})

    def _choose(self, at_most: int) -> list[Message]:
        """Make a batch, beginning with the partition whose next record is the oldest."""
        batch: list[Message] = []
        for partition in sorted(self._partitions.values(), key=Partition.next_time):
            while partition.is_free and partition.records and len(batch) < at_most:
                batch.append(partition.pop())
        return batch

    def _keep_polling(self) -> None:
        while not self._closing.wait(_SECONDS_UNPOLLED):
            if self._topics and time.monotonic() - self._polled_at > _SECONDS_UNPOLLED:
                with self._lock:
                    try:
                        if not self._closing.is_set():
                            self._fetch(_RECORDS_MEANWHILE, 0)
                    except KafkaException as error:
                        self._failure = error
                        return

    def _fetch(self, at_most: int, seconds: float) -> None:
        self._holds.keep_up()
        for each in self._partitions.values():
            self._pause(each, is_paused=each.size > _BYTES_READ_AHEAD / (1 + each.is_paused))
        for message in self._poll(at_most, seconds):
            # Without a partition, it was revoked during the poll.
            partition = self._partitions.get(place_of(message))
            if (failure := message.error()) is None:
                if partition:
                    partition.add(message)
            elif failure.fatal():
                raise KafkaException(failure)
            elif failure.code() != KafkaError._PARTITION_EOF:
                _log.warning("cannot consume", extra={"cause": failure.str()})
            elif partition:
                partition.end_seen = message.offset() or 0
        self._polled_at = time.monotonic()

    def _poll(self, at_most: int, seconds: float) -> Iterator[Message]:
        """Wait for one record or event, and take whatever else is there already."""
        first = self._consumer.poll(seconds)
        if first is not None:  # not `if first`: a record without a value is false
            yield first
            yield from self._consumer.consume(at_most - 1, 0) if at_most > 1 else ()

    def _pause(self, partition: Partition, *, is_paused: bool) -> None:
        if is_paused != partition.is_paused:
            change = self._consumer.pause if is_paused else self._consumer.resume
            with suppress(KafkaException):
                change([TopicPartition(*partition.place)])
                partition.is_paused = is_paused

    def _ask_for_holds(self) -> None:
        """Free the partitions that nobody holds. Each goes on where its holder has ended."""
        unsure = [p.place for p in self._partitions.values() if p.records and not p.is_free]
        with suppress(KafkaException):  # they wait until the broker answers
            for place, committed in self._holds.free_among(unsure).items() if unsure else ():
                partition, mark = self._partitions[place], committed.metadata or ""
                # A last commit can arrive when its topic has been deleted and made anew.
                is_stale = mark.startswith(_OF_TOPIC) and partition.mark not in ("", mark)
                if not is_stale and committed.offset > (partition.records[0].offset() or 0):
                    self._go_to(partition, committed.offset)
                partition.is_free = True

    def _look_at_topics(self, topics: Collection[str]) -> dict[str, int]:
        """Count the partitions of those that the broker knows. One made anew is read anew."""
        if not topics:
            return {}
        counts, asked = {}, TopicCollection(list(topics))
        answers = self._admin.describe_topics(asked, request_timeout=SECONDS_TO_ASK)
        for topic, answer in answers.items():
            with suppress(KafkaException):  # the client reports an outage itself
                described = answer.result()
                for each in (p for p in self._partitions.values() if p.place[0] == topic):
                    if each.topic_id not in (None, str(described.topic_id)):
                        self._go_to(each, OFFSET_BEGINNING)
                    each.topic_id = str(described.topic_id)
                counts[topic] = len(described.partitions)
        return counts

    def _go_to(self, partition: Partition, offset: int) -> None:
        self._pause(partition, is_paused=False)
        self._consumer.seek(TopicPartition(*partition.place, offset))
        partition.records.clear()
        partition.size, partition.end_seen = 0, offset


def place_of(message: Message) -> Place:
    return message.topic() or "", message.partition() or 0


def _places(partitions: Iterable[TopicPartition]) -> list[Place]:
    return [(each.topic, each.partition) for each in partitions]


def _lasts(messages: Iterable[Message]) -> dict[Place, Message]:
    return {place_of(each): each for each in messages}
