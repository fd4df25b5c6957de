"""The tables of exchanges, of their sums, and of the way out to other backends."""

from datetime import datetime

import sqlalchemy as sa
from sqlmodel import Field, Index, SQLModel

from fcd.storage.columns import LongText, Moment, Name, column


def _count() -> int:
    count: int = Field(default=0, sa_type=sa.BigInteger)
    return count


class StoredPassage(SQLModel, table=True):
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


class Mark(SQLModel, table=True):
    """How far some work has come. Whoever does that work locks its row."""

    __tablename__ = "exchange_marks"

    name: str = column(Name(32), primary_key=True)
    position: int = _count()
