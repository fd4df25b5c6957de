"""These models hold what `fcd explain` tells: one record's provenance, value by value."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from fcd.messages.model import ProvenanceEvent
from fcd_manager.history.showing.versions import FindingView, RulingView

FORMAT_VERSION = 1


class Origin(BaseModel):
    """An origin is where a value first came from. Sending it again unchanged does not renew it."""

    sender: str
    organization: str
    message_id: str
    client_id: str
    input: str
    sha256: str
    at: datetime
    row: int | None
    column: str
    column_number: int
    """Columns count from 1."""
    earlier: list[ProvenanceEvent] = []
    """The sender said this of the message's way before FCD."""


class ValueStep(BaseModel):
    kind: Literal["fix", "repair", "normalize", "derive", "encode", "decode"]
    before: str | None = None
    after: str | None = None
    term: str | None = None
    """This names the concept that it was encoded as, or the term that it was decoded to."""
    vocabulary: str | None = None
    formula: str | None = None
    sources: list[str] = []
    author: str | None = None
    at: datetime | None = None
    reason: str | None = None
    rule: str | None = None
    """A repair names its rules here, as `changes.csv` does."""
    safety: str | None = None


class CheckOutcome(BaseModel):
    id: str
    outcome: Literal["passed", "failed", "waived", "not applicable"]
    party: str
    reason: str | None = None
    waiver: RulingView | None = None


class GoldenOrigin(BaseModel):
    """A golden value is taken from this record. A chosen one may have no record any more."""

    feed: str | None = None
    key: str | None = None
    reason: str
    sentence: str


class ValueStory(BaseModel):
    term: str
    value: str | None
    """The value is in the sender's vocabulary, after any fix and any repair."""
    origin: Origin | None
    """A derived term has no origin, nor has one that was never sent."""
    steps: list[ValueStep]
    checks: list[CheckOutcome]
    golden: GoldenOrigin | None = None


class RulesUsed(BaseModel):
    party: str
    role: str
    name: str | None
    version: int | None
    """Only the feed's registered rule set has a version."""
    fingerprint: str


class Judgement(BaseModel):
    """A judgement is the last time that the record was checked, as far as history knows."""

    at: datetime
    message_id: str | None
    rules: list[RulesUsed]
    completeness: float | None
    accuracy: float | None


class ValueChange(BaseModel):
    term: str
    before: str | None
    after: str | None


class RevisionView(BaseModel):
    number: int
    at: datetime
    state: str
    cause: str
    author: str
    message_id: str | None
    rule_version: int | None
    changes: list[ValueChange]
    findings: list[FindingView]


class Erased(BaseModel):
    at: datetime
    author: str


class EntityLink(BaseModel):
    """The record is one with this other by matching or by a steward's word, or may be."""

    kind: Literal["linked", "decided", "unsure"]
    feed: str
    key: str
    score: float | None
    why: str


class EntityStory(BaseModel):
    entity_set: str
    id: int
    records: int
    links: list[EntityLink] = []
    golden_terms: list[str] = []
    """The golden record takes these terms from the record."""


class Explanation(BaseModel):
    format_version: int = FORMAT_VERSION
    feed: str
    key: str
    """A sensitive key is masked, unless it is the one that was asked for."""
    handle: str | None
    has_sensitive_key: bool = False
    has_sensitive_values: bool = False
    as_of: datetime
    state: Literal["passed", "quarantined", "discarded", "vanished", "erased"]
    revision: int | None = None
    judgement: Judgement | None = None
    values: list[ValueStory] = []
    other_findings: list[FindingView] = []
    """These findings concern no single term."""
    revisions: list[RevisionView] = []
    rulings: list[RulingView] = []
    copies: list[str] = []
    """Further records were sent under this one's key, and have these keys in history."""
    copy_handles: list[str] = []
    erased: Erased | None = None
    entities: list[EntityStory] = []
    """It is in these now, or is their golden record. An explanation of the past has none."""
    drill: str | None = None
    """If the record was published from a database, this command finds its source rows there."""
