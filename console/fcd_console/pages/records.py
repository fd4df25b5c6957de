"""The record pages search for records, and show the timeline of one."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, NotFoundError
from fcd.values.written_times import moment_of
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.cards import CaseQueries
from fcd_manager.quarantine.decisions import Decision, NamedRecord, decide
from fcd_manager.reports.explain.explain import explain
from fcd_manager.reports.explain.explanations import Explanation
from fcd_manager.reports.search import Found, find_records

router = APIRouter(prefix="/records")

_AFTER_UNDOING = {
    "passed": "The record passes without them.",
    "quarantined": "The record is in quarantine again.",
}


@router.get("")
def show_record(request: Viewer, feed: str = "", key: str = "", record: str = "") -> Response:
    """Show the record that has this whole key, or else the records that hold the text."""
    explanation = found = None
    with request.attempt():
        if key.strip():
            try:
                explanation = _explained(request, feed, key)
            except NotFoundError:
                found = find_records(request.logs, request.caller, feed, key)
                if not found.records or request.query.get("at"):
                    raise
        elif record:
            explanation = _explained(request, feed, record)
    if explanation and explanation.has_sensitive_key and key:  # so that it stays in no address
        at = request.query.get("at")
        return request.redirect(url("records", feed=feed, record=explanation.handle, at=at))
    return _page(request, feed, explanation, found)


@router.post("")
def undo_decisions(request: Steward, feed: str, record: str) -> Response:
    with request.attempt():
        seen = {"key": record, "revision": request.required("revision")}
        decision = Decision(records=[NamedRecord.model_validate(seen)])
        outcome = decide(request.logs, request.caller, feed, Cause.UNDONE, decision, reveal=False)
        notice = f"The decisions are undone. {_AFTER_UNDOING.get(outcome.records[0].state, '')}"
        return request.redirect(url("records", feed=feed, record=record), notice)
    return _page(request, feed, _explained(request, feed, record))


def _explained(request: PageRequest, feed: str, key: str) -> Explanation:
    with request.about("feed"):
        if not feed:
            raise InputError("choose the record's feed")
    with request.about("at"):
        at = moment_of(request.query["at"]) if request.query.get("at") else None
    reveal = request.is_steward and bool(request.query.get("reveal"))
    return explain(request.logs, request.caller, feed, key, at=at, reveal=reveal)


def _page(
    request: PageRequest, feed: str, explanation: Explanation | None, found: Found | None = None
) -> Response:
    if explanation is None:
        return request.page("records/find.html", feeds=forms.feed_names(request), found=found)
    queries = CaseQueries(request.logs, request.caller, feed)
    return request.page("records/timeline.html", explanation=explanation, queries=queries)
