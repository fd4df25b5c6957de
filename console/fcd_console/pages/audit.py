"""The audit log, and the verification of its chain."""

from fastapi import APIRouter, Response

from fcd_console.audit_lines import line_of
from fcd_console.visit import Admin, Viewer, Visit
from fcd_manager.access import audit_log
from fcd_manager.reports import audit_entries

router = APIRouter(prefix="/audit")


@router.get("")
def list_entries(visit: Viewer) -> Response:
    wanted = {name: _asked(visit, name) for name in ("subject", "actor", "action")}
    page = audit_entries.list_entries(
        visit.manager.database, visit.manager.store, visit.caller, visit.paging, **wanted
    )
    lines = list(map(line_of, page.items))
    return visit.page("audit/entries.html", page=page, lines=lines, wanted=wanted)


@router.get("/verification")
def offer_verification(visit: Admin) -> Response:
    return visit.page("audit/verification.html", found=None)


@router.post("/verification")
def verify(visit: Admin) -> Response:
    head = visit.text("head")
    found = audit_log.verify(visit.db, head.lower() if head else None)
    return visit.page("audit/verification.html", found=found)


def _asked(visit: Visit, name: str) -> str | None:
    return visit.query.get(name, "").strip() or None
