"""A set holds just what its feeds' receivers' tables hold."""

import pytest

from fcd.errors import ConflictError, FcdError, RuleError
from fcd_manager.delivery.export import export
from fcd_manager.entities import members, sets
from fcd_manager.entities.showing import entities
from fcd_manager.entities.storage import records
from fcd_runtime.callers import OPERATOR, Caller
from tests.support.dictionaries import SUPPLIERS
from tests.support.entities import RULES, SETTINGS, Entities, firm, firms, respelt
from tests.support.quarantine import IBAN

pytestmark = pytest.mark.slow

STRICT = {"key": ["id"], "rules": [*RULES["rules"], {"term": "postcode", "pattern": "[0-9]{5}"}]}


def held(suppliers, feed="f"):
    """The set's records, which must be those of the feed's export."""
    suppliers.follow()

    def values(masking):
        rows = records.of_all(masking.stored.session, suppliers.name).filter(records.IS_HELD)
        return [masking.record(row).values for row in rows.to_dicts()]

    found = {each["id"]: each for each in suppliers.read(values)}
    exported = export(suppliers.logs, OPERATOR, feed).records
    assert found == {row["id"]: row for frame in exported for row in frame.to_dicts()}
    assert suppliers.view().records == len(found)
    return {key: each for key, each in found.items() if len(key) < 5}


def test_only_what_has_passed_goes_in_and_stewards_are_followed(wall):
    wall.add_feed(STRICT)
    suppliers = Entities(wall)
    suppliers.publish(firm(1), firm(2), firm(1, "A", postcode="x"), *firms(80))
    assert set(held(suppliers)) == {"S1", "S2"}
    suppliers.publish(firm(2, postcode="y"))
    assert held(suppliers)["S2"] == firm(2)

    assert wall.case("fix", "A", "--set", f"postcode={firm(1)['postcode']}").status == 0
    assert (held(suppliers)["A"], suppliers.groups()) == (firm(1, "A"), [["A", "S1"]])
    assert wall.case("undo", "A").status == 1
    assert set(held(suppliers)) == {"S1", "S2"}

    assert wall.case("fix", "A", "--set", "postcode=12345", "--set", "id=B").status == 0
    assert set(held(suppliers)) == {"S1", "S2", "B"}
    assert suppliers.of("B").records[-1].key == "B"
    assert wall.fcd("erase", "A", "--feed", "f", "--yes").status == 0
    assert set(held(suppliers)) == {"S1", "S2"}
    with suppliers.database.read() as session:
        assert not {"A", "B"} & set(records.of_all(session, suppliers.name)["key"])


def test_a_snapshot_takes_out_what_it_lacks(wall):
    wall.add_feed(RULES, "--snapshot")
    suppliers = Entities(wall)
    suppliers.publish(firm(1), firm(1, "A"), firm(2), *firms(40))
    ids = suppliers.ids()
    suppliers.publish(firm(1, "A"), firm(2), *firms(40))
    assert set(held(suppliers)) == {"A", "S2"}
    assert suppliers.ids()["A"] == ids["S1"]


def test_a_respelt_key_keeps_its_entity_and_its_decisions(wall):
    wall.add_feed(RULES)
    suppliers = Entities(wall)
    suppliers.publish(firm(1, "s1"), firm(1, "A"), firm(2, "s2"), *firms(60))
    suppliers.different("s1")
    ids = suppliers.ids()
    fixing = {"term": "id", "fix": {"sql": "UPPER(id)"}}
    wall.set_feed({**RULES, "rules": [*RULES["rules"], fixing]}, "--clean")
    suppliers.publish(firm(2, "s2", name=" Bonn AG "))
    assert (set(found := held(suppliers)), found["S2"]["name"]) == ({"S1", "S2", "A"}, "Bonn AG")
    assert suppliers.ids() == {key.upper(): entity for key, entity in ids.items()}


def test_of_records_that_a_value_map_gives_one_key_the_latest_stays(wall):
    lines = [
        "identifier,vocabulary,term,value,shared_value",
        "K#1,own,id,old,K",
        "K#1,own,id,new,K",
    ]
    wall.fcd("dictionary", "import", wall.fcd.write("d.csv", "\n".join([*lines, "K#1,their,id,,"])))
    wall.add_feed(RULES, "--from-vocabulary", "own", "--to-vocabulary", "their")
    suppliers = Entities(wall)
    suppliers.publish(firm(1, "old"), *firms(40))
    suppliers.publish(firm(2, "new"))
    assert held(suppliers) == {"K": firm(2, "K")}
    suppliers.delete("new")
    assert held(suppliers) == {"K": firm(1, "K")}


