"""Envelopes as Kafka records, and dead letters."""

import json
from dataclasses import asdict, dataclass

from confluent_kafka import Message

from fcd.bus.envelope import Envelope, folder_of
from fcd.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd.bus.service import WORK
from fcd.storage.blobs import BlobRef, Blobs

# Clients stop at 1,000,000 bytes, headers included.
_LARGEST_VALUE = 900_000
_BY_REFERENCE = b'{"reference":'

REASON, ORIGIN = "fcd-reason", "fcd-origin-topic"


@dataclass(frozen=True)
class Record:
    topic: str
    key: bytes | None
    value: bytes | None
    headers: dict[str, str]


def record_of(envelope: Envelope, cluster: Cluster, blobs: Blobs) -> Record:
    value = envelope.to_json().encode()
    if len(value) > _LARGEST_VALUE:
        reference = blobs.put(folder_of(envelope.id, WORK), value, ".json")
        value = json.dumps({"reference": asdict(reference)}).encode()
    headers = {"fcd-message-id": envelope.id, "fcd-source-application": envelope.sender.application}
    return Record(cluster.topic(envelope.route[0]), envelope.id.encode(), value, headers)


def envelope_of(message: Message, blobs: Blobs) -> Envelope:
    value = message.value() or b""
    if value.startswith(_BY_REFERENCE):
        value = blobs.get(BlobRef(**json.loads(value)["reference"]))
    return Envelope.from_json(value)


def dead_letter(message: Message, reason: str, cluster: Cluster) -> Record:
    headers = {REASON: reason[:1000], ORIGIN: message.topic() or ""}
    value = message.value()
    if value and len(value) > _LARGEST_VALUE:  # no service wrote it, and with headers it won't fit
        value = None
        headers[REASON] += f"; too large to copy from {message.partition()}@{message.offset()}"
    return Record(
        cluster.topic(DEAD_LETTERS), (message.key() or b"")[:1000] or None, value, headers
    )
