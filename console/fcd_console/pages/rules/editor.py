"""The editor's buttons send one form, and say in `do` what is to become of the text."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from fastapi import APIRouter, Response

from fcd.checks import KINDS
from fcd.errors import FcdError, InputError, OvertakenError
from fcd.rules.model import RuleSet
from fcd.rules.yaml_text import read_yaml
from fcd.values.text import name_key
from fcd_console.addresses import url
from fcd_console.forms import number_in
from fcd_console.page_requests import PageRequest, Steward
from fcd_console.pages.rules.versions import feeds_to_try, try_on_feed
from fcd_dictionary.rule_sets import edits, rule_sets
from fcd_dictionary.rule_sets.edits import RuleEdit
from fcd_dictionary.rule_sets.texts import with_rule
from fcd_dictionary.web import Version
from fcd_manager.reports.trial import Trial

router = APIRouter(prefix="/rules")


_FIRST_TEXT = """\
# To name records in findings and history, give their key, as in
# key: [id]
rules: []
"""


class OfferedCheck(NamedTuple):
    """An offered check is one that a steward can add without knowing how it is written."""

    title: str
    example: str = ""
    """The example is of the check's value. A check without one is only switched on."""


_WORDED = {
    "required": OfferedCheck("must be filled"),
    "unique": OfferedCheck("must be unique"),
    "values": OfferedCheck("is one of", "KG, L, EA"),
    "source": OfferedCheck("is in the list", "iso3166-1, or a reference list"),
    "format": OfferedCheck(
        "has the format", "iban, bic, lei, gtin, eu_vat, duns, email, url or phone"
    ),
    "pattern": OfferedCheck("matches the pattern", r"[A-Z]{2}\d{9}"),
    "type": OfferedCheck("has the type", "integer, number, date, datetime or boolean"),
    "unit": OfferedCheck("is measured in", "mm, kg, °C or a UN/ECE code"),
    "min": OfferedCheck("is a number of at least", "0"),
    "max": OfferedCheck("is a number of at most", "100"),
    "min_length": OfferedCheck("has a length of at least", "3"),
    "max_length": OfferedCheck("has a length of at most", "80"),
    "max_age": OfferedCheck("is a date no older than", "365d"),
    "determined_by": OfferedCheck("follows from the terms", "country, postcode"),
    "check": OfferedCheck("meets the condition", "until >= since"),
}

_LISTS = ("values", "determined_by")
_TYPES = {"unit": "number", "min": "number", "max": "number", "max_age": "date"}


@router.get("/_new")
def new_rule_set(request: Steward) -> Response:
    return _editor(request, "", RuleEdit(_FIRST_TEXT, base=0, seen=0))


@router.post("/_new")
def work_on_new(request: Steward) -> Response:
    return _work(request, "", RuleEdit(request.typed("text"), base=0, seen=0))


@router.get("/{name}/edit")
def edit_rule_set(name: str, request: Steward, base: Version = None) -> Response:
    with request.db.read() as session:
        active = rule_sets.active_version(session, request.owner, name)
        text = edits.text_of_version(session, request.owner, name, base or active)
    return _editor(request, name, RuleEdit(text, base or active, seen=active))


@router.post("/{name}/edit")
def work_on(name: str, request: Steward) -> Response:
    edit = RuleEdit(request.typed("text"), number_in(request, "base"), number_in(request, "seen"))
    return _work(request, name, edit)


def _work(request: PageRequest, name: str, edit: RuleEdit) -> Response:
    action, trial = request.text("do"), None
    with request.attempt():
        if action == "add":
            edit = _with_new_rule(request, name, edit)
        elif action == "try":
            with request.db.read() as session:
                document = edits.document_of(session, request.owner, name, edit)
            trial = try_on_feed(request, name, document)
        elif action in ("activate", "draft"):
            return _save(request, name or request.required("name"), edit)
    return _editor(request, name, edit, trial=trial)


