"""Which of several sheets hold the records."""

import pytest

from fcd.errors import InputError
from tests.fcd.readers.workbook.making import ods_of, read, rows_of, xls, xlsx

DATA = rows_of("id,name,country / V1,Ash,DE / V2,Elm,ZZ")
COVER = rows_of("Supplier export / Ask purchasing before you edit it")
FEBRUARY = rows_of("id,name,country / V3,Oak,FR")
each_kind = pytest.mark.parametrize("make", [xlsx, xls, ods_of])


def _read(content, terms, **options):
    return read(content, expected_terms=frozenset(terms.split()), **options)


@each_kind
@pytest.mark.parametrize(
    ("other", "terms", "is_hidden"),
    [
        (COVER, "country", False),
        (COVER, "", False),
        (COVER, "land", False),
        (rows_of("Author,Ann / Version,3 / Owner,Purchasing"), "country", False),
        (rows_of("Field,Meaning / id,Our number / country,ISO code"), "id country", False),
        (rows_of("country,label / DE,Germany"), "id country", False),
        (rows_of("country / DE / FR"), "country", True),
        (rows_of("unit,label / KG,Kilogram"), "", True),
        (DATA[:1], "id country", False),
    ],
)
def test_the_sheet_with_the_terms_is_read(make, other, terms, is_hidden):
    table = _read(make(DATA, Other=other, hidden=["Other"] * is_hidden), terms)
    assert (table.reading["sheet"], table.collect()["id"].to_list()) == ("Data", ["V1", "V2"])
    assert ["not from 'Other'" in each for each in table.warnings] == [True] * (not is_hidden)


@each_kind
@pytest.mark.parametrize(
    ("other", "terms", "hidden"),
    [
        (FEBRUARY, "country", []),
        (FEBRUARY, "", []),
        (FEBRUARY, "country", ["Other"]),
        (FEBRUARY, "country", ["Data"]),
        (rows_of("February /  / country,ID / FR,V3"), "id name country", []),
        (rows_of("id,name,land / V3,Oak,FR"), "country", []),
        (rows_of("V3,Oak,FR / V4,Fir,AT"), "country", []),
        (rows_of("V3,Oak,FR"), "country", []),
        (rows_of("vendor,iban / V1,DE00"), "country name iban", []),
        (rows_of("unit,label / KG,Kilogram"), "", []),
        (COVER, "country", ["Data"]),
    ],
)
def test_where_another_sheet_may_hold_records_the_user_chooses(make, other, terms, hidden):
    content = make(DATA, Other=other, hidden=hidden)
    with pytest.raises(InputError, match=r"'Other'.*'Data'.* name one with --sheet"):
        _read(content, terms)
    assert _read(content, terms, sheet="Data").collect().height == 2


@each_kind
def test_all_sheets_with_records_as_one_table(make):
    march = rows_of("March /  / country,ID,name / AT,V4,Fir")
    table = _read(make(DATA, Cover=COVER, Feb=FEBRUARY, Mar=march), "country", sheet="*")
    assert table.collect()["country"].to_list() == ["FR", "AT", "DE", "ZZ"]
    assert table.reading["skipped"] == [{"row": 1, "kind": "title", "sheet": "Mar"}]


def test_sheets_with_other_columns_are_not_joined():
    content = xlsx(DATA, Feb=rows_of("id,name,land / V3,Oak,ZZ"))
    with pytest.raises(InputError, match="sheet 'Data': this is read together with 'Feb', but"):
        _read(content, "country", sheet="*")


def test_long_sheets_of_an_ods_follow_one_another():
    def rows(prefix):
        return [["id", "name"], *([f"{prefix}{number}", "Ash"] for number in range(450))]

    table = _read(ods_of(rows("C"), A=rows("A"), Empty=[], B=rows("B")), "id", sheet="*")
    assert table.collect()["id"].to_list() == [row[0] for each in "ABC" for row in rows(each)[1:]]


def test_a_suppliers_workbook_gives_back_its_passed_and_its_quarantined_records(fcd):
    data = "id,supplier,value\n1,Ash,5\n2,Ash,x\n"
    rules = "rules: [{term: value, type: integer}]"
    out = fcd.check(data, rules, "--format", "xlsx", "--split-by", "supplier").out
    (workbook,) = out.glob("by-*")
    again = fcd.check(workbook.read_bytes(), rules, file="in.xlsx")
    assert (again.column("id"), again.quarantined) == (["2", "1"], [1])
