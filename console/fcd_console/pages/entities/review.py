"""The review shows one unsure pair at a time, and the list of decisions undoes them.

As in the quarantine, a decision on a pair is answered with the page, which then has the next pair.
"""

from fastapi import APIRouter, Response

from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.entities.differences import side_by_side
from fcd_console.pages.entities.shared import carry_out, frame, reading
from fcd_manager.entities.showing import entities, reviewing
from fcd_manager.entities.showing.lookups import named_keys
from fcd_manager.entities.showing.views import EntityDecisionView

router = APIRouter(prefix="/entities/{name}")

_OTHERS_NAMED = 3


@router.get("/review")
def review(name: str, request: Viewer) -> Response:
    return _review(request, name)


@router.post("/review")
def decide(name: str, request: Steward) -> Response:
    with request.attempt():
        made, notice = carry_out(request, name)
        request.notice = "" if made.is_applied else notice  # the page tells of the last decision
        return _review(request, name, undone=made if made.undone_by else None)
    return _review(request, name)


@router.get("/decisions")
def list_decisions(name: str, request: Viewer) -> Response:
    with reading(request, name) as masking:
        page = entities.list_decisions(masking, request.paging)
        values = frame(request, masking, [{"": each.value} for each in page.items])
        keys = named_keys(masking, _named(page.items))
    return request.page("entities/decisions.html", page=page, keys=keys, **values)


@router.post("/decisions")
def undo(name: str, request: Steward) -> Response:
    with request.attempt():
        return request.redirect(request.here(), carry_out(request, name)[1])
    return list_decisions(name, request)


def _named(decisions: list[EntityDecisionView]) -> set[int]:
    """Give the records that the decisions' lines name."""
    return {n for each in decisions for n in (each.record, *each.others[:_OTHERS_NAMED])}


def _review(request: PageRequest, name: str, undone: EntityDecisionView | None = None) -> Response:
    after = request.paging.after
    with reading(request, name) as masking:
        if undone and undone.others:
            after = reviewing.place_of(masking.stored, undone.record, undone.others[0]) or after
        found = reviewing.review(masking, after)
        last = reviewing.last_decision(masking, request.caller) if request.is_steward else None
        shown = [
            r for pair in found.pairs for side in pair.sides for r in (side.record, *side.mates)
        ]
        decided = _named([each for each in (last, undone) if each])
        keys = named_keys(masking, [*(each.number for each in shown), *decided])
        values = frame(request, masking, [each.values for each in shown])
        values["same"] = masking.stored.settings.same
    views = [pair.view for pair in found.pairs]
    rows = [side_by_side(view.record.values, view.other.values, view.evidence) for view in views]
    values |= {"review": found, "rows": rows, "after": after, "last": last, "undone": undone}
    return request.page("entities/review.html", keys=keys, **values)
