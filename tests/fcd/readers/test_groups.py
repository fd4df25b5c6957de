"""A header of several rows, in each kind of workbook and in the CSV that is saved from it."""

import pytest

from tests.fcd.readers.workbook.making import csv_of, ods_of, read, rows_of, xls, xlsx

BODY = "V1,Ulm,DE,Graz,ZZ / V2,Nice,FR,Bonn,DE"
PATHS = "id Billing/city Billing/country Shipping/city Shipping/country"
TWO_ROWS = "id,Billing,,Shipping, / ,city,country,city,country"
each_kind = pytest.mark.parametrize("make", [csv_of, xlsx, xls, ods_of])


def _read(make, text, terms="", merges="", **options):
    content = make(rows_of(text), merges=merges.split())
    table = read(content, expected_terms=frozenset(terms.lower().split()), **options)
    assert table.warnings == []
    return " ".join(table.collect().columns), table.collect().height


@each_kind
@pytest.mark.parametrize("terms", ["", "id", "Shipping/country", "id Billing/city"])
@pytest.mark.parametrize(
    ("header", "merges"),
    [
        (TWO_ROWS, "A1:A2 B1:C1 D1:E1"),
        (TWO_ROWS, ""),
        (",Billing,,Shipping, / id,city,country,city,country", "B1:C1 D1:E1"),
        ("id,Billing,Billing,Shipping,Shipping / ,city,country,city,country", ""),
        ("id,Billing,Billing,Shipping,Shipping / id,city,country,city,country", ""),
        (",Billing,Billing,Shipping,Shipping / id,city,country,city,country", ""),
        (f"Suppliers / {TWO_ROWS}", "A1:E1 A2:A3 B2:C2 D2:E2"),
        (f"Supplier list,,,Purchasing / {TWO_ROWS}", "A1:C1 D1:E1 A2:A3 B2:C2 D2:E2"),
        (f"Suppliers / Exported:,2024-03-01 /  / {TWO_ROWS}", ""),
    ],
)
def test_groups_give_path_terms(make, header, merges, terms):
    assert _read(make, f"{header} / {BODY}", terms, merges) == (PATHS, 2)


@each_kind
@pytest.mark.parametrize(
    ("text", "terms", "names"),
    [
        ("id,Address, / ,city,zip / V1,Ulm,89073", "", "id Address/city Address/zip"),
        ("id,Address, / ,city,land / V1,Ulm,DE", "", "id Address/city Address/land"),
        ("id,Address, / ,city,land / V1,Ulm,DE", "land", "id Address/city land"),
        ("id,Address,,note / ,city,land, / V1,Ulm,DE,new", "", "id Address/city Address/land note"),
        ("id,Sales, / ,2023,2024 / V1,5,6", "", "id Sales/2023 Sales/2024"),
        (
            "id,2023,,2024, / ,a,b,a,b / V1,5,6,7,8",
            "",
            "id 2023/a 2023/b 2024/a 2024/b",
        ),
        ("id,Size, / ,38,40 / V1,5,6", "size/38", "id Size/38 Size/40"),
        ("id,Bank / ,iban / V1,DE00", "bank/iban", "id Bank/iban"),
        (",A,,B, / id,w,x,y,z / V1,1,2,3,4", "", "id A/w A/x B/y B/z"),
        (",A,,B, / id,w,x,y,z / V1,1,2,3,4", "x", "id w x y z"),
        ("id,T,,, / ,A,,B, / ,x,y,x,y / V1,1,2,3,4", "", "id T/A/x T/A/y T/B/x T/B/y"),
        (",,id,A, / ,,,x,y / ,,V1,1,2", "", "id A/x A/y"),
    ],
)
def test_other_forms(make, text, terms, names):
    assert _read(make, text, terms) == (names, 1)


@each_kind
@pytest.mark.parametrize(
    ("text", "merges", "names", "records"),
    [
        ("Suppliers / id,name,zip / V1,Ash,1", "A1:C1", "id name zip", 1),
        (",Suppliers / id,name,zip / V1,Ash,1", "B1:C1", "id name zip", 1),
        ("Supplier list,,March 2024, / id,a,b,c / V1,1,2,3", "A1:B1 C1:D1", "id a b c", 1),
        ("Plant:,,Ulm, / id,a,b,c / V1,1,2,3", "A1:B1 C1:D1", "id a b c", 1),
        ("Supplier list,,Purchasing, / id,a,b,c / V1,1,2,3", "", "id a b c", 1),
        ("Number,Firm,Land / id,name,country / V1,Ash,DE", "", "id name country", 1),
        ("id,name,,zip / V1,Ann,Lee,1 / V2,Bo,Ash,2", "B1:C1", "id name column_3 zip", 2),
        ("id,name,,zip / ,Ann,Lee,1 / V2,Bo,Ash,2", "B1:C1", "id name column_3 zip", 2),
        ("id,name,,city / ,Ann,Lee,Ulm / V2,Bo,Ash,Bonn", "", "id name column_3 city", 2),
        ("id,name,city / ,Ann,Ulm / V2,Bo,Bonn", "", "id name city", 2),
    ],
)
def test_titles_and_records_are_no_part_of_the_header(make, text, merges, names, records):
    assert _read(make, text, "id name country", merges) == (names, records)


@pytest.mark.parametrize("make", [xlsx, xls, ods_of])
def test_merged_cells_tell_where_a_group_ends(make):
    text = ",A,,B,, / id,x,y,x,y,note / V1,1,2,3,4,new"
    assert _read(make, text, merges="B1:C1 D1:E1") == ("id A/x A/y B/x B/y note", 1)
    assert _read(csv_of, text, "note") == ("id A/x A/y B/x B/y note", 1)


@each_kind
@pytest.mark.parametrize("row", [2, 3])
def test_either_row_may_be_named(make, row):
    assert _read(make, f"Suppliers / {TWO_ROWS} / {BODY}", header_row=row) == (PATHS, 2)


@each_kind
def test_named_columns_replace_the_header_down_to_the_named_row(make):
    options = {"header_row": 2, "columns": tuple("abcde")}
    assert _read(make, f"{TWO_ROWS} / {BODY}", **options) == ("a b c d e", 2)


@each_kind
def test_both_rows_are_skipped_where_they_come_again(make):
    assert _read(make, f"{TWO_ROWS} / {BODY} / {TWO_ROWS} / {BODY}") == (PATHS, 4)
