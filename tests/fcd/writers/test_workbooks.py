"""Workbooks out. calamine is the second reader."""

import io
import re

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fcd.writers import workbook, xlsx_files
from fcd.writers.workbook import CellMark, TextSheet, write_workbook
from tests.fcd.readers.workbook.making import marks_of, parts_of, read, sheets_of

DATA = """id,supplier,country,note
01,ACME,DE,=1+1
02,acme ,XX,ok
03,../Bo/Co,,
04,,FR,a,b
"""
RULES = """
key: [id]
rules:
  - {term: Country, required: true, source: iso3166-1}
  - {term: note, max_length: 3, severity: warn}
"""


def written(frame, marks=()):
    sheet, file = TextSheet("rows", frame.columns), io.BytesIO()
    sheet.add(frame, marks)
    write_workbook(file, [sheet])
    return file.getvalue()


PIECES = ["<r>", "</r>", "_x0041", "_x005F", "_", "=", "\r", "\n", " ", "\0", "\uffff", "&", "😀"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), min_size=1, max_size=6).map("".join)


@given(st.lists(texts.filter(bool), min_size=1, max_size=8))
@example(["<r><t>x</t></r>", "_x0041_x0042_", "_x0041\x01", "<r>\r_x000D_&</r>", "{=A1}", " "])
@example(["_x0041_&" * 4000])
def test_any_text_comes_back(values):
    frame = pl.DataFrame({"id": ["x"] * len(values), "text": values})
    assert read(written(frame), header_row=1).collect().equals(frame)


def test_long_texts_and_many_rows_go_on_and_come_back(monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_OF_A_SHEET", 2)
    values = ["a" * 32_767, "b" * 32_768, "😀" * 16_384, None, "c"]
    frame = pl.DataFrame({"text": values, "id": list("vwxyz")})
    content = written(frame, [CellMark(4, "id", "last")])
    sheets = sheets_of(content)
    assert list(sheets) == ["rows", "rows (dq_part 2)", "rows (dq_part 3)"]
    assert sheets["rows"][0] == ["text", "text (dq_part 2)", "text (dq_part 3)", "id"]
    assert ["".join(row[:3]) for row in sheets["rows"][1:]] == values[:2]
    table = read(content)
    assert table.collect().equals(frame)
    assert table.warnings == []


def test_past_the_most_notes_cells_are_still_coloured(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_NOTES", 1)
    marks = [CellMark(0, "a", "one\x01"), CellMark(0, "a", "two"), CellMark(1, "a", "three")]
    colours, notes = marks_of(written(pl.DataFrame({"a": ["x", None]}), marks))
    assert (list(colours), notes) == (["A2", "A3"], {"A2": "one\ufffd\ntwo"})


def test_the_workbooks_hold_what_the_csv_files_do(fcd):
    as_csv = fcd.check(DATA, RULES, "--findings")
    expected = {
        name: pl.read_csv(as_csv.out / f"{name}.csv", infer_schema=False).fill_null("")
        for name in ("passed", "quarantined", "findings")
    }
    expected["findings"] = expected["findings"].with_columns(pl.col("value").str.strip_prefix("'"))
    done = fcd.check(DATA, RULES, "--format", "xlsx")
    assert not list(done.out.glob("*.csv"))
    for name, frame in expected.items():
        content = (done.out / f"{name}.xlsx").read_bytes()
        assert sheets_of(content) == {name: [frame.columns, *map(list, frame.rows())]}
        assert b"<f>" not in parts_of(content)["xl/worksheets/sheet1.xml"]


def test_failing_cells_are_marked_with_the_reason(fcd):
    out = fcd.check(DATA, RULES, "--format", "xlsx").out
    colours, notes = marks_of((out / "quarantined.xlsx").read_bytes())
    assert colours == dict.fromkeys(["C2", "C3", "I4"], "FFFFC7CE")
    assert re.fullmatch(r".*iso3166-1.* \(Country.source\)", notes["C2"])
    assert notes["I4"].endswith("(record.shape)")
    assert marks_of((out / "passed.xlsx").read_bytes())[0] == {"D2": "FFFFEB9C"}


def test_a_quarantined_workbook_is_checked_again_alike(fcd):
    first = fcd.check(DATA, RULES)
    expected = [row | {"dq_record": ""} for row in first.records[1:]]
    content = (fcd.check(DATA, RULES, "--format", "xlsx").out / "quarantined.xlsx").read_bytes()
    again = fcd.check(content, RULES, file="again.xlsx")
    assert [row | {"dq_record": ""} for row in again.records] == expected


def test_each_supplier_gets_only_its_own(fcd):
    done = fcd.check(DATA, RULES, "--format", "xlsx", "--split-by", "Supplier")
    books = {path.name: sheets_of(path.read_bytes()) for path in done.out.glob("by-*")}
    assert {
        name: [
            [row[2 if sheet == "findings" else 0] for row in rows[1:]]
            for sheet, rows in book.items()
        ]
        for name, book in books.items()
    } == {
        "by-supplier-ACME.xlsx": [["02"], ["01", "02"], ["01"]],
        "by-supplier-Bo_Co.xlsx": [["03"], ["03"], []],
        "by-supplier-none.xlsx": [["04"], ["04"], []],
    }
    assert not list(fcd.check(DATA, RULES).out.glob("*.xlsx"))


def test_values_with_one_safe_name_do_not_share_a_file(fcd):
    values = ["A/B", "A B", "a?b", "none", "", "?", "é" * 200, "é" * 201]
    data = "id,supplier\n" + "".join(f"x,{value}\n" for value in values)
    out = fcd.check(data, None, "--format", "xlsx", "--split-by", "supplier").out
    assert len({path.name.casefold() for path in out.glob("by-*")}) == len(values)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--split-by", "id"], "add --format xlsx"),
        (["--format", "xlsx", "--split-by", "suplier"], "the nearest is 'supplier'"),
        (["--format", "xlsx", "--split-by", "note"], "is sensitive"),
        (["--format", "xlsx", "--split-by", "loud"], "is sensitive"),
        (["--format", "xlsx", "--split-by", "id"], "more than 3 values"),
    ],
)
def test_splits_that_are_refused(fcd, monkeypatch, arguments, cause):
    monkeypatch.setattr(xlsx_files, "MOST_FILES", 3)
    done = fcd.check(DATA, RULES + "sensitive: [note]\nderive: {loud: upper(note)}", *arguments)
    assert (done.status, done.out.exists()) == (2, False)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        (None, ["n_a", "none"]),
        ("rules: [{term: supplier, required: true, missing: [n/a]}]", ["none"]),
        ("missing: [n/a]\nrules: []", ["NULL", "none"]),
    ],
)
def test_what_counts_as_missing_gets_no_workbook_of_its_own(fcd, rules, names):
    data = "id,supplier\n1,NULL\n2,\n3, n/a\n"
    out = fcd.check(data, rules, "--format", "xlsx", "--split-by", "supplier").out
    assert {path.stem for path in out.glob("by-*")} == {f"by-supplier-{name}" for name in names}
