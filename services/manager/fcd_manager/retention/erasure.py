"""An erasure takes a record out of all that FCD stores of a feed. A tombstone stays."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel
from sqlmodel import Session, SQLModel, delete, select

from fcd.errors import BusyError, ConflictError, NotFoundError
from fcd_dictionary.terms import unknown_terms
from fcd_dictionary.terms.tables import UnknownTerm
from fcd_manager.access.audit_log import ERASED, erase_details, erase_mentions
from fcd_manager.delivery.deliverer import catch_up, caught_up_feed
from fcd_manager.feeds import golden, log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import Delivery, Feed, MessageState, StoredMessage, StoredRequest
from fcd_manager.history import tables
from fcd_manager.history.lineage import LineageService, hand_over
from fcd_manager.history.recording import absences
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.storage.former_keys import all_key_terms, keys_meant
from fcd_manager.history.storage.key_hashes import find_tombstone, record_subject, tokenizer
from fcd_manager.history.tables import Tombstone
from fcd_manager.publish.own_entries import OwnEntryWriter
from fcd_manager.results.identity import shared_key, spellings_of
from fcd_manager.retention import entities, labels, references
from fcd_manager.retention.damage import alert_damage, around_damage, damaged_among
from fcd_manager.retention.descriptions import Descriptions
from fcd_manager.retention.dropped_files import remove_dropped_files
from fcd_manager.retention.redaction import redact, take_out_keys
from fcd_manager.retention.rewriting import Rewriter
from fcd_manager.retention.traces import (
    Traces,
    find_shared_values,
    finish_search,
    no_traces,
    search,
)
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import changed, purge

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster

_SECONDS_TO_WAIT = 10
_UNTIL_REMOVED = "the receiver's inbox, which holds only the key, until it acknowledges the removal"
_IN_GOLDEN_RECORDS = (
    "the golden feeds' receivers and topics, and other records of its entity with the same values"
)
_ONLY_A_COLUMN = (
    "that is the name of a column, and nothing is erased. Name a record of this feed as "
    "MESSAGE:NUMBER; or, if a file had no header, its first record by two first cells, as 'A + B'"
)
_ONLY_A_GOLDEN_RECORD = (
    "a golden record would be made again; erase the records that it is made from, "
    "which its 'dq_keys' names, and it goes with them"
)
_BY_KEY = (tables.Case, tables.Ruling, tables.Claim, tables.Retraction, tables.UncoveredRecord)
_HOLDING_VALUES = (
    *(StoredMessage, StoredRequest, Delivery, audit.AuditEntry, UnknownTerm, *_BY_KEY),
    *(tables.ValueBlock, tables.BucketRow, tables.KeptRecord, tables.Level, tables.FeedHistory),
)


class Erasure(BaseModel):
    feed: str
    messages: int = 0
    revisions: int = 0
    requests: int = 0
    audit_entries: int = 0
    """These entries keep their place in the chain, without their details."""
    removals: int = 0
    """So many receivers are told to drop the record."""
    golden_records: int = 0
    """So many are erased from golden feeds, and are sent again if they have other records."""
    dropped_files: int = 0
    """So many files are removed from the feed's drop folder, with their other records."""
    damaged: list[str] = []
    """These stored files could not be read. They may have held the values, so they are removed."""
    remains: list[str] = []
    """The values may still be in these places, out of FCD's reach."""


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
    """Erase one record. Doing so again is harmless, and finishes an erasure that was cut short."""
    eraser = Eraser(logs, lineage, caller, feed_name)
    if eraser.feed.is_golden:
        raise ConflictError(_ONLY_A_GOLDEN_RECORD)
    if not eraser.erase(key, is_typed=True):
        raise NotFoundError(f"the feed '{feed_name}' has no record '{key}'")
    feed, remains = eraser.feed, eraser.total.remains
    remains += eraser.purge()
    if eraser.total.removals:
        remains.append(_UNTIL_REMOVED)
    if cluster:
        from fcd_runtime.bus.kafka.inspection import describe_retention

        remains.append(describe_retention(cluster, feed.source, feed.destination))
    if eraser.total.golden_records:
        remains.append(_IN_GOLDEN_RECORDS)
    if feed.drop_folder:
        remains.append("files in the feed's drop folder that wait or cannot be read")
    remains += (
        "lineage backends, and other systems' events in the lineage log",
        "backups, other feeds, registered rules and lists, and other texts that people wrote",
        "the provider's and the receiver's own copies",
    )
    return eraser.total


