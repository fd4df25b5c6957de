"""The receiver hears of every record that it must drop, and of every one that it keeps stale."""

import json
import time
from unittest import mock

import pytest
from sqlmodel import delete, update

from fcd.errors import InputError
from fcd_manager.history.tables import FeedHistory, Retraction
from fcd_manager.publish import own_entries
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from fcd_manager.retention.redaction import forget_acknowledged
from tests.support.commands import read_csv
from tests.support.dictionaries import SUPPLIERS
from tests.support.messages import NAMES, valid_tree
from tests.support.receivers import rows_of

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
WHY = ("--reason", "asked the supplier")


def keys(frame):
    return frame["id"].to_list()


@pytest.mark.parametrize("withholding", ["--withhold", "--deliver-all"])
@pytest.mark.slow
def test_a_record_that_turns_bad_is_stale_and_one_that_is_absent_is_removed(wall, crm, withholding):
    wall.add_feed(RULES, "--snapshot", withholding)
    wall.accept("id,n\nA,1\nB,1\nC,1\nNEVER,x\n")
    wall.accept("id,n\nA,x\nC,2\nNEW,x\n")
    first, second = crm.take()
    assert (first.is_snapshot, second.is_snapshot) == (True, False)
    assert (keys(second.stale), keys(second.removed)) == (["A"], ["B"])
    assert crm.rows == {"A": "1", "C": "2"}
    wall.accept("id,n\nC,2\n")
    (third,) = crm.take()
    assert (third.is_snapshot, keys(third.removed), crm.rows) == (True, ["A"], {"C": "2"})


def test_a_delta_names_the_stale_before_history_has_caught_up(wall, crm):
    wall.add_feed(RULES, "--withhold")
    for rows in ("A,1", "A,x\nB,x", "B,1", "A,y\nB,y\nC,y"):
        wall.accept(f"id,n\n{rows}\n")
    assert [keys(each.stale) for each in crm.take()] == [[], ["A"], [], ["A", "B"]]


@pytest.mark.slow
def test_a_delta_deletes_and_the_later_row_of_a_key_counts(wall, crm):
    wall.add_feed(RULES | {"dataset": {"min_records": 1}})
    wall.accept("id,n\nA,1\nB,1\nC,1\nHELD,x\n")
    wall.accept("id,n,dq_delete\nA,,true\nHELD,,true\nUNKNOWN,,true\n")
    gone = {"dq_delete": True}
    wall.accept([{"id": "B"} | gone, {"id": "B", "n": 2}, {"id": "C", "n": 2}, {"id": "C"} | gone])
    assert [keys(each.removed) for each in crm.take()] == [[], ["A"], ["C"]]
    assert (crm.rows, wall.failing(), wall.states("A")) == ({"B": "2"}, {}, ["passed", "vanished"])


def test_a_deletion_needs_a_key(wall):
    wall.add_feed(RULES)
    wall.add_feed({"rules": RULES["rules"]}, name="keyless")
    with pytest.raises(InputError, match="line 3: a deletion needs its key, id"):
        wall.accept("id,n,dq_delete\nA,1,\n,1,true\n")
    with pytest.raises(InputError, match="no rules name a 'key'"):
        wall.accept("id,n,dq_delete\nA,1,true\n", "keyless")


