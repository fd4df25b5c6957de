"""A feed's past: explanations, trials, levels and alerts; and erasure."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict

from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.storage.pages import Page
from fcd.values.moments import moment_of
from fcd.web import Admin, Body, Db, Pages, Steward, Viewer, takes
from fcd_manager.delivery.catching_up import catch_up
from fcd_manager.history.explain import explain
from fcd_manager.history.explanations import Explanation
from fcd_manager.history.prov import as_prov
from fcd_manager.history.search import Found, find_records
from fcd_manager.history.trial import Trial, try_rules
from fcd_manager.quarantine.decisions import Reason
from fcd_manager.routes.exchange import Manager
from fcd_manager.upkeep.erasure import Erasure, erase
from fcd_manager.watching import alerts, levels
from fcd_manager.watching.tables import Alert

router = APIRouter(tags=["history"])

At = Annotated[str | None, Query(description="A time, or a date, which means its end in UTC.")]
Reveal = Annotated[bool, Query(description="Show a steward sensitive values. It is audited.")]


class Erasing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str
    reason: Reason | None = None


@router.get("/feeds/{name}/search")
def search_records(name: str, text: str, caller: Viewer, manager: Manager) -> Found:
    """Find up to 50 current records by a part of their key or of a value, whatever its case."""
    return find_records(manager, caller, name, text)


@router.get("/feeds/{name}/explanation")
def explain_record(
    name: str,
    key: str,
    caller: Viewer,
    manager: Manager,
    term: str | None = None,
    at: At = None,
    reveal: Reveal = False,
) -> Explanation:
    """Each value's origin, translations, fixes and checks, and the record's revisions."""
    return explain(manager, caller, name, key, term, moment_of(at) if at else None, reveal=reveal)


@router.get("/feeds/{name}/provenance")
def export_provenance(
    name: str,
    key: str,
    caller: Viewer,
    manager: Manager,
    term: str | None = None,
    at: At = None,
    reveal: Reveal = False,
) -> dict[str, Any]:
    """The explanation as W3C PROV-JSON."""
    return as_prov(explain_record(name, key, caller, manager, term, at, reveal))


@router.post("/feeds/{name}/trial", openapi_extra=takes("application/yaml", "application/json"))
def try_feed_rules(
    name: str,
    caller: Steward,
    manager: Manager,
    body: Body,
    version: Annotated[int | None, Query(ge=1, le=2**31 - 1)] = None,
) -> Trial:
    """What would newly pass and fail under the rules in the body, or under an earlier version."""
    source = Source("the rules", body).unpacked(manager.limits, "body_bytes")
    return try_rules(manager, caller, name, version or read_document(source))


@router.get("/feeds/{name}/levels")
def list_levels(
    name: str, caller: Viewer, manager: Manager, paging: Pages
) -> Page[levels.LevelView]:
    """The newest first."""
    catch_up(manager, name)
    with manager.database.read() as session:
        return levels.list_levels(session, caller, name, paging)


@router.get("/alerts")
def list_alerts(caller: Viewer, db: Db, paging: Pages, feed: str | None = None) -> Page[Alert]:
    """The newest first."""
    with db.read() as session:
        return alerts.list_alerts(session, caller, feed, paging)


@router.post("/feeds/{name}/erasures")
def erase_record(name: str, erasing: Erasing, caller: Admin, manager: Manager) -> Erasure:
    """Take a record's values out of all that is stored of the feed. This cannot be undone."""
    return erase(
        manager, replace(caller, reason=erasing.reason or caller.reason), name, erasing.key
    )
