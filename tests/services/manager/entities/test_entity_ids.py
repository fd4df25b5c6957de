import pytest

from fcd.errors import InputError, NotFoundError
from fcd_manager.entities import sets
from fcd_manager.entities.storage import changes
from tests.support.entities import RULES, Entities, firm, firms, respelt

pytestmark = pytest.mark.slow


@pytest.fixture(params=[0, 150], ids=["full matches", "neighbourhoods"])
def suppliers(request, wall):
    wall.add_feed(RULES)
    made = Entities(wall)
    made.publish(firm(1), firm(2), firm(3), *firms(request.param))
    return made


def events_of(entity):
    return [(each.kind, each.entity, each.other) for each in entity.events]


def test_an_id_stays_through_messages_merges_and_splits(suppliers):
    first = suppliers.ids()
    one, two = first["S1"], first["S2"]
    suppliers.publish(respelt(1, "A"))
    suppliers.match_again()
    assert suppliers.ids() == first | {"A": one}
    (link,) = suppliers.entity(one).links
    assert link.score >= 90
    assert {"terms": ["city"], "agreement": "equal"}.items() <= next(
        each.model_dump() for each in link.evidence if each.terms == ["city"]
    ).items()

    suppliers.publish(firm(1, "S2"))
    assert suppliers.ids() == first | {"A": one, "S2": one}
    assert suppliers.entity(two).id == one
    assert events_of(suppliers.entity(one)) == [("merged", two, one)]

    suppliers.publish(firm(9, "S1"))  # the oldest record leaves the larger part
    new = max(first.values()) + 1
    assert suppliers.ids() == first | {"A": one, "S2": one, "S1": new}
    assert events_of(suppliers.entity(new)) == [("split", one, new)]

    suppliers.publish(firm(3, "S2"))  # of equal parts, the one that joins another gives way
    assert suppliers.ids() == first | {"A": one, "S2": first["S3"], "S1": new}
    assert suppliers.entity(two).id == first["S3"]
    view = suppliers.view()
    assert (view.records, view.entities) == (len(first) + 1, len(first))


def test_an_ended_id_is_never_given_again(suppliers):
    first = suppliers.ids()
    suppliers.delete("S3")
    ended = suppliers.entity(first["S3"])
    assert (ended.records, events_of(ended)) == ([], [("ended", first["S3"], None)])
    suppliers.publish(firm(3))
    assert (last := suppliers.ids()["S3"]) > max(first.values())

    suppliers.change(sets.remove_set)
    again = Entities(suppliers.wall)
    assert min(again.ids().values()) > last
    with pytest.raises(NotFoundError, match="has no entity"):
        again.entity(first["S1"])


def test_changes_name_each_changed_entity_once_and_in_order(suppliers):
    first = suppliers.ids()
    suppliers.publish(firm(1))
    suppliers.publish(respelt(2, "A"))
    suppliers.delete("S3")
    suppliers.choose("A", "name")
    suppliers.follow()
    with suppliers.database.read() as session:
        found = [(c.number, c.entities) for c in changes.after(session, suppliers.name, 0)]
    assert found == [
        (1, sorted(first.values())),
        (2, [first["S2"]]),
        (3, [first["S3"]]),
        (4, [first["S2"]]),
    ]


def test_the_question_finds_the_entity_and_stores_nothing(suppliers):
    suppliers.publish(firm(1, "A"))
    before = suppliers.view()
    answer = suppliers.like(respelt(1, "new", colour="red"))
    (found,) = answer.entities
    assert (found.id, found.outcome) == (suppliers.ids()["S1"], "same")
    assert found.golden["name"] == firm(1)["name"]
    assert [key.key for key in found.keys] == ["S1", "A"]
    assert "city: equal" in found.explanation
    assert answer.ignored == {"id": "it is not compared", "colour": "the set has no such term"}
    assert suppliers.like(firm(77)).entities == []
    assert suppliers.view() == before


def test_an_id_goes_on_meaning_the_same_thing_after_a_split(suppliers):
    suppliers.publish(firm(2, "A"), firm(3, "B"))
    first = suppliers.ids()
    suppliers.undo(suppliers.same("S1", "S2"))  # the part that came by the merge is the larger
    suppliers.publish(firm(9, "S3"))  # the older of two records becomes another firm
    ids = suppliers.ids()
    assert (ids["S1"], ids["B"]) == (first["S1"], first["B"])
    assert first["S2"] == ids["S2"] == ids["A"]
    assert ids["S3"] not in first.values()


@pytest.mark.parametrize("number", [1, 2], ids=["the older changes", "the younger changes"])
def test_both_ids_return_when_the_data_changes_back(suppliers, number):
    first = suppliers.ids()
    for _ in range(2):
        suppliers.publish(firm(3 - number, f"S{number}"))
        assert suppliers.entity(first["S2"]).id == suppliers.ids()["S2"] == first["S1"]
        suppliers.publish(firm(number))
        assert suppliers.ids() == first
    suppliers.delete("S2")
    assert suppliers.entity(first["S2"]).records == []


def test_merges_within_merges_are_undone_in_any_order(suppliers):
    suppliers.publish(firm(3, "A"))
    first = suppliers.ids()
    for step in (1, -1):
        made = [suppliers.same("S2", "S3"), suppliers.same("S1", "S2")]
        for decision in made[::step]:
            suppliers.undo(decision)
        assert suppliers.ids() == first


def test_a_merged_id_stays_with_its_thing_when_its_oldest_record_goes(suppliers):
    suppliers.publish(firm(2, "A"), firm(3, "B"))
    first = suppliers.ids()
    made = [suppliers.same("S1", "A"), suppliers.same("S1", "B")]
    suppliers.publish(firm(9, "S2"))
    suppliers.delete("S3")
    assert suppliers.ids()["S2"] not in first.values()
    assert suppliers.entity(first["S2"]).id == first["S1"]
    for decision in made:
        suppliers.undo(decision)
    assert all(suppliers.ids()[key] == first[key] for key in ("S1", "A", "B"))


def test_a_question_with_nothing_to_compare_is_refused(suppliers):
    suppliers.wall.add_feed(RULES, name="e")
    empty = Entities(suppliers.wall, ["e"], "empty")
    empty.follow()
    assert empty.like(firm(1)).entities == []
    for asked in (suppliers, empty):
        for record in ({"name": " ", "city": None}, {"name": "N/A", "street": "-", "phone": []}):
            with pytest.raises(InputError, match="nothing to compare"):
                asked.like(record)
    with pytest.raises(InputError, match="nothing to compare"):
        suppliers.like({"id": "S77", "phone": "000000000"})
