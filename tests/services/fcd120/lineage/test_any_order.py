"""The graph depends only on which events there are, and agrees with a plain reading of them."""

import random

import pytest

from fcd_120.lineage.queries.details import node_details
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.nodes import search_nodes
from fcd_120.lineage.queries.runs import run_details
from fcd_120.lineage.queries.traces import trace
from tests.services.fcd120.lineage.telling import (
    Graph,
    dataset,
    design,
    new_database,
    on,
    run,
    schema,
    source,
)
from tests.support.quick import seeds

TABLES, DAYS = "abcde", (1, 2, 3, 4)
KINDS = ["START", "RUNNING", "COMPLETE", "FAIL", "ABORT", "OTHER"]


def some_events(chance, *, with_facets):
    def table(name):
        other, column = chance.choice(TABLES), chance.choice("xy")
        facets = {
            "schema": schema(column),
            "columnLineage": {"fields": {"x": {"inputFields": [source(f"{other}.{column}")]}}},
            "symlinks": {"identifiers": [dataset(other.upper())]},
            "fcd_concepts": {"fields": {column: {"concept": other}}},
            "outputStatistics": {"rowCount": chance.randrange(3)},
            "lifecycleStateChange": {"lifecycleStateChange": chance.choice(["DROP", "CREATE"])},
            "dataQualityAssertions": {"assertions": [{"success": chance.random() < 0.5}]},
        }
        return dataset(name, **dict(chance.sample(list(facets.items()), 2 if with_facets else 0)))

    def event():
        ends = [list(map(table, chance.sample(TABLES, chance.randrange(3)))) for _ in "io"]
        job, day = chance.choice("jk"), chance.choice(DAYS)
        if with_facets and chance.random() < 0.2:
            return design(job, *ends, day)
        own = {"step": {"n": chance.randrange(3)}}
        return run(job, *ends, day, chance.choice(KINDS), f"{job}{chance.randrange(3)}", **own)

    return [event() for _ in range(14)]


def all_that_can_be_asked(graph, run_ids):
    nodes = graph.ask(search_nodes).items + graph.ask(search_nodes, kind="column").items
    answers = [nodes, [graph.ask(run_details, each) for each in sorted(run_ids)]]
    answers += [graph.ask(node_details, each.id) for each in nodes if each.kind != "column"]
    for day in DAYS:
        when = When.of(on(day))
        answers += [graph.ask(trace, each.id, "up", when) for each in nodes[day::2]]
        answers += [graph.edges(day)]
    return answers


@pytest.mark.parametrize("seed", seeds(6))
@pytest.mark.slow
def test_any_order_and_repetition_gives_the_same_graph_and_runs(two_databases, seed):
    chance = random.Random(seed)
    events = some_events(chance, with_facets=True)
    run_ids = {each["run"]["runId"] for each in events if "run" in each}
    orderly, shuffled = (Graph(each, f"seed{seed}") for each in two_databases)
    orderly.tell(*sorted(events, key=lambda each: each["eventTime"]))
    mixed = chance.sample(events * 2, len(events) * 2)
    while mixed:
        size = chance.choice([1, 1, 4])
        shuffled.tell(*mixed[:size])
        del mixed[:size]
    assert all_that_can_be_asked(shuffled, run_ids) == all_that_can_be_asked(orderly, run_ids)


def plainly(events, day):
    """Each job makes a table from the inputs of the runs that were the last to begin on it."""
    runs, began = {}, {}
    for event in sorted(events, key=lambda each: each["eventTime"]):
        if event["eventTime"][:10] <= on(day):
            key = event["job"]["name"], event["run"]["runId"]
            inputs, outputs = runs.setdefault(key, (set(), set()))
            inputs.update(each["name"] for each in event["inputs"])
            outputs.update(each["name"] for each in event["outputs"])
            for target in outputs if inputs else ():
                began.setdefault((key[0], target), {}).setdefault(key, event["eventTime"])
    return {
        (each, job, target)
        for (job, target), times in began.items()
        for key, time in times.items()
        if time == max(times.values())
        for each in runs[key][0]
    }


@pytest.mark.parametrize("seed", seeds(15))
def test_the_graph_of_a_day_is_what_the_events_until_then_say(graph, seed):
    events = some_events(random.Random(seed), with_facets=False)
    for start in range(0, len(events), 2):
        graph.tell(*events[start : start + 2])
    for day in DAYS:
        assert graph.edges(day) == plainly(events, day)


@pytest.fixture(scope="module")
def two_databases(database, tmp_path_factory):
    with new_database(f"sqlite:///{tmp_path_factory.mktemp('other') / 'test.db'}") as other:
        yield database, other
