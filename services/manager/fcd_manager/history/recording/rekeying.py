"""When the rules name another key, or a value map changes one, delivered records follow it.

Or the provider could no longer replace or delete them.
"""

from contextlib import suppress

import polars as pl
from sqlmodel import Session, func, select, update

from fcd.errors import FcdError
from fcd.lexicon import value_map
from fcd.rules.model import Role
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST, REVISION, ReceiversTable
from fcd_manager.history.recording import absences
from fcd_manager.history.storage import revisions, stored_cases, stored_rulings, writer
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import Cause, FeedHistory, RecordState, Retraction
from fcd_manager.results.identity import (
    FIRST_COPY,
    KEY,
    is_keyed,
    key_columns,
    key_formats,
    key_sources,
    keys_in,
)
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import insert_absent
from fcd_runtime.storage.columns import microseconds
from fcd_runtime.storage.database import Database, changed

_NEW_KEY = "new key"
_IS_MOVING = pl.col(KEY) != pl.col(_NEW_KEY)
_IS_PASSED = pl.col("state") == RecordState.PASSED.value
_IS_VANISHED = pl.col("state") == RecordState.VANISHED.value


def had_key(store: RecordStore, session: Session, feed: str) -> bool:
    plan = _last_plan(session, feed)
    return plan is not None and is_keyed(store.plans.get(plan))


def note_plan(session: Session, feed: str, plan: str) -> None:
    changed(session, update(FeedHistory).filter_by(feed=feed).values(keyed_by=plan))


def follow_key(
    database: Database, store: RecordStore, history: HistoryWriter, envelope: Envelope
) -> None:
    """Bring history under the key of the message that is about to be recorded."""
    with database.read() as session:
        last = _last_plan(session, history.feed)
    if last is None or last == envelope.plan:
        return
    program = store.program_as_sent(envelope.plan, envelope.shape)
    has_other_terms, is_respelt = _changes(store.plans.get(last), program)
    if not (has_other_terms or is_respelt):
        return
    with database.snapshot() as session:
        table = ReceiversTable(store, session, session.get_one(Feed, history.feed))
        known = table.revisions_of(None)
        current = table.versions_in(known).drop(HELD_AS)
        if not has_other_terms:
            held_back = revisions.latest(known).filter(~_IS_PASSED, ~_IS_VANISHED)
            current = pl.concat([current, held_back.with_columns(pl.lit(True).alias(IS_LATEST))])
        moving = _with_new_keys(table, current, envelope.plan)
    at = microseconds(envelope.messages[0].clock)
    with database.write(durable=False) as session:
        history.advance(session)
        if has_other_terms:
            _move(session, history, known, moving, at)
        else:
            _merge(session, history, known, current, moving, at)
        writer.doubt_claims(session, history.feed)
        note_plan(session, history.feed, envelope.plan)
        if is_respelt:
            earliest = func.coalesce(FeedHistory.misspelt_by, last)
            changed(
                session,
                update(FeedHistory).filter_by(feed=history.feed).values(misspelt_by=earliest),
            )


def earlier_spelling(
    store: RecordStore, session: Session, feed: str, program: Program
) -> Program | None:
    """Give the program that spells this one's keys as history still has them, if they differ."""
    last, plans = _last_plan(session, feed), store.plans
    if last is None or last == plans.put(program.plan):
        return None
    if _changes(plans.get(last), program) == (False, True):
        with suppress(FcdError):  # the earlier rules may not fit these columns
            return store.program_as_sent(last, program.shape)
    return None


def _changes(before: Plan, program: Program) -> tuple[bool, bool]:
    """Tell whether the key is made of other terms, and whether its values are spelt otherwise."""
    if not (is_keyed(before) and is_keyed(program.plan)):
        return False, False
    sources = key_sources(program)
    columns = [each for each in program.shape.columns if name_key(each.name) in sources]
    concepts = [each.concept for each in (*columns, *key_columns(program.plan, program.columns))]
    (rules, maps), (old_rules, old_maps) = (_key_of(p, concepts) for p in (program.plan, before))
    return rules != old_rules, maps != old_maps


def _last_plan(session: Session, feed: str) -> str | None:
    return session.exec(select(FeedHistory.keyed_by).filter_by(feed=feed)).first()


