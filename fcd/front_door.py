"""FCD and its clients agree on these topics, headers and sizes at the Kafka front door.

They lie in the kernel because the client may import nothing else.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum

DEFAULT_PREFIX = "fcd"

PIECE_BYTES = 900_000
"""A piece stays under Kafka's default limit of 1,000,000 bytes, headers included."""


class KafkaHeader(StrEnum):
    TO = "fcd-to"
    FEED = "fcd-feed"
    RULE_SET = "fcd-rule-set"
    REFERENCE = "fcd-reference"
    SNAPSHOT = "fcd-snapshot"
    CLIENT_ID = "fcd-client-id"
    REQUEST_ID = "fcd-request-id"

    TYPE = "fcd-type"
    MESSAGE_ID = "fcd-message-id"
    SOURCE = "fcd-source-application"
    TRANSFORMED_BY = "fcd-transformed-by"
    COPY = "fcd-copy"
    SEQUENCE = "fcd-sequence"

    CALL = "fcd-call"
    CALL_ID = "fcd-call-id"
    UPLOAD = "fcd-upload"
    PIECE = "fcd-piece"
    ERROR = "fcd-error"


MEANINGS: Mapping[str, str] = {
    KafkaHeader.TO: "The receiving application.",
    KafkaHeader.FEED: "The feed. A sender names it where there are several to the receiver.",
    KafkaHeader.RULE_SET: "A registered rule set to apply as well.",
    KafkaHeader.REFERENCE: "In place of a value: a data set in the sender's folder of the store.",
    KafkaHeader.SNAPSHOT: "`true` if the value holds all the sender's records, `false` if some.",
    KafkaHeader.SEQUENCE: "A result's place in its feed. One not above the last is a repeat.",
    KafkaHeader.CLIENT_ID: "The sender's own id, under which sending again is harmless.",
    KafkaHeader.REQUEST_ID: "The request that this is, answers or is about.",
    KafkaHeader.TYPE: "What the record holds.",
    KafkaHeader.MESSAGE_ID: "FCD's id of the message; in a bundle, of the first.",
    KafkaHeader.SOURCE: "The application that sent it.",
    KafkaHeader.TRANSFORMED_BY: "A JSON array: its earlier senders, then the services.",
    KafkaHeader.COPY: "Whose terms the result is in: `receiver` or `sender`.",
    KafkaHeader.CALL: "The name of the call.",
    KafkaHeader.CALL_ID: "The caller's id of the call, which its reply repeats.",
    KafkaHeader.UPLOAD: "The arguments came as this upload; the line lists its pieces' hashes.",
    KafkaHeader.PIECE: "Which piece of how many, as `2/5`.",
    KafkaHeader.ERROR: "The kind of error, as over HTTP.",
}

REPLY = "reply"
"""A record that answers a call has this type. Any other has its message's type."""

PASSING_ERRORS = ("busy", "unavailable")


def inbound_topic(prefix: str, application: str) -> str:
    return f"{prefix}.in.{application}"


def outbound_topic(prefix: str, application: str) -> str:
    return f"{prefix}.out.{application}"


def group_prefix(prefix: str, application: str) -> str:
    """Give the start of an application's group ids. No name has a colon, so none overlap."""
    return f"{outbound_topic(prefix, application)}:"


RawHeaders = Mapping[str, str | bytes | None] | Iterable[tuple[str, str | bytes | None]] | None


def as_text(headers: RawHeaders) -> dict[str, str]:
    """Decode a record's headers. Of two with one name the last counts; an empty one is absent."""
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value
        for name, value in dict(headers or ()).items()
        if value
    }
