"""The search pages find terms and concepts, and list unknown terms. Others share their tabs."""

from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd_console import forms
from fcd_console.addresses import local_or_home, url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_dictionary.terms import edits, terms, unknown_terms
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.search import search_terms, suggest_concepts
from fcd_dictionary.terms.unknown_terms import SuggestionFilter, count_unknown
from fcd_dictionary.terms.vocabularies import find_vocabulary
from fcd_manager.feeds.last_messages import sent_together

router = APIRouter(prefix="/dictionary")

_SUGGESTIONS, _TERMS_A_PAGE = 8, 20


@router.get("")
def search(request: Viewer, q: str = "", vocabulary: str = "") -> Response:
    with request.db.read() as session:
        page = search_terms(session, request.caller, q, vocabulary or None, request.paging)
        alike = [] if page.items else _alike(request, session, q)
        concepts = _concepts(request, session, page.items)
    return section(request, "search", page=page, alike=alike, **concepts)


@router.get("/choose")
def choose_concept(request: Steward, vocabulary: str, term: str, q: str = "") -> Response:
    with request.db.read() as session:
        find_vocabulary(session, request.caller, vocabulary)
        known = terms.in_each_language(session, vocabulary, term)
        page = search_terms(session, request.caller, q, None, request.paging) if q.strip() else None
        found: list[Any] = page.items if page else []
        found = found or _alike(request, session, q.strip() or term)
        suggestions = SuggestionFilter(session, sent_together)
        if not q.strip():
            found = suggestions.offered(vocabulary, term, found)
        concepts = _concepts(request, session, found)
        excluded = concepts["retired"] | suggestions.taken(vocabulary, term)
    meant = known[0].identifier if known else ""
    first_of_each: dict[str, Any] = {}
    for each in found:
        if each.identifier != meant and each.identifier not in excluded:
            first_of_each.setdefault(each.identifier, each)
    return request.page(
        "dictionary/choose.html",
        subject={"vocabulary": vocabulary, "term": term, "meant": meant},
        page=page,
        found=list(first_of_each.values()),
        back=way_back(request, concept_address(meant) if meant else url("dictionary", "unknown")),
        **concepts,
    )


@router.post("/choose")
def give_concept(request: Steward, vocabulary: str, term: str, q: str = "") -> Response:
    with request.attempt():
        chosen = None if request.is_ticked("own") else request.required("identifier")
        give = edits.move_term if request.text("meant") else edits.add_term
        with request.db.write() as session:
            if chosen:
                terms.show_concept(session, request.caller, chosen)
            entry = Entry(vocabulary=vocabulary, term=term, identifier=chosen)
            identifier = give(session, request.caller, entry, request.irdi_prefix)
            name = terms.title_of(terms.show_concept(session, request.caller, identifier))
        notice = f"In {vocabulary}, “{term}” now means “{name}”."
        notice = notice if chosen else f"In {vocabulary}, “{term}” now has a concept of its own."
        return request.redirect(way_back(request, concept_address(identifier)), notice)
    return choose_concept(request, vocabulary, term, q)


def _alike(request: PageRequest, session: Session, name: str) -> list[Any]:
    return suggest_concepts(session, request.caller, [name], _SUGGESTIONS)[name]


def _concepts(request: PageRequest, session: Session, found: list[Any]) -> dict[str, Any]:
    identifiers = {each.identifier for each in found}
    return {
        "names": terms.names_of(session, request.caller, identifiers),
        "retired": terms.retired_among(session, identifiers),
    }


@router.get("/unknown")
def show_queue(request: Viewer, vocabulary: str = "") -> Response:
    paging = request.paging_by(limit=_TERMS_A_PAGE)
    page = request.read(unknown_terms.list_unknown, paging, sent_together, vocabulary or None)
    with request.db.read() as session:
        meanings = {
            (gap.vocabulary, gap.term): term.identifier
            for gap in page.items
            if gap.kind == "inactive"
            for term in terms.in_each_language(session, gap.vocabulary, gap.term)
        }
        retired = terms.retired_among(session, set(meanings.values()))
    return section(request, "queue", page=page, meanings=meanings, retired=retired)


@router.post("/unknown/dismissal")
def dismiss(request: Steward, vocabulary: str, term: str) -> Response:
    request.write(unknown_terms.dismiss, vocabulary, term)
    notice = f"“{term}” is dismissed. It returns if it is sent again."
    return request.redirect(way_back(request, url("dictionary", "unknown")), notice)


def section(request: PageRequest, template: str, **values: Any) -> Response:
    """Render a page under the tabs, which show the length of the queue."""
    values["waiting"] = request.read(count_unknown)
    values["vocabularies"] = forms.vocabulary_names(request)
    return request.page(f"dictionary/{template}.html", **values)


def concept_address(identifier: str) -> str:
    return url("dictionary", "concept", identifier=identifier)


def way_back(request: PageRequest, otherwise: str) -> str:
    """Lead back to the list that the steward is working through, if a link names one."""
    asked = request.query.get("back")
    return local_or_home(asked) if asked else otherwise
