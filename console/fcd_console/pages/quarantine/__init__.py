"""The quarantine pages show a feed's cases, and take the decisions on them.

A decision posts to the page's own address and is answered with the page, not with a redirect, since
the page then tells of each record, and keeps what was typed for the others.

A record is named by its handle, a keyed hash, so no link or cursor holds a sensitive key.
"""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.quarantine.decisions import CaseForm, carry_out, filter_of, mend, recheck_all
from fcd_manager.delivery.files import WORKBOOK
from fcd_manager.delivery.web import download
from fcd_manager.feeds import feeds
from fcd_manager.quarantine import cases
from fcd_manager.quarantine.cards import CaseQueries
from fcd_manager.quarantine.decisions import list_decisions
from fcd_manager.quarantine.groups import list_groups
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.quarantine.workbook import export_cases
from fcd_runtime.storage.pages import Page, Paging

router = APIRouter(prefix="/quarantine")


@router.get("")
def list_cases(request: Viewer, feed: str = "") -> Response:
    return _cases(request, _queries(request, feed), CaseForm()) if feed else _feeds(request)


@router.post("")
def decide(request: Steward, feed: str) -> Response:
    """Take a decision. A dialog first asks for a preview, then sends its form again, confirmed."""
    queries, form, outcome = _queries(request, feed), CaseForm(), None
    with request.attempt():
        form = CaseForm.of(request, queries)
        outcome = carry_out(request, queries, form, dry_run=_is_preview(request))
    if _is_preview(request):
        return request.page(
            "quarantine/preview.html", feed=queries.feed, outcome=outcome, rule=None
        )
    return _cases(request, queries, form, outcome)


@router.get("/values")
def list_values(request: Viewer, feed: str) -> Response:
    return _values(request, _queries(request, feed))


@router.post("/values")
def decide_by_value(request: Steward, feed: str) -> Response:
    queries, outcome, rule = _queries(request, feed), None, None
    with request.attempt():
        if request.text("action") == "undo":
            outcome = carry_out(request, queries, CaseForm(), dry_run=_is_preview(request))
        elif request.text("action") == "recheck":
            outcome = recheck_all(request, queries.feed.name, dry_run=_is_preview(request))
        else:
            outcome, rule = mend(request, queries.feed.name, dry_run=_is_preview(request))
    if _is_preview(request):
        return request.page(
            "quarantine/preview.html", feed=queries.feed, outcome=outcome, rule=rule
        )
    return _values(request, queries, outcome=outcome, rule=rule)


@router.get("/workbook")
def download_workbook(request: Steward, feed: str) -> Response:
    write = partial(export_cases, request.logs, request.caller, feed, filter_of(request))
    return download(write, f"cases-{_queries(request, feed).feed.name}.xlsx", WORKBOOK)


def _queries(request: PageRequest, feed: str) -> CaseQueries:
    return CaseQueries(request.logs, request.caller, feed, reveal=bool(request.query.get("reveal")))


def _is_preview(request: PageRequest) -> bool:
    return request.is_ticked("preview") and not request.is_ticked("confirmed")


def _frame(request: PageRequest, queries: CaseQueries) -> dict[str, Any]:
    """Give what every tab shows. The version is read first, so that it covers nothing unseen."""
    values: dict[str, Any] = {"version": queries.version(), "counts": queries.counts()}
    values |= {"queries": queries, "wanted": filter_of(request), "rule": None, "outcome": None}
    return values | {"feeds": forms.feed_names(request)}


def _values(request: PageRequest, queries: CaseQueries, **decided: object) -> Response:
    values: dict[str, Any] = _frame(request, queries) | decided
    groups = partial(list_groups, request.logs, request.caller, queries.feed.name, values["wanted"])
    page = groups(request.paging)
    if request.paging.after and not page.items:  # the last page has just been cleared
        page = groups(Paging(limit=request.paging.limit))
    return request.page("quarantine/values.html", page=page, **values)


def _feeds(request: PageRequest) -> Response:
    page = request.read(feeds.list_feeds, request.paging)
    counts = {
        feed.name: cases.open_case_counts(request.logs, request.caller, feed.name)
        for feed in page.items
        if any(map(request.caller.may_see, feed.readers))
    }
    if len(page.items) == len(counts) == 1 and not request.paging.after:
        kept = {name: request.query.get(name) for name in ("check", "term")}
        return request.redirect(url("quarantine", feed=page.items[0].name, **kept))
    warns = {
        name: cases.warning_checks(request.db, request.store, request.caller, name)
        for name in counts
    }
    return request.page("quarantine/feeds.html", page=page, counts=counts, warns=warns)


def _cases(
    request: PageRequest, queries: CaseQueries, form: CaseForm, outcome: Outcome | None = None
) -> Response:
    values: dict[str, Any] = _frame(request, queries) | {"outcome": outcome}
    wanted, counts = values["wanted"], values["counts"]
    place, paging = (request.logs, request.caller, queries.feed.name), request.paging
    if request.query.get("state") == "closed":
        page = cases.list_cases(*place, wanted, paging, are_open=False, reveal=queries.reveals)
        return request.page("quarantine/closed.html", page=page, **values)
    if request.query.get("state") == "decisions":
        decisions = list_decisions(*place, paging)
        return request.page("quarantine/decisions.html", page=decisions, **values)
    cards, matching = Page[Any](items=[]), 0
    if handle := request.query.get("case"):
        cards.items = [card] if (card := queries.open_case(handle)) else []
    elif matching := queries.count(wanted, counts):
        cards = queries.open_cases(wanted, paging)
        if not cards.items:  # the last page has just been cleared
            cards = queries.open_cases(wanted, Paging(limit=paging.limit))
    values |= {"page": cards, "matching": matching, "form": form}
    decided = {record.handle for record in outcome.records} if outcome else set()
    return request.page("quarantine/cases.html", decided=decided, **values)
