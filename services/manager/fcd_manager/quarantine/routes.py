"""These routes serve cases and decisions. Keys go in the query or the body, which no log holds."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fcd.readers.source import Source
from fcd_manager.delivery.files import WORKBOOK
from fcd_manager.delivery.web import download
from fcd_manager.feeds.web import Logs
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine import cases, workbook
from fcd_manager.quarantine.cases import CaseFilter, CaseView
from fcd_manager.quarantine.decisions import (
    Decision,
    DecisionView,
    Fix,
    Undoing,
    Waiver,
    decide,
    list_decisions,
)
from fcd_manager.quarantine.groups import ValueGroup, list_groups
from fcd_manager.quarantine.outcomes import Outcome
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Body, Pages, Steward, Viewer, takes

router = APIRouter(prefix="/feeds/{name}", tags=["quarantine"])

Check = Annotated[str | None, Query(description="Only cases that fail this check.")]
Term = Annotated[str | None, Query(description="Only cases that fail on this term.")]


@router.get("/cases")
def list_cases(
    name: str,
    caller: Viewer,
    logs: Logs,
    paging: Pages,
    check: Check = None,
    term: Term = None,
    state: Literal["open", "closed"] = "open",
) -> Page[CaseView]:
    wanted = CaseFilter(check=check, term=term)
    return cases.list_cases(logs, caller, name, wanted, paging, are_open=state == "open")


@router.get("/cases/counts")
def count_cases(name: str, caller: Viewer, logs: Logs) -> dict[str, int]:
    """Count, for each check, the open cases that fail it."""
    return cases.open_case_counts(logs, caller, name).checks


@router.get("/cases/values")
def list_failing_values(
    name: str, caller: Viewer, logs: Logs, paging: Pages, check: Check = None, term: Term = None
) -> Page[ValueGroup]:
    """Group the open cases by check and failing value, the largest group first."""
    return list_groups(logs, caller, name, CaseFilter(check=check, term=term), paging)


@router.get(
    "/cases/workbook", response_class=Response, responses={200: {"content": {WORKBOOK: {}}}}
)
def export_cases(
    name: str, caller: Steward, logs: Logs, check: Check = None, term: Term = None
) -> Response:
    """Give the open cases as a workbook, with the failing cells marked, to edit and hand back."""
    wanted = CaseFilter(check=check, term=term)
    write = partial(workbook.export_cases, logs, caller, name, wanted)
    return download(write, "cases.xlsx", WORKBOOK)


@router.post("/cases/workbook", openapi_extra=takes(WORKBOOK, "text/csv"))
def import_cases(
    name: str, caller: Steward, logs: Logs, body: Body, dry_run: bool = False
) -> Outcome:
    """Carry out the edits in that workbook: all of them, or none."""
    source = Source("the workbook", body).unpacked(logs.store.limits, "body_bytes")
    return workbook.import_cases(logs, caller, name, source, dry_run=dry_run)


@router.get("/cases/decisions")
def list_feed_decisions(name: str, caller: Viewer, logs: Logs, paging: Pages) -> Page[DecisionView]:
    """List a feed's decisions, the newest first."""
    return list_decisions(logs, caller, name, paging)


@router.get("/case")
def show_case(name: str, key: str, caller: Viewer, logs: Logs) -> CaseView:
    return cases.show_case(logs, caller, name, key)


@router.post("/cases/fix")
def fix_cases(name: str, fix: Fix, caller: Steward, logs: Logs) -> Outcome:
    """Set values, which hold until the provider's own change. Records that pass are delivered."""
    return decide(logs, caller, name, Cause.FIXED, fix)


@router.post("/cases/waive")
def waive_cases(name: str, waiver: Waiver, caller: Steward, logs: Logs) -> Outcome:
    """Let checks not apply to the present values of these records, for a reason and for a time."""
    return decide(logs, caller, name, Cause.WAIVED, waiver)


@router.post("/cases/discard")
def discard_cases(name: str, decision: Decision, caller: Steward, logs: Logs) -> Outcome:
    """Close the cases. The records stay quarantined until the provider changes them."""
    return decide(logs, caller, name, Cause.DISCARDED, decision)


@router.post("/cases/recheck")
def recheck_cases(name: str, decision: Decision, caller: Steward, logs: Logs) -> Outcome:
    """Check records again, as after a change of the rules."""
    return decide(logs, caller, name, Cause.RECHECKED, decision)


@router.post("/cases/undo")
def undo_decisions(name: str, decision: Undoing, caller: Steward, logs: Logs) -> Outcome:
    """Undo one decision as a whole, or end all the fixes, waivers and discards of some records."""
    return decide(logs, caller, name, Cause.UNDONE, decision)
