"""A concept, with its terms and its value maps."""

from fastapi import APIRouter, Response

from fcd_console import choices
from fcd_console.host import ItsHost
from fcd_console.pages.dictionary.sections import concept_address, way_back
from fcd_console.visit import Steward, Viewer
from fcd_dictionary.terms import edits, terms, value_maps

router = APIRouter(prefix="/concept")


@router.get("")
def show_concept(visit: Viewer, identifier: str) -> Response:
    with visit.db.read() as session:
        concept = terms.show_concept(session, visit.caller, identifier)
        values = value_maps.list_values(session, visit.caller, visit.paging, identifier=identifier)
        vocabularies = choices.vocabulary_names(session, visit.caller)
    return visit.page(
        "dictionary/concept.html",
        concept=concept,
        name=terms.title_of(concept),
        values=values,
        vocabularies=vocabularies,
    )


@router.post("")
def map_value(visit: Steward, identifier: str, host: ItsHost) -> Response:
    with visit.attempt():
        fields = {name: visit.required(name) for name in ("vocabulary", "value", "shared_value")}
        edit = edits.ValueEdit(**fields, identifier=identifier, seen=visit.text("seen"))
        with visit.db.write() as session:
            edits.map_value(session, visit.caller, edit, host.irdi_prefix)
        notice = f"In {edit.vocabulary}, “{edit.value}” now stands for “{edit.shared_value}”."
        return visit.redirect(concept_address(identifier), notice)
    return show_concept(visit, identifier)


@router.post("/unmapping")
def unmap_value(visit: Steward, identifier: str, vocabulary: str, value: str) -> Response:
    with visit.db.write() as session:
        value_maps.remove_value(session, visit.caller, vocabulary, identifier, value)
    notice = f"In {vocabulary}, “{value}” is no longer mapped."
    return visit.redirect(way_back(visit, concept_address(identifier)), notice)


@router.post("/retirement")
def retire_concept(visit: Steward, identifier: str) -> Response:
    with visit.db.write() as session:
        terms.set_concept_state(session, visit.caller, identifier, active=False)
    return visit.redirect(concept_address(identifier), "The concept is retired.")


@router.post("/restoration")
def restore_concept(visit: Steward, identifier: str) -> Response:
    with visit.db.write() as session:
        terms.set_concept_state(session, visit.caller, identifier, active=True)
    return visit.redirect(concept_address(identifier), "The concept is restored.")
