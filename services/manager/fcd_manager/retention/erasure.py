"""Erases a record from all that FCD stores of a feed. A tombstone stays."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from fcd_manager.history.lineage import LineageService

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, SQLModel, delete, select

from fcd.errors import BusyError, ConflictError, NotFoundError
from fcd_dictionary.terms import unknown_terms
from fcd_dictionary.terms.tables import UnknownTerm
from fcd_manager.access.audit_log import ERASED, erase_details, erase_mentions
from fcd_manager.delivery.deliverer import catch_up, caught_up_feed
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, Feed, MessageState, StoredMessage, StoredRequest
from fcd_manager.history.lineage import hand_over
from fcd_manager.history.recording import absences
from fcd_manager.history.storage import revisions, stored_records, writer
from fcd_manager.history.storage.former_keys import all_key_terms, keys_meant
from fcd_manager.history.storage.key_hashes import find_tombstone, record_subject, tokenizer
from fcd_manager.history.tables import (
    BucketRow,
    Case,
    Claim,
    FeedHistory,
    KeptRecord,
    Level,
    Retraction,
    Ruling,
    Tombstone,
    UncoveredRecord,
    ValueBlock,
)
from fcd_manager.publish.own_entries import OwnEntryWriter
from fcd_manager.results.identity import shared_key, spellings_of
from fcd_manager.retention.damage import Damaged, alert_damage, around_damage, damaged_among
from fcd_manager.retention.descriptions import Descriptions
from fcd_manager.retention.dropped_files import remove_dropped_files
from fcd_manager.retention.labels import (
    is_labelled_by,
    is_named,
    mask_labels,
    mask_reasons,
    mask_requests,
    messages_of,
)
from fcd_manager.retention.mentions import Mentions
from fcd_manager.retention.redaction import redact, take_out_keys
from fcd_manager.retention.references import (
    referenced_layouts,
    referenced_plans,
    remove_unused_layouts,
    shared_files,
    strays_of,
)
from fcd_manager.retention.rewriting import Rewriter
from fcd_manager.retention.traces import Traces, find_shared_values, look_in_messages, traces_in
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import Database, changed, purge

_SECONDS_TO_WAIT = 10
_UNTIL_REMOVED = "the receiver's inbox, which holds only the key, until it acknowledges the removal"
_ONLY_A_COLUMN = (
    "that is the name of a column, and nothing is erased. Name a record of this feed as "
    "MESSAGE:NUMBER; or, if a file had no header, its first record by two first cells, as 'A + B'"
)
_HOLDING_VALUES = (
    *(StoredMessage, StoredRequest, Delivery, audit.AuditEntry),
    *(ValueBlock, BucketRow, Case, Ruling, Claim, KeptRecord, Retraction, UncoveredRecord),
    *(UnknownTerm, Level, FeedHistory),
)


class Erasure(BaseModel):
    feed: str
    messages: int = 0
    revisions: int = 0
    requests: int = 0
    audit_entries: int = 0
    """They keep their place in the chain, without their details."""
    removals: int = 0
    """So many receivers are told to drop the record."""
    dropped_files: int = 0
    """So many files are removed from the feed's drop folder, with their other records."""
    damaged: list[str] = []
    """These stored files could not be read. They may have held the values, so they are removed."""
    remains: list[str] = []
    """Where the values may still be, out of FCD's reach."""


@dataclass(frozen=True)
class _Search:
    feed: Feed
    traces: Traces
    until: int
    """The feed's log has been searched up to here."""
    store: RecordStore
    """It reads around the `damaged` files."""
    damaged: Damaged


class _UnderWayError(Exception):
    """Services hold copies of such a message, and its result is yet to be written."""


