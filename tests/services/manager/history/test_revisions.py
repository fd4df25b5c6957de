"""What counts as one record, and when its history grows."""

import random

import pytest

from fcd.errors import InputError, NotFoundError, RuleError
from fcd.readers.source import Source
from fcd_manager.history.recording import comparison
from fcd_manager.history.storage import revisions
from fcd_manager.publish import submit
from fcd_manager.requests import requests
from fcd_manager.retention.expiry import merge_buckets
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from tests.support.cranked import APP

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}


@pytest.mark.parametrize("mode", ["--snapshot", "--delta"])
@pytest.mark.slow
def test_history_and_cases_agree_with_a_plain_model(wall_on_each_database, mode, monkeypatch):
    monkeypatch.setattr(revisions, "_MOST_ROWS_IN_A_BUCKET", 1)
    wall, chance = wall_on_each_database, random.Random(mode)
    wall.add_feed(RULES, mode)
    model = {key: [] for key in ("a", "A", "b'\"\\,\r\n😀", "c")}
    for _ in range(3):
        for _ in range(10):  # these are recorded together
            keys = chance.sample(list(model), chance.randint(1, 3))
            values = {key: chance.choice(["1", "1", "2", "x", "y"]) for key in keys}
            wall.accept([{"id": key, "n": value} for key, value in values.items()])
            for key, past in model.items():
                now = values.get(key, "gone" if past and mode == "--snapshot" else None)
                past += [now] if now and [now] != past[-1:] else []
        wall.run()
        wall.cases()
        merge_buckets(wall.manager.database)
    state_of = {"1": "passed", "2": "passed", "gone": "vanished"}
    closed = []
    for key, past in model.items():
        states = [state_of.get(value, "quarantined") for value in past]
        assert wall.states(key) == states
        ends = zip(range(1, len(states)), states, states[1:], strict=False)
        closed += [(key, n) for n, was, now in ends if was == "quarantined" != now]
    assert sorted((c.key, c.revision) for c in wall.cases(are_open=False)) == sorted(closed)
    held = {key: (len(past), past[-1]) for key, past in model.items() if past[-1] in "xy"}
    assert {case.key: (case.revision, case.values["n"]) for case in wall.cases()} == held


def test_the_same_values_in_another_form_are_no_change(wall):
    wall.add_feed(RULES)
    wall.publish("id,n,tag\nS1,1,a\n")
    wall.publish("TAG;note;n;id\na;;1;S1\n")
    wall.publish([{"id": "S2", "tag": ["x", "y"]}, {"id": "S1", "n": 1, "tag": ["a"]}])
    assert wall.states("S1") == ["passed"]


@pytest.mark.slow
def test_records_that_share_a_key_or_lack_one_stay_apart(wall):
    wall.add_feed(RULES, "--snapshot")
    long = "k" * 300
    nightly = f"id,n\nS1,1\nS1,x\nS1 ~2,y\n,z\n{long}a,v\n{long}b,w\n"
    wall.publish(nightly)
    wall.publish(nightly)
    cases = {case.values["n"]: case for case in wall.cases()}
    assert [cases[n].key for n in "xy"] == ["S1 ~2", "S1 ~2 ~1"]
    assert {n: case.revision for n, case in cases.items()} == dict.fromkeys("1xyzvw", 1)
    assert wall.explain("S1").copies == ["S1 ~2"]
    assert wall.explain(f"{long}b", "n").values[0].value == "w"
    wall.set_feed(None, "--delta")
    wall.publish("id,n\nS1,1\n")
    assert (wall.states("S1 ~2"), len(wall.cases())) == (["quarantined", "vanished"], 4)


def test_a_key_of_several_terms(wall):
    wall.add_feed({"key": ["plant", "id"]})
    wall.publish("plant,id,n\nP1, 7 ,a\nP2,7,b\n")
    assert wall.explain("P2 + 7", "n").values[0].value == "b"
    assert wall.explain("P1 + 7", "n").values[0].value == "a"


def test_a_rejected_snapshot_makes_no_record_vanish(wall):
    wall.add_feed(RULES | {"dataset": {"min_records": 2}}, "--snapshot")
    wall.publish("id,n\nS1,1\nS2,2\n")
    assert wall.publish("id,n\nS1,5\n").passed == []
    assert (wall.states("S1"), wall.states("S2"), wall.cases()) == (["passed"], ["passed"], [])


