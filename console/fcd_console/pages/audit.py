"""The audit pages show the audit log, with each change on a line, and verify its chain."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Response

from fcd_console.page_requests import Admin, Viewer
from fcd_manager.access import audit_log
from fcd_manager.access.audit_log import RECORD, EntryView
from fcd_manager.reports import audit_entries

router = APIRouter(prefix="/audit")


Difference = tuple[str, str | None, str | None]
"""A difference says what has changed, from what, and to what."""


@dataclass
class AuditLine:
    entry: EntryView
    differences: list[Difference]
    feed: str | None
    """The feed is named if the entry is about a record."""


def _line_of(entry: EntryView) -> AuditLine:
    before, after = _flat(entry.before), _flat(entry.after)
    if not entry.action.startswith(f"{RECORD}."):
        return AuditLine(entry, list(_differences(before, after)), None)
    old, new = before.pop("values", {}), after.pop("values", {})
    values = [(term, old.get(term), value) for term, value in new.items()]
    others = [each for each in _differences(before, after) if each[0] not in ("key", "revision")]
    return AuditLine(entry, [*values, *others], entry.subject.partition("/")[0])


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    for name in before | after:
        old, new = _in_words(before.get(name)), _in_words(after.get(name))
        if old != new or (name in before and old == "(not shown)"):
            yield name, old, new


def _flat(details: Any) -> dict[str, Any]:
    if isinstance(details, dict):
        return dict(details)
    return {} if details is None else {"value": details}


def _in_words(value: Any) -> str | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value) or None
    if value is None or value == {}:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@router.get("")
def list_entries(request: Viewer) -> Response:
    wanted = {name: request.asked(name) for name in ("subject", "actor", "action")}
    page = audit_entries.list_entries(
        request.db, request.store, request.caller, request.paging, **wanted
    )
    lines = list(map(_line_of, page.items))
    return request.page("audit/entries.html", page=page, lines=lines, wanted=wanted)


@router.get("/verification")
def offer_verification(request: Admin) -> Response:
    return request.page("audit/verification.html", found=None)


@router.post("/verification")
def verify(request: Admin) -> Response:
    head = request.text("head")
    found = audit_log.verify(request.db, head.lower() if head else None)
    return request.page("audit/verification.html", found=found)
