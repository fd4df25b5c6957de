"""A `Message` is a master data message without its records. Flat parts map to XML attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from typing import Any, TypeVar

import polars as pl

from fcd.rules.model import Party

NAMESPACE = "urn:fcd:md:1"
Part = TypeVar("Part")

# The paper's names, where they differ from the model's.
_NAMES = {
    "organization": "organization-ref",
    "application": "person-ref",
    "destination": "person-destination",
}
_HEAD_FIELDS = ("id", "correlation_id", "origin", "destination", "feed", "rule_set", "records_at")
HEAD_ATTRIBUTES = {name: name.replace("_", "-") for name in _HEAD_FIELDS}


class MessageType(StrEnum):
    REQ1_2 = "FCD.REQ1_2"
    """The requester sends a request to FCD."""
    REQ2_2 = "FCD.REQ2_2"
    """FCD passes that request on to the provider."""
    MEASURE130 = "FCD.MEASURE130"
    """A provider sends records, to be measured for accuracy."""
    MEASURE140 = "FCD.MEASURE140"
    """A provider sends records, to be measured for completeness."""
    RES = "FCD.RES"
    """FCD sends measured records to the requester."""
    RECEIPT = "FCD.RECEIPT"
    ERROR = "FCD.ERROR"

    @property
    def is_request(self) -> bool:
        return self in (MessageType.REQ1_2, MessageType.REQ2_2)


@dataclass(frozen=True)
class RequestQuery:
    terms: tuple[str, ...] = ()
    where: str | None = None
    min_completeness: float | None = None
    min_accuracy: float | None = None
    expires: datetime | None = None


@dataclass(frozen=True)
class Verdict:
    records: int
    passed: int
    quarantined: int
    left_out_records: int | None = None
    """This and `left_out_terms` count what an answer held beyond its request."""
    left_out_terms: int | None = None


@dataclass(frozen=True)
class ProvenanceEvent:
    event_type: str
    date: datetime
    organization: str | None = None
    application: str | None = None
    destination: str | None = None
    vocabulary: str | None = None
    source: str | None = None
    sha256: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class QualityEvent:
    """A quality event states that a level was measured: how, under which rules, and the counts."""

    event_type: str
    date: datetime
    organization: str | None = None
    method: str | None = None
    rule_set: str | None = None
    rule_set_version: str | None = None
    records: int | None = None
    checks_passed: int | None = None
    checks_failed: int | None = None


@dataclass(frozen=True)
class Receipt:
    message_id: str
    date: datetime
    records: int | None = None


@dataclass(frozen=True)
class MessageFailure:
    code: str
    cause: str


@dataclass(frozen=True)
class Message:
    type: MessageType
    id: str | None = None
    correlation_id: str | None = None
    origin: str | None = None
    destination: str | None = None
    feed: str | None = None
    rule_set: str | None = None
    """The sender wants the registered rule set of this name applied."""
    vocabulary: str | None = None
    vocabulary_version: str | None = None
    query: RequestQuery | None = None
    """Every request has a query, and nothing else has."""
    parties: tuple[Party, ...] = ()
    completeness: float | None = None
    accuracy: float | None = None
    verdict: Verdict | None = None
    provenance: tuple[ProvenanceEvent, ...] = ()
    accuracy_events: tuple[QualityEvent, ...] = ()
    completeness_events: tuple[QualityEvent, ...] = ()
    receipt: Receipt | None = None
    error: MessageFailure | None = None
    records_at: str | None = None
    """FCD serves a RES whole at this path, if it is too large to bring its records."""
    sequence: int | None = None
    """A result has this place in its feed."""
    is_snapshot: bool | None = None
    """The message holds all of the feed's records. A sender need not say."""
    is_revision: bool = False
    """A steward's action has made this result."""
    removed: pl.DataFrame | None = field(default=None, compare=False)
    """The receiver must drop the records with these keys, which stand under their terms' names.

    Like `stale`, it is only written. A reader gives these keys as the table's deletions.
    """
    stale: pl.DataFrame | None = field(default=None, compare=False)
    """The receiver keeps the records with these keys, although a newer version is held back."""


def to_attributes(part: Any) -> dict[str, str]:
    return {
        _attribute(name): value.isoformat() if isinstance(value, datetime) else str(value)
        for name, value in vars(part).items()
        if value is not None
    }


def from_attributes(kind: type[Part], attributes: Mapping[str, str]) -> Part:
    """Build a part from attributes that have passed the schema."""
    values: dict[str, object] = {}
    for each in fields(kind):  # type: ignore[arg-type]
        if (text := attributes.get(_attribute(each.name))) is None:
            continue
        if each.type is datetime:
            values[each.name] = moment(text)
        else:
            values[each.name] = int(text) if each.type in (int, int | None) else text
    return kind(**values)


def moment(text: str) -> datetime:
    """Read a time. One without a zone is UTC."""
    parsed = datetime.fromisoformat(text.strip())
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


@cache
def _attribute(name: str) -> str:
    return _NAMES.get(name) or name.replace("_", "-")
