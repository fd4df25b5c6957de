"""Failed messages are tried again, but never over newer values; and lists of messages."""

from contextlib import nullcontext
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from fcd.errors import ConflictError
from fcd_app.cli import dead_letters
from fcd_manager.dead_letters.failed_messages import dismiss, list_failed, retry
from fcd_manager.delivery import inbox
from fcd_manager.feeds.tables import Delivery
from fcd_manager.reports.messages import list_messages, message_details
from fcd_manager.results import service
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.pages import Paging, every

RULES = {"key": ["id"], "rules": [{"term": "name", "required": True}]}
STEWARD = Caller("ann", "default", Right.STEWARD, "person")


def fail(wall, message_id, cause="fcd110: odd"):
    wall.waiting.clear()
    service.fail(wall.manager.logs, message_id, cause)
    return message_id


def failed_ids(wall):
    with wall.manager.database.read() as session:
        return [each.id for each in list_failed(session, STEWARD, Paging()).items]


@pytest.mark.slow
def test_a_retry_meets_todays_fixes_and_enters_history(wall_on_each_database):
    wall = wall_on_each_database
    wall.add_feed(RULES)
    wall.publish("id,city\n1,Graz\n")
    wall.case("fix", "1", "--set", "name=Ibis")
    wall.delivered()
    lost = fail(wall, wall.accept("id,city\n1,Linz\n2,Wels\n").id)
    stale = fail(wall, wall.accept("id,name\n3,Old\n").id)
    newer = wall.publish("id,name\n3,New\n").id
    assert {
        each.state
        for each in message_details(wall.manager.database, wall.manager.store, STEWARD, lost).steps[
            :4
        ]
    } == {"unknown"}

    again = retry(wall.manager.intake, STEWARD, lost)
    assert [(row["id"], row["name"], row["city"]) for row in wall.released()] == [
        ("1", "Ibis", "Linz")
    ]
    assert (wall.failing(), failed_ids(wall)) == ({"2": ["name.required"]}, [stale])
    with pytest.raises(ConflictError, match="a later message holds some of the same records"):
        retry(wall.manager.intake, STEWARD, stale)

    for feed in ("f", None):
        first = list_messages(
            wall.manager.database, wall.manager.store, STEWARD, Paging(limit=2), feed
        )
        second = list_messages(
            wall.manager.database, wall.manager.store, STEWARD, Paging(first.next, 2), feed
        )
        assert [line.id for line in first.items + second.items] == [again, newer, stale, lost]


@pytest.mark.slow
def test_released_records_that_failed_on_their_way_are_delivered_by_a_retry(wall):
    wall.add_feed(RULES, "--snapshot")
    wall.publish("id,name\n1,\n2,B\n")
    (lost,) = wall.case("fix", "1", "--set", "name=A").json["messages"]
    retry(wall.manager.intake, STEWARD, fail(wall, lost))
    (result,) = wall.delivered()
    assert (result.is_revision, [row["name"] for row in result.passed]) == (True, ["A"])
    assert wall.states("2") == ["passed"]


def test_a_snapshot_is_retried_only_while_it_is_the_last(wall):
    wall.add_feed(RULES, "--snapshot")
    older = fail(wall, wall.accept("id,name\n1,A\n").id)
    many = "".join(f"{number},{'N' * 200}\n" for number in range(2000))
    last = fail(wall, wall.accept(f"id,name\n{many}").id)
    retry(wall.manager.intake, STEWARD, last)
    (result,) = wall.delivered()
    assert (result.is_snapshot, result.report["passed"]) == (True, 2000)
    with pytest.raises(ConflictError, match="a later snapshot has taken its place"):
        retry(wall.manager.intake, STEWARD, older)
    lines = every(
        lambda paging: list_messages(wall.manager.database, wall.manager.store, OPERATOR, paging)
    )
    assert [line.stage for line in lines] == ["acknowledged", "failed", "failed"]


def test_a_bare_replay_on_kafka_tells_what_it_leaves(wall, monkeypatch):
    wall.add_feed(RULES)
    failed = fail(wall, wall.accept("id,name\n1,Ibis\n").id)
    manager, all_of = SimpleNamespace(cluster="an empty one"), dead_letters._all_of
    monkeypatch.setattr(dead_letters, "managing", lambda _: nullcontext((manager, OPERATOR)))
    monkeypatch.setattr(
        dead_letters,
        "_all_of",
        lambda _, caller, kind: [] if kind == "kafka" else all_of(wall.manager, caller, kind),
    )
    replayed = wall.fcd("dead-letters", "replay")
    assert replayed.stderr == "warning: this leaves 1 failed message; give --kind failed\n"
    assert failed_ids(wall) == [failed]


