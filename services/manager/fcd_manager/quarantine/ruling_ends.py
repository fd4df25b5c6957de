"""Two kinds of ruling end by themselves, and their records are then checked again.

A waiver ends when it is due. The discard of a duplicate ends when the others are gone, or the
receiver would be left with neither, and nobody would know.
"""

import logging
from functools import partial

import sqlalchemy as sa
from sqlmodel import Session, col, or_, select, update

from fcd.errors import BusyError, FcdError
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import OPEN_FEEDS, Feed
from fcd_manager.history.checking.claims import keys_with_duplicates
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.history.tables import IN_FORCE, Cause, FeedHistory, Ruling
from fcd_manager.quarantine.execution import carry_out
from fcd_manager.quarantine.orders import Order
from fcd_manager.results.identity import KEY
from fcd_runtime.callers import FCD_ITSELF
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import changed

_log = logging.getLogger("fcd.manager")


def job(logs: FeedLogs) -> FollowerJob:
    due = sa.select(col(FeedHistory.feed)).where(
        col(FeedHistory.lost_records_in).is_not(None), col(FeedHistory.feed).in_(OPEN_FEEDS)
    )
    return FollowerJob(Follower.DISCARDS, due, partial(_end_discards, logs))


def _end_discards(logs: FeedLogs, name: str) -> None:
    with logs.database.read() as session:
        version = session.get_one(FeedHistory, name).lost_records_in
        feeds = _compared_with(session, session.get_one(Feed, name))
    for feed in feeds:
        try:
            with logs.database.snapshot() as session:
                keys = _alone(logs.store, session, feed)
            if orders := [Order(key, Cause.DISCARD_ENDED, may_skip=True) for key in keys]:
                carry_out(logs, FCD_ITSELF, feed, orders, reveal=False)
        except BusyError:
            return
        except FcdError:  # the feed is closed
            _log.warning("discards cannot be looked at again", extra={"feed": feed.name})
    with logs.database.write(durable=False) as session:
        seen = update(FeedHistory).filter_by(feed=name, lost_records_in=version)
        changed(session, seen.values(lost_records_in=None))


def _compared_with(session: Session, feed: Feed) -> list[Feed]:
    """Give the feed itself, and those whose records must be unique in its organization."""
    claiming = select(FeedHistory.feed).where(col(FeedHistory.claimed_under).is_not(None))
    is_near = or_(Feed.name == feed.name, col(Feed.name).in_(claiming))
    return list(session.exec(select(Feed).filter_by(organization=feed.organization).where(is_near)))


def _alone(store: RecordStore, session: Session, feed: Feed) -> list[str]:
    discards = select(Ruling.key).filter_by(feed=feed.name, ended_at=IN_FORCE, is_duplicate=True)
    if not (keys := session.exec(discards).all()):
        return []
    current = set(stored_records.current(session, feed.name, keys)[KEY])
    return sorted(current - keys_with_duplicates(session, Rescorer(store, session, feed), current))


def end_due_waivers(logs: FeedLogs) -> None:
    """Check the records of due waivers again, since a delta feed may never send them again.

    A waiver ends only with that check. In a closed feed it waits until the feed is reopened.
    """
    clock = microseconds(now())
    due = select(Ruling).filter_by(ended_at=IN_FORCE).where(col(Ruling.until) <= clock)
    with logs.database.read() as session:
        rulings = session.exec(due.where(col(Ruling.feed).in_(OPEN_FEEDS)).limit(50_000)).all()
    for name in {ruling.feed for ruling in rulings}:
        theirs = [ruling for ruling in rulings if ruling.feed == name]
        keys = sorted({each.key for each in theirs})
        orders = [Order(key, Cause.WAIVER_ENDED, may_skip=True) for key in keys]
        try:
            feed = caught_up_feed(logs, FCD_ITSELF, name)
            carry_out(logs, FCD_ITSELF, feed, orders, reveal=False)
        except BusyError:
            continue
        except FcdError:  # or the other feeds' waivers would wait too
            _log.warning("waivers cannot be ended", extra={"feed": name})
            continue
        with logs.database.write() as session:  # those of records that have vanished
            stored_rulings.end(session, [ruling.id for ruling in theirs], clock)