def test_history_follows_the_order_of_acceptance_and_not_of_results(wall):
    wall.add_feed(RULES)
    for value in "121":
        wall.accept([{"id": "S1", "n": value}])
    slow = wall.waiting.pop(1)
    wall.run()
    assert len(wall.states("S1")) == 1
    wall.send(slow)
    wall.run()
    changes = [each.changes[0].after for each in wall.explain("S1").revisions[1:]]
    assert changes == ["2", "1"]


@pytest.mark.parametrize("kind", ["--delta", "--snapshot"])
@pytest.mark.slow
def test_a_row_without_a_key_is_one_case_however_often_it_is_sent(wall, kind):
    wall.add_feed({"rules": RULES["rules"]}, kind)
    first, *_ = (wall.publish(text).id for text in ("n\n1\nx\n", "n\nx\n1\n", "n\n2\nx\n"))
    (case,) = wall.cases()
    assert wall.states(case.key) == wall.states(f"{first}:2") == ["quarantined"]
    with pytest.raises(NotFoundError):
        wall.explain(f"{first}:1")
    assert wall.case("fix", f"{first}:2", "--set", "n=3").json["released"] == 1
    assert [row["n"] for row in wall.released()] == ["3"]
    assert [row["n"] for row in wall.publish("n\nx\ny\n").passed] == ["3"]
    assert [case.values for case in wall.cases()] == [{"n": "y"}]
    wall.set_feed({"rules": [{"term": "n", "required": True}]})
    wall.publish("n\nx\ny\n")
    assert wall.cases() == []


@pytest.mark.slow
def test_a_large_message_that_is_cut_short_is_recorded_whole_later(wall, monkeypatch):
    wall.add_feed(RULES, "--snapshot")
    rows = (f"S{n},{'x' if n % 1000 == 0 else n},{'.' * 300}" for n in range(120_000))
    wall.accept("\n".join(["id,n,filling", *rows]))
    monkeypatch.setattr(comparison, "_BLOCKS_IN_A_TRANSACTION", 1)
    enter, calls = comparison.writer.enter, []

    def fail_the_second(*arguments):
        calls.append(enter(*arguments))
        if len(calls) == 2:
            raise OSError

    monkeypatch.setattr(comparison.writer, "enter", fail_the_second)
    with pytest.raises(OSError):  # noqa: PT011
        wall.run()
    cases = wall.cases()
    assert {case.key: case.row for case in cases} == {
        f"S{n}": n + 2 for n in range(0, 120_000, 1000)
    }
    assert [wall.states(key) for key in ("S1", "S119999")] == [["passed"]] * 2


@pytest.mark.slow
def test_a_damaged_message_holds_up_no_later_one(wall, fcd):
    wall.add_feed(RULES)
    wall.publish("\n".join(["id,n", *(f"S{n},{'1' * 99}" for n in range(5000))]))
    next((fcd.folder / "home").glob("blobs/messages/*/records/*")).write_bytes(b"rot")
    wall.publish("id,n\nT,x\n")
    assert list(wall.failing()) == ["T"]
    assert [alert["kind"] for alert in fcd("alerts", "--json").json] == ["unrecorded"]


def test_a_stray_file_is_no_snapshot(wall):
    wall.add_feed(RULES, "--snapshot")
    with pytest.raises(InputError, match="needs its key, and 'id' is no column"):
        wall.accept("n\n1\n")
    with pytest.raises(RuleError, match="none of the rules' terms"):
        wall.accept("[.ShellClassInfo]\nIconIndex=1\n")


def test_an_answer_changes_no_history(wall):
    wall.add_feed(RULES)
    wall.publish("id,n,name\nS1,x,a\n")
    asked = requests.open_request(
        wall.manager.intake, Caller("crm", "default"), requests.NewRequest(provider="app")
    )
    answer = Submission(Source("in.csv", b"id,name\nS1,a\nS2,b\n"), request_id=asked.id)
    submit.submit(wall.manager.intake, APP, answer)
    wall.run()
    assert wall.states("S1") == ["quarantined"]
    with pytest.raises(NotFoundError):
        wall.states("S2")


def test_messages_of_one_shape_are_recorded_together_however_each_was_stored(wall):
    wall.add_feed(RULES)
    for prefix, filling in (("A", ""), ("B", "." * 500)):
        wall.accept(
            "\n".join(["id,n,filling", *(f"{prefix}{n},x,{filling}" for n in range(200)), ""])
        )
    wall.run()
    assert len(wall.cases()) == 400
