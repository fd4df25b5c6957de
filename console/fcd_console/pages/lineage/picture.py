"""A page shows a part of the graph, which stays small however large the graph is.

The page's address holds all its state, so a picture can be bookmarked, and the drawing and its list
cannot differ.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlmodel import Session

from fcd_120.lineage.names import dataset_of
from fcd_120.lineage.queries.edges import When, edges_to_draw
from fcd_120.lineage.queries.models import Direction, Edge, Node
from fcd_120.lineage.queries.neighbours import edges_by_neighbour
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.tables import StoredEdge
from fcd_console.page_requests import PageRequest
from fcd_console.pages.lineage.shared import badge_of, trouble_first

DIRECTIONS: tuple[Direction, ...] = ("up", "down")

_MOST_RANKED = 1000


FAN = 6
"""A side shows so many neighbours at first."""
MOST_NODES = 150
_ROOM_A_STEP = 10
"""Each step has room for so many nodes on each side. Once it is full, none opens by itself."""


EDGE_WORDS = {
    "same": "same as",
    "data_flow": "data flow",
    "control_flow": "triggers",
    "call": "calls",
}

_MORE_AT_ONCE = 20
_ASKED = re.compile(r"([0-9a-f]+)\.(up|down)\.(\d{1,3})", re.ASCII)


class NodeSide(NamedTuple):
    node: str
    direction: Direction


class Neighbours:
    """The neighbours of a picture's nodes are read here: each side once, and many at a time."""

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
        """List the neighbours on that side, those in trouble first."""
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


class LineagePicture:
    """The picture grows from one node. `asked` gives each side's size, and 0 folds it."""

    def __init__(self, neighbours: Neighbours, start: Node, asked: Mapping[NodeSide, int]) -> None:
        self.neighbours, self.start, self.asked = neighbours, start, asked
        self.nodes = {start.id: start}
        self.ranks = {start.id: 0}
        """A rank counts the hops from the start. Those upstream are negative."""
        self.opened: dict[NodeSide, int] = {}
        self.is_full = False

    def grow(self, steps: int) -> None:
        """Grow the picture by steps: through a job to the next data set, or column to column."""
        hops = {"column": steps, "dataset": 2 * steps, "job": 2 * steps - 1}[self.start.kind]
        for direction in DIRECTIONS:
            self._grow_unasked(direction, hops, steps * _ROOM_A_STEP)
        # What was asked for comes last, so that it pushes nothing out of the picture.
        waiting = dict(self.asked)
        while sides := [side for side in waiting if side.node in self.nodes]:
            self.neighbours.read(sides)
            for side in sides:
                self._open(side, waiting.pop(side))
        self.neighbours.read(side for node in self.nodes for side in self.outward(node))

    def outward(self, node: str) -> list[NodeSide]:
        """List the node's sides that lead away from the start, and any that the user has opened."""
        away = {"up": self.ranks[node] <= 0, "down": self.ranks[node] >= 0}
        return [
            NodeSide(node, way)
            for way in DIRECTIONS
            if away[way] or NodeSide(node, way) in self.opened
        ]

    def folded(self, side: NodeSide) -> int:
        """Count the neighbours on that side that are not shown."""
        return sum(each not in self.nodes for each in self.neighbours.ids(side))

    def _grow_unasked(self, direction: Direction, hops: int, room: int) -> None:
        outermost = [self.start.id]
        for _ in range(hops):
            sides = [NodeSide(node, direction) for node in outermost]
            self.neighbours.read(sides)
            outermost = []
            for side in sides:
                if len(outermost) < room:
                    outermost += self._open(side, min(self.asked.get(side, FAN), FAN))
            room -= len(outermost)

    def _open(self, side: NodeSide, count: int) -> list[str]:
        """Show so many neighbours on that side, and return those that are new."""
        wanted = self.neighbours.ranked(side)[:count] if count else []
        self.opened[side] = len(wanted)
        new = [each for each in wanted if each.id not in self.nodes]
        room = MOST_NODES - len(self.nodes)
        self.is_full |= len(new) > room
        for each in new[:room]:
            self.nodes[each.id] = each
            self.ranks[each.id] = self.ranks[side.node] + (1 if side.direction == "down" else -1)
        return [each.id for each in new[:room]]


