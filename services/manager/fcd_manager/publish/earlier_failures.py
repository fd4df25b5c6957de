"""A small message is spared the wait for its feed's history, where that cannot concern it.

A record that has failed a comparison is checked against the same batch when it comes again in a
smaller one. For that, history must have caught up, and after a large load every small message would
wait seconds for it. But only a record that was quarantined can be such a one, and that is much more
quickly known. `bench/shortcuts.py` measures the difference.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl
from sqlmodel import Session, select

from fcd.errors import DamagedError
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches
from fcd.tables.table import PASSED
from fcd_manager.feeds import log
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking.batches import ArrivingMessage, sent_again
from fcd_manager.history.storage import log_entries
from fcd_manager.history.storage.stored_records import names_in
from fcd_manager.results.identity import DIGEST, KEY, identify, is_keyed
from fcd_manager.results.stored_results import StoredResult
from fcd_runtime.bus.bundles import bundled
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database

_MESSAGES_AT_ONCE = 50
_NONE = pl.DataFrame(schema={KEY: pl.UInt64, DIGEST: pl.UInt64})


@dataclass
class EarlierFailures:
    """Earlier failures are looked up once for messages that come together, on one feed and plan."""

    database: Database
    store: RecordStore
    feed: str
    program: Program

    def may_include(self, message: ArrivingMessage) -> bool:
        """Tell whether a record of the message may have failed before. True is always safe."""
        same = KEY if is_keyed(self.program.plan) else DIGEST
        batches = Batches(self.program, message.table, message.clock)
        names = identify(batches, [message.id], with_digests=same == DIGEST)
        try:  # the log is read before history, so that no message can slip from one to the other
            if names[same].hash().is_in(self._unrecorded[same].implode()).any():
                return True
        except DamagedError:  # the recorder passes over such a message, and raises the alert
            return True
        with self.database.read() as session:
            return bool(sent_again(session, message, names, same))

    @cached_property
    def _unrecorded(self) -> pl.DataFrame:
        """Hash the keys and digests of the quarantined records that history has yet to take."""
        lock, known = _read_so_far(self.store, self.feed)
        with self.database.read() as session, lock:
            rows = log.read(session, log_entries.unrecorded(session, self.feed), ("id",))
            waiting = {row.id for row in rows}
            for recorded in [ids for ids in known if ids.isdisjoint(waiting)]:
                del known[recorded]
            unread = sorted(waiting.difference(*known))
            for start in range(0, len(unread), _MESSAGES_AT_ONCE):
                known.update(self._read(session, unread[start : start + _MESSAGES_AT_ONCE]))
            return pl.concat([_NONE, *known.values()], rechunk=True)

    def _read(
        self, session: Session, ids: Sequence[str]
    ) -> Iterator[tuple[frozenset[str], pl.DataFrame]]:
        stored = select(StoredMessage.id, StoredMessage.envelope, StoredMessage.result)
        rows = session.exec(stored.where(among(session, StoredMessage.id, ids))).all()
        results = {own_id: StoredResult.from_json(result) for own_id, _, result in rows if result}
        for bundle in bundled(Envelope.from_json(text) for _, text, result in rows if result):
            own, hashes = [message.id for message in bundle.messages], _NONE
            parts = [part for message_id in own for part in results[message_id].records]
            passed = self.store.payloads.joined(parts, {PASSED: pl.Boolean()})[PASSED]
            if not passed.all():
                names = names_in(self.store, bundle)
                hashes = names.filter(~passed).select(pl.col(KEY, DIGEST).hash())
            yield frozenset(own), hashes


@lru_cache(1024)
def _read_so_far(
    _store: RecordStore, _feed: str
) -> tuple[threading.Lock, dict[frozenset[str], pl.DataFrame]]:
    """Keep a feed's hashes by their messages' ids, so that each message is read only once."""
    return threading.Lock(), {}
