import json
import random
from contextlib import suppress

import pytest
import sqlalchemy as sa
from sqlmodel import select

from fcd.errors import ConflictError, ForbiddenError
from fcd_app import lineage
from fcd_manager.dead_letters import failed_messages
from fcd_manager.entities import members
from fcd_manager.entities.golden import feeds, sending, steps
from fcd_manager.entities.tables import EntityChange
from fcd_manager.feeds.feeds import agree as agree_to_feed
from fcd_manager.feeds.log import Follower
from fcd_manager.results import service
from fcd_runtime.callers import OPERATOR, Caller, Right
from icsapi import Refused
from tests.support.entities import RULES, firm, firms, respelt
from tests.support.golden import GoldenSet

pytestmark = pytest.mark.slow


def filled(wall, *options, **more):
    made = GoldenSet(wall, *options, **more)
    made.publish(firm(1), firm(2), firm(3))
    made.publish(respelt(1, "A"), firm(4, "B"), feed="e")
    return made


def test_a_receiver_has_the_sets_golden_records_after_every_night(wall):
    suppliers, draw, decided = GoldenSet(wall), random.Random(5), []
    suppliers.publish(*firms(12))
    for night in range(7):
        for feed in "fe":
            numbers = draw.sample(range(8), 4)
            records = [
                firm(draw.randrange(7), f"{feed}{n}", note=f"night {night}") for n in numbers
            ]
            suppliers.publish(*records[1:], feed=feed)
            suppliers.delete(f"{feed}{draw.randrange(8)}", feed=feed)
        one, other, third = draw.sample(sorted(k for k in suppliers.ids() if k[0] != "S"), 3)
        with suppress(ConflictError):
            decided.append(suppliers.same(one, other))
        suppliers.choose(other, "city")
        with suppress(ConflictError):
            decided.append(suppliers.different(third))
        if night % 2:
            suppliers.undo(decided.pop(0))
        assert suppliers.held() == suppliers.truth()
        sending.prune_changes(suppliers.database)
    events = {e.kind for id in suppliers.held() for e in suppliers.entity(id).events}
    assert {"merged", "split"} <= events
    exported = suppliers.client.export("g")
    assert sorted(exported.records["dq_entity"]) == sorted(suppliers.rows)
    assert exported.key == ["dq_entity"]
    with suppliers.database.read() as session:
        assert not session.exec(select(EntityChange)).all()


def test_only_changes_follow_and_a_merged_id_names_its_successor(wall):
    suppliers = filled(wall)
    (first,) = suppliers.take()
    assert first.passed.height == 4
    suppliers.publish(firm(1), firm(2))
    suppliers.match_again()
    assert suppliers.take() == []
    ids = suppliers.ids()
    suppliers.same("S2", "S3")
    suppliers.delete("B", feed="e")
    (result,) = suppliers.take()
    assert sorted(result.removed["dq_entity"]) == sorted([str(ids["S3"]), str(ids["B"])])
    assert result.passed["dq_entity", "dq_replaces", "dq_keys"].rows() == [
        (str(ids["S2"]), [str(ids["S3"])], ["f/S2", "f/S3"])
    ]
    suppliers.same("S1", "S2")
    (result,) = suppliers.take()
    survivor = suppliers.ids()["S1"]
    merged = {ids[key] for key in ("S1", "S2", "S3")} - {survivor}
    assert set(map(int, result.passed["dq_replaces"][0])) == merged


def test_an_id_that_is_given_back_returns_and_is_no_longer_replaced(wall):
    suppliers = filled(wall)
    before, ids = suppliers.held(), suppliers.ids()

    def successors():
        assert suppliers.held() == suppliers.truth()
        rows = suppliers.rows.items()
        return {int(old): int(new) for new, row in rows for old in row["dq_replaces"] or ()}

    decision = suppliers.same("S2", "S3")
    assert successors() == {ids["S3"]: ids["S2"]}
    suppliers.undo(decision)
    assert (successors(), suppliers.held()) == ({}, before)
    suppliers.publish(firm(2, "S3"))
    suppliers.delete("S3")
    assert successors() == {ids["S3"]: ids["S2"]}
    suppliers.publish(firm(3))
    assert (successors(), suppliers.held()) == ({}, before)


def test_merged_ids_are_found_by_an_index(wall):
    suppliers, plans = filled(wall), []

    def explain(_connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT") and "FROM entity_events" in statement:
            found = cursor.connection.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)
            plans.extend(row[-1] for row in found)

    sa.event.listen(suppliers.database.engine, "before_cursor_execute", explain)
    suppliers.send()
    assert {each.rpartition(" AND ")[2] for each in plans} == {"record=?)", "other=?)"}


