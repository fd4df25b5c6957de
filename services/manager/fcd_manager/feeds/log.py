"""A feed is an ordered log: every message enters it here, and followers read it with cursors.

Messages are scored in any order. A follower takes an entry only when all before it have ended.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cache
from itertools import accumulate, takewhile
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy import bindparam
from sqlmodel import Session, col

from fcd.errors import BusyError
from fcd_manager.feeds.tables import IS_UNFINISHED, FeedLog, MessageState, StoredMessage
from fcd_runtime.runner import Cursor, OutdatedError
from fcd_runtime.storage.bulk import Row, insert_all
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, insert_if_absent

Done = TypeVar("Done")

ALL_FEEDS = ""
"""A follower that works on all the feeds at once has this name in place of a feed's."""

MOST_ENTRIES = 1000
_ATTEMPTS = 100
_LONGEST_HOLD = timedelta(minutes=1)


class Follower(StrEnum):
    DELIVERY = "delivery"
    HISTORY = "history"
    LINEAGE = "lineage"
    ANNOUNCEMENTS = "announcements"
    NOTICES = "notices"
    DEADLINES = "deadlines"
    DISCARDS = "discards"
    SPELLINGS = "spellings"
    ENTITIES = "entities"
    GOLDEN = "golden"


class Tip(NamedTuple):
    """A tip is where a log ends (`head`), with its count of `decisions`; see `FeedLog`."""

    head: int = 0
    decisions: int = 0


class Span(NamedTuple):
    """A span has the entries after one sequence number, up to and including another."""

    feed: str
    after: int
    through: int

    def __bool__(self) -> bool:
        return self.through > self.after


_FEED = bindparam("log", type_=sa.String)
_TIP = sa.select(col(FeedLog.head), col(FeedLog.decisions)).where(col(FeedLog.feed) == _FEED)
_LOCKED_TIP = _TIP.with_for_update()
_SET_TIP = sa.update(FeedLog).where(col(FeedLog.feed) == _FEED)
_OWN_CURSOR = (col(Cursor.feed) == _FEED, col(Cursor.follower) == bindparam("name"))
_POSITION = sa.select(col(Cursor.position)).where(*_OWN_CURSOR)
_ADVANCE = sa.update(Cursor).where(*_OWN_CURSOR, col(Cursor.position) == bindparam("after"))
_IN_SPAN = (
    col(StoredMessage.feed) == _FEED,
    col(StoredMessage.sequence) > bindparam("after"),
    col(StoredMessage.sequence) <= bindparam("through"),
)


def append(session: Session, feed: str, entries: Sequence[Row], common: Row) -> Tip:
    """Store messages as the feed's next entries, and return where the log ended before.

    The log stays locked until the transaction ends, so this comes last in it.
    """
    tip = _locked_tip(session, feed)
    session.connection().execute(_SET_TIP, {"log": feed, "head": tip.head + len(entries)})
    numbered = [{**entry, "sequence": n} for n, entry in enumerate(entries, tip.head + 1)]
    insert_all(session, StoredMessage, numbered, common)
    return tip


def hold(session: Session, feed: str) -> None:
    """Let nothing enter the log until the transaction ends."""
    _locked_tip(session, feed)


def note_decision(session: Session, feed: str) -> Tip:
    """Lock the log for a steward's decision, and return where it ends."""
    tip = _locked_tip(session, feed)
    session.connection().execute(_SET_TIP, {"log": feed, "decisions": tip.decisions + 1})
    return tip


@contextmanager
def decisions_held(database: Database, feed: str) -> Iterator[None]:
    """Keep stewards waiting, on every manager. If this one is killed, that ends by itself."""

    def hold(until: datetime | None) -> None:
        with database.write(durable=False) as session:
            session.connection().execute(_SET_TIP, {"log": feed, "held_until": until})

    hold(now() + _LONGEST_HOLD)
    try:
        yield
    finally:
        hold(None)


def are_decisions_held(session: Session, feed: str) -> bool:
    until = session.scalar(sa.select(col(FeedLog.held_until)).filter_by(feed=feed))
    return until is not None and until > now()


def tip_of(session: Session, feed: str) -> Tip:
    return Tip(*session.connection().execute(_TIP, {"log": feed}).first() or ())


def position(session: Session, feed: str, follower: Follower) -> int:
    return session.connection().scalar(_POSITION, {"log": feed, "name": follower.value}) or 0


