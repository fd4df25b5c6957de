"""The follower keeps each entity set up to date. For the runner, a set stands in a feed's place."""

import threading
from functools import partial

import sqlalchemy as sa
from sqlmodel import Session, col

from fcd_manager.entities.storage import stored_sets
from fcd_manager.entities.storage.index import INDEXED_BY
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import EntitySet, Member, SetState
from fcd_manager.entities.updating.questions_first import GivingWay
from fcd_manager.entities.updating.rounds import Round, is_full_match_due
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.recording.recorder import record_delivered
from fcd_manager.history.tables import BucketChange
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

_QUICK_RECORDS, _SECONDS_TO_WAIT = 5000, 5
"""A request may wait for a full match of so many records, and so long for another's round."""

_turns: dict[tuple[str, str], threading.Lock] = {}


def _due() -> sa.Select[str]:
    name = col(SetState.entity_set)
    unrecorded = col(Member.feed).in_(log.behind_delivery(Follower.HISTORY))
    has_work = sa.or_(
        col(SetState.edition) != SetState.matched_edition,
        col(SetState.turn) != SetState.matched_turn,
        col(SetState.due_at) <= sa.bindparam("now"),
        col(SetState.is_long_due),
        col(SetState.indexed_by) != INDEXED_BY,
        sa.exists().where(col(BucketChange.watcher) == name),
        sa.exists().where(col(Member.entity_set) == name, col(Member.is_agreed), unrecorded),
    )
    return sa.select(name).join(EntitySet, col(EntitySet.name) == name).where(has_work)


_DUE = _due()


def job(database: Database, store: RecordStore) -> FollowerJob:
    return FollowerJob(Follower.ENTITIES, _DUE, partial(catch_up, database, store), threads=4)


def is_behind(session: Session, name: str) -> bool:
    """Tell whether the set has yet to take in something that is delivered, set or decided."""
    own = _DUE.where(col(SetState.entity_set) == name)
    return session.connection().scalar(own, {"now": now()}) is not None


def catch_up(database: Database, store: RecordStore, name: str, *, if_quick: bool = False) -> bool:
    """Take in all that has been delivered, set and decided by now, and tell whether that is done.

    With `if_quick`, a full match of a large set is left to the follower, and not waited for.
    """
    with database.read() as session:
        if not is_behind(session, name):
            return True
        stored = StoredSet.named(session, name)
        is_long = is_full_match_due(stored) and stored.state.records > _QUICK_RECORDS
        if if_quick and (is_long or stored.state.is_long_due):
            return False
        feeds = stored.feeds
    turn = _turns.setdefault((database.name, name), threading.Lock())
    if not turn.acquire(timeout=_SECONDS_TO_WAIT if if_quick else -1):
        return False
    try:
        for feed in feeds:
            record_delivered(database, store, feed)
        return log.until_done(partial(_run_round, database, store, name, if_quick=if_quick))
    finally:
        turn.release()


def _run_round(database: Database, store: RecordStore, name: str, *, if_quick: bool) -> bool:
    with database.snapshot() as session:
        sa.event.listen(session.connection(), "before_cursor_execute", GivingWay())
        if session.get(EntitySet, name) is None:  # it has just been removed
            return True
        stored = StoredSet.named(session, name)
        if not (current := Round(store, stored)).is_needed:
            return True
        is_long = current.is_full and current.size > _QUICK_RECORDS
        if is_long and not stored.state.is_long_due:
            # Or the small rounds of other managers' stewards could overtake it again and again.
            with database.write(durable=False) as writing:
                stored_sets.note(writing, name, is_long_due=True)
        if is_long and if_quick:
            return False
        current.match()
    with database.write(durable=False) as session:
        current.store(session)
    return True
