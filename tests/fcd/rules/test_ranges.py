"""Limits that no value can meet together are refused in new rules."""

import json

import pytest

from fcd.errors import RuleError
from fcd.readers.source import Source

NUMBER = {"term": "n", "type": "number"}


def check(fcd, *rules, **more):
    path = fcd.write("rules.json", json.dumps({"rules": rules, **more}))
    return fcd("check", fcd.write("in.csv", "n,m\n10,a\n"), "--rules", path)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([NUMBER | {"min": 10, "max": 9}], "max 9 is below min 10"),
        ([NUMBER | {"min": "1,5", "max": "1,25", "decimal": ","}], "max 1,25 is below min 1,5"),
        ([NUMBER | {"min": 1}, {"term": "N", "max": -1}], "max -1 is below min 1"),
        ([NUMBER | {"min": 2, "max": 1, "when": "m = 'a'"}], "max 1 is below min 2"),
        ([{"term": "n", "type": "date", "min": "2024-02-01", "max": "2024-01-31"}], "below min"),
        ([{"term": "n", "min_length": 10, "max_length": 9}], "max_length 9 is below min_length"),
    ],
)
def test_a_maximum_below_the_minimum_is_refused(fcd, rules, cause):
    done = check(fcd, *rules)
    assert (done.status, cause in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    "rules",
    [
        [NUMBER | {"min": 9, "max": 10}],
        [NUMBER | {"min": "10.0", "max": 10, "min_length": 2, "max_length": 2}],
        [NUMBER | {"min": 5}, {"term": "n", "max": 1, "when": "m = 'b'"}],
        [NUMBER | {"min": 5}, {"term": "n", "max": 1, "severity": "warn"}],
        [{"term": "n", "min_length": 2}, {"term": "m", "max_length": 1}],
    ],
)
def test_limits_that_can_be_met_are_taken(fcd, rules):
    assert check(fcd, *rules).status == 0


def test_so_are_the_limits_of_a_data_set(fcd):
    done = check(fcd, dataset={"min_records": 2, "max_records": 1})
    assert (done.status, "max_records 1 is below min_records 2" in done.stderr) == (2, True)


def test_a_stored_rule_set_still_runs_and_can_be_mended(wall, monkeypatch):
    crossed = {"rules": [NUMBER | {"min": 2, "max": 1}]}
    with monkeypatch.context() as as_before:
        as_before.setattr("fcd.scoring.program.refuse_empty_ranges", lambda scope: None)
        wall.add_feed(crossed)
    assert wall.publish("n\n1\n").passed == []
    with pytest.raises(RuleError, match="below min"):
        wall.accept("n\n1\n", rules=Source("own.json", json.dumps(crossed).encode()))
    wall.set_feed({"rules": [NUMBER | {"min": 1, "max": 2}]})
    assert len(wall.publish("n\n1\n").passed) == 1
