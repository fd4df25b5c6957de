"""The files and the summary of `fcd check`."""

import hashlib
import json

import polars as pl
import pytest

from tests.support.commands import read_csv

DATA = 'Id;Unit\n1;KG\n;\n2;"=1+1"\n3;-5\n'
RULES = "{key: [id], rules: [{term: unit, values: [KG], message: Use KG}]}"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_csv_files_byte_for_byte(fcd):
    out = fcd.check(DATA, RULES).out
    header = "Id,Unit,dq_record,dq_completeness,dq_accuracy,dq_findings\n"
    assert (out / "passed.csv").read_text() == header + "1,KG,1,100.00,100.00,\n"
    assert (out / "quarantined.csv").read_text() == (
        f"{header}2,=1+1,2,100.00,0.00,unit.values\n3,-5,3,100.00,0.00,unit.values\n"
    )


def test_the_report_says_what_was_read_and_when(fcd):
    done = fcd.check(DATA, RULES, "--now", "2025-01-02T03:04:05+01:00")
    assert json.loads((done.out / "report.json").read_text()) == done.json
    assert done.json["reading"] == {
        "format": "csv",
        "encoding": "utf-8",
        "delimiter": ";",
        "header_row": 1,
        "empty_rows": 1,
    }
    provenance = done.json["provenance"]
    assert provenance["input_sha256"] == hashlib.sha256(DATA.encode()).hexdigest()
    assert (provenance["time"], provenance["engine"]) == ("2025-01-02T02:04:05+00:00", "local")


def test_findings_name_the_suppliers_row_and_column_and_hold_no_formula(fcd):
    findings = read_csv(fcd.check(DATA, RULES, "--findings").out / "findings.csv")
    assert [list(row.values()) for row in findings] == [
        ["4", "2", "2", "Unit", "'=1+1", "unit.values", "score", "Use KG"],
        ["5", "3", "3", "Unit", "-5", "unit.values", "score", "Use KG"],
    ]


@pytest.mark.parametrize(
    ("name", "load"), [("jsonl", pl.read_ndjson), ("parquet", pl.read_parquet)]
)
def test_other_formats_keep_lists_and_can_be_checked_again(fcd, name, load):
    done = fcd.check(
        '[{"id": 7, "tags": ["a", "b"]}]', "rules: []", "--format", name, file="i.json"
    )
    assert names(done.out) == [
        f"passed.{name}",
        f"quarantined.{name}",
        "report.html",
        "report.json",
    ]
    assert load(done.out / f"passed.{name}").rows() == [("7", ["a", "b"], 1, 100, None, "")]
    again = fcd("check", f"out/passed.{name}", "--out", "out")
    assert again.column("tags") == ['["a","b"]']
    assert "replaced, not scored" in again.stderr
    assert f"passed.{name}" in names(done.out)  # it was the input
    assert f"quarantined.{name}" not in names(done.out)


def test_surplus_cells_are_kept_and_masked_where_any_term_is_sensitive(fcd):
    rules = "{sensitive: [iban], rules: [{term: zip, type: integer}]}"
    done = fcd.check("name,iban,zip\nA,X1,1\nB, Inc,SECRET,2\n", rules)
    assert done.column("dq_surplus") == ["", '["2"]']
    assert "SECRET" not in done.stdout


def test_a_result_with_a_derived_term_can_be_checked_again(fcd):
    rules = "derive: {big: upper(a)}"
    first = fcd.check("a\nx\n", rules)
    rows = first.records
    assert fcd.check((first.out / "passed.csv").read_text(), rules).records == rows


def test_a_run_replaces_an_earlier_runs_files_and_no_others(fcd):
    fcd.write("out/notes.txt", "mine")
    fcd.check(DATA, RULES, "--findings")
    done = fcd.check(DATA, RULES, "--format", "xml")
    assert names(done.out) == ["notes.txt", "report.html", "report.json", "result.xml"]


def test_a_refused_run_leaves_the_earlier_one(fcd):
    first = fcd.check(DATA, RULES)
    before = {path.name: path.read_bytes() for path in first.out.iterdir()}
    assert fcd.check('a\n"open\n', RULES).status == 2
    assert {path.name: path.read_bytes() for path in first.out.iterdir()} == before


def test_an_absent_column_holds_the_data_set_back(fcd):
    done = fcd.check(DATA, "dataset: {columns: [id, units]}", "--findings")
    assert done.status == 3
    assert done.column("dq_findings") == ["dataset.columns"] * 3
    assert "nearest is 'Unit'" in read_csv(done.out / "findings.csv")[0]["message"]


def test_the_summary_shows_users_text_as_text(fcd):
    fcd.write("in.csv", "unit\nKG\n[red]\x1b[2J\n")
    done = fcd("check", "in.csv", "--rules", fcd.write("r.yaml", RULES.replace("id", "unit")))
    assert done.status == 1
    for words in ("1 of 2 records passed", "Accuracy 50.00%", "Use KG", r'row 3 "[red]\x1b[2J"'):
        assert words in done.stdout
    assert names(fcd.folder) == ["in.csv", "r.yaml"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["absent.csv"], "absent.csv: cannot be read"),
        (["none/*.csv"], "no file is there"),
        (["in.csv", "--out", "in.csv/x"], "cannot be written"),
        (["in.csv", "--out", "o", "--format", "cvs"], "nearest is 'csv'"),
        (["in.csv", "--findings"], "--out"),
        (["in.csv", "--encoding", "klingon"], "unknown encoding"),
        (["in.csv", "--delimiter", '"'], "must not hold the quote"),
        (["in.csv", "--header-row", "9"], "row 9"),
        (["in.csv", "--now", "today"], "--now"),
    ],
)
def test_unusable_arguments(fcd, arguments, says):
    fcd.write("in.csv", DATA)
    done = fcd("check", *arguments)
    assert (done.status, done.stdout) == (2, "")
    assert says in done.stderr


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet"])
def test_surplus_cells_outlast_a_second_check(fcd, name):
    fcd("check", fcd.write("in.csv", "a,b\n1,2,x\n3,4\n"), "--out", "first", "--format", name)
    again = fcd("check", f"first/quarantined.{name}", "--out", "out")
    assert again.column("dq_findings") == ["record.shape"]
    assert again.column("dq_surplus") == ['["x"]']
    assert fcd("check", f"first/passed.{name}").status == 0


def test_a_row_passes_once_its_surplus_is_emptied(fcd):
    done = fcd.check('a,dq_surplus\n1,\n2,[]\n3,left\n4,"[""x""]",y\n')
    assert done.quarantined == [3, 4]
    assert done.column("dq_surplus") == ["", "", '["left"]', '["x","y"]']
