"""Systems, taxonomies and flows."""

from fastapi import APIRouter

from fcd_120.flows.editing import flows, systems, taxonomies
from fcd_120.flows.model import (
    Element,
    ElementSettings,
    Flow,
    System,
    SystemSettings,
    Taxonomy,
    TaxonomySettings,
)
from fcd_120.flows.routes.parameters import Chosen, OwnNetwork
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/flows", tags=["flows"])


@router.get("")
def list_flows(
    network: OwnNetwork,
    chosen: Chosen,
    paging: Pages,
    producer: str | None = None,
    consumer: str | None = None,
) -> Page[Flow]:
    return flows.list_flows(network, chosen, paging, producer, consumer)


@router.put("")
def set_flow(flow: Flow, caller: Steward, db: Db) -> Flow:
    """Create the flow between these two systems, or replace its groups."""
    with db.write() as session:
        return flows.set_flow(session, caller.owner(), flow)


@router.delete("", status_code=204)
def remove_flow(producer: str, consumer: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        flows.remove_flow(session, caller.owner(), producer, consumer)


@router.get("/systems")
def list_systems(caller: Viewer, db: Db, paging: Pages) -> Page[System]:
    with db.read() as session:
        return systems.list_systems(session, caller.owner(), paging)


@router.get("/systems/{system:path}")
def get_system(system: str, network: OwnNetwork) -> System:
    return network.system(system)


@router.put("/systems/{system:path}")
def set_system(system: str, settings: SystemSettings, caller: Steward, db: Db) -> System:
    """Create, change or rename it."""
    with db.write() as session:
        return systems.set_system(session, caller.owner(), system, settings)


@router.delete("/systems/{system:path}", status_code=204)
def remove_system(system: str, caller: Steward, db: Db, with_flows: bool = False) -> None:
    """A system that has flows is removed only `with_flows`."""
    with db.write() as session:
        systems.remove_system(session, caller.owner(), system, with_flows=with_flows)


@router.get("/taxonomies")
def list_taxonomies(caller: Viewer, db: Db, paging: Pages) -> Page[Taxonomy]:
    with db.read() as session:
        return taxonomies.list_taxonomies(session, caller.owner(), paging)


@router.put("/taxonomies/{taxonomy}")
def set_taxonomy(taxonomy: str, settings: TaxonomySettings, caller: Steward, db: Db) -> Taxonomy:
    """Create or rename it. Flows that were there before carry a new one whole."""
    with db.write() as session:
        return taxonomies.set_taxonomy(session, caller.owner(), taxonomy, settings)


@router.delete("/taxonomies/{taxonomy}", status_code=204)
def remove_taxonomy(taxonomy: str, caller: Steward, db: Db) -> None:
    """With its elements, if no flow names one."""
    with db.write() as session:
        taxonomies.remove_taxonomy(session, caller.owner(), taxonomy)


@router.get("/taxonomies/{taxonomy}/elements")
def list_elements(taxonomy: str, caller: Viewer, db: Db, paging: Pages) -> Page[Element]:
    with db.read() as session:
        return taxonomies.list_elements(session, caller.owner(), taxonomy, paging)


@router.put("/taxonomies/{taxonomy}/elements/{element:path}")
def set_element(
    taxonomy: str, element: str, settings: ElementSettings, caller: Steward, db: Db
) -> Element:
    """Create, move or rename it, or attach the dictionary's concepts to it."""
    with db.write() as session:
        return taxonomies.set_element(session, caller.owner(), taxonomy, element, settings)


@router.delete("/taxonomies/{taxonomy}/elements/{element:path}", status_code=204)
def remove_element(taxonomy: str, element: str, caller: Steward, db: Db) -> None:
    """If no flow names it. Those below it move up to its parent."""
    with db.write() as session:
        taxonomies.remove_element(session, caller.owner(), taxonomy, element)
