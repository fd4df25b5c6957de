"""Quarantine: a feed's cases, and the decisions on them.

A decision posts to the page's own address and is answered with the page, not with a redirect,
since the page then tells of each record, and keeps what was typed for the others.
"""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from fcd.storage.pages import Page, Paging
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.pages.quarantine.decisions import Told, carry_out
from fcd_console.pages.quarantine.sheet import Sheet, filter_of
from fcd_console.visit import Steward, Viewer, Visit
from fcd_manager.feeds import feeds
from fcd_manager.quarantine.cases import open_case_counts
from fcd_manager.quarantine.desk import Desk
from fcd_manager.quarantine.workbook import export_cases
from fcd_manager.results.files import WORKBOOK
from fcd_manager.routes.exchange import download

router = APIRouter(prefix="/quarantine")


@router.get("")
def list_cases(visit: Viewer, feed: str = "") -> Response:
    return _cases(visit, _desk(visit, feed), Sheet()) if feed else _feeds(visit)


@router.post("")
def decide(visit: Steward, feed: str) -> Response:
    desk, sheet, told = _desk(visit, feed), Sheet(), None
    with visit.attempt():
        sheet = Sheet.of(visit, desk)
        told = carry_out(visit, desk, sheet)
    return _cases(visit, desk, sheet, told)


@router.get("/workbook")
def download_workbook(visit: Steward, feed: str) -> Response:
    write = partial(export_cases, visit.manager, visit.caller, feed, filter_of(visit))
    return download(write, f"cases-{_desk(visit, feed).feed.name}.xlsx", WORKBOOK)


def _desk(visit: Visit, feed: str) -> Desk:
    return Desk(visit.manager, visit.caller, feed, reveal=bool(visit.query.get("reveal")))


def _feeds(visit: Visit) -> Response:
    with visit.db.read() as session:
        page = feeds.list_feeds(session, visit.caller, visit.paging)
    counts = {
        feed.name: open_case_counts(visit.manager, visit.caller, feed.name)
        for feed in page.items
        if any(map(visit.caller.may_see, feed.readers))
    }
    if len(page.items) == len(counts) == 1 and not visit.paging.after:
        kept = {name: visit.query.get(name) for name in ("check", "term")}
        return visit.redirect(url("quarantine", feed=page.items[0].name, **kept))
    return visit.page("quarantine/feeds.html", page=page, counts=counts)


def _cases(visit: Visit, desk: Desk, sheet: Sheet, told: Told | None = None) -> Response:
    wanted, counts = filter_of(visit), desk.counts()
    with visit.db.read() as session:
        names = choices.feed_names(session, visit.caller)
    values: dict[str, Any] = {"desk": desk, "wanted": wanted, "counts": counts, "feeds": names}
    if visit.query.get("state") == "closed":
        page = desk.closed_cases(wanted, visit.paging)
        return visit.page("quarantine/closed.html", page=page, **values)
    cards, matching = Page[Any](items=[]), 0
    if handle := visit.query.get("case"):
        cards.items = [card] if (card := desk.open_case(handle)) else []
    elif matching := desk.count(wanted, counts):
        cards = desk.open_cases(wanted, visit.paging)
        if not cards.items:  # the last page has just been cleared
            cards = desk.open_cases(wanted, Paging(limit=visit.paging.limit))
    values |= {"page": cards, "matching": matching, "sheet": sheet, "told": told}
    return visit.page("quarantine/cases.html", **values)
