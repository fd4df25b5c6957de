"""Message by message, a set must come to what the kernel makes of the receivers' tables at once."""

import random
from collections import defaultdict

import polars as pl
import pytest
from sqlmodel import select

from fcd.matching import match_records
from fcd.matching.records import IDENTITY, SOURCE, Records
from fcd.rules.match import parse_match
from fcd.rules.yaml_text import read_yaml
from fcd_manager.entities.storage import golden, stored_sets
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.tables import IndexPage
from fcd_manager.entities.updating import follower, rounds
from fcd_manager.entities.updating.rounds import Round
from fcd_manager.history.recording.recorder import record_delivered
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.columns import now
from tests.support.entities import RULES, SETTINGS, Entities, firm, firms, respelt
from tests.support.long_form import sized

pytestmark = pytest.mark.slow


def at_once(table):
    terms = tuple(firm(0))
    frame = pl.DataFrame(
        [[each[t] for t in terms] for each in table.values()],
        orient="row",
        schema={f"c{at}": pl.String for at in range(len(terms))},
    )
    own = pl.lit("f").alias(SOURCE), pl.col("c0").hash().alias(IDENTITY)
    settings = parse_match(read_yaml(SETTINGS, "settings"))
    entity = match_records(Records(terms, frame.with_columns(*own)), settings).entity
    groups = defaultdict(list)
    for key, each in zip(table, entity, strict=True):
        groups[each].append(key)
    return sorted(sorted(keys) for keys in groups.values() if keys[1:])


def drawn(draw, key):
    """A few firms in several spellings, and neighbours who share their address and phone."""
    number, name = draw.randrange(6), firm(draw.randrange(50, 53))["name"]
    ways = firm(number, key), respelt(number, key), firm(number, key, street=None)
    return draw.choice([*ways, *ways, firm(number, key, name=name), firm(number, key, city=None)])


def unsure_entities(suppliers):
    return sorted(sorted((p.record.entity, p.other.entity)) for p in suppliers.unsure())


@pytest.mark.parametrize("seed", range(sized(usual=1, long=20)))
def test_message_by_message_gives_the_entities_of_all_at_once(wall, monkeypatch, seed):
    monkeypatch.setattr(rounds, "DRIFT_SHARE", 1000)
    draw, table = random.Random(seed), {each["id"]: each for each in firms(60)}
    wall.add_feed(RULES)
    suppliers = Entities(wall, match=SETTINGS)
    suppliers.publish(*table.values())
    matched_at, seen, ended = suppliers.view().matched_at, set(), set()
    for _ in range(sized(usual=12, long=40)):
        keys = [f"K{number}" for number in draw.sample(range(30), draw.randint(1, 6))]
        if draw.random() < 0.25:
            suppliers.delete(*keys)
            table = {key: each for key, each in table.items() if key not in keys}
        else:
            table |= {key: drawn(draw, key) for key in keys}
            suppliers.publish(*(table[key] for key in keys))
        assert suppliers.groups() == at_once(table)
        ids = set(suppliers.ids().values())
        assert ids.isdisjoint(ended)
        ended, seen = ended | seen - ids, ids
    view, listed, unsure = suppliers.view(), suppliers.listed(), unsure_entities(suppliers)
    assert (view.matched_at, view.records, view.entities) == (matched_at, len(table), len(seen))
    assert suppliers.groups()
    with suppliers.database.read() as session:
        made = golden.golden_entities(StoredSet.named(session, suppliers.name), seen)
    assert [tuple(each.golden.values()) for each in listed] == made.golden.values.rows()
    suppliers.match_again()
    assert (suppliers.listed(), unsure_entities(suppliers)) == (listed, unsure)