def _key_of(plan: Plan, concepts: list[str | None]) -> tuple[object, object]:
    """Give what the rules make a key of, and all that decides how its values are spelt."""
    party = next(p for p in plan.parties if p.rules.key and p.role is not Role.REQUESTER)
    rules = [name.text() for name in party.rules.key], party.rules.derive
    ends = (plan.lexicon_of(party), plan.receiver)
    maps = [value_map(plan.sender, end, concept) for concept in concepts for end in ends]
    return rules, (maps, plan.is_literal, list(filter(None, key_formats(plan))))


def _with_new_keys(table: ReceiversTable, versions: pl.DataFrame, plan: str) -> pl.DataFrame:
    """Give the versions whose key changes. It is that of the values as sent."""
    found = [versions.clear().select(*REVISION, pl.lit("").alias(_NEW_KEY)).clear()]
    for bound in table.bind_versions(
        versions.with_columns(fixes=pl.lit(None, pl.String)), lambda _: plan
    ):
        keys = keys_in(bound.program, bound.ruled).alias(_NEW_KEY)
        found.append(bound.records.select(REVISION).hstack([keys]))
    return versions.join(pl.concat(found), on=REVISION).filter(pl.col(_NEW_KEY) != FIRST_COPY)


def _move(
    session: Session, history: HistoryWriter, known: pl.DataFrame, moving: pl.DataFrame, at: int
) -> None:
    """Each gets a revision under its new key. An open case stays under the old one."""
    heads = _leave(session, history, known, moving, at)
    free = moving.join(heads.filter(~_IS_VANISHED), left_on=_NEW_KEY, right_on=KEY, how="anti")
    _arrive(session, history, heads, _newest(free), at)


def _merge(
    session: Session,
    history: HistoryWriter,
    known: pl.DataFrame,
    current: pl.DataFrame,
    moving: pl.DataFrame,
    at: int,
) -> None:
    """All spellings of a key become one record, with the newest version, case and rulings."""
    staying = current.join(moving, on=KEY, how="anti").with_columns(pl.col(KEY).alias(_NEW_KEY))
    every = pl.concat([moving, staying.join(moving, on=_NEW_KEY, how="semi")])
    newest, passed = _newest(every), _newest(every.filter(_IS_PASSED)).filter(_IS_MOVING)
    is_covered = pl.col(_NEW_KEY).is_in(passed[_NEW_KEY].implode())
    held_back = newest.filter(~_IS_PASSED, _IS_MOVING | is_covered)
    held_back = held_back.join(stored_cases.facts_of(session, history.feed), on=KEY, how="left")
    heads = _arrive(session, history, _leave(session, history, known, moving, at), passed, at)
    _arrive(session, history, heads, held_back, at)
    stored_rulings.move(
        session, history.feed, dict(newest.filter(_IS_MOVING)[KEY, _NEW_KEY].iter_rows())
    )


def _newest(versions: pl.DataFrame) -> pl.DataFrame:
    return versions.sort("sheet", "position").unique(_NEW_KEY, keep="last")


def _leave(
    session: Session, history: HistoryWriter, known: pl.DataFrame, moving: pl.DataFrame, at: int
) -> pl.DataFrame:
    """End the versions under their old keys, and give every record's latest revision."""
    vanished = writer.vanishings(moving.filter(IS_LATEST), at)
    writer.enter(session, history, vanished, Cause.VANISHED)
    absences.forget(session, history.feed, vanished[KEY])
    stale = known.filter(_IS_PASSED).join(moving.filter(~pl.col(IS_LATEST)), on=KEY, how="semi")
    insert_absent(
        session, Retraction, stale.select(*REVISION, feed=pl.lit(history.feed)).to_dicts()
    )
    return revisions.latest(pl.concat([known, vanished.select(known.columns)]))


def _arrive(
    session: Session, history: HistoryWriter, heads: pl.DataFrame, moving: pl.DataFrame, at: int
) -> pl.DataFrame:
    """Enter the versions under their new keys, and give every record's latest revision."""
    moved = (
        moving.with_columns(pl.col(_NEW_KEY).alias(KEY))
        .join(heads.select(KEY, last="number", was="state"), on=KEY, how="left")
        .with_columns(number=pl.col("last").fill_null(0) + 1, at=pl.lit(at - 1, pl.Int64))
    )
    history.advance(session)
    writer.enter(session, history, moved, Cause.RECHECKED)
    return revisions.latest(pl.concat([heads, moved.select(heads.columns)]))
