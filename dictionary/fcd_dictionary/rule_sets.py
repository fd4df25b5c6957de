"""Registered rule sets. A version never changes; one of them is active."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import bindparam
from sqlmodel import Session, col, func, select

from fcd.access import Caller, checked_name
from fcd.checks.parse import parse_rules
from fcd.errors import ConflictError, NotFoundError, Place, suggest
from fcd.limits import Limits
from fcd.rules.document import Node
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd.storage.pages import Page, Paging
from fcd_dictionary.compatibility import Compatibility, breaks
from fcd_dictionary.reference_lists import list_finder
from fcd_dictionary.tables import RuleSetHead, RuleSetVersion
from fcd_dictionary.vocabularies import find_vocabulary

_ACTIVE_VERSION = select(RuleSetHead.active_version).where(
    RuleSetHead.organization == bindparam("organization"), RuleSetHead.name == bindparam("name")
)


class VersionView(BaseModel):
    version: int
    author: str
    created_at: datetime


class RuleSetView(BaseModel):
    organization: str
    name: str
    active_version: int
    compatibility: Compatibility
    versions: list[VersionView]


def register_rules(
    session: Session,
    caller: Caller,
    name: str,
    document: Node,
    limits: Limits,
    *,
    compatibility: Compatibility | None = None,
    organization: str | None = None,
) -> RuleSetView:
    """Add a version and make it active. `compatibility` is kept for the versions that follow."""
    owner = caller.owner(organization)
    rules = checked_rules(session, caller, owner, document, limits)
    key = (owner, checked_name(name, "a rule set"))
    head = session.get(RuleSetHead, key, with_for_update=True) or RuleSetHead(
        organization=owner, name=name, active_version=0, compatibility=Compatibility.BACKWARD
    )
    head.compatibility = compatibility or head.compatibility
    inline = document.entries().get("lists", Node("")).entries()
    # A registered list stays a name, so that the rules follow its versions.
    stored = replace(rules, lists={n: rules.lists[n] for n in map(str.strip, inline)}).to_document()
    if head.active_version:
        if stored == rules_document(session, owner, name):
            return _view(session, head)
        found = breaks(active_rules(session, owner, name), rules, Compatibility(head.compatibility))
        if found:
            lead = f"the new version of '{name}' breaks {head.compatibility} compatibility"
            advice = (
                "to add it all the same, give --compatibility none (over HTTP, ?compatibility=none)"
            )
            raise ConflictError("\n".join([lead, *found, advice]))
    numbers = select(func.max(RuleSetVersion.version)).filter_by(organization=owner, name=name)
    head.active_version = (session.exec(numbers).one() or 0) + 1
    session.add(head)
    session.add(
        RuleSetVersion(
            organization=owner,
            name=name,
            version=head.active_version,
            document=stored,
            author=caller.name,
        )
    )
    return _view(session, head)


def compare_rules(
    session: Session,
    caller: Caller,
    name: str,
    document: Node,
    limits: Limits,
    organization: str | None = None,
) -> list[str]:
    """All that the document would break, in both directions. Nothing is stored."""
    owner = caller.owner(organization)
    rules = checked_rules(session, caller, owner, document, limits)
    return breaks(active_rules(session, owner, name), rules, Compatibility.FULL)


def activate(session: Session, organization: str, name: str, version: int | None) -> RuleSetView:
    """Roll back or forward to a version; without one, to the one before the active one."""
    head = find_rule_set(session, organization, name)
    wanted = head.active_version - 1 if version is None else version
    if wanted == 0:
        raise ConflictError(f"the first version of '{name}' is active; there is none before it")
    if session.get(RuleSetVersion, (organization, name, wanted)) is None:
        raise NotFoundError(f"the rule set '{name}' has no version {wanted}")
    head.active_version = wanted
    return _view(session, head)


def active_version(session: Session, organization: str, name: str) -> int:
    asked = {"organization": organization, "name": name}
    version: int | None = session.connection().scalar(_ACTIVE_VERSION, asked)
    return version or find_rule_set(session, organization, name).active_version


def find_rule_set(session: Session, organization: str, name: str) -> RuleSetHead:
    head = session.get(RuleSetHead, (organization, name))
    if head is None:
        known = session.exec(select(RuleSetHead.name).filter_by(organization=organization))
        raise NotFoundError(f"there is no rule set '{name}'{suggest(name, known)}")
    return head


def list_rule_sets(session: Session, caller: Caller, paging: Paging) -> Page[RuleSetView]:
    query = select(RuleSetHead)
    if caller.organization:
        query = query.filter_by(organization=caller.organization)
    keys = [RuleSetHead.organization, RuleSetHead.name]
    return paging.of(session, query, keys, lambda head: _view(session, head))


def rules_document(
    session: Session, organization: str, name: str, version: int | None = None
) -> dict[str, Any]:
    wanted = version or active_version(session, organization, name)
    found = session.get(RuleSetVersion, (organization, name, wanted))
    if found is None:
        raise NotFoundError(f"the rule set '{name}' has no version {wanted}")
    return found.document


def active_rules(
    session: Session, organization: str, name: str, version: int | None = None
) -> RuleSet:
    document = Node.of(
        rules_document(session, organization, name, version), Place(f"the rule set {name}")
    )
    rules = parse_rules(document, list_finder(session, organization))
    return replace(rules, name=rules.name or name)


def checked_rules(
    session: Session, caller: Caller, owner: str, document: Node, limits: Limits
) -> RuleSet:
    rules = parse_rules(document, list_finder(session, owner))
    limits.enforce("checks", rules.check_count)
    verify(Plan.of([Party("rules", Role.FEED, rules)]))
    if rules.vocabulary:
        find_vocabulary(session, caller, rules.vocabulary)
    return rules


def _view(session: Session, head: RuleSetHead) -> RuleSetView:
    versions = select(RuleSetVersion.version, RuleSetVersion.author, RuleSetVersion.created_at)
    own = versions.filter_by(organization=head.organization, name=head.name)
    rows = session.exec(own.order_by(col(RuleSetVersion.version)))
    views = [VersionView(version=number, author=by, created_at=at) for number, by, at in rows]
    return RuleSetView(**head.model_dump(), versions=views)
