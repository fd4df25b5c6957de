"""When the rules name another key, or a value map or a repair changes one, records follow it.

Or the provider could no longer replace or delete them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
from sqlmodel import Session, func, select

from fcd.errors import FcdError
from fcd.lexicon import value_map
from fcd.rules.model import Role
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.tables.table import Column, Shape
from fcd.values.text import name_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.checking import claims
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST, ReceiversTable, keys_not_among
from fcd_manager.history.recording import absences, parting
from fcd_manager.history.storage import (
    revisions,
    stored_cases,
    stored_records,
    stored_rulings,
    writer,
)
from fcd_manager.history.storage.log_entries import JudgedEnvelope
from fcd_manager.history.storage.revisions import IS_PASSED, IS_VANISHED, REVISION
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import Cause, FeedHistory
from fcd_manager.results.identity import (
    FIRST_COPY,
    KEY,
    is_keyed,
    key_columns,
    key_formats,
    key_sources,
    keys_in,
)
from fcd_manager.results.repairs import key_cleaning
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.columns import microseconds
from fcd_runtime.storage.database import Database

_NEW_KEY = "new key"
_IS_MOVING = pl.col(KEY) != pl.col(_NEW_KEY)


def had_key(store: RecordStore, session: Session, feed: str) -> bool:
    plan = writer.last_plan(session, feed)
    return plan is not None and is_keyed(store.plans.get(plan))


@dataclass(frozen=True)
class Respelling:
    """These passed versions have got new keys, and the receiver has them as the plan spelt them."""

    plan: str
    versions: pl.DataFrame

    def replaced_by(self, table: ReceiversTable, passed: pl.Series) -> pl.DataFrame:
        """Give the keys to drop when these records come, or the receiver would have them twice."""
        theirs = self.versions.filter(pl.col(_NEW_KEY).is_in(passed.implode())).drop(_NEW_KEY)
        if (old := table.keys_as_spelt_by(theirs, self.plan)).is_empty():
            return old
        held = table.keys_of(table.versions(None))
        return keys_not_among(old, held) if old.schema == held.schema else old.clear()


def follow_key(
    database: Database, store: RecordStore, history: HistoryWriter, judged: JudgedEnvelope
) -> Respelling | None:
    """Bring history under the key of the message that is about to be recorded."""
    envelope = judged.envelope
    with database.read() as session:
        last = writer.last_plan(session, history.feed)
    if last is None or last == envelope.plan:
        return None
    program = store.program_as_sent(envelope.plan, envelope.shape)
    with database.read() as session:
        has_other_terms, is_respelt = _changes(store, session, history.feed, last, program)
    if not (has_other_terms or is_respelt):
        return None
    with database.snapshot() as session:
        table = ReceiversTable(store, session, session.get_one(Feed, history.feed))
        known = table.revisions_of(None)
        current = table.versions_in(known).drop(HELD_AS)
        if not has_other_terms:
            held_back = revisions.latest(known).filter(~IS_PASSED, ~IS_VANISHED)
            current = pl.concat([current, held_back.with_columns(pl.lit(True).alias(IS_LATEST))])
        moving = _with_new_keys(table, current, envelope.plan)
        parted = moving.clear()
        # A snapshot says itself which records there are.
        if not (has_other_terms or judged.messages[0].is_snapshot):
            parted = _parted(table, known, current, moving, last, envelope.plan)
    at = microseconds(envelope.messages[0].clock)
    with database.write(durable=False) as session:
        history.advance(session)
        change = _KeyChange(session, history, known, moving, at)
        if has_other_terms:
            change.move()
        else:
            change.merge(current, parted)
        claims.hand_on(session, history.feed, dict(moving.filter(IS_LATEST)[KEY, _NEW_KEY].rows()))
        writer.doubt_claims(session, history.feed)
        writer.note(session, history.feed, keyed_by=envelope.plan)
        if is_respelt:
            earliest = func.coalesce(FeedHistory.misspelt_by, last)
            writer.note(session, history.feed, misspelt_by=earliest)
    return Respelling(last, moving.filter(IS_PASSED)) if is_respelt else None


def keying_plan(session: Session, feed: str) -> str | None:
    """Give the plan under which history has its keys, or with which it will begin."""
    return writer.last_plan(session, feed) or _first_plan(session, feed)


def may_respell(before: Plan, plan: Plan, columns: Sequence[Column]) -> bool:
    """Tell from the plans alone whether a message with these columns may change records' keys."""
    if not (is_keyed(before) and is_keyed(plan)):
        return False
    concepts = [column.concept for column in key_columns(plan, columns)]
    old, new = ((p.cleans, key_cleaning(p), _key_of(p, concepts)) for p in (before, plan))
    return old != new


