"""Single steps along the edges, and how those are drawn."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from fcd_120.lineage.names import dataset_of, is_column, namesake
from fcd_120.lineage.queries.edges import Held, When, edges_at
from fcd_120.lineage.queries.models import Direction, Edge
from fcd_120.lineage.tables import EdgeRow, NodeRow
from fcd_runtime.storage.bulk import among

_EDGES = TypeAdapter(list[Edge])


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


def drawn(held: Iterable[Held]) -> list[Edge]:
    """With each job as a node between what it reads and what it writes."""
    data, same, others = set(), set(), set()
    for each in held:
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
    plain = [
        {"source": source, "target": target, "kind": kind}
        for kind, pairs in (("data", data), ("same", same))
        for source, target in sorted(pairs)
    ]
    return _EDGES.validate_python(plain) + _as_they_are(others)


def _as_they_are(held: Iterable[Held]) -> list[Edge]:
    return _EDGES.validate_python(list(map(_fields, sorted(set(held), key=_order))))


def _order(held: Held) -> list[str]:
    return [each or "" for each in held]


def _fields(held: Held) -> dict[str, Any]:
    words = held.transformations.split(",") if held.transformations else []
    return {**held._asdict(), "transformations": words}
