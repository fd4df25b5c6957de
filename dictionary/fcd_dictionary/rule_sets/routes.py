"""The rule sets' routes show, register, compare and roll back rule sets."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from fcd.limits import Limits
from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_dictionary.rule_sets.rule_sets import RuleSetView
from fcd_dictionary.web import Version
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Body, Db, Pages, SetLimits, Steward, Viewer, takes

router = APIRouter(tags=["rules"])

ContractObject = Annotated[
    str | None, Query(alias="object", description="Which of a data contract's schema objects.")
]

_RULES = takes("application/yaml", "application/json")


def _file(body: bytes, limits: Limits) -> Source:
    return Source("the rules", body).unpacked(limits, "body_bytes")


@router.get("/rule-sets")
def list_rule_sets(caller: Viewer, db: Db, paging: Pages) -> Page[RuleSetView]:
    with db.read() as session:
        return rule_sets.list_rule_sets(session, caller, paging)


@router.get("/rule-sets/{name}")
def show_rules(name: str, caller: Viewer, db: Db, version: Version = None) -> dict[str, Any]:
    """Show the active version, or the one named."""
    with db.read() as session:
        return rule_sets.rules_document(session, caller.owner(), name, version)


@router.post("/rule-sets/{name}/versions", openapi_extra=_RULES)
def add_version(
    name: str,
    caller: Steward,
    body: Body,
    db: Db,
    limits: SetLimits,
    compatibility: Compatibility | None = None,
    chosen: ContractObject = None,
) -> RuleSetView:
    """Add a version and make it active. If it breaks compatibility, 409 names what breaks."""
    file = _file(body, limits)
    document = read_document(file, chosen)
    with db.write() as session:
        return rule_sets.register_rules(
            session, caller, name, document, limits, compatibility=compatibility, file=file
        )


@router.post("/rule-sets/{name}/compare", openapi_extra=_RULES)
def compare_rules(
    name: str, caller: Steward, body: Body, db: Db, limits: SetLimits, chosen: ContractObject = None
) -> list[str]:
    """List what these rules would break, backward and forward. Nothing is stored."""
    with db.read() as session:
        return rule_sets.compare_rules(
            session, caller, name, read_document(_file(body, limits), chosen), limits
        )


@router.post("/rule-sets/{name}/rollback")
def roll_back(name: str, caller: Steward, db: Db, version: Version = None) -> RuleSetView:
    """Make a version active; by default, the one that was active before."""
    with db.write() as session:
        return rule_sets.activate(session, caller.owner(), name, version)
