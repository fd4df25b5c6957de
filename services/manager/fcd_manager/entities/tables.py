"""These tables hold the entity sets. A record has a number in its set, by which all else names it.

An entity has no row: it is the records that carry its id.
"""

from datetime import datetime
from enum import StrEnum
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel

from fcd_manager.history.tables import LONGEST_KEY
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

_KEPT_IN_KEY_ORDER = {"sqlite_with_rowid": False}


def _set() -> Any:
    return column(Name(64), primary_key=True)


def _number(**options: Any) -> Any:
    return Field(sa_type=sa.BigInteger, sa_column_kwargs={"autoincrement": False}, **options)


class EntitySet(SQLModel, table=True):
    """This row has what stewards have said of a set. `SetState` has what FCD has made of it."""

    __tablename__ = "entity_sets"

    name: str = _set()
    organization: str = column(Name(100))
    vocabulary: str | None = column(Name(100), default=None)
    """The set's terms and values are spelt as in this vocabulary."""
    match: dict[str, Any] = column(Document(), default_factory=dict)
    """What these settings leave open is learnt from the records."""

    def audited_as(self, _session: Session) -> Subject:
        return Subject("entity-set", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}


class Member(SQLModel, table=True):
    """A member is a feed of a set, in plain text: a proposal must not reveal whether it exists."""

    __tablename__ = "entity_members"

    entity_set: str = _set()
    feed: str = column(Name(140), primary_key=True, index=True)
    awaited: list[str] = column(Document(), default_factory=list)
    """These organizations have yet to agree."""
    agreed: list[str] = column(Document(), default_factory=list)
    is_agreed: bool = False
    """Only then are the feed's records in the set."""

    def audited_as(self, session: Session) -> Subject:
        owner = session.get_one(EntitySet, self.entity_set).organization
        return Subject("entity-member", f"{self.entity_set}/{self.feed}", owner)


class SetState(SQLModel, table=True):
    """A set's state outlives the set, so that a later one of its name gives no id again."""

    __tablename__ = "entity_states"

    entity_set: str = _set()
    version: int = _number(default=0)
    """Each round of matching raises this, so that writers notice each other."""
    edition: int = _number(default=0)
    """Whatever calls for a full match raises this."""
    matched_edition: int = _number(default=0)
    turn: int = _number(default=0)
    """Each decision raises this, and so does its undoing."""
    matched_turn: int = _number(default=0)
    last_record: int = _number(default=0)
    last_entity: int = _number(default=0)
    last_event: int = _number(default=0)
    last_change: int = _number(default=0)
    records: int = _number(default=0)
    entities: int = _number(default=0)
    forms: int = _number(default=0)
    drift: int = _number(default=0)
    """So many records have come, changed or gone since the last full match."""
    matched_at: datetime | None = column(Moment(), default=None)
    match_seconds: float = Field(default=0, sa_type=sa.Double)
    """The last full match took so long."""
    due_at: datetime | None = column(Moment(), default=None)
    """A full match then makes up for the drift."""
    is_long_due: bool = False
    """A full match of many records is due or under way, which no request takes on."""
    terms: list[dict[str, Any]] = column(Document(), default_factory=list)
    """These are the `SetTerm`s. A term keeps its position."""
    readings: dict[str, Any] = column(Document(), default_factory=dict)
    """Each feed has its `Reading` here."""
    settings: dict[str, Any] | None = column(Document(), default=None)
    """The complete settings of the last full match are here, or null if there were none."""
    indexed_by: str | None = column(Name(64), default=None)
    """Forms and index hold for these versions of Polars and of the kernel."""
    page_bits: int = 0
    problem: str | None = column(LongText(), default=None)
    """This says why the last full match could not go by the settings."""


class SetRecord(SQLModel, table=True):
    """A record is a row of a member's receiver's table.

    One that has left the table keeps its number and its key as long as history knows it, so that
    the decisions on it hold if it returns. It has no content, form, spellings or entity.
    """

    __tablename__ = "entity_records"
    __table_args__ = (
        Index("ix_entity_records_bucket", "entity_set", "feed", "bucket"),
        Index("ix_entity_records_entity", "entity_set", "entity"),
        Index("ix_entity_records_form", "entity_set", "form"),
    )

    entity_set: str = _set()
    number: int = _number(primary_key=True)
    feed: str = column(Name(140))
    key: str = column(Name(LONGEST_KEY))
    bucket: int = _number()
    """The key has this bucket in history."""
    block: int = _number()
    position: int = _number()
    at: int = _number()
    """Block, position and time are those of its version in history."""
    content: str | None = column(LongText(), default=None)
    """The values are a JSON object, in which the set's terms go by position: `c0`, `c1`."""
    slipped: str | None = column(LongText(), default=None)
    """A sensitive value may have slipped to these terms, which have spaces between them."""
    form: int | None = _number(default=None)
    spellings: str | None = column(LongText(), default=None)
    """The form's columns are kept as JSON, since spelling even a few records is slow."""
    entity: int | None = _number(default=None)


