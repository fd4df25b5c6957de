"""These tables hold what a golden feed has beyond a feed. `entities/golden` does its work."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field, Session, SQLModel, delete, select, update

from fcd.errors import ConflictError
from fcd_manager.feeds.tables import Feed
from fcd_runtime.storage.audit import Subject
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import Document, LongText, Name, column
from fcd_runtime.storage.database import changed

HAS_WORK = -1


class GoldenFeed(SQLModel, table=True):
    """This row has what stewards have said of a golden feed."""

    __tablename__ = "golden_feeds"

    feed: str = column(Name(140), primary_key=True)
    entity_set: str | None = column(Name(64), default=None)
    """This is null once the set is removed."""
    agreed: dict[str, list[str]] = column(Document(), default_factory=dict)
    """For each of the set's feeds, these organizations let its records go to the receiver."""
    is_withdrawn: bool = False
    """The set's own organization lets nothing go."""

    def audited_as(self, session: Session) -> Subject:
        return Subject("golden-feed", self.feed, session.get_one(Feed, self.feed).organization)


class GoldenState(SQLModel, table=True):
    """This row tells how far a golden feed has come. It changes together with the feed's log."""

    __tablename__ = "golden_states"

    feed: str = column(Name(140), primary_key=True)
    version: int = Field(default=0, sa_type=sa.BigInteger)
    """Each change raises this, so that writers notice each other."""
    last_change: int = Field(default=0, sa_type=sa.BigInteger)
    """The set's changes are sent up to this one, or will be when the walk has ended."""
    walked: int | None = Field(default=0, sa_type=sa.BigInteger)
    """While all entities are compared with what was sent, this is the last id that is done."""
    feeds: list[str] = column(Document(), default_factory=list)
    """The golden records are made from these of the set's feeds."""
    carried: list[str] = column(Document(), default_factory=list)
    """It has ever had records of these feeds."""
    owed: list[int] = column(Document(), default_factory=list)
    """These entities are to be sent or removed again, whether they have changed or not."""
    sensitive: list[str] = column(Document(), default_factory=list)
    """These terms are sensitive in the set today."""
    seen_change: int = Field(default=0, sa_type=sa.BigInteger)
    seen_edit: int = Field(default=HAS_WORK, sa_type=sa.BigInteger)
    """Nothing is to be done until the set has a further change, or the audit log an entry."""
    problem: str | None = column(LongText(), default=None)
    """The feed refused the last message for this reason."""


class SentEntity(SQLModel, table=True):
    """A golden feed has sent this entity, and has not removed it since."""

    __tablename__ = "golden_entities"
    __table_args__ = {"sqlite_with_rowid": False}

    feed: str = column(Name(140), primary_key=True)
    entity: int = Field(
        primary_key=True, sa_type=sa.BigInteger, sa_column_kwargs={"autoincrement": False}
    )
    digest: int = Field(sa_type=sa.BigInteger)
    feeds: str = column(LongText())
    """The receiver may hold values of these feeds under its id. Spaces stand between them."""


def note(session: Session, feed: str, *where: Any, **values: Any) -> bool:
    """Change a feed's state, if it meets the conditions. Whatever was prepared from it is void."""
    own = update(GoldenState).filter_by(feed=feed).where(*where)
    return bool(changed(session, own.values(version=GoldenState.version + 1, **values)))


def owe(session: Session, feed: str, entities: Collection[int]) -> None:
    """Have these entities sent again as they are then, or removed if they have ended."""
    note(session, feed, seen_edit=HAS_WORK)  # which locks the row
    owed = session.exec(select(GoldenState.owed).filter_by(feed=feed)).one()
    note(session, feed, owed=sorted({*owed, *entities}))


def forget_sent(session: Session, feed: str, entities: Collection[int]) -> None:
    own = delete(SentEntity).filter_by(feed=feed)
    changed(session, own.where(among(session, SentEntity.entity, entities)))


def sensitive_terms(session: Session, feed: Feed) -> list[str]:
    own = select(GoldenState.sensitive).filter_by(feed=feed.name)
    return list(session.exec(own).one()) if feed.is_golden else []


def release(session: Session, entity_set: str) -> None:
    """Part a set that is being removed from its golden feeds, which must be retired."""
    for golden in session.exec(select(GoldenFeed).filter_by(entity_set=entity_set)).all():
        if not session.get_one(Feed, golden.feed).is_retired:
            cause = f"the feed '{golden.feed}' delivers the set's golden records"
            raise ConflictError(f"{cause}; retire it first")
        golden.entity_set = None
        changed(session, delete(SentEntity).filter_by(feed=golden.feed))
