"""The terms' pages add, change, retire and restore terms, concepts and value maps."""

from fastapi import APIRouter, Response

from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.dictionary.search import concept_address, way_back
from fcd_dictionary.terms import edits, terms, value_maps
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.vocabularies import checked_language

router = APIRouter(prefix="/dictionary")


@router.get("/term/new")
def new_term(request: Steward, identifier: str = "") -> Response:
    """Offer to add a term to that concept, or with a new one."""
    concept = request.read(terms.show_concept, identifier) if identifier else None
    return request.page(
        "dictionary/new_term.html",
        concept=concept,
        name=concept and terms.title_of(concept),
        vocabularies=forms.vocabulary_names(request),
        back=way_back(request, concept_address(identifier) if concept else url("dictionary")),
    )


@router.post("/term/new")
def add_term(request: Steward, identifier: str = "") -> Response:
    with request.attempt():
        entry = Entry(
            vocabulary=request.required("vocabulary"),
            term=request.required("term"),
            language=_language(request),
            definition=request.text("definition"),
            preferred=request.is_ticked("preferred") or None,
            identifier=identifier or request.text("identifier"),
        )
        with request.db.write() as session, request.about("term"):
            identifier = edits.add_term(session, request.caller, entry, request.irdi_prefix)
        notice = f"“{entry.term}” is added to {entry.vocabulary}."
        return request.redirect(way_back(request, concept_address(identifier)), notice)
    return new_term(request, identifier)


@router.get("/term")
def edit_term(request: Steward, vocabulary: str, term: str, language: str) -> Response:
    stored = request.read(edits.one_term, vocabulary, term, language)
    return request.page("dictionary/term.html", term=stored)


@router.post("/term")
def change_term(request: Steward, vocabulary: str, term: str, language: str) -> Response:
    with request.attempt():
        entry = Entry(
            vocabulary=vocabulary,
            term=request.required("term"),
            language=language,
            definition=request.typed("definition"),
            preferred=request.is_ticked("preferred"),
        )
        identifier = request.write(edits.change_term, term, entry, request.irdi_prefix)
        return request.redirect(concept_address(identifier), f"“{entry.term}” is saved.")
    return edit_term(request, vocabulary, term, language)


@router.post("/term/retirement")
def retire_term(request: Steward, vocabulary: str, term: str) -> Response:
    retired = request.write(terms.retire_term, vocabulary, term)
    notice = f"In {vocabulary}, “{term}” is retired, and no longer translated."
    return request.redirect(concept_address(retired[0].identifier), notice)


@router.post("/term/restoration")
def restore_term(request: Steward, vocabulary: str, term: str) -> Response:
    identifier = request.read(terms.find_term, vocabulary, term)[0].identifier
    request.write(edits.restore_term, vocabulary, term, request.irdi_prefix)
    notice = f"In {vocabulary}, “{term}” is translated again."
    return request.redirect(way_back(request, concept_address(identifier)), notice)


def _language(request: PageRequest) -> str | None:
    with request.about("language"):
        language = request.text("language")
        return language and checked_language(language)


@router.get("/concept")
def show_concept(request: Viewer, identifier: str) -> Response:
    concept = request.read(terms.show_concept, identifier)
    return request.page(
        "dictionary/concept.html",
        concept=concept,
        name=terms.title_of(concept),
        values=request.read(value_maps.list_values, request.paging, identifier=identifier),
        vocabularies=forms.vocabulary_names(request),
    )


@router.post("/concept")
def map_value(request: Steward, identifier: str) -> Response:
    with request.attempt():
        fields = {name: request.required(name) for name in ("vocabulary", "value", "shared_value")}
        edit = edits.ValueEdit(**fields, identifier=identifier, seen=request.text("seen"))
        request.write(edits.map_value, edit, request.irdi_prefix)
        notice = f"In {edit.vocabulary}, “{edit.value}” now stands for “{edit.shared_value}”."
        return request.redirect(concept_address(identifier), notice)
    return show_concept(request, identifier)


@router.post("/concept/unmapping")
def unmap_value(request: Steward, identifier: str, vocabulary: str, value: str) -> Response:
    request.write(value_maps.remove_value, vocabulary, identifier, value)
    notice = f"In {vocabulary}, “{value}” is no longer mapped."
    return request.redirect(way_back(request, concept_address(identifier)), notice)


@router.post("/concept/retirement")
def retire_concept(request: Steward, identifier: str) -> Response:
    request.write(terms.set_concept_state, identifier, active=False)
    return request.redirect(concept_address(identifier), "The concept is retired.")


@router.post("/concept/restoration")
def restore_concept(request: Steward, identifier: str) -> Response:
    request.write(terms.set_concept_state, identifier, active=True)
    return request.redirect(concept_address(identifier), "The concept is restored.")
