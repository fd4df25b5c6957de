"""A feed's history gives a new message its rulings, its clashes with batches, and its claims."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import polars as pl
from sqlalchemy import String, bindparam, func, select, text
from sqlmodel import Session, col

from fcd.errors import count_of
from fcd.scoring.program import Program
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
from fcd_manager.publish.earlier_failures import EarlierFailures
from fcd_manager.results.identity import DIGEST, KEY, identify, is_keyed, key_sources
from fcd_runtime.storage.columns import microseconds

_FEED = bindparam("feed", type_=String)
_IS_COMPARED = (col(Case.feed) == _FEED, col(Case.compared_among).is_not(None))
_IS_UNRECORDED = col(StoredMessage.sequence) > log.position_in_query(_FEED, Follower.HISTORY)
_SUMMARY = select(
    select(col(FeedLog.decisions)).filter_by(feed=_FEED).scalar_subquery(),
    select(col(Ruling.id)).filter_by(feed=_FEED, ended_at=IN_FORCE).exists(),
    select(col(StoredMessage.id)).filter_by(feed=_FEED, is_expired=True).exists(),
    select(func.max(Case.compared_among)).where(*_IS_COMPARED).scalar_subquery(),
    select(func.max(StoredMessage.records))
    .where(col(StoredMessage.feed) == _FEED, _IS_UNRECORDED, text(IS_BATCH))
    .scalar_subquery(),
)


class HistoryChecks:
    """History's checks serve messages that arrive together, on one feed and under one plan.

    They begin with one query about the feed, by which most messages are spared a closer look.
    """

    def __init__(
        self,
        logs: FeedLogs,
        session: Session,
        feed: str,
        bound: BoundPlan,
        bind: Callable[[Shape], BoundPlan],
    ) -> None:
        """Begin the checks. `bind` binds the same rules to more columns, as a fix may add one."""
        self._logs, self._bound, self.bind = logs, bound, bind
        self._failures = EarlierFailures(logs.database, logs.store, feed, bound.program)
        self._has_rulings = self.has_expired = False
        self._largest_batch = 0
        """No larger batch has a record that has failed a comparison, or may turn out to have."""
        self.decisions: int | None = None
        """If the log counts more when a message is appended, that may have missed a ruling."""
        checks, has_key = bound.program.checks, is_keyed(bound.plan)
        if not (checks or has_key):
            return
        found = session.connection().execute(_SUMMARY, {"feed": feed}).one()
        decisions, has_rulings, has_expired, *sizes = found
        self._has_rulings, self.has_expired = bool(has_rulings), bool(has_expired)
        self.decisions = decisions or 0
        # A message replaces all the copies of its keys, so those are never held against it.
        key = frozenset(term.identity for term in bound.program.key if has_key)
        if any(check.grouping and check.identity != key for check in checks):
            self._largest_batch = max(size or 0 for size in sizes)

    def rulings_and_claims(self, message: ArrivingMessage) -> RulingsAndClaims:
        logs, store, bound = self._logs, self._logs.store, self._bound
        table, feed, clock = message.table, message.feed, message.clock
        if message.is_snapshot:
            refuse_if_keyless(message, bound)
        may_be_a_part = self._may_be_a_part(message)
        makes_claims = bool(claims.scoped_checks(bound.program))
        if not (self._has_rulings or may_be_a_part or makes_claims):
            return RulingsAndClaims(table.shape, bound, NO_RULINGS)
        if may_be_a_part:
            catch_up(logs, feed.name)
        elif self._has_rulings:
            finish_upgrade(logs.database, store, feed.name)
        names = identify(Batches(bound.program, table, clock), [message.id])
        keys = None if message.is_snapshot else names[KEY].to_list()
        with logs.database.snapshot() as session:
            known = self._as_history_has(session, message, names)
            pairs = () if known is names else zip(known[KEY], names[KEY], strict=True)
            new_keys = {was: key for was, key in pairs if was != key}
            in_force = stored_rulings.in_force(session, feed.name, keys and [*keys, *new_keys])
            in_force = _still_holding(store, session, feed.name, in_force)
            if new_keys:
                in_force = in_force.with_columns(pl.col(KEY).replace(new_keys))
            ruled = _rows(table, names.join(in_force, on=KEY, how="semi", maintain_order="left"))
            shape, rulings = stored_rulings.applying(
                in_force, ruled, table.shape, microseconds(clock)
            )
            bound = bound if shape is table.shape else self.bind(shape)

            @cache
            def records() -> BoundRecords:
                return BoundRecords.of(bound.program, shape, _rows(table, names), rulings, clock)

            same = KEY if is_keyed(bound.plan) else DIGEST
            again = sent_again(session, message, known, same) if may_be_a_part else {}
            has_fixed_keys = self._has_rulings and _has_fixed_keys(session, feed.name, keys, bound)
            clashes = []
            for batch, resent in again.items():
                subjects = replace(records(), records=records().records.with_columns(known[KEY]))
                subjects = subjects if same == KEY else subjects.only(resent)
                rescorer = Rescorer(store, session, feed, clock)
                found = clashes_in_batch(store, session, rescorer, [subjects], batch, is_sent=True)
                clashes.append(found.filter(resent))
        wanted = claims.claims_of(feed, [records()]) if makes_claims else None
        own = None if keys is None else [*keys, *new_keys, *message.deleted]
        applying = pl.concat([rulings, *clashes])
        return RulingsAndClaims(
            shape, bound, applying, wanted, own, message.is_answer, has_fixed_keys, new_keys
        )

    def _may_be_a_part(self, message: ArrivingMessage) -> bool:
        """Tell whether the message may bring back some of a batch, and must still fit the rest."""
        if message.records >= self._largest_batch:
            return False
        if not message.is_snapshot:
            return self._failures.may_include(message) or self._is_respelt(message)
        # If a snapshot lacks too many records, those will stay.
        with self._logs.database.read() as session:
            last, plan = last_snapshot(session, message.feed.name), self._bound.plan
        absent = last.records - message.records - len(message.deleted) if last else 0
        return bool(last and is_keyed(plan) and absences.broken_limit(plan, absent, last.records))

    def _is_respelt(self, message: ArrivingMessage) -> bool:
        with self._logs.database.read() as session:
            return self._earlier_spelling(session, message) is not None

    def _as_history_has(
        self, session: Session, message: ArrivingMessage, names: pl.DataFrame
    ) -> pl.DataFrame:
        """Spell the keys as before, if rulings, cases and claims have yet to follow a change."""
        if (before := self._earlier_spelling(session, message)) is None:
            return names
        return identify(Batches(before, message.table, message.clock), [message.id])

    def _earlier_spelling(self, session: Session, message: ArrivingMessage) -> Program | None:
        store, program, shape = self._logs.store, self._bound.program, message.table.shape
        return rekeying.earlier_spelling(store, session, message.feed.name, program, shape)


def notice_of(rulings: pl.DataFrame) -> list[str]:
    """Count the rulings for the report, so nobody takes a steward's value for the provider's."""
    nouns = {
        RulingKind.FIX: "fixed value",
        RulingKind.WAIVER: "waiver",
        RulingKind.DISCARD: "discarded record",
    }
    counts = dict(rulings["kind"].value_counts().iter_rows()) if rulings.height else {}
    told = [count_of(counts[kind], noun) for kind, noun in nouns.items() if kind in counts]
    return [f"stewards' decisions apply: {', '.join(told)}"] if told else []


def _still_holding(
    store: RecordStore, session: Session, feed: str, in_force: pl.DataFrame
) -> pl.DataFrame:
    """Leave out the rulings that a message under way is about to end."""
    keys = set(in_force.filter(~stored_rulings.IS_WAIVER)[KEY])
    messages = (
        log_entries.messages_in(session, log_entries.unrecorded(session, feed)) if keys else []
    )
    for stored in log_entries.records_in(store, messages, keys):
        outdated = stored_rulings.outdated_by(in_force, stored.records, stored.shape)
        in_force = in_force.join(outdated, on="id", how="anti")
    return in_force


def _has_fixed_keys(
    session: Session, feed: str, keys: Sequence[str] | None, bound: BoundPlan
) -> bool:
    """Tell whether a fix has changed one of these keys, even of a copy that no longer comes."""
    if keys is None:
        return False
    fixed = revisions.with_copies(session, feed, keys).drop_nulls("fixes")[KEY]
    names = stored_rulings.in_force(session, feed, set(fixed))["name"] if len(fixed) else ()
    return not key_sources(bound.program).isdisjoint(map(name_key, names))


def _rows(table: Table, names: pl.DataFrame) -> pl.DataFrame:
    """Give the named records with their values."""
    none = pl.DataFrame(schema={RECORD: pl.Int64(), **table.shape.schema})
    batches = chain([none], table.batches() if names.height else ())
    return pl.concat(batch.join(names, on=RECORD, maintain_order="left") for batch in batches)
