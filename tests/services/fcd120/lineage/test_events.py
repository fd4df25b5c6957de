"""What is accepted and refused, and what runs and facets add up to."""

import random

import pytest

from fcd_120.lineage.accepting import record_events, record_events_in
from fcd_120.lineage.log import read_log
from fcd_120.lineage.queries.runs import child_runs, list_runs, run_details
from tests.services.fcd120.lineage.telling import about, dataset, derived, run, schema, source


def changed(**parts):
    return {**run("j", "a", "b"), **parts}


def nested(depth):
    return {"x": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        ("text", "an event is a JSON object"),
        ({"name": "x"}, "no 'run', 'job' or 'dataset'"),
        (changed(eventTime=None), "eventTime is missing"),
        (changed(eventTime="yesterday"), "eventTime is 'yesterday'"),
        (changed(eventTime="0001-01-01T00:00:00+05:00"), "eventTime is '0001"),
        (changed(eventType="DONE"), "eventType is 'DONE'"),
        (changed(job=None), "job is missing"),
        (changed(run={}), "run.runId is missing"),
        (changed(inputs={}), "inputs is not an array"),
        (changed(outputs=[dataset("a"), {"name": "b"}]), "outputs[1].namespace is missing"),
        (changed(inputs=[dataset(7)]), "inputs[0].name is '7', and not a text"),
        (changed(inputs=[dataset("a\0")]), "NUL"),
        (changed(inputs=[dataset("a" * 4001)]), "more than 4,000 characters"),
        (changed(producer="\ud800"), "surrogate"),
        (changed(producer=nested(300)), "nested too deep"),
        (changed(inputs=[dataset("a")] * 501, outputs=[dataset("b")] * 500), "250,000 edges"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_an_unusable_event_is_refused_alone(graph, event, reason):
    good = run("j", "x", "y")
    outcomes = record_events(graph.database, graph.organization, [good, event, good])
    assert [each.status for each in outcomes] == ["stored", "refused", "duplicate"]
    assert reason in outcomes[1].reason


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-01T12:00:00",
        "2027-01-01 13:00:00+01:00",
        "2027-01-01t12:00:00.000000001z",
        "2027-01-01T13:00+01:00[Europe/Paris]",
    ],
)
def test_producers_liberties_are_accepted(graph, time):
    odd = {"namespace": "", "name": "b", "facets": None, "outputFacets": {"x": {"n": float("nan")}}}
    graph.tell(changed(eventTime=time, eventType="complete", inputs=None, outputs=[odd]))
    (told,) = graph.details("b").runs
    assert (told.state, told.ended_at.isoformat()) == ("completed", "2027-01-01T12:00:00+00:00")


_KEYS = """fields inputFields inputs dataset name namespace field transformations type subtype
description identifiers assertions success severity rowCount columnMetrics concept entries run
runId previousIdentifier lifecycleStateChange _deleted"""
_FACETS = """schema columnLineage lineage symlinks fcd_concepts dataQualityAssertions parent
dataQualityMetrics outputStatistics lifecycleStateChange documentation errorMessage"""
_PLAIN = [None, True, False, -1, 10**30, 1.5, "", "x", "x", "x", "\0", "²", "DROP", "DATASET"]


def anything(chance, depth):
    kind = chance.randrange(3) if depth else 0
    if kind == 1:
        return [anything(chance, depth - 1) for _ in range(2)]
    if kind == 2:
        return {key: anything(chance, depth - 1) for key in chance.sample(_KEYS.split(), 9)}
    return chance.choice(_PLAIN)


@pytest.mark.parametrize("seed", range(12))
def test_a_malformed_facet_is_kept_and_harms_nothing(graph, seed):
    chance = random.Random(seed)
    facet = {key: anything(chance, 3) for key in _KEYS.split()}
    facets = dict.fromkeys(_FACETS.split(), facet)
    event = run("j", "a", [dataset("b", **facets), "c"], id="r", **facets)
    event["job"]["facets"] = facets
    graph.tell(event)
    assert graph.reach("c", "up") == "a"
    kept = None if facet["_deleted"] is True else facet
    assert graph.details("b").facets.get("schema") == kept
    assert graph.ask(run_details, "r").facets.get("parent") == kept


