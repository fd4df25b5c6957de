"""When a feed gets a key, the records that came without one enter its history under it.

Or the provider could not delete them, and the receiver's whole table would lack them.
"""

from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd.errors import ConflictError, FcdError
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, MessageState, StoredMessage
from fcd_manager.history.receivers_table import note_uncovered
from fcd_manager.history.recording import rekeying
from fcd_manager.history.recording.comparison import Recording
from fcd_manager.history.storage import (
    log_entries,
    revisions,
    stored_records,
    stored_rulings,
    writer,
)
from fcd_manager.history.storage.log_entries import (
    EndedMessage,
    JudgedEnvelope,
    layout_of,
    read_ended,
    runs_of,
)
from fcd_manager.history.storage.revisions import REVISION, retractions_of
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import Cause
from fcd_manager.results.identity import DIGEST, KEY, MESSAGE, is_keyed
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.columns import microseconds
from fcd_runtime.storage.database import Database

_EXPIRY = ("sequence", "is_expired")
_LACKING = "some records came before the key and cannot be read any more; send a snapshot"


def lacks_earlier(store: RecordStore, session: Session, feed: str) -> bool:
    """Tell whether the receiver holds records that came without a key, and have expired here."""
    if rekeying.had_key(store, session, feed):
        return False
    unrecorded = log_entries.unrecorded(session, feed)
    if any(message.is_snapshot for message in log_entries.messages_in(session, unrecorded)):
        return False
    return not _without_key(store, session, Span(feed, 0, log.tip_of(session, feed).head))[1]


def refusal_of_a_delta(feed: Feed) -> ConflictError:
    """Ask for a snapshot: the provider could not delete expired records, and exports lack them."""
    cause = "the rules name a key, but the records that came without one have expired"
    how = "" if feed.is_snapshot else f", after `fcd feed set {feed.name} --snapshot`"
    return ConflictError(f"{cause}; the provider must first send them all as a snapshot{how}")


def take_in_earlier(
    database: Database, store: RecordStore, history: HistoryWriter, judged: JudgedEnvelope
) -> None:
    """Record what the receiver holds from before this message, if that is the first with a key."""
    plan, first = judged.envelope.plan, judged.messages[0]
    if first.sequence == 1 or not is_keyed(store.plans.get(plan)):
        return
    with database.read() as session:
        if rekeying.had_key(store, session, history.feed):
            return
        rest, is_whole = _without_key(store, session, Span(history.feed, 0, first.sequence - 1))
    taken = []
    while rest:
        with database.read() as session:
            messages = read_ended(session, some := log.next_ended(session, rest))
        rest = rest._replace(after=some.through)
        for run in runs_of(list(filter(_changes_the_table, messages))):
            try:
                for each in JudgedEnvelope.all_of(store, run):
                    # The records have gone out as they were cleaned then, or not.
                    cleans = store.plans.get(each.envelope.plan).cleans
                    plan = store.plans.put(replace(store.plans.get(plan), cleans=cleans))
                    keyed = replace(each, envelope=replace(each.envelope, plan=plan))
                    Recording(database, store, history, keyed).enter_changes()
                taken += [message.id for message in run]
            except FcdError:  # the key does not fit their columns, or they are damaged
                is_whole = False
    with database.write(durable=False) as session:
        history.advance(session)
        replaced = _keyless_heads(store, session, history.feed, taken)
        _carry_over_decisions(session, history.feed, replaced)
        vanished = writer.vanishings(replaced, microseconds(first.accepted_at))
        writer.enter(session, history, vanished, Cause.VANISHED)
        if is_whole:
            writer.note(session, history.feed, keyed_by=plan)
        elif not first.is_snapshot:
            feed = session.get_one(Feed, history.feed)
            raise_alert(session, feed, AlertKind.UNRECORDED, first.id, _LACKING)


def _carry_over_decisions(session: Session, feed: str, replaced: pl.DataFrame) -> None:
    """Move rulings to the records' new keys, and retract again what they had taken back."""
    if replaced.is_empty():
        return
    known = revisions.of_all(session, feed)
    new = known.join(replaced, on=KEY, how="anti").filter(~pl.col(KEY).str.starts_with("~"))
    keys = replaced.select(KEY, DIGEST).join(new.select(DIGEST, new=KEY), on=DIGEST)
    stored_rulings.move(session, feed, dict(keys.select(KEY, "new").iter_rows()))
    taken_back = known.join(retractions_of(session, feed), on=REVISION)
    released_again = replaced.filter(revisions.IS_PASSED)
    again = (
        new.filter(revisions.IS_PASSED)
        .join(taken_back, on=[DIGEST, "fixes"], how="semi", nulls_equal=True)
        .join(released_again, on=[DIGEST, "fixes"], how="anti", nulls_equal=True)
    )
    revisions.retract(session, feed, again)
    note_uncovered(session, feed, again[KEY].unique().to_list())


def _changes_the_table(message: EndedMessage) -> bool:
    return message.request_id is None and message.has_verdicts and not message.changes.kept


def _brought_records(message: EndedMessage) -> bool:
    is_done = message.state == MessageState.DONE and message.request_id is None
    return is_done and bool(message.records or message.is_snapshot)


def _keyless_heads(
    store: RecordStore, session: Session, feed: str, messages: list[str]
) -> pl.DataFrame:
    """Find the records of these messages that history knew without a key."""
    heads = stored_records.keyless_heads(store, session, feed)
    batches = (each.records for each in stored_records.values_of(store, session, feed, heads))
    theirs = (each.filter(pl.col(MESSAGE).is_in(messages))[heads.columns] for each in batches)
    return pl.concat([writer.NO_HEADS, *theirs])


def _without_key(store: RecordStore, session: Session, before: Span) -> tuple[Span, bool]:
    """Find the last entries without a key, from a snapshot on, and whether all are still stored."""
    end = before.through
    while end:
        span = Span(before.feed, max(end - log.MOST_ENTRIES, 0), end)
        expired = {row.sequence for row in log.read(session, span, _EXPIRY) if row.is_expired}
        for message in reversed(read_ended(session, span, with_envelopes=False)):
            if message.sequence in expired and _brought_records(message):
                envelope = Envelope.from_json(session.get_one(StoredMessage, message.id).envelope)
                had_key = is_keyed(store.plans.get(envelope.plan))
                return before._replace(after=message.sequence), had_key
            if not (message.is_sent and _changes_the_table(message)):
                continue
            if is_keyed(store.plans.get(layout_of(store, message).plan)):
                return before._replace(after=message.sequence), True
            if message.is_snapshot:
                return before._replace(after=message.sequence - 1), True
        end = span.after
    return before, True
