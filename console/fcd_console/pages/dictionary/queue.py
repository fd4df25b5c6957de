"""The terms that travelled untranslated. Its buttons post to the pages of terms and concepts."""

from fastapi import APIRouter, Response

from fcd_console.addresses import url
from fcd_console.pages.dictionary.sections import section, way_back
from fcd_console.visit import Steward, Viewer
from fcd_dictionary.terms import terms, unknown_terms
from fcd_manager.feeds.last_messages import sent_together

router = APIRouter(prefix="/unknown")

_TERMS_A_PAGE = 20


@router.get("")
def show_queue(visit: Viewer, vocabulary: str = "") -> Response:
    paging = visit.paging_by(limit=_TERMS_A_PAGE)
    with visit.db.read() as session:
        page = unknown_terms.list_unknown(
            session, visit.caller, paging, sent_together, vocabulary or None
        )
        meanings = {
            (gap.vocabulary, gap.term): term.identifier
            for gap in page.items
            if gap.kind == "inactive"
            for term in terms.in_each_language(session, gap.vocabulary, gap.term)
        }
        retired = terms.retired_among(session, set(meanings.values()))
    return section(visit, "queue", page=page, meanings=meanings, retired=retired)


@router.post("/dismissal")
def dismiss(visit: Steward, vocabulary: str, term: str) -> Response:
    with visit.db.write() as session:
        unknown_terms.dismiss(session, visit.caller, vocabulary, term)
    notice = f"“{term}” is dismissed. It returns if it is sent again."
    return visit.redirect(way_back(visit, url("dictionary", "unknown")), notice)