def position_in_query(feed: Any, follower: Follower) -> sa.ColumnElement[int]:
    """Give `position` as a part of a query, where the feed may be a column."""
    own = sa.select(col(Cursor.position)).filter_by(feed=feed, follower=follower.value)
    return sa.func.coalesce(own.correlate_except(Cursor).scalar_subquery(), 0)


def advance(session: Session, follower: Follower, span: Span) -> None:
    """Move a cursor over the span. If another has moved it meanwhile, the caller is overtaken."""
    if not span.after:
        insert_if_absent(session, Cursor(feed=span.feed, follower=follower.value))
    moved = {"log": span.feed, "name": follower.value, "after": span.after}
    if not session.connection().execute(_ADVANCE, moved | {"position": span.through}).rowcount:
        raise OutdatedError


def next_ended(session: Session, within: Span, most_records: int = 10_000) -> Span:
    """Find the start of the span that has ended, as far as it is worked on at once."""
    limited = within._replace(through=min(within.through, within.after + MOST_ENTRIES))
    rows = read(session, limited, ("state", "records"))
    sizes = [row.records for row in takewhile(lambda r: r.state != MessageState.ACCEPTED, rows)]
    before = list(accumulate(sizes, initial=0))[:-1]
    return within._replace(through=within.after + sum(n < most_records for n in before))


def read(session: Session, span: Span, fields: tuple[str, ...]) -> Sequence[sa.Row[Any]]:
    """Read these columns of the span's entries, in order."""
    if not span:
        return []
    bounds = {"log": span.feed, "after": span.after, "through": span.through}
    return session.connection().execute(_reading(fields), bounds).all()


def ahead_of(session: Session, feed: str, follower: Follower) -> Span:
    """Find all the entries that the follower has yet to take."""
    bounds = session.connection().execute(_ahead(follower), {"log": feed}).first()
    return Span(feed, *bounds or (0, 0))


def with_ended_entry(follower: Follower) -> sa.Select[str]:
    """Select the feeds in which the follower's next entry has ended."""
    following = sa.select(col(StoredMessage.id)).where(
        col(StoredMessage.feed) == FeedLog.feed,
        col(StoredMessage.sequence) == position_in_query(FeedLog.feed, follower) + 1,
        ~IS_UNFINISHED,
    )
    return sa.select(col(FeedLog.feed)).where(following.limit(1).scalar_subquery().is_not(None))


def behind_delivery(follower: Follower) -> sa.Select[str]:
    """Select the feeds in which the follower has yet to take an entry that is delivered."""
    own, delivered = (position_in_query(FeedLog.feed, f) for f in (follower, Follower.DELIVERY))
    return sa.select(col(FeedLog.feed)).where(own < delivered)


def delivered_ahead_of(session: Session, feed: str, follower: Follower) -> Span:
    """Find the entries that are delivered, and that the follower has yet to take."""
    return Span(feed, position(session, feed, follower), position(session, feed, Follower.DELIVERY))


def until_done(attempt: Callable[[], Done]) -> Done:
    """Run an attempt again while another writer overtakes it, and at last give up as busy."""
    for _ in range(_ATTEMPTS):
        try:
            return attempt()
        except OutdatedError:
            continue
    raise BusyError("the feed keeps changing; try again", retry_after=1)


def _locked_tip(session: Session, feed: str) -> Tip:
    connection = session.connection()
    if (found := connection.execute(_LOCKED_TIP, {"log": feed}).first()) is None:
        insert_if_absent(session, FeedLog(feed=feed))
        found = connection.execute(_LOCKED_TIP, {"log": feed}).one()
    return Tip(*found)


@cache
def _reading(fields: tuple[str, ...]) -> Any:
    columns = (getattr(StoredMessage, name) for name in fields)
    return sa.select(*columns).where(*_IN_SPAN).order_by(col(StoredMessage.sequence))


@cache
def _ahead(follower: Follower) -> Any:
    own = position_in_query(FeedLog.feed, follower)
    return sa.select(own, col(FeedLog.head)).where(col(FeedLog.feed) == _FEED)


_turns: dict[tuple[str, str], AbstractContextManager[object]] = {}


def turn_at(feed: str, follower: Follower = Follower.HISTORY) -> AbstractContextManager[object]:
    """Spare this process's threads from preparing the same work on a feed at once.

    Turns are taken in this order: delivery, history.
    """
    return _turns.setdefault((feed, follower), threading.RLock())
