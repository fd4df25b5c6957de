"""These routes tell a feed's past: search, explanations, trials, levels and audit entries."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.values.written_times import moment_of
from fcd_manager.access import audit_log
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.web import Logs, Store
from fcd_manager.history import levels
from fcd_manager.reports.audit_entries import list_entries
from fcd_manager.reports.explain.explain import explain
from fcd_manager.reports.explain.explanations import Explanation
from fcd_manager.reports.explain.prov import as_prov
from fcd_manager.reports.search import Found, find_records
from fcd_manager.reports.trial import Trial, try_rules
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Body, Db, Pages, Steward, Viewer, takes

router = APIRouter(tags=["history"])
administration_router = APIRouter(tags=["administration"])

At = Annotated[str | None, Query(description="A time, or a date, which means its end in UTC.")]
Reveal = Annotated[bool, Query(description="Show a steward sensitive values. It is audited.")]


@router.get("/feeds/{name}/search")
def search_records(name: str, text: str, caller: Viewer, logs: Logs) -> Found:
    """Find up to 50 current records by a part of their key or of a value, whatever its case."""
    return find_records(logs, caller, name, text)


@router.get("/feeds/{name}/explanation")
def explain_record(
    name: str,
    key: str,
    caller: Viewer,
    logs: Logs,
    term: str | None = None,
    at: At = None,
    reveal: Reveal = False,
) -> Explanation:
    """Tell each value's origin, translations, fixes and checks, and the record's revisions."""
    return explain(logs, caller, name, key, term, moment_of(at) if at else None, reveal=reveal)


@router.get("/feeds/{name}/provenance")
def export_provenance(
    name: str,
    key: str,
    caller: Viewer,
    logs: Logs,
    term: str | None = None,
    at: At = None,
    reveal: Reveal = False,
) -> dict[str, Any]:
    """Give a record's explanation as W3C PROV-JSON."""
    return as_prov(explain_record(name, key, caller, logs, term, at, reveal))


@router.post("/feeds/{name}/trial", openapi_extra=takes("application/yaml", "application/json"))
def try_feed_rules(
    name: str,
    caller: Steward,
    logs: Logs,
    body: Body,
    version: Annotated[int | None, Query(ge=1, le=2**31 - 1)] = None,
    clean: Annotated[bool, Query(description="Try them as if the feed cleaned records.")] = False,
) -> Trial:
    """Tell what would newly pass and fail under the rules in the body, or an earlier version."""
    source = Source("the rules", body).unpacked(logs.store.limits, "body_bytes")
    return try_rules(logs, caller, name, version or read_document(source), cleaning=clean)


@router.get("/feeds/{name}/levels")
def list_levels(name: str, caller: Viewer, logs: Logs, paging: Pages) -> Page[levels.LevelView]:
    """List a feed's levels, the newest first."""
    catch_up(logs, name)
    with logs.database.read() as session:
        return levels.list_levels(session, caller, name, paging)


@administration_router.get("/audit")
def list_audit_entries(
    caller: Viewer,
    database: Db,
    store: Store,
    paging: Pages,
    subject: str | None = None,
    actor: str | None = None,
    action: str | None = None,
) -> Page[audit_log.EntryView]:
    """List audit entries, the newest first. `action` is such as `feed.changed`, or only `feed`."""
    return list_entries(
        database, store, caller, paging, subject=subject, actor=actor, action=action
    )
