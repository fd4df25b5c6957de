"""A snapshot empties no table by accident, and a file that holds only some records is none."""

import io
from unittest import mock

import pytest
from sqlmodel import func, select

from fcd.errors import InputError
from fcd_manager.history.recording import recorder
from fcd_manager.history.tables import Level
from tests.support.bmecat import catalogue, product
from tests.support.receivers import rows_of

RULES = {"key": ["id"], "dataset": {"min_records": 0}, "rules": [{"term": "n", "type": "integer"}]}


def night(records, n=1):
    return "id,n\n" + "".join(f"S{number},{n}\n" for number in range(records))


def alerts(wall):
    return [each["kind"] for each in wall.fcd("alerts", "--json").json]


@pytest.mark.parametrize("left", [0, 78], ids=["a header alone", "cut off"])
@pytest.mark.slow
def test_too_many_absent_records_stay_until_a_steward_confirms(wall, crm, left):
    wall.add_feed(RULES, "--snapshot")
    wall.accept(night(100))
    wall.accept(night(left, 2))
    _, short = crm.take()
    assert (short.is_snapshot, short.removed.height, alerts(wall)) == (False, 0, ["vanishing"])
    assert crm.rows == {f"S{number}": "2" if number < left else "1" for number in range(100)}
    assert wall.fcd("feed", "confirm", "f", "--json").json["vanished"] == 100 - left
    assert crm.table() == {f"S{number}": "2" for number in range(left)}
    assert wall.states("S99") == ["passed", "vanished"]
    assert "no record of the feed 'f' waits" in wall.fcd("feed", "confirm", "f").stderr


@pytest.mark.slow
@pytest.mark.parametrize(("absent", "is_kept"), [(2, False), (3, True)])
def test_after_a_crash_the_limit_counts_the_records_from_before(wall, crm, absent, is_kept):
    """The feed has ten records. The snapshot changes them, brings five back and adds five."""
    wall.add_feed(RULES, "--snapshot")
    wall.accept(night(15))
    wall.accept(
        [{"id": f"S{n}", "n": None, "dq_delete": True} for n in range(10, 15)], snapshot=False
    )
    assert len(crm.table()) == 10
    wall.accept([{"id": f"S{n}", "n": "2"} for n in range(absent, 20)])
    with (
        mock.patch.object(recorder, "ReceiverChanges", side_effect=SystemExit),
        pytest.raises(SystemExit),
    ):
        wall.run()
    assert crm.table().keys() == {f"S{n}" for n in range(0 if is_kept else absent, 20)}
    with wall.manager.database.read() as session:
        totals = session.exec(select(func.sum(Level.added), func.sum(Level.changed))).one()
    assert tuple(totals) == (15 + 10, 10 - absent)


@pytest.mark.parametrize(
    ("limit", "before", "after", "is_kept"),
    [
        (None, 10, 8, False),
        (None, 10, 7, True),
        (None, 9, 0, False),
        ("50%", 10, 5, False),
        ("100%", 50, 0, False),
        (1, 3, 2, False),
        (1, 3, 1, True),
    ],
)
def test_the_limit(wall, crm, limit, before, after, is_kept):
    wall.add_feed(
        RULES | ({"dataset": {"min_records": 0, "max_vanished": limit}} if limit else {}),
        "--snapshot",
    )
    wall.accept(night(before))
    wall.accept(night(after))
    assert len(crm.table()) == (before if is_kept else after)


def test_a_header_alone_is_rejected_unless_the_rules_allow_no_records(wall, crm):
    wall.add_feed({"key": ["id"]}, "--snapshot")
    wall.accept(night(3))
    wall.accept(night(0))
    assert (len(crm.table()), alerts(wall)) == (3, ["rejected"])


@pytest.mark.slow
def test_a_record_that_comes_again_no_longer_waits_to_vanish(wall, crm):
    wall.add_feed(RULES, "--snapshot")
    for records in (10, 5):
        wall.accept(night(records))
    wall.accept("id,n\nS9,3\n", snapshot=False)
    wall.run()
    assert wall.fcd("feed", "confirm", "f", "--json").json["vanished"] == 4
    assert sorted(crm.table()) == ["S0", "S1", "S2", "S3", "S4", "S9"]


