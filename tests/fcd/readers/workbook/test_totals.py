"""Rows that a workbook itself shows to be totals."""

import pytest

from tests.fcd.readers.workbook.making import Formula, ods_of, read, xls, xlsx

ROWS = [["id", "country", "limit"], ["V1", "DE", 10], ["V2", "FR", 20]]


@pytest.mark.parametrize("make", [xlsx, xls, ods_of])
@pytest.mark.parametrize("label", ["All suppliers", None])
@pytest.mark.parametrize("formula", ["SUM(C2:C3)", "SUM($C$1:$C$3)", "SUBTOTAL(109,C2:C3)"])
def test_a_sum_of_the_cells_above_is_no_record(make, label, formula):
    table = read(make([*ROWS, [label, None, Formula(formula, 20)], ["V3", "AT", 5]]))
    assert table.collect()["id"].to_list() == ["V1", "V2", "V3"]
    assert table.reading["skipped"] == [{"row": 4, "kind": "total"}]


@pytest.mark.parametrize("make", [xlsx, ods_of])
@pytest.mark.parametrize(
    "row",
    [
        ["V3", "AT", Formula("SUM(C2:C3)", 30)],
        ["V3", None, Formula("SUM(D4:F4)", 7)],
        ["V3", None, Formula("SUM(D2:D3)", 7)],
        ["V3", None, Formula("SUM(C5:C9)", 7)],
        ["V3", None, Formula("SUM(C2:C3)+1", 31)],
        ["V3", None, Formula("MAX(C2:C3)", 20)],
    ],
)
def test_a_record_may_hold_a_sum(make, row):
    assert read(make([*ROWS, row])).collect()["id"].to_list() == ["V1", "V2", "V3"]


def test_a_total_needs_no_stored_result():
    assert read(xlsx([*ROWS, [None, None, Formula("SUM(C2:C3)", 0)]])).collect().height == 2


def _table(area, *names):
    columns = [{"header": name, "total_function": "count"} for name in names]
    return lambda sheet: sheet.add_table(area, {"total_row": True, "columns": columns})


def test_the_totals_row_of_a_table_is_no_record_whatever_it_holds():
    table = read(xlsx(ROWS, then=_table("A1:C4", *ROWS[0])))
    assert table.collect()["id"].to_list() == ["V1", "V2"]
    assert table.reading["skipped"] == [{"row": 4, "kind": "total"}]


def test_the_totals_row_of_a_table_beside_the_records_takes_none_of_them():
    def beside(sheet):
        _table("E1:E3", "rate")(sheet)
        sheet.write("E3", 7)

    assert read(xlsx(ROWS, then=beside)).collect()["id"].to_list() == ["V1", "V2"]
