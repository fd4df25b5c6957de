"""An erased record's key leaves the stored results, and stays only until its receiver drops it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import polars as pl
from sqlmodel import Session, col, func, select

from fcd.errors import FcdError
from fcd.scoring.rulings import NO_RULINGS
from fcd.tables.table import RECORD, Column, Shape
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, StoredMessage
from fcd_manager.history.checking.rescoring import Lot
from fcd_manager.history.receivers_table import HELD_AS, ReceiversTable, note_uncovered, stacked
from fcd_manager.history.storage import writer
from fcd_manager.history.tables import Ledger, State, Tombstone
from fcd_manager.results.changes import KEY_FRAMES, NO_KEYS, RECORD_KEY, Changes, keys_at
from fcd_manager.results.identity import FIRST_COPY, KEY, is_digest, key_columns, shared_key
from fcd_manager.retention.rewriting import Rewriter
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.payloads import Part

_DEALT_WITH = (DeliveryState.ACKNOWLEDGED.value, DeliveryState.REPLACED.value)


def take_out_keys(
    store: RecordStore, session: Session, feed: Feed, rewriter: Rewriter, keys: Collection[str]
) -> pl.DataFrame:
    """Take the record out of every list of keys, and return those that the receiver must drop.

    They are the ones that it holds, and those of earlier removals that it has yet to see.
    """
    table = ReceiversTable(store, session, feed)
    sent = pl.DataFrame({KEY: list(keys)}).select(FIRST_COPY)[KEY]
    own = table.revisions_of(keys).filter(FIRST_COPY.is_in(sent.implode()))
    given = table.keys_of(own.filter(state=State.PASSED.value))[RECORD_KEY]
    is_own = pl.col(RECORD_KEY).is_in([*sent, *given])
    owed = [table.keys_of(held := table.versions_in(own))]
    if held.height and owed[0].is_empty():
        owed[0] = _without_values(session, table, held)
    # The receiver may not have been told yet that the key is spelt otherwise.
    spelt_by = select(func.coalesce(Ledger.misspelt_by, Ledger.keyed_by))
    if plan := session.exec(spelt_by.where(Ledger.feed == feed.name)).first():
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
        changes = Changes.from_json(message.changes)
        unseen = Part(0) if state in _DEALT_WITH else changes.removed
        if (removed := keys_at(store.payloads, unseen)).height:
            owed.append(removed.filter(is_own))
        parts = {name: getattr(changes, name) for name in KEY_FRAMES}
        left = {
            name: rewriter.part(p, lambda frame: frame.filter(~is_own)) for name, p in parts.items()
        }
        message.changes = replace(changes, **left).to_json()  # type: ignore[arg-type]
    return stacked([owed[0], *filter(len, owed[1:])]).unique(maintain_order=True)


def _without_values(session: Session, table: ReceiversTable, held: pl.DataFrame) -> pl.DataFrame:
    """Spell the versions' keys for the receiver, although the file with their values is damaged."""
    plan = session.exec(select(Ledger.keyed_by).filter_by(feed=table.feed.name)).one()
    keys = [key for key in held[HELD_AS] if not is_digest(key)]
    terms = table.bench.program(plan, Shape()).key if plan and keys else []
    shape = Shape(tuple(Column(term.label, place) for place, term in enumerate(terms)))
    rows = [shared_key(key).split(" + ", len(terms) - 1) for key in keys]
    if not (plan and terms) or any(len(row) != len(terms) for row in rows):
        return NO_KEYS
    records = pl.DataFrame(rows, [column.key for column in shape.columns], orient="row")
    records = records.with_columns(pl.int_range(1, pl.len() + 1).alias(RECORD))
    with suppress(FcdError):  # a derived key cannot be given as a column
        program = table.bench.program(plan, shape)
        lot = Lot.of(program, shape, records, NO_RULINGS, table.bench.clock)
        received = table.as_received(lot, key_columns(program.plan, program.columns))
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
            changes = Changes.from_json(message.changes)
            message.changes = replace(changes, removed=Part(0)).to_json()
            own = session.get_one(Tombstone, (tombstone.feed, tombstone.token))
            own.removal = None if own.removal == message.id else own.removal
        store.blobs.discard(changes.blobs())
