"""The tables of the feeds' logs. The entries themselves are the rows of `messages`."""

from datetime import datetime

import sqlalchemy as sa
from sqlmodel import Field, SQLModel

from fcd.storage.columns import Moment, Name, column


class FeedLog(SQLModel, table=True):
    """Whoever appends to a feed's log locks this row, so entries commit in their order."""

    __tablename__ = "feed_logs"

    feed: str = column(Name(140), primary_key=True)
    head: int = Field(default=0, sa_type=sa.BigInteger)
    """This is the sequence number of the last entry."""
    decisions: int = Field(default=0, sa_type=sa.BigInteger)
    """It rises with each steward's decision, so an admission notices one that it has missed."""
    held_until: datetime | None = column(Moment(), default=None)
    """Decisions wait until then, for a message that they have overtaken."""


class Cursor(SQLModel, table=True):
    """It tells how far one follower has come in a feed's log, and which manager works there."""

    __tablename__ = "feed_cursors"

    feed: str = column(Name(140), primary_key=True)
    follower: str = column(Name(32), primary_key=True)
    position: int = Field(default=0, sa_type=sa.BigInteger)
    holder: str | None = column(Name(32), default=None)
    leased_until: datetime | None = column(Moment(), default=None)
