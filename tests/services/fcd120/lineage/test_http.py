"""A running server, with OpenLineage's own client as the producer."""

import gzip
import json
import uuid

import pytest
from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import schema_dataset
from openlineage.client.transport.http import HttpConfig, HttpTransport

from tests.services.fcd120.lineage.telling import run
from tests.support.server import Server

NOON = "2027-01-01T12:00:00Z"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("http"), max_body_bytes=100_000) as running:
        yield running


@pytest.fixture(scope="module")
def producer(server):
    return server.app()


@pytest.fixture(scope="module")
def steward(server):
    return server.app("--steward").http


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.slow
def test_the_official_client_posts_each_kind_of_event(server, producer, steward, compression):
    auth = {"type": "api_key", "apiKey": producer.token}
    config = HttpConfig.from_dict({"url": server.url, "auth": auth, "compression": compression})
    client = OpenLineageClient(transport=HttpTransport(config))
    space, job_run = f"packed-{compression}", event_v2.Run(str(uuid.uuid4()))
    a, b = (event_v2.InputDataset(space, name) for name in "ab")
    copied = columns.Fields([columns.InputField(space, "a", "id")])
    facets = {"columnLineage": columns.ColumnLineageDatasetFacet({"id": copied})}
    ends = {"inputs": [a], "outputs": [event_v2.OutputDataset(space, "b", facets)]}
    of_run = {"eventTime": NOON, "run": job_run, "job": event_v2.Job(space, "copy")}
    client.emit(event_v2.RunEvent(eventType=event_v2.RunState.COMPLETE, **of_run))
    client.emit(event_v2.RunEvent(eventType=event_v2.RunState.START, **of_run, **ends))
    view = {"inputs": [b], "outputs": [event_v2.OutputDataset(space, "c")]}
    client.emit(event_v2.JobEvent(eventTime=NOON, job=event_v2.Job(space, "view"), **view))
    fields = schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("id")])
    described = event_v2.StaticDataset(space, "c", facets={"schema": fields})
    client.emit(event_v2.DatasetEvent(eventTime=NOON, dataset=described))
    client.close()

    def get(path, **parameters):
        return steward.get(f"/lineage{path}", params=parameters).raise_for_status().json()

    nodes = {e["name"]: f"/nodes/{e['id']}" for e in get("/nodes", namespace=space)["items"]}
    traced = get(f"{nodes['c']}/trace", direction="up")
    assert [each["name"] for each in traced["datasets"]] == ["b", "a"]
    assert get(f"{nodes['c']}/trace", direction="up", at="2026-12-31")["datasets"] == []
    assert [each["name"] for each in get(nodes["c"])["columns"]] == ["id"]
    assert len(get(f"{nodes['b']}/column-edges")["items"]) == 1
    assert get(f"{nodes['b']}/neighbours", direction="up")["items"][0]["name"] == "copy"
    assert get(f"{nodes['copy']}/runs")["items"][0]["run_id"] == job_run.runId
    assert get(f"/runs/{job_run.runId}")["state"] == "completed"
    assert {"name": space, "datasets": 3, "jobs": 2} in get("/namespaces")["items"]


def test_a_batch_refuses_event_by_event(server, producer, steward):
    good, url = run("batch", "x", "y"), f"{server.url}/api/v1/lineage/batch"
    reply = producer.http.post(url, json=[good, {**good, "eventTime": None}, good])
    assert reply.json() == {
        "status": "partial_success",
        "summary": {
            "received": 3,
            "successful": 2,
            "failed": 1,
            "retriable": 0,
            "non_retriable": 1,
        },
        "failed_events": [{"index": 1, "reason": "eventTime is missing", "retriable": False}],
    }
    assert producer.http.post(url, json=[]).json()["status"] == "success"
    assert [each["event"] for each in steward.get("/lineage/events").json()["items"]].count(
        good
    ) == 1


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("", b"{", 422, "line 1, column 2: not valid JSON"),
        ("", b"", 422, "not valid JSON"),
        ("", b'"\xff"', 422, "UTF-8"),
        ("", b"[" * 50_000, 422, "too deep"),
        ("", b"[]", 422, "/api/v1/lineage/batch"),
        ("", json.dumps({"job": {}}).encode(), 422, "eventTime is missing"),
        ("/batch", b"{}", 422, "an array"),
        ("/batch", gzip.compress(b"[]" * 99)[:-9], 422, "damaged or cut off"),
        ("/batch", gzip.compress(b" " * 100_000 + b"[]"), 413, "max_body_bytes"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_an_unusable_body_is_refused_with_its_cause(server, producer, path, body, status, cause):
    reply = producer.http.post(f"{server.url}/api/v1/lineage{path}", content=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_a_body_in_an_unknown_encoding_is_refused(server, producer):
    url, headers = f"{server.url}/api/v1/lineage", {"content-encoding": "br"}
    reply = producer.http.post(url, json=run("packed"), headers=headers)
    assert (reply.status_code, "use gzip or none" in reply.json()["detail"]) == (422, True)
