"""Payloads expire before evidence, and nothing expires that someone still waits for."""

import os

import pytest

from fcd.errors import ConflictError, NotFoundError
from fcd_app import lineage
from fcd_app.migrations import bring_up_to_date
from fcd_manager.retention.references import sweep
from fcd_runtime.storage.database import Database

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer", "unique": True}]}


def large(first):
    return "\n".join(
        ["id,n,filling", f"A,{first},", *(f"S{n},{n},{'.' * 99}" for n in range(5000))]
    )


def blobs(wall, folder):
    return sorted(
        path for path in (wall.fcd.folder / "home/blobs" / folder).rglob("*") if path.is_file()
    )


def expire(wall):
    (done,) = wall.fcd("expire", "--json").json
    return done["payloads"], done["payloads_held"], done["revisions"]


@pytest.mark.slow
def test_history_outlives_its_payloads(wall, clock):
    wall.add_feed(RULES, "--keep-payloads", "7d")
    delivered = wall.publish(large("1"))
    unread = wall.accept("id,n\nB,x\n")
    wall.run()
    assert expire(wall) == (0, 0, 0)
    clock.advance(days=8)
    assert (expire(wall), blobs(wall, "messages")) == ((1, 1, 0), [])
    with pytest.raises(ConflictError, match="have expired"):
        wall.result(delivered)
    assert [result.id for result in wall.delivered()] == [unread.id]
    assert wall.explain("S7", "n").values[0].origin.message_id == delivered.id
    assert wall.case("fix", "A", "--set", "n=2").json["released"] == 0  # S2 has it
    assert wall.case("fix", "A", "--set", "n=-1", "--revision", "2").json["released"] == 1


@pytest.mark.slow
def test_without_a_key_an_open_case_keeps_its_batch(wall, clock):
    wall.add_feed({"rules": RULES["rules"]}, "--keep-payloads", "1d")
    wall.publish("n\n1\nx\n")
    clock.advance(days=2)
    assert expire(wall) == (0, 1, 0)
    wall.case("discard", "--all", "--reason", "old")
    assert expire(wall) == (1, 0, 0)


@pytest.mark.slow
def test_old_history_goes_and_the_present_stays(wall_on_each_database, clock):
    wall = wall_on_each_database
    assert (
        "payloads expire before"
        in wall.fcd(
            "feed", "add", "g", "--from", "app", "--to", "crm", "--keep-history", "1d"
        ).stderr
    )
    wall.add_feed(RULES, "--snapshot", "--keep-payloads", "1d", "--keep-history", "1y")
    wall.publish(large("x") + "\nGONE,-5,")
    wall.publish(large("-1"))
    clock.advance(days=200)
    wall.publish(large("-2"))
    assert len(wall.cases(are_open=False)) == 1
    clock.advance(days=200)
    assert expire(wall) == (3, 0, 3)
    assert [each.number for each in wall.explain("A").revisions] == [2, 3]
    assert (wall.states("S7"), wall.cases(are_open=False)) == (["passed"], [])
    with pytest.raises(NotFoundError):
        wall.explain("GONE")
    assert len(blobs(wall, "history")) == 1


@pytest.mark.slow
def test_only_old_orphans_are_swept_and_only_by_the_stores_one_database(wall, tmp_path):
    wall.add_feed(RULES)
    wall.publish(large("x"))
    wall.cases()
    wall.accept(large("y"))
    store, needed = wall.manager.store.blobs, blobs(wall, "")
    old = [store.put(folder, b"left", ".parquet") for folder in ("messages/a/records", "history/b")]
    for path in blobs(wall, ""):
        os.utime(path, (0, 0))
    young = store.root / store.put("history/c", b"new", ".parquet").key
    assert sweep(wall.manager.database, store) == len(old)
    assert set(blobs(wall, "")) - set(blobs(wall, "owners")) == {*needed, young}
    stranger = Database(f"sqlite:///{tmp_path / 'other.db'}")
    bring_up_to_date(stranger)
    assert sweep(stranger, store) == 0
    stranger.close()


@pytest.mark.slow
def test_lineage_and_layouts_expire(wall_on_each_database, clock):
    wall = wall_on_each_database
    wall.add_feed(RULES, "--keep-payloads", "1d", "--keep-history", "5d")
    wall.publish("id,n,old\nA,1,x\n", location="/in/old.csv")
    lineage.catch_up(wall.manager)
    wall.publish("id,n,old\nA,2,x\n", location="/in/old.csv")  # it never enters the log
    clock.advance(days=2)
    assert (wall.fcd("expire", "--json").json[0]["exchanges"], blobs(wall, "layouts")) == (0, [])
    clock.advance(days=4)
    assert wall.fcd("expire", "--json").json[0]["exchanges"] == 2
    lineage.catch_up(wall.manager)
    with wall.manager.database.engine.connect() as connection:
        tables = ("exchanges", "exchange_passages", "exchange_days", "exchange_sources")
        for table in (*tables, "lineage_events", "lineage_nodes", "lineage_runs"):
            assert connection.exec_driver_sql(f"SELECT * FROM {table}").all() == []

    again = wall.publish("id,n,old\nA,3,x\n", location="/in/new.csv")
    wall.fcd("expire")
    assert len(blobs(wall, "layouts")) == 1
    assert wall.client("app").result(again.id).passed["n"][0] == "3"
    assert "/in/new.csv" in wall.fcd("lineage", "export").stdout
