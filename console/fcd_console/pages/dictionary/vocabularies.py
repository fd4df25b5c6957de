"""Vocabularies: the list, one with its settings and values, and two side by side."""

import hashlib
import io
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd.errors import ConflictError
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.forms import mark_sent, uploaded_table
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.dictionary.shared import section
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.terms import coverage, transfer, value_maps, vocabularies
from fcd_dictionary.terms.coverage import Pair, Shown
from fcd_dictionary.terms.entries import ImportPreview
from fcd_dictionary.terms.vocabularies import VocabularySettings
from fcd_manager.access.applications import list_applications
from fcd_manager.feeds.feeds import list_feeds
from fcd_runtime.storage.pages import Page, every

router = APIRouter()


@router.get("/vocabularies")
def list_vocabularies(request: Viewer) -> Response:
    with request.db.read() as session:
        page = vocabularies.list_vocabularies(
            session, request.caller, request.paging, with_retired=True
        )
        counts = vocabularies.count_terms(session, [each.name for each in page.items])
    return section(request, "vocabularies", page=page, counts=counts)


@router.post("/vocabularies")
def add_vocabulary(request: Steward) -> Response:
    with request.attempt():
        name, settings = request.required("name"), _settings(request)
        with request.db.write() as session, request.about("name"):
            vocabularies.add_vocabulary(session, request.caller, name, settings)
        return request.redirect(_address(name), f"The vocabulary {name} is added.")
    return list_vocabularies(request)


@router.get("/vocabulary")
def show_vocabulary(request: Viewer, name: str) -> Response:
    with request.db.read() as session:
        shown: dict[str, Any] = {
            "vocabulary": vocabularies.show_vocabulary(session, request.caller, name),
            "terms": vocabularies.count_terms(session, [name])[name],
            "values": value_maps.list_values(
                session, request.caller, request.paging, vocabulary=name
            ),
            "users": _users(request, session, name),
        }
    return request.page("dictionary/vocabulary.html", **shown)


@router.post("/vocabulary")
def change_vocabulary(request: Steward, name: str) -> Response:
    with request.attempt():
        with request.db.write() as session:
            vocabularies.find_vocabulary(session, request.caller, name)
            vocabularies.set_vocabulary(session, request.caller, name, _settings(request))
        return request.redirect(_address(name), f"The vocabulary {name} is saved.")
    return show_vocabulary(request, name)


@router.post("/vocabulary/retirement")
def retire_vocabulary(request: Steward, name: str) -> Response:
    with request.db.write() as session:
        if users := _users(request, session, name):
            kind, user, _ = users[0]
            raise ConflictError(f"the {kind} '{user}' has this vocabulary; give it another first")
        vocabularies.set_retired(session, request.caller, name, is_retired=True)
    return request.redirect(_address(name), f"The vocabulary {name} is retired.")


@router.post("/vocabulary/restoration")
def restore_vocabulary(request: Steward, name: str) -> Response:
    with request.db.write() as session:
        vocabularies.set_retired(session, request.caller, name, is_retired=False)
    return request.redirect(_address(name), f"The vocabulary {name} is restored.")


@router.get("/compare")
def compare(request: Viewer, left: str = "", right: str = "", show: Shown = Shown.ALL) -> Response:
    gaps, page = None, Page[Pair](items=[])
    with request.db.read() as session:
        names = forms.vocabulary_names(session, request.caller)
        left = left or next((each for each in names if each != right), "")
        right = right or next((each for each in names if each != left), "")
        if left and right:
            gaps = coverage.count_gaps(session, request.caller, left, right)
            if part := gaps.worth_reading(show):
                page = coverage.side_by_side(
                    session, request.caller, left, right, part, request.paging
                )
    return section(request, "compare", left=left, right=right, show=show, gaps=gaps, page=page)


def _users(request: PageRequest, session: Session, name: str) -> list[tuple[str, str, str]]:
    """The kind, name and address of whatever has the vocabulary."""
    users = []
    for application in every(partial(list_applications, session, request.caller)):
        if application.vocabulary == name:
            users.append(("application", application.name, url("applications", application.name)))
    for feed in every(partial(list_feeds, session, request.caller)):
        if not feed.is_retired and name in (feed.source_vocabulary, feed.destination_vocabulary):
            users.append(("feed", feed.name, url("feeds", feed.name)))
    for rule_set, document in rule_sets.active_documents(session, request.owner).items():
        if document.get("vocabulary") == name:
            users.append(("rule set", rule_set, url("rules", rule_set)))
    return users


def _settings(request: PageRequest) -> VocabularySettings:
    with request.about("language"):
        language = vocabularies.checked_language(request.required("language"))
    return VocabularySettings(language=language, strict=request.is_ticked("strict"))


def _address(name: str) -> str:
    return url("dictionary", "vocabulary", name=name)


@router.get("/import")
def import_page(request: Steward) -> Response:
    return section(request, "import", preview=None)


@router.post("/import")
def import_file(request: Steward) -> Response:
    """Without the mark of its preview, it only previews."""
    preview = None
    with request.attempt():
        table, place = uploaded_table(request, transfer.EXPECTED_TERMS)
        with request.db.read() as session:
            preview = transfer.preview_import(
                session, request.caller, table, place, request.irdi_prefix
            )
        if seen := mark_sent(request):
            if seen != _mark_of(preview):
                raise ConflictError("the file or the dictionary has changed; here is a new preview")
            with request.db.write() as session:
                done = transfer.import_entries(
                    session, request.caller, table, place, request.irdi_prefix
                )
            return request.redirect(url("dictionary"), f"{place} is imported: {done.in_words}.")
    return section(request, "import", preview=preview, seen=preview and _mark_of(preview))


@router.get("/export")
def export(request: Viewer, vocabulary: str = "") -> Response:
    file = io.BytesIO()
    with request.db.read() as session:
        transfer.export_entries(session, request.caller, vocabulary or None, file)
    return request.download(file.getvalue(), f"{vocabulary or 'dictionary'}.csv")


def _mark_of(preview: ImportPreview) -> str:
    digest = hashlib.sha256()
    for effect in preview.effects:
        digest.update(f"{effect.entry.model_dump_json()}{effect.kinds}".encode())
    return digest.hexdigest()