@pytest.mark.slow
def test_an_undone_fix_takes_the_record_back_or_puts_back_its_last_passed_version(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,n\nOLD,1\n")
    wall.accept("id,n\nOLD,x\nNEW,x\n")
    wall.run()
    wall.case("fix", "--all", "--set", "n=2")
    assert crm.table() == {"OLD": "2", "NEW": "2"}
    assert wall.case("undo", "OLD", "NEW").json["removed"] == 1
    (result,) = crm.take()
    assert (keys(result.removed), keys(result.stale), crm.rows) == (["NEW"], ["OLD"], {"OLD": "1"})


@pytest.mark.slow
def test_a_waiver_that_ends_takes_its_record_back(wall, crm, clock):
    wall.add_feed(RULES)
    wall.publish("id,n\nA,x\n")
    wall.case("waive", "A", "--until", "1d", *WHY)
    assert crm.table() == {"A": "x"}
    clock.advance(days=2)
    end_due_waivers(wall.manager.logs)
    assert (crm.table(), list(wall.failing())) == ({}, ["A"])


@pytest.mark.slow
def test_a_discard_removes_what_was_delivered_and_spares_an_older_version(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,n\nA,1\nB,1\n")
    wall.accept("id,n\nB,x\n")
    crm.take()
    wall.case("discard", "A", "--revision", "1", *WHY)
    wall.case("discard", "B", *WHY)
    assert crm.table() == {"B": "1"}
    wall.case("undo", "A")
    assert crm.table() == {"A": "1", "B": "1"}


@pytest.mark.slow
def test_a_fixed_key_is_the_one_that_is_removed(wall, crm):
    wall.add_feed({"key": ["id"], "rules": [{"term": "id", "pattern": "S[0-9]"}]})
    wall.publish("id,n\ns-1,1\n")
    wall.case("fix", "s-1", "--set", "id=S1")
    assert crm.table() == {"S1": "1"}
    wall.accept("id,dq_delete\ns-1,true\n")
    assert crm.table() == {}


@pytest.mark.parametrize("mode", ["--snapshot", "--delta"])
@pytest.mark.slow
def test_a_discarded_duplicate_is_delivered_when_the_other_is_gone(wall, crm, mode):
    wall.add_feed({"key": ["id"], "rules": [{"term": "vat", "unique": True}]}, mode)
    wall.publish("id,vat\nA,1\nB,1\n")
    wall.case("discard", "B", *WHY)
    wall.case("recheck", "A")
    assert crm.table() == {"A": "1"}
    wall.accept("id,vat\nB,1\n" if mode == "--snapshot" else "id,dq_delete\nA,true\n")
    assert (crm.table(), wall.failing()) == ({"B": "1"}, {})
    assert wall.explain("B").revisions[-1].cause == "discard ended"


@pytest.mark.slow
def test_an_erased_record_is_removed_and_then_its_key_goes_too(wall, crm, fcd):
    wall.add_feed(RULES)
    wall.accept("id,n\nZebulon-77,1\nB,1\n")
    crm.take()
    assert fcd("erase", "Zebulon-77", "--feed", "f", "--yes", "--json").json["removals"] == 1
    assert crm.table() == {"B": "1"}
    forget_acknowledged(wall.manager.database, wall.manager.store)
    assert not list((fcd.folder / "home").glob("blobs/messages/*/keys/*"))


@pytest.mark.slow
def test_the_keys_come_in_the_receivers_words_through_every_door(wall, fcd):
    fcd("dictionary", "import", fcd.write("terms.csv", SUPPLIERS))
    rules = {"key": ["Nummer", "Land"], "rules": [{"term": "Firma", "required": True}]}
    wall.add_feed(rules, "--snapshot", "--from-vocabulary", "erp", "--to-vocabulary", "crm")
    wall.publish("Nummer,Land,Firma\n1,Frankreich,a\n2,Deutschland,b\n3,Frankreich,c\n")
    wall.accept("Nummer,Land,Firma\n2,Deutschland,\n3,Frankreich,c\n")
    wall.run()
    told = fcd("receive", "--as", "crm", "--out", "night", "--format", "xml", "--json").json
    report = json.loads((fcd.folder / "night" / "report.json").read_text())
    place = {"feed": "f", "sequence": 2, "is_snapshot": False, "is_revision": False}
    assert place.items() <= told.items()
    assert place.items() <= report.items()
    assert read_csv(fcd.folder / "night" / "removed.csv") == [{"id": "1", "country": "FR"}]
    assert read_csv(fcd.folder / "night" / "stale.csv") == [{"id": "2", "country": "DE"}]
    tree = valid_tree((fcd.folder / "night" / "result.xml").read_bytes())
    assert tree.xpath("m:removed//@value-ref", namespaces=NAMES) == ["1", "FR"]
    assert tree.xpath("m:stale//@value-ref", namespaces=NAMES) == ["2", "DE"]
    assert fcd("feed", "export", "f", "--out", "table.csv", "--json").json["sequence"] == 2
    assert sorted(tuple(row.values()) for row in read_csv(fcd.folder / "table.csv")) == [
        ("2", "DE", "b"),
        ("3", "FR", "c"),
    ]


@pytest.mark.slow
def test_many_keys_come_as_a_file(wall, crm):
    wall.add_feed(RULES)
    wall.accept("id,n\n" + "".join(f"S{number},1\n" for number in range(3000)))
    wall.accept("id,dq_delete\n" + "".join(f"S{number},1\n" for number in range(1, 3000)))
    assert crm.table() == rows_of(crm.client.export("f").records) == {"S0": "1"}


@pytest.mark.slow
def test_waivers_end_although_one_of_their_records_is_being_deleted(wall, crm, clock, monkeypatch):
    wall.add_feed(RULES)
    wall.publish("id,n\nA,x\nB,x\n")
    wall.case("waive", "--all", "--until", "1d", *WHY)
    crm.take()
    wall.accept("id,dq_delete\nA,true\n")
    clock.advance(days=2)
    with monkeypatch.context() as patch:  # the deletion ends while the waivers' end waits for it
        patch.setattr(
            own_entries, "time", mock.Mock(monotonic=time.monotonic, sleep=lambda _: wall.run())
        )
        end_due_waivers(wall.manager.logs)
    assert (crm.table(), list(wall.failing())) == ({}, ["B"])


@pytest.mark.slow
def test_a_waiver_that_runs_out_in_a_closed_feed_ends_when_that_is_reopened(wall, crm, clock):
    wall.add_feed(RULES)
    wall.publish("id,n\nA,x\n")
    wall.case("waive", "A", "--until", "1d", *WHY)
    crm.take()
    wall.fcd("feed", "retire", "f")
    clock.advance(days=2)
    end_due_waivers(wall.manager.logs)
    wall.set_feed(None)
    end_due_waivers(wall.manager.logs)
    assert (crm.table(), list(wall.failing())) == ({}, ["A"])


@pytest.mark.slow
def test_what_was_taken_back_before_the_upgrade_is_no_part_of_the_table(wall, crm, clock):
    wall.add_feed(RULES)
    wall.accept("id,n\nOLDER,1\nDISCARDED,1\n")
    wall.publish("id,n\nUNDONE,x\nWAIVED,x\nCHANGED,x\nOLDER,x\nFIXED,x\n")
    wall.case("fix", "UNDONE", "CHANGED", "OLDER", "FIXED", "--set", "n=2")
    wall.case("waive", "WAIVED", "--until", "1d", *WHY)
    wall.case("undo", "UNDONE", "OLDER")
    wall.case("discard", "DISCARDED", "--revision", "1", *WHY)
    wall.accept("id,n\nCHANGED,y\n")
    crm.take()
    clock.advance(days=2)
    end_due_waivers(wall.manager.logs)
    assert crm.table() == {"OLDER": "1", "CHANGED": "2", "FIXED": "2"}
    with wall.manager.database.write() as session:  # as the migration leaves 0.1.0's history
        session.exec(delete(Retraction))
        session.exec(update(FeedHistory).values(needs_upgrade=True))
    assert rows_of(crm.client.export("f").records) == crm.rows


@pytest.mark.parametrize("ending", ["runs out", "undone"])
@pytest.mark.slow
def test_a_waiver_ends_although_the_rules_no_longer_fit_its_record(wall, crm, clock, ending):
    checks = [{"term": "n", "type": "integer"}]
    wall.add_feed({"key": ["id"], "rules": checks})
    wall.publish("id,n,label\nA,x,old\n")
    wall.case("waive", "A", "--until", "1d", "--reason", "agreed")
    assert list(crm.table()) == ["A"]
    # The provider no longer sends the column, and the rules derive it.
    unfit = {"key": ["id"], "derive": {"label": "id"}, "rules": checks}
    rules = ("--rules", wall.fcd.write("unfit.json", json.dumps(unfit)), "--compatibility", "none")
    assert wall.fcd("--stop-feed", "f", "feed", "set", "f", *rules).status == 0
    if ending == "undone":
        wall.case("undo", "A")
    else:
        clock.advance(days=2)
        end_due_waivers(wall.manager.logs)
    assert (crm.table(), wall.failing()) == ({}, {"A": ["n.type"]})
    assert "under f version 1" in wall.fcd("explain", "A", "--feed", "f").stdout
    refused = wall.case("fix", "A", "--set", "n=1")
    assert (refused.status, "already has a column" in refused.stderr) == (2, True)
