"""Checks records against the batch in which they first failed.

Alone, or among the other failed ones, a duplicate or an outlier would pass.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
from sqlmodel import Session, col, select

from fcd.tables.table import RECORD
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking.rescoring import Lot, Rescorer, clashes_among
from fcd_manager.history.storage import stored_records, stored_rulings
from fcd_manager.history.storage.handles import Handles
from fcd_manager.history.storage.stored_records import Stored
from fcd_manager.history.tables import Case, unlisted
from fcd_manager.results.identity import DIGEST, KEY, SHARED_KEY, is_keyed
from fcd_runtime.bus.envelope import Envelope


def clashes_in_batch(
    store: RecordStore,
    session: Session,
    bench: Rescorer,
    lots: Sequence[Lot],
    batch: str,
    *,
    is_sent: bool = False,
) -> pl.DataFrame:
    """The lots' records take their own places in the batch. The others are as they stand today.

    Records that the provider sends take the places of all the copies under their keys.
    """
    feed = bench.planner.route.feed.name
    subjects = pl.concat(lot.records.select(KEY, DIGEST) for lot in lots)
    rulings = stored_rulings.in_force(session, feed)
    others = _others_in(store, session, session.get_one(StoredMessage, batch), subjects)
    if is_sent and is_keyed(lots[0].program.plan):
        is_other = ~SHARED_KEY.is_in(subjects.select(SHARED_KEY).to_series().implode())
        others = (replace(each, records=each.records.filter(is_other)) for each in others)
    witnesses = (bench.lot(stored, rulings) for stored in others if stored.records.height)
    clashes = clashes_among(
        lots, witnesses, _failing_keys(session, feed), Handles(session, feed).of
    )
    return clashes.with_columns(id=pl.lit(batch))


def _others_in(
    store: RecordStore, session: Session, batch: StoredMessage, subjects: pl.DataFrame
) -> Iterator[Stored]:
    envelope = Envelope.from_json(batch.envelope)
    if not is_keyed(store.plans.get(envelope.plan)):
        yield from _without(list(stored_records.records_of(store, envelope)), subjects)
        return
    keys = None  # a snapshot is all the feed's records; they also stand in for an expired batch
    if not (batch.is_snapshot or batch.is_expired):
        keys = stored_records.names_in(store, envelope)[KEY].to_list()
    revisions = stored_records.current(session, batch.feed, keys).join(subjects, on=KEY, how="anti")
    yield from stored_records.values_of(store, session, batch.feed, revisions)


def _without(batches: Sequence[Stored], subjects: pl.DataFrame) -> Iterator[Stored]:
    """Without a key, a record stands for one with the same values."""
    if not batches:
        return
    nth = pl.int_range(pl.len()).over(DIGEST).alias("nth")
    names = pl.concat(each.records.select(RECORD, DIGEST) for each in batches).with_columns(nth)
    others = names.join(subjects.with_columns(nth), on=[DIGEST, "nth"], how="anti")
    for stored in batches:
        kept = stored.records.join(others, on=RECORD, how="semi", maintain_order="left")
        yield replace(stored, records=kept)


def _failing_keys(session: Session, feed: str) -> dict[str, pl.Series]:
    compared = select(Case.key, Case.checks).filter_by(feed=feed)
    keys: dict[str, list[str]] = defaultdict(list)
    for key, checks in session.exec(compared.where(col(Case.compared_among).is_not(None))):
        for check in unlisted(checks):
            keys[check].append(key)
    return {check: pl.Series(failing) for check, failing in keys.items()}
