import pytest
from sqlmodel import select

from fcd.errors import ConflictError, FcdError, NotFoundError
from fcd.scoring.sensitive import MASK
from fcd_manager.entities import decisions
from fcd_manager.entities.showing.entities import list_decisions
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.audit import AuditEntry
from fcd_runtime.storage.pages import Paging
from tests.support.entities import RULES, Entities, firm, firms, respelt

pytestmark = pytest.mark.slow

VAT, OTHER_VAT = "DE136695976", "DE811128135"


@pytest.fixture
def suppliers(wall):
    wall.add_feed(RULES)
    made = Entities(wall)
    one = firm(1, vat=VAT), firm(1, "A", vat=VAT), respelt(1, "B", vat=VAT)
    made.publish(*one, firm(2, vat=OTHER_VAT), firm(3), *firms(100))
    return made


def test_same_joins_whole_entities_and_lasts(suppliers):
    ids, joined = suppliers.ids(), [["A", "B", "S1", "S2"]]
    decision = suppliers.same("S2", "S1")
    assert (decision.is_applied, suppliers.groups()) == (True, joined)
    suppliers.publish(firm(8, "S2", vat=OTHER_VAT))
    assert suppliers.groups() == joined
    suppliers.delete("S2")
    suppliers.publish(firm(2, vat=OTHER_VAT))
    suppliers.set("same: 95")
    assert (suppliers.groups(), suppliers.entity(ids["S2"]).id) == (joined, ids["S1"])
    assert [each.number for each in suppliers.of("A").decisions] == [decision.number]

    assert suppliers.undo(decision).undone_by == "operator:operator"
    assert suppliers.groups() == [["A", "B", "S1"]]
    assert suppliers.ids() == ids
    assert suppliers.of("S2").events[-1].cause == "decision"
    with pytest.raises(ConflictError, match="undone already"):
        suppliers.undo(decision)


def test_a_record_is_taken_out_although_it_equals_another(suppliers):
    ids = suppliers.ids()
    decision = suppliers.different("S1")
    assert (suppliers.groups(), suppliers.ids()["A"]) == ([["A", "B"]], ids["S1"])
    suppliers.publish(respelt(1, "S1", vat=VAT))
    suppliers.match_again()
    assert (suppliers.groups(), suppliers.unsure()) == ([["A", "B"]], [])
    suppliers.undo(decision)
    assert suppliers.ids() == ids


def test_an_unsure_pair_is_settled_either_way(suppliers):
    suppliers.set("{same: 99.95, unsure: 50}")
    (pair,) = suppliers.unsure()
    assert (pair.record.key, pair.other.key) == ("S1", "B")
    assert "vat: equal" in [each.sentence.split(" (")[0] for each in pair.evidence]
    suppliers.set("{same: 99.9, unsure: 50}")
    suppliers.publish(firm(3, "C", street=None, phone=None, postcode=None, city=None))
    (pair,) = suppliers.unsure()
    decision = suppliers.different("S3", "C")
    assert suppliers.unsure() == []
    suppliers.undo(decision)
    assert [(each.record.key, each.other.key) for each in suppliers.unsure()] == [("S3", "C")]
    suppliers.same("S3", "C")
    assert (suppliers.unsure(), suppliers.groups()[-1]) == ([], ["C", "S3"])


def test_contradictions_are_refused(suppliers):
    suppliers.same("S1", "S2")
    suppliers.different("S3", "S2")
    with pytest.raises(ConflictError, match="decision 2 says that f/S3 and f/S2 are not the"):
        suppliers.same("S3", "S1")
    with pytest.raises(ConflictError, match="decision 1 says that f/S1 and f/S2 are the same"):
        suppliers.different("S2")
    with pytest.raises(ConflictError, match="f/S3 is alone in its entity"):
        suppliers.different("S3")
    with pytest.raises(FcdError, match="two different records"):
        suppliers.same("S3", "S3")
    with pytest.raises(NotFoundError, match="holds no record"):
        decisions.say_same(suppliers.logs, OPERATOR, suppliers.name, 1, 10**30)
    suppliers.same("S3", "B")  # only a link holds B with the others, and gives way
    assert suppliers.ids()["S3"] == suppliers.ids()["B"] != suppliers.ids()["S2"]
    assert suppliers.ids()["S1"] == suppliers.ids()["S2"]


