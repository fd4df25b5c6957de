"""Produces records. Only a delivery report says that one has arrived."""

from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record


class Sender:
    """For one thread."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = cluster.producer()

    def send_confirmed(self, records: Iterable[Record]) -> None:
        """Raises KafkaException unless the broker has all of them."""
        failures: list[KafkaError] = []

        def report(failure: KafkaError | None, _message: Message) -> None:
            failures.extend([failure] if failure else [])

        try:
            for record in records:
                while not self._queued(record, report):
                    self._producer.poll(0.1)
            self._producer.flush()
            if failures:
                raise KafkaException(failures[0])
        except KafkaException:
            self._producer = self._cluster.producer()  # an idempotent one may have failed for good
            raise

    def _queued(self, record: Record, report: Callable[[KafkaError | None, Message], None]) -> bool:
        try:
            self._producer.produce(
                record.topic,
                record.value,
                record.key,
                on_delivery=report,
                headers=list(record.headers.items()),
            )
        except BufferError:
            return False
        return True