def _with_new_rule(request: PageRequest, name: str, edit: RuleEdit) -> RuleEdit:
    """Add the form's rule. Valid rules stay valid; those with a mistake may still be added to."""
    owner, limits = request.owner, request.limits
    with request.db.read() as session:

        def checked(text: RuleEdit) -> RuleSet:
            document = edits.document_of(session, owner, name, text)
            return rule_sets.checked_rules(session, request.caller, owner, document, limits)

        before = None
        with suppress(FcdError):
            before = checked(edit)
        added = replace(edit, text=with_rule(edit.text, _rule_in_form(request, before)))
        try:
            checked(added)
        except FcdError as error:
            if before:
                raise InputError(f"the rule is not added: {error.cause}") from error
    return added


def offered_checks() -> dict[str, OfferedCheck]:
    """List every kind of check. One that has no wording here, such as a plug-in's, has its own."""
    offered = dict(_WORDED)
    for key, kind in KINDS.items():
        if key not in offered:
            schema = kind.schema() if callable(kind.schema) else kind.schema
            example = str(next(iter(schema.get("examples", ())), "as in a rule file"))
            title = f"{key}: {kind.description}"
            offered[key] = OfferedCheck(title, "" if kind.is_switch else example)
    return offered


def _rule_in_form(request: PageRequest, rules: RuleSet | None) -> dict[str, Any]:
    """Read the rule to add. The term gets the type that its check needs, unless it has one."""
    term, key = request.required("term"), request.required("check")
    if key not in (checks := offered_checks()):
        raise InputError(f"there is no check '{key}'")
    value: Any = request.required("value") if checks[key].example else True
    if key in _LISTS:
        value = [each.strip() for each in value.split(",") if each.strip()]
    elif key not in _WORDED and str(value).startswith(("[", "{")):
        value = read_yaml(value, "the value").plain()
    if key not in _TYPES or (rules and _has_type(rules, term)):
        return {"term": term, key: value}
    return {"term": term, "type": _TYPES[key], key: value}


def _has_type(rules: RuleSet, term: str) -> bool:
    typed = (rule for rule in rules.rules if "type" in rule.settings and rule.when is None)
    return any(name_key(rule.names[0]) == name_key(term) for rule in typed)


def _save(request: PageRequest, name: str, edit: RuleEdit) -> Response:
    is_draft, accepts = request.text("do") == "draft", request.is_ticked("accepts_breaks")
    edit = replace(edit, note=request.typed("note"), is_draft=is_draft, accepts_breaks=accepts)
    version = request.write(edits.save, name, edit, request.limits)
    if version == edit.seen:
        return request.redirect(url("rules", name), "Nothing has changed, so no version is added.")
    if is_draft and edit.seen:
        notice = f"Version {version} is saved as a draft. Version {edit.seen} stays active."
        return request.redirect(url("rules", name, "versions", version), notice)
    return request.redirect(url("rules", name), f"Version {version} of {name} is active.")


def _editor(
    request: PageRequest, name: str, edit: RuleEdit, trial: Trial | None = None
) -> Response:
    owner, review, fault, theirs = request.owner, None, None, None
    with request.db.read() as session:
        rule_set = rule_sets.show_rule_set(session, owner, name) if name else None
        if rule_set and isinstance(request.problem, OvertakenError):
            active = rule_set.active_version
            with suppress(FcdError):
                if active != edit.seen:
                    theirs = edits.difference_of(session, owner, name, edit.seen, active)
            edit = replace(edit, seen=active)
        try:
            if edit.base and not request.form:
                review = edits.review_version(session, owner, name, edit.base)
            else:
                document = edits.document_of(session, owner, name, edit)
                review = edits.review(session, request.caller, name, document, request.limits)
        except FcdError as error:
            fault = error
    return request.page(
        "rules/editor.html",
        rule_set=rule_set,
        edit=edit,
        review=review,
        fault=fault,
        theirs=theirs,
        feeds=feeds_to_try(request, name),
        trial=trial,
        checks=offered_checks(),
    )
