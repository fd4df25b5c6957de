"""These tables hold alerts, webhooks, and the posts that are due."""

from datetime import datetime
from typing import ClassVar

from pydantic import field_serializer
from sqlalchemy import false
from sqlmodel import Field, Index, Session, SQLModel, UniqueConstraint

from fcd_manager.feeds.tables import new_id
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.columns import LongText, Name, column, created


class Alert(SQLModel, table=True):
    __tablename__ = "alerts"
    __table_args__ = (UniqueConstraint("feed", "kind", "about"),)

    id: str = column(Name(32), primary_key=True, default_factory=new_id)
    feed: str = column(Name(140), default="")
    """A job's alert has an empty feed, since a unique constraint would let nulls repeat."""
    organization: str | None = column(Name(100), default=None)
    """A job's alert is for this organization. A feed's alert is for both its ends."""
    namespace: str | None = column(LongText(), default=None)
    job: str | None = column(LongText(), default=None)
    kind: str = column(Name(16))
    about: str = column(Name(64))
    """One thing, such as a message, raises only one alert of a kind."""
    text: str = column(LongText())
    at: datetime = created()
    is_announced: bool = Field(default=False, index=True, exclude=True)

    @field_serializer("feed", when_used="json")
    def _null_for_none(self, feed: str) -> str | None:
        return feed or None


class Webhook(SQLModel, table=True):
    __tablename__ = "webhooks"

    organization: str = column(Name(100), primary_key=True)
    name: str = column(Name(64), primary_key=True)
    url: str = column(LongText())
    secret: str = column(Name(100), exclude=True)
    last_error: str | None = column(LongText(), default=None)
    is_operators: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    """The operator has set its address, which may therefore be in the server's own network."""
    is_gone: bool = Field(default=False, sa_column_kwargs={"server_default": false()})
    """The address has answered 410."""

    # The path of a chat service's address is a secret too.
    unaudited: ClassVar = ("secret", "url")

    def audited_as(self, _session: Session) -> Subject:
        return Subject("webhook", self.name, self.organization)

    def name_scope(self) -> dict[str, str]:
        return {"organization": self.organization}


class WebhookPost(SQLModel, table=True):
    """A row stands for an alert that a webhook has yet to take."""

    __tablename__ = "webhook_posts"
    __table_args__ = (Index("ix_webhook_posts_due", "due_at"),)

    alert: str = column(Name(32), primary_key=True)
    organization: str = column(Name(100), primary_key=True)
    webhook: str = column(Name(64), primary_key=True)
    attempts: int = 0
    due_at: datetime = created()
