"""The routes under `/v1/flows` work on the network of the caller's organization."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response, UploadFile
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict

from fcd.readers.source import Source
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.analysis.tracing import FlowTrace, trace
from fcd_120.flows.analysis.validation import Validation, validate
from fcd_120.flows.discovery import DAYS, MOST_DAYS, Discovered, Discovery, State, accept
from fcd_120.flows.editing import flows, systems, taxonomies
from fcd_120.flows.files import exporting, reports
from fcd_120.flows.files.importing import Imported, import_network
from fcd_120.flows.files.rows import read_sources
from fcd_120.flows.model import (
    Direction,
    Element,
    ElementSettings,
    Flow,
    Mode,
    System,
    SystemSettings,
    Taxonomy,
    TaxonomySettings,
)
from fcd_120.flows.network import network_of
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, SetLimits, Steward, Viewer

router = APIRouter(prefix="/flows", tags=["flows"])


def _network(caller: Viewer, db: Db) -> Network:
    with db.read() as session:
        return network_of(session, caller.owner())


OwnNetwork = Annotated[Network, Depends(_network)]


async def _filter(
    network: OwnNetwork,
    where: Annotated[
        list[str] | None,
        Query(description="`TAXONOMY=ELEMENT`; OR within a taxonomy, and AND across them."),
    ] = None,
    mode: Annotated[
        Mode, Query(description="`exact` wants flows that carry a chosen element whole.")
    ] = "any",
) -> FlowFilter:
    return FlowFilter(network.space, where or (), mode)


Chosen = Annotated[FlowFilter, Depends(_filter)]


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
    """Create, change or rename a system."""
    with db.write() as session:
        return systems.set_system(session, caller.owner(), system, settings)


@router.delete("/systems/{system:path}", status_code=204)
def remove_system(system: str, caller: Steward, db: Db, with_flows: bool = False) -> None:
    """Remove a system. One that has flows is removed only `with_flows`."""
    with db.write() as session:
        systems.remove_system(session, caller.owner(), system, with_flows=with_flows)


@router.get("/taxonomies")
def list_taxonomies(caller: Viewer, db: Db, paging: Pages) -> Page[Taxonomy]:
    with db.read() as session:
        return taxonomies.list_taxonomies(session, caller.owner(), paging)


@router.put("/taxonomies/{taxonomy}")
def set_taxonomy(taxonomy: str, settings: TaxonomySettings, caller: Steward, db: Db) -> Taxonomy:
    """Create or rename a taxonomy. Flows that were there before carry a new one whole."""
    with db.write() as session:
        return taxonomies.set_taxonomy(session, caller.owner(), taxonomy, settings)


@router.delete("/taxonomies/{taxonomy}", status_code=204)
def remove_taxonomy(taxonomy: str, caller: Steward, db: Db) -> None:
    """Remove a taxonomy with its elements, if no flow names one."""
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
    """Create, move or rename an element, or attach the dictionary's concepts to it."""
    with db.write() as session:
        return taxonomies.set_element(session, caller.owner(), taxonomy, element, settings)


@router.delete("/taxonomies/{taxonomy}/elements/{element:path}", status_code=204)
def remove_element(taxonomy: str, element: str, caller: Steward, db: Db) -> None:
    """Remove an element that no flow names. Those below it move up to its parent."""
    with db.write() as session:
        taxonomies.remove_element(session, caller.owner(), taxonomy, element)


_REPORTS: dict[int | str, dict[str, Any]] = {200: {"content": {"text/plain": {}, "text/csv": {}}}}


@router.get("/trace", response_model=FlowTrace, responses=_REPORTS)
def trace_flows(
    system: str,
    direction: Direction,
    network: OwnNetwork,
    chosen: Chosen,
    format: reports.Format = "json",
    carries: Annotated[bool, Query(description="In JSON, name what each flow carries.")] = False,
) -> FlowTrace | Response:
    """Tell where a system's data comes from, or goes to."""
    reach = trace(network, system, direction, chosen)
    if format == "csv":
        return Response(reports.trace_csv(network, reach), media_type="text/csv")
    if format == "text":
        return _text(reports.trace_lines(network, reach))
    return reach.summary(carries=carries)


@router.get("/validation", response_model=Validation, responses=_REPORTS)
def validate_flows(
    network: OwnNetwork,
    chosen: Chosen,
    system: Annotated[list[str] | None, Query(description="Only these; else all.")] = None,
    format: reports.Format = "json",
) -> Validation | Response:
    """List the systems that send what they neither create nor get, and what is created twice."""
    validation = validate(network, chosen, system)
    if format == "csv":
        return Response(reports.validation_csv(network, validation), media_type="text/csv")
    return _text(reports.validation_lines(validation)) if format == "text" else validation


def _text(lines: Iterable[str]) -> Response:
    return PlainTextResponse(reports.text_of(lines))


Days = Annotated[int, Query(ge=1, le=MOST_DAYS, description="What is older counts as not seen.")]


class Proposal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    producer: str
    consumer: str


@router.get("/discovery")
def discover_flows(
    caller: Viewer, db: Db, paging: Pages, state: State | None = None, days: Days = DAYS
) -> Page[Discovered]:
    """List every flow that is declared, or seen in feeds or OpenLineage events."""
    with db.read() as session:
        return Discovery(session, caller.owner(), days).page(paging, state)


@router.post("/discovery/accept")
def accept_flow(proposal: Proposal, caller: Steward, db: Db, days: Days = DAYS) -> Flow:
    """Declare what is seen between two systems."""
    return accept(db, caller.owner(), proposal.producer, proposal.consumer, days)


class ImportSettings(ReaderSettings):
    replace: bool = False
    reason: str | None = None


@router.post("/import")
def import_flows(
    settings: Annotated[ImportSettings, Query()],
    caller: Steward,
    db: Db,
    limits: SetLimits,
    taxonomies: UploadFile | None = None,
    systems: UploadFile | None = None,
    flows: UploadFile | None = None,
) -> Imported:
    """Import all or nothing; a repeat is harmless. `replace` removes what the files do not name."""
    uploads = {"taxonomies": taxonomies, "systems": systems, "flows": flows}
    sources = {
        kind: Source(upload.filename or kind, upload.file.read())
        for kind, upload in uploads.items()
        if upload
    }
    sheets = read_sources(sources, limits, settings)
    with db.write() as session:
        return import_network(session, caller.owner(), sheets, replace=settings.replace)


@router.get("/export/{export}", response_class=Response)
def export_flows(export: exporting.FileName, caller: Viewer, network: OwnNetwork) -> Response:
    """Give one of the three files that the import reads, or the whole network as RDF."""
    content = exporting.exported(network, caller.owner(), export)
    return Response(content, media_type=exporting.media_type_of(export))
