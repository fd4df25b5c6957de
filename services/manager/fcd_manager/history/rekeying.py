"""When the rules name another key, or a value map changes one, delivered records follow it.

Or the provider could no longer replace or delete them.
"""

import polars as pl
from sqlmodel import Session, func, select, update

from fcd.bus.envelope import Envelope
from fcd.lexicon import value_map
from fcd.rules.model import Role
from fcd.scoring.plan import Plan
from fcd.storage.bulk import insert_absent
from fcd.storage.columns import microseconds
from fcd.storage.database import changed
from fcd.values.text import name_key
from fcd_manager.context import Context
from fcd_manager.history import absences, ledger, revisions
from fcd_manager.history.identity import (
    FIRST_COPY,
    KEY,
    is_keyed,
    key_columns,
    key_formats,
    key_sources,
    keys_in,
)
from fcd_manager.history.ledger import Pen
from fcd_manager.history.receivers_table import IS_LATEST, REVISION, ReceiversTable
from fcd_manager.history.tables import Cause, Ledger, Retraction, State
from fcd_manager.tables import Feed

_NEW_KEY = "new key"


def had_key(context: Context, session: Session, feed: str) -> bool:
    plan = _last_plan(session, feed)
    return plan is not None and is_keyed(context.workshop.plans.get(plan))


def note_plan(session: Session, feed: str, plan: str) -> None:
    changed(session, update(Ledger).filter_by(feed=feed).values(keyed_by=plan))


def follow_key(context: Context, pen: Pen, envelope: Envelope) -> None:
    """Bring history under the key of the message that is about to be recorded."""
    with context.database.read() as session:
        last = _last_plan(session, pen.feed)
    if last is None or last == envelope.plan:
        return
    program, before = (
        context.program(envelope.plan, envelope.shape),
        context.workshop.plans.get(last),
    )
    if not (is_keyed(before) and is_keyed(program.plan)):
        return
    sources = key_sources(program)
    columns = [each for each in program.shape.columns if name_key(each.name) in sources]
    concepts = [each.concept for each in (*columns, *key_columns(program.plan, program.columns))]
    (rules, maps), (old_rules, old_maps) = (_key_of(p, concepts) for p in (program.plan, before))
    if (rules, maps) == (old_rules, old_maps):
        return
    with context.database.snapshot() as session:
        table = ReceiversTable(context, session, session.get_one(Feed, pen.feed))
        known = table.revisions_of(None)
        moving = _with_new_keys(table, table.versions_in(known), envelope.plan)
    with context.database.write(durable=False) as session:
        pen.advance(session)
        _move(session, pen, known, moving, microseconds(envelope.messages[0].clock))
        note_plan(session, pen.feed, envelope.plan)
        if maps != old_maps:
            earliest = func.coalesce(Ledger.misspelt_by, last)
            changed(session, update(Ledger).filter_by(feed=pen.feed).values(misspelt_by=earliest))


def _last_plan(session: Session, feed: str) -> str | None:
    return session.exec(select(Ledger.keyed_by).filter_by(feed=feed)).first()


def _key_of(plan: Plan, concepts: list[str | None]) -> tuple[object, object]:
    """Give what the rules make a key of, and all that decides how its values are spelt."""
    party = next(p for p in plan.parties if p.rules.key and p.role is not Role.REQUESTER)
    rules = [name.text() for name in party.rules.key], party.rules.derive
    ends = (plan.lexicon_of(party), plan.receiver)
    maps = [value_map(plan.sender, end, concept) for concept in concepts for end in ends]
    return rules, (maps, plan.is_literal, list(filter(None, key_formats(plan))))


def _with_new_keys(table: ReceiversTable, versions: pl.DataFrame, plan: str) -> pl.DataFrame:
    """Give the versions whose key changes, oldest first. It is that of the values as sent."""
    found = [versions.clear().select(*REVISION, pl.lit("").alias(_NEW_KEY)).clear()]
    for lot in table.lots(versions.with_columns(fixes=pl.lit(None, pl.String)), lambda _: plan):
        keys = keys_in(lot.program, lot.ruled).alias(_NEW_KEY)
        found.append(lot.records.select(REVISION).hstack([keys]))
    moving = versions.join(pl.concat(found), on=REVISION).filter(pl.col(_NEW_KEY) != FIRST_COPY)
    return moving.sort("sheet", "position")


def _move(session: Session, pen: Pen, known: pl.DataFrame, moving: pl.DataFrame, at: int) -> None:
    """Each gets a revision under its new key. An open case stays under the old one."""
    vanished = ledger.vanishings(moving.filter(IS_LATEST), at)
    ledger.enter(session, pen, vanished, Cause.VANISHED)
    absences.forget(session, pen.feed, vanished[KEY])
    stale = known.filter(state=State.PASSED.value).join(
        moving.filter(~pl.col(IS_LATEST)), on=KEY, how="semi"
    )
    insert_absent(session, Retraction, stale.select(*REVISION, feed=pl.lit(pen.feed)).to_dicts())
    heads = revisions.latest(pl.concat([known, vanished.select(known.columns)]))
    moved = (
        moving.unique(_NEW_KEY, keep="last")
        .with_columns(pl.col(_NEW_KEY).alias(KEY))
        .join(heads.select(KEY, last="number", was="state"), on=KEY, how="left")
        .filter(pl.col("was").fill_null(State.VANISHED.value) == State.VANISHED.value)
        .with_columns(number=pl.col("last").fill_null(0) + 1, at=pl.lit(at - 1, pl.Int64))
    )
    pen.advance(session)
    ledger.enter(session, pen, moved, Cause.RECHECKED)
    ledger.doubt_claims(session, pen.feed)
