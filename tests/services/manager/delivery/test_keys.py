"""The receiver knows a record only by the key that it was given, however that came about."""

import unicodedata

import pytest

from fcd.errors import FcdError
from tests.support.receivers import table_of

CHECKS = [{"term": "n", "type": "integer"}]
RULES = {"key": ["id"], "rules": CHECKS}
WHY = ("--reason", "asked the supplier")


def map_values(wall, *pairs):
    lines = ["identifier,vocabulary,term,value,shared_value", "X#ID,erp,id,,", "X#ID,crm,id,,"]
    lines += [f"X#ID,erp,id,{own},{shared}" for own, shared in pairs]
    imported = wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", "\n".join(lines)))
    assert imported.status == 0, imported.stderr


def add_translating_feed(wall, *options, vocabulary="erp"):
    ends = ("--from-vocabulary", "erp", "--to-vocabulary", "crm")
    wall.add_feed(RULES | {"vocabulary": vocabulary}, *ends, *options)


@pytest.mark.parametrize("spelling", ["é1  ", unicodedata.normalize("NFD", "é1")])
@pytest.mark.slow
def test_a_key_arrives_in_one_spelling(wall, crm, spelling):
    wall.add_feed(RULES)
    sent = wall.accept([{"id": spelling, "n": "1"}])
    wall.accept([{"id": "é1", "n": "2"}])
    assert table_of(crm) == {"é1": "2"}
    assert wall.result(sent).passed[0]["id"] == "é1"
    wall.accept([{"id": spelling, "dq_delete": True}])
    assert table_of(crm) == {}


@pytest.mark.slow
def test_two_values_that_are_mapped_to_one_key_are_one_row(wall, crm):
    map_values(wall, ("a1", "one"), ("a2", "one"))
    add_translating_feed(wall, "--snapshot")
    wall.accept("id,n\na1,1\n")
    wall.accept("id,n\na2,2\n")
    assert table_of(crm) == {"one": "2"}
    wall.accept("id,n\na1,3\n", snapshot=False)
    assert table_of(crm) == {"one": "3"}
    for text in ("a2,4", "a1,3"):
        wall.accept(f"id,n\n{text}\n", snapshot=False)
    assert table_of(crm) == {"one": "3"}
    wall.accept("id,dq_delete\na1,true\na2,true\n")
    assert table_of(crm) == {}


@pytest.mark.parametrize(
    "ending",
    [
        lambda wall: wall.accept("id,dq_delete\na2,true\n"),
        lambda wall: wall.case("discard", "a2", "--revision", "1", *WHY),
        lambda wall: wall.fcd("erase", "a2", "--feed", "f", "--yes"),
    ],
    ids=["deleted", "discarded", "erased"],
)
@pytest.mark.slow
def test_the_earlier_of_two_records_under_one_key_comes_back(wall, crm, ending):
    map_values(wall, ("a0", "one"), ("a1", "one"), ("a2", "one"))
    add_translating_feed(wall)
    for number in (1, 0, 2):
        wall.accept(f"id,n\na{number},{number}\n")
    assert table_of(crm) == {"one": "2"}
    ending(wall)
    assert table_of(crm) == {"one": "0"}


@pytest.mark.parametrize("vocabulary", ["erp", "crm"])
@pytest.mark.slow
def test_a_changed_value_map_moves_the_receivers_rows(wall, crm, vocabulary):
    map_values(wall)
    add_translating_feed(wall, vocabulary=vocabulary)
    wall.accept("id,n\ngone,1\nchanged,1\nquiet,1\nsame,1\n")
    crm.take()
    map_values(wall, ("gone", "GONE"), ("changed", "CHANGED"), ("quiet", "QUIET"))
    wall.accept("id,n,dq_delete\ngone,,true\nchanged,2,\n")
    assert table_of(crm) == {"CHANGED": "2", "QUIET": "1", "same": "1"}