def erase(
    logs: FeedLogs,
    lineage: LineageService,
    cluster: "Cluster | None",
    caller: Caller,
    feed_name: str,
    key: str,
) -> Erasure:
    """Erasing again is harmless, and finishes an erasure that was cut short."""
    erasure = erase_all(logs, lineage, cluster, caller, feed_name, [key], is_typed=True)
    if erasure is None:
        raise NotFoundError(f"the feed '{feed_name}' has no record '{key}'")
    return erasure


def erase_all(
    logs: FeedLogs,
    lineage: LineageService,
    cluster: "Cluster | None",
    caller: Caller,
    feed_name: str,
    keys: Iterable[str],
    *,
    is_typed: bool = False,
) -> Erasure | None:
    """Erase the records, and rewrite the database's tables once. None means that none is known."""
    caller.require(Right.ADMIN)
    feed = caught_up_feed(logs, caller, feed_name)
    erasure = Erasure(feed=feed.name)
    rewritten: set[type[SQLModel]] = set()
    for key in keys:
        rewritten |= _erase_one(logs, lineage, caller, feed, key, erasure, is_typed=is_typed)
    if not rewritten:
        return None
    erasure.remains = [
        *dict.fromkeys(erasure.remains),
        *purge(logs.database, list(rewritten)),
        *([_UNTIL_REMOVED] if erasure.removals else []),
        *_in_kafka(cluster, feed),
        *(
            ["files in the feed's drop folder that wait or cannot be read"]
            if feed.drop_folder
            else []
        ),
        "lineage backends, and other systems' events in the lineage log",
        "backups, other feeds, registered rules and lists, and other texts that people wrote",
        "the provider's and the receiver's own copies",
    ]
    return erasure


def _erase_one(
    logs: FeedLogs,
    lineage: LineageService,
    caller: Caller,
    feed: Feed,
    key: str,
    total: Erasure,
    *,
    is_typed: bool,
) -> set[type[SQLModel]]:
    """Return the tables that have held something of it; none if the record is unknown."""
    lenient, damaged = around_damage(logs.store)
    with logs.database.read() as session:
        (meant,) = keys_meant(lenient, session, feed.name, [key])
        key = shared_key(spellings_of(key)[-1] if meant in spellings_of(key) else meant)
        terms, feeds = all_key_terms(lenient, session, feed), [feed, *earlier_feeds(session, feed)]
        heads = {each.name: log.tip_of(session, each.name).head for each in feeds}
        found = [traces_in(lenient, session, each, key, terms, damaged) for each in feeds]
        met = [each for each in found if each.is_found]
        is_known = met or find_tombstone(session, feed.name, key) or is_named(session, feed, key)
        if is_typed and met and all(each.may_mean_a_column for each in met):
            raise ConflictError(_ONLY_A_COLUMN)
        # A file that cannot be read may hold it.
        if not (is_known or any((lenient.blobs.root / f.key).exists() for f in damaged)):
            return set()
        layouts = (file for own, file in referenced_layouts(session) if own == feed.name)
        damaged.update(damaged_among(logs.store.blobs, layouts))
        for traces in found:
            traces.values.update(*(each.values for each in found))
            find_shared_values(lenient, session, feed, traces)
        # These go first, since only the stored messages tell which files held the record.
        holding = {message for message, numbers in found[0].numbers.items() if numbers}
        removed, refused = remove_dropped_files(
            session, feed, logs.store.limits, holding, found[0].mentions
        )
        total.dropped_files += removed
        total.remains += (f"the drop folder's {each}, which holds it" for each in sorted(refused))
    tables: set[type[SQLModel]] = {*_HOLDING_VALUES}
    for each, traces in zip(feeds, found, strict=True):
        search = _Search(each, traces, heads[each.name], lenient, damaged)
        if each is feed or traces.is_found:
            # Its columns are what finds a header again, so lineage loses them first.
            tables.update(_mask_lineage(logs.database, logs.store, lineage, each, traces))
            _take_out_when_ended(logs, caller, search, total)
            # A message may have ended meanwhile, or another process may have read the old names.
            tables.update(_mask_lineage(logs.database, logs.store, lineage, each, traces))
            _remove_descriptions(logs.database, logs.store, search)
    total.damaged = sorted({*total.damaged, *(file.key for file in damaged)})
    return tables


