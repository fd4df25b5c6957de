"""Rule sets are registered in versions that never change, of which one is active."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import bindparam
from sqlmodel import Session, and_, col, func, select

from fcd.checks.parse import parse_rules
from fcd.errors import ConflictError, FcdError, NotFoundError, Place, RuleError, suggest
from fcd.limits import Limits
from fcd.names import checked_name
from fcd.readers.encoding import decode_unicode
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.lists import BUILT_IN
from fcd.rules.model import Party, Role, RuleSet
from fcd.rules.yaml_text import read_yaml
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_dictionary.lists.tables import LONGEST_AUTHOR
from fcd_dictionary.rule_sets.compatibility import Compatibility, breaks
from fcd_dictionary.rule_sets.tables import RuleSetHead, RuleSetVersion
from fcd_dictionary.rule_sets.texts import long_lists, with_lists, with_long_lists
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_runtime.callers import Caller
from fcd_runtime.storage.audit import AuditEntry
from fcd_runtime.storage.pages import Page, Paging

_ACTIVE_VERSION = select(RuleSetHead.active_version).where(
    RuleSetHead.organization == bindparam("organization"), RuleSetHead.name == bindparam("name")
)


class VersionView(BaseModel):
    version: int
    author: str
    created_at: datetime
    note: str | None
    is_draft: bool
    """A draft has never been active."""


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
    file: Source | None = None,
) -> RuleSetView:
    """Add a version and make it active. `compatibility` is kept for the versions that follow.

    The version keeps the comments and layout of the `file` from which the document was read.
    """
    owner = caller.owner(organization)
    rules = checked_rules(session, caller, owner, document, limits)
    head = locked_head(session, owner, checked_name(name, "a rule set"))
    head.compatibility = compatibility or head.compatibility
    if head.active_version:
        if document_to_store(rules, document) == rules_document(session, owner, name):
            return _view(session, head)
        active = usable_rules(session, owner, name)
        if found := active and breaks(active, rules, Compatibility(head.compatibility)):
            lead = f"the new version of '{name}' breaks {head.compatibility} compatibility"
            advice = (
                "to add it all the same, give --compatibility none (over HTTP, ?compatibility=none)"
            )
            raise ConflictError("\n".join([lead, *found, advice]))
    stored = document_to_store(rules, document)
    text = _text_to_keep(session, owner, file, stored) if file else None
    add_version(session, caller, head, stored, is_draft=False).text = text
    return _view(session, head)


def _text_to_keep(session: Session, owner: str, file: Source, stored: dict[str, Any]) -> str | None:
    """Give a file's YAML with the lists that lay beside it, if that says just what is stored.

    A data contract does not, and JSON is better written anew.
    """
    with suppress(FcdError):
        text = decode_unicode(file).whole().replace("\r\n", "\n")
        if text.lstrip().startswith(("{", "/")):
            return None
        if "lists" not in read_yaml(text, file.name).entries():
            text = with_lists(text, stored.get("lists", {}))
        elif long_lists(stored):  # the editor's text only names those
            return None
        document = with_long_lists(read_yaml(text, file.name), stored)
        rules = parse_rules(document, list_finder(session, owner))
        return text if document_to_store(rules, document) == stored else None
    return None


def locked_head(session: Session, organization: str, name: str) -> RuleSetHead:
    """Lock a rule set's head. That of a new one has no active version, and is not stored yet."""
    return session.get(RuleSetHead, (organization, name), with_for_update=True) or RuleSetHead(
        organization=organization, name=name, active_version=0, compatibility=Compatibility.BACKWARD
    )


def document_to_store(rules: RuleSet, document: Node) -> dict[str, Any]:
    """Write the rules so that a registered list stays a name, and they follow its versions."""
    inline = document.entries().get("lists", Node("")).entries()
    return replace(rules, lists={n: rules.lists[n] for n in map(str.strip, inline)}).to_document()


def add_version(
    session: Session, caller: Caller, head: RuleSetHead, document: dict[str, Any], *, is_draft: bool
) -> RuleSetVersion:
    key: dict[str, Any] = {"organization": head.organization, "name": head.name}
    latest = session.exec(select(func.max(RuleSetVersion.version)).filter_by(**key)).one() or 0
    version = RuleSetVersion(
        **key,
        version=latest + 1,
        document=document,
        author=caller.name[:LONGEST_AUTHOR],
        is_draft=is_draft,
    )
    if not is_draft:
        head.active_version = version.version
    session.add_all([head, version])
    return version


