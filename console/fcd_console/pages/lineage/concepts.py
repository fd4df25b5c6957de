"""The vertical view, from a concept down to its columns; and a column's own concept."""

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

router = APIRouter()


@router.get("/concepts")
def concepts(request: Viewer, q: str = "", concept: str = "") -> Response:
    with request.db.read() as session:
        if not concept:
            found = search_terms(session, request.caller, q, None, request.paging)
            return page(request, "concepts", page=found, q=q)
        columns = columns_carrying(
            session, request.caller, concept, when_of(request), request.paging
        )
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
    with request.db.read() as session:
        node = described(session, request, node_id)
        own = own_concepts(session, [node_id]).get(node_id)
        names = concept_names(session, request, [own] if own else [])
        q = (node.column or "") if q is None else q
        found = search_terms(session, request.caller, q, None, request.paging)
    return page(request, "column_concept", node=node, concept=own, names=names, page=found, q=q)


@router.post("/nodes/{node_id}/concept")
def give_concept(node_id: str, request: Steward) -> Response:
    """Without a concept, it takes back the one that a steward has given."""
    with request.attempt():
        with request.db.write() as session:
            if concept := request.text("concept"):
                assign_concept(session, request.caller, node_id, concept)
            else:
                unassign_concept(session, request.caller, node_id)
        notice = f"The column now carries {concept}." if concept else "The concept is taken back."
        return request.redirect(url("lineage", "nodes", node_id, "concept"), notice)
    return column_concept(node_id, request)


def concept_names(
    session: Session, request: PageRequest, identifiers: Iterable[str]
) -> dict[str, str]:
    known = {each: _concept(session, request, each) for each in set(identifiers)}
    return {each: title_of(concept) if concept else each for each, concept in known.items()}


def _concept(session: Session, request: PageRequest, identifier: str) -> ConceptView | None:
    """An event may name one that the dictionary has not."""
    with suppress(NotFoundError):
        return show_concept(session, request.caller, identifier)
    return None
