"""After `fcd erase`, a record's values are in no byte of the installation, however encoded."""

import json

import pytest

from fcd_manager.delivery import inbox
from fcd_manager.retention import erasure
from fcd_manager.retention.redaction import forget_acknowledged
from fcd_runtime.callers import Caller
from tests.services.manager.retention.searching import MARK, erase, places_of_the_mark

RULES = {
    "key": ["id"],
    "derive": {"shout": "upper(name)"},
    "rules": [
        {"term": "mail", "format": "email"},
        {"term": "name", "unique": True, "scope": "feed"},
        {"term": "id", "unique": False},
    ],
}
PERSON = {
    "id": "zebulon-1",
    "name": "Zebulon Pike",
    "mail": "zebulon at example",
    "tags": ["zebulon", "a"],
}


def others(count):
    return [
        {"id": f"S{n}", "name": f"N{n}", "mail": "no", "tags": ["t" * 90]} for n in range(count)
    ]


@pytest.mark.slow
def test_it_leaves_every_file_and_table(wall_on_each_database, database_url, request):
    wall = wall_on_each_database
    wall.add_feed(None)
    wall.publish([PERSON])  # before the feed had a key
    wall.set_feed(RULES | {"dataset": {"max_quarantined": "5000"}})
    for count in (0, 3, 150, 4000):  # as cells, as Arrow and as Parquet
        wall.publish([*others(count), PERSON, PERSON | {"name": f"Zebulon {count}"}])
    wall.case("fix", "zebulon-1", "--set", "mail=zebulon@example.org", "--reason", "Zebulon called")
    wall.publish([PERSON, *others(5001)])  # rejected as a whole
    kept = wall.accept([PERSON, *others(200)])
    wall.run()
    inbox.reject(wall.manager.logs, Caller("crm", "default"), kept.id, "Zebulon Pike is unknown")
    assert {
        "messages",
        "sheets",
        "revision_pages",
        "rulings",
        "audit_entries",
    } < places_of_the_mark(wall)
    cases = [case for case in wall.cases() if "zebulon" not in case.key]

    done = erase(wall, "zebulon-1", "--reason", "asked by zebulon-1")
    assert (done.json["messages"], done.json["audit_entries"]) == (8, 1), done.stderr
    assert len(places_of_the_mark(wall)) == 1  # the key, which the receiver must yet drop
    assert [each.removed for each in wall.delivered()][-1] == [{"id": "zebulon-1"}]
    forget_acknowledged(wall.manager.database, wall.manager.store)
    assert places_of_the_mark(wall) == set()
    files = list(wall.fcd.folder.glob("test.db*"))
    if not database_url.startswith("sqlite"):
        server = request.getfixturevalue(
            "postgresql" if "postgresql" in database_url else "mariadb"
        )
        files = server.files_of(database_url)
    assert files
    assert [path for path in files if MARK in path.read_bytes().lower()] == []

    assert wall.explain("zebulon-1").state == "erased"
    assert wall.fcd("audit", "verify").status == 0
    assert wall.cases()[:100] == cases[:100]
    copy = inbox.receivers_result(
        wall.manager.database, wall.manager.store, Caller("crm", "default"), kept.id
    )
    assert [key for batch in copy.batches() for key in batch.records["c0"]] == [
        f"S{n}" for n in range(200)
    ]
    assert (erase(wall).json["messages"], erase(wall, "nobody").status) == (0, 2)


@pytest.mark.slow
def test_another_records_reason_no_longer_quotes_it(wall):
    wall.add_feed({"key": ["id"], "rules": [{"term": "city", "determined_by": ["zip"]}]})
    wall.publish("id,zip,city\nA,1,Zebulon\nB,1,Zebulon\nC,1,Other\n")
    assert (erase(wall, "A").status, erase(wall, "B").status) == (0, 0)
    assert places_of_the_mark(wall) == set()
    assert wall.case("recheck", "C").json["released"] == 1


@pytest.mark.slow
def test_without_a_key_the_same_values_are_the_same_record(wall):
    wall.add_feed({"rules": RULES["rules"][:1]})
    first, _ = (wall.publish([*others(1), PERSON]).id for _ in range(2))
    wall.case("waive", f"{first}:2", "--until", "1d", "--reason", "for Zebulon")
    wall.delivered()
    assert erase(wall, f"{first}:2").json["messages"] == 3
    assert (places_of_the_mark(wall), len(wall.cases())) == (set(), 1)


@pytest.mark.slow
def test_it_waits_for_a_message_that_is_under_way(wall, monkeypatch):
    monkeypatch.setattr(erasure, "_SECONDS_TO_WAIT", 0)
    wall.add_feed(RULES)
    wall.accept([PERSON])
    assert "still under way" in erase(wall).stderr
    assert "give --yes" in wall.fcd("erase", "zebulon-1", "--feed", "f").stderr
    assert wall.delivered()[0].quarantined[0]["name"] == "Zebulon Pike"


@pytest.mark.parametrize("mode", ["--snapshot", "--delta"])
@pytest.mark.slow
def test_a_record_that_comes_again_raises_an_alert(wall, mode):
    wall.add_feed(RULES, mode)
    wall.publish([PERSON])
    erase(wall)
    wall.publish([PERSON])
    assert [alert["kind"] for alert in wall.fcd("alerts", "--json").json] == ["erased-again"]
    told = wall.explain("zebulon-1")
    assert (told.revision, bool(told.erased)) == (1, True)


@pytest.mark.slow
def test_under_every_key_that_it_had_and_wherever_it_is_named(wall, clock):
    wall.publish([PERSON], feed=None)  # on the plain feed
    wall.add_feed({"key": ["id"], "rules": RULES["rules"][:1]}, "--keep-payloads", "1d")
    wall.publish([PERSON, *others(1)])
    wall.set_feed({"key": ["name"], "rules": RULES["rules"][:1]})
    wall.publish([PERSON | {"mail": "zebulon again"}])
    wall.case("discard", "S0", "--reason", "the same as zebulon-1")
    clock.advance(days=2)
    wall.fcd("expire")
    wall.fcd(
        "publish",
        wall.fcd.write("zebulon-1.json", json.dumps([PERSON])),
        "--as",
        "app",
        "--to",
        "crm",
        "--id",
        "zebulon-1-v2",
    )
    wall.delivered()
    assert erase(wall).status == 0
    assert (places_of_the_mark(wall), wall.fcd("audit", "verify").status) == (set(), 0)
    assert wall.explain("S0").rulings[0].reason == "the same as ***"


@pytest.mark.slow
def test_under_the_key_that_a_fix_gave_it(wall):
    wall.add_feed({"key": ["id"], "rules": [{"term": "id", "pattern": "S[0-9]"}]})
    wall.publish([PERSON])
    wall.case("fix", "zebulon-1", "--set", "id=S2")
    wall.delivered()
    assert (erase(wall, "S2").json["messages"], places_of_the_mark(wall)) == (2, set())
