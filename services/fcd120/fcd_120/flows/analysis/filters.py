"""A filter picks flows by their elements: OR within a taxonomy, AND across taxonomies."""

from collections.abc import Iterable

from fcd.errors import FcdError
from fcd.values.text import clean_text
from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.analysis.sets import NOTHING, Combinations
from fcd_120.flows.analysis.taxonomies import CombinationSpace
from fcd_120.flows.model import Mode, Selection


def selection_of(conditions: Iterable[str]) -> Selection:
    """Read texts such as `product=Loans`."""
    selection: Selection = {}
    for condition in conditions:
        taxonomy, equals, element = condition.partition("=")
        if not equals:
            raise FcdError(f"write '{condition}' as TAXONOMY=ELEMENT, such as concept=Customer")
        selection.setdefault(clean_text(taxonomy), []).append(clean_text(element))
    return selection


class FlowFilter:
    """The filter admits flows that carry part of a chosen element (mode `any`) or all (`exact`)."""

    def __init__(
        self, space: CombinationSpace, conditions: Iterable[str] = (), mode: Mode = "any"
    ) -> None:
        self.selection, self.mode = space.checked(selection_of(conditions)), mode
        self.combinations = space.combinations([self.selection])
        self._choices = [
            [tree.masks[element] for element in self.selection.get(name, ())]
            for name, tree in space.trees.items()
        ]

    def part_of(self, link: FlowLink) -> Combinations:
        """Return what an admitted flow carries of the chosen combinations, else nothing."""
        if self.mode == "exact" and not sets.holds_whole(link.carried, self._choices):
            return NOTHING
        return self.within(link.carried)

    def within(self, combinations: Combinations) -> Combinations:
        if not self.selection:
            return combinations
        return sets.intersection(combinations, self.combinations)

    def admits(self, link: FlowLink) -> bool:
        return not self.selection or bool(self.part_of(link))


def neighbourhood(network: Network, start: str, steps: int, chosen: FlowFilter) -> list[FlowLink]:
    """Return the admitted flows up to so many steps up or down, whatever they carry on."""
    network.system(start)
    links: dict[FlowLink, None] = {}
    for direction in ("up", "down"):
        seen, edge = {start}, {start}
        for _ in range(steps):
            onward = [link for system in sorted(edge) for link in network.onward(system, direction)]
            admitted = list(filter(chosen.admits, onward))
            links |= dict.fromkeys(admitted)
            edge = {link.far_end(direction) for link in admitted} - seen
            seen |= edge
    return list(links)