def earlier_feeds(session: Session, feed: Feed) -> Sequence[Feed]:
    """The plain feed that carried its messages before a steward added it."""
    same_way = select(Feed).filter_by(source=feed.source, destination=feed.destination)
    plain = same_way.filter_by(is_automatic=True, organization=feed.organization)
    return session.exec(plain.where(Feed.name != feed.name)).all()


def _take_out_when_ended(logs: FeedLogs, caller: Caller, search: _Search, total: Erasure) -> None:
    give_up_at = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        try:
            counts = _take_out(replace(logs, store=search.store), caller, search)
            break
        except _UnderWayError:
            if time.monotonic() > give_up_at:
                cause = "a message with this record is still under way; is the server running?"
                raise BusyError(cause, retry_after=5) from None
            time.sleep(0.2)
            catch_up(logs, search.feed.name)
    for name, count in counts.items():
        setattr(total, name, getattr(total, name) + count)


def _take_out(logs: FeedLogs, caller: Caller, search: _Search) -> dict[str, int]:
    feed, traces, damaged = search.feed, search.traces, search.damaged
    rewriter = Rewriter(logs.store.blobs, damaged)
    with logs.database.used_by(caller).write() as session:
        writer.take_turn(session, feed.name)
        log.note_decision(session, feed.name)
        look_in_messages(logs.store, session, feed, traces, damaged, after=search.until)
        past = revisions.of_keys(session, feed.name, traces.keys)
        for stored in stored_records.values_of(logs.store, session, feed.name, past):
            traces.learn_values(stored)
        fixed = (
            select(Ruling.value)
            .filter_by(feed=feed.name)
            .where(among(session, Ruling.key, traces.keys))
        )
        traces.values.update(filter(None, session.exec(fixed)))
        traces.learn_headers()
        mentions = traces.mentions
        descriptions = Descriptions(rewriter, traces.headers, mentions)
        messages = _ended_messages(session, feed, traces, descriptions)

        removed = take_out_keys(logs.store, session, feed, rewriter, {traces.key, *traces.keys})
        revisions.remove(session, feed.name, past)
        absences.forget(session, feed.name, pl.Series(list(traces.keys), dtype=pl.String))
        writer.note_lost_records(session, feed.name)
        for table in (Case, Ruling, Claim, Retraction, UncoveredRecord):
            theirs = delete(table).filter_by(feed=feed.name)
            changed(session, theirs.where(among(session, table.key, traces.keys)))
        rewriter.thin_out(session, feed.name, set(past["sheet"]), traces.without_quotes)
        descriptions.rewrite_history(session, feed)
        for message_id in messages:
            message = session.get_one(
                StoredMessage, message_id, with_for_update=True, populate_existing=True
            )
            _take_out_of(session, message, traces, mentions, descriptions, rewriter)
        mask_reasons(session, feed, mentions, set(traces.numbers))
        requests = mask_requests(session, feed, mentions)
        names = (name for own in traces.headers.renamed.values() for name in own)
        unknown_terms.forget(session, names)
        counts = {"messages": len(messages), "revisions": past.height, "requests": requests}
        restatement = OwnEntryWriter(logs, session, caller, feed)
        restatement.tell(removed=removed, hides_keys=True)
        removal = next((envelope.id for envelope in restatement.envelopes), None)
        entries = _leave_tombstones(session, caller, feed, traces, counts, removal)
        alert_damage(session, feed, damaged, "an erasure has removed what was left of it")
    logs.store.blobs.discard(rewriter.replaced)
    if damaged:
        # A plan may have been stored again meanwhile.
        logs.store.blobs.discard(damaged_among(logs.store.blobs, damaged))
        _store_plans_again(logs.store, restatement)
    logs.send(restatement.envelopes)
    return {**counts, "audit_entries": entries, "removals": len(restatement.envelopes)}


