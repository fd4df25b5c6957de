"""The part of the graph that a page shows. It stays small, however large the graph is.

The page's address holds all its state, so a picture can be bookmarked, and the drawing and its
list cannot differ.
"""

from collections.abc import Mapping

from fcd_120.lineage.queries.models import Direction, Node
from fcd_console.pages.lineage.surroundings import DIRECTIONS, Side, Surroundings

FAN = 6
"""How many neighbours a side shows at first."""
MOST_NODES = 150
_ROOM_A_STEP = 10
"""On each side of the start. No further node opens by itself once the steps' room is filled."""


class Picture:
    """`asked` says how many neighbours the user wants of some sides; 0 folds one."""

    def __init__(self, around: Surroundings, start: Node, asked: Mapping[Side, int]) -> None:
        self.around, self.start, self.asked = around, start, asked
        self.nodes = {start.id: start}
        self.ranks = {start.id: 0}
        """Hops from the start; those upstream are negative."""
        self.opened: dict[Side, int] = {}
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

    def outward(self, node: str) -> list[Side]:
        """Its sides that lead away from the start, and any that the user has opened."""
        away = {"up": self.ranks[node] <= 0, "down": self.ranks[node] >= 0}
        return [
            Side(node, way) for way in DIRECTIONS if away[way] or Side(node, way) in self.opened
        ]

    def folded(self, side: Side) -> int:
        """How many of its neighbours on that side are not shown."""
        return sum(each not in self.nodes for each in self.around.ids(side))

    def _grow_unasked(self, direction: Direction, hops: int, room: int) -> None:
        outermost = [self.start.id]
        for _ in range(hops):
            sides = [Side(node, direction) for node in outermost]
            self.around.read(sides)
            outermost = []
            for side in sides:
                if len(outermost) < room:
                    outermost += self._open(side, min(self.asked.get(side, FAN), FAN))
            room -= len(outermost)

    def _open(self, side: Side, count: int) -> list[str]:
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
