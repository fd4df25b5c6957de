"""From a form of the quarantine page to a decision, and from its outcome to what the page says."""

import re
from dataclasses import dataclass

from fcd.errors import ConflictError, InputError, count_of
from fcd.scoring.findings import MASK
from fcd.storage.columns import now
from fcd.values.moments import end_of
from fcd.values.text import clean_text, name_key
from fcd_console.pages.quarantine.sheet import Sheet, filter_of
from fcd_console.visit import Visit
from fcd_manager.history.tables import Cause, State
from fcd_manager.quarantine.cards import Card
from fcd_manager.quarantine.decisions import Decision, Fix, Matching, NamedRecord, Waiver, decide
from fcd_manager.quarantine.desk import Desk
from fcd_manager.quarantine.execution import Outcome, RecordOutcome
from fcd_manager.quarantine.workbook import import_cases

_FAILING_LISTED = 3
_ADVICE_FOR_PROGRAMS = re.compile(r"; to replace that, give revision [0-9]+")


@dataclass(frozen=True)
class Told:
    outcome: Outcome
    failing: list[tuple[str, RecordOutcome]]
    """The first few that stay quarantined, each beside its title."""
    keys: set[str]


def carry_out(visit: Visit, desk: Desk, sheet: Sheet) -> Told:
    secrecy, action = desk.secrecy(), visit.text("action") or "save"
    masked = {card.key for card in sheet.cards if card.is_masked}
    if action == "upload":
        source = visit.file("workbook").unpacked(visit.manager.limits, "body_bytes")
        outcome = import_cases(visit.manager, visit.caller, desk.feed.name, source)
    else:
        cause, decision = _decision(visit, desk, sheet, action)
        masks = secrecy.hides_key() or bool(masked)
        try:
            outcome = decide(
                visit.manager, visit.caller, desk.feed.name, cause, decision, masks_keys=masks
            )
        except ConflictError as refusal:
            advice = _ADVICE_FOR_PROGRAMS.sub("; choose the case to replace that", str(refusal))
            raise ConflictError(advice) from refusal
    if action == "save":
        sheet.edits = {}
    else:
        sheet.chosen = set()

    def title_of(record: RecordOutcome) -> str:
        is_hidden = secrecy.hides_key([finding.check for finding in record.findings])
        return MASK if is_hidden or record.key in masked else record.key

    failing = [each for each in outcome.records if each.state == State.QUARANTINED]
    listed = [(title_of(each), each) for each in failing[:_FAILING_LISTED]]
    return Told(outcome, listed, {each.key for each in failing})


def _decision(visit: Visit, desk: Desk, sheet: Sheet, action: str) -> tuple[Cause, Decision]:
    match action:
        case "save":
            edited = [card for card in sheet.cards if card.handle in sheet.edits]
            if not edited:
                raise InputError("no value has been changed; type a new one, or take the nearest")
            records = [_named(card, sheet.edits[card.handle]) for card in edited]
            return Cause.FIXED, Fix(records=records)
        case "set":
            term, current = visit.required("term"), visit.text("where")
            whom = _whom(visit, desk, sheet, where={term: current} if current else {})
            return Cause.FIXED, Fix(**dict(whom), values={term: visit.text("value")})
        case "waive":
            check, until = filter_of(visit).check or visit.text("check"), visit.required("until")
            with visit.about("until"):
                if end_of(until, now()) <= now():
                    raise InputError("a waiver needs an end that lies in the future")
            visit.required("reason")
            whom = _whom(visit, desk, sheet, check=check)
            return Cause.WAIVED, Waiver(**dict(whom), checks=[check] if check else [], until=until)
        case "discard":
            visit.required("reason")
            return Cause.DISCARDED, _whom(visit, desk, sheet)
        case "recheck":
            return Cause.RECHECKED, _whom(visit, desk, sheet)
    raise InputError(f"there is no action '{action}'")


def _whom(
    visit: Visit,
    desk: Desk,
    sheet: Sheet,
    check: str | None = None,
    where: dict[str, str] | None = None,
) -> Decision:
    """The chosen cases or all that match; of those, the ones with this check and these values."""
    is_for_all = visit.text("scope") == "all"
    if any(is_for_all or handle in sheet.chosen for handle in sheet.edits):
        raise InputError("first save the fixes that you have typed, or these cases go without them")
    if is_for_all:
        wanted = filter_of(visit)
        matching = desk.count(wanted, desk.counts())
        # Otherwise a message that came a moment ago would be decided unseen.
        if visit.text("matching") != str(matching):
            now_there = count_of(matching, "case")
            raise ConflictError(f"the filter now finds {now_there}; look again, then decide")
        narrowed = Matching(check=check or wanted.check, term=wanted.term, where=dict(where or {}))
        return Decision(all=narrowed)
    chosen = [card for card in sheet.cards if card.handle in sheet.chosen]
    if not chosen:
        raise InputError("choose at least one case")
    if not (meant := [card for card in chosen if _fits(card, check, where or {})]):
        lack = f"fails {check}" if check else "has that value"
        raise InputError(f"no chosen case {lack}")
    return Decision(records=[_named(card, {}) for card in meant])


def _fits(card: Card, check: str | None, where: dict[str, str]) -> bool:
    values = {name_key(cell.term): clean_text(cell.value or "") for cell in card.cells}
    if any(values.get(name_key(term)) != clean_text(value) for term, value in where.items()):
        return False
    return check is None or name_key(check) in (name_key(each.check) for each in card.findings)


def _named(card: Card, values: dict[str, str]) -> NamedRecord:
    return NamedRecord(key=card.key, revision=card.revision, values=dict(values))
