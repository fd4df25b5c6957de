"""Takes a consumer group's records as they come, and stores the offsets of those that are done."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Message

SECONDS_TO_POLL = 0.2

_log = logging.getLogger("fcd.kafka")


class Reader:
    """Each partition keeps its order, and the copies of a service share a topic's partitions."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self._topics: list[str] = []

    def follow(self, topics: list[str]) -> None:
        if topics != self._topics:
            if topics:
                self._subscribe(topics)
            else:
                self._consumer.unsubscribe()
            self._topics = topics

    def take(self, at_most: int) -> list[Message]:
        return [each for each in self._poll(at_most, SECONDS_TO_POLL) if not each.error()]

    def still_due(self, batch: list[Message]) -> list[Message]:
        """What of the last batch is to be done now. The rest is taken again later."""
        return batch

    def done(self, batch: Iterable[Message]) -> None:
        last_by_partition = {(each.topic(), each.partition()): each for each in batch}
        for last in last_by_partition.values():
            with suppress(KafkaException):  # the partition is no longer ours
                self._consumer.store_offsets(last)

    def close(self) -> None:
        self._consumer.close()

    def _subscribe(self, topics: list[str]) -> None:
        self._consumer.subscribe(topics)

    def _poll(self, at_most: int, seconds: float) -> list[Message]:
        """Waits for one record or event, and takes whatever else is there already."""
        first = self._consumer.poll(seconds)
        if first is None:  # not `if not first`: a record without a value is false too
            return []
        taken = [first, *(self._consumer.consume(at_most - 1, 0) if at_most > 1 else ())]
        for failure in filter(None, (message.error() for message in taken)):
            if failure.fatal():
                raise KafkaException(failure)
            if failure.code() != KafkaError._PARTITION_EOF:
                _log.warning("cannot consume", extra={"cause": failure.str()})
        return taken
