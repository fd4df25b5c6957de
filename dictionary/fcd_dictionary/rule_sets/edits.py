"""Stewards edit rule sets as text, and can keep a version as a draft."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlmodel import Session

from fcd.errors import ConflictError, FcdError, RuleError
from fcd.limits import Limits
from fcd.names import checked_name
from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.rules.document import Node
from fcd.rules.model import RuleSet
from fcd.rules.yaml_writing import write_yaml
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.rule_sets.compatibility import Compatibility, breaks
from fcd_dictionary.rule_sets.fix_changes import terms_fixed_otherwise
from fcd_dictionary.rule_sets.tables import LONGEST_NOTE, RuleSetHead
from fcd_dictionary.rule_sets.texts import (
    DiffLine,
    difference,
    long_lists,
    text_of,
    with_long_lists,
)
from fcd_runtime.callers import Caller


class IncompatibleError(ConflictError):
    """The change breaks the compatibility that the rule set promises."""


@dataclass(frozen=True)
class RuleEdit:
    text: str
    base: int
    """The text was made from this version. Like `seen`, it is 0 for a new rule set."""
    seen: int
    """This version was active when the edit began."""
    note: str = ""
    is_draft: bool = False
    accepts_breaks: bool = False


class Review(NamedTuple):
    """A review says what would change if some rules took the place of the active ones."""

    difference: list[DiffLine]
    stricter: list[str]
    looser: list[str]
    breaks_promise: bool
    warnings: list[str]


def document_of(session: Session, organization: str, name: str, edit: RuleEdit) -> Node:
    document = read_document(Source("the rules", edit.text.encode()))
    if not edit.base:
        return document
    return with_long_lists(
        document, rule_sets.rules_document(session, organization, name, edit.base)
    )


def text_of_version(session: Session, organization: str, name: str, version: int) -> str:
    found = rule_sets.find_version(session, organization, name, version)
    return found.text or text_of(found.document)


def file_of_version(session: Session, organization: str, name: str, version: int) -> str:
    """Give a version's text with its long lists, which the editor's text only names."""
    found = rule_sets.find_version(session, organization, name, version)
    if long_lists(found.document):
        return write_yaml(found.document)
    return found.text or text_of(found.document)


def difference_of(
    session: Session, organization: str, name: str, old: int, new: int
) -> list[DiffLine]:
    """Compare two versions, without their comments and layout."""
    documents = [rule_sets.rules_document(session, organization, name, each) for each in (old, new)]
    return difference(*map(text_of, documents))


def review(session: Session, caller: Caller, name: str, document: Node, limits: Limits) -> Review:
    """Review the rules, or raise what is wrong with them. The rule set need not exist yet."""
    owner = caller.owner()
    rules = rule_sets.checked_rules(session, caller, owner, document, limits)
    return _review(session, owner, name, rules, rule_sets.document_to_store(rules, document))


def review_version(session: Session, organization: str, name: str, version: int) -> Review:
    """Review a stored version, whose rules were verified when they were stored."""
    if version == rule_sets.active_version(session, organization, name):
        return Review([], [], [], False, [])
    try:
        rules = rule_sets.active_rules(session, organization, name, version)
    except RuleError as error:
        return Review([], [], [], False, [f"this version cannot be used: {error.cause}"])
    document = rule_sets.rules_document(session, organization, name, version)
    return _review(session, organization, name, rules, document)


def _review(
    session: Session, owner: str, name: str, rules: RuleSet, document: dict[str, Any]
) -> Review:
    warnings = [each.warning for each in rules.not_run]
    head = session.get(RuleSetHead, (owner, name))
    if head is None:
        return Review([], [], [], False, warnings)
    documents = rule_sets.rules_document(session, owner, name), document
    changed = difference(*map(text_of, documents))
    active = rule_sets.usable_rules(session, owner, name)
    if active is None:
        return Review(changed, [], ["the active version cannot be used"], False, warnings)
    stricter, looser = (
        [each.partition(": ")[2] for each in breaks(active, rules, direction)]
        for direction in (Compatibility.BACKWARD, Compatibility.FORWARD)
    )
    if terms := ", ".join(terms_fixed_otherwise(rules, active)):
        warnings.append(
            f"a feed that cleans may deliver other values, as the fixes differ: {terms}"
        )
    if rules.match != active.match:
        warnings.append("entities and golden records may change, as 'match' differs")
    forbidden = {"backward": stricter, "forward": looser, "full": stricter + looser}
    return Review(changed, stricter, looser, bool(forbidden.get(head.compatibility)), warnings)


def save(session: Session, caller: Caller, name: str, edit: RuleEdit, limits: Limits) -> int:
    """Save the text and return its version. A draft's compatibility is tested on activation."""
    owner = caller.owner()
    document = document_of(session, owner, name, edit)
    if len(edit.note) > LONGEST_NOTE:
        raise FcdError(f"the note is longer than {LONGEST_NOTE} characters")
    head = rule_sets.locked_head(session, owner, checked_name(name, "a rule set"))
    rules = rule_sets.checked_rules(session, caller, owner, document, limits)
    if head.active_version:
        if not edit.seen:
            raise ConflictError(f"the name '{name}' is taken; choose another")
        active_text = text_of_version(session, owner, name, head.active_version)
        if edit.text.strip() == active_text.strip():
            return head.active_version
    is_draft = edit.is_draft and bool(head.active_version)
    if not (is_draft or edit.accepts_breaks):
        _refuse_breaks(session, caller, head, document, limits)
    version = rule_sets.add_version(
        session, caller, head, rule_sets.document_to_store(rules, document), is_draft=is_draft
    )
    version.text, version.note = edit.text, edit.note.strip() or None
    return version.version


def activate(
    session: Session,
    caller: Caller,
    name: str,
    version: int,
    limits: Limits,
    *,
    accepts_breaks: bool,
) -> None:
    """Activate a version. Going back to one that has been active needs no compatibility."""
    owner = caller.owner()
    head = rule_sets.locked_head(session, owner, name)
    wanted = rule_sets.find_version(session, owner, name, version)
    if wanted.is_draft and not accepts_breaks:
        _refuse_breaks(session, caller, head, Node.of(wanted.document), limits)
    rule_sets.activate(session, owner, name, version)


def set_compatibility(session: Session, caller: Caller, name: str, wanted: Compatibility) -> None:
    rule_sets.find_rule_set(session, caller.owner(), name).compatibility = wanted.value


def _refuse_breaks(
    session: Session, caller: Caller, head: RuleSetHead, document: Node, limits: Limits
) -> None:
    if review(session, caller, head.name, document, limits).breaks_promise:
        raise IncompatibleError(
            f"this breaks the {head.compatibility} compatibility of '{head.name}'"
        )
