"""The front door stores the last call on each inbox, and each feed's partition."""

import sqlalchemy as sa
from sqlmodel import Field, SQLModel

from fcd_runtime.storage.columns import Name, column


class LastInboxCall(SQLModel, table=True):
    """A row names the last call on an application's inbox taken from one inbound partition."""

    __tablename__ = "last_inbox_calls"

    application: str = column(Name(100), primary_key=True)
    partition_number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    position: int = Field(sa_type=sa.BigInteger)
    sent_at: int = Field(sa_type=sa.BigInteger)
    """A topic that is made anew starts at position 0 again, but its records are younger."""


class FeedPartition(SQLModel, table=True):
    """A row tells which partition of an outbound topic has a feed's results."""

    __tablename__ = "feed_partitions"

    topic: str = column(Name(249), primary_key=True)
    feed: str = column(Name(140), primary_key=True)
    partition_number: int
