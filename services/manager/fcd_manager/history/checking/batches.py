"""A record that has failed is checked again against the batch in which it failed.

Alone, or among the other failed ones, a duplicate or an outlier would pass.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import FcdError, InputError
from fcd.tables.table import RECORD, Table
from fcd_manager.feeds.planning import BoundPlan
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer, clashes_among
from fcd_manager.history.storage import stored_records, stored_rulings, writer
from fcd_manager.history.storage.key_hashes import Handles
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.history.tables import Case, unlisted
from fcd_manager.results.identity import DIGEST, KEY, SHARED_KEY, is_keyed
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among, read_frame

_CASES = pl.Schema({KEY: pl.String, DIGEST: pl.Int64, "batch": pl.String, "among": pl.Int64})


def clashes_in_batch(
    store: RecordStore,
    session: Session,
    rescorer: Rescorer,
    all_bound: Sequence[BoundRecords],
    batch: str,
    *,
    is_sent: bool = False,
) -> pl.DataFrame:
    """Compare the records with the rest of their batch, as that stands today.

    Records that the provider sends take the places of all the copies under their keys.
    """
    feed = rescorer.feed.name
    subjects = pl.concat(bound.records.select(KEY, DIGEST) for bound in all_bound)
    rulings = stored_rulings.in_force(session, feed)
    others = others_in(store, session, session.get_one(StoredMessage, batch), subjects)
    if is_sent and is_keyed(all_bound[0].program.plan):
        is_other = ~SHARED_KEY.is_in(subjects.select(SHARED_KEY).to_series().implode())
        others = (replace(each, records=each.records.filter(is_other)) for each in others)
    witnesses = (rescorer.bind(each, rulings) for each in others if each.records.height)
    beaten, handles = _failing_keys(session, feed), Handles(session, feed)
    clashes = clashes_among(all_bound, witnesses, beaten, handles)
    return clashes.with_columns(id=pl.lit(batch))


def others_in(
    store: RecordStore, session: Session, batch: StoredMessage, subjects: pl.DataFrame
) -> Iterator[StoredRecords]:
    """Give the records of a batch as they stand today, apart from the subjects."""
    envelope = Envelope.from_json(batch.envelope)
    if not is_keyed(store.plans.get(envelope.plan)):
        yield from _without(list(stored_records.records_of(store, envelope)), subjects)
        return
    keys = None  # a snapshot is all the feed's records; they also stand in for an expired batch
    if not (batch.is_snapshot or batch.is_expired):
        keys = _keys_today(store, session, batch.feed, envelope)
    revisions = stored_records.current(session, batch.feed, keys).join(subjects, on=KEY, how="anti")
    yield from stored_records.values_of(store, session, batch.feed, revisions)


def _keys_today(store: RecordStore, session: Session, feed: str, envelope: Envelope) -> list[str]:
    """Give a message's keys as they were spelt then, and as history spells them by now."""
    keys = stored_records.names_in(store, envelope)[KEY].to_list()
    last = writer.last_plan(session, feed) or envelope.plan
    if last != envelope.plan and any(store.plans.get(p).cleans for p in (last, envelope.plan)):
        with suppress(FcdError):  # the later rules may not fit these columns
            program = store.program_as_sent(last, envelope.shape)
            keys += stored_records.names_in(store, envelope, program)[KEY].to_list()
    return keys


def _without(batches: Sequence[StoredRecords], subjects: pl.DataFrame) -> Iterator[StoredRecords]:
    """Leave out the subjects. Without a key, a record stands for one with the same values."""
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


@dataclass(frozen=True)
class ArrivingMessage:
    """An arriving message is one not yet accepted, as the checks against history know it."""

    id: str
    feed: Feed
    table: Table
    records: int
    clock: datetime
    is_snapshot: bool
    is_answer: bool
    deleted: Sequence[str]

    @property
    def is_part(self) -> bool:
        """Tell whether it is a delta on a feed of snapshots."""
        return self.feed.is_snapshot and not (self.is_snapshot or self.is_answer)


def refuse_if_keyless(message: ArrivingMessage, bound: BoundPlan) -> None:
    """Refuse a snapshot without the key's columns: a stray file would make every record vanish."""
    program = bound.program
    absent = [term.label for term in program.key if term.is_absent]
    if message.records and is_keyed(program.plan) and len(absent) == len(program.key):
        cause = f"a snapshot of '{message.feed.name}' needs its key, and '{absent[0]}' is no column"
        raise InputError(cause)


def sent_again(
    session: Session, message: ArrivingMessage, names: pl.DataFrame, same: str
) -> dict[str, pl.Expr]:
    """Find, by batch, the records that failed a comparison there and now come without most of it.

    Without a key, one that is nearly as large and holds other records too is the next whole file.
    """
    query = select(Case.key, Case.digest, Case.batch, Case.compared_among)
    query = query.filter_by(feed=message.feed.name).where(
        col(Case.compared_among) > message.records,
        among(session, getattr(Case, same), names[same].to_list()),
    )
    cases = read_frame(session, query, _CASES).select(same, "batch", "among")
    again = names.join(cases.sort("among").unique(same, keep="last"), on=same)
    if same == DIGEST and again.height < names.height:
        again = again.filter(pl.col("among") >= 2 * message.records)
    return {
        batch: pl.col(RECORD).is_in(resent[RECORD].implode())
        for (batch,), resent in again.group_by("batch")
    }
