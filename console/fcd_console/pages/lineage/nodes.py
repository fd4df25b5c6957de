"""The node pages find data sets, jobs and columns, show what is around one, and ask for impact."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import impact
from fcd_120.lineage.names import NodeKind, dataset_of
from fcd_120.lineage.queries.details import node_details
from fcd_120.lineage.queries.edges import edges_leaving, edges_to_draw
from fcd_120.lineage.queries.models import Direction
from fcd_120.lineage.queries.nodes import describe, search_nodes
from fcd_120.lineage.queries.traces import trace
from fcd_console import forms
from fcd_console.page_requests import Viewer
from fcd_console.pages.lineage.concepts import concept_names
from fcd_console.pages.lineage.picture import (
    EDGE_WORDS,
    LineagePicture,
    Neighbours,
    asked_in,
    elements_of,
    lines_of,
)
from fcd_console.pages.lineage.shared import described, page, when_of
from fcd_manager.history.lineage import DELIVERIES

router = APIRouter(prefix="/lineage")

_MOST_LISTED = 1000
_DIRECTIONS: dict[str, Direction] = {"upstream": "up", "downstream": "down"}


@router.get("")
def search(request: Viewer, q: str = "", kind: NodeKind | Literal[""] = "") -> Response:
    found = request.read(search_nodes, q, request.paging, kind=kind or None)
    return page(request, "search", page=found, q=q, kind=kind)


@router.get("/nodes/{node_id}")
def graph(
    node_id: str,
    request: Viewer,
    steps: Annotated[int, Query(ge=1, le=5)] = 2,
    indirect: bool = False,
) -> Response:
    when, start = when_of(request), described(request, node_id)
    with request.db.read() as session:
        neighbours = Neighbours(session, when, with_indirect=indirect)
        picture = LineagePicture(neighbours, start, asked_in(request))
        picture.grow(steps)
        chosen = picture.nodes.get(request.query.get("chosen", ""), picture.start)
        lines = lines_of(request, picture, chosen.id)
        columns = (each.id for each in picture.nodes.values() if each.kind == "column")
        holders = describe(session, dict.fromkeys(map(dataset_of, columns)), when)
        details = node_details(session, request.caller, chosen.id, when)
    return page(
        request,
        "graph",
        node=picture.start,
        chosen=details,
        last_run=next(iter(details.runs), None),
        lines=lines,
        elements=elements_of(lines, holders),
        edge_words=EDGE_WORDS,
        is_full=picture.is_full,
        steps=steps,
        indirect=indirect,
    )


@router.get("/nodes/{node_id}/columns")
def columns(node_id: str, request: Viewer) -> Response:
    when = when_of(request)
    with request.db.read() as session:
        node = node_details(session, request.caller, node_id, when)
        listed = request.page_of(node.columns)
        names = concept_names(session, request, filter(None, (c.concept for c in listed.items)))
        held = edges_leaving(session, {each.id for each in listed.items}, "up", when)
        edges = [edge for edge in edges_to_draw(held) if edge.kind in ("identity", "direct")]
        sources = describe(session, {edge.source for edge in edges}, when)
    made_of = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: sources[edge.source].title):
        made_of[edge.target].append((sources[edge.source], edge))
    return page(request, "columns", node=node, page=listed, made_of=made_of, names=names)


@router.get("/nodes/{node_id}/all/{side}")
def all_on_one_side(
    node_id: str, side: Literal["upstream", "downstream"], request: Viewer
) -> Response:
    found = request.read(trace, node_id, _DIRECTIONS[side], when_of(request), limit=_MOST_LISTED)
    others = found.columns if found.start.kind == "column" else [*found.jobs, *found.datasets]
    reached = sorted([*found.same, *others], key=lambda each: each.depth)
    return page(
        request, "side", node=found.start, side=side, page=request.page_of(reached), trace=found
    )


@router.get("/impact")
def ask(request: Viewer) -> Response:
    typed = {name: request.query.get(name, "").strip() for name in ExchangeFilter.model_fields}
    found = None
    if any(name in request.query for name in typed):
        request.catch_up_lineage()
        with request.attempt():
            wanted = ExchangeFilter.model_validate({name: request.asked(name) for name in typed})
            found = request.read(impact, wanted, DELIVERIES)
    reached = sorted([*found.jobs, *found.datasets], key=lambda each: each.depth) if found else []
    return page(
        request,
        "impact",
        typed=typed,
        impact=found,
        page=request.page_of(reached),
        applications=forms.application_names(request),
        feeds=forms.feed_names(request),
        rule_sets=forms.rule_set_names(request),
    )
