"""Stewards' decisions, on named records or on all the open cases that match."""

import logging
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, select

from fcd.access import FCD_ITSELF, Caller, Right
from fcd.errors import BusyError, FcdError, suggest
from fcd.storage.columns import microseconds, now
from fcd.values.moments import end_of
from fcd.values.text import clean_text, name_key
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.history import ledger, standing
from fcd_manager.history.identity import KEY, spellings_of
from fcd_manager.history.tables import IN_FORCE, Case, Cause, Ruling
from fcd_manager.history.versions import versions_of
from fcd_manager.quarantine.cases import CaseFilter, cases_of
from fcd_manager.quarantine.execution import Outcome, carry_out
from fcd_manager.quarantine.orders import Order
from fcd_manager.tables import OPEN_FEEDS, Feed

Reason = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$")]
Values = dict[str, str | None]

_log = logging.getLogger("fcd.manager")


class NamedRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    revision: int | None = None
    """The one that you have seen. Without it, only an open case is changed, and no earlier fix."""
    values: Values = {}
    """For a fix: this record's own."""


class Matching(CaseFilter):
    where: Values = Field(default_factory=dict)
    """Only cases whose records have these values."""


class Decision(BaseModel):
    """Give either `records` or `all`."""

    model_config = ConfigDict(extra="forbid")

    records: list[NamedRecord] = []
    all: Matching | None = None
    reason: Reason | None = None
    dry_run: bool = False


class Fix(Decision):
    values: Values = {}
    """For every record. Null empties a term."""


class Waiver(Decision):
    checks: list[str] = []
    """Without any: the `check` of `all`, else every check that a record fails."""
    until: str
    """A date, through whose end it holds; a time; or a length such as `30d`."""


def decide(
    context: Context,
    caller: Caller,
    feed_name: str,
    cause: Cause,
    decision: Decision,
    *,
    masks_keys: bool = False,
) -> Outcome:
    caller.require(Right.STEWARD)
    feed = caught_up_feed(context, caller, feed_name)
    if bool(decision.records) == (decision.all is not None):
        raise FcdError("name the records, or ask for all that match")
    with context.database.snapshot() as session:
        matched = _matching(context, session, feed, decision.all) if decision.all else {}
        records = _as_stored(session, feed, decision.records) if decision.records else []
    records += [NamedRecord(key=key) for key in sorted(matched)]
    checks: Sequence[str] = ()
    until: datetime | None = None
    if isinstance(decision, Waiver):
        filtered = [decision.all.check] if decision.all and decision.all.check else []
        checks, until = decision.checks or filtered, end_of(decision.until, now())
    orders = []
    for record in records:
        values = (decision.values if isinstance(decision, Fix) else {}) | record.values
        if bool(values) != (cause is Cause.FIXED):
            raise FcdError("a fix needs values, and no other decision takes any")
        reason = decision.reason or caller.reason
        orders.append(
            Order(
                record.key,
                cause,
                record.revision,
                values,
                checks,
                until,
                reason,
                masks_keys=masks_keys,
                matched=matched.get(record.key),
            )
        )
    return carry_out(context, caller, feed, orders, dry_run=decision.dry_run)


def end_due_waivers(context: Context) -> None:
    """Their records are checked again, since a delta feed may never send them again.

    A waiver ends only with that check. In a closed feed it waits until the feed is reopened.
    """
    clock = microseconds(now())
    due = select(Ruling).filter_by(ended_at=IN_FORCE).where(col(Ruling.until) <= clock)
    with context.database.read() as session:
        rulings = session.exec(due.where(col(Ruling.feed).in_(OPEN_FEEDS)).limit(50_000)).all()
    for name in {ruling.feed for ruling in rulings}:
        theirs = [ruling for ruling in rulings if ruling.feed == name]
        orders = [Order(key, Cause.WAIVER_ENDED) for key in sorted({each.key for each in theirs})]
        try:
            carry_out(context, FCD_ITSELF, caught_up_feed(context, FCD_ITSELF, name), orders)
        except BusyError:
            continue
        except FcdError:
            _log.warning("waivers cannot end, as the rules do not fit", extra={"feed": name})
            continue
        with context.database.write() as session:  # those of records that have vanished
            standing.end(session, [ruling.id for ruling in theirs], clock)


def _as_stored(session: Session, feed: Feed, records: Sequence[NamedRecord]) -> list[NamedRecord]:
    spellings = [spellings_of(record.key) for record in records]
    known = set(ledger.heads(session, feed.name, [key for each in spellings for key in each])[KEY])
    return [
        record.model_copy(update={"key": next((key for key in keys if key in known), keys[0])})
        for record, keys in zip(records, spellings, strict=True)
    ]


def _matching(context: Context, session: Session, feed: Feed, wanted: Matching) -> dict[str, int]:
    """Find the open cases that match, each with its revision."""
    cases = cases_of(feed.name, wanted).with_only_columns(col(Case.key), col(Case.revision))
    found = dict(session.connection().execute(cases).all())
    keys = list(found)
    if wanted.where and keys:
        versions = versions_of(context, session, feed, ledger.heads(session, feed.name, keys))
        terms = {name_key(term): term for version in versions for term in version.values}
        for term in wanted.where:
            if name_key(term) not in terms:
                raise FcdError(f"no such case has a term '{term}'{suggest(term, terms.values())}")
        sought = _comparable(wanted.where).items()
        keys = [
            version.key
            for version in versions
            if all(_comparable(version.values).get(term, "") == value for term, value in sought)
        ]
    return {key: found[key] for key in keys}


def _comparable(values: Values) -> dict[str, str]:
    return {name_key(term): clean_text(value or "") for term, value in values.items()}
