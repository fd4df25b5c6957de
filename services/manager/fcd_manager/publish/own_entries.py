"""What a steward's action changes in the receiver's table becomes an entry of the feed's log.

Such an entry is in history already. It takes the way of any other message to the receiver. Its turn
comes after every message with the same records, or the receiver would get older values, fixed, on
top of the provider's newer ones.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import BusyError, ConflictError
from fcd.messages.model import ProvenanceEvent
from fcd.option_values import LOCAL
from fcd.scoring.program import Program
from fcd.scoring.rulings import SCHEMA as RULINGS
from fcd.scoring.rulings import RulingKind
from fcd.tables.batching import batch_records
from fcd.tables.few import FEW_RECORDS
from fcd.tables.table import RECORD, Shape
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Done, Span, turn_at
from fcd_manager.feeds.planning import new_envelope
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage, new_id
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.receivers_table import ReceiversTable, note_uncovered
from fcd_manager.history.storage import log_entries, stored_rulings
from fcd_manager.publish.history_checks import notice_of
from fcd_manager.results.changes import NO_CHANGES, NO_KEYS, stored_keys
from fcd_manager.results.identity import DIGEST, KEY, MESSAGE, NUMBER
from fcd_manager.submissions.submission import hash_of
from fcd_runtime.bus.envelope import Envelope, EnvelopeMessage, folder_of
from fcd_runtime.callers import Caller
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.columns import now

_COPIED = (
    *("sender", "receiver", "feed", "records", "content_hash", "intake"),
    *("is_snapshot", "rule_set", "rule_version", "revised_by"),
)
TakeTurn = Callable[[Session], None]
"""The function locks the log, and raises if a message with the records has come meanwhile."""

_SECONDS_TO_WAIT = 10


def in_turn(
    logs: FeedLogs, feed: str, keys: Collection[str], action: Callable[[TakeTurn], Done]
) -> Done:
    """Run an action on records once history has all that the log holds of them.

    The action calls its argument in the transaction that stores it. If it is overtaken, it is run
    again.
    """

    def take_turn(checked: int, session: Session) -> None:
        since = Span(feed, checked, log.note_decision(session, feed).head)
        if _must_wait(logs.store, session, since, keys):
            raise OutdatedError

    def attempt() -> Done:
        checked = _wait_for_messages(logs, feed, keys)
        with turn_at(feed):
            return action(partial(take_turn, checked))

    return log.until_done(attempt)


def _wait_for_messages(logs: FeedLogs, feed: str, keys: Collection[str]) -> int:
    """Wait until no unrecorded message has these keys, and tell how far the log was read."""
    give_up_at = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        catch_up(logs, feed)
        with logs.database.read() as session:
            span = log_entries.unrecorded(session, feed)
            if not _must_wait(logs.store, session, span, keys):
                return span.through
        if time.monotonic() > give_up_at:
            cause = "a newer message with one of these records is still under way"
            raise BusyError(f"{cause}; try again when it has ended", retry_after=5)
        time.sleep(0.1)


def _must_wait(store: RecordStore, session: Session, span: Span, keys: Collection[str]) -> bool:
    is_held = log.are_decisions_held(session, span.feed)
    return is_held or log_entries.concerns(store, session, span, keys)


class OwnEntryWriter:
    """The writer appends within the caller's transaction, which must have taken its turn."""

    def __init__(
        self, logs: FeedLogs, session: Session, author: Caller, feed: Feed, id: str | None = None
    ) -> None:
        """Let the first entry have the `id` as its sender's own."""
        self._logs, self._session, self._author, self._feed = logs, session, author, feed
        self._client_id, self.table = id, ReceiversTable(logs.store, session, feed)
        self.envelopes: list[Envelope] = []

    def deliver(
        self,
        versions: pl.DataFrame | None = None,
        removed: pl.DataFrame = NO_KEYS,
        stale: pl.DataFrame = NO_KEYS,
        *,
        hides_keys: bool = False,
    ) -> None:
        """Deliver these passed revisions and these keys. With `hides_keys`, no table holds one."""
        alike: dict[tuple[Program, Shape], list[BoundRecords]] = defaultdict(list)
        for group in () if versions is None else self.table.bind_versions(versions):
            alike[group.program, group.shape].append(group)
        entries = list(map(self._with_records, alike.values()))
        if removed.height or stale.height:
            envelope, row = (entries := entries or [self._without_records()])[-1]
            payloads = self._logs.store.payloads
            row["changes"] = replace(
                NO_CHANGES,
                removed=stored_keys(payloads, envelope.id, removed, as_file=hides_keys),
                stale=stored_keys(payloads, envelope.id, stale),
            ).to_json()
        for envelope, row in entries:
            self._append(envelope, row)

    def removal_of(self, gone: pl.DataFrame) -> pl.DataFrame:
        """Give the keys to drop for these versions. Records that take their place follow later."""
        keys, uncovered = self.table.removal_of(gone)
        note_uncovered(self._session, self._feed.name, uncovered)
        return keys

    def repeat(self, message: StoredMessage, **changed: Any) -> None:
        """Append a copy of an earlier entry. It meets the same rules, rulings and clock again."""
        if message.is_expired:
            raise ConflictError("its records have expired; the provider must send them anew")
        payloads, envelope = self._logs.store.payloads, Envelope.from_json(message.envelope)
        (inner,), message_id = envelope.messages, new_id()
        folder = folder_of(message_id, "records")
        records = (payloads.get(part, envelope.shape.schema) for part in envelope.records)
        rulings = (payloads.put_alone(folder, payloads.get(p, RULINGS)) for p in inner.rulings)
        inner = replace(inner, id=message_id, rulings=tuple(rulings))
        envelope = replace(envelope, messages=(inner,), records=payloads.put_all(folder, records))
        self._append(envelope, message.model_dump(include=set(_COPIED)) | changed)

    def send(self) -> list[str]:
        """Put the entries on the bus, after the commit, and give their ids."""
        self._logs.send(self.envelopes)
        return [envelope.id for envelope in self.envelopes]

    def _with_records(self, groups: Sequence[BoundRecords]) -> tuple[Envelope, dict[str, Any]]:
        store, first, planner = self._logs.store, groups[0], self.table.rescorer.planner
        facts = [RECORD, KEY, MESSAGE, NUMBER, DIGEST, "verdict"]
        passing = pl.concat(each.records.select(*facts, *first.shape.schema) for each in groups)
        passing = passing.sort(MESSAGE, NUMBER)
        rulings = self._rulings_for(passing, groups)
        records, origins = passing.select(list(first.shape.schema)), passing[MESSAGE].unique()
        message = self._new_message(origins[0] if len(origins) == 1 else None)
        payloads, folder = store.payloads, folder_of(message.id, "records")
        message = replace(
            message,
            records=records.height,
            size=int(records.estimated_size()),
            sha256=hash_of(passing.select(DIGEST, "verdict").rows()),
            rulings=(payloads.put_alone(folder, rulings),),
        )
        if records.height > FEW_RECORDS:
            stored = payloads.put_all(folder, records.iter_slices(batch_records(records.width)))
        else:
            stored = (payloads.put_alone(folder, records),)
        envelope = new_envelope(
            store, planner.route, first.program, message, first.shape, stored, LOCAL
        )
        envelope = replace(envelope, is_sealed=True)
        rules = {"rule_set": self._feed.rule_set, "rule_version": planner.rule_version}
        return envelope, self._row(envelope, "released records", notice_of(rulings)) | rules

    def _rulings_for(self, passing: pl.DataFrame, groups: Sequence[BoundRecords]) -> pl.DataFrame:
        """Number the records from 1, with their fixes and waivers, and let each of them pass."""
        in_force = stored_rulings.in_force(self._session, self._feed.name, passing[KEY].to_list())
        waivers = in_force.filter(stored_rulings.IS_WAIVER).join(
            passing.select(KEY, RECORD), on=KEY
        )
        admitted = passing.select(RECORD, kind=pl.lit(RulingKind.ADMITTED.value), name=pl.lit(""))
        parts = [*(group.rulings for group in groups), waivers.select(list(RULINGS)), admitted]
        numbers = passing.select(RECORD, new=pl.int_range(1, pl.len() + 1))
        rulings = pl.concat(parts, how="diagonal").join(numbers, on=RECORD)
        return rulings.with_columns(pl.col("new").alias(RECORD)).drop("new").sort(RECORD, "id")

    def _without_records(self) -> tuple[Envelope, dict[str, Any]]:
        """Make an entry that has no records, and the columns of the provider's latest message."""
        own = select(StoredMessage).filter_by(feed=self._feed.name, request_id=None)
        own = own.filter_by(revised_by=None)
        latest = self._session.exec(own.order_by(col(StoredMessage.sequence).desc()).limit(1)).one()
        envelope = replace(
            Envelope.from_json(latest.envelope),
            messages=(self._new_message(None),),
            records=(),
            engine=LOCAL,
            is_sealed=True,
        )
        rules = latest.model_dump(include={"rule_set", "rule_version"})
        return envelope, self._row(envelope, "removed records", []) | rules

    def _new_message(self, origin: str | None) -> EnvelopeMessage:
        author, feed, clock = self._author, self._feed, now()
        event = ProvenanceEvent(
            "correct",
            clock,
            organization=author.organization or feed.organization,
            application=author.title,
            destination=feed.destination,
            source=origin,
        )
        return EnvelopeMessage(new_id(), clock, 0, 0, hash_of([]), (event,), is_revision=True)

    def _row(self, envelope: Envelope, name: str, warnings: list[str]) -> dict[str, Any]:
        (inner,) = envelope.messages
        return {
            "sender": envelope.sender.application,
            "receiver": envelope.receiver.application,
            "feed": self._feed.name,
            "records": inner.records,
            "content_hash": inner.sha256,
            "accepted_at": inner.clock,
            "revised_by": self._author.title,
            "intake": {"input": name, "reading": {}, "warnings": warnings},
        }

    def _append(self, envelope: Envelope, row: dict[str, Any]) -> None:
        own_id, self._client_id = self._client_id or envelope.id, None
        facts = {"id": envelope.id, "client_id": own_id, "envelope": envelope.to_json().decode()}
        entry, deadline = {"accepted_at": now(), **row, **facts}, self._logs.next_deadline()
        log.append(self._session, self._feed.name, [entry], {"deadline": deadline})
        self.envelopes.append(envelope)
