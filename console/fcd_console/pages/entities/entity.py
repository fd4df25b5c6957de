"""These pages list and search a set's entities, show one, and compare it with another."""

from fastapi import APIRouter, Response

from fcd.errors import InputError, NotFoundError
from fcd_console.page_requests import Steward, Viewer
from fcd_console.pages.entities.differences import marked, side_by_side
from fcd_console.pages.entities.shared import address, carry_out, frame, reading
from fcd_manager.entities.question import entities_like
from fcd_manager.entities.showing import entities, lookups, reviewing
from fcd_manager.entities.showing.masking import SetMasking
from fcd_manager.entities.showing.views import GoldenView
from fcd_manager.entities.storage.merges import present_id
from fcd_runtime.storage.pages import Page

router = APIRouter(prefix="/entities/{name}")

_TERMS_LISTED, _RECORDS_A_PAGE, _MOST_LINES = 4, 8, 20


@router.get("/list")
def list_entities(name: str, request: Viewer) -> Response:
    with reading(request, name) as masking:
        if text := request.asked("q"):
            found = entities.golden_views(masking, lookups.find_entities(masking, text))
            page = Page[GoldenView](items=found)
        else:
            page = entities.list_entities(masking, request.paging)
        values = frame(request, masking, [each.golden for each in page.items])
        terms = _telling_terms(masking)
    return request.page("entities/list.html", page=page, terms=terms, **values)


@router.get("/like")
def ask(name: str, request: Viewer) -> Response:
    """Ask as an application would. Sensitive terms are not offered, to stay out of the address."""
    with reading(request, name) as masking:
        asked = {term: request.asked(f"term:{term}") for term in lookups.compared_terms(masking)}
        values = frame(request, masking)
        values |= {"terms": _telling_terms(masking), "answer": None}
    if record := {term: value for term, value in asked.items() if value}:
        with request.attempt():
            database = request.logs.database
            values["answer"] = entities_like(database, request.store, request.caller, name, record)
    return request.page("entities/like.html", asked=asked, **values)


@router.get("/entity/{number}")
def show_entity(name: str, number: int, request: Viewer) -> Response:
    with reading(request, name) as masking:
        entity = entities.show_entity(masking, number)
        page = request.page_of(entity.records, _RECORDS_A_PAGE)
        shown = {record.number for record in page.items}
        links = [link for link in entity.links if shown & {link.record, link.other}][:_MOST_LINES]
        unsure = [
            (pair, reviewing.place_of(masking.stored, pair.record.number, pair.other.number))
            for pair in entity.unsure[:_MOST_LINES]
        ]
        numbers = shown | {n for link in links for n in (link.record, link.other)}
        numbers |= {origin.record for origin in entity.origins.values() if origin.record}
        numbers |= {n for each in entity.decisions for n in (each.record, *each.others)}
        values = frame(request, masking, [each.values for each in page.items])
        values |= {
            "keys": lookups.named_keys(masking, numbers),
            "seal": reviewing.seal_of(masking.stored, sorted(shown)[:1]),
            "terms": _telling_terms(masking),
        }
    values |= {"entity": entity, "asked": number, "page": page, "links": links, "unsure": unsure}
    return request.page("entities/entity.html", marked=marked, **values)


@router.post("/entity/{number}")
def decide(name: str, number: int, request: Steward) -> Response:
    with request.attempt():
        return request.redirect(request.here(), carry_out(request, name)[1])
    return show_entity(name, number, request)


@router.get("/entity/{number}/comparison")
def compare(name: str, number: int, request: Steward) -> Response:
    """Show the entity beside another, before a steward says that they are the same."""
    with reading(request, name) as masking:
        own, found = present_id(masking.stored, number), []
        with request.attempt(), request.about("q"):
            found = _others(masking, own, request.asked("q"), request.asked("other"))
        values = frame(request, masking)
        values |= {"own": own, "found": found, "sides": None}
        values["terms"] = _telling_terms(masking)
        if len(found) == 1 and (ones := entities.golden_views(masking, [own])):
            numbers = [each.keys[0].number for each in (ones[0], found[0])]
            sides = reviewing.sides_of(masking, numbers)
            shown = [each.number for side in sides for each in (side.record, *side.mates)]
            values |= {"sides": sides, "keys": lookups.named_keys(masking, shown)}
            values["rows"] = side_by_side(ones[0].golden, found[0].golden, [])
            values["seal"] = reviewing.seal_of(masking.stored, numbers)
    return request.page("entities/comparison.html", **values)


@router.post("/entity/{number}/comparison")
def join(name: str, number: int, request: Steward) -> Response:
    with request.attempt():
        notice = carry_out(request, name)[1]
        return request.redirect(address(request, name, "entity", number), notice)
    return compare(name, number, request)


def _others(
    masking: SetMasking, own: int, text: str | None, chosen: str | None
) -> list[GoldenView]:
    """Find the entities that the text names. Of several, one may be chosen by its id."""
    if not text:
        return []
    ids = lookups.find_entities(masking, text)
    if ids == [own]:
        raise InputError("that is this entity; name another")
    others = [each for each in ids if each != own and chosen in (None, str(each))]
    if not (found := entities.golden_views(masking, others)):
        raise NotFoundError("no other entity has this id, or a record with this key")
    return found


def _telling_terms(masking: SetMasking) -> list[str]:
    """Name the few terms by which a list tells entities apart."""
    return (lookups.compared_terms(masking) or [*masking.stored.brought.values()])[:_TERMS_LISTED]