@pytest.mark.parametrize(("name", "limit"), [("MOST_ENTITIES", 7), ("_MOST_BYTES", 1500)])
def test_a_large_set_goes_in_bounded_messages_once_through_crashes(wall, monkeypatch, name, limit):
    monkeypatch.setattr(steps if hasattr(steps, name) else sending, name, limit)
    suppliers = GoldenSet(wall)
    suppliers.publish(*firms(30))

    def crash(*given):
        if len(given) == 1 or len(given[-1]):  # a step without records has nothing to lose
            raise SystemExit

    # Inside the transaction, and between its commit and the bus.
    for place in ((sending, "insert_frame"), (wall, "send")):
        wall.follow(Follower.ENTITIES)
        with monkeypatch.context() as patched:
            patched.setattr(*place, crash)
            with pytest.raises(SystemExit):
                wall.follow(Follower.GOLDEN)
    suppliers.send()
    with suppliers.database.write() as session:
        session.connection().exec_driver_sql("UPDATE messages SET deadline = NULL")
    results = suppliers.take()
    sizes = [each.passed.height for each in results]
    assert sum(sizes) == 30
    assert max(sizes) <= 10
    assert [each.sequence for each in results] == list(range(1, len(results) + 1))
    suppliers.publish(*(each | {"city": "Ulm"} for each in firms(30)))
    assert sum(each.passed.height for each in suppliers.take()) == 30
    assert suppliers.held() == suppliers.truth()


def test_a_reopened_feed_catches_up_although_the_changes_are_gone(wall):
    suppliers = filled(wall)
    suppliers.take()
    suppliers.run("feed", "retire", "g")
    suppliers.delete("S2")
    suppliers.publish(firm(5))
    sending.prune_changes(suppliers.database)
    assert suppliers.take() == []
    suppliers.run("feed", "set", "g")
    (result,) = suppliers.take()
    assert (result.passed["id"].to_list(), result.removed.height) == (["S5"], 1)


def test_a_failed_message_is_made_up_for_when_it_is_retried(wall):
    suppliers = filled(wall)
    wall.follow(Follower.GOLDEN)
    service.fail(suppliers.logs, failed := wall.waiting.pop().id, "a service broke down")
    suppliers.publish(firm(2, city="Ulm"))
    assert suppliers.keys() == [["f/S2"]]
    failed_messages.retry(wall.manager.intake, OPERATOR, failed)
    assert suppliers.held() == suppliers.truth()


def test_the_receivers_rules_and_vocabulary_hold(wall):
    suppliers = GoldenSet(wall, "--withhold")
    rules = {"rules": [{"term": "fax", "required": True}]}
    wall.set_feed(rules, name="g")
    suppliers.publish(firm(1, tags=["a", "b"]), firm(2, tags=['["c"]']))
    assert suppliers.take() == []
    assert "it refuses the golden records" in suppliers.run("entity", "golden", "list")
    assert "refused" in suppliers.run("alerts")
    wall.set_feed({"rules": [{"term": "phone", "required": True}]}, name="g")
    suppliers.publish(firm(3, phone=None))
    assert suppliers.keys() == [["f/S1"], ["f/S2"]]
    assert [row["tags"] for row in suppliers.rows.values()] == [["a", "b"], ['["c"]']]
    assert list(wall.failing("g")) == [str(suppliers.ids()["S3"])]
    keyed = wall.fcd.write("keyed.json", json.dumps(RULES))
    given = "--rules", keyed, "--compatibility", "none"
    assert "can name no 'key'" in suppliers.run("feed", "set", "g", *given, status=2)


def test_the_receiver_gets_its_own_terms(wall):
    rows = ["vocabulary,term,identifier", "erp,name,C1", "web,title,C1"]
    assert wall.fcd("dictionary", "import", wall.fcd.write("d.csv", "\n".join(rows))).status == 0
    assert wall.fcd("app", "set", "app", "--vocabulary", "erp").status == 0
    suppliers = filled(wall, "--to-vocabulary", "web")
    (result,) = suppliers.take()
    assert firm(2)["name"] in result.passed["title"]
    assert "dq_" not in suppliers.run("dictionary", "unknown")


