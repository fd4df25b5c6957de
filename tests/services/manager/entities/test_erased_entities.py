import json
import time
from pathlib import Path

import polars as pl
import pytest

from fcd_manager.access.audit_log import verify
from fcd_manager.entities.golden import sending
from fcd_manager.retention.redaction import forget_acknowledged
from tests.support.entities import firm, respelt
from tests.support.golden import GoldenSet

pytestmark = pytest.mark.slow

SECRETS = {"id": "K-90417", "phone": "+49 555 0190417", "contact": "Zenobia Quillfeather"}


@pytest.fixture
def suppliers(wall):
    made = GoldenSet(wall)
    made.publish(respelt(1, "S1"), firm(2), firm(3))
    made.publish(firm(1) | SECRETS, feed="e")
    assert made.groups() == [["K-90417", "S1"]]
    return made


def places_with_secrets(suppliers):
    suppliers.wall.delivered()
    forget_acknowledged(suppliers.database, suppliers.store)
    found = []
    for file in filter(Path.is_file, suppliers.store.blobs.root.parent.rglob("*")):
        content = file.read_bytes()
        if content.startswith(b"PAR1"):
            content = pl.read_parquet(file).write_ndjson().encode()
        found += [(file.name, each) for each in SECRETS.values() if each.encode() in content]
    return found


@pytest.mark.parametrize("is_taken", [False, True], ids=["in the inbox", "delivered"])
def test_an_erased_record_leaves_the_set_and_every_golden_record(suppliers, is_taken):
    def entity(*arguments):
        suppliers.run("entity", arguments[0], "suppliers", *arguments[1:])
        suppliers.take() if is_taken else suppliers.send()

    entity("choose", "e/K-90417", "--term", "contact", "--reason", "Quillfeather answers")
    entity("different", "e/K-90417")  # so it goes out under a second id
    entity("same", "f/S2", "f/S3", "--reason", "as Zenobia Quillfeather says")
    entity("undo", "2")
    assert places_with_secrets(suppliers)
    assert "2 golden records" in suppliers.run("erase", "K-90417", "--feed", "e", "--yes")
    results = suppliers.take()
    assert not any(each in str(r.passed.rows()) for r in results for each in SECRETS.values())
    assert suppliers.held() == suppliers.truth()
    assert suppliers.keys() == [["f/S1"], ["f/S2", "f/S3"]]
    assert places_with_secrets(suppliers) == []
    assert "Quillfeather" not in suppliers.run("audit", "list", "--json")
    assert verify(suppliers.database).is_intact
    assert "erased" not in suppliers.run("alerts")
    assert "made from" in suppliers.run("erase", "1", "--feed", "g", "--yes", status=2)


def test_golden_records_lose_it_also_after_the_set_and_its_feed_have(suppliers):
    suppliers.take()
    suppliers.delete("K-90417", feed="e")
    suppliers.take()
    suppliers.wall.delivered()
    suppliers.run("feed", "set", "e", "--keep-payloads", "1s", "--keep-history", "1s")
    time.sleep(1)
    suppliers.run("expire")
    suppliers.follow()
    with suppliers.database.read() as session:
        keys = session.connection().exec_driver_sql("SELECT key FROM entity_records").scalars()
        assert sorted(keys) == ["S1", "S2", "S3"]
    assert "1 golden record" in suppliers.run("erase", "K-90417", "--feed", "e", "--yes")
    assert suppliers.held() == suppliers.truth()
    assert places_with_secrets(suppliers) == []


def test_a_golden_feed_goes_on_after_its_own_records_have_expired(suppliers):
    suppliers.take()
    suppliers.run("feed", "set", "g", "--keep-payloads", "1s", "--keep-history", "1s")
    time.sleep(1)
    assert json.loads(suppliers.run("expire", "--json"))[0]["payloads"] == 1
    suppliers.delete("S2")
    assert suppliers.held() == suppliers.truth()


def test_a_restored_backup_catches_up_with_erasures_and_withdrawals(suppliers, monkeypatch):
    suppliers.take()
    before = suppliers.run("entity", "list", "suppliers", "--json")
    suppliers.run("entity", "add", "others", "--feed", "f")
    suppliers.run("backup", "backup.zip")
    suppliers.run("erase", "K-90417", "--feed", "e", "--yes")
    suppliers.run("entity", "golden", "withdraw", "g")
    suppliers.run("entity", "feed", "remove", "suppliers", "f")
    suppliers.run("entity", "remove", "others", "--yes")
    suppliers.run("backup", "--revocations", "later.json")

    monkeypatch.setenv("FCD_HOME", str(Path("restored").absolute()))
    suppliers.run("restore", "backup.zip")
    assert suppliers.run("entity", "list", "suppliers", "--json") == before
    assert "K-90417" in suppliers.run("explain", "1", "--feed", "g")
    suppliers.run("restore", "--revocations", "later.json")
    assert suppliers.run("entity", "list", "suppliers") == ""
    assert "others" not in suppliers.run("entity", "sets")
    assert "awaits agreement by default" in suppliers.run("entity", "golden", "list")
    assert "has no record" in suppliers.run("explain", "1", "--feed", "g", status=2)


def test_explain_tells_a_records_entity_and_a_golden_values_origin(suppliers):
    suppliers.same("S2", "S3")
    suppliers.take()
    id = suppliers.ids()["S1"]
    told = suppliers.run("explain", "K-90417", "--feed", "e")
    assert f"Entity {id} of suppliers, with 2 records\n  one with f/S1, score " in told
    assert "one with f/S3: decided by operator" in suppliers.run("explain", "S2", "--feed", "f")
    golden = suppliers.wall.explain(str(id), feed="g")
    origins = {each.term: each.golden and each.golden.key for each in golden.values}
    assert (origins["contact"], origins["dq_entity"]) == ("K-90417", None)
    assert "taken from e/K-90417: " in suppliers.run("explain", str(id), "--feed", "g")


def test_each_database_delivers_erases_and_withdraws(wall_on_each_database):
    suppliers = GoldenSet(wall_on_each_database)
    suppliers.wall.set_feed({"rules": [{"term": "name", "required": True}]}, name="g")
    suppliers.publish(respelt(1, "S1"), firm(2), firm(3))
    suppliers.publish(firm(1) | SECRETS, firm(4), feed="e")
    suppliers.same("S2", "S3")
    assert suppliers.held() == suppliers.truth()
    suppliers.run("erase", "K-90417", "--feed", "e", "--yes")
    assert suppliers.keys() == [["e/S4"], ["f/S1"], ["f/S2", "f/S3"]]
    suppliers.run("entity", "feed", "remove", "suppliers", "e")
    suppliers.run("expire")
    assert suppliers.keys() == [["f/S1"], ["f/S2", "f/S3"]]


def test_a_golden_message_that_an_erasure_overtakes_is_made_anew(suppliers, monkeypatch):
    def overtaken(*arguments):
        patched.undo()
        suppliers.run("erase", "K-90417", "--feed", "e", "--yes")
        return sending.append_all(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(sending, "append_all", overtaken)
        (result,) = suppliers.take()
    assert sorted(result.passed["id"]) == ["S1", "S2", "S3"]
    assert places_with_secrets(suppliers) == []
