"""Spares a small message the wait for its feed's history, where that cannot concern it.

A record that has failed a comparison is checked against the same batch when it comes again in a
smaller one. For that, history must have caught up, which after a large load takes a minute. But
only a record that was quarantined can be one of them, and that is much more quickly known.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl
from sqlmodel import Session, select

from fcd.errors import DamagedError
from fcd.scoring.scorer import Batches
from fcd.tables.table import PASSED
from fcd_manager.feeds import log
from fcd_manager.feeds.planning import BoundPlan
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking.batches import ArrivingMessage, sent_again
from fcd_manager.history.storage import log_entries
from fcd_manager.history.storage.stored_records import names_in
from fcd_manager.publish.history_checks import HistorySummary
from fcd_manager.results.identity import DIGEST, KEY, identify, is_keyed
from fcd_manager.results.stored_results import StoredResult
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database

_MESSAGES_AT_ONCE = 50
_HASHES = pl.Schema({KEY: pl.UInt64, DIGEST: pl.UInt64})
_QUEUES = WeakKeyDictionary[RecordStore, defaultdict[str, "_Queue"]]()


class EarlierFailures:
    """Serves messages that are admitted together, on one feed and under one plan."""

    def __init__(
        self,
        database: Database,
        store: RecordStore,
        feed: str,
        prepared: BoundPlan,
        past: HistorySummary,
    ) -> None:
        self._database, self._store, self._feed, self._prepared, self.past = (
            database,
            store,
            feed,
            prepared,
            past,
        )

    def past_for(self, message: ArrivingMessage) -> HistorySummary:
        """Without the earlier batches, if none of the message's records can have failed in one."""
        if message.is_snapshot or message.records >= self.past.largest_batch:
            return self.past
        try:
            may_have_failed = self._may_have_failed(message)
        except DamagedError:  # the recorder passes over such a message, and raises the alert
            may_have_failed = True
        return self.past if may_have_failed else replace(self.past, largest_batch=0)

    def _may_have_failed(self, message: ArrivingMessage) -> bool:
        """The log is read first, so that no message can slip into history unseen."""
        same = KEY if is_keyed(self._prepared.plan) else DIGEST
        batches = Batches(self._prepared.program, message.table, message.clock)
        names = identify(batches, [message.id], with_digests=same == DIGEST)
        if names[same].hash().is_in(self._unrecorded[same].implode()).any():
            return True
        with self._database.read() as session:
            return bool(sent_again(session, message, names, same))

    @cached_property
    def _unrecorded(self) -> pl.DataFrame:
        database, store = self._database, self._store
        queue = _QUEUES.setdefault(store, defaultdict(_Queue))[self._feed]
        with database.read() as session:
            return queue.quarantined(store, session, self._feed)


class _Read(NamedTuple):
    message_ids: frozenset[str]
    quarantined: pl.DataFrame
    """Hashes of their keys and digests."""


class _Queue:
    """Reads each message that waits for a feed's history only once, and forgets it afterwards."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read: list[_Read] = []

    def quarantined(self, store: RecordStore, session: Session, feed: str) -> pl.DataFrame:
        with self._lock:
            queued = {
                row.id for row in log.read(session, log_entries.unrecorded(session, feed), ("id",))
            }
            self._read = [each for each in self._read if not each.message_ids.isdisjoint(queued)]
            unread = sorted(queued.difference(*(each.message_ids for each in self._read)))
            for start in range(0, len(unread), _MESSAGES_AT_ONCE):
                some = unread[start : start + _MESSAGES_AT_ONCE]
                self._read += _read_finished(store, session, some)
            frames = [each.quarantined for each in self._read]
        return pl.concat([pl.DataFrame(schema=_HASHES), *frames], rechunk=True)


def _read_finished(store: RecordStore, session: Session, ids: Sequence[str]) -> Iterator[_Read]:
    stored = select(StoredMessage.id, StoredMessage.envelope, StoredMessage.result)
    envelopes, results = [], {}
    for message_id, envelope, result in session.exec(
        stored.where(among(session, StoredMessage.id, ids))
    ):
        if result is not None:
            envelopes.append(Envelope.from_json(envelope))
            results[message_id] = StoredResult.from_json(result)
    for bundle in bundled(envelopes):
        own = [message.id for message in bundle.messages]
        parts = [part for message_id in own for part in results[message_id].records]
        passed = store.payloads.joined(parts, {PASSED: pl.Boolean()})[PASSED]
        hashes = pl.DataFrame(schema=_HASHES)
        if not passed.all():
            hashes = names_in(store, bundle).filter(~passed).select(pl.col(KEY, DIGEST).hash())
        yield _Read(frozenset(own), hashes)
