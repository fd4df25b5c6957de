"""On random networks with cycles, FCD agrees with the paper's own algorithms."""

import random
from collections import defaultdict

import pytest

from fcd_120.flows.analysis.filters import FlowFilter
from fcd_120.flows.analysis.graph import FlowLink, Network
from fcd_120.flows.analysis.taxonomies import CombinationSpace
from fcd_120.flows.analysis.tracing import trace
from fcd_120.flows.analysis.validation import validate
from fcd_120.flows.files.rows import groups_from, rows_of
from fcd_120.flows.model import TREATMENTS, System
from tests.services.fcd120.flows.naive import Naive

SYSTEMS = "ABCDEFG"


def random_taxonomies(dice):
    taxonomies = {}
    for name in "cbpx"[: dice.choice([1, 2, 3, 3, 4])]:
        parents = taxonomies[name] = {}
        for number in range(dice.randint(1, 7)):
            parents[f"{name}{number}"] = dice.choice([None, *parents])
    return taxonomies


def random_rows(dice, taxonomies):
    ring = dice.sample(SYSTEMS, 3)
    pairs = [*zip(ring, [*ring[1:], ring[0]], strict=True)]
    pairs += [(dice.choice(SYSTEMS), dice.choice(SYSTEMS)) for _ in range(dice.randint(3, 16))]
    pairs += [(system, system) for system in dice.sample(SYSTEMS, 3)]
    return [
        (
            *ends,
            dice.choice(["create", "create", *TREATMENTS]),
            *(dice.choice(["", *parents]) for parents in taxonomies.values()),
        )
        for ends in pairs
        for _ in range(dice.randint(1, 4))
    ]


def network_from(taxonomies, rows):
    space, by_ends = CombinationSpace(taxonomies), defaultdict(set)
    for producer, consumer, *row in rows:
        by_ends[producer, consumer].add(tuple(row))
    links = [
        FlowLink(*ends, groups_from(own, [*taxonomies]), space) for ends, own in by_ends.items()
    ]
    for link in links:
        assert set(rows_of(link.groups, [*taxonomies])) == by_ends[link.producer, link.consumer]
    systems = [System(name=name, type="process", description="", aliases=[]) for name in SYSTEMS]
    return Network(space, systems, links, {})


def cases(seeds):
    for seed in seeds:
        dice = random.Random(seed)
        taxonomies = random_taxonomies(dice)
        rows = random_rows(dice, taxonomies)
        network, naive = network_from(taxonomies, rows), Naive(taxonomies, rows)
        some = dice.sample([*taxonomies], dice.randint(1, len(taxonomies)))
        selection = {name: dice.choices([*taxonomies[name]], k=dice.randint(1, 2)) for name in some}
        for given in (({}, "any"), (selection, "any"), (selection, "exact")):
            conditions = [f"{name}={each}" for name, named in given[0].items() for each in named]
            yield seed, network, naive, FlowFilter(network.space, conditions, given[1]), given


def members(naive, selections):
    parts = [naive.expanded(selection) for selection in selections]
    whole = set().union(*parts)
    assert len(whole) == sum(map(len, parts)), "a combination is named twice"
    return whole


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.slow
def test_traces(direction):
    cut_short = 0
    for seed, network, naive, chosen, given in cases(range(120)):
        for start in SYSTEMS:
            reach = trace(network, start, direction, chosen)
            expected = naive.trace(start, direction, *given)
            assert reach.systems == sorted(expected), (seed, start, given)
            for system, triples in expected.items():
                traced = set()
                for link in (each for each in reach.pieces if each.far_end(direction) == system):
                    traced |= members(naive, network.space.selections(reach.traced_on(link)))
                assert traced == triples, (seed, start, given)
                is_origin = direction == "up" and bool(triples & naive.created[system])
                assert (system in reach.origins) == is_origin
                beyond = {each for each, _ in naive.neighbours[system, direction]}
                cut_short += not beyond <= {start, *expected}
    assert cut_short > 100, "plain reachability would have passed"


@pytest.mark.slow
def test_filters_and_validations():
    failures = redundancies = 0
    for seed, network, naive, chosen, given in cases(range(200)):
        admitted = {ends for ends, link in network.links.items() if chosen.admits(link)}
        assert admitted == naive.admitted(*given).keys(), (seed, given)
        found, expected = validate(network, chosen), naive.missing(SYSTEMS, *given)
        assert {each.system: members(naive, each.missing) for each in found.failed} == expected
        assert [each.combinations for each in found.failed] == [*map(len, expected.values())]
        if not given[0]:
            shared = {tuple(each.systems): members(naive, each.created) for each in found.redundant}
            assert shared == naive.redundant(), seed
        failures, redundancies = failures + len(expected), redundancies + len(found.redundant)
    assert min(failures, redundancies) > 100


def test_a_parent_is_never_expanded():
    """Twenty taxonomies of a thousand leaves have 10**60 combinations."""
    taxonomies = {f"t{n}": {"all": None} | {f"e{i}": "all" for i in range(1000)} for n in range(20)}
    rows = [("A", "B", "read", *["all"] * 19, "e1"), ("B", "C", "read", *["all"] * 20)]
    network = network_from(taxonomies, rows)
    everything = FlowFilter(network.space)
    assert trace(network, "C", "up", everything).systems == ["A", "B"]
    assert validate(network, everything, ["B"]).failed[0].combinations == 999 * 1000**19
