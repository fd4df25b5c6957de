"""What lies next to the nodes of one picture. Each side is read once, and many at a time."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlmodel import Session

from fcd_120.lineage.queries.edges import When, edges_to_draw
from fcd_120.lineage.queries.models import Direction, Edge, Node
from fcd_120.lineage.queries.neighbours import edges_by_neighbour
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.tables import StoredEdge
from fcd_console.pages.lineage.shared import trouble_first

DIRECTIONS: tuple[Direction, ...] = ("up", "down")

_MOST_RANKED = 1000


class NodeSide(NamedTuple):
    node: str
    direction: Direction


class Neighbours:
    def __init__(self, session: Session, when: When, *, with_indirect: bool) -> None:
        self._session, self._when, self._with_indirect = session, when, with_indirect
        self._sides: dict[NodeSide, dict[str, list[StoredEdge]]] = {}
        self._ranked: dict[NodeSide, list[Node]] = {}

    def read(self, sides: Iterable[NodeSide]) -> None:
        new = [side for side in sides if side not in self._sides]
        self._sides |= {side: {} for side in new}
        for direction in DIRECTIONS:
            if nodes := {side.node for side in new if side.direction == direction}:
                self._read(nodes, direction)

    def ids(self, side: NodeSide) -> Collection[str]:
        self.read([side])
        return self._sides[side].keys()

    def ranked(self, side: NodeSide) -> list[Node]:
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
                    self._sides[NodeSide(node, direction)][other] = shown


FAN = 6
"""How many neighbours a side shows at first."""
MOST_NODES = 150
_ROOM_A_STEP = 10
"""On each side of the start. No further node opens by itself once the steps' room is filled."""


class LineagePicture:
    """`asked` says how many neighbours the user wants of some sides; 0 folds one."""

    def __init__(self, around: Neighbours, start: Node, asked: Mapping[NodeSide, int]) -> None:
        self.around, self.start, self.asked = around, start, asked
        self.nodes = {start.id: start}
        self.ranks = {start.id: 0}
        """Hops from the start; those upstream are negative."""
        self.opened: dict[NodeSide, int] = {}
        self.is_full = False

    def grow(self, steps: int) -> None:
        """A step leads from a data set through a job to the next, or from column to column."""
        hops = {"column": steps, "dataset": 2 * steps, "job": 2 * steps - 1}[self.start.kind]
        for direction in DIRECTIONS:
            self._grow_unasked(direction, hops, steps * _ROOM_A_STEP)
        # What was asked for comes last, so that it pushes nothing out of the picture.
        waiting = dict(self.asked)
        while sides := [side for side in waiting if side.node in self.nodes]:
            self.around.read(sides)
            for side in sides:
                self._open(side, waiting.pop(side))
        self.around.read(side for node in self.nodes for side in self.outward(node))

    def outward(self, node: str) -> list[NodeSide]:
        """Its sides that lead away from the start, and any that the user has opened."""
        away = {"up": self.ranks[node] <= 0, "down": self.ranks[node] >= 0}
        return [
            NodeSide(node, way)
            for way in DIRECTIONS
            if away[way] or NodeSide(node, way) in self.opened
        ]

    def folded(self, side: NodeSide) -> int:
        """How many of its neighbours on that side are not shown."""
        return sum(each not in self.nodes for each in self.around.ids(side))

    def _grow_unasked(self, direction: Direction, hops: int, room: int) -> None:
        outermost = [self.start.id]
        for _ in range(hops):
            sides = [NodeSide(node, direction) for node in outermost]
            self.around.read(sides)
            outermost = []
            for side in sides:
                if len(outermost) < room:
                    outermost += self._open(side, min(self.asked.get(side, FAN), FAN))
            room -= len(outermost)

    def _open(self, side: NodeSide, count: int) -> list[str]:
        """Returns the nodes that are new."""
        wanted = self.around.ranked(side)[:count] if count else []
        self.opened[side] = len(wanted)
        new = [each for each in wanted if each.id not in self.nodes]
        room = MOST_NODES - len(self.nodes)
        self.is_full |= len(new) > room
        for each in new[:room]:
            self.nodes[each.id] = each
            self.ranks[each.id] = self.ranks[side.node] + (1 if side.direction == "down" else -1)
        return [each.id for each in new[:room]]
