"""`fcd lineage`, as its user types it."""

import gzip
import json
from unittest.mock import Mock

import pytest

from fcd_120.lineage import rebuilding
from tests.services.fcd120.lineage.telling import dataset, derived, dropped, run, schema, source

EVENTS = [
    run("extract", "", [dataset("a", schema=schema("n"))], id="r1"),
    run("sum", "a", [derived("b", n=[source("a.n", "AGGREGATION", description="SUM(n)")])], 2),
    run("report", "B", "c", 3, "FAIL", "r3", errorMessage={"message": "disk full"}),
]
LINES = "".join(json.dumps(each) + "\n" for each in EVENTS)


def names(outcome):
    return [each["name"] for each in outcome.json["datasets"]]


def test_every_form_of_file_gives_the_same_events(fcd):
    forms = {
        "lines.json": LINES,
        "array.json": json.dumps(EVENTS, indent=2),
        "one-line.json": json.dumps(EVENTS),
        "array-of-lines.json": "[\n" + LINES.strip().replace("\n", ",\n") + "\n]",
        "objects.json": "".join(json.dumps(each, indent=1) for each in EVENTS),
        "packed.gz": gzip.compress(LINES.encode()),
        "windows.txt": f"\n{LINES}\n".replace("\n", "\r\n").encode("utf-16"),
        "marked.json": json.dumps(EVENTS).encode("utf-8-sig"),
    }
    outcome = fcd("lineage", "import", *(fcd.write(*each) for each in forms.items()), "--json")
    assert outcome.json == {"stored": 3, "duplicates": 21, "refused": [], "unreadable": []}
    assert list(map(json.loads, fcd("lineage", "export").stdout.splitlines())) == EVENTS

    damaged = fcd("lineage", "import", fcd.write("cut.json", '{"run": \n{}\n' + LINES))
    assert (damaged.status, damaged.stdout) == (1, "0 events stored, 3 known already, 2 refused\n")
    assert "cut.json, line 1: not valid JSON" in damaged.stderr
    assert "cut.json, line 2: this is no OpenLineage event" in damaged.stderr
    for content, cause in [
        ("", "is empty"),
        ("a,b\n", "line 1: not valid JSON"),
        ("[1]", "object"),
    ]:
        outcome = fcd("lineage", "import", fcd.write("bad.json", content))
        assert (outcome.status, cause in outcome.stderr) == (2, True)


@pytest.mark.slow
def test_a_stewards_work_from_import_to_restore(fcd, monkeypatch):
    def lineage(words):
        return fcd("lineage", *words.split())

    fcd("lineage", "import", fcd.write("events.jsonl", LINES))
    assert names(lineage("trace a --namespace db --down --json")) == ["b"]
    assert names(lineage("trace a --down --at 2027-01-01 --json")) == []
    assert "SUM(n)" in lineage("trace b --column n --up").stdout
    assert "b (db)" in lineage("stitch suggest").stdout
    stitch = lineage("stitch add b B --json").json["id"]
    assert "latest run failed" in lineage("trace a --down").stdout
    assert "error: disk full" in lineage("run r3").stdout
    assert [each["run_id"] for each in lineage("runs extract --json").json] == ["r1"]
    assert len(lineage("search --kind job --json").json) == 3
    concept = fcd("dictionary", "add", "erp", "Menge").stdout.strip()
    lineage("assign a n Menge --vocabulary erp")
    assert concept in lineage("show a").stdout
    lineage("assign a n --remove")
    assert concept not in lineage("show a").stdout
    lineage("assign a n Menge --vocabulary erp")
    assert [each["id"] for each in lineage("stitch list --json").json] == [stitch]
    assert lineage("run r3 --json").json["error"] == "disk full"
    assert "nothing lies upstream of" in lineage("trace extract --up").stdout
    for words, cause in [
        ("assign a n", "either a concept or --remove"),
        ("assign b n --remove", "no steward has given"),
        ("trace reprot --up", "the nearest is 'report'"),
        ("trace a --column m --up", "the nearest is 'n'"),
        ("trace a", "either --up or --down"),
        ("export --organization defualt", "the nearest is 'default'"),
        ("search --organization defualt", "the nearest is 'default'"),
    ]:
        outcome = lineage(words)
        assert (outcome.status, cause in outcome.stderr) == (2, True)

    with monkeypatch.context() as patch:
        patch.setattr(rebuilding, "project", Mock(side_effect=KeyboardInterrupt))
        assert lineage("rebuild").status != 0
    assert "not whole" in lineage("search").stderr
    assert lineage("rebuild --json").json == {"events": 3}
    assert fcd("backup", "all.zip").status == 0
    monkeypatch.setenv("FCD_HOME", "restored")
    assert fcd("restore", "all.zip").status == 0
    traced = lineage("trace a --down --json")
    assert (names(traced), traced.stderr) == (["B", "b", "c"], "")
    assert [each["column"] for each in lineage(f"concept {concept} --json").json] == ["n"]
    lineage(f"stitch remove {stitch}")
    assert names(lineage("trace a --down --json")) == ["b"]


def test_the_operator_is_told_whose_events_and_names_these_are(fcd):
    fcd("lineage", "import", fcd.write("a.jsonl", LINES), "--organization", "acme")
    exported = fcd("lineage", "export")
    assert (exported.stdout, "--organization gives 'acme'" in exported.stderr) == ("", True)
    fcd("lineage", "import", fcd.write("b.json", json.dumps(run("drop", "", [dropped("c")]))))
    lines = fcd("lineage", "search", "c", "--kind", "dataset").stdout.splitlines()
    assert sorted(map(str.split, lines[1:])) == [
        ["acme", "dataset", "db", "c"],
        ["default", "dataset", "db", "c", "yes"],
    ]


def test_a_data_set_shows_its_own_rows_and_which_columns_only_decide(fcd):
    made = derived("b", n=[source("a.k", "GROUP_BY", "INDIRECT", description="k")])
    outputs = [
        {**each, "outputFacets": {"outputStatistics": {"rowCount": rows}}}
        for each, rows in ((made, 5), (dataset("c"), 7))
    ]
    fcd("lineage", "import", fcd.write("a.json", json.dumps(run("split", "a", outputs))))
    shown = {name: fcd("lineage", "show", name, "--json").json for name in ("b", "c", "split")}
    assert [each["runs"][0]["rows"] for each in shown.values()] == [5, 7, 12]
    assert fcd("lineage", "trace", "b", "--column", "n", "--up").stdout.endswith("group_by: k\n")


def test_a_data_set_shows_its_description_and_the_assertions_that_failed(fcd):
    assertions = [
        {"assertion": "not_null", "column": "n", "success": False},
        {"assertion": "unique", "success": True},
    ]
    checked = dataset("a", documentation={"description": "All orders"})
    checked["inputFacets"] = {
        "dataQualityAssertions": {"assertions": assertions},
        "dataQualityMetrics": {"rowCount": 12},
    }
    fcd("lineage", "import", fcd.write("a.json", json.dumps(run("test", [checked]))))
    shown = fcd("lineage", "show", "a").stdout
    expected = {"All orders", "1 of 2 assertions failed", "12 rows", "failed: not_null on n"}
    assert expected <= set(map(str.strip, shown.splitlines()))
    assert "failed: unique" not in shown
