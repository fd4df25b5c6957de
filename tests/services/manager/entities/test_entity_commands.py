import datetime
import json
from pathlib import Path

import pytest

from icsapi import Refused
from tests.support.commands import read_csv
from tests.support.entities import RULES, firm, respelt

pytestmark = pytest.mark.slow


@pytest.fixture
def entity(wall):
    wall.add_feed(RULES | {"sensitive": ["phone"]})
    wall.publish([firm(1), firm(2), firm(3), respelt(1, "A/1")])

    def run(verb, *arguments, status=0):
        outcome = wall.fcd("entity", *verb.split(), "suppliers", *arguments)
        assert outcome.status == status, outcome.stderr
        return outcome.stdout + outcome.stderr

    assert "4 records, 3 entities" in run("add", "--feed", "f")
    return run


def groups(entity):
    listed = json.loads(entity("list", "--duplicates", "--json"))
    return [sorted(key["key"] for key in each["keys"]) for each in listed]


def test_entities_are_listed_shown_and_exported_with_masks(entity):
    assert groups(entity) == [["A/1", "S1"]]
    shown = entity("show", "f/A/1")
    assert "f/S1 and f/A/1, score" in shown
    assert "phone = '***' (from f/S1" in shown
    assert firm(1)["phone"] in entity("show", "f/S1", "--reveal")
    assert "3 golden records" in entity("export", "--out", "out")
    golden = {row["dq_entity"]: row for row in read_csv(Path("out/golden.csv"))}
    ids = {row["key"]: row["dq_entity"] for row in read_csv(Path("out/keys.csv"))}
    assert ids["S1"] == ids["A/1"] != ids["S2"]
    assert golden[ids["S2"]] == firm(2) | {"dq_entity": ids["S2"], "phone": "***"}


def test_a_steward_decides_and_undoes(entity):
    entity("same", "f/S2", "f/S3", "--reason", "one owner")
    entity("choose", "f/S3", "--term", "city")
    entity("different", "f/A/1")
    assert groups(entity) == [["S2", "S3"]]
    assert json.loads(entity("show", "f/S2", "--json"))["golden"]["city"] == firm(3)["city"]
    assert all(each in entity("decisions") for each in ("f/S2, f/S3", "one owner"))
    entity("undo", "1")
    entity("undo", "3")
    assert groups(entity) == [["A/1", "S1"]]
    assert "FEED/KEY, unlike 'S1'" in entity("same", "S1", "2", status=2)
    assert "no record of 'f'" in entity("different", "f/S9", status=2)


def test_the_learnt_settings_can_be_given_again(entity, wall):
    settings = entity("settings")
    entity("set", "--rules", wall.fcd.write("match.yaml", settings))
    assert entity("settings") == settings
    wrong = wall.fcd.write("wrong.yaml", "match:\n  tems: []\n")
    assert "wrong.yaml, line 2" in entity("set", "--rules", wrong, status=2)
    assert "0 records" in entity("feed remove", "f")
    assert "4 records, 3 entities" in entity("feed add", "f")
    entity("remove", status=2)
    entity("remove", "--yes")
    assert "there is no entity set" in entity("status", status=2)


def test_the_command_and_the_client_ask_for_like_entities(entity, wall):
    values = [f"{term}={value}" for term, value in firm(2).items()]
    assert ": same, score" in entity("like", *values, status=1)
    assert "no entity is like it" in entity("like", f"name={firm(77)['name']}")
    assert "TERM=VALUE" in entity("like", "name", status=2)
    client = wall.client("crm")
    answer = client.entities_like("suppliers", firm(2) | {"since": datetime.date(2020, 1, 1)})
    assert [(each.outcome, each.keys) for each in answer] == [("same", [("f", "S2")])]
    assert {"since", "phone"} <= answer.ignored.keys()
    assert not client.entities_like("suppliers", firm(77))
    with pytest.raises(Refused, match="by its path"):
        client.entities_like("suppliers", {"address": {"city": "Ulm"}})
