"""On these pages a steward checks a file, and can then clean it, keep its rules or publish it."""

from dataclasses import replace
from pathlib import PurePath
from typing import Literal

from fastapi import APIRouter, Response

from fcd.errors import ConflictError, NotFoundError, count_of
from fcd.names import checked_name
from fcd.readers.source import Source
from fcd.report import wording
from fcd.report.page import render_page
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.forms import reader_fields, reader_settings
from fcd_console.page_requests import PageRequest, Steward
from fcd_console.pages.check.cleaning import AS_CSV, CHANGES, CleanedFile, clean
from fcd_console.pages.check.uploads import (
    CheckOptions,
    CheckResult,
    Publication,
    UploadedFile,
    UploadedFiles,
    as_providers,
    check,
    own_route,
    refuse_other_reading,
)
from fcd_dictionary.rule_sets import edits
from fcd_dictionary.rule_sets.edits import RuleEdit
from fcd_manager.feeds.feeds import list_feeds
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import hash_of
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage import audit

router = APIRouter(prefix="/check")

_UPLOADS = UploadedFiles()

Download = Literal["quarantined.xlsx", "findings.xlsx", "passed.xlsx", "report.html"]
Repairs = Literal["sure", "suggested"]


@router.get("")
def choose_file(request: Steward, rules: str = "") -> Response:
    return _page(request, None, CheckOptions(rules))


@router.post("")
def add_upload(request: Steward) -> Response:
    with request.attempt():
        upload = _UPLOADS.add(request.caller, request.file("file", "message_bytes"))
        return _check(request, upload)
    return choose_file(request)


@router.get("/{upload_id}")
def show_report(upload_id: str, request: Steward) -> Response:
    return _page(request, _UPLOADS.find(request.caller, upload_id))


@router.post("/{upload_id}")
def check_again(upload_id: str, request: Steward) -> Response:
    return _check(request, _UPLOADS.find(request.caller, upload_id))


@router.get("/{upload_id}/files/{name}")
def download(upload_id: str, name: Download, request: Steward) -> Response:
    upload = _UPLOADS.find(request.caller, upload_id)
    checked, title = _checked(upload), f"{PurePath(upload.source.name).stem}-{name}"
    if name == "report.html":
        return request.download(render_page(checked.report).encode(), title)
    with checked.writing:
        if not (checked.folder / name).exists():
            request.host.check(upload.source, checked.records, checked.folder)
    return request.download((checked.folder / name).read_bytes(), title)


@router.get("/{upload_id}/cleaned/{repairs}")
def show_cleaned(upload_id: str, repairs: Repairs, request: Steward) -> Response:
    upload = _UPLOADS.find(request.caller, upload_id)
    checked, cleaned = _checked(upload), _cleaned(request, upload, repairs)
    # A feed's own cleaning, its stewards' rulings and deletions give other counts than the file's.
    has_rulings = not checked.records.rulings.is_empty()
    is_comparable = not has_rulings and "cleaning" not in checked.report
    is_comparable &= checked.report["records"] == cleaned.report["records"]
    return request.page(
        "check/cleaned.html",
        upload=upload,
        repairs=repairs,
        cleaned=cleaned,
        report=cleaned.report,
        passed_as_sent=checked.report["passed"] if is_comparable else None,
        has_rulings=has_rulings,
        wording=wording,
    )


@router.get("/{upload_id}/cleaned/{repairs}/{part}")
def download_cleaned(
    upload_id: str, repairs: Repairs, part: Literal["file", "changes"], request: Steward
) -> Response:
    upload = _UPLOADS.find(request.caller, upload_id)
    cleaned = _cleaned(request, upload, repairs)
    name = cleaned.name if part == "file" else CHANGES
    title = f"{PurePath(upload.source.name).stem}-{name}" if name in (CHANGES, AS_CSV) else name
    return request.download(cleaned.path_of(name).read_bytes(), title)


@router.post("/{upload_id}/cleaned/{repairs}")
def check_cleaned(upload_id: str, repairs: Repairs, request: Steward) -> Response:
    """Check the cleaned file as an upload of its own, so that what is shown gets published."""
    upload = _UPLOADS.find(request.caller, upload_id)
    chosen, cleaned = _checked(upload).chosen, _cleaned(request, upload, repairs)
    reader = chosen.reader.model_copy(update={"sheet": None, "format": None})
    if cleaned.name == AS_CSV:
        reader = ReaderSettings(encoding="utf-8", delimiter=",", header_row=1)
    with cleaned.path_of(cleaned.name).open("rb") as file:
        new = _UPLOADS.add(request.caller, Source.of_stream(cleaned.name, file))
    return _check(request, new, replace(chosen, reader=reader))


