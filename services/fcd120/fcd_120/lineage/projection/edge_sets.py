"""Each set of edges is stored once, with a sighting for each time that it is stated."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd_120.lineage.tables import EdgeRow, SightingRow, StoredEdge
from fcd_runtime.storage.bulk import among, insert_absent


class Sighting(NamedTuple):
    """A sighting is one time at which an event stated a set of edges, as in a `SightingRow`."""

    slot: int
    began: int
    at: int
    teller: int
    shape: int


MakeEdges = Callable[[], Iterable[StoredEdge]]
"""The function gives the edges of a set, and is called only if the set is new."""

_WITHDRAW = sa.delete(SightingRow).where(
    *(getattr(SightingRow, name) == sa.bindparam(name) for name in Sighting._fields)
)


class EdgeSetWriter:
    """The writer gathers a batch of events' sightings, and stores them with any new edge sets."""

    def __init__(self, organization: str) -> None:
        self._organization = organization
        self._shapes: dict[int, tuple[int, MakeEdges]] = {}
        self._seen: set[Sighting] = set()
        self._withdrawn: set[Sighting] = set()

    def add(self, seen: Sighting, edges: MakeEdges) -> None:
        self._seen.add(seen)
        self._shapes[seen.shape] = seen.slot, edges

    def withdraw(self, sightings: Iterable[Sighting]) -> None:
        self._withdrawn.update(sightings)

    def store(self, session: Session) -> None:
        if self._withdrawn:
            session.connection().execute(_WITHDRAW, [each._asdict() for each in self._withdrawn])
        if not self._seen:
            return
        insert_absent(session, SightingRow, [each._asdict() for each in sorted(self._seen)])
        is_wanted = among(session, EdgeRow.shape, self._shapes)
        known = set(session.exec(select(EdgeRow.shape).where(is_wanted, EdgeRow.number == 0)))
        rows = [
            row
            for shape, (slot, edges) in self._shapes.items()
            if shape not in known
            for row in _rows(self._organization, shape, slot, edges())
        ]
        insert_absent(session, EdgeRow, rows)


def set_timeless(session: Session, organization: str, shapes: dict[int, list[StoredEdge]]) -> None:
    """Replace the edges of these sets, which hold as of any date."""
    if not shapes:
        return
    are_theirs = among(session, col(EdgeRow.shape), shapes)
    session.connection().execute(sa.delete(EdgeRow).where(are_theirs))
    rows = [row for shape in shapes for row in _rows(organization, shape, None, shapes[shape])]
    insert_absent(session, EdgeRow, rows)


def both_ways(one: str, other: str) -> list[StoredEdge]:
    return [StoredEdge("same", one, None, other), StoredEdge("same", other, None, one)]


def _rows(
    organization: str, shape: int, slot: int | None, edges: Iterable[StoredEdge]
) -> list[dict[str, Any]]:
    common = {"organization": organization, "shape": shape, "slot": slot}
    return [
        {**common, "number": number, **edge._asdict()}
        for number, edge in enumerate(dict.fromkeys(edges))
    ]


def through(job: str | None, sources: Iterable[str | None], target: str | None) -> list[StoredEdge]:
    return [StoredEdge("data", source, job, target) for source in sources]
