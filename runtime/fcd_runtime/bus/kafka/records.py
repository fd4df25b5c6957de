"""Envelopes and dead letters are written to Kafka as records with these headers."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime

from confluent_kafka import Message

from fcd.front_door import KafkaHeader, as_text
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.lanes import topic_at
from fcd_runtime.bus.service import SET_ASIDE, WORK
from fcd_runtime.storage.blobs import BlobRef, Blobs

BY_KEY = -1

_BY_REFERENCE = b'{"reference":'
_LONGEST_NOTE = 1000
_A_PLACE = re.compile(r"kafka:[0-9]{1,10}@[0-9]{1,19}:-?[0-9]{1,19}")

REASON, ORIGIN, PLACE = "fcd-reason", "fcd-origin-topic", "fcd-origin-place"
TIME, KNOWN_AS, NOT_COPIED = "fcd-time", "fcd-known-as", "fcd-not-copied"
FIRST_PLACE = "fcd-first-place"
NOTES = {
    REASON: "Why the record could not be handled.",
    ORIGIN: "The topic that it came from.",
    PLACE: "Its partition and offset there.",
    TIME: "When it was set aside.",
    KNOWN_AS: "The id by which its sender's ERROR names it.",
    NOT_COPIED: "It was too large to copy.",
    FIRST_PLACE: "Where and when it was first written. A replay keeps this header.",
}
"""A dead letter has these headers beside the record's own."""


@dataclass(frozen=True)
class KafkaRecord:
    """A Kafka record is yet to be written to a topic. What is read from one is a `Message`."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: Mapping[str, str]
    if_too_large: Callable[[], "KafkaRecord"] | None = None
    """This function makes what is sent instead if the topic does not take the record."""
    ordered_by: str | None = field(default=None, kw_only=True)
    """Records with one value here go to one partition of their topic, in the order given."""
    partition: int = field(default=BY_KEY, kw_only=True)


def record_of(envelope: Envelope, cluster: Cluster, blobs: Blobs) -> KafkaRecord:
    topic, key = cluster.topic(topic_at(envelope.route[0], envelope)), envelope.id.encode()
    headers: dict[str, str] = {
        KafkaHeader.MESSAGE_ID: envelope.id,
        KafkaHeader.SOURCE: envelope.sender.application,
        KafkaHeader.TRANSFORMED_BY: json.dumps(envelope.visited),
    }

    def by_reference() -> KafkaRecord:
        # The blob is removed by this envelope's id, which a bundle would not keep.
        sealed = replace(envelope, is_sealed=True).to_json()
        reference = blobs.put(folder_of(envelope.id, WORK), sealed, ".json")
        return KafkaRecord(
            topic, key, json.dumps({"reference": asdict(reference)}).encode(), headers
        )

    return KafkaRecord(topic, key, envelope.to_json(), headers, by_reference)


def envelope_of(message: Message, blobs: Blobs) -> Envelope:
    value = message.value() or b""
    if value.startswith(_BY_REFERENCE):
        value = blobs.get(BlobRef(**json.loads(value)["reference"]))
    return Envelope.from_json(value)


def headers_of(message: Message) -> dict[str, str]:
    try:
        return as_text(message.headers())
    except (UnicodeDecodeError, SystemError):  # a name is no UTF-8, against Kafka's protocol
        return {}


def first_place_of(message: Message, headers: Mapping[str, str]) -> str:
    """Name a record in one way, however often that is consumed or replayed."""
    if _A_PLACE.fullmatch(earlier := headers.get(FIRST_PLACE, "")):
        return earlier
    return f"kafka:{message.partition()}@{message.offset()}:{message.timestamp()[1]}"


def dead_letter(message: Message, reason: str, cluster: Cluster, known_as: str = "") -> KafkaRecord:
    """Make the record's dead letter. It keeps the record's own headers, which a replay needs."""
    own = headers_of(message)
    notes = {
        REASON: reason[:_LONGEST_NOTE],
        ORIGIN: message.topic() or "",
        PLACE: f"{message.partition()}@{message.offset()}",
        TIME: datetime.now(UTC).isoformat(),
        KNOWN_AS: known_as,
        FIRST_PLACE: first_place_of(message, own),
    }
    SET_ASIDE.inc()
    topic, key = cluster.topic(DEAD_LETTERS), (message.key() or b"")[:_LONGEST_NOTE] or None
    only_notes = KafkaRecord(topic, key, None, {**notes, NOT_COPIED: "true"})
    headers = {**without_notes(own), **notes}
    return KafkaRecord(topic, key, message.value(), headers, lambda: only_notes)


def without_notes(headers: Mapping[str, str]) -> dict[str, str]:
    dropped = NOTES.keys() - {FIRST_PLACE}
    return {name: text for name, text in headers.items() if name not in dropped}
