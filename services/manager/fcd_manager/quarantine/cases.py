"""Cases are found and counted here, and shown with their records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import FcdError, NotFoundError
from fcd.tables.table import ROW
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import readable_feed
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history import levels
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.showing.versions import FindingView, RulingView, Version
from fcd_manager.history.storage import stored_cases, writer
from fcd_manager.history.storage.former_keys import keys_meant
from fcd_manager.history.storage.stored_cases import CaseCounts
from fcd_manager.history.tables import IN_FORCE, OPEN, Case, Ruling, listed, unlisted
from fcd_manager.results.identity import MESSAGE, NUMBER
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging, cursor_after


class CaseFilter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    check: str | None = Field(default=None, description="Only cases that fail this check.")
    term: str | None = Field(default=None, description="Only cases that fail on this term.")


class CaseView(BaseModel):
    feed: str
    key: str
    """The key is masked if it is sensitive. Wherever a key is asked for, the handle serves too."""
    handle: str
    state: Literal["open", "closed"]
    revision: int
    """A decision that names this revision is refused if the record has changed since."""
    checks: list[str]
    terms: list[str]
    opened_at: datetime
    closed_at: datetime | None
    resolution: str | None
    message_id: str | None = None
    """This field and the following ones are given only for an open case."""
    record: int | None = None
    row: int | None = None
    values: dict[str, str | None] = {}
    """On a feed that cleans, these are the cleaned values."""
    repaired: dict[str, str | None] = {}
    """Each term that cleaning has changed has here what was sent."""
    findings: list[FindingView] = []
    rulings: list[RulingView] = []

    @classmethod
    def of(cls, case: Case, title: str, handle: str) -> "CaseView":
        return cls(
            **case.model_dump(include={"feed", "revision", "resolution"}),
            key=title,
            handle=handle,
            state="open" if case.closed_in == OPEN else "closed",
            checks=unlisted(case.checks),
            terms=unlisted(case.terms),
            opened_at=moment_at(case.opened_at),
            closed_at=moment_at(case.closed_at) if case.closed_at else None,
        )


def cases_of(feed: str, wanted: CaseFilter, *, are_open: bool = True) -> SelectOfScalar[Case]:
    state = Case.closed_in == OPEN if are_open else col(Case.closed_at).is_not(None)
    query = select(Case).filter_by(feed=feed).where(state)
    for column, name in ((Case.checks, wanted.check), (Case.terms, wanted.term)):
        if name is not None:
            query = query.where(col(column).icontains(listed([name.strip()]), autoescape=True))
    return query


def open_keys(session: Session, feed: str, wanted: CaseFilter) -> Sequence[str]:
    keys = cases_of(feed, wanted).with_only_columns(col(Case.key))
    return session.connection().scalars(keys).all()


def page_of_cases(
    masking: Masking, wanted: CaseFilter, paging: Paging, *, are_open: bool
) -> Page[Case]:
    """Give open cases by key, or closed ones with the latest first.

    The cursor holds a handle, since the usual one would spell out a key.
    """
    order = [Case.key] if are_open else [Case.closed_at, Case.closed_in, Case.key]
    query, start = cases_of(masking.feed.name, wanted, are_open=are_open), None
    if paging.after:
        *numbers, handle = paging.after.split("-")
        key = masking.handles.keys_of([handle]).get(handle)
        if key is None or not all(each.isascii() and each.isdigit() for each in numbers):
            raise FcdError("'after' is not the 'next' of an earlier page, or its record is erased")
        start = cursor_after([*map(int, numbers), key])
    page = Paging(start, paging.limit).of(
        masking.session, query, order, lambda case: case, descending=not are_open
    )
    if page.next:
        last = page.items[-1]
        numbers = [] if are_open else [str(last.closed_at), str(last.closed_in)]
        page.next = "-".join([*numbers, *masking.handles.of([last.key])])
    return page


def list_cases(
    logs: FeedLogs,
    caller: Caller,
    feed_name: str,
    wanted: CaseFilter,
    paging: Paging,
    *,
    are_open: bool = True,
    reveal: bool = True,
) -> Page[CaseView]:
    """List cases. A steward sees sensitive values, in order to correct them; a viewer does not."""
    feed = caught_up_feed(logs, caller, feed_name)
    with shown_to(logs.database, logs.store, caller, feed, reveal=reveal) as masking:
        page = page_of_cases(masking, wanted, paging, are_open=are_open)
        if are_open:
            return Page[CaseView](items=_with_records(masking, page.items), next=page.next)
        keys = [case.key for case in page.items]
        views = map(CaseView.of, page.items, masking.titles(keys), masking.handles.of(keys))
        return Page[CaseView](items=list(views), next=page.next)


def open_case_counts(logs: FeedLogs, caller: Caller, feed_name: str) -> CaseCounts:
    """Count the open cases: in all, by check and by term."""
    feed = caught_up_feed(logs, caller, feed_name)
    with logs.database.read() as session:
        return stored_cases.open_counts(session, feed.name)


def warning_checks(
    database: Database, store: RecordStore, caller: Caller, feed_name: str
) -> set[str]:
    """Name the failed checks that hold no record back."""
    with database.read() as session:
        feed = readable_feed(session, caller, feed_name)
        failing = levels.failing_checks(store, session, feed, moment_at(0))
    return {each.check for each in failing if each.only_warns}


def show_case(logs: FeedLogs, caller: Caller, feed_name: str, key: str) -> CaseView:
    feed = caught_up_feed(logs, caller, feed_name)
    with shown_to(logs.database, logs.store, caller, feed, reveal=True) as masking:
        (stored,) = keys_meant(logs.store, masking.session, feed.name, [key])
        if case := masking.session.get(Case, (feed.name, OPEN, stored)):
            return _with_records(masking, [case])[0]
    raise NotFoundError(f"'{key}' has no open case; `fcd explain` tells what became of it")


def rulings_in_force(
    session: Session, feed: str, keys: Collection[str]
) -> dict[str, list[RulingView]]:
    found = defaultdict(list)
    in_force = select(Ruling).filter_by(feed=feed, ended_at=IN_FORCE).order_by(Ruling.id)
    for ruling in session.exec(in_force.where(among(session, Ruling.key, keys))):
        found[ruling.key].append(RulingView.of(ruling))
    return found


def repaired_in(version: Version) -> dict[str, str | None]:
    """Give what was sent for each term that cleaning has changed, and no steward has."""
    return {term: version.sent.get(term) for term in version.repaired if term not in version.fixes}


def has_failed_fix(version: Version, term: str) -> bool:
    """Tell whether a fix of the rules has failed on the term's value."""
    return any(each.check.endswith(".fix") and term in each.terms for each in version.findings)


def _with_records(masking: Masking, cases: Sequence[Case]) -> list[CaseView]:
    session, feed, keys = masking.session, masking.feed.name, [case.key for case in cases]
    versions = {each.key: each for each in masking.versions(writer.heads(session, feed, keys))}
    rulings, views = rulings_in_force(session, feed, keys), []
    for case, handle in zip(cases, masking.handles.of(keys), strict=True):
        version = versions[case.key]
        view, facts = CaseView.of(case, version.title, handle), version.facts
        view.message_id, view.record, view.row = facts[MESSAGE], facts[NUMBER], facts[ROW]
        view.values = {term: version.masked(term, value) for term, value in version.values.items()}
        repaired = repaired_in(version).items()
        view.repaired = {term: version.masked(term, sent) for term, sent in repaired}
        view.findings, view.rulings = version.findings, rulings[case.key]
        views.append(view)
    return views
