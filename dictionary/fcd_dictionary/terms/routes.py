"""The terms' routes serve vocabularies, terms, concepts and the queue of unknown terms.

Terms and identifiers may hold `/` and `#`, so they go in the query, not the path.
"""

import io
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response

from fcd.errors import Place
from fcd_dictionary.terms import search, terms, transfer, unknown_terms, value_maps, vocabularies
from fcd_dictionary.terms.editor import apply_entry
from fcd_dictionary.terms.entries import Changes, Entry
from fcd_dictionary.terms.tables import Vocabulary
from fcd_dictionary.terms.terms import ConceptView, TermView
from fcd_dictionary.terms.unknown_terms import UnknownTermView
from fcd_dictionary.web import Reading, table_in
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Body, Db, Pages, SetLimits, Steward, Viewer, provided, takes

router = APIRouter(prefix="/dictionary", tags=["dictionary"])

Prefix = Annotated[str, provided("irdi_prefix")]


@router.get("/vocabularies")
def list_vocabularies(caller: Viewer, db: Db, paging: Pages) -> Page[Vocabulary]:
    with db.read() as session:
        return vocabularies.list_vocabularies(session, caller, paging, with_retired=True)


@router.put("/vocabularies/{name}")
def set_vocabulary(
    name: str, settings: vocabularies.VocabularySettings, caller: Steward, db: Db
) -> Vocabulary:
    """Create a vocabulary, or change its language or strictness."""
    with db.write() as session:
        return vocabularies.set_vocabulary(session, caller, name, settings)


@router.get("/terms")
def search_terms(
    caller: Viewer, db: Db, paging: Pages, q: str = "", vocabulary: str | None = None
) -> Page[TermView]:
    """Find the terms that hold `q` in their name, identifier or definition."""
    with db.read() as session:
        return search.search_terms(session, caller, q, vocabulary, paging)


@router.put("/terms")
def set_term(entry: Entry, caller: Steward, db: Db, prefix: Prefix) -> ConceptView:
    """Add or change a term, or map one of its values. With no identifier, a new term gets one."""
    with db.write() as session:
        return terms.show_concept(session, caller, apply_entry(session, caller, entry, prefix))


@router.post("/terms/retire")
def retire_term(vocabulary: str, term: str, caller: Steward, db: Db) -> list[TermView]:
    with db.write() as session:
        return terms.retire_term(session, caller, vocabulary, term)


@router.post("/terms/move")
def move_term(
    vocabulary: str,
    term: str,
    caller: Steward,
    db: Db,
    prefix: Prefix,
    identifier: str | None = None,
) -> list[TermView]:
    """Give a term another concept; without an identifier, a new one of its own."""
    with db.write() as session:
        return terms.move_term(session, caller, vocabulary, term, identifier, prefix)


@router.delete("/values", status_code=204)
def unmap_value(vocabulary: str, term: str, value: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        value_maps.unmap_value(session, caller, vocabulary, term, value)


@router.get("/concept")
def show_concept(identifier: str, caller: Viewer, db: Db) -> ConceptView:
    with db.read() as session:
        return terms.show_concept(session, caller, identifier)


@router.patch("/concept")
def set_concept_state(
    identifier: str, state: Literal["active", "inactive"], caller: Steward, db: Db
) -> ConceptView:
    """Retire a concept, or restore it."""
    with db.write() as session:
        return terms.set_concept_state(session, caller, identifier, active=state == "active")


@router.post("/import", openapi_extra=takes("text/csv"))
def import_entries(
    caller: Steward, body: Body, db: Db, prefix: Prefix, limits: SetLimits, reading: Reading
) -> Changes:
    """Import CSV or a workbook, all or nothing. A refusal lists every bad line."""
    place = Place("the import")
    table = table_in(body, place, reading, limits, transfer.EXPECTED_TERMS)
    with db.write() as session:
        return transfer.import_entries(session, caller, table, place, prefix)


@router.get("/export", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_entries(caller: Viewer, db: Db, vocabulary: str | None = None) -> Response:
    file = io.BytesIO()
    with db.read() as session:
        transfer.export_entries(session, caller, vocabulary, file)
    return Response(file.getvalue(), media_type="text/csv")


@router.get("/unknown-terms")
def list_unknown_terms(
    request: Request, caller: Viewer, db: Db, paging: Pages
) -> Page[UnknownTermView]:
    """List terms that travelled untranslated, with likely concepts. Adding one takes it off."""
    with db.read() as session:
        return unknown_terms.list_unknown(session, caller, paging, request.app.state.sent_together)


@router.delete("/unknown-terms", status_code=204)
def dismiss_unknown_term(vocabulary: str, term: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        unknown_terms.dismiss(session, caller, vocabulary, term)
