"""The receiver's rows are mended after a change of keys.

A value map or a repair may give a record another key, or that of one which is gone. A feed's first
key lets FCD name the records that decisions took back while there was none.
"""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, delete, select, update

from fcd.errors import BusyError, ConflictError, RuleError
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable, keys_not_among, own_plan
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.storage.revisions import IS_PASSED, IS_VANISHED, REVISION, retractions_of
from fcd_manager.history.tables import Cause, FeedHistory, UncoveredRecord
from fcd_manager.publish.own_entries import OwnEntryWriter, TakeTurn, in_turn
from fcd_manager.quarantine.execution import carry_out
from fcd_manager.quarantine.orders import Order
from fcd_manager.results.changes import RECORD_KEY
from fcd_manager.results.identity import KEY
from fcd_runtime.callers import FCD_ITSELF
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import changed


def job(logs: FeedLogs) -> FollowerJob:
    misspelt = sa.select(col(FeedHistory.feed)).where(col(FeedHistory.misspelt_by).is_not(None))
    due = sa.union(misspelt, sa.select(col(UncoveredRecord.feed))).subquery()

    def work(feed: str) -> None:
        with suppress(BusyError):
            _respell(logs, feed)
            _uncover(logs, feed)

    return FollowerJob(Follower.SPELLINGS, sa.select(due.c.feed), work)


def _uncover(logs: FeedLogs, name: str) -> None:
    with logs.database.read() as session:
        keys = session.exec(select(UncoveredRecord.key).filter_by(feed=name)).all()

    def action(take_turn: TakeTurn) -> None:
        with logs.database.write() as session:
            take_turn(session)
            done = delete(UncoveredRecord).where(among(session, UncoveredRecord.key, keys))
            entries = OwnEntryWriter(logs, session, FCD_ITSELF, session.get_one(Feed, name))
            if changed(session, done.filter_by(feed=name)):
                held = entries.table.versions_under(keys)
                gone = _taken_back(session, name, keys).join(held, on=KEY, how="anti")
                entries.deliver(held, entries.removal_of(gone))
        entries.send()

    if keys:
        _reopen_cases(logs, name, keys)
        in_turn(logs, name, keys, action)


def _taken_back(session: Session, name: str, keys: Sequence[str]) -> pl.DataFrame:
    return revisions.of_keys(session, name, keys).join(retractions_of(session, name), on=REVISION)


def _reopen_cases(logs: FeedLogs, name: str, keys: Sequence[str]) -> None:
    """Judge again, without its ruling, each record whose latest revision was taken back."""
    with logs.database.snapshot() as session:
        feed, heads = session.get_one(Feed, name), writer.heads(session, name, keys)
        outdated = heads.join(retractions_of(session, name), on=REVISION)[KEY]
    if orders := [Order(key, Cause.RECHECKED, may_skip=True) for key in outdated]:
        with suppress(ConflictError, RuleError):  # the receiver is told all the same
            carry_out(logs, FCD_ITSELF, feed, orders, reveal=False)


def _respell(logs: FeedLogs, name: str) -> None:
    with logs.database.snapshot() as session:
        feed, plan = session.get_one(Feed, name), session.get_one(FeedHistory, name).misspelt_by
        if plan is None:
            return
        moved, removed = _difference(ReceiversTable(logs.store, session, feed), plan)
        keys = [*moved[HELD_AS], *removed[RECORD_KEY]]
    done = update(FeedHistory).filter_by(feed=name, misspelt_by=plan).values(misspelt_by=None)

    def action(take_turn: TakeTurn) -> None:
        with logs.database.write() as session:
            is_ours = changed(session, done)
            take_turn(session)
            entries = OwnEntryWriter(logs, session, FCD_ITSELF, feed)
            if is_ours and keys:
                entries.deliver(*_difference(entries.table, plan))
        entries.send()

    in_turn(logs, name, keys, action)


def _difference(table: ReceiversTable, plan: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the versions whose key that plan spelled otherwise, and the keys that are gone now."""
    versions = table.versions_in(known := table.revisions_of(None))
    old, new = table.keys_of(versions, lambda _: plan), table.keys_of(versions)
    if old.schema != new.schema:
        return _difference_in_new_terms(table, plan, known, versions, new)
    if versions.is_empty():  # only the earlier ones can tell the key's terms
        old = new = table.keys_of(known.filter(IS_PASSED)).clear()
    # The spelling may have changed again meanwhile, even back, and records have gone out between.
    moved = _moved_keys(known)
    left = known.filter(IS_PASSED, pl.col(KEY).is_in(moved))
    given = [old, table.keys_of(versions, own_plan)]
    given = [keys for keys in given if keys.schema == new.schema]
    differing = (new.join(keys, on=new.columns, how="anti", nulls_equal=True) for keys in given)
    is_respelt = pl.col(HELD_AS).is_in(pl.concat(differing)[RECORD_KEY].implode())
    # An earlier version may have gone out in another spelling, and so as another row.
    earlier = [table.outdated_keys(known, plan)]
    earlier += (table.keys_of(left, each) for each in (lambda _: plan, own_plan))
    gone = pl.concat(keys for keys in (*given, *earlier) if keys.schema == new.schema)
    # A record may come to stand under the key that another has left.
    terms, leaving = new.drop(RECORD_KEY).columns, versions.filter(is_respelt)
    vacated = table.keys_of(leaving, lambda _: plan)
    if terms and vacated.schema == new.schema:
        taken = new.join(vacated, on=terms, how="semi", nulls_equal=True)
        is_respelt |= pl.col(HELD_AS).is_in(taken[RECORD_KEY].implode())
    return versions.filter(is_respelt | pl.col(KEY).is_in(moved)), keys_not_among(gone, new)


def _difference_in_new_terms(
    table: ReceiversTable, plan: str, known: pl.DataFrame, versions: pl.DataFrame, new: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Do the same for a key of other terms, whose values the receiver has as they were given."""
    left = known.filter(IS_PASSED, pl.col(KEY).is_in(_moved_keys(known)))
    given, earlier = (table.keys_as_spelt_by(each, plan) for each in (versions, left))
    if given.schema != new.schema:
        return versions.clear(), new.clear()
    respelt = given.join(new, on=new.columns, how="anti", nulls_equal=True)
    gone = [respelt]
    if earlier.schema == new.schema:  # a newer version may have taken the place of one that moved
        gone.append(keys_not_among(earlier, table.keys_of(left)))
    is_respelt = pl.col(KEY).is_in(respelt[RECORD_KEY].implode())
    return versions.filter(is_respelt), keys_not_among(pl.concat(gone), new)


def _moved_keys(known: pl.DataFrame) -> pl.Series:
    return known.filter(IS_VANISHED, verdict=revisions.MOVED)[KEY].implode()
