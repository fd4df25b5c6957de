"""Whoever keeps a copy of a receiver's table learns here where history has changed.

A change is noted in the transaction that makes it, and forgotten in the one that deals with it.
So each is dealt with exactly once, whether a message, a steward or an erasure has made it.
"""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, delete, select

from fcd_manager.feeds.tables import new_id
from fcd_manager.history.tables import BucketChange, FeedHistory, Watcher
from fcd_runtime.storage.bulk import among, insert_all
from fcd_runtime.storage.database import changed, insert_if_absent

_WATCHERS = sa.select(col(Watcher.name)).where(col(Watcher.feed) == sa.bindparam("feed"))


class Untaken(NamedTuple):
    ids: list[str]
    buckets: dict[str, set[int] | None]
    """Each feed that has changed maps to its buckets, or to None for all of them."""


def watch(session: Session, feed: str, name: str) -> None:
    """Begin to watch a feed. The first change stands for all that it holds already."""
    insert_if_absent(session, FeedHistory(feed=feed))
    # A writer that is under way must end first, since it has not seen this watcher.
    session.exec(select(FeedHistory.version).filter_by(feed=feed).with_for_update()).one()
    insert_if_absent(session, Watcher(feed=feed, name=name))
    session.add(BucketChange(watcher=name, id=new_id(), feed=feed))


def stop_watching(session: Session, feed: str, name: str) -> None:
    changed(session, delete(Watcher).filter_by(feed=feed, name=name))
    changed(session, delete(BucketChange).filter_by(feed=feed, watcher=name))


def tell(session: Session, feed: str, buckets: pl.Series | None) -> None:
    """Note a change for the feed's watchers, while its history is locked."""
    if names := session.connection().scalars(_WATCHERS, {"feed": feed}).all():
        listed = None if buckets is None else buckets.unique().to_list()
        common = {"id": new_id(), "feed": feed, "buckets": listed}
        insert_all(session, BucketChange, [{"watcher": name} for name in names], common)


def untaken(session: Session, name: str) -> Untaken:
    found = Untaken([], {})
    own = select(BucketChange.id, BucketChange.feed, BucketChange.buckets).filter_by(watcher=name)
    for change, feed, buckets in session.exec(own):
        found.ids.append(change)
        if buckets is None:
            found.buckets[feed] = None
        elif (earlier := found.buckets.setdefault(feed, set())) is not None:
            earlier.update(buckets)
    return found


def forget(session: Session, name: str, ids: Collection[str]) -> None:
    own = delete(BucketChange).filter_by(watcher=name)
    changed(session, own.where(among(session, BucketChange.id, ids)))
