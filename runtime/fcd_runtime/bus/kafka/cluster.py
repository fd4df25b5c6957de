"""A cluster knows where Kafka is, what FCD's topics are called, and how its clients are set."""

import atexit
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from fcd.errors import FcdError
from fcd.front_door import DEFAULT_PREFIX, inbound_topic, outbound_topic
from fcd_runtime.bus.lanes import SERVICE_TOPICS

DEAD_LETTERS = "dead-letters"
LARGEST_RECORD = 8 * 2**20
BATCH_BYTES, BATCH_RECORDS = 1_000_000, 10_000

Client = TypeVar("Client", Producer, Consumer, AdminClient)

# What the user's options may change.
_TUNING = {"reconnect.backoff.max.ms": 2000}
_PRODUCER_TUNING = {
    "compression.type": "lz4",
    "message.timeout.ms": 30_000,
    "message.max.bytes": LARGEST_RECORD,
    "queue.buffering.max.kbytes": 65_536,
}
# So that a killed service's partitions move on within some 15 seconds. Under the protocol
# `consumer`, only the broker may set these.
_CLASSIC_TUNING = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 1000}
_CONSUMER_TUNING = {
    # By this a group learns of new partitions. What it knows must outlast an outage.
    "topic.metadata.refresh.interval.ms": 3000,
    "metadata.max.age.ms": 900_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 20,
}
# What "nothing is lost" and the order of records rest on.
_PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "linger.ms": 1000,  # each batch ends with a flush, which does not wait
    "batch.size": BATCH_BYTES,
    "batch.num.messages": BATCH_RECORDS,
}
_CONSUMER = {
    "enable.auto.commit": True,
    "enable.auto.offset.store": False,
    "auto.commit.interval.ms": 500,
    "auto.offset.reset": "earliest",
}
# A topic that is refused for these concerns one application, and the others carry on.
_REFUSALS = (
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
)


class _OnceInAWhile(logging.Filter):
    """The filter thins out the log: clients tell of each failed connection many times a second."""

    _next = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        is_due = record.created >= self._next
        self._next = record.created + 5 if is_due else self._next
        return is_due


_log = logging.getLogger("fcd.kafka.client")
_log.addFilter(_OnceInAWhile())


class _Admin(AdminClient):
    """An unused admin client is destroyed when the next one is made, or as the process ends.

    Its own thread runs Python to hand over answers, and so may run the garbage collector.
    librdkafka aborts the process if the client is destroyed there.
    """

    unused: ClassVar[list[AdminClient]] = []

    def __init__(self, settings: dict[str, Any]) -> None:
        self.unused.clear()
        super().__init__(settings)

    def __del__(self) -> None:
        self.unused.append(self)  # Python calls this only once


atexit.register(_Admin.unused.clear)


@dataclass(frozen=True)
class Cluster:
    brokers: str
    prefix: str = DEFAULT_PREFIX
    partitions: int = 6
    replication: int = -1
    """Each topic has so many replicas, and -1 leaves that to the broker."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options go to librdkafka, such as those for SASL and TLS."""

    def topic(self, name: str) -> str:
        """Name a service's topic. Its consumer group has the same name."""
        return f"{self.prefix}.{name}"

    def inbound(self, application: str) -> str:
        return inbound_topic(self.prefix, application)

    def outbound(self, application: str) -> str:
        return outbound_topic(self.prefix, application)

    def lineage(self, application: str) -> str:
        """Name the topic for the application's OpenLineage events."""
        return f"{self.prefix}.lineage.{application}"

    def producer(self) -> Producer:
        return self._client(Producer, _PRODUCER_TUNING, _PRODUCER)

    def consumer(self, name: str, more: Mapping[str, Any] | None = None) -> Consumer:
        fixed = {**_CONSUMER, **(more or {}), "group.id": self.topic(name)}
        is_classic = {**self.options, **fixed}.get("group.protocol") != "consumer"
        tuning = _CONSUMER_TUNING | (_CLASSIC_TUNING if is_classic else {})
        return self._client(Consumer, tuning, fixed)

    def admin(self) -> AdminClient:
        """Give the one admin client, which all threads share."""
        return self._admin

    @cached_property
    def _admin(self) -> AdminClient:
        return self._client(_Admin, {}, {})

    def create_topics(self, seconds: float = 30) -> None:
        """Create those of the services' topics that are missing."""
        refused = self.create(
            [self.topic(name) for name in (*SERVICE_TOPICS, DEAD_LETTERS)], seconds
        )
        for topic, cause in refused.items():
            raise FcdError(f"the topic {topic} cannot be created: {cause}")

    def create(self, topics: Collection[str], seconds: float = 30) -> dict[str, str]:
        """Create the topics that are missing. Return the causes of those that are refused."""
        admin, refused = self.admin(), {}
        try:
            existing = admin.list_topics(timeout=seconds).topics
        except KafkaException as error:
            raise self.unusable(error) from error
        absent = [self._new_topic(topic) for topic in topics if topic not in existing]
        creations = admin.create_topics(absent, request_timeout=60) if absent else {}
        for topic, creation in creations.items():
            failure = creation.exception()
            if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                if failure.args[0].code() not in _REFUSALS:
                    raise self.unusable(failure) from failure
                refused[topic] = failure.args[0].str()
        return refused

    def _new_topic(self, topic: str) -> NewTopic:
        # One partition keeps the order in which an application sends.
        is_senders = topic.startswith((self.inbound(""), self.lineage("")))
        partitions = 1 if is_senders or topic == self.topic(DEAD_LETTERS) else self.partitions
        config = {"max.message.bytes": str(LARGEST_RECORD)}
        return NewTopic(topic, partitions, self.replication, config=config)

    def unusable(self, error: BaseException) -> FcdError:
        return FcdError(f"Kafka at {self.brokers} cannot be used: {error.args[0].str()}")

    def _client(
        self, kind: type[Client], tuning: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> Client:
        own = {"bootstrap.servers": self.brokers, "logger": _log}
        settings: dict[str, Any] = {**_TUNING, **tuning, **self.options, **fixed, **own}
        try:
            return kind(settings)
        except KafkaException as error:
            raise self.unusable(error) from error
