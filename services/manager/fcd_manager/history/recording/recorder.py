"""The recorder enters the entries of a feed's log in its history, in their order.

History follows delivery, except where delivery needs its word on what the receiver must drop.
A plain delta removes nothing, and recording it first would double its latency.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlmodel import Session, select

from fcd.errors import DamagedError
from fcd.tables.table import PASSED
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower, Span, turn_at
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, MessageState
from fcd_manager.history.levels import Turnover, add_levels, last_snapshot
from fcd_manager.history.receivers_table import ReceiversTable, note_uncovered
from fcd_manager.history.recording import absences, first_key, rekeying
from fcd_manager.history.recording.comparison import Recording
from fcd_manager.history.recording.receiver_changes import ReceiverChanges
from fcd_manager.history.recording.upgrade import finish_upgrade
from fcd_manager.history.storage import writer
from fcd_manager.history.storage.log_entries import (
    EndedMessage,
    JudgedEnvelope,
    layout_of,
    read_ended,
    runs_of,
)
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import OPEN, Case, Cause
from fcd_manager.results.changes import TableChanges
from fcd_manager.results.identity import KEY, is_keyed
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage import audit
from fcd_runtime.storage.database import Database

Deliver = Callable[[Session, TableChanges], None]
"""Such a function delivers a message in the transaction that ends its recording."""


def record_delivered(database: Database, store: RecordStore, feed: str) -> None:
    """Record the entries that have been delivered by now."""
    finish_upgrade(database, store, feed)
    with database.read() as session:
        behind = log.delivered_ahead_of(session, feed, Follower.HISTORY)

    def record_some() -> bool:
        with turn_at(feed), database.read() as session:
            history = HistoryWriter(session, feed)
            rest = behind._replace(after=log.position(session, feed, Follower.HISTORY))
            messages = read_ended(session, log.next_ended(session, rest))
            session.close()
            for some in ATTEMPTS.apart(Follower.HISTORY, messages, lambda message: message.id):
                for run in runs_of(some):
                    _RunRecorder(database, store, history).record(run)
        return bool(messages)

    while behind and log.until_done(record_some):
        pass


def record_and_deliver(
    database: Database, store: RecordStore, entry: Span, deliver: Deliver
) -> None:
    """Record the entry that is next for delivery, and find what it does to the receiver's table."""
    record_delivered(database, store, entry.feed)
    with turn_at(entry.feed):
        with database.read() as session:
            history = HistoryWriter(session, entry.feed)
            if log.position(session, entry.feed, Follower.HISTORY) != entry.after:
                raise OutdatedError
            run = read_ended(session, entry)
        _RunRecorder(database, store, history, deliver).record(run)


