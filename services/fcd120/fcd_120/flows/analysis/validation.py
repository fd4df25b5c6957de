"""A network is valid if each system sends only what it creates or receives."""

from collections import defaultdict
from collections.abc import Collection

from pydantic import BaseModel, Field

from fcd_120.flows.analysis import sets
from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.analysis.sets import Combinations
from fcd_120.flows.model import Selection


class Failure(BaseModel):
    system: str
    missing: list[Selection] = Field(description="What it sends but neither creates nor receives.")
    combinations: int = Field(description="How many combinations of leaves that is.")
    consumers: list[str] = Field(description="Those that it sends them to.")


class Redundancy(BaseModel):
    systems: list[str]
    created: list[Selection] = Field(description="What each of them creates.")
    combinations: int


class Validation(BaseModel):
    checked: int = Field(description="How many systems.")
    failed: list[Failure]
    redundant: list[Redundancy] = Field(description="Data with several origins. It fails nothing.")


def validate(
    network: Network, chosen: FlowFilter, only: Collection[str] | None = None
) -> Validation:
    names = set(network.systems) if only is None else {network.system(each).name for each in only}
    failures = (_failure(network, system, chosen) for system in sorted(names))
    redundant = [each for each in _redundancies(network, chosen) if names & {*each.systems}]
    return Validation(checked=len(names), failed=list(filter(None, failures)), redundant=redundant)


def _failure(network: Network, system: str, chosen: FlowFilter) -> Failure | None:
    sent = {link.consumer: chosen.part_of(link) for link in network.onward(system, "down")}
    if not any(sent.values()):
        return None
    received = [link.carried for link in network.onward(system, "up")]
    held = sets.union([network.created_by(system), *received])
    gaps = {consumer: sets.difference(each, held) for consumer, each in sent.items()}
    missing = sets.union(gaps.values())
    if not missing:
        return None
    return Failure(
        system=system,
        missing=network.space.selections(missing),
        combinations=sets.count(missing),
        consumers=sorted(consumer for consumer, gap in gaps.items() if gap),
    )


def _redundancies(network: Network, chosen: FlowFilter) -> list[Redundancy]:
    loops = [link for link in network.links.values() if link.is_loop and chosen.admits(link)]
    created = [(link.producer, part) for link in loops if (part := chosen.within(link.created))]
    shared: dict[frozenset[str], list[Combinations]] = defaultdict(list)
    for systems, box in sets.overlaps(created):
        shared[systems].append(sets.of_box(box))
    redundancies = []
    for systems in sorted(shared, key=sorted):
        whole = sets.union(shared[systems])
        named, count = network.space.selections(whole), sets.count(whole)
        redundancies.append(Redundancy(systems=sorted(systems), created=named, combinations=count))
    return redundancies
