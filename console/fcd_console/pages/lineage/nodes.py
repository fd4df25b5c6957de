"""One data set, job or column: its graph, its columns, and all that is upstream or downstream."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.details import node_details
from fcd_120.lineage.queries.edges import edges_leaving, edges_to_draw
from fcd_120.lineage.queries.models import Direction
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.queries.traces import trace
from fcd_console.pages.lineage.concepts import concept_names
from fcd_console.pages.lineage.drawing import EDGE_WORDS, asked_in, elements_of, lines_of
from fcd_console.pages.lineage.frame import described, page, when_of
from fcd_console.pages.lineage.picture import Picture
from fcd_console.pages.lineage.surroundings import Surroundings
from fcd_console.visit import Viewer

router = APIRouter(prefix="/nodes/{node_id}")

_MOST_LISTED = 1000
_DIRECTIONS: dict[str, Direction] = {"upstream": "up", "downstream": "down"}


@router.get("")
def graph(
    node_id: str,
    visit: Viewer,
    steps: Annotated[int, Query(ge=1, le=5)] = 2,
    indirect: bool = False,
) -> Response:
    when, caller = when_of(visit), visit.caller
    with visit.db.read() as session:
        around = Surroundings(session, when, with_indirect=indirect)
        picture = Picture(around, described(session, visit, node_id), asked_in(visit))
        picture.grow(steps)
        chosen = picture.nodes.get(visit.query.get("chosen", ""), picture.start)
        lines = lines_of(visit, picture, chosen.id)
        columns = (each.id for each in picture.nodes.values() if each.kind == "column")
        holders = describe(session, dict.fromkeys(map(dataset_of, columns)), when)
        details = node_details(session, caller, chosen.id, when)
    return page(
        visit,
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


@router.get("/columns")
def columns(node_id: str, visit: Viewer) -> Response:
    when = when_of(visit)
    with visit.db.read() as session:
        node = node_details(session, visit.caller, node_id, when)
        listed = visit.page_of(node.columns)
        names = concept_names(session, visit, filter(None, (c.concept for c in listed.items)))
        held = edges_leaving(session, {each.id for each in listed.items}, "up", when)
        edges = [edge for edge in edges_to_draw(held) if edge.kind in ("identity", "direct")]
        sources = describe(session, {edge.source for edge in edges}, when)
    made_of = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: sources[edge.source].title):
        made_of[edge.target].append((sources[edge.source], edge))
    return page(visit, "columns", node=node, page=listed, made_of=made_of, names=names)


@router.get("/all/{side}")
def all_on_one_side(
    node_id: str, side: Literal["upstream", "downstream"], visit: Viewer
) -> Response:
    with visit.db.read() as session:
        found = trace(
            session, visit.caller, node_id, _DIRECTIONS[side], when_of(visit), limit=_MOST_LISTED
        )
    others = found.columns if found.start.kind == "column" else [*found.jobs, *found.datasets]
    reached = sorted([*found.same, *others], key=lambda each: each.depth)
    return page(
        visit, "side", node=found.start, side=side, page=visit.page_of(reached), trace=found
    )
