"""An erased record leaves the messages that a feed keeps: its values, and its key.

The key stays in one removal, until the receiver has acknowledged that it must drop the record.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl
from sqlmodel import Session, col, func, select

from fcd.errors import FcdError
from fcd.scoring.rulings import NO_RULINGS, RulingKind
from fcd.tables.table import RECORD, ROW, TIDY, Column, Shape
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, StoredMessage
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable, note_uncovered, stacked
from fcd_manager.history.storage import writer
from fcd_manager.history.storage.revisions import IS_PASSED
from fcd_manager.history.tables import FeedHistory, Tombstone
from fcd_manager.results.changes import KEY_FRAMES, NO_KEYS, RECORD_KEY, TableChanges, keys_at
from fcd_manager.results.identity import FIRST_COPY, KEY, is_digest, key_columns, shared_key
from fcd_manager.results.stored_results import StoredResult
from fcd_manager.retention.rewriting import Rewriter
from fcd_manager.retention.traces import Traces
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.earlier_findings import clashes_as_data
from fcd_runtime.storage.payloads import Part, Payload

_NOTICE = "a record has been erased from this result; the counts still include it"


def redact(rewriter: Rewriter, message: StoredMessage, traces: Traces) -> None:
    """Rewrite a message. As sent, the record leaves an empty row, as rows count by place."""
    numbers, envelope = traces.numbers[message.id], Envelope.from_json(message.envelope)
    is_other = ~pl.col(RECORD).is_in(list(numbers))

    records = tuple(_emptied(rewriter, envelope.records, numbers))
    (carried,) = envelope.messages
    rulings = rewriter.payload(
        carried.rulings, lambda each: _without_quoted_clashes(each.filter(is_other), traces)
    )
    carried = replace(carried, rulings=rulings)
    envelope = replace(envelope, records=records, messages=(carried,))
    message.envelope = envelope.to_json().decode()
    warnings = [each for each in message.intake["warnings"] if each != _NOTICE]
    message.intake = {**message.intake, "warnings": [*warnings, _NOTICE]}
    if message.result is None:
        return
    result = StoredResult.from_json(message.result)
    result = rewriter.findings(result, lambda found: traces.without_quotes(found.filter(is_other)))
    records = rewriter.payload(result.records, lambda judged: judged.filter(is_other))
    message.result = replace(result, records=records).to_json()


def _emptied(rewriter: Rewriter, payload: Payload, numbers: Collection[int]) -> Iterator[Part]:
    offsets = accumulate((part.rows for part in payload), initial=0)
    for part, offset in zip(payload, offsets, strict=False):
        rows = [number - offset - 1 for number in numbers if 0 < number - offset <= part.rows]
        yield rewriter.part(part, partial(_with_empty_rows, rows)) if rows else part


def _with_empty_rows(rows: list[int], records: pl.DataFrame) -> pl.DataFrame:
    # They are gathered anew: a list that is only marked as null would keep its texts.
    place = pl.int_range(pl.len())
    kept = pl.when(~place.is_in(rows)).then(place)
    return records.with_columns(pl.exclude(RECORD, ROW, TIDY).gather(kept))


def _without_quoted_clashes(rulings: pl.DataFrame, traces: Traces) -> pl.DataFrame:
    rulings, is_clash = clashes_as_data(rulings), pl.col("kind") == RulingKind.CLASH.value
    clashes = traces.without_quotes(rulings.filter(is_clash), "value")
    return pl.concat([rulings.filter(~is_clash), clashes], how="vertical_relaxed")


_DEALT_WITH = (DeliveryState.ACKNOWLEDGED.value, DeliveryState.REPLACED.value)


def take_out_keys(session: Session, rewriter: Rewriter, traces: Traces) -> pl.DataFrame:
    """Take the record out of every list of keys, and return those that the receiver must drop.

    They are the ones that it holds, and those of earlier removals that it has yet to see.
    """
    store, feed, keys = traces.store, traces.feed, {traces.key, *traces.keys}
    table = ReceiversTable(store, session, feed)
    sent = pl.DataFrame({KEY: list(keys)}).select(FIRST_COPY)[KEY]
    own = table.revisions_of(keys).filter(FIRST_COPY.is_in(sent.implode()))
    given = table.keys_of(own.filter(IS_PASSED))[RECORD_KEY]
    is_own = pl.col(RECORD_KEY).is_in([*sent, *given])
    owed = [table.keys_of(held := table.versions_in(own))]
    if held.height and owed[0].is_empty():
        owed[0] = _without_values(table, held)
    # The receiver may not have been told yet that the key is spelt otherwise.
    spelt_by = select(func.coalesce(FeedHistory.misspelt_by, FeedHistory.keyed_by))
    if plan := session.exec(spelt_by.where(FeedHistory.feed == feed.name)).first():
        owed.append(table.outdated_keys(own, plan))
    note_uncovered(session, feed.name, table.uncovered_by(held))
    removals = select(Tombstone.removal).where(col(Tombstone.removal).is_not(None))
    changing = (
        select(StoredMessage, Delivery.state)
        .outerjoin(Delivery, col(Delivery.id) == StoredMessage.id)
        .where(StoredMessage.feed == feed.name, col(StoredMessage.changes).is_not(None))
        .where(col(StoredMessage.id).not_in(removals))
    )
    for message, state in session.exec(changing).all():
        changes = TableChanges.from_json(message.changes)
        unseen = Part(0) if state in _DEALT_WITH else changes.removed
        if (removed := keys_at(store.payloads, unseen)).height:
            owed.append(removed.filter(is_own))
        parts = {name: getattr(changes, name) for name in KEY_FRAMES}
        left = {n: rewriter.part(p, lambda rows: rows.filter(~is_own)) for n, p in parts.items()}
        message.changes = replace(changes, **left).to_json()  # type: ignore[arg-type]
    return stacked([owed[0], *filter(len, owed[1:])]).unique(maintain_order=True)


def _without_values(table: ReceiversTable, held: pl.DataFrame) -> pl.DataFrame:
    """Spell the versions' keys for the receiver, although the file with their values is damaged."""
    plan = writer.last_plan(table.session, table.feed.name)
    keys = [key for key in held[HELD_AS] if not is_digest(key)]
    terms = table.rescorer.program(plan, Shape()).key if plan and keys else []
    shape = Shape(tuple(Column(term.label, place) for place, term in enumerate(terms)))
    rows = [shared_key(key).split(" + ", len(terms) - 1) for key in keys]
    if not (plan and terms) or any(len(row) != len(terms) for row in rows):
        return NO_KEYS
    records = pl.DataFrame(rows, [column.key for column in shape.columns], orient="row")
    records = records.with_columns(pl.int_range(1, pl.len() + 1).alias(RECORD))
    with suppress(FcdError):  # a derived key cannot be given as a column
        program = table.rescorer.program(plan, shape)
        bound = BoundRecords.of(program, shape, records, NO_RULINGS, table.rescorer.clock)
        received = table.as_received(bound, key_columns(program.plan, program.columns))
        return received.hstack([pl.Series(RECORD_KEY, keys)])
    return NO_KEYS


def forget_acknowledged(database: Database, store: RecordStore) -> None:
    """Remove the keys of erased records whose receivers have dropped them."""
    seen = select(Tombstone).join(Delivery, col(Delivery.id) == Tombstone.removal)
    with database.read() as session:
        tombstones = session.exec(seen.where(col(Delivery.state) + "" == _DEALT_WITH[0])).all()
    for tombstone in tombstones:
        with database.write() as session:
            writer.take_turn(session, tombstone.feed)
            message = session.get_one(StoredMessage, tombstone.removal)
            changes = TableChanges.from_json(message.changes)
            message.changes = replace(changes, removed=Part(0)).to_json()
            own = session.get_one(Tombstone, (tombstone.feed, tombstone.token))
            own.removal = None if own.removal == message.id else own.removal
        store.blobs.discard(changes.blobs())