class Eraser:
    """An eraser takes records out of one feed. Call `purge` once, after the last of them."""

    def __init__(
        self, logs: FeedLogs, lineage: LineageService, caller: Caller, feed_name: str
    ) -> None:
        caller.require(Right.ADMIN)
        self._logs, self._lineage, self._caller = logs, lineage, caller
        self.feed = caught_up_feed(logs, caller, feed_name)
        self.total = Erasure(feed=self.feed.name)
        self._changed: set[type[SQLModel]] = set()

    def erase(self, key: str, *, is_typed: bool = False) -> bool:
        """Erase a record, and tell whether anything was known of it."""
        with self._logs.database.read() as session:
            if not (found := self._search(session, key, is_typed)):
                return False
            in_sets = entities.keys_in_sets(session, found[0])
            # These go first, since only the stored messages tell which files held the record.
            removed, refused = remove_dropped_files(session, found[0])
        self.total.dropped_files += removed
        self.total.remains += (f"the drop folder's {f}, which holds it" for f in sorted(refused))
        self._changed.update(_HOLDING_VALUES)
        for traces in (each for each in found if each.feed is self.feed or each.is_found):
            # Its columns are what finds a header again, so lineage loses them first.
            self._mask_lineage(traces)
            self._take_out_when_ended(traces)
            # A message may have ended meanwhile, or another process may have read the old names.
            self._mask_lineage(traces)
            self._remove_descriptions(traces)
        self.total.damaged = sorted({*self.total.damaged, *(f.key for f in found[0].damaged)})
        self._take_out_of_entities(in_sets)
        return True

    def _take_out_of_entities(self, keys: set[str]) -> None:
        """Erase, with all its versions, each golden record that the record has been a part of."""
        logs, feed = self._logs, self.feed.name
        entities.take_out_of_sets(logs, feed)
        with logs.database.read() as session:
            if entities.sets_with(session, feed):
                self._changed.update(entities.HOLDING_VALUES)
            found = entities.entities_with(around_damage(logs.store)[0], session, feed, keys)
        for name, ids in found.items():
            # The feed may be another organization's, and must lose the record all the same.
            eraser = Eraser(logs, self._lineage, replace(self._caller, organization=None), name)
            self.total.golden_records += sum(map(eraser.erase, ids))
            self.total.damaged = sorted({*self.total.damaged, *eraser.total.damaged})
            self._changed |= eraser._changed

    def purge(self) -> list[str]:
        """Rewrite the tables that have held the records, and say where values may remain."""
        return list(purge(self._logs.database, list(self._changed))) if self._changed else []

    def _search(self, session: Session, key: str, is_typed: bool) -> list[Traces]:
        """Search the feed, and then its `earlier_feeds`. Give nothing for an unknown record."""
        feed, (store, damaged) = self.feed, around_damage(self._logs.store)
        (meant,) = keys_meant(store, session, feed.name, [key])
        key = shared_key(spellings_of(key)[-1] if meant in spellings_of(key) else meant)
        terms, feeds = all_key_terms(store, session, feed), [feed, *earlier_feeds(session, feed)]
        found = [no_traces(store, session, each, key, terms, damaged) for each in feeds]
        for traces in found:
            search(session, traces)
        met = [each for each in found if each.is_found]
        if is_typed and met and all(each.may_mean_a_column for each in met):
            raise ConflictError(_ONLY_A_COLUMN)
        was_erased = find_tombstone(session, feed.name, key) is not None
        is_known = met or was_erased or labels.is_named(session, feed, key)
        is_known = is_known or bool(entities.entities_with(store, session, feed.name, [key]))
        # A file that cannot be read may hold it.
        if not (is_known or any((store.blobs.root / file.key).exists() for file in damaged)):
            return []
        layouts = (file for own, file in references.referenced_layouts(session) if own == feed.name)
        damaged.update(damaged_among(store.blobs, layouts))
        for traces in found:
            traces.values.update(*(each.values for each in found))
            find_shared_values(session, feed, traces)
        return found

    def _take_out_when_ended(self, traces: Traces) -> None:
        give_up_at = time.monotonic() + _SECONDS_TO_WAIT
        while True:
            with suppress(_UnderWayError):
                return self._take_out(traces)
            if time.monotonic() > give_up_at:
                cause = "a message with this record is still under way; is the server running?"
                raise BusyError(cause, retry_after=5)
            time.sleep(0.2)
            catch_up(self._logs, traces.feed.name)

    def _take_out(self, traces: Traces) -> None:
        """Take the record out of one feed's history and messages, in one transaction."""
        feed, store, damaged = traces.feed, traces.store, traces.damaged
        logs, rewriter = replace(self._logs, store=store), Rewriter(store.blobs, damaged)
        with logs.database.used_by(self._caller).write() as session:
            writer.take_turn(session, feed.name)
            log.note_decision(session, feed.name)
            past = finish_search(session, traces)
            mentions = traces.mentions
            descriptions = Descriptions(rewriter, traces.headers, mentions)
            messages = _ended_messages(session, traces, descriptions)

            removed = take_out_keys(session, rewriter, traces)
            _take_out_of_history(session, rewriter, traces, past)
            descriptions.rewrite_history(session, feed)
            for message_id in messages:
                message = session.get_one(
                    StoredMessage, message_id, with_for_update=True, populate_existing=True
                )
                if traces.numbers.get(message.id) and not message.is_expired:
                    redact(rewriter, message, traces)
                descriptions.rewrite_message(message)
                labels.mask_labels(session, message, mentions.masked)
                rewriter.replaced += references.strays_of(store.blobs, message)
            labels.mask_reasons(session, feed, mentions, set(traces.numbers))
            requests = labels.mask_requests(session, feed, mentions)
            unknown_terms.forget(session, chain.from_iterable(traces.headers.renamed.values()))
            counts = {"messages": len(messages), "revisions": past.height, "requests": requests}
            entries = OwnEntryWriter(logs, session, self._caller, feed)
            entries.deliver(removed=removed, hides_keys=True)
            removal = next((envelope.id for envelope in entries.envelopes), None)
            audited = _leave_tombstones(session, self._caller, traces, counts, removal)
            audited += entities.mask_reasons(session, feed.name, mentions)
            if feed.is_golden:
                golden.forget_sent(session, feed.name, [int(traces.key)])
                golden.owe(session, feed.name, [int(traces.key)])
            alert_damage(session, feed, damaged, "an erasure has removed what was left of it")
        store.blobs.discard(rewriter.replaced)
        if damaged:
            store.blobs.discard(damaged_among(store.blobs, damaged))  # a plan may be stored again
            # The removal goes by the last message's plan, which the feed's rules may give again.
            for envelope in entries.envelopes:
                store.plans.put(entries.table.rescorer.program(envelope.plan, envelope.shape).plan)
        logs.send(entries.envelopes)
        further = {"audit_entries": audited, "removals": len(entries.envelopes)}
        for name, count in (counts | further).items():
            setattr(self.total, name, getattr(self.total, name) + count)

    def _mask_lineage(self, traces: Traces) -> None:
        database, mentions = self._logs.database, traces.mentions
        hand_over(database, self._logs.store, self._lineage)

        def masked(message_id: str, path: str) -> str:
            is_about_it = traces.numbers.get(message_id)
            return mentions.masked(path) if is_about_it else mentions.masked_if_named(path)

        names = list(traces.headers.renamed.values())
        self._changed.update(self._lineage.mask_names(database, traces.feed.name, masked, names))

    def _remove_descriptions(self, traces: Traces) -> None:
        """Remove the plans and layouts that name the record, unless another feed uses them."""
        database, blobs = self._logs.database, traces.store.blobs
        descriptions = Descriptions(Rewriter(blobs, set()), traces.headers, traces.mentions)
        references.remove_unused_layouts(database, blobs, descriptions.names_in_layout)
        plans = references.shared_files(blobs, "plans")
        if naming := set(filter(descriptions.names_in_plan, plans)):
            with database.snapshot() as session:
                blobs.discard(naming - {file for _, file in references.referenced_plans(session)})


