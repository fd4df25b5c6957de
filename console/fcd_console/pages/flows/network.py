"""The network's pages explore, trace, validate, import and export it, and discover flows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response

from fcd.errors import FcdError
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.analysis.tracing import FlowReach, trace
from fcd_120.flows.analysis.validation import Validation, validate
from fcd_120.flows.discovery import DAYS, MOST_DAYS, STATES, Discovery, State, accept
from fcd_120.flows.files import exporting, reports
from fcd_120.flows.files.importing import import_network
from fcd_120.flows.files.rows import FILES, read_sources
from fcd_120.flows.model import Mode, by_ends
from fcd_120.flows.network import network_of
from fcd_console.addresses import url
from fcd_console.forms import reader_settings
from fcd_console.page_requests import PageRequest, Steward, Viewer
from fcd_console.pages.flows.picture import MOST_DRAWN, FlowPicture
from fcd_runtime.storage import edits

router = APIRouter(prefix="/flows")

Days = Annotated[int, Query(ge=1, le=MOST_DAYS)]


def network_for(request: PageRequest) -> Network:
    with request.db.read() as session:
        return network_of(session, request.owner)


@contextmanager
def discovering(request: PageRequest, days: int = DAYS) -> Iterator[Discovery]:
    request.catch_up_lineage()
    with request.db.read() as session:
        yield Discovery(session, request.owner, days)


@dataclass
class NetworkQuestion:
    """A question is what an address asks of the network: what, from where, under which filter."""

    view: Literal["network", "up", "down", "validation"] = "network"
    system: str = ""
    steps: Annotated[int, Query(ge=1, le=100)] = 1
    where: Annotated[list[str] | None, Query()] = None
    mode: Mode = "any"
    labels: str | None = None

    def filter_in(self, network: Network) -> FlowFilter:
        return FlowFilter(network.space, self.where or (), self.mode)

    def answer_in(self, network: Network) -> FlowReach | Validation | None:
        chosen = self.filter_in(network)
        if self.view == "network":
            return None
        if self.view == "validation":
            return validate(network, chosen, [self.system] if self.system else None)
        if not self.system:
            raise FcdError("name the system to trace from, or choose one in the network")
        return trace(network, self.system, self.view, chosen)


Asked = Annotated[NetworkQuestion, Depends()]


@router.get("")
def explore(request: Viewer, question: Asked) -> Response:
    with discovering(request) as discovery:
        space = discovery.network.space
        if question.labels is None or question.labels not in ("", *space.trees):
            question.labels = space.concepts.name if space.concepts else next(iter(space.trees), "")
        try:
            shown = _shown(request, discovery, question) | {"obstacle": None}
        except FcdError as obstacle:  # the whole network is then there to choose from
            shown = _shown(request, discovery, NetworkQuestion(labels=question.labels))
            shown["obstacle"] = obstacle
    return request.page("flows/network.html", question=question, discovery=discovery, **shown)


@router.get("/report")
def report(request: Viewer, question: Asked, format: Literal["txt", "csv"]) -> Response:
    network = network_for(request)
    answer = question.answer_in(network)
    if answer is None:
        raise FcdError("a report is of a trace or a validation")
    if isinstance(answer, FlowReach):
        name, lines = f"trace-{answer.direction}", reports.trace_lines(network, answer)
        table = reports.trace_csv(network, answer)
    else:
        name, lines = "validation", reports.validation_lines(answer)
        table = reports.validation_csv(network, answer)
    content = table if format == "csv" else reports.text_of(lines).encode()
    return request.download(content, f"{name}.{format}")


def _shown(request: PageRequest, discovery: Discovery, question: NetworkQuestion) -> dict[str, Any]:
    network = discovery.network
    answer = question.answer_in(network)
    picture = FlowPicture(discovery, question.filter_in(network), question.system or None)
    shown: dict[str, Any] = {"picture": picture, "validation": None, "most_drawn": MOST_DRAWN}
    if isinstance(answer, FlowReach):
        picture.show_trace(answer)
    elif isinstance(answer, Validation):
        picture.show_validation(answer)
        findings = request.page_of([*answer.failed, *answer.redundant])
        shown |= {"validation": answer, "findings": findings}
    elif question.system:
        picture.show_around(question.system, question.steps)
    else:
        picture.show_all()
    if not isinstance(answer, Validation):
        shown["page"] = by_ends(picture.rows(), request.paging)
    return shown | {"elements": picture.elements(question.labels)}


@router.get("/discovery")
def discover(request: Viewer, state: State | None = None, days: Days = DAYS) -> Response:
    with discovering(request, days) as discovery:
        page, counts = discovery.page(request.paging, state), discovery.counts()
    return request.page(
        "flows/discovery.html", page=page, counts=counts, states=STATES, state=state, days=days
    )


@router.post("/discovery")
def accept_flow(request: Steward, state: State | None = None, days: Days = DAYS) -> Response:
    with request.attempt():
        producer, consumer = request.required("producer"), request.required("consumer")
        flow = accept(request.db, request.owner, producer, consumer, days)
        address = url("flows", "discovery", state=state, days=request.query.get("days"))
        message = f"The flow from {producer} to {consumer} is declared."
        if not all(group.elements for group in flow.groups):
            message += " No concept is known on it, so it carries everything until you narrow it."
        return request.redirect(address, message)
    return discover(request, state, days)


@router.get("/files")
def files(request: Viewer) -> Response:
    return request.page("flows/files.html", imported=None, exports=exporting.FILE_NAMES)


@router.post("/files")
def import_files(request: Steward) -> Response:
    with request.attempt():
        sent = [kind for kind in FILES if getattr(request.form.get(kind), "filename", None)]
        sources = {kind: request.file(kind) for kind in sent}
        with request.reading(sources.values()):
            sheets = read_sources(sources, request.limits, reader_settings(request))
        with request.db.write() as session:
            owner, replace = request.owner, request.is_ticked("replace")
            imported = import_network(session, owner, sheets, replace=replace)
        with request.db.read() as session:  # the next import must not be refused for this one
            request.as_of = edits.position(session)
        return request.page("flows/files.html", imported=imported, exports=exporting.FILE_NAMES)
    return files(request)


@router.get("/files/{name}")
def export(request: Viewer, name: exporting.FileName) -> Response:
    return request.download(exporting.exported(network_for(request), request.owner, name), name)
