"""A node is stored with what events say of it: its names and times, and its latest facets.

From the facets follow columns, other names and concepts. Of each report on a data set's quality or
its end, the gist is kept, for questions about the past.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json
from sqlmodel import Session, select

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event, Facets, is_name
from fcd_120.lineage.names import NodeIds, NodeName, number_near, number_of, number_of_bytes
from fcd_120.lineage.projection.edge_sets import both_ways, set_timeless
from fcd_120.lineage.tables import (
    LONGEST_FACET_NAME,
    LONGEST_FOLDED,
    FacetGist,
    FacetRow,
    NodeRow,
    StatedConcept,
    StoredEdge,
)
from fcd_runtime.storage.bulk import among, insert_absent, update_all


def store_nodes(session: Session, ids: NodeIds, events: Sequence[Event]) -> None:
    times: dict[NodeName, list[int]] = defaultdict(list)
    for event in events:
        for part in event.nodes:
            times[part.named].append(event.at)
    stated = {ids.of(named): own for named, own in times.items()}
    query = select(NodeRow.id, NodeRow.first_at, NodeRow.last_at)
    stored = session.connection().execute(query.where(among(session, NodeRow.id, stated))).all()
    changed = []
    for node, first, last in stored:
        own = stated[node] if first is None else [first, last, *stated[node]]
        if (min(own), max(own)) != (first, last):
            changed.append({"id": node, "first_at": min(own), "last_at": max(own)})
    if changed:
        update_all(session, NodeRow, changed, {})
    known = {node for node, _, _ in stored}
    rows = [
        _node_row(ids.organization, node, named, stated.get(node))
        for named, node in ids.mentioned.items()
        if node not in known
    ]
    insert_absent(session, NodeRow, rows)


def _node_row(
    organization: str, node: str, named: NodeName, times: list[int] | None
) -> dict[str, Any]:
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


class _FacetValue(NamedTuple):
    at: int
    digest: int
    """The greater digest wins among facets of one moment."""
    named: NodeName
    name: str
    value: facets.Facet


def store_facets(session: Session, ids: NodeIds, events: Sequence[Event]) -> None:
    stated = _distinct(ids, events)
    if not stated:
        return
    is_stated = among(session, FacetRow.id, stated)
    query = select(FacetRow.id, FacetRow.at, FacetRow.digest).where(is_stated)
    stored = {key: (at, digest) for key, at, digest in session.connection().execute(query)}
    new, changed, repeated = {}, {}, []
    for key, values in stated.items():
        before = stored.get(key)
        for digest in values.keys() - {before and before[1]}:
            _mention(ids, values[digest])
        latest = max(values.values(), key=lambda each: each[:2])
        if before is None:
            new[key] = latest
        elif latest[:2] > before and latest.digest != before[1]:
            changed[key] = latest
        elif latest[:2] > before:
            repeated.append({"id": key, "at": latest.at})
    insert_absent(session, FacetRow, [_facet_row(ids, *each) for each in new.items()])
    if changed:
        update_all(session, FacetRow, [_facet_row(ids, *each) for each in changed.items()], {})
    if repeated:
        update_all(session, FacetRow, repeated, {})
    _store_derived(session, ids, [*new.values(), *changed.values()])


def _distinct(ids: NodeIds, events: Sequence[Event]) -> dict[int, dict[int, _FacetValue]]:
    """Return the values of each node's facet, each at the last time that it was given."""
    stated: dict[tuple[NodeName, str], dict[int, _FacetValue]] = {}
    for event in events:
        for part in event.nodes:
            for name, value in part.facets.items():
                values = stated.setdefault((part.named, name), {})
                digest = number_of_bytes(to_json(value))
                if digest not in values or values[digest].at < event.at:
                    values[digest] = _FacetValue(event.at, digest, part.named, name, value)
    return {
        number_near(ids.of(named), number_of(ids.of(named), name)): values
        for (named, name), values in stated.items()
        if is_name(name, LONGEST_FACET_NAME)
    }


def _facet_row(ids: NodeIds, key: int, stated: _FacetValue) -> dict[str, object]:
    own = {"name": stated.name, "at": stated.at, "digest": stated.digest, "value": stated.value}
    return {"id": key, "node": ids.of(stated.named), **own}


def _mention(ids: NodeIds, stated: _FacetValue) -> None:
    """Note a facet's nodes, even if it is replaced at once: it might have come first."""
    if stated.named.kind != "dataset":
        return
    if stated.name == "schema":
        for name, _ in facets.schema_fields(stated.value):
            ids.of_column(stated.named, name)
    elif stated.name == facets.CONCEPTS:
        _concept_rows(ids, stated)
    elif stated.name == "symlinks":
        _other_names(ids, stated)


def _store_derived(session: Session, ids: NodeIds, latest: list[_FacetValue]) -> None:
    of_datasets = [each for each in latest if each.named.kind == "dataset"]
    symlinks = {
        number_of("symlinks", ids.of(each.named)): _other_names(ids, each)
        for each in of_datasets
        if each.name == "symlinks"
    }
    set_timeless(session, ids.organization, symlinks)
    if concepts := [each for each in of_datasets if each.name == facets.CONCEPTS]:
        are_theirs = among(session, StatedConcept.dataset, [ids.of(c.named) for c in concepts])
        session.connection().execute(sa.delete(StatedConcept).where(are_theirs))
        rows = [row for each in concepts for row in _concept_rows(ids, each)]
        insert_absent(session, StatedConcept, rows)


def _other_names(ids: NodeIds, stated: _FacetValue) -> list[StoredEdge]:
    listed = (
        [] if facets.is_deleted(stated.value) else facets.objects_in(stated.value, "identifiers")
    )
    others = [each for each in map(facets.named_in, listed) if each and each != stated.named]
    return [edge for each in others for edge in both_ways(ids.of(stated.named), ids.of(each))]


def _concept_rows(ids: NodeIds, stated: _FacetValue) -> list[dict[str, str]]:
    dataset = ids.of(stated.named)
    return [
        {"dataset": dataset, "node": ids.of_column(stated.named, field), "concept": concept}
        for field, concept in facets.concepts_of(stated.value).items()
    ]


def store_gists(session: Session, ids: NodeIds, events: Sequence[Event]) -> None:
    rows = [
        {"node": ids.of(part.named), "kind": kind, "at": event.at, "gist": json.dumps(gist)}
        for event in events
        for part in (*event.inputs, *event.outputs)
        for kind, gist in _gists(part.facets, event.at)
    ]
    insert_absent(session, FacetGist, rows)


def _gists(stated: Facets, at: int) -> Iterator[tuple[str, object]]:
    if (facet := stated.get("dataQualityAssertions")) is not None:
        assertions = facets.objects_in(facet, "assertions")
        failed = [each for each in assertions if each.get("success") is False]
        warned = sum(facets.is_warning(each.get("severity")) for each in failed)
        passed = sum(each.get("success") is True for each in assertions)
        yield "assertions", [len(failed) - warned, warned, passed]
    if (facet := stated.get("dataQualityMetrics")) is not None:
        yield "rows", facets.count_in(facet, "rowCount")
    if change := facets.lifecycle_of(stated):
        yield "dropped", at if change == "DROP" else None
