"""Keeps the latest facet of each name, and what follows from it: columns, other names, concepts."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json
from sqlmodel import Session, select

from fcd_120.lineage import facets
from fcd_120.lineage.events import Event, is_name
from fcd_120.lineage.names import Named, Names, number_near, number_of, number_of_bytes
from fcd_120.lineage.projection.nodes import parts_of
from fcd_120.lineage.projection.shapes import Link, both_ways, set_timeless
from fcd_120.lineage.tables import LONGEST_FACET_NAME, Carrier, FacetRow
from fcd_runtime.storage.bulk import among, insert_absent, update_all


class _Told(NamedTuple):
    at: int
    digest: int
    """Decides between facets of one moment."""
    named: Named
    name: str
    value: facets.Facet


def store_facets(session: Session, names: Names, events: Sequence[Event]) -> None:
    told = _distinct(names, events)
    if not told:
        return
    is_told = among(session, FacetRow.id, told)
    query = select(FacetRow.id, FacetRow.at, FacetRow.digest).where(is_told)
    stored = {key: (at, digest) for key, at, digest in session.connection().execute(query)}
    new, changed, repeated = {}, {}, []
    for key, values in told.items():
        before = stored.get(key)
        for digest in values.keys() - {before and before[1]}:
            _mention(names, values[digest])
        latest = max(values.values(), key=lambda each: each[:2])
        if before is None:
            new[key] = latest
        elif latest[:2] > before and latest.digest != before[1]:
            changed[key] = latest
        elif latest[:2] > before:
            repeated.append({"id": key, "at": latest.at})
    insert_absent(session, FacetRow, [_row(names, *each) for each in new.items()])
    if changed:
        update_all(session, FacetRow, [_row(names, *each) for each in changed.items()], {})
    if repeated:
        update_all(session, FacetRow, repeated, {})
    _follow(session, names, [*new.values(), *changed.values()])


def _distinct(names: Names, events: Sequence[Event]) -> dict[int, dict[int, _Told]]:
    """For each node's facet, each of its values at the last time that it was told."""
    told: dict[tuple[Named, str], dict[int, _Told]] = {}
    for event in events:
        for part in parts_of(event):
            for name, value in part.facets.items():
                values = told.setdefault((part.named, name), {})
                digest = number_of_bytes(to_json(value))
                if digest not in values or values[digest].at < event.at:
                    values[digest] = _Told(event.at, digest, part.named, name, value)
    return {
        number_near(names.id(named), number_of(names.id(named), name)): values
        for (named, name), values in told.items()
        if is_name(name, LONGEST_FACET_NAME)
    }


def _row(names: Names, key: int, told: _Told) -> dict[str, object]:
    own = {"name": told.name, "at": told.at, "digest": told.digest, "value": told.value}
    return {"id": key, "node": names.id(told.named), **own}


def _mention(names: Names, told: _Told) -> None:
    """Even a facet that is replaced at once adds its nodes, as it would have if it came first."""
    if told.named.kind != "dataset":
        return
    if told.name == "schema":
        for name, _ in facets.schema_fields(told.value):
            names.column(told.named, name)
    elif told.name == facets.CONCEPTS:
        _carriers(names, told)
    elif told.name == "symlinks":
        _other_names(names, told)


def _follow(session: Session, names: Names, latest: list[_Told]) -> None:
    of_datasets = [each for each in latest if each.named.kind == "dataset"]
    symlinks = {
        number_of("symlinks", names.id(each.named)): _other_names(names, each)
        for each in of_datasets
        if each.name == "symlinks"
    }
    set_timeless(session, names.organization, symlinks)
    if concepts := [each for each in of_datasets if each.name == facets.CONCEPTS]:
        are_theirs = among(session, Carrier.dataset, [names.id(each.named) for each in concepts])
        session.connection().execute(sa.delete(Carrier).where(are_theirs))
        rows = [row for each in concepts for row in _carriers(names, each)]
        insert_absent(session, Carrier, rows)


def _other_names(names: Names, told: _Told) -> list[Link]:
    listed = [] if facets.is_deleted(told.value) else facets.objects_in(told.value, "identifiers")
    others = [each for each in map(facets.named_in, listed) if each and each != told.named]
    return [link for each in others for link in both_ways(names.id(told.named), names.id(each))]


def _carriers(names: Names, told: _Told) -> list[dict[str, str]]:
    dataset = names.id(told.named)
    return [
        {"dataset": dataset, "node": names.column(told.named, field), "concept": concept}
        for field, concept in facets.concepts_of(told.value).items()
    ]