def compare_rules(
    session: Session,
    caller: Caller,
    name: str,
    document: Node,
    limits: Limits,
    organization: str | None = None,
) -> list[str]:
    """List all that the document would break, in both directions. Nothing is stored."""
    owner = caller.owner(organization)
    rules = checked_rules(session, caller, owner, document, limits)
    return breaks(active_rules(session, owner, name), rules, Compatibility.FULL)


def activate(session: Session, organization: str, name: str, version: int | None) -> RuleSetView:
    """Roll back or forward to a version; without one, to the one that was active before."""
    head = find_rule_set(session, organization, name)
    wanted = earlier_version(session, organization, name) if version is None else version
    if wanted is None:
        raise ConflictError(f"no version of '{name}' was active before this one; name a version")
    active_rules(session, organization, name, wanted)  # its list may have lost a column since
    find_version(session, organization, name, wanted).is_draft = False
    head.active_version = wanted
    return _view(session, head)


def earlier_version(session: Session, organization: str, name: str) -> int | None:
    """Find the version that was active before. After a rollback, that is the one before that."""
    told = select(AuditEntry.details).filter_by(
        subject=name, organization=organization, action="rule-set.changed"
    )
    earlier: list[int] = []
    for details in session.exec(told.order_by(col(AuditEntry.number))):
        change = json.loads(details or "{}")
        if (version := change.get("after", {}).get("active_version")) is None:
            continue
        if earlier[-1:] == [version]:
            earlier.pop()
        else:
            earlier.append(change["before"]["active_version"])
    return earlier[-1] if earlier else None


def show_rule_set(session: Session, organization: str, name: str) -> RuleSetView:
    return _view(session, find_rule_set(session, organization, name))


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


def active_documents(session: Session, organization: str) -> dict[str, dict[str, Any]]:
    is_active = and_(
        col(RuleSetHead.organization) == RuleSetVersion.organization,
        col(RuleSetHead.name) == RuleSetVersion.name,
        col(RuleSetHead.active_version) == RuleSetVersion.version,
    )
    own = select(RuleSetVersion).filter_by(organization=organization).order_by(RuleSetVersion.name)
    return {each.name: each.document for each in session.exec(own.join(RuleSetHead, is_active))}


def users_of_lists(session: Session, organization: str) -> dict[str, list[str]]:
    """Name, for each registered list, the rule sets whose active version uses it."""
    users: dict[str, list[str]] = {}
    for name, document in active_documents(session, organization).items():
        for each in lists_in(document):
            users.setdefault(each, []).append(name)
    return users


def lists_in(document: dict[str, Any]) -> set[str]:
    """Name the registered lists that a stored version uses."""
    sources = {rule["source"].strip() for rule in document["rules"] if "source" in rule}
    registered = sources - {*document.get("lists", ()), *BUILT_IN}
    return {source.partition("#")[0].partition("@")[0] for source in registered}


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
    return find_version(session, organization, name, wanted).document


def find_version(session: Session, organization: str, name: str, version: int) -> RuleSetVersion:
    found = session.get(RuleSetVersion, (organization, name, version))
    if found is None:
        raise NotFoundError(f"the rule set '{name}' has no version {version}")
    return found


def active_rules(
    session: Session, organization: str, name: str, version: int | None = None
) -> RuleSet:
    document = Node.of(rules_document(session, organization, name, version), place_of(name))
    rules = parse_rules(document, list_finder(session, organization))
    return replace(rules, name=rules.name or name)


def usable_rules(session: Session, organization: str, name: str) -> RuleSet | None:
    """Give the active rules. If those are broken, they passed nothing, and promise nothing."""
    try:
        return active_rules(session, organization, name)
    except RuleError:
        return None


def place_of(name: str) -> Place:
    return Place(f"the rule set {name}")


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
    fields = [getattr(RuleSetVersion, name) for name in VersionView.model_fields]
    own = select(*fields).filter_by(organization=head.organization, name=head.name)
    rows = session.exec(own.order_by(col(RuleSetVersion.version)))
    return RuleSetView(**head.model_dump(), versions=[VersionView(**row._asdict()) for row in rows])
