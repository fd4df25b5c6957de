"""From a form of the quarantine page to a decision."""

from typing import Any

from fcd.errors import InputError
from fcd.values.written_times import end_of
from fcd_console.pages.quarantine.sheet import Sheet, filter_of
from fcd_console.visit import Visit
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.cards import Card, CaseQueries
from fcd_manager.quarantine.decisions import (
    Decision,
    Fix,
    Matching,
    NamedRecord,
    Undoing,
    Waiver,
    decide,
)
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.quarantine.workbook import import_cases
from fcd_runtime.storage.columns import now

_CAUSES: dict[str, tuple[Cause, type[Decision]]] = {
    "save": (Cause.FIXED, Fix),
    "set": (Cause.FIXED, Fix),
    "waive": (Cause.WAIVED, Waiver),
    "discard": (Cause.DISCARDED, Decision),
    "recheck": (Cause.RECHECKED, Decision),
    "undo": (Cause.UNDONE, Undoing),
}


def carry_out(visit: Visit, desk: CaseQueries, sheet: Sheet, *, dry_run: bool) -> Outcome:
    action, place = (
        visit.text("action") or "save",
        (visit.manager.logs, visit.caller, desk.feed.name),
    )
    if action == "upload":
        source = visit.file("workbook").unpacked(visit.manager.store.limits, "body_bytes")
        return import_cases(*place, source, dry_run=dry_run, reveal=desk.reveals)
    if action not in _CAUSES:
        raise InputError(f"there is no action '{action}'")
    cause, kind = _CAUSES[action]
    fields, among = _fields(visit, sheet, action)
    if among:
        fields |= _whom(visit, sheet, among)
    decision = kind.model_validate(fields | {"dry_run": dry_run})
    outcome = decide(*place, cause, decision, among=among, reveal=desk.reveals)
    if action == "save":
        sheet.edits = {}
    else:
        sheet.chosen = set()
    return outcome


def _fields(visit: Visit, sheet: Sheet, action: str) -> tuple[dict[str, Any], Matching | None]:
    """Give the decision's own fields, and what the cases must match if they are yet to be found."""
    wanted = Matching(**filter_of(visit).model_dump())
    match action:
        case "save":
            edited = [card for card in sheet.cards if card.handle in sheet.edits]
            if not edited:
                raise InputError("no value has been changed; type a new one, or take the nearest")
            return {"records": [_named(card, sheet.edits[card.handle]) for card in edited]}, None
        case "undo":
            return {"decision": visit.required("decision")}, None
        case "set":
            term, current = visit.required("term"), visit.text("where")
            wanted.where = {term: current} if current else {}
            return {"values": {term: visit.text("value")}, "only": visit.text("only")}, wanted
        case "waive":
            until = visit.required("until")
            with visit.about("until"):
                if end_of(until, now()) <= now():
                    raise InputError("a waiver needs an end that lies in the future")
            visit.required("reason")
            wanted.check = wanted.check or visit.text("check")
            return {"until": until, "any_value": visit.is_ticked("any_value")}, wanted
        case "discard":
            visit.required("reason")
    return {}, wanted


def _whom(visit: Visit, sheet: Sheet, wanted: Matching) -> dict[str, Any]:
    """Name the chosen cases, or all that matched when the page was made."""
    is_for_all = visit.text("scope") == "all"
    if any(is_for_all or handle in sheet.chosen for handle in sheet.edits):
        raise InputError("first save the fixes that you have typed, or these cases go without them")
    if is_for_all:
        return {"all": wanted, "seen": visit.required("version")}
    if not (chosen := [card for card in sheet.cards if card.handle in sheet.chosen]):
        raise InputError("choose at least one case")
    return {"records": [_named(card, {}) for card in chosen]}


def _named(card: Card, values: dict[str, str]) -> NamedRecord:
    return NamedRecord(key=card.handle, revision=card.revision, values=dict(values))
