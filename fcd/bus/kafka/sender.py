"""Produces records. Only a delivery report says that one has arrived."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record

_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_REFUSED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
)

Failures = list[tuple[Record, KafkaError]]


class TopicsRefusedError(KafkaException):
    """The broker is there, but some topics are not, or may not be written."""

    def __init__(self, failure: KafkaError, topics: set[str]) -> None:
        super().__init__(KafkaError(failure.code(), f"{failure.str()}: {', '.join(topics)}"))
        self.topics = topics


class Sender:
    """For one thread."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = cluster.producer()

    def send_confirmed(self, records: Iterable[Record]) -> None:
        """Raises KafkaException unless the broker has all of them."""
        failures: Failures = []
        for record in records:
            self._queue(record, failures)
        self._producer.flush()
        smaller = []
        for record, failure in failures:
            if record.if_too_large is None or failure.code() not in _TOO_LARGE:
                # An idempotent producer may have failed for good.
                self._producer = self._cluster.producer()
                if refused := {each.topic for each, cause in failures if cause.code() in _REFUSED}:
                    raise TopicsRefusedError(failure, refused)
                raise KafkaException(failure)
            smaller.append(record.if_too_large())
        if smaller:
            self.send_confirmed(smaller)

    def _queue(self, record: Record, failures: Failures) -> None:
        def report(failure: KafkaError | None, _message: Message) -> None:
            if failure:
                failures.append((record, failure))

        while True:
            try:
                self._producer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    on_delivery=report,
                    headers=list(record.headers.items()),
                )
            except BufferError:
                self._producer.poll(0.1)
                continue
            except KafkaException as error:
                failures.append((record, error.args[0]))
            return
