"""Accepted messages go through the services in envelopes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import ConfigDict, TypeAdapter, with_config

from fcd.errors import FcdError
from fcd.messages.model import ProvenanceEvent
from fcd.option_values import LOCAL
from fcd.tables.table import Column, Shape
from fcd_runtime.storage.payloads import Payload, is_inline

FORMAT_VERSION = 2

MANAGER = "manager"
FCD110 = "fcd110"
FCD120 = "fcd120"
MEASURE130 = "measure130"
MEASURE140 = "measure140"
SERVICES = (MANAGER, FCD110, MEASURE140, MEASURE130, FCD120)

BYTES_AS_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@dataclass(frozen=True)
class Endpoint:
    application: str
    organization: str


@dataclass(frozen=True)
class EnvelopeMessage:
    """An envelope message is what an envelope knows of one of its messages."""

    id: str
    clock: datetime
    records: int
    size: int
    sha256: str
    """Like `size`, the hash describes the input as it was sent."""
    provenance: tuple[ProvenanceEvent, ...] = ()
    rulings: Payload = ()
    """The rulings concern its records, numbered from 1; see `fcd.scoring.rulings`."""
    is_revision: bool = False
    """The message holds records that a steward has released, and is no data set of its own."""
    deleted: int = 0
    """The message also deletes so many records, which are not scored."""
    is_part: bool = False
    """The message is a delta on a feed of snapshots, for which alone `min_records` is meant."""
    weight: int = 0
    """Its records take at most so many bytes while they are scored."""


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class Envelope:
    """An envelope holds one message, or several small ones with their records in one batch."""

    format_version: int = field(kw_only=True)
    messages: tuple[EnvelopeMessage, ...]
    route: tuple[str, ...]
    """The envelope has yet to visit these services, in this order."""
    plan: str
    sender: Endpoint
    receiver: Endpoint
    shape: Shape
    records: Payload
    engine: str = LOCAL
    """The measuring services work on this engine."""
    visited: tuple[str, ...] = ()
    added: Mapping[str, Payload] = field(default_factory=dict)
    """Each service has appended these columns, for the same records in the same order."""
    decoded: tuple[Column, ...] = ()
    """The result has these columns under the receiver's names."""
    failure: str | None = None
    is_sealed: bool = False
    """A sealed envelope is not bundled with any other."""
    is_slow: bool = False
    """The plan has so many terms or checks that even one record takes long."""

    @property
    def id(self) -> str:
        return self.messages[0].id

    @property
    def is_small(self) -> bool:
        """Tell whether its records are inline, and together are one batch."""
        is_one_batch = 0 < len(self.records) <= len(self.messages)
        return is_one_batch and is_inline(self.records)

    def with_added(self, service: str, columns: Payload) -> "Envelope":
        return replace(self, added={**self.added, service: columns})

    def to_json(self) -> bytes:
        return _ADAPTER.dump_json(self, exclude_defaults=True)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Envelope":
        envelope = _ADAPTER.validate_json(text)
        if envelope.format_version > FORMAT_VERSION:
            raise FcdError("the envelope was made by a newer FCD; upgrade fcd-firewall")
        # An id names a folder.
        if not envelope.messages or not all(each.id.isalnum() for each in envelope.messages):
            raise FcdError("the envelope's id is none of FCD's")
        return envelope


def folder_of(message_id: str, purpose: str = "") -> str:
    """Name the folder in which a message's blobs lie."""
    return f"messages/{message_id}/{purpose}".rstrip("/")


_ADAPTER = TypeAdapter(Envelope)
