"""Check a file: see its report, download workbooks, keep its rules, or publish it to a feed."""

from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Literal

from fastapi import APIRouter, Response

from fcd.errors import ConflictError, NotFoundError, count_of
from fcd.names import checked_name
from fcd.report import wording
from fcd.report.page import render_page
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.host import Host, ItsHost
from fcd_console.pages.check.checking import as_providers, check, own_route, refuse_other_reading
from fcd_console.pages.check.drafts import Checked, Choices, Draft, Drafts, Publication
from fcd_console.reading import reader_fields, reader_settings
from fcd_console.visit import Steward, Visit
from fcd_dictionary.rule_sets import edits
from fcd_dictionary.rule_sets.edits import RuleEdit
from fcd_manager.feeds.feeds import list_feeds
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import hash_of
from fcd_runtime.storage import audit
from fcd_runtime.storage.pages import every

router = APIRouter(prefix="/check")

_DRAFTS = Drafts()

Download = Literal["quarantined.xlsx", "findings.xlsx", "passed.xlsx", "report.html"]


@router.get("")
def choose_file(visit: Steward, rules: str = "") -> Response:
    return _page(visit, None, Choices(rules))


@router.post("")
def upload(visit: Steward, host: ItsHost) -> Response:
    with visit.attempt():
        draft = _DRAFTS.add(visit.caller, visit.file("file", "message_bytes"))
        return _check(visit, host, draft)
    return choose_file(visit)


@router.get("/{draft_id}")
def show_report(draft_id: str, visit: Steward) -> Response:
    return _page(visit, _DRAFTS.find(visit.caller, draft_id))


@router.post("/{draft_id}")
def check_again(draft_id: str, visit: Steward, host: ItsHost) -> Response:
    return _check(visit, host, _DRAFTS.find(visit.caller, draft_id))


@router.get("/{draft_id}/files/{name}")
def download(draft_id: str, name: Download, visit: Steward, host: ItsHost) -> Response:
    draft = _DRAFTS.find(visit.caller, draft_id)
    checked, title = _checked(draft), f"{PurePath(draft.source.name).stem}-{name}"
    if name == "report.html":
        return visit.download(render_page(checked.report).encode(), title)
    with checked.writing:
        if not (checked.folder / name).exists():
            host.check(draft.source, checked.records, checked.folder)
    return visit.download((checked.folder / name).read_bytes(), title)


@router.post("/{draft_id}/rules")
def keep_rules(draft_id: str, visit: Steward, host: ItsHost) -> Response:
    """The report is then that of the saved rules, which may differ from those last checked."""
    draft = _DRAFTS.find(visit.caller, draft_id)
    with visit.attempt():
        name, edit = visit.required("name"), RuleEdit(visit.typed("text"), base=0, seen=0)
        visit.required("text")
        with visit.about("name"):
            checked_name(name, "a rule set")
        checked = check(visit, host, draft, replace(_chosen(visit), rules=""))
        with visit.db.write() as session:
            with visit.about("name"):
                if name in choices.rule_set_names(session, visit.caller):
                    raise ConflictError(f"there is a rule set '{name}'; choose another name")
            edits.save(session, visit.caller, name, edit, visit.manager.store.limits)
        saved = replace(checked.choices, rules=f"set:{name}", text=None)
        draft.checked = replace(checked, choices=saved)
        notice = f"The rule set {name} is saved. A feed can now use it."
        return visit.redirect(url("check", draft.id), notice)
    return _page(visit, draft)


@router.post("/{draft_id}/message")
def publish(draft_id: str, visit: Steward) -> Response:
    """A form that is sent twice makes one message. From a newer page, it makes another."""
    draft = _DRAFTS.find(visit.caller, draft_id)
    with visit.attempt(), visit.about("feed"):
        feed = own_route(visit, visit.required("feed")).feed
        provider, submission = as_providers(feed, draft.source, _checked(draft).choices.reader)
        refuse_other_reading(visit, provider, submission, _checked(draft))
        form = hash_of([submission.content_hash, visit.text("published")])
        submission = replace(submission, id=f"console-{draft.id[:12]}-{form[:12]}")
        receipt = submit.submit(visit.manager.intake, provider, submission)
        new = Publication(feed.name, receipt.accepted_at)
        if draft.published.setdefault(receipt.id, new) is not new:
            notice = "This form was sent before and made this message, so nothing was sent now."
            return visit.redirect(url("messages", receipt.id), notice)
        with visit.db.write() as session:
            facts = {"message": receipt.id, "file": draft.source.name}
            subject = audit.Subject("feed", feed.name, feed.source_organization)
            audit.note(session, audit.Change(subject, "uploaded", after=facts))
        notice = f"The feed {feed.name} has accepted {count_of(receipt.records or 0, 'record')}."
        return visit.redirect(url("messages", receipt.id), notice)
    return _page(visit, draft)


def _check(visit: Visit, host: Host, draft: Draft) -> Response:
    try:
        with visit.attempt():
            draft.checked = check(visit, host, draft, _without_suggestion(visit, draft))
            return visit.redirect(url("check", draft.id))
    finally:
        _DRAFTS.drop_oldest(visit.caller)
    return _page(visit, draft)


def _without_suggestion(visit: Visit, draft: Draft) -> Choices:
    """Suggested rules follow the way in which the file is read, until the steward edits them."""
    if visit.is_ticked("suggest"):
        return replace(_chosen(visit), rules="", text=None)
    is_unedited = visit.text("text") in draft.suggestions
    return replace(_chosen(visit), text=None) if is_unedited else _chosen(visit)


def _chosen(visit: Visit) -> Choices:
    text = visit.typed("text") if visit.text("text") else None
    return Choices(visit.typed("rules"), text, visit.text("vocabulary"), reader_settings(visit))


def _checked(draft: Draft) -> Checked:
    if draft.checked is None:
        raise NotFoundError("this file has not been read; check it again")
    return draft.checked


def _page(visit: Visit, draft: Draft | None, chosen: Choices | None = None) -> Response:
    checked = draft.checked if draft else None
    chosen = checked.choices if checked else chosen or Choices()
    with visit.db.read() as session:
        feeds = [
            feed
            for feed in every(partial(list_feeds, session, visit.caller))
            if visit.caller.may_see(feed.source_organization)
            and feed.is_agreed
            and not feed.is_retired
        ]
        rule_sets = choices.rule_set_names(session, visit.caller)
        vocabularies = choices.vocabulary_names(session, visit.caller)
    return visit.page(
        "check/report.html" if checked else "check/choose.html",
        draft=draft,
        recent=[each for each in _DRAFTS.of(visit.caller) if each.checked],
        report=checked and checked.report,
        chosen=chosen,
        reading=reader_fields(chosen.reader.model_dump(exclude_none=True)),
        feeds=feeds,
        rule_sets=rule_sets,
        vocabularies=vocabularies,
        wording=wording,
    )