def test_terms_meet_through_concepts_and_feeds_come_and_go(wall):
    wall.fcd("dictionary", "import", wall.fcd.write("d.csv", SUPPLIERS))
    wall.fcd("app", "add", "asker", "--vocabulary", "erp", "--steward")
    wall.add_feed(RULES, "--from-vocabulary", "crm")
    wall.add_feed({"key": ["Nummer"], "rules": []}, "--from-vocabulary", "erp", name="g")

    def german(record):
        names = {"id": "Nummer", "name": "Firma", "city": "CITY"}
        return {names.get(t, t): value for t, value in record.items()} | {"Land": "Deutschland"}

    wall.publish([german(respelt(1, "S2")), german(firm(3))], "g")
    suppliers = Entities(wall)
    suppliers.publish(firm(1, country="DE"), firm(2, country="FR"))
    ids = suppliers.ids()
    suppliers.add_feed("g")
    assert suppliers.view().terms == [*firm(1), "country"]
    entity = suppliers.of("S2", "g")
    assert (entity.id, [each.values["country"] for each in entity.records]) == (
        ids["S1"],
        ["DE"] * 2,
    )
    (found,) = suppliers.like(german(firm(3)), Caller("asker", "default", 2)).entities
    assert "country: equal" in found.explanation
    assert found.golden["country"] == "DE"

    suppliers.change(members.remove_member, "g")
    with entities.shown_to(suppliers.database, suppliers.store, OPERATOR, suppliers.name) as early:
        assert [each.feed for each in entities.show_entity(early, ids["S1"]).records] == ["f"]
    assert (suppliers.ids(), suppliers.view().records) == (ids, 2)


def test_learnt_settings_can_be_edited_and_set_again(wall):
    wall.add_feed({**RULES, "match": {"duplicate_free": ["f"]}})
    suppliers = Entities(wall)
    suppliers.publish(firm(1), respelt(1, "A"), *firms(10))
    learnt, ids = suppliers.view().settings, suppliers.ids()
    assert "{term: name, kind: organization}" in learnt
    suppliers.set(learnt)
    assert (suppliers.view().given, suppliers.view().settings) == (learnt, learnt)
    assert (suppliers.ids(), suppliers.groups()) == (ids, [["A", "S1"]])
    suppliers.change(sets.change_settings, sets.SetSettings(rule_set="f"))
    assert suppliers.groups() == []
    suppliers.set(None)
    assert suppliers.ids() == ids

    for match, cause in {
        "terms: [{term: nmae, kind: person}]": "'nmae', which no feed.*'name'",
        "duplicate_free: [g]": "source 'g', which is no feed",
        "terms: [{term: name, kind: identifier, format: nope}]": "nope",
        "terms: [{term: name, kind: person}]\ncandidates: [{equal: city}]": "not among the",
        "same: 20\nunsure: 30": "line 2",
    }.items():
        with pytest.raises(RuleError, match=cause):
            suppliers.set(match)


def test_a_set_that_cannot_match_says_why_and_recovers(wall):
    wall.add_feed({"rules": RULES["rules"]}, name="keyless")
    with pytest.raises(FcdError, match="needs rules with a 'key'"):
        Entities(wall, ["keyless"])
    wall.add_feed({"key": ["id"], "rules": []})
    suppliers = Entities(wall)
    suppliers.follow()
    assert (suppliers.like(firm(1)).entities, suppliers.listed()) == ([], [])
    suppliers.publish({"id": "S1"}, {"id": "S2"})
    assert "no column tells what a record is" in suppliers.view().problem
    with pytest.raises(ConflictError, match="cannot match: no column tells"):
        suppliers.like(firm(1))
    suppliers.publish(firm(1), firm(1, "S2"))
    assert (suppliers.view().problem, suppliers.ids()) == (None, {"S1": 1, "S2": 1})
    suppliers.delete("S1", "S2")
    assert (suppliers.view().entities, suppliers.like(firm(1)).entities) == (0, [])


def test_a_sensitive_value_in_another_column_is_masked_and_not_compared_for_a_reader(wall):
    iban = {"term": "iban", "format": "iban"}
    wall.add_feed({**RULES, "sensitive": ["iban"], "rules": [iban]})
    suppliers = Entities(wall, match=SETTINGS)
    slipped = firm(1, city=IBAN, iban=None), respelt(1, "A", city=IBAN, iban=None)
    suppliers.publish(*slipped, firm(2, iban=IBAN))
    entity = suppliers.of("S1")
    assert (len(entity.links), entity.golden["city"]) == (1, "***")
    assert IBAN not in entity.model_dump_json()
    assert "city:" not in entity.model_dump_json()
    assert suppliers.like(firm(1, city=IBAN)) == suppliers.like(firm(1, city="DE00"))
    assert "city: equal" in suppliers.of("S1", reveal=True).model_dump_json()


def test_a_feed_that_leaves_takes_the_names_of_its_terms_along(wall):
    wall.add_feed(RULES)
    wall.add_feed(RULES, name="g")
    suppliers = Entities(wall, ("f", "g"))
    suppliers.publish(firm(1), firm(2))
    suppliers.publish(firm(1, "G1", margin="7"), feed="g")
    assert "margin" in suppliers.view().settings
    suppliers.change(members.remove_member, "g")
    entity = suppliers.of("S1")
    assert entity.golden == entity.records[0].values == firm(1)
    assert "margin" not in suppliers.view().model_dump_json()
