"""One step from a node, for a picture that grows node by node."""

from collections import defaultdict
from collections.abc import Collection

from sqlmodel import Session

from fcd_120.lineage.queries.edges import (
    LATEST,
    When,
    edges_at,
    edges_leaving,
    edges_to_draw,
    far_end,
)
from fcd_120.lineage.queries.models import Counted, Direction, Neighbours
from fcd_120.lineage.queries.nodes import FIRST_PAGE, get_node, node_fields
from fcd_120.lineage.tables import StoredEdge
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Paging

Sides = dict[str, dict[str, list[StoredEdge]]]
"""For each node, its neighbours on one side with the edges to them."""


def neighbours(
    session: Session,
    caller: Caller,
    node: str,
    direction: Direction,
    when: When = LATEST,
    paging: Paging = FIRST_PAGE,
) -> Neighbours:
    """A data set's are jobs, a job's are data sets, a column's are columns. Other names are on
    both sides."""
    get_node(session, caller, node)
    found = edges_by_neighbour(session, [node], direction, when)[node]
    page = paging.of_keys(found)
    described = describe_counted(session, [node, *page.items], when)
    held = [_one_step(each, node, direction) for other in page.items for each in found[other]]
    items = [described[other] for other in page.items if other in described]
    return Neighbours(
        node=described[node],
        items=sorted(items, key=lambda each: (each.title, each.namespace)),
        edges=edges_to_draw(held),
        next=page.next,
    )


def describe_counted(
    session: Session, nodes: Collection[str], when: When = LATEST
) -> dict[str, Counted]:
    """As `describe`, with the number of each one's neighbours."""
    before, after = (
        edges_by_neighbour(session, nodes, "up", when),
        edges_by_neighbour(session, nodes, "down", when),
    )
    return {
        node: Counted(**told, upstream=len(before[node]), downstream=len(after[node]))
        for node, told in node_fields(session, nodes, when).items()
    }


def edges_by_neighbour(
    session: Session, nodes: Collection[str], direction: Direction, when: When
) -> Sides:
    """An edge through a job is whole here, so it also names what lies beyond the neighbour."""
    sides: Sides = defaultdict(lambda: defaultdict(list))
    for held in edges_leaving(session, set(nodes), direction, when):
        near = held.target if direction == "up" else held.source
        other = held.job if held.kind == "data" and held.job else far_end(held, direction)
        if near and other:
            sides[near][other].append(held)
    for held in edges_at(session, "job", nodes, when):
        if held.job and (other := far_end(held, direction)):
            sides[held.job][other].append(held)
    return sides


def _one_step(held: StoredEdge, node: str, direction: Direction) -> StoredEdge:
    """Of an edge through a job, the half that touches the node."""
    if held.kind != "data" or not held.job:
        return held
    near, far = ("target", "source") if direction == "up" else ("source", "target")
    return held.without(near if held.job == node else far)