class GoldenOrigins(SQLModel, table=True):
    """An entity with several records takes its golden values from these, unless a steward chose."""

    __tablename__ = "entity_origins"
    __table_args__ = _KEPT_IN_KEY_ORDER

    entity_set: str = _set()
    entity: int = _number(primary_key=True)
    origins: str = column(LongText())
    """Each term has a record's number, or 0 for a blank, with spaces between."""


class IndexPage(SQLModel, table=True):
    """A page holds some candidate keys or counts, in the format of `storage/index.py`."""

    __tablename__ = "entity_index"

    entity_set: str = _set()
    page: int = _number(primary_key=True)
    entries: str = column(LongText())


class StoredPair(SQLModel, table=True):
    """A pair is a link within an entity, or the best pair of two entities that may be one."""

    __tablename__ = "entity_pairs"
    __table_args__ = (
        Index("ix_entity_pairs_other", "entity_set", "other"),
        Index("ix_entity_pairs_review", "entity_set", "is_link", "tenths", "record", "other"),
        _KEPT_IN_KEY_ORDER,
    )

    entity_set: str = _set()
    record: int = _number(primary_key=True)
    other: int = _number(primary_key=True)
    """This is the higher number."""
    is_link: bool
    tenths: int
    """This is ten times the score."""
    evidence: str = column(LongText())


class DecisionKind(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    VALUE = "value"


class EntityDecision(SQLModel, table=True):
    """A steward has said that a record is the same as others or not, or has chosen its value."""

    __tablename__ = "entity_decisions"
    __table_args__ = (Index("ix_entity_decisions_record", "entity_set", "record"),)
    unaudited: ClassVar[tuple[str, ...]] = ("value",)

    entity_set: str = _set()
    number: int = _number(primary_key=True)
    kind: str = column(Name(16))
    record: int = _number()
    others: list[int] = column(Document(), default_factory=list)
    term: int | None = None
    """This is the position of the term whose value was chosen."""
    value: str | None = column(LongText(), default=None)
    entity: int | None = _number(default=None)
    """The value was chosen for this entity."""
    block: int | None = _number(default=None)
    position: int | None = _number(default=None)
    """The value came from the version that has this block and position in history."""
    author: str = column(Name(200))
    reason: str | None = column(LongText(), default=None)
    made_at: datetime = created()
    undone_by: str | None = column(Name(200), default=None)
    turn: int = _number()
    """It was made or undone in this turn of the set."""

    def audited_as(self, session: Session) -> Subject:
        owner = session.get_one(EntitySet, self.entity_set).organization
        return Subject("entity-decision", f"{self.entity_set}/{self.number}", owner)


class EventKind(StrEnum):
    MERGED = "merged"
    """The entity has gone into the other."""
    SPLIT = "split"
    """Some of the entity's records have gone to the other."""
    ENDED = "ended"
    """The entity's last record has left."""


class EntityEvent(SQLModel, table=True):
    __tablename__ = "entity_events"
    __table_args__ = (
        Index("ix_entity_events_entity", "entity_set", "entity"),
        Index("ix_entity_events_other", "entity_set", "other"),
        Index("ix_entity_events_record", "entity_set", "record"),
    )

    entity_set: str = _set()
    number: int = _number(primary_key=True)
    kind: str = column(Name(16))
    entity: int = _number()
    other: int | None = _number(default=None)
    record: int | None = _number(default=None)
    """A merged id leads to this record, the oldest of `records`, until the id is given back."""
    records: str | None = column(LongText(), default=None)
    """A merged id stands for these records, which have spaces between them."""
    is_by_other: bool = False
    """The merge came about because all the other entity's records had changed."""
    cause: str = column(Name(16))
    at: int = _number()


class EntityChange(SQLModel, table=True):
    """These entities have begun, changed or ended. A set's changes count up without gaps."""

    __tablename__ = "entity_changes"

    entity_set: str = _set()
    number: int = _number(primary_key=True)
    entities: list[int] = column(Document())
