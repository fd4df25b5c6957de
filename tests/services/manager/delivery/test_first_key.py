"""A key that is added to a feed covers the records that came without one."""

import json

import pytest

from fcd.errors import ConflictError
from fcd.readers.source import Source
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from tests.support.receivers import table_of

CHECKS = [{"term": "n", "type": "integer"}]
RULES = {"key": ["id"], "rules": CHECKS}
WAIVER = ("--until", "1d", "--reason", "agreed")


@pytest.mark.slow
def test_a_first_key_does_not_get_past_max_vanished(wall, crm):
    wall.add_feed({"rules": CHECKS}, "--snapshot")
    wall.accept("id,n\n" + "".join(f"S{number},1\n" for number in range(20)))
    wall.set_feed(RULES)
    wall.accept("id,n\nS0,2\n")
    assert (len(table_of(crm)), crm.rows["S0"]) == (20, "2")
    assert wall.fcd("feed", "confirm", "f", "--json").json["vanished"] == 19
    assert table_of(crm) == {"S0": "2"}


@pytest.mark.parametrize("had_one_before", [False, True])
@pytest.mark.slow
def test_a_key_that_is_added_knows_the_earlier_records(wall, crm, had_one_before):
    wall.add_feed(RULES if had_one_before else {"rules": CHECKS})
    wall.accept("id,n\nA,1\n")
    wall.set_feed({"rules": CHECKS})
    wall.accept("id,n\nB,1\nC,1\nD,x\nE,y\n")
    wall.accept("id,n\nC,2\n")
    wall.run()
    (released,) = (case for case in wall.cases() if case.values["id"] == "D")
    wall.case("fix", released.key, "--set", "n=4")
    wall.set_feed(RULES)
    wall.accept("id,dq_delete\nB,true\n")
    assert table_of(crm) == {"A": "1", "C": "2", "D": "4"}
    wall.accept("id,dq_delete\nA,true\nD,true\n")
    assert table_of(crm) == {"C": "2"}
    assert list(wall.failing()) == ["E"]
    wall.case("fix", "E", "--set", "n=5")
    assert table_of(crm) == {"C": "2", "E": "5"}
    wall.accept("id,dq_delete\nE,true\n")
    assert table_of(crm) == {"C": "2"}


@pytest.mark.slow
def test_decisions_follow_their_records_to_a_key_that_is_added(wall, crm):
    wall.add_feed({"rules": CHECKS}, "--snapshot")
    sent = wall.publish("id,n\nA,1\nB,x\nC,y\n").id
    for number in (2, 3):
        wall.case("fix", f"{sent}:{number}", "--set", "n=2")
    wall.case("undo", f"{sent}:3")
    crm.take()
    wall.set_feed(RULES)
    wall.accept("id,n\nA,1\nC,y\n")
    assert table_of(crm) == {"A": "1"}
    wall.accept("id,n\nA,1\nB,x\n")
    assert table_of(crm) == {"A": "1", "B": "2"}


def send_and_record(wall, text):
    """On a server, history follows a message within seconds."""
    wall.accept(text)
    wall.run()
    catch_up(wall.manager.logs, "f")


def case_of(wall, name):
    wall.run()
    (key,) = (case.key for case in wall.cases() if case.values["id"] == name)
    return key


@pytest.mark.parametrize("release", ["fix", "waiver", "waiver that runs out"])
@pytest.mark.slow
def test_what_was_taken_back_before_the_key_leaves_the_receiver(wall, crm, clock, release):
    wall.add_feed({"rules": CHECKS})
    wall.accept("id,n\nA,1\n")
    wall.accept("id,n\nA,x\nB,y\n")
    keys = [case_of(wall, name) for name in "AB"]
    wall.case(*(("fix", "--set", "n=2") if release == "fix" else ("waive", *WAIVER)), *keys)
    crm.take()
    if release == "waiver that runs out":
        clock.advance(days=2)
        end_due_waivers(wall.manager.logs)
    else:
        wall.case("undo", *keys)
    wall.set_feed(RULES)
    send_and_record(wall, "id,n\nC,1\n")
    assert table_of(crm) == {"A": "1", "C": "1"}
    assert wall.failing() == {"A": ["n.type"], "B": ["n.type"]}
    wall.case("fix", "B", "--set", "n=3")
    assert table_of(crm) == {"A": "1", "B": "3", "C": "1"}


