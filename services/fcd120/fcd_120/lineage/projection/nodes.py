"""Stores every node that was mentioned, and when events first and last told of it."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import Session, select

from fcd.storage.bulk import among, insert_all, update_all
from fcd_120.lineage.events import Event, Part
from fcd_120.lineage.names import Named, Names, dataset_of, number_of
from fcd_120.lineage.tables import LONGEST_FOLDED, NodeRow


def parts_of(event: Event) -> list[Part]:
    return [*([event.job] if event.job else []), *event.inputs, *event.outputs]


def store_nodes(session: Session, names: Names, events: Sequence[Event]) -> None:
    spans: dict[str, tuple[int, int]] = {}
    for event in events:
        for part in parts_of(event):
            node = names.id(part.named)
            first, last = spans.get(node, (event.at, event.at))
            spans[node] = min(first, event.at), max(last, event.at)
    is_mentioned = among(session, NodeRow.id, names.mentioned.values())
    query = select(NodeRow.id, NodeRow.first_at, NodeRow.last_at).where(is_mentioned)
    stored = {node: (first, last) for node, first, last in session.connection().execute(query)}
    new, changed = [], []
    for named, node in names.mentioned.items():
        times = [at for at in (*spans.get(node, ()), *stored.get(node, ())) if at is not None]
        span = (min(times), max(times)) if times else (None, None)
        row = {"id": node, "first_at": span[0], "last_at": span[1]}
        if node not in stored:
            new.append(row | _naming(node, named))
        elif span != stored[node]:
            changed.append(row)
    if new:
        insert_all(session, NodeRow, new, {"organization": names.organization})
    if changed:
        update_all(session, NodeRow, changed, {})


def _naming(node: str, named: Named) -> dict[str, Any]:
    is_column = named.field is not None
    title = f"{named.name}.{named.field}" if is_column else named.name
    return {
        **named._asdict(),
        "lookup": number_of(dataset_of(node) if is_column else named.name),
        "folded": f"{title} {named.namespace}".casefold()[:LONGEST_FOLDED],
    }
