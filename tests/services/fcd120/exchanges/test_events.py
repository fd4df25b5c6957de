"""What an exchange's events say, to whom, and how they join the graph."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcd.scoring.sensitive import MASK
from fcd_120.exchanges import to_graph
from fcd_120.exchanges.names import dataset_at
from fcd_120.lineage.log import whole_log
from fcd_manager.results.service import fail
from tests.services.fcd120.exchanges.backends import ends
from tests.services.fcd120.exchanges.suppliers import RULES, read_from, run_event, viewer_of
from tests.services.fcd120.exchanges.validity import assert_valid

VALUES = ("S100", "Acme", "Bolt", "Deutschland", "DE811", "geheim")


@pytest.mark.slow
def test_an_exchange_is_a_run_with_its_stages_its_columns_and_its_quality(suppliers):
    message = suppliers.open().send()
    events = suppliers.logged()
    assert_valid(events)
    assert events == suppliers.do("lineage", "events", message).json
    assert not any(value in json.dumps(events) for value in VALUES)

    start, *stages, end = events
    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert end["run"]["runId"].replace("-", "") == message
    names = ["encode", "completeness", "accuracy", "decode", "stamp"]
    assert [each["job"]["name"] for each in stages] == [f"suppliers.{n}" for n in names] * 2
    assert {e["run"]["facets"]["parent"]["run"]["runId"] for e in stages} == {end["run"]["runId"]}

    (sent,), (delivered, quarantined) = end["inputs"], end["outputs"]
    metrics = sent["inputFacets"]["dataQualityMetrics"]
    assert (metrics["rowCount"], metrics["columnMetrics"]["Firma"]["nullCount"]) == (3, 1)
    assertions = sent["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert [(a["name"], a.get("column"), a["success"], a["actual"]) for a in assertions] == [
        ("Firma.required", "Firma", False, "1"),
        ("UStId.pattern", "UStId", False, "1"),
        ("Nummer.required", "Nummer", True, "0"),
        ("Nummer.unique", "Nummer", True, "0"),
        ("record.formula", None, True, "0"),
    ]
    assert delivered["outputFacets"]["outputStatistics"]["rowCount"] == 3
    assert delivered["facets"]["dataQualityAssertions"]["assertions"][0]["actual"] == "2"
    assert "outputFacets" not in quarantined
    facets = delivered["facets"]
    assert facets["fcd_concepts"]["fields"]["vat"] == {"concept": "S#VAT"}
    assert [tag["field"] for tag in facets["tags"]["tags"] if tag["key"] == "sensitive"] == ["vat"]
    assert {
        name: [(each["field"], each["transformations"][0]["subtype"]) for each in f["inputFields"]]
        for name, f in facets["columnLineage"]["fields"].items()
    } == {
        "id": [("Nummer", "IDENTITY")],
        "name": [("Firma", "IDENTITY")],
        "country": [("Land", "TRANSFORMATION")],
        "vat": [("UStId", "IDENTITY")],
        "Etikett": [("Firma", "TRANSFORMATION"), ("Land", "TRANSFORMATION")],
    }


@pytest.mark.slow
def test_failures_rejections_and_releases_are_runs_too(suppliers):
    suppliers.open("--withhold", rules={**RULES, "dataset": {"min_records": 2}})
    fail(suppliers.manager.logs, suppliers.accept(), "fcd110: it cannot take 'geheim'")
    suppliers.send("Nummer,Firma\nS7,Solo\n")
    suppliers.send()
    suppliers.do(
        "case", "fix", "S1002", "--feed", "suppliers", "--set", "Firma=Neu", "--reason", "x"
    )
    suppliers.settle()
    assert_valid(events := suppliers.logged())
    assert "geheim" not in json.dumps(events)

    failed, rejected, _, release = ends(events)
    assert (failed["eventType"], failed["outputs"]) == ("FAIL", [])
    limit = rejected["inputs"][0]["inputFacets"]["dataQualityAssertions"]["assertions"][-1]
    assert (limit["name"], limit["success"]) == ("dataset.min_records", False)
    way = [each["name"] for each in (*release["inputs"], release["job"], *release["outputs"])]
    assert way == ["suppliers.quarantined", "suppliers.release", "suppliers.delivered"]


@pytest.mark.slow
def test_another_organization_learns_only_of_what_it_gets_and_in_its_own_terms(suppliers):
    suppliers.open("--withhold", receiver="partner").send(**read_from("/srv/erp/suppliers.csv"))
    ours, theirs = suppliers.logged(), suppliers.logged("partner")
    assert_valid(theirs)

    (end,) = ends(theirs)
    assert [each["name"] for each in end["outputs"]] == ["suppliers.delivered"]
    assert end["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 1
    for unknown in (
        "quarantined",
        "inputFacets",
        '"success": false',
        '"records"',
        "/srv",
        "Firma",
        *VALUES,
    ):
        assert unknown not in json.dumps(theirs)
    assert "country" not in json.dumps(ours)
    assert suppliers.traced("suppliers.delivered", "up", "name", viewer_of("partner")) == {
        "suppliers.sent.name"
    }


def test_the_graph_runs_from_the_job_before_to_the_job_after(suppliers):
    file = ("file", "/srv/erp/suppliers.csv")
    suppliers.tell(
        run_event("extract", reads=("db", "raw"), writes=file),
        run_event("load", reads=("fcd", "suppliers.delivered"), writes=("db", "mart")),
    )
    suppliers.open().send(**read_from("file:///srv/erp/suppliers.csv"))
    assert suppliers.traced("mart", "up") == {"suppliers.delivered", file[1], "raw"}
    assert suppliers.traced("suppliers.delivered", "up", "Etikett") == {
        f"{file[1]}.Firma",
        f"{file[1]}.Land",
    }


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("/data/a b.csv", ("file", "/data/a b.csv")),
        ("file:///data/a%20b.csv", ("file", "/data/a b.csv")),
        ("file://nas/share/a.csv", ("file://nas", "/share/a.csv")),
        ("hdfs://nn/in/a", ("hdfs://nn:8020", "/in/a")),
        ("s3a://key:secret@bucket/in/a.csv", ("s3://bucket", "in/a.csv")),
        ("postgresql://ann:pw@db/erp#sales.v", ("postgres://db:5432", "erp.sales.v")),
        ("mysql://db:3307/erp#v", ("mysql://db:3307", "erp.v")),
        *((text, None) for text in ("a.csv", "SAP/R3", "hdfs://nn:x/a", "s3://b", "/a\0")),
    ],
)
def test_sources_are_named_by_the_conventions(location, expected):
    assert dataset_at(location) == expected


@given(
    st.sampled_from(["/", "file:", "hdfs://", "s3://", "sqlite://", "mysql://", "postgresql+x://"]),
    st.lists(st.sampled_from([*"/:@#?[]=&.a1 ", "%00", "%ff", "port", "host", "\ud800"])).map(
        "".join
    ),
)
@pytest.mark.slow
def test_no_provenance_can_stop_the_queue(start, rest):
    assert "".join(dataset_at(start + rest) or ()).isprintable()


@pytest.mark.slow
def test_a_published_file_or_view_is_the_input(suppliers, tmp_path):
    suppliers.open()
    with closing(sqlite3.connect(tmp_path / "erp.db")) as erp:
        erp.execute("CREATE VIEW firms AS SELECT 'S1' AS Nummer, 'Acme' AS Firma")
    file = suppliers.fcd.write("in.csv", "Nummer\nS1\n")
    for what in ([file], ["sqlite:///erp.db", "--table", "firms"]):
        suppliers.do("publish", *what, "--as", "erp", "--to", "shop")
    suppliers.settle()
    assert_valid(events := suppliers.logged())
    assert [(end["inputs"][0]["namespace"], end["inputs"][0]["name"]) for end in ends(events)] == [
        ("file", str(tmp_path / "in.csv")),
        (f"sqlite://{tmp_path / 'erp.db'}", "firms"),
    ]


@pytest.mark.slow
def test_in_a_burst_the_newest_enters_at_once_and_the_others_follow(suppliers):
    suppliers.open()
    messages = [suppliers.accept() for _ in range(12)]
    suppliers.settle()
    assert to_graph.enter(suppliers.manager.database, 0) == 12
    with suppliers.manager.database.read() as session:
        (newest,) = ends(each.event for each in whole_log(session))
    assert newest["run"]["facets"]["fcd_exchange"]["message"] == messages[-1]
    told = [end["run"]["facets"]["fcd_exchange"]["message"] for end in ends(suppliers.logged())]
    assert sorted(told) == messages


@pytest.mark.slow
def test_erasure_owns_up_to_a_file_that_was_named_after_the_record(suppliers):
    suppliers.open().send(**read_from("/in/S1001.csv"))
    erased = suppliers.do("erase", "S1001", "--feed", "suppliers", "--yes", "--json").json
    assert any("the lineage log" in place for place in erased["remains"])
    (exchange,) = suppliers.do("lineage", "exchanges", "--json").json
    assert exchange["sources"] == [{"namespace": "file", "name": f"/in/{MASK}.csv"}]
