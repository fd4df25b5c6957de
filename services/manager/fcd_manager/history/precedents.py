"""What a feed's past means for a message that is being admitted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import polars as pl
from sqlalchemy import String, bindparam, func, select
from sqlmodel import Session, col

from fcd.errors import count_of
from fcd.scoring.rulings import NO_RULINGS, RulingKind
from fcd.scoring.scorer import Batches
from fcd.storage.columns import microseconds
from fcd.tables.table import RECORD, Shape, Table
from fcd_manager.context import Context
from fcd_manager.feeds.planning import Prepared
from fcd_manager.history import claims, standing
from fcd_manager.history.batches import clashes_in_batch
from fcd_manager.history.identity import DIGEST, KEY, identify, is_keyed
from fcd_manager.history.recorder import catch_up
from fcd_manager.history.rescoring import Bench, Lot
from fcd_manager.history.resubmissions import (
    Arriving,
    is_return_of_failures,
    refuse_if_keyless,
    sent_again,
)
from fcd_manager.history.tables import IN_FORCE, Case, Ruling, Unrecorded
from fcd_manager.history.under_way import records_under_way

_FEED = bindparam("feed", type_=String)
_IS_COMPARED = (col(Case.feed) == _FEED, col(Case.compared_among).is_not(None))
_PAST = select(
    select(col(Ruling.id)).filter_by(feed=_FEED, ended_at=IN_FORCE).exists(),
    select(func.max(Case.compared_among)).where(*_IS_COMPARED).scalar_subquery(),
    select(func.max(Unrecorded.records)).filter_by(feed=_FEED).scalar_subquery(),
)


@dataclass(frozen=True)
class Past:
    """A glance at a feed's past, by which most messages are spared a closer look."""

    has_rulings: bool = False
    largest_batch: int = 0
    """Of those in which a record has failed, or may turn out to have failed, a comparison."""

    @classmethod
    def of(cls, session: Session, feed: str, prepared: Prepared) -> "Past":
        has_key = is_keyed(prepared.plan)
        compares = any(check.grouping for check in prepared.program.checks)
        if not (has_key or compares):
            return cls()
        has_rulings, *sizes = session.connection().execute(_PAST, {"feed": feed}).one()
        largest = max(size or 0 for size in sizes) if compares else 0
        return cls(has_key and bool(has_rulings), largest)


@dataclass(frozen=True)
class Precedents:
    shape: Shape
    prepared: Prepared
    is_snapshot: bool
    rulings: pl.DataFrame
    claims: pl.DataFrame | None = None
    keys: list[str] | None = None
    """Whose claims these replace; in a snapshot, all the feed's."""

    def make_claims(self, session: Session, feed: str) -> pl.DataFrame:
        """Under the organization's lock. Returns the clashes with earlier claims."""
        if self.claims is None:
            return NO_RULINGS
        clashes = claims.clashes_of(session, feed, self.claims, self.keys)
        claims.settle(session, feed, self.claims, self.keys)
        return clashes


def precedents_of(
    context: Context,
    message: Arriving,
    past: Past,
    prepared: Prepared,
    prepare_for: Callable[[Shape], Prepared],
) -> Precedents:
    if message.is_snapshot:
        refuse_if_keyless(message, prepared)
    is_return = message.is_snapshot and is_return_of_failures(context, message, prepared)
    message = replace(message, is_snapshot=False) if is_return else message
    table, feed = message.table, message.feed
    may_be_a_part = is_return or (not message.is_snapshot and message.records < past.largest_batch)
    makes_claims = bool(claims.scoped_checks(prepared.program))
    if not (past.has_rulings or may_be_a_part or makes_claims):
        return Precedents(table.shape, prepared, message.is_snapshot, NO_RULINGS)
    if may_be_a_part:
        catch_up(context, feed.name)
    names = identify(Batches(prepared.program, table, message.clock), [message.id])
    keys = None if message.is_snapshot else names[KEY].to_list()
    with context.database.snapshot() as session:
        in_force = _still_holding(
            context, session, feed.name, standing.in_force(session, feed.name, keys)
        )
        ruled = _rows(table, names.join(in_force, on=KEY, how="semi", maintain_order="left"))
        shape, rulings = standing.applying(
            in_force, ruled, table.shape, microseconds(message.clock)
        )
        prepared = prepared if shape is table.shape else prepare_for(shape)

        @cache
        def lot() -> Lot:
            return Lot.of(prepared.program, shape, _rows(table, names), rulings, message.clock)

        same = KEY if is_keyed(prepared.plan) else DIGEST
        again = sent_again(session, message, names, same) if may_be_a_part else {}
        clashes = []
        for batch, resent in again.items():
            subjects = lot() if same == KEY else lot().only(resent)
            bench = Bench(context, session, feed, message.clock)
            clashes += [clashes_in_batch(context, session, bench, [subjects], batch).filter(resent)]
    wanted = claims.claims_of(feed, [lot()]) if makes_claims else None
    every_ruling = pl.concat([rulings, *clashes])
    return Precedents(shape, prepared, message.is_snapshot, every_ruling, wanted, keys)


def notice_of(rulings: pl.DataFrame) -> list[str]:
    """For the report, so that neither side takes a steward's value for the provider's."""
    nouns = {
        RulingKind.FIX: "fixed value",
        RulingKind.WAIVER: "waiver",
        RulingKind.DISCARD: "discarded record",
    }
    counts = dict(rulings["kind"].value_counts().iter_rows()) if rulings.height else {}
    told = [count_of(counts[kind], noun) for kind, noun in nouns.items() if kind in counts]
    return [f"stewards' decisions apply: {', '.join(told)}"] if told else []


def _still_holding(
    context: Context, session: Session, feed: str, in_force: pl.DataFrame
) -> pl.DataFrame:
    """Without those that a message under way is about to end."""
    keys = set(in_force.filter(~standing.IS_WAIVER)[KEY])
    for stored in records_under_way(context, session, feed, keys) if keys else ():
        outdated = standing.outdated_by(in_force, stored.records, stored.shape)
        in_force = in_force.join(outdated, on="id", how="anti")
    return in_force


def _rows(table: Table, names: pl.DataFrame) -> pl.DataFrame:
    """The named records with their values."""
    none = pl.DataFrame(schema={RECORD: pl.Int64(), **table.shape.schema})
    batches = chain([none], table.batches() if names.height else ())
    return pl.concat(batch.join(names, on=RECORD, maintain_order="left") for batch in batches)