def test_a_chosen_value_lasts_and_stays_out_of_the_audit_log(suppliers):
    chosen = respelt(1, "B")["name"]
    assert suppliers.of("A").golden["name"] == firm(1)["name"]
    decision = suppliers.choose("B", "NAME")
    assert (decision.term, decision.value) == ("name", chosen)
    assert suppliers.of("A").origins["name"].record == suppliers.number("B")
    suppliers.publish(firm(1, "B", vat=VAT))
    suppliers.match_again()
    entity = suppliers.of("A")
    assert (entity.golden["name"], entity.origins["name"].reason) == (chosen, "steward")
    assert suppliers.like(firm(1)).entities[0].golden["name"] == chosen
    suppliers.undo(decision)
    assert suppliers.of("A").golden["name"] == firm(1)["name"]
    with suppliers.database.read() as session:
        entries = session.exec(select(AuditEntry).filter_by(subject="suppliers/1")).all()
    assert [each.action for each in entries] == ["entity-decision.added", "entity-decision.changed"]
    assert not any(chosen in each.details for each in entries)


def test_a_refusal_masks_a_sensitive_key(wall):
    wall.add_feed(RULES | {"sensitive": ["id"]})
    made = Entities(wall)
    made.publish(firm(1), firm(2))
    decisions.say_same(made.logs, OPERATOR, made.name, 1, 2)
    with pytest.raises(ConflictError) as refusal:
        decisions.say_different(made.logs, OPERATOR, made.name, 1, 2)
    assert f"f/{MASK} (record 1) and f/{MASK} (record 2) are the same" in str(refusal.value)


@pytest.mark.parametrize("since", ["nothing", "a change", "a respelt key"])
def test_a_chosen_value_ends_with_a_take_back_of_its_version(wall, since):
    wall.add_feed(RULES)
    made, key = Entities(wall), "a"
    made.publish(firm(1), firm(1, key), *firms(40))
    made.choose(key, "city")
    made.publish(firm(1, key, name=None, city="Bonn"))
    assert wall.case("fix", key, "--set", f"name={firm(1)['name']} & Co").status == 0
    made.follow()
    made.choose(key, "name")
    if since == "a change":
        made.publish(firm(1, key, name=None, city="Bonn", phone=None))
    elif since == "a respelt key":
        fixing, key = {"term": "id", "fix": {"sql": "UPPER(id)"}}, "A"
        wall.set_feed({**RULES, "rules": [*RULES["rules"], fixing]}, "--clean")
        made.publish(firm(2))
    assert made.of("S1").golden["name"].endswith("& Co")
    wall.case("undo", key)
    made.follow()
    assert made.of("S1").golden["name"] == firm(1)["name"]
    _, name = sorted(made.read(list_decisions, Paging()).items, key=lambda each: each.number)
    assert (name.undone_by, name.value) == ("system:fcd", None)
    if since != "a respelt key":
        assert [each.term for each in made.of("S1").decisions] == ["city"]


def test_a_chosen_value_ends_when_its_record_leaves_the_entity(suppliers):
    suppliers.choose("B", "name")
    suppliers.publish(firm(9, "B"))
    names = [suppliers.of(key).golden["name"] for key in ("S1", "B")]
    assert names == [firm(1)["name"], firm(9)["name"]]
    suppliers.choose("A", "name")
    suppliers.delete("A")
    suppliers.publish(firm(1, "A", vat=VAT))
    assert suppliers.of("A").decisions == []

    before = suppliers.choose("S3", "city")
    merge = suppliers.same("S2", "S3")
    suppliers.choose("S3", "name")
    assert suppliers.of("S2").golden["city"] == firm(3)["city"]
    suppliers.undo(merge)
    assert [each.number for each in suppliers.of("S3").decisions] == [before.number]