@pytest.mark.slow
def test_a_whole_snapshot_ends_the_wait(wall, crm):
    wall.add_feed(RULES, "--snapshot")
    for records in (10, 5, 9):
        wall.accept(night(records))
    assert len(crm.table()) == 9
    assert wall.fcd("feed", "confirm", "f").status == 2


def test_without_a_key_a_short_snapshot_is_held_back_whole(wall, crm):
    wall.add_feed({"rules": RULES["rules"]}, "--snapshot")
    wall.accept(night(10))
    wall.accept(night(3, 2))
    _, short = crm.take()
    assert ("max_vanished" in short.error, short.passed.height, len(crm.rows)) == (True, 0, 10)
    assert rows_of(crm.client.export("f").records) == crm.rows
    wall.fcd("feed", "confirm", "f")
    assert (
        crm.table()
        == rows_of(crm.client.export("f").records)
        == dict.fromkeys(["S0", "S1", "S2"], "2")
    )


@pytest.mark.parametrize("withholding", ["--withhold", "--deliver-all"])
def test_a_rejected_snapshot_is_no_snapshot(wall, crm, fcd, withholding):
    wall.add_feed(RULES | {"dataset": {"min_records": 3}}, "--snapshot", withholding)
    wall.accept(night(3))
    crm.take()
    wall.accept(night(2, 2))
    wall.run()
    assert fcd("receive", "--as", "crm").status == 3
    (result,) = crm.take()
    assert (result.is_snapshot, result.passed.height, len(crm.rows)) == (False, 0, 3)
    assert ("needs at least 3" in (result.error or "")) == (withholding == "--withhold")


@pytest.mark.parametrize("name", ["quarantined.xlsx", "quarantined.csv", "quarantined.parquet"])
@pytest.mark.slow
def test_fcds_own_file_is_a_delta_however_often_it_is_sent(wall, crm, fcd, name):
    wall.add_feed(RULES, "--snapshot")
    own = wall.accept(night(5) + "BAD,x\n")
    crm.take()
    file = io.BytesIO()
    wall.client("app").result(own.id).download(name, file)
    (fcd.folder / name).write_bytes(file.getvalue())
    wall.set_feed({"key": ["id"]})  # which mends it
    for _ in range(2):
        assert "taken for a delta" in fcd("publish", name, "--to", "crm", "--as", "app").stderr
        assert len(crm.table()) == 6
    fcd("publish", name, "--to", "crm", "--as", "app", "--snapshot")
    assert crm.table() == {"BAD": "x"}


def test_a_delta_feed_takes_no_snapshot(wall):
    wall.add_feed(RULES)
    with pytest.raises(InputError, match="the feed takes only deltas"):
        wall.accept(night(1), snapshot=True)


@pytest.mark.parametrize("is_backlog", [False, True], ids=["one by one", "all under way"])
@pytest.mark.slow
def test_bmecat_updates_change_only_what_they_name(wall, crm, fcd, is_backlog):
    text = "PRODUCT_DETAILS/DESCRIPTION_SHORT"
    wall.add_feed(
        {"key": ["SUPPLIER_PID"], "rules": [{"term": text, "required": True}]}, "--snapshot"
    )
    for document in (
        catalogue("T_NEW_CATALOG", *(product(f"P{n}", "new", f"Bolt {n}", "1.00") for n in "123")),
        catalogue(
            "T_UPDATE_PRODUCTS", product("P1", "delete"), product("P3", "update", "Nut", "3.00")
        ),
        catalogue("T_UPDATE_PRICES", *(product(p, "update", price="2.50") for p in ("P1", "P2"))),
        catalogue("T_UPDATE_PRICES", product("P3", "update", price="3.50")),
    ):
        sent = fcd("publish", fcd.write("catalogue.xml", document), "--to", "crm", "--as", "app")
        assert sent.status == 0, sent.stderr
        if not is_backlog:
            wall.run()
    assert crm.table() == {"P2": ("Bolt 2", "2.50"), "P3": ("Nut", "3.50")}
    assert wall.failing() == {}


def test_a_file_with_deletions_is_a_delta_and_needs_no_min_records(wall, crm):
    wall.add_feed(RULES | {"dataset": {"min_records": 5}}, "--snapshot")
    wall.accept(night(5))
    wall.accept("id,dq_delete\nS0,true\n")
    wall.accept("id,n\nS1,2\n", snapshot=False)
    assert crm.table() == {"S1": "2", "S2": "1", "S3": "1", "S4": "1"}
