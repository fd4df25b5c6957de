"""A trace finds all that is upstream or downstream of a node, with one query for each step."""

from collections import defaultdict
from collections.abc import Collection
from operator import itemgetter
from typing import Any

from sqlmodel import Session, col, select

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import LATEST, When, cut, edges_at, edges_leaving, edges_to_draw
from fcd_120.lineage.queries.models import Direction, Trace
from fcd_120.lineage.queries.nodes import get_node, node_fields
from fcd_120.lineage.tables import NodeRow, StoredEdge
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among

_CARRYING_VALUES = ("identity", "direct", "same")


_BETWEEN_JOBS = ("data_flow", "control_flow", "call")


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
    """Trace a node. `direct_only` leaves out the columns that only filter, join, group or sort."""
    start = get_node(session, caller, node)
    kinds = _CARRYING_VALUES if direct_only and start.kind == "column" else None
    walk = _GraphWalk(session, direction, when, kinds)
    walk.run(start, depth, limit)
    depths, walked = walk.depths, walk.edges
    if start.kind == "column":
        depths = _around_columns(depths, walked)
    described = node_fields(session, depths, when)
    hidden = _mere_names(session, walked)
    if direction == "down":
        hidden |= _dead_ends(described, walked)
    hidden.discard(node)
    edges = [e for e in edges_to_draw(walked) if e.source not in hidden and e.target not in hidden]
    reached = [
        {**fields, "depth": depths[each]}
        for each, fields in described.items()
        if each not in hidden and each != node
    ]
    whole = {"start": described[node], "direction": direction, "is_complete": walk.is_complete}
    return Trace.model_validate({**whole, **_by_kind(reached, start.kind), "edges": edges})


def _by_kind(reached: list[dict[str, Any]], start_kind: str) -> dict[str, list[dict[str, Any]]]:
    lists: dict[str, list[dict[str, Any]]] = {"datasets": [], "jobs": [], "columns": [], "same": []}
    for each in sorted(reached, key=itemgetter("depth", "kind", "namespace", "name", "column")):
        if each["depth"]:
            lists[f"{each['kind']}s"].append(each)
        elif each["kind"] == start_kind:
            lists["same"].append(each)
    return lists


def _around_columns(depths: dict[str, int], walked: list[StoredEdge]) -> dict[str, int]:
    """Add the columns' data sets, and the jobs between them."""
    around = dict(depths)
    for column, depth in depths.items():
        around.setdefault(dataset_of(column), depth)
    for each in walked:
        if each.job and each.source and each.target:
            around.setdefault(each.job, max(depths[each.source], depths[each.target], 1))
    return around


def _mere_names(session: Session, walked: list[StoredEdge]) -> set[str]:
    """Find a data set's other names that no job has used, and that join it to nothing."""
    partners = defaultdict(set)
    for each in walked:
        if each.kind == "same" and each.source and each.target:
            partners[each.source].add(each.target)
            partners[each.target].add(each.source)
    if not partners:
        return set()
    used = {end for each in walked if each.kind != "same" for end in (each.source, each.target)}
    loose = [node for node, others in partners.items() if len(others) == 1 and node not in used]
    query = select(NodeRow.id).filter_by(kind="dataset").where(col(NodeRow.first_at).is_(None))
    return set(session.exec(query.where(among(session, NodeRow.id, loose))))


def _dead_ends(described: dict[str, dict[str, Any]], walked: list[StoredEdge]) -> set[str]:
    """Find what is dropped and has passed nothing on to a data set that is still there."""
    dead = {node for node in described if described.get(dataset_of(node), {}).get("is_dropped")}
    if not dead:
        return dead
    sources = defaultdict(list)
    for each in walked:
        if each.kind != "same" and each.source in dead and each.target:
            sources[each.target].append(each.source)
    living = [node for node in sources if node not in dead]
    while living:
        for source in sources[living.pop()]:
            if source in dead:
                dead -= {source, dataset_of(source)}
                living.append(source)
    return dead


class _GraphWalk:
    """The walk follows data through a job only to what the same run made of it.

    A job that is the start, or that another job leads to, is followed to all that it has.
    """

    def __init__(
        self, session: Session, direction: Direction, when: When, kinds: Collection[str] | None
    ) -> None:
        self._session, self._direction, self._when, self._kinds = session, direction, when, kinds
        self.depths: dict[str, int] = {}
        self.edges: list[StoredEdge] = []
        self.is_complete = True
        self._most: int | None = None
        self._left: set[str] = set()
        self._entered: set[str] = set()

    def run(self, start: NodeRow, depth: int | None, limit: int | None) -> None:
        self.depths = {start.id: 0}
        self._most = None if limit is None else limit + 1
        nodes, level = {start.id}, 0
        whole_jobs = {start.id} if start.kind == "job" else set()
        while (nodes or whole_jobs) and self.is_complete:
            steps = self._leave(nodes, level)
            if level == depth:
                return
            steps += edges_at(self._session, "job", whole_jobs, self._when)
            self._entered |= whole_jobs
            level += 1
            nodes, whole_jobs = self._take(steps, level, whole_jobs)

    def _leave(self, nodes: set[str], level: int) -> list[StoredEdge]:
        """Leave the nodes together with their other names, since another name is no step."""
        onward = []
        while nodes:
            self._left |= nodes
            steps = edges_leaving(self._session, nodes, self._direction, self._when)
            onward += [each for each in steps if each.kind != "same"]
            same = [each for each in steps if each.kind == "same"]
            nodes = self._take(same, level, set())[0] if same else set()
        return onward

    def _take(
        self, steps: list[StoredEdge], level: int, jobs: set[str]
    ) -> tuple[set[str], set[str]]:
        if self._kinds is not None:
            steps = [each for each in steps if each.kind in self._kinds]
        steps = self._within_limit(steps)
        nodes = self._reached_by(steps)
        self.depths.update(dict.fromkeys(nodes.difference(self.depths), level))
        # What lies on the other side of a job that is entered whole is no part of this walk.
        self.edges += [
            cut(e, self._direction, keep_far=True) if e.job in jobs else e for e in steps
        ]
        next_jobs = self._reached_by([each for each in steps if each.kind in _BETWEEN_JOBS])
        return nodes - self._left, next_jobs - self._entered

    def _reached_by(self, steps: list[StoredEdge]) -> set[str]:
        is_up = self._direction == "up"
        ends = {each.source if is_up else each.target for each in steps}
        jobs = {each.job for each in steps if each.kind == "data"}
        return set(filter(None, ends | jobs))

    def _within_limit(self, steps: list[StoredEdge]) -> list[StoredEdge]:
        if self._most is None or len(self.depths) + 2 * len(steps) <= self._most:
            return steps
        room, taken = self._most - len(self.depths), []
        new: set[str] = set()
        for each in steps:
            own = {node for node in self._reached_by([each]) if node not in self.depths} - new
            if len(new) + len(own) <= room:
                new |= own
                taken.append(each)
        self.is_complete &= len(taken) == len(steps)
        return taken