@dataclass
class _RunRecorder:
    """A recorder takes one run of messages. Its last transaction moves the cursor and delivers."""

    database: Database
    store: RecordStore
    history: HistoryWriter
    deliver: Deliver | None = None
    recorded: int = 0
    """Records have been entered up to this sequence."""

    def record(self, run: Sequence[EndedMessage]) -> None:
        try:
            with ATTEMPTS.at(Follower.HISTORY, [message.id for message in run]):
                if not (run[0].is_sent and run[0].has_verdicts and self._changes_history(run)):
                    self._without_records(run)
                elif not self._held_back_whole(run[0]):
                    for judged in JudgedEnvelope.all_of(self.store, run):
                        self._with_records(judged)
        except DamagedError as error:  # or every later message would wait behind it for good
            self._pass_over([each for each in run if each.sequence > self.recorded], error)

    def _changes_history(self, run: Sequence[EndedMessage]) -> bool:
        """Tell whether the run bears on history. Without a key, only quarantined records do."""
        layout = layout_of(self.store, run[0])
        passed = layout.counters.index(PASSED)
        has_cases = any(message.result.counts[passed] < message.records for message in run)
        if has_cases or run[0].is_snapshot or is_keyed(self.store.plans.get(layout.plan)):
            return True
        with self.database.read() as session:
            open_cases = select(Case.key).filter_by(feed=self.history.feed, closed_in=OPEN)
            return session.exec(open_cases.limit(1)).first() is not None

    def _without_records(self, run: Sequence[EndedMessage]) -> None:
        with self.database.write(durable=False) as session:
            self.history.advance(session)
            if run[0].is_sent and run[0].has_verdicts:
                writer.note(session, self.history.feed, keyed_by=layout_of(self.store, run[0]).plan)
            if run[0].is_sent or run[0].state == MessageState.FAILED:
                self._add_levels(session, run, Turnover())
            self._advance(session, run, run[0].changes)

    def _held_back_whole(self, message: EndedMessage) -> bool:
        """Hold back a snapshot without a key if it is too small, and tell whether it was."""
        database, store = self.database, self.store
        plan = store.plans.get(layout_of(store, message).plan)
        if not message.is_snapshot or is_keyed(plan) or message.changes.is_confirmed:
            return False
        with database.read() as session:
            last = last_snapshot(session, self.history.feed)
        records = last.records if last else 0
        absent = records - message.records
        if (limit := absences.broken_limit(plan, absent, records)) is None:
            return False
        with database.write(durable=False) as session:
            self.history.advance(session)
            feed, reason = self._feed(session), absences.reason_for(absent, records, limit)
            absences.forget(session, feed.name)
            absences.keep(session, feed, message.id, writer.NO_HEADS, absent, reason)
            self._add_levels(session, [replace(message, is_snapshot=False)], Turnover())
            changes = replace(message.changes, is_incomplete=True, kept=absent)
            self._advance(session, [message], changes)
        return True

    def _with_records(self, judged: JudgedEnvelope) -> None:
        database, store, history, run = self.database, self.store, self.history, judged.messages
        first_key.take_in_earlier(database, store, history, judged)
        respelling = rekeying.follow_key(database, store, history, judged)
        recording = Recording(database, store, history, judged)
        turnover, message, after = recording.enter_changes(), run[0], None
        if self.deliver and is_keyed(recording.plan):
            with database.snapshot() as session:
                table = ReceiversTable(store, session, self._feed(session))
                after = ReceiverChanges(table, message, recording, respelling)
        vanished = after.vanished if after else recording.vanishings()
        with database.write(durable=False) as session:
            history.advance(session)
            writer.enter(session, history, vanished, Cause.VANISHED)
            writer.note(session, history.feed, keyed_by=judged.envelope.plan)
            note_uncovered(session, history.feed, after.uncovered if after else [])
            named = None if message.is_snapshot else pl.concat([recording.keys, vanished[KEY]])
            absences.forget(session, history.feed, named)
            if after and (kept := after.changes.kept):
                feed = self._feed(session)
                absences.keep(session, feed, message.id, after.kept, kept, after.reason)
                writer.doubt_claims(session, history.feed)
                run = [replace(message, is_snapshot=False)]
            self._add_levels(session, run, turnover._replace(vanished=vanished.height))
            self._advance(session, run, after.changes if after else message.changes)
        self.recorded = run[-1].sequence

    def _pass_over(self, run: Sequence[EndedMessage], error: DamagedError) -> None:
        with self.database.write() as session:
            self.history.advance(session)
            text = f"a message is missing from history: {error}"
            raise_alert(session, self._feed(session), AlertKind.UNRECORDED, run[0].id, text)
            self._advance(session, run, replace(run[0].changes, is_incomplete=True))

    def _feed(self, session: Session) -> Feed:
        return session.get_one(Feed, self.history.feed)

    def _advance(
        self, session: Session, run: Sequence[EndedMessage], changes: TableChanges
    ) -> None:
        span = Span(self.history.feed, run[0].sequence - 1, run[-1].sequence)
        log.advance(session, Follower.HISTORY, span)
        if self.deliver:
            self.deliver(session, changes)

    def _add_levels(
        self, session: Session, run: Sequence[EndedMessage], turnover: Turnover
    ) -> None:
        feed, first = self._feed(session), run[0]
        add_levels(self.store, session, feed, run, turnover)
        if first.is_sent and not (first.has_verdicts and _has_made_claims(self.store, first)):
            writer.doubt_claims(session, feed.name)
        if any(turnover):
            subject = audit.Subject("records", feed.name, feed.organization)
            told = {"first_message": first.id, "messages": len(run), **turnover._asdict()}
            audit.note(
                session, audit.AuditChange(subject, "sent", after=told | {"sender": feed.source})
            )


def _has_made_claims(store: RecordStore, message: EndedMessage) -> bool:
    plan = store.plans.get(layout_of(store, message).plan)
    return plan.parties[0].reaches_beyond_message
