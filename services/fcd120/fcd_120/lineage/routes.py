"""The routes under `/v1/lineage` serve an organization's graph, and its stewards' additions."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel

from fcd_120.lineage.log import EventView, list_events
from fcd_120.lineage.names import NodeKind
from fcd_120.lineage.queries import concepts, details, neighbours, nodes, runs, traces
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Direction, Neighbours, Node, Run, RunState, Trace
from fcd_120.lineage.stewardship import assignments, stitches, suggestions
from fcd_120.lineage.stewardship.stitches import NewStitch, Stitch
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/lineage", tags=["lineage"])

_LARGEST_TRACE = 100_000


async def _when(
    at: Annotated[str | None, Query(description="As of this time, or this day's end.")] = None,
    since: Annotated[
        str | None, Query(description="Also the edges that have been replaced since then.")
    ] = None,
) -> When:
    return When.of(at, since)


AsOf = Annotated[When, Depends(_when)]


@router.get("/namespaces")
def list_lineage_namespaces(caller: Viewer, db: Db, paging: Pages) -> Page[nodes.Namespace]:
    with db.read() as session:
        return nodes.list_namespaces(session, caller, paging)


@router.get("/nodes")
def search_lineage_nodes(
    caller: Viewer,
    db: Db,
    paging: Pages,
    q: str = "",
    kind: NodeKind | None = None,
    namespace: str | None = None,
) -> Page[Node]:
    """List the data sets and jobs, or columns, whose name or namespace holds every word of `q`."""
    with db.read() as session:
        return nodes.search_nodes(session, caller, q, paging, kind=kind, namespace=namespace)


@router.get("/node")
def find_lineage_node(
    caller: Viewer,
    db: Db,
    name: str,
    namespace: str | None = None,
    kind: Literal["dataset", "job"] | None = None,
    column: str | None = None,
) -> Node:
    """Find a node by its exact name; a column by its data set's and its own. The namespace may be
    left out if only one has that name."""
    with db.snapshot() as session:
        found = nodes.find_node(session, caller, name, namespace, kind=kind, column=column)
        return nodes.describe(session, [found.id])[found.id]


@router.get("/nodes/{node_id}")
def show_lineage_node(node_id: str, caller: Viewer, db: Db, when: AsOf) -> details.NodeDetails:
    with db.snapshot() as session:
        return details.node_details(session, caller, node_id, when)


@router.get("/nodes/{node_id}/trace")
def trace_lineage(
    node_id: str,
    direction: Direction,
    caller: Viewer,
    db: Db,
    when: AsOf,
    depth: Annotated[int | None, Query(ge=1)] = None,
    limit: Annotated[int, Query(ge=1, le=_LARGEST_TRACE, description="Of nodes.")] = 10_000,
    direct_only: bool = False,
) -> Trace:
    """Find all that lies upstream or downstream. `direct_only` leaves out the columns that only
    filter, join, group or sort."""
    with db.snapshot() as session:
        return traces.trace(
            session,
            caller,
            node_id,
            direction,
            when,
            depth=depth,
            limit=limit,
            direct_only=direct_only,
        )


@router.get("/nodes/{node_id}/neighbours")
def list_lineage_neighbours(
    node_id: str, direction: Direction, caller: Viewer, db: Db, when: AsOf, paging: Pages
) -> Neighbours:
    """List a node's neighbours, one step away, with the number of each one's own."""
    with db.snapshot() as session:
        return neighbours.neighbours(session, caller, node_id, direction, when, paging)


@router.get("/nodes/{node_id}/column-edges")
def list_column_edges(
    node_id: str, caller: Viewer, db: Db, when: AsOf, paging: Pages
) -> details.ColumnEdges:
    """List the edges into and out of a data set's columns. `limit` counts its columns."""
    with db.snapshot() as session:
        return details.column_edges(session, caller, node_id, when, paging)


@router.get("/nodes/{node_id}/runs")
def list_lineage_runs(
    node_id: str, caller: Viewer, db: Db, when: AsOf, paging: Pages, state: RunState | None = None
) -> Page[Run]:
    """List a job's runs, the newest first."""
    with db.snapshot() as session:
        return runs.list_runs(session, caller, node_id, paging, when=when, state=state)


@router.get("/runs/{run_id}")
def show_lineage_run(
    run_id: str, caller: Viewer, db: Db, job: str | None = None
) -> runs.RunDetails:
    """Show one run. `job`, a node's id, chooses among jobs that have used one run id."""
    with db.snapshot() as session:
        return runs.run_details(session, caller, run_id, job)


@router.get("/runs/{run_id}/children")
def list_child_runs(run_id: str, caller: Viewer, db: Db, paging: Pages) -> Page[Run]:
    with db.snapshot() as session:
        return runs.child_runs(session, caller, run_id, paging)


@router.get("/concept")
def list_columns_of_concept(
    identifier: str, caller: Viewer, db: Db, when: AsOf, paging: Pages
) -> Page[concepts.Carrying]:
    """List every column that carries a concept of the dictionary."""
    with db.snapshot() as session:
        return concepts.columns_carrying(session, caller, identifier, when, paging)


@router.get("/events")
def list_lineage_events(caller: Viewer, db: Db, paging: Pages) -> Page[EventView]:
    """List the events of the log, the oldest first."""
    with db.read() as session:
        return list_events(session, caller, paging)


class ColumnConcept(BaseModel):
    identifier: str


@router.get("/stitches")
def list_stitches(caller: Viewer, db: Db, paging: Pages, node: str | None = None) -> Page[Stitch]:
    with db.read() as session:
        return stitches.list_stitches(session, caller, paging, node)


@router.post("/stitches", status_code=201)
def add_stitch(new: NewStitch, caller: Steward, db: Db) -> Stitch:
    """Add a stitch. `same` and `different` take two data sets or columns; the others join jobs."""
    with db.write() as session:
        return stitches.add_stitch(session, caller, new)


@router.delete("/stitches/{stitch_id}", status_code=204)
def remove_stitch(stitch_id: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        stitches.remove_stitch(session, caller, stitch_id)


@router.get("/suggestions")
def suggest_stitches(
    caller: Viewer, db: Db, paging: Pages, node: str | None = None
) -> Page[suggestions.Suggestion]:
    """Suggest names that probably mean one thing, the likeliest first."""
    with db.snapshot() as session:
        return suggestions.suggest_stitches(session, caller, paging, node)


@router.put("/nodes/{node_id}/concept", status_code=204)
def assign_concept(node_id: str, concept: ColumnConcept, caller: Steward, db: Db) -> None:
    with db.write() as session:
        assignments.assign_concept(session, caller, node_id, concept.identifier)


@router.delete("/nodes/{node_id}/concept", status_code=204)
def unassign_concept(node_id: str, caller: Steward, db: Db) -> None:
    with db.write() as session:
        assignments.unassign_concept(session, caller, node_id)
