"""What a feed's past means for a message that is being admitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import polars as pl
from sqlalchemy import String, bindparam, func, select, text
from sqlmodel import Session, col

from fcd.errors import count_of
from fcd.scoring.plan import Plan
from fcd.scoring.rulings import NO_RULINGS, RulingKind
from fcd.scoring.scorer import Batches
from fcd.tables.table import RECORD, Shape, Table
from fcd.values.text import name_key
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.planning import BoundPlan
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import IS_BATCH, FeedLog, StoredMessage
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.batches import (
    ArrivingMessage,
    clashes_in_batch,
    refuse_if_keyless,
    sent_again,
)
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.recording import absences, rekeying
from fcd_manager.history.recording.upgrade import finish_upgrade
from fcd_manager.history.storage import log_entries, revisions, stored_rulings
from fcd_manager.history.tables import IN_FORCE, Case, Ruling
from fcd_manager.results.identity import DIGEST, KEY, identify, is_keyed, key_sources
from fcd_runtime.storage.columns import microseconds
from fcd_runtime.storage.database import Database

_FEED = bindparam("feed", type_=String)
_IS_COMPARED = (col(Case.feed) == _FEED, col(Case.compared_among).is_not(None))
_IS_UNRECORDED = col(StoredMessage.sequence) > log.position_in_query(_FEED, Follower.HISTORY)
_PAST = select(
    select(col(FeedLog.decisions)).filter_by(feed=_FEED).scalar_subquery(),
    select(col(Ruling.id)).filter_by(feed=_FEED, ended_at=IN_FORCE).exists(),
    select(col(StoredMessage.id)).filter_by(feed=_FEED, is_expired=True).exists(),
    select(func.max(Case.compared_among)).where(*_IS_COMPARED).scalar_subquery(),
    select(func.max(StoredMessage.records))
    .where(col(StoredMessage.feed) == _FEED, _IS_UNRECORDED, text(IS_BATCH))
    .scalar_subquery(),
)


@dataclass(frozen=True)
class HistorySummary:
    """A glance at a feed's past, by which most messages are spared a closer look."""

    has_rulings: bool = False
    largest_batch: int = 0
    """Of those in which a record has failed, or may turn out to have failed, a comparison."""
    decisions: int | None = None
    """If the log counts more when the message is appended, it may have missed a ruling."""
    has_expired: bool = False

    @classmethod
    def of(cls, session: Session, feed: str, prepared: BoundPlan) -> "HistorySummary":
        checks = prepared.program.checks
        if not (checks or is_keyed(prepared.plan)):
            return cls()
        found = session.connection().execute(_PAST, {"feed": feed}).one()
        decisions, has_rulings, has_expired, *sizes = found
        # A message replaces all the copies of its keys, so those are never held against it.
        key = frozenset(term.identity for term in prepared.program.key if is_keyed(prepared.plan))
        compares = any(check.grouping and check.identity != key for check in checks)
        largest = max(size or 0 for size in sizes) if compares else 0
        return cls(bool(has_rulings), largest, decisions or 0, bool(has_expired))


