"""What lies upstream and downstream, now and in the past."""

import pytest

from fcd.errors import FcdError, NotFoundError
from fcd_120.lineage.queries.details import column_edges
from fcd_120.lineage.queries.neighbours import neighbours
from fcd_120.lineage.queries.nodes import find_node, search_nodes
from fcd_runtime.storage.pages import Paging
from tests.services.fcd120.lineage.telling import (
    about,
    dataset,
    derived,
    design,
    dropped,
    run,
    source,
)


def test_a_trace_goes_to_any_depth_and_round_a_cycle(graph):
    graph.tell(run("j1", "a", "b"), run("j2", "b x", "c"), run("j3", "c", "a d"), run("j4", "d"))
    found = graph.trace("a", "down")
    assert [(each.name, each.depth) for each in found.datasets] == [("b", 1), ("c", 2), ("d", 3)]
    assert [each.name for each in found.jobs] == ["j1", "j2", "j3", "j4"]
    assert len(found.edges) == 8
    assert graph.reach("a", "up") == "b c x"
    assert graph.reach("a", "down", depth=2) == "b c"
    assert (graph.reach("j2", "up", depth=1), graph.reach("j2", "down", depth=1)) == ("b x", "c")


def test_the_limit_on_nodes_is_kept_and_told(graph):
    graph.tell(run("j", "a", "b c d"))
    cut, whole = (graph.trace("a", "down", limit=limit) for limit in (3, 4))
    assert (len(cut.datasets), len(cut.edges), cut.is_complete) == (2, 3, False)
    assert (len(whole.datasets), whole.is_complete) == (3, True)


def test_a_later_run_replaces_the_inputs_of_what_it_writes(graph):
    graph.tell(run("j", "old", "t", day=2), run("j", "new", "t", day=4))
    assert [graph.reach("t", "up", at=day) for day in (1, 2, 3, 4)] == ["", "old", "old", "new"]
    assert (graph.reach("t", "up"), graph.reach("old", "down")) == ("new", "")
    assert [graph.reach("t", "up", since=day) for day in (4, 5)] == ["new old", "new"]
    with pytest.raises(FcdError, match="later than"):
        graph.reach("t", "up", at=1, since=2)


def test_one_job_that_loads_many_tables_keeps_them_apart(graph):
    graph.tell(run("load", "a", "b", day=1), run("load", "c", "d", day=2))
    assert [graph.reach(name, "up") for name in ("b", "d", "load")] == ["a", "c", "a c"]
    assert graph.edges() == {("a", "load", "b"), ("c", "load", "d")}


def test_a_run_that_names_only_a_part_denies_nothing(graph):
    graph.tell(run("j", "a", "t"), run("j", "", "t", 2, "FAIL"), run("j", day=3, kind="START"))
    assert graph.reach("t", "up") == "a"


def test_the_events_of_a_run_add_up(graph):
    graph.tell(run("j", "a", "", 1, "START", "r"), run("j", "b", "t", 2, "RUNNING", "r"))
    graph.tell(run("j", "c", "", 3, id="r"))
    assert [graph.reach("t", "up", at=day) for day in (1, 2, 3)] == ["", "a b", "a b c"]
    graph.tell(run("j", "z", "t", 4))
    assert graph.trace("a", "down").jobs == []


def test_a_job_event_replaces_the_whole_design(graph):
    first = derived("v", x=[source("a.x")])
    graph.tell(design("view", "a", [first, "w"], 1), design("view", "b", "v", 2))
    graph.tell(design("view", day=3, documentation={"description": "only words"}))
    assert [graph.reach(name, "up") for name in ("v", "w", "v:x")] == ["b", "", ""]
    assert [graph.reach(name, "up", at=1) for name in ("v", "w", "v:x")] == ["a", "a", "a.x"]


def test_a_dropped_data_set_stays_while_something_made_from_it_does(graph):
    graph.tell(run("j1", "a", "staging scrap"), run("j2", "staging", "b"))
    graph.tell(run("tidy", "", [dropped("staging"), dropped("scrap")], 2))
    assert (graph.reach("b", "up"), graph.reach("a", "down")) == ("a staging", "b staging")
    assert graph.reach("a", "down", at=1) == "b scrap staging"
    graph.tell(run("j1", "a", "scrap", 3))
    assert [graph.details("scrap", day).is_dropped for day in (1, 2, 3)] == [False, True, False]


