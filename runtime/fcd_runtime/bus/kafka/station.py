"""One service behind one of its topics."""

from collections.abc import Sequence
from dataclasses import dataclass

from confluent_kafka import Message

from fcd.errors import FcdError
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.reader import GroupReader
from fcd_runtime.bus.kafka.records import KafkaRecord, envelope_of, record_of
from fcd_runtime.bus.kafka.worker import RECORDS_IN_A_BATCH
from fcd_runtime.bus.service import Service, is_own_fault
from fcd_runtime.outages import OUTAGES
from fcd_runtime.storage.blobs import Blobs


@dataclass(frozen=True)
class ServiceHandler:
    group: str
    """Also the end of its topic's name."""
    service: Service
    cluster: Cluster
    blobs: Blobs

    @property
    def batch_size(self) -> int:
        """Long work is confirmed message by message."""
        return RECORDS_IN_A_BATCH if self.group == self.service.name else 1

    def topics(self) -> list[str]:
        return [self.cluster.topic(self.group)]

    def reader(self) -> GroupReader:
        return GroupReader(self.cluster, self.group)

    def cannot_write(self, topic: str) -> None:
        """Every message needs the services' topics, so all must wait for it."""

    def outputs(self, batch: Sequence[Message]) -> list[KafkaRecord]:
        try:
            return self._onward(batch)
        except OUTAGES as error:
            if is_own_fault(error, self.blobs):
                raise FcdError(f"its data cannot be used: {type(error).__name__}") from error
            raise

    def _onward(self, batch: Sequence[Message]) -> list[KafkaRecord]:
        envelopes = [envelope_of(message, self.blobs) for message in batch]
        if any(envelope.route[:1] != (self.service.name,) for envelope in envelopes):
            raise FcdError(f"the envelope is not for {self.service.name}")
        onward = self.service.handle(envelopes)
        return [record_of(envelope, self.cluster, self.blobs) for envelope in onward]

    def replies_to_poison(self, message: Message, reason: str) -> list[KafkaRecord]:
        """Nobody is known to have sent it."""
        return []
