"""Providers' messages that are in the log and not yet in history, and so are newer than it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower, Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import MessageState
from fcd_manager.history.storage import stored_records
from fcd_manager.history.storage.ended_messages import EndedMessage, read_ended
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.results.changes import RECORD_KEY, keys_at
from fcd_manager.results.identity import FIRST_COPY, KEY
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope


def unrecorded(session: Session, feed: str) -> Span:
    return log.ahead_of(session, feed, Follower.HISTORY)


def messages_in(session: Session, span: Span) -> list[EndedMessage]:
    """Read those of the span's messages that may yet change history, in order."""
    return [
        message
        for message in read_ended(session, span)
        if message.is_sent and (message.state == MessageState.ACCEPTED or message.has_verdicts)
    ]


def records_in(
    store: RecordStore, messages: Collection[EndedMessage], keys: Collection[str]
) -> Iterator[StoredRecords]:
    """Read the messages' records that have these keys, or that are copies of one."""
    is_wanted = _is_among(keys)
    for envelope in bundled(Envelope.from_json(message.envelope_text) for message in messages):
        for stored in stored_records.records_of(store, envelope):
            if (records := stored.records.filter(is_wanted)).height:
                yield replace(stored, records=records)


def deleted_in(store: RecordStore, message: EndedMessage) -> pl.Series:
    return keys_at(store.payloads, message.changes.deleted)[RECORD_KEY].alias(KEY)


def concerns(store: RecordStore, session: Session, span: Span, keys: Collection[str]) -> bool:
    """Tell whether a message of the span brings or deletes one of these records, or may do so."""
    messages = messages_in(session, span)
    if any(message.is_snapshot for message in messages):
        return True
    deleting = (each for each in messages if each.changes.deleted.rows)
    if any(deleted_in(store, each).to_frame().filter(_is_among(keys)).height for each in deleting):
        return True
    return bool(messages) and next(records_in(store, messages, keys), None) is not None


def _is_among(keys: Collection[str]) -> pl.Expr:
    firsts = pl.DataFrame({KEY: list(keys)}, {KEY: pl.String}).select(FIRST_COPY).to_series()
    return FIRST_COPY.is_in(firsts.implode())
