"""Stores every node that was mentioned, and when events first and last told of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlmodel import Session, select

from fcd_120.lineage.events import Event, Part
from fcd_120.lineage.names import Named, Names, number_of
from fcd_120.lineage.tables import LONGEST_FOLDED, NodeRow
from fcd_runtime.storage.bulk import among, insert_absent, update_all


def parts_of(event: Event) -> list[Part]:
    return [*([event.job] if event.job else []), *event.inputs, *event.outputs]


def store_nodes(session: Session, names: Names, events: Sequence[Event]) -> None:
    times: dict[Named, list[int]] = defaultdict(list)
    for event in events:
        for part in parts_of(event):
            times[part.named].append(event.at)
    told = {names.id(named): own for named, own in times.items()}
    query = select(NodeRow.id, NodeRow.first_at, NodeRow.last_at)
    stored = session.connection().execute(query.where(among(session, NodeRow.id, told))).all()
    changed = []
    for node, first, last in stored:
        own = told[node] if first is None else [first, last, *told[node]]
        if (min(own), max(own)) != (first, last):
            changed.append({"id": node, "first_at": min(own), "last_at": max(own)})
    if changed:
        update_all(session, NodeRow, changed, {})
    known = {node for node, _, _ in stored}
    rows = [
        _row(names.organization, node, named, told.get(node))
        for named, node in names.mentioned.items()
        if node not in known
    ]
    insert_absent(session, NodeRow, rows)


def _row(organization: str, node: str, named: Named, times: list[int] | None) -> dict[str, Any]:
    kind, namespace, name, field = named
    title = name if field is None else f"{name}.{field}"
    return {
        "id": node,
        "organization": organization,
        "kind": kind,
        "namespace": namespace,
        "name": name,
        "field": field,
        "lookup": None if field else number_of(name),
        "folded": f"{title} {namespace}".casefold()[:LONGEST_FOLDED],
        "first_at": min(times) if times else None,
        "last_at": max(times) if times else None,
    }
