"""A duplicate's reason names the other record, as far as the reader may see it."""

import json

import polars as pl
import pytest

from fcd.checks.parameters import Parameters
from fcd.scoring.findings import worded
from fcd_manager.quarantine.cases import show_case
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.earlier_findings import clashes_as_data, findings_as_data


def rules(**more):
    return {"key": ["id"], "rules": [{"term": "vat", "unique": "keep_first", **more}]}


def reason_in(report):
    return report["checks"][0]["examples"][0]["reason"].removeprefix("vat is not unique: ")


def reason_of(wall, key, feed="f", caller=None):
    case = show_case(wall.manager.logs, caller or Caller("v", None, Right.VIEWER), feed, key)
    return case.findings[0].message.removeprefix("vat is not unique: ")


@pytest.mark.parametrize(
    ("sensitive", "reason"), [([], "'Zeb' in row 3 has it too"), (["id"], "row 3 has it too")]
)
def test_in_one_message(wall, sensitive, reason):
    wall.add_feed(rules() | {"sensitive": sensitive})
    text = "id,vat\nA,1\nZeb,2\nC,2\n"
    checked = wall.fcd("check", wall.fcd.write("in.csv", text), "--rules", "rules.json", "--json")
    assert reason_in(checked.json) == reason_in(wall.publish(text).report) == reason
    assert reason_of(wall, "C") == reason


def test_an_erased_duplicate_is_named_no_more(wall):
    wall.add_feed(rules())
    wall.publish("id,vat\nZeb,2\n")
    sent = wall.accept("id,vat\nZeb,2\nC,2\n")
    wall.delivered()
    assert wall.fcd("erase", "Zeb", "--feed", "f", "--yes").status == 0
    assert reason_of(wall, "C") == reason_in(wall.result(sent).report) == "row 2 has it too"


@pytest.mark.slow
def test_in_another_feed_only_for_those_who_may_read_that(wall):
    wall.fcd("app", "add", "erp2")
    wall.add_feed(rules(scope="organization"))
    ends = ("--from", "erp2", "--to", "crm", "--withhold")
    wall.set_feed(rules(scope="organization"), *ends, name="g", verb="add")
    wall.client("erp2").publish([{"id": "A", "vat": "1"}, {"id": "Zeb", "vat": "2"}], "crm")
    wall.run()
    result = wall.publish("id,vat\nC,2\n")
    assert reason_in(result.report) == "a stored record of another feed has it too"
    wall.cases("g")
    assert reason_of(wall, "C") == "'Zeb' in row 2 of the feed g has it too"
    assert "Zeb" not in json.dumps(result.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("clause", "data"),
    [
        (": most have 'it's: odd'", Parameters(most="it's: odd")),
        (", and no value leads", Parameters(is_tie=True)),
        (": record 7 has it too", Parameters(record=7)),
        (": a stored record of this feed has it too", Parameters(is_stored=True)),
        (": a stored record of another feed has it too", Parameters(is_stored=True, feed="")),
    ],
)
def test_sentences_of_the_first_release_become_data(clause, data):
    found = findings_as_data(pl.DataFrame({"message": [f"x is odd{clause}", "y is missing"]}))
    assert found.rows() == [("x is odd", data.to_json()), ("y is missing", None)]
    assert worded(found)["message"].to_list() == [f"x is odd{clause}", "y is missing"]
    rulings = clashes_as_data(pl.DataFrame({"kind": ["clash", "fix"], "value": [clause] * 2}))
    assert rulings["value"].to_list() == [data.to_json(), clause]


@pytest.mark.slow
def test_a_reason_follows_the_other_records(wall):
    checks = [{"term": "p", "determined_by": ["g"]}, {"term": "vat", "unique": "keep_first"}]
    wall.add_feed({"key": ["id"], "rules": checks}, "--snapshot")
    wall.publish("id,p,g,vat\nZ,x,1,1\nB,x,1,2\nC,y,1,1\n")
    wall.publish("id,p,g,vat\nY,k,1,1\nB,k,1,2\nC,y,1,1\n")
    wall.publish("id,p,g,vat\nB,k,1,2\nY,k,1,1\nC,y,1,1\n")
    (case,) = wall.cases()
    told = [each.parameters for each in case.findings]
    assert (told, case.revision) == ([{"most": "k"}, {"key": "Y", "row": 2}], 2)


def test_a_value_that_has_slipped_is_not_quoted_as_the_majority(wall):
    wall.add_feed(
        {"key": ["id"], "sensitive": ["pin"], "rules": [{"term": "c", "determined_by": ["g"]}]}
    )
    result = wall.publish("id,g,c,pin,z\nA,1,4711,z\nB,1,4711,z\nC,1,DE,,z\n")
    assert reason_in(result.report) == "c differs from other records with the same g"
    assert wall.cases()[0].findings[0].parameters == {}


def test_a_recheck_holds_an_outlier_whose_majority_is_not_quoted(wall):
    checks = [{"term": "pin", "determined_by": ["g"]}]
    wall.add_feed({"key": ["id"], "sensitive": ["pin"], "rules": checks})
    wall.publish("id,g,pin\nA,1,1\nB,1,1\nC,1,2\n")
    assert wall.case("recheck", "C").json["quarantined"] == 1
