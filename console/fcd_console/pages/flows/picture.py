"""A flow picture is what the network's page draws and lists for a question."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.filters import FlowFilter, neighbourhood
from fcd_120.flows.analysis.graph import FlowLink
from fcd_120.flows.analysis.sets import Combinations
from fcd_120.flows.analysis.tracing import FlowReach
from fcd_120.flows.analysis.validation import Validation
from fcd_120.flows.discovery import Discovery
from fcd_120.flows.discovery.hops import Ends
from fcd_120.flows.model import Selection

_SMALL = 40
"""Up to so many systems, an answer is drawn on the whole network; else it is drawn alone."""
MOST_DRAWN = 3000
_NAMES_ON_AN_EDGE = 3
_LINES_IN_A_ROW = 3


class FlowEnds(NamedTuple):
    producer: str
    consumer: str


@dataclass
class FlowPicture:
    """The picture holds the flows and systems to show. Their marks are classes of `flows.js`."""

    discovery: Discovery
    chosen: FlowFilter
    start: str | None
    flows: dict[Ends, str] = field(default_factory=dict)
    systems: dict[str, str] = field(default_factory=dict)
    reach: FlowReach | None = None

    def __post_init__(self) -> None:
        self.network = self.discovery.network
        self._is_small = len(self.network.systems) <= _SMALL

    def show_all(self) -> None:
        self._add(filter(self.chosen.admits, self.network.links.values()))
        self._add_states()
        if self._is_small and not self.chosen.selection:
            self.systems = dict.fromkeys(self.network.systems, "")

    def show_around(self, start: str, steps: int) -> None:
        self._add(neighbourhood(self.network, start, steps, self.chosen))
        self._add_loops({start, *(name for ends in self.flows for name in ends)})
        self._add_states()

    def show_trace(self, reach: FlowReach) -> None:
        self.reach = reach
        self.systems = dict.fromkeys(reach.systems, "traced")
        self._add(reach.pieces, "traced")
        self._add_loops(reach.origins, "traced")
        self._add_the_rest("faded")

    def show_validation(self, validation: Validation) -> None:
        for redundancy in validation.redundant if self._is_small else ():
            self.systems |= dict.fromkeys(redundancy.systems, "redundant")
            self._add_loops(redundancy.systems, "redundant")
        for failure in validation.failed:
            self.systems[failure.system] = "failed"
            self.flows |= {(failure.system, consumer): "failed" for consumer in failure.consumers}
        self._add_the_rest("")

    def rows(self) -> list[FlowEnds]:
        return [FlowEnds(*ends) for ends, mark in self.flows.items() if mark != "faded"]

    def names_on(self, ends: Ends, taxonomy: str) -> list[str]:
        """Name the wanted elements that the flow carries, or none if it carries all of them."""
        link, space = self.network.links.get(ends), self.network.space
        if link is None:
            return []
        tree = space.trees[taxonomy]
        mask = sets.leaves_at(self._asked_of(link), space.level_of(taxonomy))
        return tree.names_of(mask) if tree.is_worth_naming(mask) else []

    def carried_on(self, ends: Ends) -> tuple[list[Selection], bool]:
        """Tell which of the wanted combinations the flow carries, and whether that is exact.

        If it would take many lines, one names the elements that occur in them.
        """
        carried, space = self._asked_of(self.network.links[ends]), self.network.space
        if not any(islice(sets.boxes(carried), _LINES_IN_A_ROW, None)):
            return space.selections(carried), True
        occurring = {name: names for name in space.trees if (names := self.names_on(ends, name))}
        return [occurring], False

    def elements(self, labels: str | None) -> list[Mapping[str, Any]]:
        """List the nodes and edges as Cytoscape takes them."""
        drawn = list(self.flows)[:MOST_DRAWN]
        names = [*filter(None, [self.start]), *(name for ends in drawn for name in ends)]
        names += self.systems if len(drawn) == len(self.flows) else ()
        ids = {name: f"n{number}" for number, name in enumerate(dict.fromkeys(names))}
        elements: list[Mapping[str, Any]] = [self._node(name, ids[name]) for name in ids]
        for ends in drawn:
            label = _shortened(self.names_on(ends, labels)) if labels else ""
            data = {"source": ids[ends[0]], "target": ids[ends[1]], "label": label}
            elements.append({"data": data, "classes": self.flows[ends]})
        return elements

    def _asked_of(self, link: FlowLink) -> Combinations:
        if self.reach and link in self.reach.pieces:
            return self.reach.traced_on(link)
        return self.chosen.within(link.carried)

    def _node(self, name: str, node: str) -> Mapping[str, Any]:
        system = self.network.systems.get(name) or self.discovery.seen.unknown_systems[name]
        is_aside = self.reach and name != self.start
        marks = [self.systems.get(name, "faded" if is_aside else "")]
        marks += ["start"] if name == self.start else []
        marks += [] if name in self.network.systems else ["undeclared"]
        return {"data": {"id": node, "name": name, "type": system.type}, "classes": " ".join(marks)}

    def _add(self, links: Iterable[FlowLink], mark: str = "") -> None:
        for link in links:
            self.flows.setdefault((link.producer, link.consumer), mark)

    def _add_loops(self, systems: Iterable[str], mark: str = "") -> None:
        loops = filter(None, (self.network.links.get((name, name)) for name in sorted(systems)))
        self._add(filter(self.chosen.admits, loops), mark)

    def _add_the_rest(self, mark: str) -> None:
        if self._is_small:
            self._add(filter(self.chosen.admits, self.network.links.values()), mark)

    def _add_states(self) -> None:
        """Mark the flows' states. A filter cannot judge undeclared flows, and omits them."""
        for ends, state in self.discovery.states.items():
            is_in_view = not self.chosen.selection and self.start in (None, *ends)
            if ends in self.flows or (state == "undeclared" and is_in_view):
                self.flows[ends] = state


def _shortened(names: list[str]) -> str:
    more = len(names) - _NAMES_ON_AN_EDGE
    return "\n".join(names[:_NAMES_ON_AN_EDGE]) + (f" +{more}" if more > 0 else "")
