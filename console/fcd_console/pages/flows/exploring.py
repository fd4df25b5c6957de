"""The network: whole or around a system, filtered, traced or validated."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response

from fcd.errors import FcdError
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.analysis.tracing import FlowReach, trace
from fcd_120.flows.analysis.validation import Validation, validate
from fcd_120.flows.discovery import Discovery
from fcd_120.flows.files import reports
from fcd_120.flows.model import Mode, by_ends
from fcd_console.pages.flows.own import discovering, network_for
from fcd_console.pages.flows.picture import MOST_DRAWN, Picture
from fcd_console.visit import Viewer, Visit

router = APIRouter()


@dataclass
class Question:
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


Asked = Annotated[Question, Depends()]


@router.get("")
def explore(visit: Viewer, question: Asked) -> Response:
    with discovering(visit) as discovery:
        space = discovery.network.space
        if question.labels is None or question.labels not in ("", *space.trees):
            question.labels = space.concepts.name if space.concepts else next(iter(space.trees), "")
        try:
            shown = _shown(visit, discovery, question) | {"obstacle": None}
        except FcdError as obstacle:  # the whole network is then there to choose from
            shown = _shown(visit, discovery, Question(labels=question.labels))
            shown["obstacle"] = obstacle
    return visit.page("flows/network.html", question=question, discovery=discovery, **shown)


@router.get("/report")
def report(visit: Viewer, question: Asked, format: Literal["txt", "csv"]) -> Response:
    network = network_for(visit)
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
    return visit.download(content, f"{name}.{format}")


def _shown(visit: Visit, discovery: Discovery, question: Question) -> dict[str, Any]:
    network = discovery.network
    answer = question.answer_in(network)
    picture = Picture(discovery, question.filter_in(network), question.system or None)
    shown: dict[str, Any] = {"picture": picture, "validation": None, "most_drawn": MOST_DRAWN}
    if isinstance(answer, FlowReach):
        picture.show_trace(answer)
    elif isinstance(answer, Validation):
        picture.show_validation(answer)
        findings = visit.page_of([*answer.failed, *answer.redundant])
        shown |= {"validation": answer, "findings": findings}
    elif question.system:
        picture.show_around(question.system, question.steps)
    else:
        picture.show_all()
    if not isinstance(answer, Validation):
        shown["page"] = by_ends(picture.rows(), visit.paging)
    return shown | {"elements": picture.elements(question.labels)}