def earlier_spelling(
    store: RecordStore, session: Session, feed: str, program: Program, shape: Shape
) -> Program | None:
    """Give the program that spells this one's keys as history still has them, if they differ."""
    last = keying_plan(session, feed)
    if last is None or last == store.plans.put(program.plan):
        return None
    if _changes(store, session, feed, last, program) == (False, True):
        with suppress(FcdError):  # the earlier rules may not fit these columns
            return store.program_as_sent(last, shape)
    return None


def _first_plan(session: Session, feed: str) -> str | None:
    """Give the plan with which history will begin."""
    first = session.exec(select(StoredMessage.envelope).filter_by(feed=feed, sequence=1)).first()
    return first and Envelope.from_json(first).plan


def _changes(
    store: RecordStore, session: Session, feed: str, last: str, program: Program
) -> tuple[bool, bool]:
    """Tell whether the key is made of other terms, and whether its values are spelt otherwise."""
    before, plan = store.plans.get(last), program.plan
    if not (is_keyed(before) and is_keyed(program.plan)):
        return False, False
    sources = key_sources(program)
    columns = [each for each in program.shape.columns if name_key(each.name) in sources]
    concepts = [each.concept for each in (*columns, *key_columns(program.plan, program.columns))]
    (rules, maps), (old_rules, old_maps) = (_key_of(p, concepts) for p in (program.plan, before))
    # Even where neither plan cleans, the key's checks decide whether a repaired key is given up.
    is_recleaned = before.cleans != plan.cleans or (
        key_cleaning(before) != key_cleaning(plan)
        and (plan.cleans or stored_records.has_cleaned(store, session, feed))
    )
    return rules != old_rules, maps != old_maps or is_recleaned


def _key_of(plan: Plan, concepts: list[str | None]) -> tuple[object, object]:
    """Give what the rules make a key of, and all that decides how its values are spelt."""
    party = next(p for p in plan.parties if p.rules.key and p.role is not Role.REQUESTER)
    rules = [name.text() for name in party.rules.key], party.rules.derive
    ends = (plan.lexicon_of(party), plan.receiver)
    maps = [value_map(plan.sender, end, concept) for concept in concepts for end in ends]
    return rules, (maps, plan.is_literal, list(filter(None, key_formats(plan))))


def _parted(
    table: ReceiversTable,
    known: pl.DataFrame,
    current: pl.DataFrame,
    moving: pl.DataFrame,
    last: str,
    plan: str,
) -> pl.DataFrame:
    """Give the versions that shared a record's key under the last plan, and get their own back."""

    def add_keys(versions: pl.DataFrame, name: str) -> pl.DataFrame:
        keys = _with_keys(table, versions.select(known.columns), last)
        return versions.join(keys.select(*REVISION, pl.col(_NEW_KEY).alias(name)), on=REVISION)

    covered = _with_keys(table, parting.covered_versions(table, known, current, add_keys), plan)
    staying = current.filter(IS_PASSED).join(moving, on=REVISION, how="anti").select(FIRST_COPY)
    taken = pl.concat([staying[KEY], moving.filter(IS_PASSED)[_NEW_KEY]]).implode()
    free = covered.filter(~pl.col(_NEW_KEY).is_in(taken))
    # No record stands under an empty key, so they count as moving wherever they arrive.
    free = free.with_columns(pl.lit("").alias(KEY), pl.lit(False).alias(IS_LATEST))
    return free.select(moving.columns)


def _with_new_keys(table: ReceiversTable, versions: pl.DataFrame, plan: str) -> pl.DataFrame:
    """Give the versions whose key changes."""
    return _with_keys(table, versions, plan).filter(pl.col(_NEW_KEY) != FIRST_COPY)


