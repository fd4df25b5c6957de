"""All that can be reached from a node, with a query for each step outward."""

from collections.abc import Collection

from sqlmodel import Session

from fcd_120.lineage.queries.edges import Held, When, edges_at
from fcd_120.lineage.queries.models import Direction
from fcd_120.lineage.queries.walking import steps_from
from fcd_120.lineage.tables import NodeRow

_BETWEEN_JOBS = ("data_flow", "control_flow", "call")


class Walk:
    """Data is followed through a job only to what the same run made of it.

    A job that is the start, or that another job leads to, is followed to all that it has.
    """

    def __init__(
        self, session: Session, direction: Direction, when: When, kinds: Collection[str] | None
    ) -> None:
        self._session, self._direction, self._when, self._kinds = session, direction, when, kinds
        self.depths: dict[str, int] = {}
        self.held: list[Held] = []
        self.is_complete = True
        self._most: int | None = None
        self._left: set[str] = set()
        self._entered: set[str] = set()

    def run(self, start: NodeRow, depth: int | None, limit: int | None) -> None:
        self.depths = {start.id: 0}
        self._most = None if limit is None else limit + 1
        nodes, level = {start.id}, 0
        whole_jobs = {start.id} if start.kind == "job" else set()
        while (nodes or whole_jobs) and self.is_complete:
            steps = self._leave(nodes, level)
            if level == depth:
                return
            steps += edges_at(self._session, "job", whole_jobs, self._when)
            self._entered |= whole_jobs
            level += 1
            nodes, whole_jobs = self._take(steps, level, whole_jobs)

    def _leave(self, nodes: set[str], level: int) -> list[Held]:
        """Another name is no step, so it is left together with the first."""
        onward = []
        while nodes:
            self._left |= nodes
            steps = steps_from(self._session, nodes, self._direction, self._when)
            onward += [each for each in steps if each.kind != "same"]
            same = [each for each in steps if each.kind == "same"]
            nodes = self._take(same, level, set())[0] if same else set()
        return onward

    def _take(self, steps: list[Held], level: int, jobs: set[str]) -> tuple[set[str], set[str]]:
        if self._kinds is not None:
            steps = [each for each in steps if each.kind in self._kinds]
        steps = self._within_limit(steps)
        nodes = self._reached_by(steps)
        self.depths.update(dict.fromkeys(nodes.difference(self.depths), level))
        # What lies on the other side of a job that is entered whole is no part of this walk.
        near = "target" if self._direction == "up" else "source"
        self.held += [each.without(near) if each.job in jobs else each for each in steps]
        next_jobs = self._reached_by([each for each in steps if each.kind in _BETWEEN_JOBS])
        return nodes - self._left, next_jobs - self._entered

    def _reached_by(self, steps: list[Held]) -> set[str]:
        is_up = self._direction == "up"
        ends = {each.source if is_up else each.target for each in steps}
        jobs = {each.job for each in steps if each.kind == "data"}
        return set(filter(None, ends | jobs))

    def _within_limit(self, steps: list[Held]) -> list[Held]:
        if self._most is None or len(self.depths) + 2 * len(steps) <= self._most:
            return steps
        room, taken = self._most - len(self.depths), []
        new: set[str] = set()
        for each in steps:
            own = {node for node in self._reached_by([each]) if node not in self.depths} - new
            if len(new) + len(own) <= room:
                new |= own
                taken.append(each)
        self.is_complete &= len(taken) == len(steps)
        return taken
