"""A feed's results reach the receiver in the order of its log, whatever ends first."""

import pytest

from fcd_manager.delivery import outbox
from fcd_manager.publish import own_entries, prepare

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}


def finish_only(wall, receipt):
    """It overtakes the others, which stay under way."""
    others = [each for each in wall.waiting if each.id != receipt.id]
    wall.waiting = [each for each in wall.waiting if each.id == receipt.id]
    wall.run()
    wall.waiting = others


@pytest.mark.slow
def test_a_correction_waits_for_the_load_before_it_and_other_feeds_do_not(wall, crm):
    wall.add_feed(RULES)
    wall.add_feed(RULES, name="g")
    wall.accept("id,n\n" + "".join(f"S{number},1\n" for number in range(200_000)))
    correction, elsewhere = wall.accept("id,n\nS7,2\n"), wall.accept("id,n\nT,5\n", "g")
    finish_only(wall, correction)
    assert wall.result(correction).report["passed"] == 1  # its sender need not wait
    assert crm.client.receive(0) is None
    finish_only(wall, elsewhere)
    (other := crm.client.receive(0)).ack()
    assert (other.feed, other.sequence) == ("g", 1)
    assert [(each.feed, each.sequence) for each in crm.take()] == [("f", 1), ("f", 2)]
    assert (len(crm.rows), crm.rows["S7"]) == (200_000, "2")


def test_a_receiver_that_dies_before_its_ack_gets_the_same_result_first(wall, crm, clock):
    wall.add_feed(RULES)
    for version in "12":
        wall.accept(f"id,n\nA,{version}\n")
    wall.run()
    assert crm.client.receive(0, lease=30).sequence == 1
    assert wall.client("crm").receive(0) is None  # another copy of the receiver
    clock.advance(seconds=31)
    assert [each.sequence for each in crm.take()] == [1, 2]
    assert crm.rows == {"A": "2"}


def test_several_come_at_once_and_one_that_is_acknowledged_out_of_turn_comes_again(
    wall, crm, clock
):
    wall.add_feed(RULES)
    for version in range(5):
        wall.accept(f"id,n\nA,{version}\n")
    wall.run()
    taken = crm.client.receive_many(3, 0, lease=30)
    assert [each.sequence for each in taken] == [1, 2, 3]
    crm.client.ack([taken[0], taken[2]])
    clock.advance(seconds=31)
    assert [each.sequence for each in crm.take()] == [2, 3, 4, 5]


@pytest.mark.slow
def test_a_bulk_fix_comes_before_the_providers_newer_record(wall, crm):
    wall.add_feed(RULES)
    wall.publish("id,n\n" + "".join(f"S{number},x\n" for number in range(3000)))
    assert wall.case("fix", "--all", "--set", "n=1").json["released"] == 3000
    finish_only(wall, wall.accept("id,n\nS7,2\n"))
    assert (len(crm.table()), crm.rows["S7"], crm.rows["S8"]) == (3000, "2", "1")
    assert wall.explain("S7", "n").values[0].value == "2"


def test_a_rejected_item_holds_up_nothing_and_comes_back_as_it_was_if_it_is_the_last(wall, crm):
    wall.add_feed(RULES)
    first = wall.accept("id,n\nA,1\n")
    wall.run()
    crm.client.receive(0).reject("the table was locked")
    wall.accept("id,n\nA,2\n")
    wall.run()
    assert wall.fcd("feed", "requeue", first.id).status == 0
    assert [each.sequence for each in crm.take()] == [1, 2]


@pytest.mark.parametrize("mode", ["--snapshot", "--delta"])
@pytest.mark.slow
def test_delivering_again_never_undoes_newer_values(wall, crm, mode):
    wall.add_feed(RULES, mode)
    old = wall.accept("id,n\nA,1\nB,1\nC,1\n")
    wall.run()
    crm.client.receive(0).reject("the table was locked")
    wall.accept("id,n\nA,2\nB,1\n" if mode == "--snapshot" else "id,n,dq_delete\nA,2,\nC,,true\n")
    crm.take()
    assert wall.fcd("feed", "requeue", old.id).status == 0
    (again,) = crm.take()
    assert (again.sequence, again.is_revision, again.is_snapshot) == (3, True, False)
    assert crm.rows == {"A": "2", "B": "1"}
    assert wall.fcd("feed", "rejected", "--json").json == []


def test_without_a_key_an_old_snapshot_does_not_come_after_a_newer_one(wall, crm):
    wall.add_feed({"rules": RULES["rules"]}, "--snapshot")
    old = wall.accept("id,n\nA,1\n")
    wall.run()
    crm.client.receive(0).reject("the table was locked")
    wall.accept("id,n\nB,2\n")
    crm.take()
    assert wall.fcd("feed", "requeue", old.id).status == 0
    assert crm.table() == {"B": "2"}


def test_a_cancelled_message_lets_its_feed_go_on(wall, crm):
    wall.add_feed(RULES)
    stuck, later = wall.accept("id,n\nA,1\n"), wall.accept("id,n\nB,2\n")
    finish_only(wall, later)
    assert wall.fcd("message", "cancel", stuck.id).status == 0
    assert crm.table() == {"B": "2"}  # though its result has come meanwhile
    assert "has cancelled it" in wall.client("app").receive(0).error
    again = wall.fcd("message", "cancel", later.id)
    assert (again.status, "has already ended" in again.stderr) == (2, True)


@pytest.mark.slow
def test_a_steward_on_another_manager_cannot_overtake_a_message_twice(wall, crm, monkeypatch):
    wall.add_feed(RULES)
    wall.publish("id,n\nA,x\nB,x\nC,x\n")
    store, keys, statuses = prepare.stored_records, iter("ABC"), []

    def store_while_a_steward_fixes(*arguments):
        statuses.append(wall.case("fix", next(keys), "--set", "n=1").status)
        return store(*arguments)

    monkeypatch.setattr(own_entries, "_SECONDS_TO_WAIT", 0)
    monkeypatch.setattr(prepare, "stored_records", store_while_a_steward_fixes)
    wall.accept("id,n\nA,x\nD,4\n")
    assert (statuses, crm.table()) == ([0, 2], {"A": "1", "D": "4"})
    assert wall.case("fix", "B", "--set", "n=1").status == 0


def test_a_sender_gets_no_result_of_a_snapshot_that_ends_undelivered_as_it_asks(wall, monkeypatch):
    wall.add_feed(RULES, "--snapshot")
    receipt, find_sent = wall.accept("id,n\nA,1\n"), outbox.find_sent

    def find_and_then_score(*arguments):
        found = find_sent(*arguments)
        while wall.waiting:
            wall.step()
        return found

    monkeypatch.setattr(outbox, "find_sent", find_and_then_score)
    assert wall.result(receipt) is None
    assert wall.result(receipt) is None
    wall.run()
    assert wall.result(receipt).is_snapshot
