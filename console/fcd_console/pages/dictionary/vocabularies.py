"""The vocabularies' pages list, change, compare, import and export vocabularies."""

import hashlib
import io
from functools import partial

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd.errors import ConflictError
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.forms import mark_sent, uploaded_table
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.dictionary.search import section
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.terms import coverage, transfer, value_maps, vocabularies
from fcd_dictionary.terms.coverage import Pair, Shown
from fcd_dictionary.terms.entries import ImportPreview
from fcd_dictionary.terms.vocabularies import VocabularySettings
from fcd_manager.access.applications import list_applications
from fcd_manager.feeds.feeds import list_feeds
from fcd_runtime.storage.pages import Page, every

router = APIRouter(prefix="/dictionary")


@router.get("/vocabularies")
def list_vocabularies(request: Viewer) -> Response:
    page = request.read(vocabularies.list_vocabularies, request.paging, with_retired=True)
    with request.db.read() as session:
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
    vocabulary = request.read(vocabularies.show_vocabulary, name)
    values = request.read(value_maps.list_values, request.paging, vocabulary=name)
    with request.db.read() as session:
        terms = vocabularies.count_terms(session, [name])[name]
        users = _users(request, session, name)
    return request.page(
        "dictionary/vocabulary.html", vocabulary=vocabulary, terms=terms, values=values, users=users
    )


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
    request.write(vocabularies.set_retired, name, is_retired=False)
    return request.redirect(_address(name), f"The vocabulary {name} is restored.")


@router.get("/compare")
def compare(request: Viewer, left: str = "", right: str = "", show: Shown = Shown.ALL) -> Response:
    gaps, page = None, Page[Pair](items=[])
    names = forms.vocabulary_names(request)
    left = left or next((each for each in names if each != right), "")
    right = right or next((each for each in names if each != left), "")
    if left and right:
        gaps = request.read(coverage.count_gaps, left, right)
        if part := gaps.worth_reading(show):
            page = request.read(coverage.side_by_side, left, right, part, request.paging)
    return section(request, "compare", left=left, right=right, show=show, gaps=gaps, page=page)


def _users(request: PageRequest, session: Session, name: str) -> list[tuple[str, str, str]]:
    """List the kind, name and address of whatever has the vocabulary."""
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
    """Import the file if it is sent again with the mark of its preview, and else preview it."""
    preview = None
    with request.attempt():
        table, place = uploaded_table(request, transfer.EXPECTED_TERMS)
        preview = request.read(transfer.preview_import, table, place, request.irdi_prefix)
        if seen := mark_sent(request):
            if seen != _mark_of(preview):
                raise ConflictError("the file or the dictionary has changed; here is a new preview")
            done = request.write(transfer.import_entries, table, place, request.irdi_prefix)
            return request.redirect(url("dictionary"), f"{place} is imported: {done.in_words}.")
    return section(request, "import", preview=preview, seen=preview and _mark_of(preview))


@router.get("/export")
def export(request: Viewer, vocabulary: str = "") -> Response:
    file = io.BytesIO()
    request.read(transfer.export_entries, vocabulary or None, file)
    return request.download(file.getvalue(), f"{vocabulary or 'dictionary'}.csv")


def _mark_of(preview: ImportPreview) -> str:
    digest = hashlib.sha256()
    for effect in preview.effects:
        digest.update(f"{effect.entry.model_dump_json()}{effect.kinds}".encode())
    return digest.hexdigest()
