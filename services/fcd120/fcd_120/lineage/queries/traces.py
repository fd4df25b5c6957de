"""All that lies upstream or downstream of a node."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import LATEST, Held, When
from fcd_120.lineage.queries.models import Direction, Trace
from fcd_120.lineage.queries.nodes import get_node, standing_of
from fcd_120.lineage.queries.reach import Walk
from fcd_120.lineage.queries.walking import drawn
from fcd_120.lineage.tables import NodeRow
from fcd_runtime.storage.bulk import among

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
    walk.run(start, depth, limit)
    depths, held = walk.depths, walk.held
    if start.kind == "column":
        depths = _around_columns(depths, held)
    standing = standing_of(session, depths, when)
    hidden = _mere_names(session, held)
    if direction == "down":
        hidden |= _dead_ends(standing, held)
    hidden.discard(node)
    edges = drawn(held)
    if hidden:
        edges = [each for each in edges if hidden.isdisjoint((each.source, each.target))]
    reached = [
        {**told, "depth": depths[each]}
        for each, told in standing.items()
        if each not in hidden and each != node
    ]
    whole = {"start": standing[node], "direction": direction, "is_complete": walk.is_complete}
    return Trace.model_validate({**whole, **_by_kind(reached, start.kind), "edges": edges})


def _by_kind(reached: list[dict[str, Any]], start_kind: str) -> dict[str, list[dict[str, Any]]]:
    lists: dict[str, list[dict[str, Any]]] = {"datasets": [], "jobs": [], "columns": [], "same": []}
    for each in sorted(reached, key=itemgetter("depth", "kind", "namespace", "name", "column")):
        if each["depth"]:
            lists[f"{each['kind']}s"].append(each)
        elif each["kind"] == start_kind:
            lists["same"].append(each)
    return lists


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