@pytest.mark.slow
def test_records_follow_a_change_of_the_key(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,plant,n\nA,1,1\nB,1,1\nC,1,1\nD,1,1\n")
    wall.accept("id,plant,n\nD,1,x\n")
    crm.take()
    wall.set_feed({"key": ["id", "plant"], "rules": CHECKS})
    wall.accept("id,plant,n,dq_delete\nA,1,,true\nB,1,2,\nC,1,x,\n")
    wall.accept("id,plant,dq_delete\nB,1,true\nD,1,true\n")
    first, second = crm.take()
    assert (first.removed.rows(), first.stale.rows()) == ([("A", "1")], [("C", "1")])
    assert second.removed.rows() == [("B", "1"), ("D", "1")]
    assert crm.client.export("f").records.rows() == [("C", "1", "1")]


@pytest.mark.parametrize("erased", ["Zebulon", "Zebulon + 1"])
@pytest.mark.slow
def test_a_record_that_has_followed_the_key_is_erased_under_either(wall, crm, erased):
    wall.add_feed(RULES)
    wall.accept("id,plant,n\nZebulon,1,1\n")
    wall.set_feed({"key": ["id", "plant"], "rules": CHECKS})
    wall.accept("id,plant,n\nB,1,1\n")
    crm.take()
    assert wall.fcd("erase", erased, "--feed", "f", "--yes").status == 0
    assert table_of(crm) == {"B": ("1", "1")}
    for key in ("Zebulon", "Zebulon + 1"):
        assert wall.explain(key).state == "erased"


@pytest.mark.slow
def test_a_snapshot_under_a_new_key_lacks_only_what_it_lacks(wall, crm):
    wall.add_feed(RULES, "--snapshot")
    rows = [f"S{number},{number}\n" for number in range(20)]
    wall.accept("".join(["id,n\n", *rows]))
    wall.set_feed({"key": ["n"], "rules": CHECKS})
    wall.accept("".join(["id,n\n", *rows[1:]]))
    _, second = crm.take()
    assert (second.is_snapshot, second.removed.rows()) == (True, [("0",)])


@pytest.mark.slow
def test_a_record_is_deleted_under_the_key_that_a_fix_gave_it(wall, crm):
    wall.add_feed({"key": ["id"], "rules": [{"term": "id", "pattern": "S[0-9]"}]})
    wall.publish("id,n\nx1,1\n")
    wall.case("fix", "x1", "--set", "id=S1")
    wall.accept("id,n\nS1,2\n")
    assert table_of(crm) == {"S1": "2"}
    wall.accept("id,dq_delete\nS1,true\n")
    assert table_of(crm) == {}


def test_a_plus_in_a_key_of_several_terms(wall, crm):
    wall.add_feed({"key": ["a", "b"]})
    keys = [("x + y", "z"), ("x", "y + z"), ("x +", "y"), ("x", "+ y"), ("x", "y ++ z")]
    for key in keys:
        wall.accept([dict(zip("ab", key, strict=True))])
    wall.accept([{"a": "x + y", "b": "z", "dq_delete": True}])
    assert crm.take()[-1].removed.rows() == keys[:1]
    assert crm.client.export("f").records.rows() == keys[1:]


@pytest.mark.slow
def test_a_discarded_copy_is_checked_again_when_the_other_is_gone(wall, crm):
    wall.add_feed({"key": ["id"], "rules": [{"term": "id", "unique": True}]}, "--snapshot")
    wall.accept("id,n\nA,0\n")
    wall.publish("id,n\nA,1\nA,2\n")
    wall.case("discard", "A", *WHY)
    wall.case("recheck", "A ~2")
    assert table_of(crm) == {"A": "2"}
    wall.accept("id,n\nA,1\n")
    assert table_of(crm) == {"A": "1"}


IBAN = "DE89370400440532013000"
BY_IBAN = {"key": ["id"], "rules": [{"term": "id", "format": "iban"}, *CHECKS]}


@pytest.mark.slow
def test_an_identifier_is_one_key_in_any_spelling(wall, crm):
    printed = " de89 3704 0044 0532 0130 00"
    wall.add_feed(BY_IBAN)
    wall.accept([{"id": printed, "n": "1"}])
    wall.accept([{"id": IBAN, "n": "2"}])
    assert table_of(crm) == {IBAN: "2"}
    wall.accept([{"id": printed, "n": "x"}])
    assert crm.take()[-1].stale.rows() == [(IBAN,)]
    assert len(wall.explain(printed).revisions) == 3
    wall.accept([{"id": printed, "dq_delete": True}])
    assert table_of(crm) == {}


@pytest.mark.slow
def test_the_receivers_rows_follow_when_the_key_becomes_an_identifier(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,n\nDE89 3704 0044 0532 0130 00,1\nNL91 ABNA 0417 1643 00,1\n")
    crm.take()
    wall.set_feed(BY_IBAN)
    wall.accept("id,n,dq_delete\nGB82WEST12345698765432,2,\nNL91ABNA0417164300,,true\n")
    assert table_of(crm) == {IBAN: "1", "GB82WEST12345698765432": "2"}


@pytest.mark.slow
def test_a_record_without_its_key_or_with_anothers_is_held(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,n\nA,1\nB,2\nB,3\n,4\n")
    assert table_of(crm) == {"A": "1"}


@pytest.mark.slow
def test_the_last_copy_is_delivered_and_stays_so(wall, crm):
    wall.add_feed({"key": ["id"], "rules": [{"term": "id", "unique": "keep_last"}]})
    wall.accept("id,n\nA,1\nA,2\nA,3\n")
    assert [result.stale.rows() for result in crm.take()] == [[]]
    wall.case("recheck", "A")
    wall.case("recheck", "--all")
    assert table_of(crm) == {"A": "3"}
    assert crm.client.export("f").records.rows() == [("A", "3")]


def test_the_receiver_gets_the_values_that_were_checked(wall, crm):
    map_values(wall, ("a1", "one"))
    add_translating_feed(wall)
    wall.accept([{"id": i, "n": n} for i, n in ((" a1", " 1"), (" b", "NULL"), (" c", " x"))])
    (result,) = crm.take()
    assert result.passed.select("id", "n").rows() == [("one", "1"), ("b", None)]
    assert result.quarantined.select("id", "n").rows() == [(" c", " x")]
    assert crm.client.export("f").records.rows() == [("one", "1"), ("b", None)]
    story = wall.explain("a1").values[1]
    assert (story.value, story.steps[0].kind, story.steps[0].before) == ("1", "normalize", " 1")


@pytest.mark.parametrize("more", [[], [{"term": "n", "unique": True}]])
@pytest.mark.slow
def test_the_provider_settles_a_doubled_key_by_sending_it_once(wall, crm, more):
    wall.add_feed({"key": ["id"], "rules": more})
    wall.accept("id,n\nA,1\nA,2\nB,3\n")
    assert table_of(crm) == {"B": "3"}
    wall.accept("id,n\nA,2\n")
    assert (table_of(crm), wall.cases()) == ({"A": "2", "B": "3"}, [])


IBANS = {
    "DE89370400440532013000": "DE89 3704 0044 0532 0130 00",
    "NL91ABNA0417164300": "NL91 ABNA 0417 1643 00",
    "BE68539007547034": "BE68 5390 0754 7034",
}
WITH_FORMAT = RULES | {"rules": [*CHECKS, {"term": "id", "format": "iban"}]}


@pytest.mark.slow
def test_the_spellings_of_an_identifier_become_one_record(wall, crm):
    (de, de_print), (nl, nl_print), (be, be_print) = IBANS.items()
    wall.add_feed(RULES)
    wall.accept(f"id,n\n{de},1\n{nl_print},1\n{be_print},1\n")
    wall.accept(f"id,n\n{de_print},2\n{nl},2\n{be},x\n")
    crm.take()
    wall.set_feed(WITH_FORMAT)
    wall.accept("id,n\nAT611904300234573201,3\n")
    wall.run()
    assert wall.explain(be).state == "quarantined"
    assert table_of(crm) == {de: "2", nl: "2", be: "1", "AT611904300234573201": "3"}
    wall.case("fix", be_print, "--set", "n=4")
    assert table_of(crm)[be] == "4"


@pytest.mark.slow
def test_cases_and_decisions_follow_a_key_to_its_compact_form(wall, crm):
    (de, de_print), (nl, nl_print), (be, be_print) = IBANS.items()
    night = f"id,n\n{de_print},x\n{nl_print},y\n{be_print},z\n"
    wall.add_feed(RULES)
    wall.accept(night)
    wall.run()
    wall.case("fix", de_print, "--set", "n=1")
    wall.case("waive", nl_print, "--until", "30d", *WHY)
    wall.set_feed(WITH_FORMAT)
    for _ in range(2):
        sent = wall.accept(night)
        wall.run()
        assert len(wall.result(sent).passed) == 2
        assert list(wall.failing()) == [be]
        assert table_of(crm) == {de: "1", nl: "y"}


@pytest.mark.slow
def test_an_identifier_is_erased_in_the_forms_that_it_had_before(wall, crm):
    (de, de_print), (nl, _), _ = IBANS.items()
    wall.add_feed(RULES)
    first = wall.accept(f"id,n\n{de_print},1\n{nl},1\n")
    wall.set_feed(WITH_FORMAT)
    wall.accept(f"id,n\n{de},2\n")
    crm.take()
    assert wall.fcd("erase", de, "--feed", "f", "--yes").status == 0
    assert [row["id"] for row in wall.result(first).passed] == [nl]
    assert table_of(crm) == {nl: "1"}


@pytest.mark.slow
def test_an_erasure_names_the_key_as_the_receiver_still_has_it(wall, crm):
    (_, de_print), (nl, _), _ = IBANS.items()
    wall.add_feed(RULES)
    wall.accept(f"id,n\n{de_print},1\n{nl},1\n")
    crm.take()
    wall.set_feed(WITH_FORMAT)
    assert wall.fcd("erase", de_print, "--feed", "f", "--yes").status == 0
    assert table_of(crm) == {nl: "1"}


def test_the_refusal_of_a_renamed_key_leads_to_the_dictionary(wall, crm):
    map_values(wall)
    add_translating_feed(wall)
    with pytest.raises(FcdError, match=r"'id_no' is\. .* make it a synonym of 'id'"):
        wall.accept("id_no,n\na1,1\n")
    wall.fcd("dictionary", "add", "erp", "id_no", "--identifier", "X#ID", "--synonym")
    wall.accept("id_no,n\na1,1\n")
    assert table_of(crm) == {"a1": "1"}