def asked_in(request: PageRequest) -> dict[NodeSide, int]:
    """Read the opened sides from the query, as in `open=NODE.up.6,NODE.down.0`."""
    parts = _ASKED.findall(request.query.get("open", ""))[:MOST_NODES]
    return {NodeSide(node, direction): int(count) for node, direction, count in parts}


@dataclass(frozen=True)
class Fold:
    """A fold is one side of a node, with the addresses that show more of it and nothing of it."""

    id: str
    direction: Direction
    hidden: int
    more: str | None
    less: str | None


@dataclass(frozen=True)
class NodeLine:
    node: Node
    rank: int
    sources: list[tuple[Node, Edge]]
    folds: list[Fold]


def lines_of(request: PageRequest, picture: LineagePicture, chosen: str) -> list[NodeLine]:
    """List the nodes from the farthest upstream on. The chosen one can be opened on both sides."""
    edges, lines = picture.neighbours.edges_among(picture.nodes), []
    for name, node in picture.nodes.items():
        sides = [NodeSide(name, d) for d in DIRECTIONS] if name == chosen else picture.outward(name)
        sources = [(picture.nodes[edge.source], edge) for edge in edges if edge.target == name]
        folds = [_fold(request, picture, side) for side in sides]
        lines.append(NodeLine(node, picture.ranks[name], sources, folds))
    return sorted(lines, key=lambda line: line.rank)


def _fold(request: PageRequest, picture: LineagePicture, side: NodeSide) -> Fold:
    def showing(count: int) -> str:
        asked = {**picture.asked, side: count}
        opened = ",".join(f"{node}.{way}.{number}" for (node, way), number in asked.items())
        return request.here(open=opened, chosen=side.node)

    shown, hidden = picture.opened.get(side, 0), picture.folded(side)
    more = showing(shown + _MORE_AT_ONCE if shown else FAN) if hidden else None
    less = showing(0) if shown else None
    return Fold("-".join(side), side.direction, hidden, None if picture.is_full else more, less)


def elements_of(lines: list[NodeLine], holders: Mapping[str, Node]) -> list[dict[str, Any]]:
    """List the elements for Cytoscape. `holders` are the data sets of the columns."""
    nodes = [_node(holder, "holder") for holder in holders.values()]
    nodes += [_node(line.node, line.node.kind) for line in lines]
    rest = [data for line in lines for data in _around(line)]
    return [{"data": data} for data in (*nodes, *rest)]


def _node(node: Node, kind: str) -> dict[str, Any]:
    badge = badge_of(node)
    data = {"id": node.id, "kind": kind, "name": node.column or node.name, **badge._asdict()}
    return data | ({"parent": dataset_of(node.id)} if kind == "column" else {})


def _around(line: NodeLine) -> Iterator[dict[str, Any]]:
    own = line.node.id
    for _, edge in line.sources:
        words = EDGE_WORDS.get(edge.kind) or (edge.kind != "identity" and edge.expression) or ""
        name = "-".join((edge.source, own, edge.kind, edge.job or ""))
        yield {"id": name, "source": edge.source, "target": own, "kind": edge.kind, "name": words}
    for fold in (fold for fold in line.folds if fold.hidden):
        yield {"id": fold.id, "kind": "fold", "name": f"+{fold.hidden:,}"}
        source, target = (fold.id, own) if fold.direction == "up" else (own, fold.id)
        ends = {"source": source, "target": target}
        yield {"id": f"to-{fold.id}", **ends, "kind": "fold", "name": ""}