def _ended_messages(
    session: Session, feed: Feed, traces: Traces, descriptions: Descriptions
) -> list[str]:
    """Find the messages that hold the record or name it. All of them must have ended."""
    recorded = log.position(session, feed.name, Follower.HISTORY)
    found, mentions = [], traces.mentions
    for message in messages_of(session, feed):
        envelope = Envelope.from_json(message.envelope)
        if (
            traces.numbers.get(message.id)
            or descriptions.concern(envelope.plan, envelope.shape)
            or is_labelled_by(message, envelope, mentions)
        ):
            if message.sequence > recorded or message.state == MessageState.ACCEPTED:
                raise _UnderWayError
            found.append(message.id)
    return found


def _take_out_of(
    session: Session,
    message: StoredMessage,
    traces: Traces,
    mentions: Mentions,
    descriptions: Descriptions,
    rewriter: Rewriter,
) -> None:
    envelope = Envelope.from_json(message.envelope)
    if traces.numbers.get(message.id) and not message.is_expired:
        redact(rewriter, message, traces)
    if descriptions.concern(envelope.plan, envelope.shape):
        descriptions.rewrite_message(message)
    mask_labels(session, message, mentions.masked)
    rewriter.replaced += strays_of(rewriter.blobs, message)


def _store_plans_again(store: RecordStore, restatement: OwnEntryWriter) -> None:
    """The removal goes by the plan of the last message, which the feed's rules may give again."""
    for envelope in restatement.envelopes:
        plan = restatement.table.rescorer.program(envelope.plan, envelope.shape).plan
        store.plans.put(plan)


def _leave_tombstones(
    session: Session,
    caller: Caller,
    feed: Feed,
    traces: Traces,
    counts: dict[str, int],
    removal: str | None,
) -> int:
    mentions = traces.mentions
    entries = erase_mentions(session, feed.name, mentions.are_in)
    for token in sorted(set(map(tokenizer(session), {traces.key, *traces.keys}))):
        subject = record_subject(feed, token)
        entries += erase_details(session, subject)
        reason = caller.reason and mentions.masked(caller.reason)
        audit.note(session, audit.Change(subject, ERASED, after=counts, reason=reason))
        if removal or any(counts.values()):
            at, author = microseconds(now()), caller.title
            session.merge(
                Tombstone(feed=feed.name, token=token, at=at, author=author, removal=removal)
            )
    return entries


def _mask_lineage(
    database: Database, store: RecordStore, lineage: LineageService, feed: Feed, traces: Traces
) -> Sequence[type[SQLModel]]:
    hand_over(database, store, lineage)
    mentions = traces.mentions

    def masked(message_id: str, path: str) -> str:
        is_about_it = traces.numbers.get(message_id)
        return mentions.masked(path) if is_about_it else mentions.masked_if_named(path)

    renamings = list(traces.headers.renamed.values())
    return lineage.mask_names(database, feed.name, masked, renamings)


def _remove_descriptions(database: Database, store: RecordStore, search: _Search) -> None:
    """Remove the plans and layouts that name the record, unless another feed still uses them."""
    blobs, traces = store.blobs, search.traces
    descriptions = Descriptions(Rewriter(blobs, set()), traces.headers, traces.mentions)
    remove_unused_layouts(database, blobs, descriptions.names_in_layout)
    if naming := set(filter(descriptions.names_in_plan, shared_files(blobs, "plans"))):
        with database.snapshot() as session:
            blobs.discard(naming - {file for _, file in referenced_plans(session)})


def _in_kafka(cluster: "Cluster | None", feed: Feed) -> list[str]:
    if cluster is None:
        return []
    from fcd_runtime.bus.kafka.inspection import describe_retention

    return [describe_retention(cluster, feed.source, feed.destination)]
