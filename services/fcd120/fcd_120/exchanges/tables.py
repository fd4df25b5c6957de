"""These tables hold exchanges, their sums, other backends and expectations."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel

from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

Deliveries = sa.Subquery
"""The manager gives this query: the `state` of each delivery, by its message's `id`."""


def _count() -> Any:
    return Field(default=0, sa_type=sa.BigInteger)


class StoredSetup(SQLModel, table=True):
    """A setup holds what many exchanges share. Their rows have its digest in `passage`."""

    __tablename__ = "exchange_passages"

    digest: str = column(Name(32), primary_key=True)
    feed: str = column(Name(140), index=True)
    sender_organization: str = column(Name(100))
    receiver_organization: str = column(Name(100))
    document: str = column(LongText())
    """The JSON of an `ExchangeSetup` also gives the format's version for its exchanges' `facts`."""


class Exchange(SQLModel, table=True):
    """An exchange is one message that has ended. Its events are made of this row and its setup."""

    __tablename__ = "exchanges"
    __table_args__ = (Index("ix_exchanges_passage", "passage", "id"),)

    id: str = column(Name(32), primary_key=True)
    """An exchange has its message's id."""
    number: int = Field(sa_type=sa.BigInteger, unique=True)
    """Numbers rise in the order of the commits, so whoever follows them misses none."""
    passage: str = column(Name(32))
    accepted_at: datetime = column(Moment())
    finished_at: datetime = column(Moment())
    is_failed: bool
    records: int
    passed: int
    facts: str = column(LongText())


class ExchangeSource(SQLModel, table=True):
    """A source is a data set that a message was made of."""

    __tablename__ = "exchange_sources"

    message_id: str = column(Name(32), primary_key=True)
    dataset: str = column(Name(32), primary_key=True, index=True)
    """A hash of the namespace and the name stands for both."""
    namespace: str = column(LongText())
    name: str = column(LongText())
    origin: str | None = column(Name(32), default=None, index=True)
    """This earlier message put the records there."""


class ExchangeDay(SQLModel, table=True):
    """A row sums up the messages of one setup that got their results on one day."""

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
    """A JSON array holds the sums, in the order of the column mapping's `counters`."""


class ExchangeCursor(SQLModel, table=True):
    """A cursor stores how far some background work has come. Whoever does it locks its row."""

    __tablename__ = "exchange_marks"

    name: str = column(Name(32), primary_key=True)
    position: int = _count()


class Backend(SQLModel, table=True):
    """A backend's row has the last exchange and event that were sent to it. All later ones wait."""

    __tablename__ = "lineage_backends"

    name: str = column(Name(100), primary_key=True)
    exchange: int = _count()
    """The last exchange that was sent has this number."""
    position: int = _count()
    """The last event that was forwarded or passed over has this position in the log."""
    holder: str = column(Name(32), default="")
    """This process is sending, until `due_at`."""
    due_at: datetime = created()
    failures: int = 0
    last_error: str | None = column(LongText(), default=None)


class SetAside(SQLModel, table=True):
    """A row keeps an event that a backend would not take."""

    __tablename__ = "lineage_set_aside"

    backend: str = column(Name(100), primary_key=True)
    digest: str = column(Name(32), primary_key=True)
    event: dict[str, Any] = column(Document())
    is_forwarded: bool
    at: datetime = created()
    attempts: int = 0
    due_at: datetime | None = column(Moment(), default=None, index=True)
    """Without a time, the event is not tried again until someone asks."""
    error: str = column(LongText())


class Expectation(SQLModel, table=True):
    """An expectation holds what stewards have said of a job."""

    __tablename__ = "lineage_expectations"

    job: str = column(Name(32), primary_key=True)
    """The graph knows the job by this id."""
    organization: str = column(Name(100), index=True)
    label: str = column(Name(200))
    schedule: str | None = column(Name(16), default=None)
    """Without a schedule, the job's history tells when it is due."""
    is_muted: bool = False

    def audited_as(self, _session: Session) -> Subject:
        return Subject("expectation", self.label, self.organization)


class NextRun(SQLModel, table=True):
    """A job's next run is expected by `due_at`. If none has begun by then, the job is late."""

    __tablename__ = "lineage_next_runs"

    job: str = column(Name(32), primary_key=True)
    since: datetime = column(Moment())
    due_at: datetime = column(Moment(), index=True)
    expected: str = column(Name(100))
    """An alert gives these words as its reason."""
