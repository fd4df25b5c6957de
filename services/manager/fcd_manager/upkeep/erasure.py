"""Erases a record from all that FCD stores of a feed. A tombstone stays."""

import time
from collections.abc import Sequence

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, col, delete, select

from fcd.access import Caller, Right
from fcd.errors import BusyError, NotFoundError
from fcd.storage import audit
from fcd.storage.bulk import among
from fcd.storage.columns import microseconds, now
from fcd.storage.database import changed
from fcd.storage.purging import purge
from fcd_manager.audit_log import ERASED, erase_details, erase_mentions
from fcd_manager.completed import hand_over
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import catch_up, caught_up_feed
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.history import absences, ledger, revisions, stock
from fcd_manager.history.former_keys import all_key_terms, keys_meant
from fcd_manager.history.identity import shared_key, spellings_of
from fcd_manager.history.tables import (
    Case,
    Claim,
    KeptRecord,
    Retraction,
    RevisionPage,
    Ruling,
    Sheet,
    Tombstone,
    UncoveredRecord,
)
from fcd_manager.history.tombstones import find_tombstone, record_subject, tokenizer
from fcd_manager.publish.restating import Restatement
from fcd_manager.tables import Delivery, Feed, MessageState, StoredMessage, StoredRequest
from fcd_manager.upkeep.redaction import redact
from fcd_manager.upkeep.references import strays_of
from fcd_manager.upkeep.removals import take_out_keys
from fcd_manager.upkeep.rewriting import Rewriter
from fcd_manager.upkeep.traces import Traces, look_in_messages, traces_in

_SECONDS_TO_WAIT = 10
_UNTIL_REMOVED = "the receiver's inbox, which holds only the key, until it acknowledges the removal"
_HOLDING_VALUES = (
    *(StoredMessage, StoredRequest, Delivery, audit.AuditEntry),
    *(Sheet, RevisionPage, Case, Ruling, Claim, KeptRecord, Retraction),
)


class Erasure(BaseModel):
    feed: str
    messages: int = 0
    revisions: int = 0
    audit_entries: int = 0
    """They keep their place in the chain, without their details."""
    removals: int = 0
    """So many receivers are told to drop the record."""
    remains: list[str] = []
    """Where the values may still be, out of FCD's reach."""


class _UnderWayError(Exception):
    """Services hold copies of such a message, and its result is yet to be written."""


def erase(context: Context, caller: Caller, feed_name: str, key: str) -> Erasure:
    """Erasing again is harmless, and finishes an erasure that was cut short."""
    caller.require(Right.ADMIN)
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.read() as session:
        (meant,) = keys_meant(context, session, feed.name, [key])
        key = spellings_of(key)[-1] if meant in spellings_of(key) else meant
        key, erasure = shared_key(key), Erasure(feed=feed.name)
        terms, feeds = all_key_terms(context, session, feed), [feed, *_forerunners(session, feed)]
        heads = {each.name: log.tip_of(session, each.name).head for each in feeds}
        found = [traces_in(context, session, each, key, terms) for each in feeds]
        if not any(each.keys for each in found) and not find_tombstone(session, feed.name, key):
            raise NotFoundError(f"the feed '{feed.name}' has no record '{key}'")
    for each, traces in zip(feeds, found, strict=True):
        if each is feed or traces.keys:
            _take_out_when_ended(context, caller, each, traces, heads[each.name], erasure)
            _mask_sources(context, traces)
    erasure.remains = [
        *purge(context.database, _HOLDING_VALUES),
        *([_UNTIL_REMOVED] if erasure.removals else []),
        *_in_kafka(context, feed),
        *(["the files and answers in the feed's drop folder"] if feed.drop_folder else []),
        "the lineage log and its backends, if a file's path or another system's event holds them",
        "backups, other feeds, and other texts that people wrote",
        "the provider's and the receiver's own copies",
    ]
    return erasure


def _forerunners(session: Session, feed: Feed) -> Sequence[Feed]:
    """The plain feed that carried its messages before a steward added it."""
    same_way = select(Feed).filter_by(source=feed.source, destination=feed.destination)
    plain = same_way.filter_by(is_automatic=True, organization=feed.organization)
    return session.exec(plain.where(Feed.name != feed.name)).all()


def _take_out_when_ended(
    context: Context,
    caller: Caller,
    feed: Feed,
    traces: Traces,
    searched_until: int,
    total: Erasure,
) -> None:
    give_up_at = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            counts = _take_out(context, caller, feed, traces, searched_until)
            break
        except _UnderWayError:
            if time.monotonic() > give_up_at:
                cause = "a message with this record is still under way; is the server running?"
                raise BusyError(cause, retry_after=5) from None
            time.sleep(0.2)
            catch_up(context, feed.name)
    for name, count in counts.items():
        setattr(total, name, getattr(total, name) + count)


