"""Walks the graph outward from some nodes, with a query for each step."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlmodel import Session, col, select

from fcd.storage.bulk import among
from fcd_120.lineage.names import dataset_of, is_column, namesake
from fcd_120.lineage.queries.edges import Held, When, edges_at
from fcd_120.lineage.queries.models import Direction, Edge
from fcd_120.lineage.tables import EdgeRow, NodeRow

BETWEEN_JOBS = ("data_flow", "control_flow", "call")


def far_end(held: Held, direction: Direction) -> str | None:
    return held.source if direction == "up" else held.target


def steps_from(
    session: Session, nodes: Collection[str], direction: Direction, when: When
) -> list[Held]:
    """The edges that leave the nodes that way. A job's own are only those to other jobs."""
    held = list(edges_at(session, "target" if direction == "up" else "source", nodes, when))
    for column, other in _namesakes(session, [each for each in nodes if is_column(each)]):
        source, target = (other, column) if direction == "up" else (column, other)
        held.append(Held("same", source, None, target, None, None))
    return held


def _namesakes(session: Session, columns: list[str]) -> list[tuple[str, str]]:
    """If two data sets are one, so are their columns of one name."""
    others = other_names(session, set(map(dataset_of, columns)))
    pairs = [
        (column, namesake(column, other))
        for column in columns
        for other in others.get(dataset_of(column), ())
    ]
    if not pairs:
        return []
    is_wanted = among(session, NodeRow.id, [other for _, other in pairs])
    existing = set(session.exec(select(NodeRow.id).where(is_wanted)))
    return [pair for pair in pairs if pair[1] in existing]


def other_names(session: Session, nodes: Collection[str]) -> dict[str, set[str]]:
    """For those that have any: the nodes that are the same, directly or through others."""
    groups: dict[str, set[str]] = {}
    asked, waiting = set(nodes), set(nodes)
    while waiting:
        query = select(EdgeRow.source, EdgeRow.target).where(col(EdgeRow.kind) == "same")
        pairs: Any = session.exec(query.where(among(session, EdgeRow.source, waiting)))
        for one, other in pairs:
            group = groups.get(one, {one}) | groups.get(other, {other})
            groups.update(dict.fromkeys(group, group))
        waiting = groups.keys() - asked
        asked |= waiting
    return {node: groups[node] - {node} for node in nodes if node in groups}


class Walk:
    """Data is followed through a job only to what the same run made of it.

    A job that is the start, or that another job leads to, is followed to all that it has.
    """

    def __init__(
        self, session: Session, direction: Direction, when: When, kinds: Collection[str] | None
    ) -> None:
        self._session, self._direction, self._when, self._kinds = session, direction, when, kinds
        self.depths: dict[str, int] = {}
        self.held: list[Held] = []
        self.is_complete = True
        self._left: set[str] = set()
        self._entered: set[str] = set()

    def run(
        self, starts: Collection[str], jobs: Collection[str], depth: int | None, limit: int | None
    ) -> None:
        """`jobs` are those of the starts that are jobs."""
        self.depths = dict.fromkeys(starts, 0)
        self._most = limit and limit + len(starts)
        nodes, whole_jobs, level = set(starts), set(jobs), 0
        while (nodes or whole_jobs) and self.is_complete:
            steps = self._leave(nodes, level)
            if level == depth:
                return
            steps += edges_at(self._session, "job", whole_jobs, self._when)
            self._entered |= whole_jobs
            level += 1
            nodes, whole_jobs = self._take(steps, level, whole_jobs)

    def _leave(self, nodes: set[str], level: int) -> list[Held]:
        """Another name is no step, so it is left together with the first."""
        onward = []
        while nodes:
            self._left |= nodes
            steps = steps_from(self._session, nodes, self._direction, self._when)
            onward += [each for each in steps if each.kind != "same"]
            nodes, _ = self._take([each for each in steps if each.kind == "same"], level, set())
        return onward

    def _take(self, steps: list[Held], level: int, jobs: set[str]) -> tuple[set[str], set[str]]:
        nodes, whole_jobs, is_up = set(), set(), self._direction == "up"
        for held in steps:
            if self._kinds is not None and held.kind not in self._kinds:
                continue
            far = held.source if is_up else held.target
            job = held.job if held.kind == "data" else None
            reached = [each for each in (job, far) if each]
            new = [each for each in reached if each not in self.depths]
            if self._most and len(self.depths) + len(new) > self._most:
                self.is_complete = False
                continue
            self.depths.update(dict.fromkeys(new, level))
            nodes.update(reached)
            if far and held.kind in BETWEEN_JOBS:
                whole_jobs.add(far)
            if job in jobs:  # what lies on its other side is not part of this walk
                held = held._replace(target=None) if is_up else held._replace(source=None)
            self.held.append(held)
        return nodes - self._left, whole_jobs - self._entered


def drawn(held: Iterable[Held]) -> list[Edge]:
    """With each job as a node between what it reads and what it writes."""
    plain: dict[str, set[tuple[str, str]]] = defaultdict(set)
    of_columns = set()
    for each in held:
        kind, source, job, target, _, _ = each
        if kind == "data" and job:
            plain[kind].update([(source, job)] if source else [], [(job, target)] if target else [])
        elif kind == "same" and source and target:
            plain[kind].add((min(source, target), max(source, target)))
        else:
            of_columns.add(each)
    edges = [
        Edge.model_validate({"source": source, "target": target, "kind": kind})
        for kind in sorted(plain)
        for source, target in sorted(plain[kind])
    ]
    return edges + [edge_of(each) for each in sorted(of_columns, key=str)]


def edge_of(held: Held) -> Edge:
    words = held.transformations.split(",") if held.transformations else []
    return Edge(**{**held._asdict(), "transformations": words})
