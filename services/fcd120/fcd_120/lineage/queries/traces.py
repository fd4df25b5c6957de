"""All that lies upstream or downstream of a node."""

from collections import defaultdict
from typing import Any

from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd.storage.bulk import among
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import LATEST, Held, When, edges_of
from fcd_120.lineage.queries.models import Direction, Edge, Node, Reached, Trace
from fcd_120.lineage.queries.nodes import get_node, standing_of
from fcd_120.lineage.queries.walking import Walk, drawn, edge_of
from fcd_120.lineage.tables import NodeRow

_CARRYING_VALUES = ("identity", "direct", "same")


def trace(
    session: Session,
    caller: Caller,
    node: str,
    direction: Direction,
    when: When = LATEST,
    *,
    depth: int | None = None,
    limit: int | None = None,
    direct_only: bool = False,
) -> Trace:
    """`direct_only` leaves out the columns that only filter, join, group or sort."""
    start = get_node(session, caller, node)
    kinds = _CARRYING_VALUES if direct_only and start.kind == "column" else None
    walk = Walk(session, direction, when, kinds)
    walk.run([node], [node] if start.kind == "job" else [], depth, limit)
    depths, held = walk.depths, walk.held
    if start.kind == "column":
        depths = _around_columns(depths, held)
    standing = standing_of(session, depths, when)
    hidden = _mere_names(session, held)
    if direction == "down":
        hidden |= _dead_ends(standing, held)
    hidden.discard(node)
    reached = [
        Reached(**told, depth=depths[each])
        for each, told in standing.items()
        if each not in hidden and each != node
    ]
    reached.sort(key=lambda each: (each.depth, each.namespace, each.name, each.column or ""))
    beyond = [each for each in reached if each.depth]
    return Trace(
        start=Node(**standing[node]),
        direction=direction,
        datasets=[each for each in beyond if each.kind == "dataset"],
        jobs=[each for each in beyond if each.kind == "job"],
        columns=[each for each in beyond if each.kind == "column"],
        same=[each for each in reached if not each.depth and each.kind == start.kind],
        edges=[each for each in drawn(held) if hidden.isdisjoint((each.source, each.target))],
        is_complete=walk.is_complete,
    )


def dataset_edges(session: Session, caller: Caller, when: When = LATEST) -> list[Edge]:
    """From data set to data set, each with its job; and the `same` edges, in both directions."""
    held = set(edges_of(session, caller.organization, when))
    whole = [each for each in held if each.source and each.target and each.kind in ("data", "same")]
    return [edge_of(each) for each in sorted(whole, key=str)]


def _around_columns(depths: dict[str, int], held: list[Held]) -> dict[str, int]:
    """With their data sets, and the jobs between them."""
    around = dict(depths)
    for column, depth in depths.items():
        around.setdefault(dataset_of(column), depth)
    for each in held:
        if each.job and each.source and each.target:
            around.setdefault(each.job, max(depths[each.source], depths[each.target], 1))
    return around


def _mere_names(session: Session, held: list[Held]) -> set[str]:
    """A data set's other names that no job has used, and that join it to nothing."""
    partners = defaultdict(set)
    for each in held:
        if each.kind == "same" and each.source and each.target:
            partners[each.source].add(each.target)
            partners[each.target].add(each.source)
    if not partners:
        return set()
    used = {end for each in held if each.kind != "same" for end in (each.source, each.target)}
    loose = [node for node, others in partners.items() if len(others) == 1 and node not in used]
    query = select(NodeRow.id).filter_by(kind="dataset").where(col(NodeRow.first_at).is_(None))
    return set(session.exec(query.where(among(session, NodeRow.id, loose))))


def _dead_ends(standing: dict[str, dict[str, Any]], held: list[Held]) -> set[str]:
    """What is dropped and has passed nothing on to a data set that is still there."""
    dead = {node for node in standing if standing.get(dataset_of(node), {}).get("is_dropped")}
    if not dead:
        return dead
    sources = defaultdict(list)
    for each in held:
        if each.kind != "same" and each.source in dead and each.target:
            sources[each.target].append(each.source)
    living = [node for node in sources if node not in dead]
    while living:
        for source in sources[living.pop()]:
            if source in dead:
                dead -= {source, dataset_of(source)}
                living.append(source)
    return dead