@router.post("/{upload_id}/rules")
def keep_rules(upload_id: str, request: Steward) -> Response:
    """Save the rules, and report under them, since they may differ from those last checked."""
    upload = _UPLOADS.find(request.caller, upload_id)
    with request.attempt():
        name, edit = request.required("name"), RuleEdit(request.typed("text"), base=0, seen=0)
        request.required("text")
        with request.about("name"):
            if checked_name(name, "a rule set") in forms.rule_set_names(request):
                raise ConflictError(f"there is a rule set '{name}'; choose another name")
        checked = check(request, upload, replace(_chosen(request), rules=""))
        request.write(edits.save, name, edit, request.limits)
        saved = replace(checked.chosen, rules=f"set:{name}", text=None)
        upload.checked = replace(checked, chosen=saved)
        notice = f"The rule set {name} is saved. A feed can now use it."
        return request.redirect(url("check", upload.id), notice)
    return _page(request, upload)


@router.post("/{upload_id}/message")
def publish(upload_id: str, request: Steward) -> Response:
    """Publish the file. A form sent twice makes one message; from a newer page it makes another."""
    upload = _UPLOADS.find(request.caller, upload_id)
    with request.attempt(), request.about("feed"):
        feed = own_route(request, request.required("feed")).feed
        provider, submission = as_providers(feed, upload.source, _checked(upload).chosen.reader)
        refuse_other_reading(request, provider, submission, _checked(upload))
        form = hash_of([submission.content_hash, request.text("published")])
        submission = replace(submission, id=f"console-{upload.id[:12]}-{form[:12]}")
        receipt = submit.submit(request.intake, provider, submission)
        new = Publication(feed.name, receipt.accepted_at)
        if upload.published.setdefault(receipt.id, new) is not new:
            notice = "This form was sent before and made this message, so nothing was sent now."
            return request.redirect(url("messages", receipt.id), notice)
        with request.db.write() as session:
            facts = {"message": receipt.id, "file": upload.source.name}
            subject = audit.Subject("feed", feed.name, feed.source_organization)
            audit.note(session, audit.AuditChange(subject, "uploaded", after=facts))
        notice = f"The feed {feed.name} has accepted {count_of(receipt.records or 0, 'record')}."
        return request.redirect(url("messages", receipt.id), notice)
    return _page(request, upload)


def _check(
    request: PageRequest, upload: UploadedFile, chosen: CheckOptions | None = None
) -> Response:
    try:
        with request.attempt():
            upload.checked = check(request, upload, chosen or _without_suggestion(request, upload))
            return request.redirect(url("check", upload.id))
    finally:
        _UPLOADS.drop_oldest(request.caller)
    return _page(request, upload, chosen)


def _cleaned(request: PageRequest, upload: UploadedFile, repairs: Repairs) -> CleanedFile:
    checked, suggests = _checked(upload), repairs == "suggested"
    with checked.writing:
        if suggests not in checked.cleaned:
            cleaned = clean(request, upload.source, checked.options, checked.records, suggests)
            checked.cleaned[suggests] = cleaned
    return checked.cleaned[suggests]


def _without_suggestion(request: PageRequest, upload: UploadedFile) -> CheckOptions:
    """Drop suggested rules that the steward has not edited, so that they follow the reading."""
    if request.is_ticked("suggest"):
        return replace(_chosen(request), rules="", text=None)
    is_unedited = request.text("text") in upload.suggestions
    return replace(_chosen(request), text=None) if is_unedited else _chosen(request)


def _chosen(request: PageRequest) -> CheckOptions:
    text = request.typed("text") if request.text("text") else None
    return CheckOptions(
        request.typed("rules"), text, request.text("vocabulary"), reader_settings(request)
    )


def _checked(upload: UploadedFile) -> CheckResult:
    if upload.checked is None:
        raise NotFoundError("this file has not been read; check it again")
    return upload.checked


def _page(
    request: PageRequest, upload: UploadedFile | None, chosen: CheckOptions | None = None
) -> Response:
    checked = upload.checked if upload else None
    chosen = checked.chosen if checked else chosen or CheckOptions()
    feeds = [f for f in request.read_all(list_feeds) if f.is_agreed and not f.is_retired]
    return request.page(
        "check/report.html" if checked else "check/choose.html",
        upload=upload,
        recent=[each for each in _UPLOADS.of(request.caller) if each.checked],
        report=checked and checked.report,
        chosen=chosen,
        reading=reader_fields(chosen.reader.model_dump(exclude_none=True)),
        feeds=[f for f in feeds if request.caller.may_see(f.source_organization)],
        rule_sets=forms.rule_set_names(request),
        vocabularies=forms.vocabulary_names(request),
        wording=wording,
    )
