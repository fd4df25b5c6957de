"""`FCD_KEEP_LINEAGE`: the old runs of other systems leave the log and the graph."""

import json

import pytest

from fcd_120.exchanges.tables import Backend
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from tests.services.fcd120.lineage.telling import about, dataset, run
from tests.support.clocks import Clock


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def store(request, monkeypatch):
    if request.param != "sqlite":
        monkeypatch.setenv("FCD_DATABASE", request.getfixturevalue(request.param).new_database())


def tell(fcd, *events):
    assert fcd("lineage", "import", fcd.write("events.json", json.dumps(events))).status == 0


def logged(fcd):
    events = map(json.loads, fcd("lineage", "export").stdout.splitlines())
    return [each["run"]["runId"] if "run" in each else "no run" for each in events]


def test_old_runs_go_but_each_jobs_last_completed_one_stays(fcd, store, monkeypatch, tmp_path):
    clock = Clock(tmp_path, monkeypatch)
    tell(
        fcd,
        run("load", "retired", "b", 1, "START", "old"),
        run("load", "retired", "b", 1, id="old"),
        run("load", "a", "b", 2, "START", "long"),
        run("load", "a", "b", 3, id="last"),
        run("load", "", "", 4, "FAIL", "failed"),
        run("once", "b", "c", 1, id="only"),
        about(dataset("described")),
    )
    clock.advance(days=31)
    tell(fcd, run("load", "a", "b", 5, "RUNNING", "long"))
    everything = logged(fcd)
    assert fcd("expire").status == 0
    assert logged(fcd) == everything
    assert "retired" in fcd("lineage", "search", "retired").stdout

    monkeypatch.setenv("FCD_KEEP_LINEAGE", "30d")
    assert "1 run of other systems left lineage" in fcd("expire").stdout
    assert logged(fcd) == ["long", "last", "failed", "only", "no run", "long"]
    assert "retired" not in fcd("lineage", "search", "retired").stdout
    assert "described" in fcd("lineage", "search", "described").stdout


def test_a_run_stays_until_it_is_forwarded(fcd, monkeypatch, tmp_path):
    clock = Clock(tmp_path, monkeypatch)
    tell(fcd, *(run("load", "a", "b", day, id=f"r{day}") for day in (1, 2, 3)))
    with open_database(Settings()) as database, database.write() as session:
        session.add(Backend(name="slow", exchange=0, position=1))
    clock.advance(days=31)
    monkeypatch.setenv("FCD_KEEP_LINEAGE", "30d")
    monkeypatch.setenv("FCD_LINEAGE_FORWARD", "true")
    assert fcd("expire").status == 0
    assert logged(fcd) == ["r2", "r3"]
