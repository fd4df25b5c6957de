"""Callers see entities in these forms. A record goes by its number, since its key may be masked."""

from datetime import datetime

from pydantic import BaseModel

from fcd.matching.evidence import Evidence
from fcd_manager.entities.tables import DecisionKind, EventKind

Values = dict[str, str | None]


class KeyView(BaseModel):
    number: int
    feed: str
    key: str
    entity: int


class RecordView(KeyView):
    at: datetime
    values: Values


class EvidenceView(BaseModel):
    terms: list[str]
    agreement: str
    points: float
    shared_by: int
    sentence: str

    @classmethod
    def of(cls, evidence: Evidence) -> "EvidenceView":
        own = {"agreement": evidence.agreement.name.lower(), "sentence": evidence.sentence}
        return cls.model_validate(vars(evidence) | own)


class LinkView(BaseModel):
    record: int
    other: int
    score: float
    evidence: list[EvidenceView]
    """There is none if the two are spelt alike in every compared term."""


class PairView(BaseModel):
    """This is the best pair of two entities that may be one."""

    record: RecordView
    other: RecordView
    score: float
    evidence: list[EvidenceView]


class OriginView(BaseModel):
    record: int | None
    """This is null where a steward chose a value that its record no longer has."""
    reason: str
    sentence: str


class EntityDecisionView(BaseModel):
    number: int
    kind: DecisionKind
    record: int
    others: list[int]
    term: str | None
    value: str | None
    author: str
    reason: str | None
    made_at: datetime
    undone_by: str | None
    is_applied: bool
    """This is false while it waits for a full match to end."""


class EntityEventView(BaseModel):
    kind: EventKind
    entity: int
    other: int | None
    cause: str
    at: datetime


class GoldenView(BaseModel):
    id: int
    golden: Values
    keys: list[KeyView]


class EntityView(BaseModel):
    id: int
    """This differs from the id that was asked for if that one was merged."""
    golden: Values
    origins: dict[str, OriginView]
    records: list[RecordView]
    """An entity that has ended has none."""
    links: list[LinkView]
    unsure: list[PairView]
    decisions: list[EntityDecisionView]
    events: list[EntityEventView]
