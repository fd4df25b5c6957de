"""A form of the quarantine page is read here, and carried out as a decision."""

import re
from dataclasses import dataclass, field
from typing import Any

from fcd.errors import InputError
from fcd.values.written_times import end_of
from fcd_console.page_requests import ROWS_A_PAGE, PageRequest, as_sent_back
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.cards import Card, CaseQueries, Cell
from fcd_manager.quarantine.cases import CaseFilter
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
from fcd_manager.rule_fixes.always import RuleFix, RuleFixOutcome, fix_always
from fcd_runtime.storage.columns import now

_SEEN = re.compile(r"([0-9a-f]+)-([0-9]{1,9})")


_CAUSES: dict[str, tuple[Cause, type[Decision]]] = {
    "save": (Cause.FIXED, Fix),
    "set": (Cause.FIXED, Fix),
    "waive": (Cause.WAIVED, Waiver),
    "discard": (Cause.DISCARDED, Decision),
    "recheck": (Cause.RECHECKED, Decision),
    "undo": (Cause.UNDONE, Undoing),
}


@dataclass
class CaseForm:
    """The form holds what a steward has typed into the cases of a page, and which are chosen."""

    cards: list[Card] = field(default_factory=list)
    """The cards are as the page showed them."""
    edits: dict[str, dict[str, str]] = field(default_factory=dict)
    """The typed values go by handle and term."""
    chosen: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, request: PageRequest, queries: CaseQueries) -> "CaseForm":
        seen = list(map(_SEEN.fullmatch, request.texts("seen")))
        if not all(seen) or len(seen) > ROWS_A_PAGE:
            raise InputError("this form is damaged; load the page again")
        cards = queries.as_seen({each[1]: int(each[2]) for each in seen if each}) if seen else []
        taken, _, suggestion = request.typed("take").partition(" ")
        form = cls(cards, chosen=set(request.texts("chosen")))
        for card in cards:
            for cell in card.cells:
                name = f"cell-{card.handle}-{cell.number}"
                text = suggestion if name == taken else request.typed(name)
                if name == request.text("put_back") and cell.may_put_back:
                    form.edits.setdefault(card.handle, {})[cell.term] = cell.sent or ""
                elif (name == taken or name in request.form) and text != _untouched(cell):
                    form.edits.setdefault(card.handle, {})[cell.term] = text
        return form


def filter_of(request: PageRequest) -> CaseFilter:
    return CaseFilter(**{name: request.query.get(name) or None for name in ("check", "term")})


def _untouched(cell: Cell) -> str:
    return as_sent_back("" if cell.is_masked else cell.value or "")


def carry_out(
    request: PageRequest, queries: CaseQueries, form: CaseForm, *, dry_run: bool
) -> Outcome:
    action = request.text("action") or "save"
    place = request.logs, request.caller, queries.feed.name
    if action == "upload":
        source = request.file("workbook").unpacked(request.limits, "body_bytes")
        return import_cases(*place, source, dry_run=dry_run, reveal=queries.reveals)
    if action not in _CAUSES:
        raise InputError(f"there is no action '{action}'")
    cause, kind = _CAUSES[action]
    fields, among = _fields(request, form, action)
    if among:
        fields |= _whom(request, form, among)
    decision = kind.model_validate(fields | {"dry_run": dry_run})
    outcome = decide(*place, cause, decision, among=among, reveal=queries.reveals)
    if action == "save":
        form.edits = {}
    else:
        form.chosen = set()
    return outcome


def mend(
    request: PageRequest, feed: str, *, dry_run: bool
) -> tuple[Outcome, RuleFixOutcome | None]:
    """Set a value in all the cases of a group, and on request make a rule of that."""
    fields = {
        "all": Matching.model_validate_json(request.required("group")),
        "values": {request.typed("term"): request.text("value")},
        "seen": request.required("version"),
        "dry_run": dry_run,
    }
    place = request.logs, request.caller, feed
    if not request.is_ticked("always"):
        return decide(*place, Cause.FIXED, Fix.model_validate(fields), reveal=False), None
    tried = None if dry_run else request.required("tried")
    rule = fix_always(*place, RuleFix.model_validate(fields | {"tried": tried}))
    return rule.cases, rule


def recheck_all(request: PageRequest, feed: str, *, dry_run: bool) -> Outcome:
    """Recheck every open case, whatever the page's filter."""
    fields = {"all": Matching(), "seen": request.required("version"), "dry_run": dry_run}
    decision = Decision.model_validate(fields)
    return decide(request.logs, request.caller, feed, Cause.RECHECKED, decision, reveal=False)


def _fields(
    request: PageRequest, form: CaseForm, action: str
) -> tuple[dict[str, Any], Matching | None]:
    """Give the decision's own fields, and what the cases must match if they are yet to be found."""
    wanted = Matching(**filter_of(request).model_dump())
    match action:
        case "save":
            edited = [card for card in form.cards if card.handle in form.edits]
            if not edited:
                raise InputError("no value has been changed; type a new one, or take the nearest")
            return {"records": [_named(card, form.edits[card.handle]) for card in edited]}, None
        case "undo":
            return {"decision": request.required("decision")}, None
        case "set":
            term, current = request.required("term"), request.text("where")
            wanted.where = {term: current} if current else {}
            return {"values": {term: request.text("value")}, "only": request.text("only")}, wanted
        case "waive":
            until = request.required("until")
            with request.about("until"):
                if end_of(until, now()) <= now():
                    raise InputError("a waiver needs an end that lies in the future")
            request.required("reason")
            wanted.check = wanted.check or request.text("check")
            return {"until": until, "any_value": request.is_ticked("any_value")}, wanted
        case "discard":
            request.required("reason")
    return {}, wanted


def _whom(request: PageRequest, form: CaseForm, wanted: Matching) -> dict[str, Any]:
    """Name the chosen cases, or all that matched when the page was made."""
    is_for_all = request.text("scope") == "all"
    if any(is_for_all or handle in form.chosen for handle in form.edits):
        raise InputError("first save the fixes that you have typed, or these cases go without them")
    if is_for_all:
        return {"all": wanted, "seen": request.required("version")}
    if not (chosen := [card for card in form.cards if card.handle in form.chosen]):
        raise InputError("choose at least one case")
    return {"records": [_named(card, {}) for card in chosen]}


def _named(card: Card, values: dict[str, str]) -> NamedRecord:
    return NamedRecord(key=card.handle, revision=card.revision, values=dict(values))