def rulings_and_claims_of(
    logs: FeedLogs,
    message: ArrivingMessage,
    past: HistorySummary,
    prepared: BoundPlan,
    prepare_for: Callable[[Shape], BoundPlan],
) -> RulingsAndClaims:
    if message.is_snapshot:
        refuse_if_keyless(message, prepared)
    table, feed = message.table, message.feed
    may_be_a_part = message.records < past.largest_batch and (
        not message.is_snapshot or _lacks_too_many(logs.database, message, prepared.plan)
    )
    makes_claims = bool(claims.scoped_checks(prepared.program))
    if not (past.has_rulings or may_be_a_part or makes_claims):
        return RulingsAndClaims(table.shape, prepared, NO_RULINGS)
    if may_be_a_part:
        catch_up(logs, feed.name)
    elif past.has_rulings:
        finish_upgrade(logs.database, logs.store, feed.name)
    names = identify(Batches(prepared.program, table, message.clock), [message.id])
    keys = None if message.is_snapshot else names[KEY].to_list()
    with logs.database.snapshot() as session:
        new_keys = (
            _respelt(logs.store, session, message, prepared, names) if past.has_rulings else {}
        )
        in_force = stored_rulings.in_force(session, feed.name, keys and [*keys, *new_keys])
        in_force = _still_holding(logs.store, session, feed.name, in_force)
        in_force = in_force.with_columns(pl.col(KEY).replace(new_keys)) if new_keys else in_force
        ruled = _rows(table, names.join(in_force, on=KEY, how="semi", maintain_order="left"))
        shape, rulings = stored_rulings.applying(
            in_force, ruled, table.shape, microseconds(message.clock)
        )
        prepared = prepared if shape is table.shape else prepare_for(shape)

        @cache
        def lot() -> BoundRecords:
            return BoundRecords.of(
                prepared.program, shape, _rows(table, names), rulings, message.clock
            )

        same = KEY if is_keyed(prepared.plan) else DIGEST
        again = sent_again(session, message, names, same) if may_be_a_part else {}
        has_fixed_keys = past.has_rulings and _has_fixed_keys(session, feed.name, keys, prepared)
        clashes = []
        for batch, resent in again.items():
            subjects = lot() if same == KEY else lot().only(resent)
            bench = Rescorer(logs.store, session, feed, message.clock)
            found = clashes_in_batch(logs.store, session, bench, [subjects], batch, is_sent=True)
            clashes.append(found.filter(resent))
    wanted = claims.claims_of(feed, [lot()]) if makes_claims else None
    every_ruling = pl.concat([rulings, *clashes])
    own = None if keys is None else [*keys, *message.deleted]
    return RulingsAndClaims(
        shape, prepared, every_ruling, wanted, own, message.is_answer, has_fixed_keys
    )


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


def _lacks_too_many(database: Database, message: ArrivingMessage, plan: Plan) -> bool:
    """The records that this snapshot lacks will stay, so its own must still fit them."""
    with database.read() as session:
        last = last_snapshot(session, message.feed.name)
    absent = last.records - message.records - len(message.deleted) if last else 0
    return bool(last and is_keyed(plan) and absences.broken_limit(plan, absent, last.records))


def _respelt(
    store: RecordStore,
    session: Session,
    message: ArrivingMessage,
    prepared: BoundPlan,
    names: pl.DataFrame,
) -> dict[str, str]:
    """Until history has this message, rulings stand under the keys as they used to be spelt."""
    before = rekeying.earlier_spelling(store, session, message.feed.name, prepared.program)
    if before is None:
        return {}
    old = identify(Batches(before, message.table, message.clock), [message.id], with_digests=False)
    return {was: key for was, key in zip(old[KEY], names[KEY], strict=True) if was != key}


def _still_holding(
    store: RecordStore, session: Session, feed: str, in_force: pl.DataFrame
) -> pl.DataFrame:
    """Without those that a message under way is about to end."""
    keys = set(in_force.filter(~stored_rulings.IS_WAIVER)[KEY])
    messages = (
        log_entries.messages_in(session, log_entries.unrecorded(session, feed)) if keys else []
    )
    for stored in log_entries.records_in(store, messages, keys):
        outdated = stored_rulings.outdated_by(in_force, stored.records, stored.shape)
        in_force = in_force.join(outdated, on="id", how="anti")
    return in_force


def _has_fixed_keys(
    session: Session, feed: str, keys: Sequence[str] | None, prepared: BoundPlan
) -> bool:
    """A copy that the message no longer brings counts too."""
    if keys is None:
        return False
    fixed = revisions.with_copies(session, feed, keys).drop_nulls("fixes")[KEY]
    names = stored_rulings.in_force(session, feed, set(fixed))["name"] if len(fixed) else ()
    return not key_sources(prepared.program).isdisjoint(map(name_key, names))


def _rows(table: Table, names: pl.DataFrame) -> pl.DataFrame:
    """The named records with their values."""
    none = pl.DataFrame(schema={RECORD: pl.Int64(), **table.shape.schema})
    batches = chain([none], table.batches() if names.height else ())
    return pl.concat(batch.join(names, on=RECORD, maintain_order="left") for batch in batches)
