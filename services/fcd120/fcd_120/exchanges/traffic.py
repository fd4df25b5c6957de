"""Traffic is what each feed has really carried: between whom, which concepts, when, how well."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, func, select

from fcd_120.exchanges.store import setups_of
from fcd_120.exchanges.tables import ExchangeDay
from fcd_runtime.callers import Caller
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.bulk import among

_Day = tuple[ExchangeSetup, ExchangeDay]


class CarriedConcept(BaseModel):
    """A carried concept is one on a feed, with the percentages of its last day there."""

    concept: str
    term: str
    """A caller of the sender's organization gets the sender's term, and others the receiver's."""
    first_at: datetime
    last_at: datetime
    completeness: float | None
    """This share of all records has a value."""
    accuracy: float | None
    """This share of the checked values is right."""


class Traffic(BaseModel):
    """Traffic is what one feed has carried. Failed messages and stewards' releases do not count."""

    feed: str
    source: str
    source_organization: str
    destination: str
    destination_organization: str
    first_at: datetime
    last_at: datetime
    messages: int
    records: int
    passed: int
    completeness: float | None
    """Like `accuracy`, this is the mean level of the records of the last day with traffic."""
    accuracy: float | None
    concepts: list[CarriedConcept]
    unmapped_terms: list[str]
    """These columns have no concept."""


def traffic(session: Session, caller: Caller) -> list[Traffic]:
    """Return the feeds that have an end in the caller's organization, in the order of names."""
    setups = setups_of(session, caller)
    digests = [digest for digest, setup in setups.items() if not setup.is_release]
    wanted = among(session, ExchangeDay.passage, digests)
    totals = _totals(session, wanted)
    last_days = select(ExchangeDay.passage, func.max(ExchangeDay.day).label("day")).where(wanted)
    last = last_days.group_by(ExchangeDay.passage).subquery()
    is_last = (col(ExchangeDay.passage) == last.c.passage) & (col(ExchangeDay.day) == last.c.day)
    feeds = defaultdict(list)
    newest_last = select(ExchangeDay).join(last, is_last).order_by(col(ExchangeDay.last_at))
    for day in session.exec(newest_last):
        if day.passage in totals:
            feeds[setups[day.passage].feed].append((setups[day.passage], day))
    return [_traffic(caller, feeds[feed], totals) for feed in sorted(feeds)]


def _totals(session: Session, wanted: sa.ColumnElement[bool]) -> dict[str, sa.Row[Any]]:
    sums = (func.sum(getattr(ExchangeDay, n)).label(n) for n in ("messages", "records", "passed"))
    first = func.min(ExchangeDay.first_at).label("first_at")
    query = sa.select(col(ExchangeDay.passage), first, *sums).where(wanted)
    rows = session.connection().execute(query.group_by(ExchangeDay.passage))
    return {row.passage: row for row in rows}


def _traffic(caller: Caller, days: Sequence[_Day], totals: dict[str, sa.Row[Any]]) -> Traffic:
    """Sum up one feed. `days` holds each setup with its last day, the newest last."""
    setup, newest = days[-1]
    latest = [day for _, day in days if day.day == newest.day]
    own = [totals[day.passage] for _, day in days]
    naming = "sent_as" if caller.may_see(setup.sender.organization) else "delivered_as"
    fields = [field for each, _ in days for field in each.form.fields]
    terms = {field.concept: getattr(field, naming) for field in fields if field.concept}
    return Traffic(
        feed=setup.feed,
        source=setup.sender.application,
        source_organization=setup.sender.organization,
        destination=setup.receiver.application,
        destination_organization=setup.receiver.organization,
        first_at=min(each.first_at for each in own),
        last_at=max(day.last_at for day in latest),
        messages=sum(each.messages for each in own),
        records=sum(each.records for each in own),
        passed=sum(each.passed for each in own),
        completeness=_mean([(day.completeness_sum, day.records) for day in latest]),
        accuracy=_mean([(day.accuracy_sum, day.with_accuracy) for day in latest]),
        concepts=_concepts(terms, days, totals),
        unmapped_terms=sorted({getattr(field, naming) for field in fields if not field.concept}),
    )


def _concepts(
    terms: dict[str, str], days: Sequence[_Day], totals: dict[str, sa.Row[Any]]
) -> list[CarriedConcept]:
    carrying: dict[str, list[tuple[ExchangeDay, Counter[str]]]] = defaultdict(list)
    for setup, day in days:
        counts = dict(zip(setup.form.counters, json.loads(day.counts), strict=True))
        for field in setup.form.fields:
            own = Counter(records=day.records if field.filled else 0)
            for name in ("filled", "checked", "right"):
                own[name] = counts.get(getattr(field, name), 0)
            carrying[field.concept or ""].append((day, own))
    concepts = []
    for concept, term in sorted(terms.items()):
        seen = carrying[concept]
        latest = sum((own for day, own in seen if day.day == seen[-1][0].day), Counter[str]())
        carried = CarriedConcept(
            concept=concept,
            term=term,
            first_at=min(totals[day.passage].first_at for day, _ in seen),
            last_at=max(day.last_at for day, _ in seen),
            completeness=_mean([(100 * latest["filled"], latest["records"])]),
            accuracy=_mean([(100 * latest["right"], latest["checked"])]),
        )
        concepts.append(carried)
    return concepts


def _mean(sums: Sequence[tuple[float, int]]) -> float | None:
    count = sum(records for _, records in sums)
    return sum(total for total, _ in sums) / count if count else None
