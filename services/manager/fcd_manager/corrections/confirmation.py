"""A steward lets the records vanish that `max_vanished` has kept."""

from dataclasses import replace

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session

from fcd.errors import ConflictError, ForbiddenError
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import find_feed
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
    """It is refused if `records` is given, and another number of records waits by now."""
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
            pen = HistoryWriter(session, name)
            pen.advance(session)
            take_turn(session)
            own = session.get_one(FeedHistory, name)
            if not own.kept:
                raise ConflictError(f"no record of the feed '{name}' waits for a confirmation")
            if own.kept != (seen if records is None else records):
                raise ConflictError(f"the number of records is {own.kept:,} now; look again")
            restatement = _let_vanish(logs, session, caller, feed, pen, own)
        logs.send(restatement.envelopes)
        return Confirmation(
            feed=name, vanished=seen, messages=[e.id for e in restatement.envelopes]
        )

    return in_turn(logs, name, keys, action)


def _let_vanish(
    logs: FeedLogs,
    session: Session,
    caller: Caller,
    feed: Feed,
    pen: HistoryWriter,
    own: FeedHistory,
) -> OwnEntryWriter:
    told = {"vanished": own.kept, "message": own.kept_by}
    subject = audit.Subject("records", feed.name, feed.organization)
    audit.note(session, audit.Change(subject, "confirmed", after=told))
    keys = absences.kept_keys(session, feed.name)
    restatement = OwnEntryWriter(logs, session, caller, feed)
    absences.forget(session, feed.name)
    if not keys:  # history does not know which records it lacks
        confirmed = replace(NO_CHANGES, is_confirmed=True).to_json()
        snapshot = session.get_one(StoredMessage, own.kept_by)
        restatement.repeat(snapshot, needs_history=True, changes=confirmed)
        return restatement
    before = ReceiversTable(logs.store, session, feed).versions(keys)
    vanished = writer.vanishings(writer.heads(session, feed.name, keys), microseconds(now()))
    writer.enter(session, pen, vanished, Cause.VANISHED)
    writer.doubt_claims(session, feed.name)
    if level := session.get(Level, (feed.name, own.kept_by)):
        level.vanished += vanished.height
    table = restatement.table
    gone = before.filter(~pl.col(HELD_AS).is_in(table.versions(keys)[HELD_AS].implode()))
    restatement.tell(removed=restatement.removal_of(gone))
    return restatement