def test_dead_letters_are_listed_retried_and_dismissed_by_command(wall_on_each_database):
    wall, crm = wall_on_each_database, Caller("crm", "default")
    wall.add_feed(RULES)
    first, second = (fail(wall, wall.accept(f"id,name\n{key},Ibis\n").id) for key in "12")
    rejected = wall.accept("id,name\n3,Ibis\n").id
    wall.run()
    inbox.reject(wall.manager.logs, crm, rejected, "no room")

    def letters(*arguments):
        return wall.fcd("dead-letters", *arguments, "--json").json

    listed = letters("list")
    assert [(each["kind"], each["id"], each["feed"]) for each in listed] == [
        ("failed", first, "f"),
        ("failed", second, "f"),
        ("rejected", rejected, "f"),
    ]
    assert listed[0]["time"][:10] in wall.fcd("dead-letters", "list", "--feed", "f").stdout
    for unclear in (("clear",), ("clear", "--id", "other")):
        assert wall.fcd("dead-letters", *unclear).status == 2
    assert letters("clear", "--id", first) == listed[:1]
    assert letters("clear", "--kind", "rejected") == listed[2:]
    assert letters("replay", "--kind", "failed") == listed[1:2]
    assert letters("list") == []
    assert [result.passed[0]["id"] for result in wall.delivered()] == ["2"]
    actions = {each["action"] for each in wall.fcd("audit", "list", "--json").json}
    assert {"message.dismissed", "delivery.dismissed", "message.retried"} <= actions


def test_a_retry_is_refused_where_it_could_do_harm_or_nothing(wall, clock):
    def refuses(message_id, words):
        with pytest.raises(ConflictError, match=words):
            retry(wall.manager.intake, STEWARD, message_id)

    wall.add_feed(RULES, "--snapshot", "--keep-payloads", "1d")
    lost = fail(wall, wall.accept("id,name\n1,Old\n").id)
    delta = wall.publish("id,name\n2,New\n", snapshot=False).id
    refuses(delta, "has not failed")
    refuses(lost, "might undo what later messages have brought")
    wall.fcd("feed", "retire", "f")
    refuses(lost, "the feed 'f' is closed")
    clock.advance(days=2)
    wall.fcd("expire")
    refuses(lost, "its records have expired")
    assert wall.delivered() == []


def test_without_a_key_no_later_message_stands_in_a_retrys_way(wall):
    wall.add_feed({"rules": RULES["rules"]})
    lost = fail(wall, wall.accept("name\nIbis\n").id)
    wall.publish("name\nIbis\n")
    retry(wall.manager.intake, STEWARD, lost)
    assert [row["name"] for row in wall.released()] == ["Ibis"]
    with pytest.raises(ConflictError, match="has been retried"):
        dismiss(wall.manager.database, STEWARD, lost)


@pytest.mark.slow
def test_a_failed_release_is_retried_with_the_providers_newer_record(wall):
    wall.add_feed(RULES)
    wall.publish("id,name\n1,\n")
    (lost,) = wall.case("fix", "1", "--set", "name=Old").json["messages"]
    fail(wall, lost)
    wall.publish("id,name\n1,New\n")
    retry(wall.manager.intake, STEWARD, lost)
    assert [row["name"] for row in wall.released()] == ["New"]


@pytest.mark.slow
def test_without_a_key_a_failed_release_is_not_retried_after_a_later_snapshot(wall):
    wall.add_feed({"rules": RULES["rules"]}, "--snapshot")
    wall.publish("id,name\n1,\n2,B\n")
    (lost,) = wall.case("fix", "--all", "--set", "name=Old").json["messages"]
    fail(wall, lost)
    wall.publish("id,name\n1,New\n2,B\n")
    with pytest.raises(ConflictError, match="later messages have brought the receiver all"):
        retry(wall.manager.intake, STEWARD, lost)
    assert wall.delivered() == []


def test_an_undated_rejection_has_its_messages_time_and_expires_once_dismissed(wall, clock):
    wall.add_feed(RULES, "--keep-payloads", "1d")
    start, item = now(), wall.accept("id,name\n1,Ibis\n").id
    wall.run()
    inbox.reject(wall.manager.logs, Caller("crm", "default"), item, "no room")
    with wall.manager.database.write() as session:
        session.get_one(Delivery, item).rejected_at = None  # as an earlier release has left it
    (letter,) = wall.fcd("dead-letters", "clear", "--id", item, "--json").json
    assert abs(datetime.fromisoformat(letter["time"]) - start) < timedelta(minutes=1)
    clock.advance(days=2)
    wall.fcd("expire")
    assert "have since expired" in wall.fcd("feed", "requeue", item).stderr