@pytest.mark.slow
def test_a_waiver_that_was_given_again_before_the_key_holds(wall, crm):
    wall.add_feed({"rules": CHECKS})
    wall.accept("id,n\nA,x\n")
    key = case_of(wall, "A")
    for decision in (("waive", *WAIVER), ("undo",), ("waive", *WAIVER)):
        wall.case(*decision, key)
    wall.set_feed(RULES)
    send_and_record(wall, "id,n\nC,1\n")
    assert (table_of(crm), wall.failing()) == ({"A": "x", "C": "1"}, {})


@pytest.mark.slow
def test_a_record_that_passes_with_the_first_key_is_not_taken_back(wall, crm):
    wall.add_feed({"rules": CHECKS})
    wall.accept("id,n\nA,x\n")
    key = case_of(wall, "A")
    wall.case("fix", key, "--set", "n=2")
    wall.case("undo", key)
    wall.set_feed(RULES)
    send_and_record(wall, "id,n\nA,3\n")
    assert (table_of(crm), wall.failing()) == ({"A": "3"}, {})


def expire(wall, crm, clock):
    crm.take()
    clock.advance(days=2)
    wall.fcd("alerts")
    (expiry,) = wall.fcd("expire", "--json").json
    return expiry["payloads"]


@pytest.mark.slow
def test_a_key_after_the_records_have_expired_needs_a_snapshot(wall, crm, clock):
    wall.add_feed({"rules": CHECKS}, "--keep-payloads", "1d")
    wall.accept("id,n\nA,1\nB,1\n")
    assert expire(wall, crm, clock) == 1
    rules = ("--rules", wall.fcd.write("keyed.json", json.dumps(RULES)), "--compatibility", "none")
    refused = wall.fcd("feed", "set", "f", *rules)
    assert (refused.status, "fcd feed set f --snapshot" in refused.stderr) == (2, True)
    with pytest.raises(ConflictError, match="have expired"):
        wall.accept("id,n\nC,1\n", rules=Source("own.json", b'{"key": ["id"]}'))

    wall.set_feed(RULES, "--snapshot")
    with pytest.raises(ConflictError, match="have expired"):
        wall.accept("id,n\nC,1\n", snapshot=False)
    wall.accept("id,n\nA,1\nB,2\n")
    wall.accept("id,dq_delete\nA,true\n")
    assert table_of(crm) == {"B": "2"}


@pytest.mark.slow
def test_records_do_not_expire_while_a_key_waits_for_its_first_message(wall, crm, clock):
    wall.add_feed({"rules": CHECKS}, "--keep-payloads", "1d")
    wall.accept("id,n\nA,1\nB,1\n")
    wall.set_feed(RULES)
    assert expire(wall, crm, clock) == 0
    wall.accept("id,dq_delete\nA,true\n")
    assert expire(wall, crm, clock) == 2
    assert table_of(crm) == {"B": "1"}


@pytest.mark.slow
def test_expired_records_that_had_a_key_do_not_stand_in_its_way(wall, crm, clock):
    wall.add_feed(RULES, "--keep-payloads", "1d")
    wall.accept("id,n\nA,1\n")
    assert expire(wall, crm, clock) == 1
    wall.set_feed({"rules": CHECKS})
    wall.accept("id,n\nB,x\nC,1\n")
    crm.take()
    wall.set_feed(RULES)
    wall.accept("id,dq_delete\nA,true\n")
    assert table_of(crm) == {"C": "1"}
