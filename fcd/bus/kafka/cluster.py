"""Where Kafka is, what FCD's topics are called, and how its clients are set."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from fcd.bus.envelope import SERVICES
from fcd.errors import FcdError

DEAD_LETTERS = "dead-letters"

Client = TypeVar("Client", Producer, Consumer, AdminClient)

# What the user's options may change.
_TUNING = {"reconnect.backoff.max.ms": 2000}
_PRODUCER_TUNING = {"compression.type": "lz4", "linger.ms": 2, "message.timeout.ms": 30_000}
_CONSUMER_TUNING = {
    # So that a killed service's partitions move on within some 15 seconds.
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    # A large message is measured between two polls.
    "max.poll.interval.ms": 1_800_000,
    "fetch.wait.max.ms": 100,
    "queued.max.messages.kbytes": 16_384,
}
# What "nothing is lost" rests on.
_PRODUCER = {"enable.idempotence": True, "partitioner": "murmur2_random"}
_CONSUMER = {
    "enable.auto.commit": True,
    "enable.auto.offset.store": False,
    "auto.commit.interval.ms": 500,
    "auto.offset.reset": "earliest",
}

_log = logging.getLogger("fcd.kafka")


@dataclass(frozen=True)
class Cluster:
    brokers: str
    prefix: str = "fcd"
    partitions: int = 6
    replication: int = -1
    """-1 is the broker's default."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """For librdkafka, such as those of SASL and TLS."""

    def topic(self, name: str) -> str:
        """A service's topic. Its consumer group has the same name."""
        return f"{self.prefix}.{name}"

    def producer(self) -> Producer:
        return self._client(Producer, _PRODUCER_TUNING, _PRODUCER)

    def consumer(self, name: str) -> Consumer:
        return self._client(Consumer, _CONSUMER_TUNING, {**_CONSUMER, "group.id": self.topic(name)})

    def admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {})

    def create_topics(self, seconds: float = 30) -> None:
        """Those that exist are left as they are."""
        admin = self.admin()
        try:
            existing = admin.list_topics(timeout=seconds).topics
            wanted = [
                NewTopic(self.topic(name), self.partitions, self.replication) for name in SERVICES
            ]
            wanted.append(NewTopic(self.topic(DEAD_LETTERS), 1, self.replication))
            absent = [topic for topic in wanted if topic.topic not in existing]
            for creation in admin.create_topics(absent).values() if absent else ():
                failure = creation.exception()
                if failure and failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise failure
        except KafkaException as error:
            raise self.unusable(error) from error

    def unusable(self, error: KafkaException) -> FcdError:
        return FcdError(f"Kafka at {self.brokers} cannot be used: {error.args[0].str()}")

    def _client(
        self, kind: type[Client], tuning: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> Client:
        settings: dict[str, Any] = {
            **_TUNING,
            **tuning,
            **self.options,
            **fixed,
            "bootstrap.servers": self.brokers,
        }
        settings["logger"] = _log
        try:
            return kind(settings)
        except KafkaException as error:
            raise self.unusable(error) from error
