"""These tables hold feeds and what travels on them. A log's entries are rows of `messages`."""

import secrets
import time
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Index, Session, SQLModel, UniqueConstraint, col, false

from fcd.option_values import LOCAL
from fcd_runtime.callers import SET_PREFIX
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import Document, LongText, Moment, Name, column, created

LONGEST_CLIENT_ID = 200
IS_BATCH = "records > 1"
"""A query finds such messages by their own index only if it has this very text."""


def new_id() -> str:
    """Make an id that sorts by the time it was made, and cannot be guessed."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def time_of(made_id: str) -> datetime:
    return datetime.fromtimestamp(int(made_id[:16], 16) / 1e9, UTC)


def _off_at_first() -> Any:
    return Field(default=False, sa_column_kwargs={"server_default": false()})


def _application() -> Any:
    return column(Name(64), foreign_key="applications.name")


class Feed(SQLModel, table=True):
    """A feed names its ends in plain text: a proposal must not reveal whether the other exists."""

    __tablename__ = "feeds"
    __table_args__ = (Index("ix_feeds_route", "source", "destination"),)

    name: str = column(Name(140), primary_key=True)
    organization: str = column(Name(100))
    """This organization's stewards keep the feed, and own the rule set that it names."""
    source: str = column(Name(64))
    source_organization: str = column(Name(100))
    destination: str = column(Name(64))
    destination_organization: str = column(Name(100))
    is_agreed: bool = False
    is_automatic: bool = False
    is_retired: bool = False
    rule_set: str | None = column(Name(64), default=None)
    source_vocabulary: str | None = column(Name(100), default=None)
    destination_vocabulary: str | None = column(Name(100), default=None)
    reader: dict[str, Any] = column(Document(), default_factory=dict)
    withhold: bool = False
    clean: bool = _off_at_first()
    """Its records are repaired by its rules before they are checked."""
    engine: str = column(Name(16), default=LOCAL)
    is_snapshot: bool = _off_at_first()
    """Each message holds all the provider's records, so one that is absent has vanished."""
    schedule: str | None = column(Name(16), default=None)
    scheduled_at: datetime | None = column(Moment(), default=None)
    keep_payloads: str | None = column(Name(16), default=None)
    keep_history: str | None = column(Name(16), default=None)
    drop_folder: str | None = column(LongText(), default=None)

    def audited_as(self, _session: Session) -> Subject:
        return Subject("feed", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {}

    @property
    def is_open(self) -> bool:
        return self.is_agreed and not self.is_retired

    @property
    def is_golden(self) -> bool:
        """Tell whether it carries an entity set's golden records, which only FCD sends."""
        return self.source.startswith(SET_PREFIX)

    @property
    def organizations(self) -> tuple[str, str]:
        return self.source_organization, self.destination_organization

    @property
    def readers(self) -> set[str]:
        """Name the organizations that may see its stored records, quarantined ones included."""
        return {self.source_organization} if self.withhold else set(self.organizations)


OPEN_FEEDS = sa.select(col(Feed.name)).filter_by(is_agreed=True, is_retired=False)


class MessageState(StrEnum):
    ACCEPTED = "accepted"
    DONE = "done"
    FAILED = "failed"


class StoredMessage(SQLModel, table=True):
    __tablename__ = "messages"
    __table_args__ = (
        UniqueConstraint("sender", "client_id"),
        Index("ix_messages_due", "state", "deadline"),
        Index("ix_messages_outbox", "sender", "state", "id"),
        Index("ix_messages_kept", "feed", "is_expired", "id"),
        Index("ix_messages_log", "feed", "sequence", unique=True),
        Index(
            "ix_messages_batches",
            *("feed", "sequence", "records"),
            sqlite_where=sa.text(IS_BATCH),
            postgresql_where=sa.text(IS_BATCH),
        ),
    )

    id: str = column(Name(32), primary_key=True, default_factory=new_id)
    sender: str = _application()
    client_id: str = column(Name(LONGEST_CLIENT_ID))
    content_hash: str = column(Name(64))
    receiver: str = _application()
    feed: str = column(Name(140), foreign_key="feeds.name")
    sequence: int = Field(sa_type=sa.BigInteger, sa_column_kwargs={"server_default": "0"})
    """The places in a feed's log count from 1, without gaps."""
    request_id: str | None = column(Name(32), default=None)
    state: str = column(Name(16), default=MessageState.ACCEPTED.value)
    records: int
    accepted_at: datetime = column(Moment())
    deadline: datetime | None = column(Moment(), default=None)
    """The deadline is null until a server has sent the message on its way."""
    resent: int = 0
    came_by_kafka: bool = False
    is_snapshot: bool = _off_at_first()
    needs_history: bool = _off_at_first()
    """A message that may remove the receiver's records is recorded before it is delivered."""
    rule_set: str | None = column(Name(64), default=None)
    rule_version: int | None = None
    revised_by: str | None = column(Name(200), default=None)
    """This steward's decision made the message, which the provider did not send."""
    is_expired: bool = _off_at_first()
    """The records and the result are gone. The envelope still tells what the message was."""
    finished_at: datetime | None = column(Moment(), default=None)
    error: str | None = column(LongText(), default=None)
    dismissed_at: datetime | None = column(Moment(), default=None)
    """A steward has taken the failed message off the dead letters."""
    intake: dict[str, Any] = column(Document())
    """The report will say this of the input: its name, how it was read, and warnings."""
    envelope: str = column(LongText())
    result: str | None = column(LongText(), default=None)
    changes: str | None = column(LongText(), default=None)
    """`results/changes.py` has the format."""


IS_UNFINISHED = col(StoredMessage.state) == MessageState.ACCEPTED.value


class RequestState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    DECLINED = "declined"
    EXPIRED = "expired"


class StoredRequest(SQLModel, table=True):
    __tablename__ = "requests"
    __table_args__ = (
        UniqueConstraint("requester", "client_id"),
        Index("ix_requests_due", "state", "expires_at"),
        Index("ix_requests_outbox", "requester", "state", "id"),
    )

    id: str = column(Name(32), primary_key=True, default_factory=new_id)
    requester: str = _application()
    client_id: str = column(Name(LONGEST_CLIENT_ID))
    content_hash: str = column(Name(64))
    provider: str = _application()
    feed: str = column(Name(140), foreign_key="feeds.name")
    state: str = column(Name(16), default=RequestState.OPEN.value)
    accepted_at: datetime = created()
    expires_at: datetime = column(Moment())
    warnings: list[str] = column(Document())
    demands: dict[str, Any] = column(Document())
    """The requester's rules, least levels and query are kept in its own vocabulary."""
    forwarded: dict[str, Any] = column(Document())
    """The provider gets the request in this form."""


class DeliveryKind(StrEnum):
    REQUEST = "request"
    RESULT = "result"
    FAILURE = "failure"


class DeliveryState(StrEnum):
    WAITING = "waiting"
    ACKNOWLEDGED = "acknowledged"
    REJECTED = "rejected"
    REPLACED = "replaced"
    """The item was rejected, and a later entry of the log has taken its place."""
    DISMISSED = "dismissed"
    """The item was rejected, and a steward has taken it off the dead letters."""


class Delivery(SQLModel, table=True):
    __tablename__ = "deliveries"
    __table_args__ = (
        Index("ix_deliveries_inbox", "recipient", "state", "id"),
        Index("ix_deliveries_order", "recipient", "state", "feed", "sequence"),
    )

    id: str = column(Name(32), primary_key=True, default_factory=new_id)
    """An item has the id of its request or its message. A failure has its own."""
    recipient: str = _application()
    sender: str = _application()
    kind: str = column(Name(16))
    feed: str | None = column(Name(140), default=None)
    """Feed and sequence give a result its turn. Other items have none, and wait for nothing."""
    sequence: int | None = Field(default=None, sa_type=sa.BigInteger)
    message_id: str | None = column(Name(32), default=None)
    request_id: str | None = column(Name(32), default=None)
    state: str = column(Name(16), default=DeliveryState.WAITING.value)
    leased_until: datetime | None = column(Moment(), default=None)
    attempts: int = 0
    error_code: str | None = column(Name(16), default=None)
    error: str | None = column(LongText(), default=None)
    rejection: str | None = column(LongText(), default=None)
    rejected_at: datetime | None = column(Moment(), default=None)
    is_unannounced: bool = Field(
        default=False, index=True, exclude=True, sa_column_kwargs={"server_default": false()}
    )
    """A request or bad news has yet to be written to the recipient's outbound topic."""


IS_UNLEASED = col(Delivery.leased_until).is_(None) | (Delivery.leased_until <= sa.bindparam("now"))


class FeedLog(SQLModel, table=True):
    """A feed's log has one row, which whoever appends locks, so entries commit in their order."""

    __tablename__ = "feed_logs"

    feed: str = column(Name(140), primary_key=True)
    head: int = Field(default=0, sa_type=sa.BigInteger)
    """The last entry has this sequence number."""
    decisions: int = Field(default=0, sa_type=sa.BigInteger)
    """Each steward's decision raises the count, so a message notices one that it has missed."""
    held_until: datetime | None = column(Moment(), default=None)
    """Decisions wait until then, for a message that they have overtaken."""
