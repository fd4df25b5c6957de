"""Retention lets a feed's payloads expire, and later its history."""

from dataclasses import replace
from datetime import datetime

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, col, delete, func, or_, select

from fcd.values.written_times import duration_of
from fcd_dictionary.rule_sets.rule_sets import rules_document
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower, turn_at
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, StoredMessage
from fcd_manager.history.lineage import LineageService, hand_over
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.recording import rekeying
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.tables import IN_FORCE, OPEN, Case, FeedHistory, Retraction, Ruling
from fcd_manager.results.identity import KEY, is_keyed
from fcd_manager.retention.damage import Damaged, alert_damage, around_damage
from fcd_manager.retention.rewriting import Rewriter
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import Database, changed

_MESSAGES_AT_ONCE, _BUCKETS_AT_ONCE = 200, 1000


class Expiry(BaseModel):
    feed: str
    payloads: int = 0
    payloads_held: int = 0
    """So many payloads are due, but are not acknowledged, or a case or a key needs them."""
    revisions: int = 0
    exchanges: int = 0
    """So many messages have left lineage."""


def feeds_with_retention(session: Session) -> list[Feed]:
    limited = or_(col(Feed.keep_payloads).is_not(None), col(Feed.keep_history).is_not(None))
    return list(session.exec(select(Feed).where(limited).order_by(Feed.name)))


def expire(
    logs: FeedLogs, lineage: LineageService, feed: Feed, *, with_history: bool = True
) -> Expiry:
    catch_up(logs, feed.name)
    hand_over(logs.database, logs.store, lineage)
    expiry = Expiry(feed=feed.name)
    store, damaged = around_damage(logs.store)
    logs = replace(logs, store=store)
    if feed.keep_payloads:
        _expire_payloads(logs, feed, now() - duration_of(feed.keep_payloads), expiry, damaged)
    if feed.keep_history and with_history:
        before = now() - duration_of(feed.keep_history)
        expiry.revisions = _expire_history(logs.database, store, feed, before, damaged)
    if damaged:
        with logs.database.write() as session:
            alert_damage(session, feed, damaged, "retention has gone on without it")
    return expiry


def merge_buckets(database: Database) -> None:
    with database.read() as session:
        feeds = session.exec(select(FeedHistory.feed)).all()
        crowded = {feed: revisions.crowded_buckets(session, feed) for feed in feeds}
    for feed, buckets in crowded.items():
        for start in range(0, len(buckets), _BUCKETS_AT_ONCE):
            with turn_at(feed), database.write(durable=False) as session:
                writer.take_turn(session, feed)
                revisions.merge(session, feed, buckets.slice(start, _BUCKETS_AT_ONCE))


def _expire_payloads(
    logs: FeedLogs, feed: Feed, before: datetime, expiry: Expiry, damaged: Damaged
) -> None:
    followers = [Follower.HISTORY, Follower.LINEAGE, *[Follower.ANNOUNCEMENTS] * logs.announces]
    due = select(StoredMessage.id, StoredMessage.sequence, Delivery.state)
    due = due.filter_by(is_expired=False).where(
        StoredMessage.feed == feed.name, StoredMessage.accepted_at < before
    )
    waiting = select(func.min(Delivery.sequence)).filter_by(
        recipient=feed.destination, state=DeliveryState.WAITING.value, feed=feed.name
    )
    with logs.database.snapshot() as session:
        followed = min(log.position(session, feed.name, each) for each in followers)
        rows = session.exec(due.outerjoin(Delivery, col(Delivery.id) == StoredMessage.id)).all()
        # What follows a result that waits may have to be delivered again after it.
        last = min(followed, session.exec(waiting).one() or followed)
        if _awaits_first_key(logs.store, session, feed) and not damaged:  # a lost plan may have one
            last = 0
    is_done = (None, DeliveryState.ACKNOWLEDGED, DeliveryState.REPLACED, DeliveryState.DISMISSED)
    ids = [message_id for message_id, n, state in rows if n <= last and state in is_done]
    for start in range(0, len(ids), _MESSAGES_AT_ONCE):
        some = ids[start : start + _MESSAGES_AT_ONCE]
        expiry.payloads += _empty(logs.database, logs.store, feed, some)
    expiry.payloads_held = len(rows) - expiry.payloads