def test_only_the_set_sends_on_it_and_it_feeds_no_set(wall):
    suppliers = filled(wall)
    assert "golden feed" in suppliers.run("entity", "feed", "add", "suppliers", "g", status=2)
    assert "set~" not in suppliers.run("app", "list")
    with pytest.raises(Refused, match="takes no messages"):
        wall.client("set~suppliers").publish([{"dq_entity": "1"}], "shop")
    with pytest.raises(Refused, match="no application"):
        suppliers.client.request("set~suppliers")
    assert "retire it first" in suppliers.run("entity", "remove", "suppliers", "--yes", status=2)
    suppliers.run("feed", "retire", "g")
    suppliers.run("entity", "remove", "suppliers", "--yes")
    suppliers.run("entity", "add", "suppliers", "--feed", "f")
    suppliers.run("feed", "set", "g")
    assert suppliers.take() == []


def test_sensitive_terms_stay_sensitive_also_in_what_was_sent(wall):
    suppliers = filled(wall, rules=RULES | {"sensitive": ["phone"]})
    assert suppliers.held() == suppliers.truth()
    explain = "explain", str(suppliers.ids()["S2"]), "--feed", "g"
    assert "phone = '***'" in suppliers.run(*explain)
    assert firm(2)["city"] in suppliers.run(*explain)
    wall.set_feed(RULES | {"sensitive": ["phone", "city", "id"]})
    suppliers.send()
    told = suppliers.run(*explain, "--json")
    assert not any(firm(2)[term] in told for term in ("phone", "city", "id"))


def test_lineage_leads_from_the_sets_feeds_to_the_golden_feed(wall):
    suppliers = filled(wall)
    suppliers.take()
    lineage.catch_up(wall.manager)
    events = map(json.loads, suppliers.run("lineage", "export").splitlines())
    made = [each for each in events if each.get("outputs") and each["eventType"] == "COMPLETE"]
    *others, golden = sorted(made, key=lambda each: "set~" in json.dumps(each))
    delivered = {each["outputs"][0]["name"] for each in others}
    assert len(delivered) == 2
    assert delivered <= {each["name"] for each in golden["inputs"]}


def steward(organization):
    return Caller("someone", organization, Right.STEWARD, "person")


@pytest.mark.parametrize("has_rules", [False, True])
def test_another_organizations_records_go_only_while_it_agrees(wall, has_rules):
    def act(organization, change, *arguments):
        with suppliers.database.used_by(steward(organization)).write() as session:
            return change(session, steward(organization), *arguments)

    suppliers = GoldenSet(wall, organization="buyer")
    if has_rules:  # without the partner's record, the golden one is quarantined
        wall.set_feed({"rules": [{"term": "phone", "required": True}]}, name="g")
    suppliers.publish(firm(2))
    suppliers.run("app", "add", "partner", "--organization", "partner")
    wall.set_feed(RULES, "--from", "partner", "--to", "crm", name="p", verb="add")
    suppliers.change(members.add_member, "p")
    suppliers.publish(respelt(1, "S1"))
    wall.client("partner", "partner").publish([firm(1, "P1", secret="x"), firm(7, "P7")], "crm")
    own = [["f/S2"]] if has_rules else [["f/S1"], ["f/S2"]]
    assert suppliers.keys() == own
    assert not any("secret" in row for row in suppliers.rows.values())
    assert act("partner", feeds.list_golden_feeds)[0].awaited == {"p": ["partner"]}
    assert act("buyer", feeds.list_golden_feeds)[0].awaited == {}
    assert act("stranger", feeds.list_golden_feeds) == []
    act("default", feeds.agree, "g")
    with pytest.raises(ForbiddenError):
        act("buyer", feeds.agree, "g")
    assert suppliers.keys() == own

    act("partner", feeds.agree, "g")
    assert suppliers.held() == suppliers.truth()
    act("partner", feeds.withdraw, "g")
    assert suppliers.keys() == own
    assert firm(1)["phone"] not in str(suppliers.rows)
    act("partner", feeds.agree, "g")
    assert len(suppliers.keys()) == 3
    act("partner", members.withdraw, "suppliers", "p")
    assert suppliers.keys() == own
    act("default", feeds.withdraw, "g")
    assert suppliers.keys() == []

    act("default", feeds.agree, "g")
    assert suppliers.keys() == own
    new = feeds.NewGoldenFeed(name="h", destination="shop", destination_organization="buyer")
    assert not act("default", feeds.add_golden_feed, "suppliers", new).is_open
    assert suppliers.take() == []
    act("buyer", agree_to_feed, "h")
    assert [each.feed for each in suppliers.take()] == ["h"]
