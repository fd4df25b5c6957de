"""A trace reaches a system if some combination is on every flow of a path to it.

Colt enumerates the paths. Here each system gathers the combinations that have reached it, and
passes on only the new ones, until none are left. A cycle adds nothing to a path, so both agree.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

from pydantic import BaseModel, Field

from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.analysis.sets import NOTHING, Combinations
from fcd_120.flows.model import Direction, Selection


class Step(BaseModel):
    producer: str
    consumer: str
    carries: list[Selection] | None = Field(
        default=None, description="What it carries of the traced data, if that is asked for."
    )


class FlowTrace(BaseModel):
    system: str
    direction: Direction
    systems: list[str] = Field(description="Those that are reached, without the start.")
    origins: list[str] = Field(description="Upstream: those that create some of the traced data.")
    flows: list[Step] = Field(description="Those that carry some of it, the nearest first.")


@dataclass(frozen=True)
class FlowReach:
    """A reach holds the systems that a trace gets to, and the traced data's pieces on each flow."""

    start: str
    direction: Direction
    systems: list[str]
    origins: list[str]
    pieces: dict[FlowLink, list[Combinations]]

    def traced_on(self, link: FlowLink) -> Combinations:
        return sets.union(self.pieces[link])

    def summary(self, *, carries: bool) -> FlowTrace:
        """Return the API's answer. Naming what the flows carry can take longer than the trace."""
        steps = []
        for link in self.pieces:
            named = link.space.selections(self.traced_on(link)) if carries else None
            steps.append(Step(producer=link.producer, consumer=link.consumer, carries=named))
        return FlowTrace(
            system=self.start,
            direction=self.direction,
            systems=self.systems,
            origins=self.origins,
            flows=steps,
        )


def trace(network: Network, start: str, direction: Direction, chosen: FlowFilter) -> FlowReach:
    network.system(start)
    pieces: dict[FlowLink, list[Combinations]] = defaultdict(list)
    reached: dict[str, Combinations] = {}
    arrived, waiting = {start: [chosen.combinations]}, deque([start])
    while waiting:
        system = waiting.popleft()
        known = reached.get(system, NOTHING)
        new = sets.difference(sets.union(arrived.pop(system)), known)
        reached[system] = sets.union([known, new])
        for link in network.onward(system, direction) if new else ():
            is_all = new is chosen.combinations and not chosen.selection
            passed = link.carried if is_all else sets.intersection(new, link.carried)
            if not passed or (chosen.mode == "exact" and not chosen.admits(link)):
                continue
            pieces[link].append(passed)
            if (neighbour := link.far_end(direction)) not in arrived:
                waiting.append(neighbour)
            arrived.setdefault(neighbour, []).append(passed)
    origins = [
        system
        for system, combinations in reached.items()
        if direction == "up" and sets.intersection(combinations, network.created_by(system))
    ]
    return FlowReach(
        start, direction, sorted(reached.keys() - {start}), sorted(origins), dict(pieces)
    )
