"""Finds cases, and shows them with their records."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.access import Caller, Right
from fcd.errors import NotFoundError
from fcd.storage.bulk import among
from fcd.storage.columns import moment_at
from fcd.storage.pages import Page, Paging
from fcd.tables.table import ROW
from fcd_manager.context import Context
from fcd_manager.delivery.catching_up import caught_up_feed
from fcd_manager.history import case_counts, ledger
from fcd_manager.history.case_counts import CaseCounts
from fcd_manager.history.identity import MESSAGE, NUMBER, spellings_of
from fcd_manager.history.tables import IN_FORCE, OPEN, Case, Ruling, listed, unlisted
from fcd_manager.history.versions import (
    FindingView,
    RulingView,
    Version,
    versions_of,
)
from fcd_manager.tables import Feed


class CaseFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    check: str | None = Field(default=None, description="Only cases that fail this check.")
    term: str | None = Field(default=None, description="Only cases that fail on this term.")


class CaseView(BaseModel):
    feed: str
    key: str
    state: Literal["open", "closed"]
    revision: int
    """Give it with a decision, which is then refused if the record has changed since."""
    checks: list[str]
    terms: list[str]
    opened_at: datetime
    closed_at: datetime | None
    resolution: str | None
    message_id: str | None = None
    """This and what follows are given for an open case."""
    record: int | None = None
    row: int | None = None
    values: dict[str, str | None] = {}
    findings: list[FindingView] = []
    rulings: list[RulingView] = []

    @classmethod
    def of(cls, case: Case) -> "CaseView":
        return cls(
            **case.model_dump(include={"feed", "key", "revision", "resolution"}),
            state="open" if case.closed_in == OPEN else "closed",
            checks=unlisted(case.checks),
            terms=unlisted(case.terms),
            opened_at=moment_at(case.opened_at),
            closed_at=moment_at(case.closed_at) if case.closed_at else None,
        )


def cases_of(feed: str, wanted: CaseFilter, *, are_open: bool = True) -> SelectOfScalar[Case]:
    state = Case.closed_in == OPEN if are_open else Case.closed_in > OPEN
    query = select(Case).filter_by(feed=feed).where(state)
    for column, name in ((Case.checks, wanted.check), (Case.terms, wanted.term)):
        if name is not None:
            query = query.where(col(column).icontains(listed([name.strip()]), autoescape=True))
    return query


def list_cases(
    context: Context,
    caller: Caller,
    feed_name: str,
    wanted: CaseFilter,
    paging: Paging,
    *,
    are_open: bool = True,
) -> Page[CaseView]:
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.snapshot() as session:
        query = cases_of(feed.name, wanted, are_open=are_open)
        order = [Case.key] if are_open else [Case.closed_in, Case.key]
        page = paging.of(session, query, order, CaseView.of)
        if are_open:
            _fill_in(context, session, caller, feed, page.items)
    return page


def count_cases(context: Context, caller: Caller, feed_name: str) -> dict[str, int]:
    """By check, the open cases that fail it; the most first."""
    return open_case_counts(context, caller, feed_name).checks


def open_case_counts(context: Context, caller: Caller, feed_name: str) -> CaseCounts:
    """As `count_cases`, with the cases' own number, and their counts by term."""
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.read() as session:
        return case_counts.of_feed(session, feed.name)


def show_case(context: Context, caller: Caller, feed_name: str, key: str) -> CaseView:
    feed = caught_up_feed(context, caller, feed_name)
    with context.database.snapshot() as session:
        for spelling in spellings_of(key):
            if case := session.get(Case, (feed.name, OPEN, spelling)):
                view = CaseView.of(case)
                _fill_in(context, session, caller, feed, [view])
                return view
    raise NotFoundError(f"'{key}' has no open case; `fcd explain` tells what became of it")


def _shown_values(caller: Caller, version: Version) -> dict[str, str | None]:
    """A steward must see a sensitive value to correct it. A viewer need not."""
    if caller.right >= Right.STEWARD:
        return version.values
    return {term: version.masked(term, value) for term, value in version.values.items()}


def _fill_in(
    context: Context, session: Session, caller: Caller, feed: Feed, views: Sequence[CaseView]
) -> None:
    by_key = {view.key: view for view in views}
    heads = ledger.heads(session, feed.name, by_key.keys())
    for version in versions_of(context, session, feed, heads):
        view, facts = by_key[version.key], version.facts
        view.message_id, view.record, view.row = facts[MESSAGE], facts[NUMBER], facts[ROW]
        view.values, view.findings = _shown_values(caller, version), version.findings
    in_force = select(Ruling).filter_by(feed=feed.name, ended_at=IN_FORCE).order_by(Ruling.id)
    for ruling in session.exec(in_force.where(among(session, Ruling.key, by_key.keys()))):
        by_key[ruling.key].rulings.append(RulingView.of(ruling))
