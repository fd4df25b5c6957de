"""What lies next to the nodes of one picture. Each side is read once, and many at a time."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlmodel import Session

from fcd_120.lineage.queries.edges import When, edges_to_draw
from fcd_120.lineage.queries.models import Direction, Edge, Node
from fcd_120.lineage.queries.neighbours import edges_by_neighbour
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.tables import StoredEdge
from fcd_console.pages.lineage.standing import trouble_first

DIRECTIONS: tuple[Direction, ...] = ("up", "down")

_MOST_RANKED = 1000


class Side(NamedTuple):
    node: str
    direction: Direction


class Surroundings:
    def __init__(self, session: Session, when: When, *, with_indirect: bool) -> None:
        self._session, self._when, self._with_indirect = session, when, with_indirect
        self._sides: dict[Side, dict[str, list[StoredEdge]]] = {}
        self._ranked: dict[Side, list[Node]] = {}

    def read(self, sides: Iterable[Side]) -> None:
        new = [side for side in sides if side not in self._sides]
        self._sides |= {side: {} for side in new}
        for direction in DIRECTIONS:
            if nodes := {side.node for side in new if side.direction == direction}:
                self._read(nodes, direction)

    def ids(self, side: Side) -> Collection[str]:
        self.read([side])
        return self._sides[side].keys()

    def ranked(self, side: Side) -> list[Node]:
        """Those in trouble first."""
        if side not in self._ranked:
            some = sorted(self.ids(side))[:_MOST_RANKED]
            found = describe(self._session, some, self._when).values()
            self._ranked[side] = sorted(found, key=trouble_first)
        return self._ranked[side]

    def edges_among(self, nodes: Collection[str]) -> list[Edge]:
        sides = self._sides.values()
        held = [each for side in sides for node in nodes for each in side.get(node, ())]
        return [
            edge for edge in edges_to_draw(held) if edge.source in nodes and edge.target in nodes
        ]

    def _read(self, nodes: set[str], direction: Direction) -> None:
        for node, found in edges_by_neighbour(self._session, nodes, direction, self._when).items():
            for other, edges in found.items():
                if shown := [e for e in edges if self._with_indirect or e.kind != "indirect"]:
                    self._sides[Side(node, direction)][other] = shown
