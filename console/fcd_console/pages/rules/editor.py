"""The editor. Its buttons send one form, and say in `do` what is to become of the text."""

from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd.errors import FcdError, InputError, OvertakenError
from fcd.rules.model import RuleSet
from fcd_console.addresses import url
from fcd_console.pages.rules.new_rule import CHECKS, rule_in_form
from fcd_console.pages.rules.trials import feeds_to_try, try_on_feed
from fcd_console.version_numbers import Version, number_in
from fcd_console.visit import Steward, Visit
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.edits import Review, RuleEdit
from fcd_dictionary.rule_sets.texts import with_rule
from fcd_manager.reports.trial import Trial

router = APIRouter()

_FIRST_TEXT = """\
# To name records in findings and history, give their key, as in
# key: [id]
rules: []
"""


@router.get("/_new")
def new_rule_set(visit: Steward) -> Response:
    return _editor(visit, "", RuleEdit(_FIRST_TEXT, base=0, seen=0))


@router.post("/_new")
def work_on_new(visit: Steward) -> Response:
    return _work(visit, "", RuleEdit(visit.typed("text"), base=0, seen=0))


@router.get("/{name}/edit")
def edit_rule_set(name: str, visit: Steward, base: Version = None) -> Response:
    with visit.db.read() as session:
        active = rule_sets.active_version(session, visit.caller.owner(), name)
        text = edits.text_of_version(session, visit.caller.owner(), name, base or active)
    return _editor(visit, name, RuleEdit(text, base or active, seen=active))


@router.post("/{name}/edit")
def work_on(name: str, visit: Steward) -> Response:
    edit = RuleEdit(visit.typed("text"), number_in(visit, "base"), number_in(visit, "seen"))
    return _work(visit, name, edit)


def _work(visit: Visit, name: str, edit: RuleEdit) -> Response:
    action, trial = visit.text("do"), None
    with visit.attempt():
        if action == "add":
            edit = _with_new_rule(visit, name, edit)
        elif action == "try":
            with visit.db.read() as session:
                document = edits.document_of(session, visit.caller.owner(), name, edit)
            trial = try_on_feed(visit, name, document)
        elif action in ("activate", "draft"):
            return _save(visit, name or visit.required("name"), edit, is_draft=action == "draft")
    return _editor(visit, name, edit, trial=trial)


def _with_new_rule(visit: Visit, name: str, edit: RuleEdit) -> RuleEdit:
    """Rules that are valid stay so. Those with a mistake may still be added to."""
    owner, limits = visit.caller.owner(), visit.manager.store.limits
    with visit.db.read() as session:

        def checked(text: RuleEdit) -> RuleSet:
            document = edits.document_of(session, owner, name, text)
            return rule_sets.checked_rules(session, visit.caller, owner, document, limits)

        before = None
        with suppress(FcdError):
            before = checked(edit)
        added = replace(edit, text=with_rule(edit.text, rule_in_form(visit, before)))
        try:
            checked(added)
        except FcdError as error:
            if before:
                raise InputError(f"the rule is not added: {error.cause}") from error
    return added


def _save(visit: Visit, name: str, edit: RuleEdit, *, is_draft: bool) -> Response:
    accepts = visit.is_ticked("accepts_breaks")
    edit = replace(edit, note=visit.typed("note"), is_draft=is_draft, accepts_breaks=accepts)
    with visit.db.write() as session:
        version = edits.save(session, visit.caller, name, edit, visit.manager.store.limits)
    if version == edit.seen:
        return visit.redirect(url("rules", name), "Nothing has changed, so no version is added.")
    if is_draft and edit.seen:
        notice = f"Version {version} is saved as a draft. Version {edit.seen} stays active."
        return visit.redirect(url("rules", name, "versions", version), notice)
    return visit.redirect(url("rules", name), f"Version {version} of {name} is active.")


def _editor(visit: Visit, name: str, edit: RuleEdit, trial: Trial | None = None) -> Response:
    owner, review, fault, theirs = visit.caller.owner(), None, None, None
    with visit.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name) if name else None
        if rule_set and isinstance(visit.problem, OvertakenError):
            active = rule_set.active_version
            with suppress(FcdError):
                if active != edit.seen:
                    theirs = edits.difference_of(session, owner, name, edit.seen, active)
            edit = replace(edit, seen=active)
        try:
            review = _review(visit, session, name, edit)
        except FcdError as error:
            fault = error
        feeds = feeds_to_try(visit, session, name)
    return visit.page(
        "rules/editor.html",
        rule_set=rule_set,
        edit=edit,
        review=review,
        fault=fault,
        theirs=theirs,
        feeds=feeds,
        trial=trial,
        checks=CHECKS,
    )


def _review(visit: Visit, session: Session, name: str, edit: RuleEdit) -> Review:
    owner = visit.caller.owner()
    if edit.base and not visit.form:
        return edits.review_version(session, owner, name, edit.base)
    document = edits.document_of(session, owner, name, edit)
    return edits.review(session, visit.caller, name, document, visit.manager.store.limits)
