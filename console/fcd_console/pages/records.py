"""Records: a search, and one record's timeline."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, NotFoundError
from fcd.values.written_times import moment_of
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer, Visit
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
def show_record(visit: Viewer, feed: str = "", key: str = "", record: str = "") -> Response:
    """A whole key leads to its record, and any other text to the records that hold it."""
    told = found = None
    with visit.attempt():
        if key.strip():
            try:
                told = _explained(visit, feed, key)
            except NotFoundError:
                found = find_records(visit.manager.logs, visit.caller, feed, key)
                if not found.records or visit.query.get("at"):
                    raise
        elif record:
            told = _explained(visit, feed, record)
    if told and told.has_sensitive_key and key:  # so that it stays in no address
        at = visit.query.get("at")
        return visit.redirect(url("records", feed=feed, record=told.handle, at=at))
    return _page(visit, feed, told, found)


@router.post("")
def undo_decisions(visit: Steward, feed: str, record: str) -> Response:
    with visit.attempt():
        seen = {"key": record, "revision": visit.required("revision")}
        decision = Decision(records=[NamedRecord.model_validate(seen)])
        outcome = decide(
            visit.manager.logs, visit.caller, feed, Cause.UNDONE, decision, reveal=False
        )
        notice = f"The decisions are undone. {_AFTER_UNDOING.get(outcome.records[0].state, '')}"
        return visit.redirect(url("records", feed=feed, record=record), notice)
    return _page(visit, feed, _explained(visit, feed, record))


def _explained(visit: Visit, feed: str, key: str) -> Explanation:
    with visit.about("feed"):
        if not feed:
            raise InputError("choose the record's feed")
    with visit.about("at"):
        at = moment_of(visit.query["at"]) if visit.query.get("at") else None
    reveal = visit.is_steward and bool(visit.query.get("reveal"))
    return explain(visit.manager.logs, visit.caller, feed, key, at=at, reveal=reveal)


def _page(
    visit: Visit, feed: str, told: Explanation | None, found: Found | None = None
) -> Response:
    if told is None:
        with visit.db.read() as session:
            names = choices.feed_names(session, visit.caller)
        return visit.page("records/find.html", feeds=names, found=found)
    return visit.page(
        "records/timeline.html", told=told, desk=CaseQueries(visit.manager.logs, visit.caller, feed)
    )
