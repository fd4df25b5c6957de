"""Traces and validations."""

from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from fcd_120.flows.analysis.tracing import FlowTrace, trace
from fcd_120.flows.analysis.validation import Validation, validate
from fcd_120.flows.files import reports
from fcd_120.flows.model import Direction
from fcd_120.flows.routes.parameters import Chosen, OwnNetwork

router = APIRouter(prefix="/flows", tags=["flows"])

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
    """Where a system's data comes from, or goes to."""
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
    """The systems that send what they neither create nor receive, and what is created twice."""
    validation = validate(network, chosen, system)
    if format == "csv":
        return Response(reports.validation_csv(network, validation), media_type="text/csv")
    return _text(reports.validation_lines(validation)) if format == "text" else validation


def _text(lines: Iterable[str]) -> Response:
    return PlainTextResponse(reports.text_of(lines))
