"""Quarantine: a feed's cases, and the decisions on them.

A decision posts to the page's own address and is answered with the page, not with a redirect,
since the page then tells of each record, and keeps what was typed for the others.
"""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.pages.quarantine.decisions import carry_out
from fcd_console.pages.quarantine.sheet import Sheet, filter_of
from fcd_console.visit import Steward, Viewer, Visit
from fcd_manager.delivery.files import WORKBOOK
from fcd_manager.delivery.web import download
from fcd_manager.feeds import feeds
from fcd_manager.quarantine import cases
from fcd_manager.quarantine.cards import CaseQueries
from fcd_manager.quarantine.decisions import list_decisions
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.quarantine.workbook import export_cases
from fcd_runtime.storage.pages import Page, Paging

router = APIRouter(prefix="/quarantine")


@router.get("")
def list_cases(visit: Viewer, feed: str = "") -> Response:
    return _cases(visit, _desk(visit, feed), Sheet()) if feed else _feeds(visit)


@router.post("")
def decide(visit: Steward, feed: str) -> Response:
    """A dialog first asks for a preview, and its form is then sent again as confirmed."""
    desk, sheet, outcome = _desk(visit, feed), Sheet(), None
    is_preview = visit.is_ticked("preview") and not visit.is_ticked("confirmed")
    with visit.attempt():
        sheet = Sheet.of(visit, desk)
        outcome = carry_out(visit, desk, sheet, dry_run=is_preview)
    if is_preview:
        return visit.page("quarantine/preview.html", feed=desk.feed, outcome=outcome)
    return _cases(visit, desk, sheet, outcome)


@router.get("/workbook")
def download_workbook(visit: Steward, feed: str) -> Response:
    write = partial(export_cases, visit.manager.logs, visit.caller, feed, filter_of(visit))
    return download(write, f"cases-{_desk(visit, feed).feed.name}.xlsx", WORKBOOK)


def _desk(visit: Visit, feed: str) -> CaseQueries:
    return CaseQueries(
        visit.manager.logs, visit.caller, feed, reveal=bool(visit.query.get("reveal"))
    )


def _feeds(visit: Visit) -> Response:
    with visit.db.read() as session:
        page = feeds.list_feeds(session, visit.caller, visit.paging)
    counts = {
        feed.name: cases.open_case_counts(visit.manager.logs, visit.caller, feed.name)
        for feed in page.items
        if any(map(visit.caller.may_see, feed.readers))
    }
    if len(page.items) == len(counts) == 1 and not visit.paging.after:
        kept = {name: visit.query.get(name) for name in ("check", "term")}
        return visit.redirect(url("quarantine", feed=page.items[0].name, **kept))
    warns = {
        name: cases.warning_checks(visit.manager.database, visit.manager.store, visit.caller, name)
        for name in counts
    }
    return visit.page("quarantine/feeds.html", page=page, counts=counts, warns=warns)


def _cases(
    visit: Visit, desk: CaseQueries, sheet: Sheet, outcome: Outcome | None = None
) -> Response:
    version, wanted, counts = desk.version(), filter_of(visit), desk.counts()
    with visit.db.read() as session:
        names = choices.feed_names(session, visit.caller)
    values: dict[str, Any] = {"desk": desk, "wanted": wanted, "counts": counts, "feeds": names}
    values |= {"outcome": outcome, "version": version}
    place = (visit.manager.logs, visit.caller, desk.feed.name)
    if visit.query.get("state") == "closed":
        page = cases.list_cases(*place, wanted, visit.paging, are_open=False, reveal=desk.reveals)
        return visit.page("quarantine/closed.html", page=page, **values)
    if visit.query.get("state") == "decisions":
        return visit.page(
            "quarantine/decisions.html", page=list_decisions(*place, visit.paging), **values
        )
    cards, matching = Page[Any](items=[]), 0
    if handle := visit.query.get("case"):
        cards.items = [card] if (card := desk.open_case(handle)) else []
    elif matching := desk.count(wanted, counts):
        cards = desk.open_cases(wanted, visit.paging)
        if not cards.items:  # the last page has just been cleared
            cards = desk.open_cases(wanted, Paging(limit=visit.paging.limit))
    values |= {"page": cards, "matching": matching, "sheet": sheet}
    decided = {record.handle for record in outcome.records} if outcome else set()
    return visit.page("quarantine/cases.html", decided=decided, **values)
