"""Lets a feed's payloads expire, and later its history."""

from dataclasses import replace
from datetime import datetime

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, col, delete, or_, select

from fcd.bus.envelope import Envelope, folder_of
from fcd.storage import audit
from fcd.storage.bulk import among
from fcd.storage.columns import microseconds, now
from fcd.storage.database import changed
from fcd.values.durations import duration_of
from fcd_manager.completed import hand_over
from fcd_manager.context import Context
from fcd_manager.history import ledger, revisions
from fcd_manager.history.identity import KEY, is_keyed
from fcd_manager.history.recorder import catch_up
from fcd_manager.history.tables import IN_FORCE, OPEN, Case, Ledger, Ruling, State, Unrecorded
from fcd_manager.tables import Delivery, DeliveryState, Feed, MessageState, StoredMessage, Untold
from fcd_manager.upkeep.rewriting import Rewriter

_MESSAGES_AT_ONCE, _BUCKETS_AT_ONCE = 200, 1000


class Expiry(BaseModel):
    feed: str
    payloads: int = 0
    payloads_held: int = 0
    """They are due, but their receiver has not acknowledged them, or an open case needs them."""
    revisions: int = 0


def feeds_with_retention(session: Session) -> list[Feed]:
    limited = or_(col(Feed.keep_payloads).is_not(None), col(Feed.keep_history).is_not(None))
    return list(session.exec(select(Feed).where(limited).order_by(Feed.name)))


def expire(context: Context, feed: Feed, *, with_history: bool = True) -> Expiry:
    catch_up(context, feed.name)
    hand_over(context)
    expiry = Expiry(feed=feed.name)
    if feed.keep_payloads:
        _expire_payloads(context, feed, now() - duration_of(feed.keep_payloads), expiry)
    if feed.keep_history and with_history:
        expiry.revisions = _expire_history(context, feed, now() - duration_of(feed.keep_history))
    return expiry


def merge_pages(context: Context) -> None:
    with context.database.read() as session:
        feeds = session.exec(select(Ledger.feed)).all()
        crowded = {feed: revisions.crowded_buckets(session, feed) for feed in feeds}
    for feed, buckets in crowded.items():
        for start in range(0, len(buckets), _BUCKETS_AT_ONCE):
            with context.turn_at(feed), context.database.write(durable=False) as session:
                ledger.take_turn(session, feed)
                revisions.merge(session, feed, buckets.slice(start, _BUCKETS_AT_ONCE))


def _expire_payloads(context: Context, feed: Feed, before: datetime, expiry: Expiry) -> None:
    due = select(StoredMessage.id, Delivery.state, Delivery.announce_at)
    due = due.filter_by(feed=feed.name, is_expired=False).where(
        StoredMessage.accepted_at < before,
        StoredMessage.state != MessageState.ACCEPTED.value,
        col(StoredMessage.id).not_in(select(Unrecorded.message_id).filter_by(feed=feed.name)),
        col(StoredMessage.id).not_in(select(Untold.message_id)),
    )
    with context.database.read() as session:
        rows = session.exec(due.outerjoin(Delivery, col(Delivery.id) == StoredMessage.id)).all()
    ids = [
        message_id
        for message_id, state, announce_at in rows
        if state in (None, DeliveryState.ACKNOWLEDGED) and not (context.announces and announce_at)
    ]
    for start in range(0, len(ids), _MESSAGES_AT_ONCE):
        expiry.payloads += _empty(context, feed, ids[start : start + _MESSAGES_AT_ONCE])
    expiry.payloads_held = len(rows) - expiry.payloads


def _empty(context: Context, feed: Feed, ids: list[str]) -> int:
    emptied = []
    with context.database.write() as session:
        ledger.take_turn(session, feed.name)
        theirs = select(StoredMessage).where(among(session, StoredMessage.id, ids))
        for message in session.exec(theirs.filter_by(is_expired=False).with_for_update()).all():
            envelope = Envelope.from_json(message.envelope)
            if _is_needed(context, session, message, envelope):
                continue
            carried = tuple(replace(each, rulings=()) for each in envelope.messages)
            message.envelope = replace(envelope, records=(), messages=carried).to_json().decode()
            message.result, message.is_expired = None, True
            emptied.append(message.id)
    for message_id in emptied:
        context.workshop.blobs.remove(folder_of(message_id))
    return len(emptied)


def _is_needed(
    context: Context, session: Session, message: StoredMessage, envelope: Envelope
) -> bool:
    """Without a key, only the payload holds the batch that a fix is checked against."""
    if is_keyed(context.workshop.plans.get(envelope.plan)):
        return False
    if not any(check.grouping for check in context.program(envelope.plan, envelope.shape).checks):
        return False
    cases = select(Case.key).filter_by(feed=message.feed, closed_in=OPEN, batch=message.id)
    return session.exec(cases.limit(1)).first() is not None


def _expire_history(context: Context, feed: Feed, before: datetime) -> int:
    """What was no longer true by then goes. A record's present state stays, however old."""
    cutoff, rewriter = microseconds(before), Rewriter(context.workshop.payloads)
    with context.database.write() as session:
        ledger.take_turn(session, feed.name)
        outdated = _outdated_revisions(session, feed.name, cutoff)
        revisions.remove(session, feed.name, outdated)
        rewriter.thin_out(session, feed.name, set(outdated["sheet"]))
        gone = outdated.filter(pl.col("next_at").is_null())[KEY].to_list()
        has_ended = (col(Ruling.ended_at) != IN_FORCE) & (col(Ruling.ended_at) < cutoff)
        rulings = delete(Ruling).filter_by(feed=feed.name)
        changed(session, rulings.where(has_ended | among(session, Ruling.key, gone)))
        changed(session, delete(Case).filter_by(feed=feed.name).where(col(Case.closed_at) < cutoff))
        if outdated.height:
            subject = audit.Subject("records", feed.name, feed.organization)
            told = {"revisions": outdated.height, "before": before}
            audit.note(session, audit.Change(subject, "expired", after=told))
    context.workshop.blobs.discard(rewriter.replaced)
    return outdated.height


def _outdated_revisions(session: Session, feed: str, cutoff: int) -> pl.DataFrame:
    in_order = revisions.of_all(session, feed).sort(KEY, "number")
    next_at = pl.when(pl.col(KEY) == pl.col(KEY).shift(-1)).then(pl.col("at").shift(-1))
    vanished_at = pl.when(pl.col("state") == State.VANISHED.value).then("at")
    return in_order.with_columns(next_at=next_at).filter(
        pl.coalesce("next_at", vanished_at) < cutoff
    )