def _awaits_first_key(store: RecordStore, session: Session, feed: Feed) -> bool:
    """Tell whether a first message with a key is to come, which will need the earlier payloads."""
    if feed.rule_set is None or feed.is_retired or rekeying.had_key(store, session, feed.name):
        return False
    return bool(rules_document(session, feed.organization, feed.rule_set).get("key"))


def _empty(database: Database, store: RecordStore, feed: Feed, ids: list[str]) -> int:
    emptied = []
    with database.write() as session:
        writer.take_turn(session, feed.name)
        theirs = select(StoredMessage).where(among(session, StoredMessage.id, ids))
        for message in session.exec(theirs.filter_by(is_expired=False).with_for_update()).all():
            envelope = Envelope.from_json(message.envelope)
            if _is_needed(store, session, message, envelope):
                continue
            carried = tuple(replace(each, rulings=()) for each in envelope.messages)
            message.envelope = replace(envelope, records=(), messages=carried).to_json().decode()
            message.result, message.changes, message.is_expired = None, None, True
            emptied.append(message.id)
    for message_id in emptied:
        store.blobs.remove(folder_of(message_id))
    return len(emptied)


def _is_needed(
    store: RecordStore, session: Session, message: StoredMessage, envelope: Envelope
) -> bool:
    """Tell whether a fix needs the payload: without a key, only that holds a case's batch."""
    if is_keyed(store.plans.get(envelope.plan)):
        return False
    program = store.program_as_sent(envelope.plan, envelope.shape)
    if not any(check.grouping for check in program.checks):
        return False
    cases = select(Case.key).filter_by(feed=message.feed, closed_in=OPEN, batch=message.id)
    return session.exec(cases.limit(1)).first() is not None


def _expire_history(
    database: Database, store: RecordStore, feed: Feed, before: datetime, damaged: Damaged
) -> int:
    """Remove what was no longer true by then. A record's present state stays, however old."""
    cutoff, rewriter = microseconds(before), Rewriter(store.blobs, damaged)
    with database.write() as session:
        writer.take_turn(session, feed.name)
        known = revisions.of_all(session, feed.name)
        held = ReceiversTable(store, session, feed).versions_in(known)
        outdated = _outdated_revisions(known, held, cutoff)
        revisions.remove(session, feed.name, outdated)
        rewriter.thin_out(session, feed.name, set(outdated["block"]))
        gone = outdated.filter(pl.col("next_at").is_null())[KEY].to_list()
        has_ended = (col(Ruling.ended_at) != IN_FORCE) & (col(Ruling.ended_at) < cutoff)
        fixes = " ".join(known.join(outdated, on=[KEY, "number"], how="anti")["fixes"].drop_nulls())
        has_ended &= ~among(session, Ruling.id, set(fixes.split()))
        retractions = delete(Retraction).filter_by(feed=feed.name)
        changed(session, retractions.where(among(session, Retraction.key, gone)))
        rulings = delete(Ruling).filter_by(feed=feed.name)
        changed(session, rulings.where(has_ended | among(session, Ruling.key, gone)))
        changed(session, delete(Case).filter_by(feed=feed.name).where(col(Case.closed_at) < cutoff))
        if outdated.height:
            subject = audit.Subject("records", feed.name, feed.organization)
            told = {"revisions": outdated.height, "before": before}
            audit.note(session, audit.AuditChange(subject, "expired", after=told))
    store.blobs.discard(rewriter.replaced)
    return outdated.height


def _outdated_revisions(known: pl.DataFrame, held: pl.DataFrame, cutoff: int) -> pl.DataFrame:
    """Find what was outdated by then, except the receiver's version and any that came after it."""
    in_order = known.join(held.select(KEY, held="number"), on=KEY, how="left").sort(KEY, "number")
    next_at = pl.when(pl.col(KEY) == pl.col(KEY).shift(-1)).then(pl.col("at").shift(-1))
    vanished_at = pl.when(revisions.IS_VANISHED).then("at")
    return in_order.with_columns(next_at=next_at).filter(
        pl.coalesce("next_at", vanished_at) < cutoff,
        (pl.col("number") < pl.col("held")).fill_null(True),
    )
