"""When the cleaning of a key changes, the receiver neither loses a record nor has one twice."""

import pytest

from tests.support.receivers import Receiver, table_of

pytestmark = pytest.mark.slow
MERGING = {"map": {"19": "9"}}


@pytest.fixture
def crm(wall):
    return Receiver(wall.client("crm"), wall.run)


def rules(fix=None, key="id", term="id"):
    entries = [{"term": "name", "required": True}, *([{"term": term, "fix": fix}] if fix else [])]
    return {"key": [key], "rules": entries}


def test_no_result_leaves_both_spellings_of_a_key(wall, crm):
    wall.add_feed(rules({"pad": 3}))
    wall.accept("id,name\n1,Ada\n2,Bo\n")
    crm.take()
    wall.set_feed(None, "--clean")
    wall.accept("id,name\n1,Ann\n")
    first, second = crm.take()
    assert (first.passed["id"].to_list(), first.removed.rows()) == (["001"], [("1",)])
    assert ("2",) in second.removed.rows()
    assert table_of(crm) == {"001": "Ann", "002": "Bo"}


@pytest.mark.parametrize("order", ["9,Ida\n19,Oda", "19,Oda\n9,Ida"])
@pytest.mark.parametrize(("meanwhile", "ida"), [("1,Ada", "Ida"), ("9,Isa", "Isa")])
def test_records_are_parted_when_the_fix_is_taken_back(wall, crm, order, meanwhile, ida):
    wall.add_feed(rules(), "--clean")
    wall.accept(f"id,name\n{order}\n1,Ada\n")
    wall.set_feed(rules(MERGING))
    wall.accept(f"id,name\n{meanwhile}\n")
    assert set(table_of(crm)) == {"1", "9"}
    wall.set_feed(rules())
    wall.accept("id,name\n1,Ann\n")
    assert table_of(crm) == {"1": "Ann", "9": ida, "19": "Oda"}


def test_a_fix_can_go_once_the_provider_has_mended_its_keys(wall, crm):
    wall.add_feed(rules(), "--clean")
    wall.accept("id,name\n1,Ada\n")
    wall.set_feed(rules({"pad": 3}))
    wall.accept("id,name\n2,Bo\n")
    wall.accept("id,name\n001,Ann\n002,Bob\n")
    wall.set_feed(rules())
    wall.accept("id,name\n003,Cy\n")
    assert table_of(crm) == {"001": "Ann", "002": "Bob", "003": "Cy"}


@pytest.mark.parametrize("ending", ["snapshot", "deletion"])
def test_a_record_that_has_gone_meanwhile_does_not_come_back(wall, crm, ending):
    wall.add_feed(rules(), "--clean", "--snapshot")
    wall.accept("id,name\n9,Ida\n19,Oda\n")
    wall.set_feed(rules(MERGING))
    wall.accept("id,name\n19,Odile\n", snapshot=False)
    if ending == "deletion":
        wall.accept([{"id": "9", "dq_delete": True}])
    wall.accept("id,name\n19,Odile\n", snapshot=ending == "snapshot")
    wall.set_feed(rules())
    wall.accept("id,name\n1,Ann\n", snapshot=False)
    assert table_of(crm) == {"1": "Ann", "19": "Odile"}


def test_a_parted_record_keeps_the_case_of_its_newer_version(wall, crm):
    wall.add_feed(rules(), "--clean")
    wall.accept("id,name\n9,Ida\n19,Oda\n")
    wall.set_feed(rules(MERGING))
    wall.accept("id,name\n9,\n")
    assert table_of(crm) == {"9": "Oda"}
    wall.set_feed(rules())
    wall.accept("id,name\n1,Ann\n")
    assert table_of(crm) == {"1": "Ann", "9": "Ida", "19": "Oda"}
    assert wall.failing() == {"9": ["name.required"]}


def test_a_key_of_other_terms_reaches_the_receiver_as_cleaned(wall, crm):
    wall.add_feed(rules(), "--clean")
    wall.accept("code,id,name\n1,A,Ada\n2,B,Bo\n300,C,Cy\n")
    crm.take()
    wall.set_feed(rules({"pad": 3}, key="code", term="code"))
    wall.accept("code,id,name\n1,A,Ann\n")
    assert table_of(crm) == {"001": ("A", "Ann"), "002": ("B", "Bo"), "300": ("C", "Cy")}


def test_the_key_of_a_moved_record_is_explained_as_the_receiver_has_it(wall, crm):
    wall.add_feed(rules(), "--clean")
    wall.accept("id,name\n1,Ada\n")
    wall.set_feed(rules({"pad": 3}))
    wall.accept("id,name\n2,Bo\n")
    crm.take()
    (story,) = wall.explain("001", "id").values
    steps = [(step.kind, step.before, step.after, step.rule) for step in story.steps]
    assert (story.value, steps) == ("001", [("repair", "1", "001", "id.fix.pad")])
    wall.set_feed(rules())
    wall.accept("id,name\n3,Cy\n")
    crm.take()
    (story,) = wall.explain("2", "id").values
    assert (story.value, story.steps) == ("2", [])


@pytest.mark.parametrize("first", ["1,Ada", "3,Cy"])
def test_a_record_stays_the_first_to_hold_its_value_under_a_new_key(wall, crm, first):
    entries = [{"term": "name", "unique": "keep_first", "scope": "feed"}]
    wall.add_feed({"key": ["id"], "rules": [*entries, {"term": "id", "fix": {"pad": 3}}]})
    for row in ("1,Ada", "200,Ada", "3,Cy"):
        wall.accept(f"id,name\n{row}\n")
    crm.take()
    wall.set_feed(None, "--clean")
    for row in (first, "200,Ada", "1,Ada"):
        wall.accept(f"id,name\n{row}\n")
        assert table_of(crm) == {"001": "Ada", "003": "Cy"}
    assert wall.failing() == {"200": ["name.unique"]}
