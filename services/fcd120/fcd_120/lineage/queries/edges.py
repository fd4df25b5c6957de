"""The edges that hold at a time are each found by two looks into an index, however many runs."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from fcd.errors import FcdError
from fcd.values.written_times import moment_of
from fcd_120.lineage.names import dataset_of, is_column, namesake
from fcd_120.lineage.queries.models import Direction, Edge
from fcd_120.lineage.tables import EdgeRow, NodeRow, SightingRow, StoredEdge
from fcd_runtime.storage.bulk import AmongNames, among
from fcd_runtime.storage.columns import microseconds

End = Literal["source", "job", "target"]

_NEVER, _EVER = -(2**62), 2**62


_EDGES = TypeAdapter(list[Edge])


@dataclass(frozen=True)
class When:
    """A `When` is the time as of which the graph is read."""

    at: datetime | None = None
    """Only events up to this time count. None takes all."""
    since: datetime | None = None
    """Replaced edges count too, if they held at any time from this one on."""

    def __post_init__(self) -> None:
        if self.at and self.since and self.since > self.at:
            raise FcdError("'since' is later than 'at'")

    @classmethod
    def of(cls, at: str | None, since: str | None = None) -> "When":
        """Read what a user typed. A date is its day's end as `at`, and its start as `since`."""
        start = moment_of(since, is_start=True) if since else None
        return cls(moment_of(at) if at else None, start)

    @cached_property
    def until(self) -> int:
        return microseconds(self.at) if self.at else _EVER

    @cached_property
    def bounds(self) -> dict[str, int]:
        start = microseconds(self.since) if self.since else self.until
        return {"until": self.until, "start": start}


LATEST = When()


def edges_at(
    session: Session, end: End, nodes: Collection[str], when: When
) -> Iterator[StoredEdge]:
    """Yield the edges with one of the nodes at that end; for `job`, those between data sets."""
    return map(StoredEdge._make, _by_end(end).rows(session, nodes, when.bounds))


def last_seen() -> sa.ScalarSelect[int]:
    """Return a subquery for when the edge in the enclosing query was last stated."""
    until = sa.bindparam("until", type_=sa.BigInteger)
    return _latest(
        SightingRow.shape == EdgeRow.shape, SightingRow.began <= until, SightingRow.at <= until
    )


def far_end(edge: StoredEdge, direction: Direction) -> str | None:
    return edge.source if direction == "up" else edge.target


def near_end(edge: StoredEdge, direction: Direction) -> str | None:
    return edge.target if direction == "up" else edge.source


def cut(edge: StoredEdge, direction: Direction, *, keep_far: bool) -> StoredEdge:
    """Return one half of an edge through a job: the job with the far end, or with the near one."""
    keeps_source = keep_far == (direction == "up")
    return edge._replace(target=None) if keeps_source else edge._replace(source=None)


def edges_leaving(
    session: Session, nodes: Collection[str], direction: Direction, when: When
) -> list[StoredEdge]:
    """Return the edges that leave the nodes that way. A job's are only those to other jobs."""
    edges = list(edges_at(session, "target" if direction == "up" else "source", nodes, when))
    for column, other in _namesakes(session, [each for each in nodes if is_column(each)]):
        source, target = (other, column) if direction == "up" else (column, other)
        edges.append(StoredEdge("same", source, None, target))
    return edges


def other_names(session: Session, nodes: Collection[str]) -> dict[str, set[str]]:
    """Return, for each node that has any, those that are the same, directly or through others."""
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


def edges_to_draw(edges: Iterable[StoredEdge]) -> list[Edge]:
    """Convert edges, so that each job is a node between what it reads and what it writes."""
    data, same, others = set(), set(), set()
    for each in edges:
        kind, source, job, target, _, _ = each
        if kind == "data" and job:
            if source:
                data.add((source, job))
            if target:
                data.add((job, target))
        elif kind == "same" and source and target:
            same.add((min(source, target), max(source, target)))
        else:
            others.add(each)
    fields: list[dict[str, Any]] = [
        {"source": source, "target": target, "kind": kind}
        for kind, pairs in (("data", data), ("same", same))
        for source, target in sorted(pairs)
    ]
    for each in sorted(others, key=lambda edge: [part or "" for part in edge]):
        words = each.transformations.split(",") if each.transformations else []
        fields.append({**each._asdict(), "transformations": words})
    return _EDGES.validate_python(fields)


@cache
def _by_end(end: End) -> AmongNames:
    query = _holding().where(col(EdgeRow.kind) == "data") if end == "job" else _holding()
    return AmongNames(getattr(EdgeRow, end), query.where)


def _holding() -> sa.Select[Any]:
    start = sa.bindparam("start", type_=sa.BigInteger)
    in_force = _latest(SightingRow.slot == EdgeRow.slot, SightingRow.began <= start)
    holds = last_seen() >= sa.func.coalesce(in_force, sa.literal(_NEVER, sa.BigInteger))
    columns = (getattr(EdgeRow, name) for name in StoredEdge._fields)
    return sa.select(*columns).where(col(EdgeRow.slot).is_(None) | holds)


def _latest(*conditions: Any) -> sa.ScalarSelect[int]:
    began = col(SightingRow.began)
    return sa.select(began).where(*conditions).order_by(began.desc()).limit(1).scalar_subquery()


def _namesakes(session: Session, columns: list[str]) -> list[tuple[str, str]]:
    """Pair the columns of one name in data sets that are one, since such columns are one too."""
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
