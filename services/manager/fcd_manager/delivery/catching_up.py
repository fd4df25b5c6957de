"""Whoever reads a feed's history first brings it up to date."""

from functools import partial

from sqlmodel import col, or_, select

from fcd.access import Caller
from fcd_manager.delivery.deliverer import deliver_ended
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import readable_feed
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.recording.recorder import record_delivered
from fcd_runtime.storage.database import Database


def catch_up(logs: FeedLogs, feed: str) -> None:
    """Deliver and record what has been accepted by now, as far as it has ended."""
    log.until_done(partial(deliver_ended, logs, feed))
    record_delivered(logs.database, logs.store, feed)


def caught_up_feed(logs: FeedLogs, caller: Caller, name: str) -> Feed:
    """Check the caller's access, and bring the feed's history up to date."""
    with logs.database.read() as session:
        feed = readable_feed(session, caller, name)
    catch_up(logs, feed.name)
    return feed


def feeds_behind(
    database: Database, follower: Follower = Follower.HISTORY, application: str | None = None
) -> list[str]:
    """Name the feeds, or the application's, where the follower has yet to take an ended entry."""
    behind = select(Feed.name).where(col(Feed.name).in_(log.with_ended_entry(follower)))
    if application:
        behind = behind.where(or_(Feed.source == application, Feed.destination == application))
    with database.read() as session:
        return list(session.exec(behind))
