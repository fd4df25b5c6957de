"""The tables of exchanges, of their sums, and of the way out to other backends."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

Deliveries = sa.Subquery
"""The manager's: the `state` of each delivery, by its message's `id`."""


def _count() -> Any:
    return Field(default=0, sa_type=sa.BigInteger)


class StoredSetup(SQLModel, table=True):
    __tablename__ = "exchange_passages"

    digest: str = column(Name(32), primary_key=True)
    feed: str = column(Name(140), index=True)
    sender_organization: str = column(Name(100))
    receiver_organization: str = column(Name(100))
    document: str = column(LongText())
    """A `Passage`. Its format's version is also that of its exchanges' `facts`."""


class Exchange(SQLModel, table=True):
    """One message that has ended. Its OpenLineage events are made of this and its passage."""

    __tablename__ = "exchanges"
    __table_args__ = (Index("ix_exchanges_passage", "passage", "id"),)

    id: str = column(Name(32), primary_key=True)
    """The message's."""
    number: int = Field(sa_type=sa.BigInteger, unique=True)
    """In the order of the commits, so that whoever follows the numbers misses none."""
    passage: str = column(Name(32))
    accepted_at: datetime = column(Moment())
    finished_at: datetime = column(Moment())
    is_failed: bool
    records: int
    passed: int
    facts: str = column(LongText())


class ExchangeSource(SQLModel, table=True):
    """A data set that a message was made of."""

    __tablename__ = "exchange_sources"

    message_id: str = column(Name(32), primary_key=True)
    dataset: str = column(Name(32), primary_key=True, index=True)
    """The hash of its namespace and its name."""
    namespace: str = column(LongText())
    name: str = column(LongText())
    origin: str | None = column(Name(32), default=None, index=True)
    """The earlier message that put the records there."""


class ExchangeDay(SQLModel, table=True):
    """Sums over the messages of one passage that got their results on one day."""

    __tablename__ = "exchange_days"

    passage: str = column(Name(32), primary_key=True)
    day: str = column(Name(10), primary_key=True)
    first_at: datetime = column(Moment())
    last_at: datetime = column(Moment())
    messages: int = _count()
    records: int = _count()
    passed: int = _count()
    completeness_sum: float = Field(default=0, sa_type=sa.Double)
    accuracy_sum: float = Field(default=0, sa_type=sa.Double)
    with_accuracy: int = _count()
    counts: str = column(LongText(), default="[]")
    """A JSON array, in the order of the form's counters."""


class ExchangeCursor(SQLModel, table=True):
    """How far some work has come. Whoever does that work locks its row."""

    __tablename__ = "exchange_marks"

    name: str = column(Name(32), primary_key=True)
    position: int = _count()


class Backend(SQLModel, table=True):
    """How far one backend has got. Its outbox is all that lies beyond these two numbers."""

    __tablename__ = "lineage_backends"

    name: str = column(Name(100), primary_key=True)
    exchange: int = _count()
    """The number of the last exchange that it has."""
    position: int = _count()
    """In the log, of the last event that was forwarded or passed over."""
    holder: str = column(Name(32), default="")
    """The process that is sending, until `due_at`."""
    due_at: datetime = created()
    failures: int = 0
    last_error: str | None = column(LongText(), default=None)


class SetAside(SQLModel, table=True):
    """An event that a backend would not take."""

    __tablename__ = "lineage_set_aside"

    backend: str = column(Name(100), primary_key=True)
    digest: str = column(Name(32), primary_key=True)
    event: dict[str, Any] = column(Document())
    is_forwarded: bool
    at: datetime = created()
    attempts: int = 0
    due_at: datetime | None = column(Moment(), default=None, index=True)
    """Null if it is not tried again until someone asks."""
    error: str = column(LongText())


class Expectation(SQLModel, table=True):
    """What stewards have said of a job."""

    __tablename__ = "lineage_expectations"

    job: str = column(Name(32), primary_key=True)
    """Its id in the graph."""
    organization: str = column(Name(100), index=True)
    label: str = column(Name(200))
    schedule: str | None = column(Name(16), default=None)
    """Without one, its history tells."""
    is_muted: bool = False

    def audited_as(self, _session: Session) -> Subject:
        return Subject("expectation", self.label, self.organization)


class NextRun(SQLModel, table=True):
    """A job is late if no run has begun by `due_at`."""

    __tablename__ = "lineage_next_runs"

    job: str = column(Name(32), primary_key=True)
    since: datetime = column(Moment())
    due_at: datetime = column(Moment(), index=True)
    expected: str = column(Name(100))
    """In words."""