def _with_keys(table: ReceiversTable, versions: pl.DataFrame, plan: str) -> pl.DataFrame:
    """Add each version's key under the plan. It is that of the values without stewards' fixes."""
    found = [versions.clear().select(*REVISION, pl.lit("").alias(_NEW_KEY)).clear()]
    as_sent = versions.with_columns(fixes=pl.lit(None, pl.String))
    for bound in table.bind_versions(as_sent, lambda _: plan):
        keys = keys_in(bound.program, bound.ruled).alias(_NEW_KEY)
        found.append(bound.records.select(REVISION).hstack([keys]))
    return versions.join(pl.concat(found), on=REVISION)


@dataclass(frozen=True)
class _KeyChange:
    """A key change enters the revisions that bring the `moving` versions under their new keys."""

    session: Session
    history: HistoryWriter
    known: pl.DataFrame
    moving: pl.DataFrame
    at: int

    def move(self) -> None:
        """Give each a revision under its new key. An open case stays under the old one."""
        heads = self._leave()
        taken = heads.filter(~IS_VANISHED)
        free = self.moving.join(taken, left_on=_NEW_KEY, right_on=KEY, how="anti")
        self._arrive(heads, _newest(free))

    def merge(self, current: pl.DataFrame, parted: pl.DataFrame) -> None:
        """Make one record of all spellings of a key, with the newest version, case and rulings."""
        session, feed, moving = self.session, self.history.feed, self.moving
        staying = current.join(moving, on=REVISION, how="anti")
        staying = staying.with_columns(pl.col(KEY).alias(_NEW_KEY))
        # A version that stays would vanish with a newer one that moves, so it is entered again.
        is_left = pl.col(KEY).is_in(moving.filter(IS_LATEST)[KEY].implode())
        arriving = pl.concat([moving, parted])
        is_met = pl.col(_NEW_KEY).is_in(arriving[_NEW_KEY].implode())
        every = pl.concat([arriving, staying.filter(is_met | is_left)])
        newest = _newest(every)
        passed = _newest(every.filter(IS_PASSED)).filter(_IS_MOVING | is_left)
        is_covered = pl.col(_NEW_KEY).is_in(passed[_NEW_KEY].implode())
        held_back = newest.filter(~IS_PASSED, _IS_MOVING | is_covered)
        held_back = held_back.join(stored_cases.facts_of(session, feed), on=KEY, how="left")
        self._arrive(self._arrive(self._leave(), passed), held_back)
        heads = newest.filter(_IS_MOVING, IS_LATEST)
        stored_rulings.move(session, feed, dict(heads[KEY, _NEW_KEY].rows()))

    def _leave(self) -> pl.DataFrame:
        """End the versions under their old keys, and give every record's latest revision."""
        session, feed, known, moving = self.session, self.history.feed, self.known, self.moving
        vanished = writer.vanishings(moving.filter(IS_LATEST), self.at)
        vanished = vanished.with_columns(verdict=pl.lit(revisions.MOVED, pl.Int64))
        writer.enter(session, self.history, vanished, Cause.VANISHED)
        absences.forget(session, feed, vanished[KEY])
        stale = known.filter(IS_PASSED).join(moving.filter(~pl.col(IS_LATEST)), on=KEY, how="semi")
        revisions.retract(session, feed, stale)
        return revisions.latest(pl.concat([known, vanished.select(known.columns)]))

    def _arrive(self, heads: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
        """Enter the versions under their new keys, and give every record's latest revision."""
        moved = (
            versions.with_columns(pl.col(_NEW_KEY).alias(KEY))
            .join(heads.select(KEY, last="number", was="state"), on=KEY, how="left")
            .with_columns(number=pl.col("last").fill_null(0) + 1, at=pl.lit(self.at - 1, pl.Int64))
        )
        self.history.advance(self.session)
        writer.enter(self.session, self.history, moved, Cause.RECHECKED)
        return revisions.latest(pl.concat([heads, moved.select(heads.columns)]))


def _newest(versions: pl.DataFrame) -> pl.DataFrame:
    return versions.sort("block", "position").unique(_NEW_KEY, keep="last")
