"""A node's neighbours are one step away from it, for a picture that grows node by node."""

from collections import defaultdict
from collections.abc import Collection

from sqlmodel import Session

from fcd_120.lineage.queries.edges import (
    LATEST,
    When,
    cut,
    edges_at,
    edges_leaving,
    edges_to_draw,
    far_end,
    near_end,
)
from fcd_120.lineage.queries.models import Counted, Direction, Neighbours
from fcd_120.lineage.queries.nodes import FIRST_PAGE, get_node, node_fields
from fcd_120.lineage.tables import StoredEdge
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Paging


def neighbours(
    session: Session,
    caller: Caller,
    node: str,
    direction: Direction,
    when: When = LATEST,
    paging: Paging = FIRST_PAGE,
) -> Neighbours:
    """List a data set's jobs, a job's data sets or a column's columns, and any other names."""
    get_node(session, caller, node)
    found = edges_by_neighbour(session, [node], direction, when)[node]
    page = paging.of_keys(found)
    described = describe_counted(session, [node, *page.items], when)
    steps = [
        cut(e, direction, keep_far=e.job == node) if e.kind == "data" and e.job else e
        for other in page.items
        for e in found[other]
    ]
    items = [described[other] for other in page.items if other in described]
    return Neighbours(
        node=described[node],
        items=sorted(items, key=lambda each: (each.title, each.namespace)),
        edges=edges_to_draw(steps),
        next=page.next,
    )


def describe_counted(
    session: Session, nodes: Collection[str], when: When = LATEST
) -> dict[str, Counted]:
    """Describe the nodes, each with the numbers of its neighbours."""
    before, after = (edges_by_neighbour(session, nodes, way, when) for way in ("up", "down"))
    return {
        node: Counted(**fields, upstream=len(before[node]), downstream=len(after[node]))
        for node, fields in node_fields(session, nodes, when).items()
    }


def edges_by_neighbour(
    session: Session, nodes: Collection[str], direction: Direction, when: When
) -> dict[str, dict[str, list[StoredEdge]]]:
    """Map each node's neighbours on one side to the edges. One through a job stays whole."""
    found: dict[str, dict[str, list[StoredEdge]]] = defaultdict(lambda: defaultdict(list))
    for edge in edges_leaving(session, set(nodes), direction, when):
        near = near_end(edge, direction)
        other = edge.job if edge.kind == "data" and edge.job else far_end(edge, direction)
        if near and other:
            found[near][other].append(edge)
    for edge in edges_at(session, "job", nodes, when):
        if edge.job and (other := far_end(edge, direction)):
            found[edge.job][other].append(edge)
    return found
