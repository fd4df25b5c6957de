"""A steward decides on named records or on all the open cases that match, and can undo that."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, case, col, func, or_, select

from fcd.errors import FcdError, NotFoundError
from fcd.values.written_times import end_of
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.storage.former_keys import keys_meant
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import IN_FORCE, Cause, Ruling
from fcd_manager.quarantine.case_values import keys_having
from fcd_manager.quarantine.cases import CaseFilter, open_keys
from fcd_manager.quarantine.execution import carry_out
from fcd_manager.quarantine.orders import Only, Order
from fcd_manager.quarantine.outcomes import Outcome
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import moment_at, now
from fcd_runtime.storage.pages import Page, Paging

Reason = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Values = dict[str, str | None]

_log = logging.getLogger("fcd.manager")


class NamedRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    """This names the record, by its key or its handle."""
    revision: int | None = None
    """The steward has seen this. Without it, only an open case is changed, and no earlier fix."""
    values: Values = {}
    """A fix sets these values in this record alone."""


class Matching(CaseFilter):
    where: Values = Field(default_factory=dict)
    """A case matches only if its record has these values."""


class Decision(BaseModel):
    """A decision is a steward's action on named `records` or on `all` that match. Give only one."""

    model_config = ConfigDict(extra="forbid")

    records: list[NamedRecord] = []
    all: Matching | None = None
    seen: int | None = Field(default=None, ge=0, lt=2**63)
    """With `all`, a case that has changed since this version is skipped. A dry run tells it.

    It is the version of the feed's history, since a count or a list would not show a change.
    """
    reason: Reason | None = None
    dry_run: bool = False


class Fix(Decision):
    values: Values = {}
    """These values are set in every record. Null empties a term."""
    only: Only | None = None
    """Set a term only where it is empty, or only where it fails a check."""


class Waiver(Decision):
    checks: list[str] = []
    """The default is the `check` of `all`, else those on its `term`, else all that fail."""
    until: str
    """The waiver ends after this date, at this time, or after a length such as `30d`."""
    any_value: bool = False
    """The waiver holds whatever the value becomes, and not only for the present one."""


class Undoing(Decision):
    decision: str | None = Field(default=None, max_length=32, pattern="^[0-9a-f]*$")
    """Undo this decision as a whole. Then name no records."""


def decide(
    logs: FeedLogs,
    caller: Caller,
    feed_name: str,
    cause: Cause,
    decision: Decision,
    *,
    among: Matching | None = None,
    reveal: bool = True,
) -> Outcome:
    """Carry out a decision. With `among`, named records that do not match it are skipped."""
    caller.require(Right.STEWARD)
    feed = caught_up_feed(logs, caller, feed_name)
    undone = decision.decision if isinstance(decision, Undoing) else None
    if bool(decision.records) + (decision.all is not None) + bool(undone) != 1:
        raise FcdError("name the records, or ask for all that match")
    common = _common_order(cause, decision, decision.all or among, caller)
    with logs.database.snapshot() as session:
        typed = [record.key for record in decision.records]
        keys = keys_meant(logs.store, session, feed.name, typed)
        if decision.all:
            keys = sorted(open_keys(session, feed.name, decision.all))
            if where := decision.all.where:
                keys = sorted(keys_having(logs.store, session, feed, keys, where))
            latest = HistoryWriter(session, feed.name).version
            common = replace(common, seen=latest if decision.seen is None else decision.seen)
        elif undone:
            keys = _ruled_by(session, feed, undone)
    named = decision.records or [NamedRecord(key="")] * len(keys)
    orders = [
        replace(common, key=key, revision=own.revision, values={**common.values, **own.values})
        for key, own in zip(keys, named, strict=True)
    ]
    if any(bool(order.values) != (cause is Cause.FIXED) for order in orders):
        raise FcdError("a fix needs values, and no other decision takes any")
    return carry_out(logs, caller, feed, orders, dry_run=decision.dry_run, reveal=reveal)


def _common_order(
    cause: Cause, decision: Decision, wanted: Matching | None, caller: Caller
) -> Order:
    order = Order("", cause, reason=decision.reason or caller.reason)
    if wanted:
        order = replace(
            order, may_skip=True, check=wanted.check, term=wanted.term, where=wanted.where
        )
    match decision:
        case Fix(values=values, only=only):
            return replace(order, values=values, only=only, may_skip=order.may_skip or bool(only))
        case Waiver(checks=checks, until=until, any_value=any_value):
            checks = checks or ([order.check] if order.check else [])
            return replace(order, checks=checks, until=end_of(until, now()), any_value=any_value)
        case Undoing(decision=undone) if undone:
            return replace(order, decision=undone, may_skip=True)
    return order


def _ruled_by(session: Session, feed: Feed, decision: str) -> list[str]:
    is_its = or_(Ruling.decision == decision, Ruling.ended_by == decision)
    keys = session.exec(select(Ruling.key).filter_by(feed=feed.name).where(is_its)).all()
    if not keys:
        raise NotFoundError(f"the feed '{feed.name}' has no decision '{decision}'")
    return sorted(set(keys))


class DecisionView(BaseModel):
    id: str
    made_at: datetime
    author: str
    reason: str | None
    rulings: list[str]
    """Each reads like `fix country` or `waiver vat.pattern`."""
    records: int
    in_force: int
    """The decision still holds for so many of the records."""


def list_decisions(
    logs: FeedLogs, caller: Caller, feed_name: str, paging: Paging
) -> Page[DecisionView]:
    """List a feed's decisions, the newest first."""
    feed, decision = caught_up_feed(logs, caller, feed_name), col(Ruling.decision)
    own = (col(Ruling.feed) == feed.name, decision.is_not(None))
    with logs.database.snapshot() as session:

        def ids_after(last: Sequence[str] | None) -> Iterable[tuple[str | None]]:
            ids = select(decision).where(*own, *([decision < last[0]] if last else []))
            newest = ids.distinct().order_by(decision.desc()).limit(paging.limit + 1)
            return ((each,) for each in session.exec(newest).all())

        page = paging.of_walk([str], ids_after)
        theirs = (*own, decision.in_([each for (each,) in page.items]))
        holding = case((col(Ruling.ended_at) == IN_FORCE, Ruling.key))
        facts = [func.min(getattr(Ruling, name)).label(name) for name in ("author", "reason")]
        summed: Any = sa.select(
            decision.label("id"),
            *facts,
            func.min(Ruling.made_at).label("at"),
            func.count(col(Ruling.key).distinct()).label("records"),
            func.count(holding.distinct()).label("in_force"),
        )
        rulings = defaultdict(list)
        kinds = select(decision, Ruling.kind, Ruling.name).where(*theirs).distinct()
        for own_id, kind, name in sorted(session.exec(kinds)):
            rulings[own_id].append(f"{kind} {name}".strip())
        rows = session.execute(summed.where(*theirs).group_by(decision).order_by(decision.desc()))
        views = [
            DecisionView(**row._asdict(), made_at=moment_at(row.at), rulings=rulings[row.id])
            for row in rows
        ]
    return Page[DecisionView](items=views, next=page.next)
