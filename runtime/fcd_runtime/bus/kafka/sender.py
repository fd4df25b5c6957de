"""A sender produces records. Only a delivery report says that one has arrived."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain

from confluent_kafka import KafkaError, KafkaException, Message

from fcd_runtime.bus.kafka.cluster import BATCH_BYTES, BATCH_RECORDS, Cluster
from fcd_runtime.bus.kafka.records import KafkaRecord

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_REFUSED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
)
_FRAME_BYTES = 500  # more than the protocol adds to a record and its batch
_SECONDS_TO_ASK = _SECONDS_A_COUNT_HOLDS = 5

Failures = list[tuple[KafkaRecord, KafkaError]]
Placement = Callable[[str, str, int], int]
"""A placement picks a partition, given a topic, a record's `ordered_by` and how many there are."""


def by_hash(_topic: str, order: str, count: int) -> int:
    return zlib.crc32(order.encode()) % count


class TopicsRefusedError(KafkaException):
    """The broker is there, but some topics are not, or may not be written."""

    def __init__(self, failure: KafkaError, topics: set[str]) -> None:
        super().__init__(KafkaError(failure.code(), f"{failure.str()}: {', '.join(topics)}"))
        self.topics = topics


class KafkaSender:
    """A sender sends records and waits for their confirmation. Each thread needs its own."""

    def __init__(self, cluster: Cluster, placement: Placement = by_hash) -> None:
        self._cluster, self._placement = cluster, placement
        self._producer = cluster.producer()
        self._partitions: dict[str, tuple[int, float]] = {}
        """Each topic's number of partitions is kept here, with the time until it is believed."""

    def send_confirmed(self, records: Iterable[KafkaRecord]) -> None:
        """Send the records, and raise `KafkaException` unless the broker has all of them."""
        failures: Failures = []
        ordered: dict[tuple[str, str], list[KafkaRecord]] = defaultdict(list)
        for record in records:
            if record.ordered_by is None:
                self._queue(record, failures, record.partition)
            else:
                ordered[record.topic, record.ordered_by].append(record)
        self._flush(failures)
        if failures:
            self.send_confirmed([self._smaller(*each) for each in failures])
        by_partition: dict[tuple[str, int], list[KafkaRecord]] = defaultdict(list)
        for (topic, order), own in ordered.items():
            by_partition[topic, self._placement(topic, order, self._partitions_of(topic))] += own
        self._send_in_order(by_partition)

    def _send_in_order(self, waiting: dict[tuple[str, int], list[KafkaRecord]]) -> None:
        """Give each partition one batch at a time, which the broker takes or refuses as a whole.

        With two under way, the second would overtake a first that is too large for the topic.
        """
        at_most = dict.fromkeys(waiting, BATCH_RECORDS)
        while waiting := {place: own for place, own in waiting.items() if own}:
            batches = {place: _one_batch(own, at_most[place]) for place, own in waiting.items()}
            failures: dict[tuple[str, int], Failures] = {place: [] for place in waiting}
            for place, batch in batches.items():
                for record in batch:
                    self._queue(record, failures[place], place[1])
            self._flush(*failures.values())
            for place, batch in batches.items():
                again = [record for record, _ in failures[place]]
                if len(again) == 1:
                    again = [self._smaller(*failures[place][0])]
                waiting[place][: len(batch)] = again
                at_most[place] = max(len(batch) // 2, 1) if again else 2 * len(batch)

    def _partitions_of(self, topic: str) -> int:
        count, until = self._partitions.get(topic, (0, 0.0))
        if time.monotonic() >= until:
            described = self._producer.list_topics(topic, timeout=_SECONDS_TO_ASK).topics[topic]
            if not (count := len(described.partitions)):
                failure = described.error or KafkaError(KafkaError.LEADER_NOT_AVAILABLE)
                raise self._error([(topic, failure)])
            self._partitions[topic] = count, time.monotonic() + _SECONDS_A_COUNT_HOLDS
        return count

    def _queue(self, record: KafkaRecord, failures: Failures, partition: int) -> None:
        def report(failure: KafkaError | None, _message: Message) -> None:
            if failure:
                failures.append((record, failure))

        while True:
            try:
                self._producer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    partition,
                    on_delivery=report,
                    headers=list(record.headers.items()),
                )
            except BufferError:
                self._producer.poll(0.1)
                continue
            except KafkaException as error:
                if error.args[0].code() in _TOO_LARGE and record.if_too_large:
                    record = record.if_too_large()
                    continue
                failures.append((record, error.args[0]))
            return

    def _flush(self, *reports: Failures) -> None:
        """Wait for the reports, and raise any failure but that of being too large."""
        self._producer.flush()
        failures = [(record.topic, failure) for record, failure in chain(*reports)]
        if others := [each for each in failures if each[1].code() not in _TOO_LARGE]:
            raise self._error(others)

    def _smaller(self, record: KafkaRecord, failure: KafkaError) -> KafkaRecord:
        if record.if_too_large is None:
            raise self._error([(record.topic, failure)])
        return record.if_too_large()

    def _error(self, failures: list[tuple[str, KafkaError]]) -> KafkaException:
        """Make the error, and replace the producer: an idempotent one may have failed for good."""
        self._producer, self._partitions = self._cluster.producer(), {}
        first = failures[0][1]
        refused = {topic for topic, failure in failures if failure.code() in _REFUSED}
        return TopicsRefusedError(first, refused) if refused else KafkaException(first)


def _one_batch(records: list[KafkaRecord], at_most: int) -> list[KafkaRecord]:
    """Take as many of the first as surely fit, or else the first alone."""
    room = BATCH_BYTES
    for count, record in enumerate(records[:at_most]):
        headers = "".join(chain(record.headers, record.headers.values())).encode()
        room -= len(record.value or b"") + len(record.key or b"") + len(headers) + _FRAME_BYTES
        if room < 0:
            return records[: max(count, 1)]
    return records[:at_most]
