"""A record's timeline, found by its feed and key."""

from fastapi import APIRouter, Response

from fcd.errors import InputError
from fcd.values.moments import moment_of
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer, Visit
from fcd_manager.history.tables import Cause
from fcd_manager.history.timeline import Timeline, timeline_of_handle, timeline_of_key
from fcd_manager.quarantine.decisions import Decision, NamedRecord, decide
from fcd_manager.quarantine.desk import Desk

router = APIRouter(prefix="/records")

_AFTER_UNDOING = {
    "passed": "The record passes without them.",
    "quarantined": "The record is in quarantine again.",
}


@router.get("")
def show_record(visit: Viewer, feed: str = "", key: str = "", record: str = "") -> Response:
    timeline = None
    if key.strip() or record:
        with visit.attempt():
            timeline = _timeline(visit, feed, key, record)
    if timeline and timeline.is_masked and key and timeline.told.revisions:
        at = visit.query.get("at")
        return visit.redirect(url("records", feed=feed, record=timeline.handle, at=at))
    return _page(visit, feed, timeline)


@router.post("")
def undo_decisions(visit: Steward, feed: str, record: str) -> Response:
    timeline = timeline_of_handle(visit.manager, visit.caller, feed, record)
    with visit.attempt():
        seen = {"key": timeline.told.key, "revision": visit.required("revision")}
        decision = Decision(records=[NamedRecord.model_validate(seen)])
        outcome = decide(
            visit.manager, visit.caller, feed, Cause.UNDONE, decision, masks_keys=timeline.is_masked
        )
        notice = f"The decisions are undone. {_AFTER_UNDOING.get(outcome.records[0].state, '')}"
        return visit.redirect(url("records", feed=feed, record=record), notice)
    return _page(visit, feed, timeline)


def _timeline(visit: Visit, feed: str, key: str, handle: str) -> Timeline:
    with visit.about("feed"):
        if not feed:
            raise InputError("choose the record's feed")
    with visit.about("at"):
        at = moment_of(visit.query["at"]) if visit.query.get("at") else None
    if key.strip():
        return timeline_of_key(visit.manager, visit.caller, feed, key, at)
    return timeline_of_handle(visit.manager, visit.caller, feed, handle, at)


def _page(visit: Visit, feed: str, timeline: Timeline | None) -> Response:
    if timeline is None:
        with visit.db.read() as session:
            names = choices.feed_names(session, visit.caller)
        return visit.page("records/find.html", feeds=names)
    desk = Desk(visit.manager, visit.caller, feed)
    return visit.page("records/timeline.html", timeline=timeline, told=timeline.told, desk=desk)
