"""A sender hands in a submission, and gets a receipt or a refusal."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from fcd.errors import ConflictError, FcdError, OutputError
from fcd.messages.model import ProvenanceEvent
from fcd.readers.source import Source
from fcd.tables.skipped import with_skipped
from fcd_manager.feeds.feeds import DETECTED
from fcd_manager.feeds.tables import LONGEST_CLIENT_ID, StoredMessage, StoredRequest
from fcd_runtime.reader_settings import ReaderSettings

Done = TypeVar("Done")

_CANONICAL = json.JSONEncoder(sort_keys=True, default=str)


@dataclass(frozen=True)
class Submission:
    """A submission holds records in any format, or a message, whose head its fields override."""

    source: Source
    to: str | None = None
    id: str | None = None
    feed: str | None = None
    request_id: str | None = None
    rule_set: str | None = None
    rules: Source | None = None
    reader: ReaderSettings = DETECTED
    provenance: tuple[ProvenanceEvent, ...] = ()
    default_id: str | None = None
    """This id serves if there is no other, not even in the head."""
    came_by_kafka: bool = False
    location: str | None = None
    """Lineage gets the file's whole path, where FCD itself has opened it."""
    snapshot: bool | None = None
    """The sender says that it holds all its records, or only some."""

    @property
    def content_hash(self) -> str:
        route = [self.to, self.feed, self.request_id, self.rule_set]
        rules = self.rules.sha256 if self.rules else None
        reading = {} if self.reader is DETECTED else self.reader.model_dump(exclude_none=True)
        reading |= {} if self.snapshot is None else {"snapshot": self.snapshot}
        return hash_of([self.source.sha256, route, rules, reading, repr(self.provenance)])


class ReceiptView(BaseModel):
    """A receipt says that a submission is accepted, which means that it is stored."""

    id: str
    """FCD has given the message or the request this id."""
    client_id: str
    """Sending the same content again under the sender's own id is harmless."""
    accepted_at: datetime
    records: int | None = None
    warnings: list[str] = []

    @classmethod
    def of(cls, stored: StoredMessage | StoredRequest) -> "ReceiptView":
        common = {name: getattr(stored, name) for name in ("id", "client_id", "accepted_at")}
        if isinstance(stored, StoredRequest):
            return cls(**common, warnings=stored.warnings)
        return cls(**common, records=stored.records, warnings=warnings_in(stored.intake))


def warnings_in(intake: dict[str, Any]) -> list[str]:
    return with_skipped(intake["warnings"], intake["reading"])


Outcome = ReceiptView | FcdError


def or_refusal(step: Callable[..., Done], *arguments: Any) -> Done | FcdError:
    """Give what the step gives, or its refusal. An outage is no refusal, and is raised."""
    try:
        return step(*arguments)
    except OutputError:
        raise
    except FcdError as refusal:
        return refusal


def repeated_receipt(earlier: StoredMessage | StoredRequest, content_hash: str) -> ReceiptView:
    if earlier.content_hash != content_hash:
        raise ConflictError(f"you have sent other content under the id '{earlier.client_id}'")
    return ReceiptView.of(earlier)


def hash_of(content: Any) -> str:
    return hashlib.sha256(_CANONICAL.encode(content).encode()).hexdigest()


def is_client_id(text: str) -> bool:
    return 0 < len(text) <= LONGEST_CLIENT_ID and text.isprintable()


def checked_client_id(client_id: str | None) -> str | None:
    if client_id is not None and not is_client_id(client_id):
        raise FcdError(f"an id has 1 to {LONGEST_CLIENT_ID} printable characters")
    return client_id
