"""The history that release 0.1.0 stored is brought up to today's meaning, once for each feed.

A migration cannot do this, since it needs the records' values and their rules.
"""

from itertools import chain

import polars as pl
from sqlalchemy import func, select
from sqlmodel import Session, col, update

from fcd.scoring.rulings import RulingKind
from fcd.tables.table import RECORD
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.retractions import retracted_by
from fcd_manager.history.storage import (
    log_entries,
    revisions,
    stored_records,
    stored_rulings,
    writer,
)
from fcd_manager.history.storage.revisions import REVISION
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import IN_FORCE, OPEN, Case, Cause, FeedHistory, Ruling, ValueBlock
from fcd_manager.results.identity import BY_DIGEST, DIGEST, KEY
from fcd_runtime.storage.bulk import among, insert_absent, read_frame, update_all
from fcd_runtime.storage.columns import microseconds, now
from fcd_runtime.storage.database import Database, changed


def finish_upgrade(database: Database, store: RecordStore, name: str) -> None:
    due = select(col(FeedHistory.feed)).filter_by(feed=name, needs_upgrade=True)
    with database.read() as session:
        if session.scalar(due) is None:
            return
    with database.write() as session:
        writer.take_turn(session, name)
        if session.scalar(due) is not None:
            feed = session.get_one(Feed, name)
            _name_decisions(session, name)
            _bind_waivers(ReceiversTable(store, session, feed), session)
            _end_outgrown_waivers(store, session, name)
            _retract(store, session, feed)
            _merge_keyless(store, session, name)
            writer.note(session, name, needs_upgrade=False)


def _name_decisions(session: Session, feed: str) -> None:
    """Give one decision's id to the rulings that were made at one moment."""
    moments = select(col(Ruling.made_at), func.min(Ruling.id)).filter_by(feed=feed, decision=None)
    for at, first in session.execute(moments.group_by(col(Ruling.made_at))).all():
        theirs = update(Ruling).filter_by(feed=feed, made_at=at, decision=None)
        changed(session, theirs.values(decision=first))


def _bind_waivers(table: ReceiversTable, session: Session) -> None:
    """Give each waiver the digest of the values that it was made for."""
    untied = stored_rulings.in_force(session, table.feed.name).filter(stored_rulings.IS_WAIVER)
    known = revisions.of_keys(session, table.feed.name, set(untied[KEY]))
    earlier = known.join(untied.select(KEY, "id", "made_at"), on=KEY)
    by_then = earlier.filter(pl.col("at") <= pl.col("made_at"))
    chosen = by_then.sort("number").unique("id", keep="last")
    versions = chosen.unique(REVISION).select(list(revisions.SCHEMA))
    waivers = chosen.select("id", *REVISION).join(untied.select("id", "name"), on="id")
    for bound in table.bind_versions(versions, lambda stored: stored.plan):
        terms = {c.id: stored_rulings.terms_text(c, bound.program) for c in bound.program.checks}
        own = waivers.join(bound.records.select(RECORD, *REVISION), on=REVISION)
        own = own.filter(pl.col("name").is_in(list(terms)))
        own = own.with_columns(value=pl.col("name").replace_strict(terms, return_dtype=pl.String))
        beside = stored_rulings.beside_values(own, bound.ruled, bound.shape)
        if rows := beside.select("id", "value", sent=stored_rulings.FOUND).to_dicts():
            update_all(session, Ruling, rows, {})


def _end_outgrown_waivers(store: RecordStore, session: Session, feed: str) -> None:
    """Make each waiver due that has let other values pass, so that its record is checked again."""
    rulings = stored_rulings.in_force(session, feed)
    if not (keys := rulings.filter(stored_rulings.IS_WAIVER)[KEY].to_list()):
        return
    coming = log_entries.messages_in(session, log_entries.unrecorded(session, feed))
    current = stored_records.current_values(store, session, feed, keys)
    for stored in chain(current, log_entries.records_in(store, coming, keys)):
        met = stored_rulings.meeting(rulings, stored.records, stored.shape)
        outgrown = met.filter(stored_rulings.IS_WAIVER, ~pl.col("holds"))["id"].to_list()
        theirs = update(Ruling).where(among(session, Ruling.id, outgrown))
        changed(session, theirs.values(until=microseconds(now())))


def _merge_keyless(store: RecordStore, session: Session, feed: str) -> None:
    """Put records that were known as `MESSAGE:NUMBER` under their digests, equal ones together."""
    old = stored_records.keyless_heads(store, session, feed)
    if (old := old.filter(~pl.col(KEY).str.starts_with("~"))).is_empty():
        return
    copy = pl.int_range(1, pl.len() + 1).over(DIGEST, pl.col(KEY).str.head(32))
    copy_mark = pl.when(copy > 1).then(pl.format(" ~{}", copy))
    new_key = pl.concat_str(BY_DIGEST, copy_mark, ignore_nulls=True)
    is_decided = pl.col(KEY).is_in(stored_rulings.in_force(session, feed)[KEY].implode())
    named = old.sort("block", "position").with_columns(new=new_key, is_decided=is_decided)
    kept = named.sort("is_decided", "at").unique("new", keep="last")
    new_keys, history = dict(kept.select(KEY, "new").iter_rows()), HistoryWriter(session, feed)
    cases = session.scalars(select(Case).filter_by(feed=feed, closed_in=OPEN)).all()
    moved = [
        c.model_dump() | {KEY: new_keys[c.key], "revision": 1} for c in cases if c.key in new_keys
    ]
    insert_absent(session, Case, moved)
    stored_rulings.move(session, feed, new_keys)
    renamed = kept.with_columns(pl.col("new").alias(KEY), number=pl.lit(1, pl.Int64))
    revisions.append(session, feed, history.advance(session), renamed)
    history.advance(session)
    writer.enter(session, history, writer.vanishings(old, microseconds(now())), Cause.VANISHED)


def _retract(store: RecordStore, session: Session, feed: Feed) -> None:
    """Retract the passed revisions that decisions have taken back."""
    query = stored_rulings.RULINGS.add_columns(col(Ruling.ended_at)).filter_by(feed=feed.name)
    rulings = read_frame(session, query, pl.Schema({**stored_rulings.SCHEMA, "at": pl.Int64()}))
    known = revisions.of_keys(session, feed.name, set(rulings[KEY]))
    sent = select(col(ValueBlock.number)).filter_by(feed=feed.name, cause=Cause.SENT.value)
    blocks = pl.Series(session.scalars(sent).all(), dtype=pl.Int64)
    # A fix that a provider's new value has ended took nothing back.
    by_provider = known.filter(pl.col("block").is_in(blocks.implode()))
    ended = rulings.filter(pl.col("at") != IN_FORCE).join(by_provider, on=[KEY, "at"], how="anti")
    discards = rulings.filter(kind=RulingKind.DISCARD.value)
    frames = (each.drop("at") for each in (ended, discards, rulings.filter(at=IN_FORCE)))
    found = retracted_by(ReceiversTable(store, session, feed), *frames)
    revisions.retract(
        session, feed.name, found.join(revisions.latest(known), on=REVISION, how="anti")
    )