def earlier_feeds(session: Session, feed: Feed) -> Sequence[Feed]:
    """Find the automatic feed that carried this one's messages before a steward added it."""
    same_way = select(Feed).filter_by(source=feed.source, destination=feed.destination)
    plain = same_way.filter_by(is_automatic=True, organization=feed.organization)
    return session.exec(plain.where(Feed.name != feed.name)).all()


def _ended_messages(session: Session, traces: Traces, descriptions: Descriptions) -> list[str]:
    """Find the messages that hold the record or name it. All of them must have ended."""
    recorded = log.position(session, traces.feed.name, Follower.HISTORY)
    found, mentions = [], traces.mentions
    for message in labels.messages_of(session, traces.feed):
        envelope = Envelope.from_json(message.envelope)
        if (
            traces.numbers.get(message.id)
            or descriptions.concern(envelope.plan, envelope.shape)
            or labels.is_labelled_by(message, envelope, mentions)
        ):
            if message.sequence > recorded or message.state == MessageState.ACCEPTED:
                raise _UnderWayError
            found.append(message.id)
    return found


def _take_out_of_history(
    session: Session, rewriter: Rewriter, traces: Traces, past: pl.DataFrame
) -> None:
    feed = traces.feed.name
    revisions.remove(session, feed, past)
    absences.forget(session, feed, pl.Series(list(traces.keys), dtype=pl.String))
    writer.note(session, feed, lost_records_in=tables.FeedHistory.version)
    for table in _BY_KEY:
        theirs = among(session, table.key, traces.keys)
        changed(session, delete(table).filter_by(feed=feed).where(theirs))
    rewriter.thin_out(session, feed, set(past["block"]), traces.without_quotes)


def _leave_tombstones(
    session: Session, caller: Caller, traces: Traces, counts: dict[str, int], removal: str | None
) -> int:
    """Note the erasure, and return how many earlier audit entries have lost their details."""
    feed, mentions = traces.feed, traces.mentions
    entries = erase_mentions(session, feed.name, mentions.are_in)
    for token in sorted(set(map(tokenizer(session), {traces.key, *traces.keys}))):
        subject = record_subject(feed, token)
        entries += erase_details(session, subject)
        reason = caller.reason and mentions.masked(caller.reason)
        audit.note(session, audit.AuditChange(subject, ERASED, after=counts, reason=reason))
        # A golden record is meant to come again. Its source has the tombstone.
        if (removal or any(counts.values())) and not feed.is_golden:
            at, author = microseconds(now()), caller.title
            session.merge(
                Tombstone(feed=feed.name, token=token, at=at, author=author, removal=removal)
            )
    return entries