def _take_out(
    context: Context, caller: Caller, feed: Feed, traces: Traces, searched_until: int
) -> dict[str, int]:
    rewriter = Rewriter(context.workshop.payloads)
    with context.database.used_by(caller).write() as session:
        ledger.take_turn(session, feed.name)
        log.note_decision(session, feed.name)
        look_in_messages(context, session, feed, traces, after=searched_until)
        messages = _ended_messages(session, feed, traces)
        past = revisions.of_keys(session, feed.name, traces.keys)
        for stored in stock.values_of(context, session, feed.name, past):
            traces.learn_values(stored)
        fixed = (
            select(Ruling.value)
            .filter_by(feed=feed.name)
            .where(among(session, Ruling.key, traces.keys))
        )
        traces.values.update(filter(None, session.exec(fixed)))

        removed = take_out_keys(context, session, feed, rewriter, {traces.key, *traces.keys})
        revisions.remove(session, feed.name, past)
        absences.forget(session, feed.name, pl.Series(list(traces.keys), dtype=pl.String))
        ledger.note_lost_records(session, feed.name)
        for table in (Case, Ruling, Claim, Retraction, UncoveredRecord):
            theirs = delete(table).filter_by(feed=feed.name)
            changed(session, theirs.where(among(session, table.key, traces.keys)))
        rewriter.thin_out(session, feed.name, set(past["sheet"]), traces.without_quotes)
        for message in messages:
            redact(rewriter, message, traces)
            rewriter.replaced += strays_of(context.workshop.blobs, message)
        _mask_free_texts(session, feed, traces)
        counts = {"messages": len(messages), "revisions": past.height}
        restatement = Restatement(context, session, caller, feed)
        restatement.tell(removed=removed, hides_keys=True)
        removal = next((envelope.id for envelope in restatement.envelopes), None)
        entries = _leave_tombstones(session, caller, feed, traces, counts, removal)
    context.workshop.blobs.discard(rewriter.replaced)
    context.send(restatement.envelopes)
    return {**counts, "audit_entries": entries, "removals": len(restatement.envelopes)}


def _ended_messages(session: Session, feed: Feed, traces: Traces) -> list[StoredMessage]:
    theirs = select(StoredMessage).where(among(session, StoredMessage.id, traces.numbers.keys()))
    messages = session.exec(theirs.filter_by(is_expired=False).with_for_update()).all()
    recorded = log.position(session, feed.name, Follower.HISTORY)
    if any(each.sequence > recorded or each.state == MessageState.ACCEPTED for each in messages):
        raise _UnderWayError
    return list(messages)


def _mask_free_texts(session: Session, feed: Feed, traces: Traces) -> None:
    """Reasons for rejections and for other records' rulings, and conditions, may name it."""
    theirs = select(Delivery).where(among(session, Delivery.id, traces.numbers.keys()))
    for delivery in session.exec(theirs.where(col(Delivery.rejection).is_not(None))):
        delivery.rejection = traces.masked(delivery.rejection or "")
    for request in session.exec(select(StoredRequest).filter_by(feed=feed.name)):
        where = request.forwarded.get("where") or ""
        if traces.masked_literals(where) != where:
            request.forwarded = {**request.forwarded, "where": traces.masked_literals(where)}
    if key := traces.telling_key:
        naming = col(Ruling.reason).contains(key, autoescape=True)
        for ruling in session.exec(select(Ruling).filter_by(feed=feed.name).where(naming)):
            ruling.reason = traces.masked(ruling.reason or "")


def _leave_tombstones(
    session: Session,
    caller: Caller,
    feed: Feed,
    traces: Traces,
    counts: dict[str, int],
    removal: str | None,
) -> int:
    entries = erase_mentions(session, feed, traces.telling_key) if traces.telling_key else 0
    for token in sorted(set(map(tokenizer(session), {traces.key, *traces.keys}))):
        subject = record_subject(feed, token)
        entries += erase_details(session, subject)
        reason = caller.reason and traces.masked(caller.reason)
        audit.note(session, audit.Change(subject, ERASED, after=counts, reason=reason))
        if removal or any(counts.values()):
            at, author = microseconds(now()), caller.title
            session.merge(
                Tombstone(feed=feed.name, token=token, at=at, author=author, removal=removal)
            )
    return entries


def _mask_sources(context: Context, traces: Traces) -> None:
    hand_over(context)  # another process may have read the names before they were masked
    with context.database.write() as session:
        context.lineage.mask_sources(session, traces.numbers.keys(), traces.masked)


def _in_kafka(context: Context, feed: Feed) -> list[str]:
    if context.cluster is None:
        return []
    from fcd.bus.kafka.retention import describe_retention

    return [describe_retention(context.cluster, feed.source, feed.destination)]