def test_a_set_that_grows_from_three_records_ends_with_the_settings_of_all(wall):
    wall.add_feed(RULES)
    suppliers = Entities(wall)
    records = [*firms(200), *(respelt(1000 + number, f"D{number}") for number in range(20))]
    random.Random(1).shuffle(records)
    for start, end in ((0, 3), (3, 8), (8, 60), (60, 210), (210, 220)):
        suppliers.publish(*records[start:end])
    expected = sorted([f"D{number}", f"S{1000 + number}"] for number in range(20))
    assert (suppliers.groups(), suppliers.view().changed_since) == (expected, 10)
    with suppliers.database.write() as session:
        assert StoredSet.named(session, suppliers.name).state.due_at > now()
        stored_sets.note(session, suppliers.name, due_at=now())
    suppliers.follow()
    whole = Entities(wall, name="whole")
    assert (whole.groups(), suppliers.view().changed_since) == (expected, 0)
    assert suppliers.view().settings == whole.view().settings


def test_a_round_counts_once_after_a_crash_and_beside_another(wall_on_each_database):
    wall = wall_on_each_database
    wall.add_feed(RULES)
    suppliers = Entities(wall)
    suppliers.publish(firm(1), firm(2, name='Nul \0 "Ünï" \\ 🙂'), *firms(40))
    wall.publish([respelt(1, "A"), {"id": "S1000", "dq_delete": "true"}])
    database = suppliers.database
    record_delivered(database, suppliers.store, "f")

    def prepared():
        with database.snapshot() as session:
            made = Round(suppliers.store, StoredSet.named(session, suppliers.name))
            made.match()
        return made

    def crash_before_the_commit():
        made = prepared()
        with database.write() as session:
            made.store(session)
            raise KeyboardInterrupt

    first, second = prepared(), prepared()
    with pytest.raises(KeyboardInterrupt):
        crash_before_the_commit()
    assert suppliers.view().is_behind
    with database.write() as session:
        first.store(session)
    with pytest.raises(OutdatedError), database.write() as session:
        second.store(session)
    view = suppliers.view()
    assert (view.is_behind, view.records, view.entities, view.changed_since) == (False, 42, 41, 2)
    assert suppliers.groups() == [["A", "S1"]]
    assert suppliers.of("S2").golden["name"] == 'Nul \0 "Ünï" \\ 🙂'
    assert [each.id for each in suppliers.like(firm(1)).entities] == [suppliers.ids()["A"]]
    suppliers.undo(suppliers.different("A"))
    assert suppliers.groups() == [["A", "S1"]]


def test_the_index_is_made_anew_for_another_version(wall):
    wall.add_feed(RULES)
    suppliers = Entities(wall)
    suppliers.publish(firm(1), firm(1, "A"), *firms(20))
    ids = suppliers.ids()
    with suppliers.database.write() as session:
        stored_sets.note(session, suppliers.name, indexed_by="another")
        for page in session.exec(select(IndexPage)).all():
            session.delete(page)
    suppliers.follow()
    assert [each.id for each in suppliers.like(firm(1)).entities] == [ids["S1"]]
    assert suppliers.ids() == ids


def test_very_many_equal_names_neither_join_nor_fill_a_page(wall):
    wall.add_feed(RULES)
    suppliers = Entities(wall, match=SETTINGS)
    suppliers.publish(*(firm(number, name="Muster Bau GmbH") for number in range(1000)))
    suppliers.publish(firm(5, "A", name="Muster Bau GmbH"), firm(5000, name="Muster Bau GmbH"))
    assert (suppliers.groups(), suppliers.view().changed_since) == ([["A", "S5"]], 2)
    with suppliers.database.read() as session:
        assert max(map(len, session.exec(select(IndexPage.entries)))) < 2000


def test_a_request_leaves_a_long_match_to_the_follower_and_its_decision_waits(wall, monkeypatch):
    monkeypatch.setattr(follower, "_QUICK_RECORDS", 10)
    wall.add_feed(RULES)
    suppliers = Entities(wall)
    suppliers.publish(firm(1), firm(2))
    wall.publish(firms(20))
    assert (suppliers.same("S1", "S2").is_applied, len(suppliers.listed())) == (False, 2)
    suppliers.follow()
    assert (suppliers.groups(), len(suppliers.listed())) == ([["S1", "S2"]], 21)
