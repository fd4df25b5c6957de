"""Adding, changing, retiring and restoring a term."""

from fastapi import APIRouter, Response

from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.host import ItsHost
from fcd_console.pages.dictionary.sections import concept_address, way_back
from fcd_console.visit import Steward, Visit
from fcd_dictionary.terms import edits, terms
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.vocabularies import checked_language

router = APIRouter(prefix="/term")


@router.get("/new")
def new_term(visit: Steward, identifier: str = "") -> Response:
    """For that concept, or with a new one."""
    with visit.db.read() as session:
        concept = terms.show_concept(session, visit.caller, identifier) if identifier else None
        vocabularies = choices.vocabulary_names(session, visit.caller)
    return visit.page(
        "dictionary/new_term.html",
        concept=concept,
        name=concept and terms.title_of(concept),
        vocabularies=vocabularies,
        back=way_back(visit, concept_address(identifier) if concept else url("dictionary")),
    )


@router.post("/new")
def add_term(visit: Steward, host: ItsHost, identifier: str = "") -> Response:
    with visit.attempt():
        entry = Entry(
            vocabulary=visit.required("vocabulary"),
            term=visit.required("term"),
            language=_language(visit),
            definition=visit.text("definition"),
            preferred=visit.is_ticked("preferred") or None,
            identifier=identifier or visit.text("identifier"),
        )
        with visit.db.write() as session, visit.about("term"):
            identifier = edits.add_term(session, visit.caller, entry, host.irdi_prefix)
        notice = f"“{entry.term}” is added to {entry.vocabulary}."
        return visit.redirect(way_back(visit, concept_address(identifier)), notice)
    return new_term(visit, identifier)


@router.get("")
def edit_term(visit: Steward, vocabulary: str, term: str, language: str) -> Response:
    with visit.db.read() as session:
        stored = edits.one_term(session, visit.caller, vocabulary, term, language)
    return visit.page("dictionary/term.html", term=stored)


@router.post("")
def change_term(
    visit: Steward, vocabulary: str, term: str, language: str, host: ItsHost
) -> Response:
    with visit.attempt():
        entry = Entry(
            vocabulary=vocabulary,
            term=visit.required("term"),
            language=language,
            definition=visit.typed("definition"),
            preferred=visit.is_ticked("preferred"),
        )
        with visit.db.write() as session:
            identifier = edits.change_term(session, visit.caller, term, entry, host.irdi_prefix)
        return visit.redirect(concept_address(identifier), f"“{entry.term}” is saved.")
    return edit_term(visit, vocabulary, term, language)


@router.post("/retirement")
def retire_term(visit: Steward, vocabulary: str, term: str) -> Response:
    with visit.db.write() as session:
        retired = terms.retire_term(session, visit.caller, vocabulary, term)
    notice = f"In {vocabulary}, “{term}” is retired, and no longer translated."
    return visit.redirect(concept_address(retired[0].identifier), notice)


@router.post("/restoration")
def restore_term(visit: Steward, vocabulary: str, term: str, host: ItsHost) -> Response:
    with visit.db.read() as session:
        identifier = terms.find_term(session, visit.caller, vocabulary, term)[0].identifier
    with visit.db.write() as session:
        edits.restore_term(session, visit.caller, vocabulary, term, host.irdi_prefix)
    notice = f"In {vocabulary}, “{term}” is translated again."
    return visit.redirect(way_back(visit, concept_address(identifier)), notice)


def _language(visit: Visit) -> str | None:
    with visit.about("language"):
        language = visit.text("language")
        return language and checked_language(language)
