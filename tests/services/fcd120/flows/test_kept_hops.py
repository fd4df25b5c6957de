"""A server reads only the jobs that have run, and still answers as if it had read all."""

import random
import uuid
from datetime import timedelta

import pytest

from fcd_120.flows.discovery import Discovery, hops
from fcd_120.flows.editing.systems import set_system
from fcd_120.flows.model import SystemSettings
from fcd_120.lineage.accepting import record_events
from fcd_app.migrations import bring_up_to_date
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import every


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    bring_up_to_date(database)
    yield database
    database.close()


def event(job, source, target, run=None, days_ago=0):
    return {
        "eventType": "COMPLETE",
        "eventTime": (now() - timedelta(days=days_ago)).isoformat(),
        "producer": "urn:test",
        "job": {"namespace": "airflow", "name": job},
        "inputs": [{"namespace": source, "name": "t"}],
        "outputs": [{"namespace": target, "name": "t"}],
    } | ({} if run is None else {"run": {"runId": str(uuid.UUID(int=run))}})


def seen(database):
    with database.read() as session:
        return list(every(Discovery(session, "o").page))


@pytest.mark.slow
def test_what_is_kept_follows_events_and_aliases(database, monkeypatch):
    asked, read = [], hops._read
    monkeypatch.setattr(hops, "_read", lambda *given: asked.append(given[-1]) or read(*given))

    def flows():
        return {(each.producer, each.consumer): each.jobs for each in seen(database)}

    record_events(database, "o", [event("one", "a", "b", 1), event("two", "b", "c", 2, 40)])
    assert flows() == flows() == {("a", "b"): ["one"]}
    record_events(database, "o", [event("two", "b", "c", 3)])
    record_events(database, "other", [event("theirs", "x", "y", 4)])
    assert flows() == {("a", "b"): ["one"], ("b", "c"): ["two"]}
    assert [jobs and len(jobs) for jobs in asked] == [None, 1]

    with database.write() as session:
        set_system(session, "o", "B", SystemSettings(type="database", aliases=["b"]))
    assert flows() == {("a", "B"): ["one"], ("B", "c"): ["two"]}
    view = {"fields": {"n": {"inputFields": [{"namespace": "c", "name": "t", "field": "n"}]}}}
    told = {"namespace": "d", "name": "v", "facets": {"columnLineage": view}}
    record_events(
        database, "o", [{"eventTime": now().isoformat(), "producer": "urn:test", "dataset": told}]
    )
    assert flows()["c", "d"] == []

    chance = random.Random(7)
    for _ in range(12):
        job, run = chance.choice(["one", "two", "three"]), chance.choice([None, 1, 2, 3, 4, 5])
        late = event(job, *chance.sample("abcd", 2), run, chance.choice([0, 5, 50]))
        record_events(database, "o", [late])
        followed = seen(database)
        hops._kept.clear()
        assert followed == seen(database)