def test_a_renamed_data_set_comes_from_its_former_name(graph):
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": dataset("b")}
    graph.tell(run("j", "a", "b"), run("move", "", [dataset("c", lifecycleStateChange=change)]))
    assert graph.reach("c", "up") == "a b"


def test_a_symlink_joins_a_table_and_its_path(graph):
    def table(path, name):
        return dataset(path, "file", symlinks={"identifiers": [dataset(name)]})

    graph.tell(run("spark", [table("/a", "a")], [table("/b", "b")]))
    assert graph.reach("b", "up") == "/a"
    graph.tell(run("hive", "b", "report"))
    assert (graph.reach("a", "down"), graph.reach("report", "up")) == ("/b b report", "/a /b b")


def test_explicit_lineage_goes_before_the_product_of_inputs_and_outputs(graph):
    def entry(name, made_from):
        fields = {"x": {"inputs": [{**source(f"{made_from}.x"), "type": "DATASET"}]}}
        return {**dataset(name), "type": "DATASET", "fields": fields}

    entries = [entry("c", "a"), entry("d", "b")]
    graph.tell(design("j", "a b", "c d", lineage={"entries": entries}))
    assert [graph.reach(name, "up") for name in ("c", "d", "d:x")] == ["a", "b", "b.x"]


def test_columns_are_traced_with_their_expressions(graph):
    total = [source("a.n", "AGGREGATION", description="SUM(n)"), source("a.k", "JOIN", "INDIRECT")]
    summed = derived("b", total=total)
    summed["facets"]["columnLineage"]["dataset"] = [source("a.day", "FILTER", "INDIRECT")]
    graph.tell(run("sum", "a", [summed]), about(derived("c", t=[source("b.total")])))
    assert graph.reach("c:t", "up") == "a.day a.k a.n b.total"
    assert graph.reach("c:t", "up", direct_only=True) == "a.n b.total"
    assert (graph.reach("a:n", "down"), graph.reach("c", "up")) == ("b.total c.t", "a b")
    edges = graph.ask(column_edges, graph.id("b")).items
    assert [(each.kind, each.expression) for each in edges] == [
        ("direct", "SUM(n)"),
        ("identity", None),
        ("indirect", None),
        ("indirect", None),
    ]


def test_neighbours_come_in_pages_with_what_lies_beyond(graph):
    graph.tell(run("j1", "a", "b c"), run("j2", "a x", "d"), run("j3", "a"), run("j4", "b", "e"))
    start = graph.id("a")
    first = graph.ask(neighbours, start, "down", paging=Paging(limit=2))
    rest = graph.ask(neighbours, start, "down", paging=Paging(first.next))
    counts = {each.name: (each.upstream, each.downstream) for each in first.items + rest.items}
    assert counts == {"j1": (1, 2), "j2": (2, 1), "j3": (1, 0)}
    assert (first.node.downstream, len(first.edges), rest.next) == (3, 2, None)
    made = graph.ask(neighbours, graph.id("j1"), "down").items
    assert [(each.name, each.downstream) for each in made] == [("b", 1), ("c", 0)]


def test_nodes_are_found_by_words_and_by_name(graph):
    graph.tell(run("Orders", [dataset("Orders", "s3"), "100%", "1000"], "Orders"))

    def found(text, **options):
        return [(n.kind, n.namespace) for n in graph.ask(search_nodes, text, **options).items]

    assert found("ORD") == [("dataset", "db"), ("dataset", "s3"), ("job", "etl")]
    assert found("s3 ord") == found("", namespace="s3") == [("dataset", "s3")]
    assert len(found("0%")) == 1
    assert graph.ask(find_node, "Orders", kind="job").namespace == "etl"
    with pytest.raises(FcdError, match="several namespaces; name one of 'db', 's3'"):
        graph.ask(find_node, "Orders")
    with pytest.raises(NotFoundError, match="the nearest is 'Orders'"):
        graph.ask(find_node, "ordres", "db")
    with pytest.raises(NotFoundError, match="the nearest is 's3'"):
        graph.ask(find_node, "Orders", "s3a")
