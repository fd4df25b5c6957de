"""One service behind its topic."""

from collections.abc import Sequence
from dataclasses import dataclass

from confluent_kafka import Message

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record, envelope_of, record_of
from fcd.bus.service import Service
from fcd.errors import FcdError
from fcd.storage.blobs import Blobs


@dataclass(frozen=True)
class Station:
    service: Service
    cluster: Cluster
    blobs: Blobs

    @property
    def group(self) -> str:
        return self.service.name

    def topics(self) -> list[str]:
        return [self.cluster.topic(self.service.name)]

    def must_wait(self, topic: str) -> bool:
        return False

    def outputs(self, batch: Sequence[Message]) -> list[Record]:
        envelopes = [envelope_of(message, self.blobs) for message in batch]
        if any(envelope.route[:1] != (self.service.name,) for envelope in envelopes):
            raise FcdError(f"the envelope is not for {self.service.name}")
        onward = self.service.handle(envelopes)
        return [record_of(envelope, self.cluster, self.blobs) for envelope in onward]

    def replies_to_poison(self, message: Message, reason: str) -> list[Record]:
        """Nobody is known to have sent it."""
        return []
