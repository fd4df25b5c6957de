"""`fcd check` and `check_frame` on deletions, and on files that FCD wrote."""

import sqlite3
from contextlib import closing

import openpyxl
import pandas as pd
import polars as pl
import pytest

from fcd_app import check_frame
from tests.support.commands import read_csv
from tests.support.dictionaries import SUPPLIERS
from tests.support.messages import valid_tree
from tests.support.scoring import read

DATA = "id,name,dq_delete\nA,a,\nB,,true\nC,,false\nD,,true\n"
RULES = "{key: [id], rules: [{term: name, required: true}]}"


def removed(done):
    return (done.out / "removed.csv").read_text()


def test_deletions_are_counted_and_not_scored(fcd):
    done = fcd.check(DATA, RULES)
    assert (done.json["records"], done.json["reading"]["deletions"]) == (2, 2)
    assert (done.column("id"), done.quarantined, removed(done)) == (["A", "C"], [2], "id\nB\nD\n")
    assert "dq_delete" not in done.records[0]
    assert "header in row 1, 2 deletions)" in fcd("check", "in.csv").stdout
    assert "removed.csv" not in fcd.check("id,name\nA,a\n", RULES).json["files"]
    assert not (done.out / "removed.csv").exists()


def test_the_last_row_of_a_key_counts(fcd):
    rows = ["A,,1", "A ,a,", "B,b,", "B,,1", "C,,1", "C,c,", "C,,1", "D,,1", "D,,1"]
    assert removed(fcd.check("\n".join(["id,name,dq_delete", *rows]), RULES)) == "id\nB\nC\nD\n"


def test_deletions_alone_are_no_empty_data_set(fcd):
    data, rules = (
        "id,dq_delete\nA,1\nB,1\n",
        "{key: [id], dataset: {min_records: %d, columns: [n]}}",
    )
    assert fcd.check(data, rules % 2).status == 0
    assert "has only deletions" in fcd("check", "in.csv").stdout
    done = fcd.check(data, rules % 3)
    reason = "the data set has no records and 2 deletions, but needs at least 3"
    assert (done.status, [each["reason"] for each in done.json["dataset"]]) == (3, [reason])
    assert removed(done) == "id\n"


def test_max_vanished_is_for_feeds_only(fcd):
    assert fcd.check(DATA, "{key: [id], dataset: {max_vanished: 0}}").status == 0


@pytest.mark.parametrize("data", ["id,name,dq_delete\nA,a,\n,b,1\n", "name,dq_delete\na,\nb,1\n"])
def test_a_deletion_needs_its_key(fcd, data):
    done = fcd.check(data, RULES)
    assert done.status == 2
    assert "in.csv, line 3: a deletion needs its key, id" in done.stderr


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("rules: []", [{"a": "x", "b": '["1","2"]'}]),
        ("key: [b]", [{"b": '["1","2"]'}]),
        ("{key: [big, a], derive: {big: upper(a)}}", [{"big": "X", "a": "x"}]),
    ],
)
def test_keys_of_every_kind(fcd, rules, expected):
    data = '{"a": "y", "c": "z"}\n{"a": "x", "b": ["1", "2"], "dq_delete": true}'
    assert read_csv(fcd.check(data, rules, file="in.jsonl").out / "removed.csv") == expected


def test_keys_are_in_the_receivers_terms(fcd):
    fcd("dictionary", "import", fcd.write("terms.csv", SUPPLIERS))
    data = "Land,dq_delete\nDeutschland,1\nFrankreich,1\nFrankreich,\n"
    assert (
        removed(fcd.check(data, "key: [Land]", "--from", "erp", "--to", "crm")) == "country\nDE\n"
    )


def test_the_res_carries_them_on(fcd):
    content = (fcd.check(DATA, RULES, "--format", "xml").out / "result.xml").read_bytes()
    valid_tree(content)
    done = fcd.check(content, file="again.xml")
    assert (done.column("id"), removed(done)) == (["A", "C"], "id\nB\nD\n")


def test_a_databases_table(fcd):
    with closing(sqlite3.connect("in.db")) as database:
        database.execute("create table t as select 'A' id, 0 dq_delete union all select 'B', 1")
    done = fcd("check", "sqlite:///in.db", "--table", "t", "--out", "out")
    assert (done.column("id"), removed(done)) == (["A"], "id\nB\n")


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_a_frames_deletions_are_in_neither_result(make):
    frame = make({"n": [9, 1, 9, 9, 3], "dq_delete": [True, None, True, True, False]})
    passed, quarantined, report = check_frame(frame, {"rules": [{"term": "n", "values": [1]}]})
    assert (list(passed["n"]), list(quarantined["n"])) == ([1], [3])
    assert (report["reading"]["deletions"], "dq_delete" in passed.columns) == (3, False)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet", "xlsx", "xml"])
def test_every_file_that_fcd_wrote_is_known_as_such(fcd, kind):
    done = fcd.check(DATA, RULES, "--format", kind)
    for stem in ["result"] if kind == "xml" else ["passed", "quarantined"]:
        name = f"{stem}.{kind}"
        assert read((done.out / name).read_bytes(), name).shape.was_scored


def test_a_mended_workbook_is_known_too_and_may_delete(fcd):
    done = fcd.check("id,name\nA,\nB,\n", RULES, "--format", "xlsx")
    book = openpyxl.load_workbook(done.out / "quarantined.xlsx")
    book.active["B2"], book.active["G1"], book.active["G3"] = "mended", "dq_delete", True
    book.save("mended.xlsx")
    table = read((fcd.folder / "mended.xlsx").read_bytes(), "mended.xlsx")
    assert (table.shape.was_scored, table.collect().rows()) == (True, [("A", "mended")])
    assert table.deletions.collect()["id"].to_list() == ["B"]


@pytest.mark.slow
def test_a_receiver_is_told_what_to_drop_and_what_to_keep(wall, fcd):
    wall.add_feed({"key": ["id"], "rules": [{"term": "name", "required": True}]})
    wall.publish("id,name\nA,a\nB,b\n")
    wall.accept("id,name,dq_delete\nA,,\nB,,true\n")
    wall.run()
    told = fcd("receive", "--as", "crm", "--out", "out")
    assert ("Drop 1 record" in told.stdout, removed(told)) == (True, "id\nB\n")
    assert "Keep 1 record" in told.stdout
    assert read_csv(told.out / "stale.csv") == [{"id": "A"}]


def test_a_receivers_term_cannot_turn_a_value_into_a_deletion(fcd):
    terms = "vocabulary,term,identifier\nerp,Sperre,S#B\ncrm,dq_delete,S#B\n"
    assert fcd("dictionary", "import", fcd.write("terms.csv", terms)).status == 0
    done = fcd.check("Sperre\ntrue\n", None, "--from", "erp", "--to", "crm")
    assert (done.status, "FCD's own name 'dq_delete'" in done.stderr) == (2, True)