@pytest.mark.parametrize(
    ("kinds", "state"),
    [
        ("OTHER", "unknown"),
        ("START OTHER", "running"),
        ("COMPLETE", "completed"),
        ("START COMPLETE RUNNING START", "completed"),
        ("START FAIL OTHER", "failed"),
        ("FAIL ABORT", "aborted"),
    ],
)
def test_an_end_is_final(graph, kinds, state):
    events = [run("j", day=day, kind=kind, id="r") for day, kind in enumerate(kinds.split(), 1)]
    for event in reversed(events):
        graph.tell(event)
    assert graph.ask(run_details, "r").state == graph.details("j").state == state


def test_a_runs_facets_add_up_and_the_later_one_wins(graph):
    def output(rows, **facets):
        return {**dataset("t", **facets), "outputFacets": {"outputStatistics": {"rowCount": rows}}}

    error = {"message": "disk full"}
    graph.tell(run("j", "", [output(9)], 3, "FAIL", "r", errorMessage=error, step={"n": 2}))
    graph.tell(run("j", "a", [output(20, schema=schema("x"))], 2, "START", "r", step={}, own={}))
    graph.tell(run("part", id="child", parent={"run": {"runId": "r"}}), run("j", day=4))
    told = graph.ask(run_details, "r")
    assert told.facets == {"errorMessage": error, "own": {}, "step": {"n": 2}}
    assert (told.error, told.rows, told.started_at.day, told.ended_at.day) == ("disk full", 9, 2, 3)
    assert list(told.outputs[0].facets) == ["outputStatistics", "schema"]
    assert [each.name for each in graph.ask(child_runs, "r").items] == ["part"]
    assert [each.state for each in graph.ask(list_runs, told.job).items] == ["completed", "failed"]
    assert [graph.details("j", day).state for day in (1, 2, 3)] == [None, "running", "failed"]
    assert [each.run_id for each in graph.details("t").runs] == ["r"]


def test_a_data_set_shows_its_latest_schema_and_the_quality_of_each_day(graph):
    def checked(day, *successes, severity="error"):
        assertions = [
            {"assertion": "not_null", "column": "id", "success": each, "severity": severity}
            for each in successes
        ]
        metrics = {"rowCount": day, "columnMetrics": {"id": {"nullCount": 3}}}
        told = {"dataQualityAssertions": {"assertions": assertions}, "dataQualityMetrics": metrics}
        return run("test", [{**dataset("t"), "inputFacets": told}], day=day)

    latest = {"fields": [{"name": "id"}, {"name": "address", **schema("city")}]}
    graph.tell(about(dataset("t", schema=latest, documentation={"_deleted": True}), 2))
    graph.tell(about(dataset("t", schema=schema("old"), documentation={"description": "gone"})))
    graph.tell(checked(4, False, severity="warn"), checked(2, True), checked(3, True, False))
    details = graph.details("t")
    assert [(each.name, each.is_in_schema) for each in details.columns] == [
        ("id", True),
        ("address", True),
        ("address.city", True),
        ("old", False),
    ]
    assert (details.description, graph.details("t", 1).quality) == (None, None)
    qualities = [graph.details("t", day).quality for day in (2, 3, 4)]
    assert [(q.status, q.rows) for q in qualities] == [("passed", 2), ("failed", 3), ("warned", 4)]
    assert graph.details("t:id").metrics == {"nullCount": 3}


def test_events_share_the_fate_of_the_callers_transaction(graph):
    event = run("j", "a", [derived("b", x=[source("a.x")])])

    def record_and_fail():
        with graph.database.write() as session:
            record_events_in(session, graph.organization, [event])
            raise InterruptedError

    with pytest.raises(InterruptedError):
        record_and_fail()
    with graph.database.write() as session:
        assert record_events_in(session, graph.organization, [event])[0].status == "stored"
        assert [each.event for each in read_log(session, 0, 9, graph.organization)] == [event]
