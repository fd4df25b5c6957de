"""An accepted message on its way through the services."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from pydantic import ConfigDict, TypeAdapter, with_config

from fcd.errors import FcdError
from fcd.messages.model import ProvenanceEvent
from fcd.storage.payloads import Payload
from fcd.tables.table import Column, Shape

FORMAT_VERSION = 1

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


@with_config(BYTES_AS_BASE64)
@dataclass(frozen=True)
class Envelope:
    id: str
    route: tuple[str, ...]
    """The services still to visit, the next one first."""
    plan: str
    clock: datetime
    sender: Endpoint
    receiver: Endpoint
    shape: Shape
    records: Payload
    sha256: str
    """Of the input as it was sent."""
    added: Mapping[str, Payload] = field(default_factory=dict)
    """By service: the columns that it appended, in the same batches as the records."""
    decoded: tuple[Column, ...] = ()
    """The result's columns under the receiver's names."""
    provenance: tuple[ProvenanceEvent, ...] = ()
    failure: str | None = None
    format_version: int = FORMAT_VERSION

    def with_added(self, service: str, columns: Payload) -> "Envelope":
        return replace(self, added={**self.added, service: columns})

    def to_json(self) -> str:
        return _ADAPTER.dump_json(self, exclude_none=True).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> "Envelope":
        envelope = _ADAPTER.validate_json(text)
        if envelope.format_version > FORMAT_VERSION:
            raise FcdError("the envelope was made by a newer FCD; upgrade fcd-firewall")
        if not envelope.id.isalnum():  # it names a folder
            raise FcdError("the envelope's id is none of FCD's")
        return envelope


def folder_of(message_id: str, purpose: str = "") -> str:
    """Where a message's blobs lie."""
    return f"messages/{message_id}/{purpose}".rstrip("/")


_ADAPTER = TypeAdapter(Envelope)
