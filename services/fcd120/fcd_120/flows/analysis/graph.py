"""The graph holds a network in memory. It never changes, so requests can share it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fcd_120.flows.analysis.sets import NOTHING, Combinations
from fcd_120.flows.analysis.taxonomies import CombinationSpace
from fcd_120.flows.model import Direction, System, unknown


@dataclass(eq=False)
class FlowLink:
    """A link is a loaded flow. The set that it carries is made when a question first needs it."""

    producer: str
    consumer: str
    groups: Sequence[Mapping[str, Any]]
    space: CombinationSpace

    @property
    def is_loop(self) -> bool:
        return self.producer == self.consumer

    @cached_property
    def carried(self) -> Combinations:
        return self.space.combinations(group["elements"] for group in self.groups)

    @cached_property
    def created(self) -> Combinations:
        """Give what the flow originates. Only one from a system to itself originates data."""
        groups = [group for group in self.groups if self.is_loop and group["treatment"] == "create"]
        if len(groups) == len(self.groups):
            return self.carried
        return self.space.combinations(group["elements"] for group in groups)

    @property
    def treatments(self) -> list[str]:
        return sorted({group["treatment"] for group in self.groups})

    def far_end(self, direction: Direction) -> str:
        return self.producer if direction == "up" else self.consumer


class Network:
    def __init__(
        self,
        space: CombinationSpace,
        systems: Iterable[System],
        links: Iterable[FlowLink],
        identifiers: Mapping[str, Sequence[str]],
    ) -> None:
        self.space = space
        self.systems = {system.name: system for system in systems}
        self.links = {(link.producer, link.consumer): link for link in links}
        self.identifiers = identifiers
        """Each element of the concept taxonomy has these concepts of the dictionary."""
        self._onward: dict[tuple[str, Direction], list[FlowLink]] = defaultdict(list)
        for link in self.links.values():
            if not link.is_loop:
                self._onward[link.consumer, "up"].append(link)
                self._onward[link.producer, "down"].append(link)

    def system(self, name: str) -> System:
        if name not in self.systems:
            raise unknown("system", name, self.systems)
        return self.systems[name]

    def onward(self, system: str, direction: Direction) -> Sequence[FlowLink]:
        """Return the system's flows from or to other systems."""
        return self._onward.get((system, direction), ())

    def created_by(self, system: str) -> Combinations:
        loop = self.links.get((system, system))
        return loop.created if loop else NOTHING

    @cached_property
    def elements_by_identifier(self) -> Mapping[str, list[str]]:
        elements: dict[str, list[str]] = {}
        for element, identifiers in self.identifiers.items():
            for identifier in identifiers:
                elements.setdefault(identifier, []).append(element)
        return elements

    @cached_property
    def systems_by_alias(self) -> Mapping[str, str]:
        """Map aliases to systems. A name counts as an alias, unless it is another system's."""
        aliases = {alias: name for name, each in self.systems.items() for alias in each.aliases}
        return {name: name for name in self.systems} | aliases
