"""The concept pages lead from a concept down to its columns, and give a column its concept."""

from collections.abc import Iterable
from contextlib import suppress

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd.errors import NotFoundError
from fcd_120.lineage.queries.concepts import columns_carrying, own_concepts
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.stewardship.assignments import assign_concept, unassign_concept
from fcd_console.addresses import url
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.lineage.shared import described, page, when_of
from fcd_dictionary.terms.search import search_terms
from fcd_dictionary.terms.terms import ConceptView, show_concept, title_of

router = APIRouter(prefix="/lineage")


@router.get("/concepts")
def concepts(request: Viewer, q: str = "", concept: str = "") -> Response:
    if not concept:
        found = request.read(search_terms, q, None, request.paging)
        return page(request, "concepts", page=found, q=q)
    columns = request.read(columns_carrying, concept, when_of(request), request.paging)
    with request.db.read() as session:
        origins = describe(session, {each.through for each in columns.items if each.through})
        known = _concept(session, request, concept)
    return page(
        request,
        "concept",
        identifier=concept,
        name=title_of(known) if known else concept,
        terms=known.terms if known else [],
        page=columns,
        origins=origins,
    )


@router.get("/nodes/{node_id}/concept")
def column_concept(node_id: str, request: Viewer, q: str | None = None) -> Response:
    node = described(request, node_id)
    with request.db.read() as session:
        own = own_concepts(session, [node_id]).get(node_id)
        names = concept_names(session, request, [own] if own else [])
    q = (node.column or "") if q is None else q
    found = request.read(search_terms, q, None, request.paging)
    return page(request, "column_concept", node=node, concept=own, names=names, page=found, q=q)


@router.post("/nodes/{node_id}/concept")
def give_concept(node_id: str, request: Steward) -> Response:
    """Give the column a concept, or without one take back what a steward has given."""
    with request.attempt():
        if concept := request.text("concept"):
            request.write(assign_concept, node_id, concept)
        else:
            request.write(unassign_concept, node_id)
        notice = f"The column now carries {concept}." if concept else "The concept is taken back."
        return request.redirect(url("lineage", "nodes", node_id, "concept"), notice)
    return column_concept(node_id, request)


def concept_names(
    session: Session, request: PageRequest, identifiers: Iterable[str]
) -> dict[str, str]:
    known = {each: _concept(session, request, each) for each in set(identifiers)}
    return {each: title_of(concept) if concept else each for each, concept in known.items()}


def _concept(session: Session, request: PageRequest, identifier: str) -> ConceptView | None:
    """Look the concept up. An event may name one that the dictionary lacks."""
    with suppress(NotFoundError):
        return show_concept(session, request.caller, identifier)
    return None
