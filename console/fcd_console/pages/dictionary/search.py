"""Searching for terms, and for the concept that a term is to have."""

from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd_console.addresses import url
from fcd_console.host import ItsHost
from fcd_console.pages.dictionary.sections import concept_address, section, way_back
from fcd_console.visit import Steward, Viewer, Visit
from fcd_dictionary.terms import edits, terms
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.search import search_terms, suggest_concepts
from fcd_dictionary.terms.unknown_terms import SuggestionFilter
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_manager.feeds.last_messages import sent_together

router = APIRouter()

_SUGGESTIONS = 8


@router.get("")
def search(visit: Viewer, q: str = "", vocabulary: str = "") -> Response:
    with visit.db.read() as session:
        page = search_terms(session, visit.caller, q, vocabulary or None, visit.paging)
        alike = [] if page.items else _alike(visit, session, q)
        concepts = _concepts(visit, session, page.items)
    return section(visit, "search", page=page, alike=alike, **concepts)


@router.get("/choose")
def choose_concept(visit: Steward, vocabulary: str, term: str, q: str = "") -> Response:
    with visit.db.read() as session:
        find_vocabulary(session, visit.caller, vocabulary)
        known = terms.in_each_language(session, vocabulary, term)
        page = search_terms(session, visit.caller, q, None, visit.paging) if q.strip() else None
        found: list[Any] = page.items if page else []
        found = found or _alike(visit, session, q.strip() or term)
        companions = SuggestionFilter(session, sent_together)
        if not q.strip():
            found = companions.offered(vocabulary, term, found)
        concepts = _concepts(visit, session, found)
        excluded = concepts["retired"] | companions.taken(vocabulary, term)
    meant = known[0].identifier if known else ""
    first_of_each: dict[str, Any] = {}
    for each in found:
        if each.identifier != meant and each.identifier not in excluded:
            first_of_each.setdefault(each.identifier, each)
    return visit.page(
        "dictionary/choose.html",
        subject={"vocabulary": vocabulary, "term": term, "meant": meant},
        page=page,
        found=list(first_of_each.values()),
        back=way_back(visit, concept_address(meant) if meant else url("dictionary", "unknown")),
        **concepts,
    )


@router.post("/choose")
def give_concept(
    visit: Steward, vocabulary: str, term: str, host: ItsHost, q: str = ""
) -> Response:
    with visit.attempt():
        chosen = None if visit.is_ticked("own") else visit.required("identifier")
        give = edits.move_term if visit.text("meant") else edits.add_term
        with visit.db.write() as session:
            if chosen:
                terms.show_concept(session, visit.caller, chosen)
            entry = Entry(vocabulary=vocabulary, term=term, identifier=chosen)
            identifier = give(session, visit.caller, entry, host.irdi_prefix)
            name = terms.title_of(terms.show_concept(session, visit.caller, identifier))
        notice = f"In {vocabulary}, “{term}” now means “{name}”."
        notice = notice if chosen else f"In {vocabulary}, “{term}” now has a concept of its own."
        return visit.redirect(way_back(visit, concept_address(identifier)), notice)
    return choose_concept(visit, vocabulary, term, q)


def _alike(visit: Visit, session: Session, name: str) -> list[Any]:
    return suggest_concepts(session, visit.caller, [name], _SUGGESTIONS)[name]


def _concepts(visit: Visit, session: Session, found: list[Any]) -> dict[str, Any]:
    identifiers = {each.identifier for each in found}
    return {
        "names": terms.names_of(session, visit.caller, identifiers),
        "retired": terms.retired_among(session, identifiers),
    }
