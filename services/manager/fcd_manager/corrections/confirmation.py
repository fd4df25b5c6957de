"""A steward lets the records vanish that `max_vanished` has kept."""

from dataclasses import replace

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session

from fcd.errors import ConflictError, ForbiddenError
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable
from fcd_manager.history.recording import absences
from fcd_manager.history.storage import writer
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import Cause, FeedHistory, Level
from fcd_manager.publish.own_entries import OwnEntryWriter, TakeTurn, in_turn
from fcd_manager.results.changes import NO_CHANGES
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.columns import microseconds, now


class Confirmation(BaseModel):
    feed: str
    vanished: int
    messages: list[str]
    """The receiver hears of it under these ids."""


def confirm(logs: FeedLogs, caller: Caller, name: str, records: int | None = None) -> Confirmation:
    """Let the kept records vanish, unless another number than `records` waits by now."""
    caller.require(Right.STEWARD)
    with logs.database.read() as session:
        feed = find_feed(session, caller, name)
    if not caller.may_see(feed.organization):
        raise ForbiddenError(f"only the stewards of '{feed.organization}' confirm in this feed")
    catch_up(logs, name)
    with logs.database.read() as session:
        seen, keys = absences.kept_in(session, name), absences.kept_keys(session, name)

    def action(take_turn: TakeTurn) -> Confirmation:
        with logs.database.used_by(caller).write() as session:
            history = HistoryWriter(session, name)
            history.advance(session)
            take_turn(session)
            state = session.get_one(FeedHistory, name)
            if not state.kept:
                raise ConflictError(f"no record of the feed '{name}' waits for a confirmation")
            if state.kept != (seen if records is None else records):
                raise ConflictError(f"the number of records is {state.kept:,} now; look again")
            facts = {"vanished": state.kept, "message": state.kept_by}
            subject = audit.Subject("records", name, feed.organization)
            audit.note(session, audit.AuditChange(subject, "confirmed", after=facts))
            entries = OwnEntryWriter(logs, session, caller, feed)
            _let_vanish(logs.store, session, feed, history, entries)
        return Confirmation(feed=name, vanished=seen, messages=entries.send())

    return in_turn(logs, name, keys, action)


def _let_vanish(
    store: RecordStore,
    session: Session,
    feed: Feed,
    history: HistoryWriter,
    entries: OwnEntryWriter,
) -> None:
    keys, state = absences.kept_keys(session, feed.name), session.get_one(FeedHistory, feed.name)
    absences.forget(session, feed.name)
    if not keys:  # history does not know which records it lacks
        confirmed = replace(NO_CHANGES, is_confirmed=True).to_json()
        snapshot = session.get_one(StoredMessage, state.kept_by)
        entries.repeat(snapshot, needs_history=True, changes=confirmed)
        return
    before = ReceiversTable(store, session, feed).versions(keys)
    vanished = writer.vanishings(writer.heads(session, feed.name, keys), microseconds(now()))
    writer.enter(session, history, vanished, Cause.VANISHED)
    writer.doubt_claims(session, feed.name)
    if level := session.get(Level, (feed.name, state.kept_by)):
        level.vanished += vanished.height
    gone = before.filter(~pl.col(HELD_AS).is_in(entries.table.versions(keys)[HELD_AS].implode()))
    entries.deliver(removed=entries.removal_of(gone))
