"""A contract's tolerances and variables, where a server reads it."""

import json

import pytest

from fcd.errors import RuleError
from fcd.readers.source import Source
from fcd.tables import collector


def contract(values, **operator):
    rule = {"metric": "invalidValues", "arguments": {"validValues": values}, **operator}
    schema = [{"name": "t", "properties": [{"name": "cur", "quality": [rule]}]}]
    return {"kind": "DataContract", "apiVersion": "v3.2.0", "schema": schema}


def records(wrong, total):
    return [{"cur": "XXX" if n < wrong else "EUR"} for n in range(total)]


@pytest.mark.slow
@pytest.mark.parametrize("total", [10, 100_000])
def test_a_tolerance_holds_for_each_message_alone(wall, monkeypatch, total):
    monkeypatch.setattr(collector, "_BATCH_CELLS", 120_000)
    wall.add_feed(contract(["EUR"], mustBeLessThan=20, unit="percent"))
    for wrong in (total // 5 - 1, total // 5, 0):
        wall.accept(records(wrong, total))
    assert [result.report["passed"] for result in wall.delivered()] == [total, 0, total]


def test_a_contract_that_is_sent_sees_nothing_of_the_servers_environment(wall, monkeypatch):
    monkeypatch.setenv("HOME_CURRENCY", "XXX")
    wall.add_feed(None)

    def publish(value):
        rules = Source("rules", json.dumps(contract([value], mustBe=0)).encode())
        return wall.publish(records(1, 2), rules=rules)

    assert publish("${HOME_CURRENCY:-EUR}").passed[0]["cur"] == "EUR"
    with pytest.raises(RuleError, match="the variable 'HOME_CURRENCY' has no value"):
        publish("${HOME_CURRENCY}")
