"""Which row is the header, and which character the delimiter."""

import pytest

from fcd.errors import InputError
from tests.fcd.readers.workbook import making
from tests.support.scoring import read

NAMES = ["id", "name", "land", "since"]


@pytest.mark.parametrize(
    ("content", "terms", "names", "records"),
    [
        ("id,kind,ref\n1,phone,123\n2,,456\n3,email,a@b.c\n4,fax,9", "email", "id kind ref", 4),
        ("kind,owner\nphone,Ann\nemail,Bob\nfax,Cy", "email", "kind owner", 3),
        ("id,a,b\n1,x,y\n2,email,phone", "email phone", "id a b", 2),
        ("id,name\n1,a,x,y,z\n2,b,x,y,z", "", "id name", 2),
        ("id,name\nS1,a,b,c,d\nS2,e,f,g,h", "", "id name", 2),
        ("Title\nid,name\n1,a,x,y,z\n2,b,x,y,z\n3,c,x,y,z", "", "id name", 3),
        ("id,n\n1,5\n2,6,x,y,z\n3,7,x,y,z\n4,8,x,y,z", "", "id n", 4),
        ("id,\n1,a\n2,b\n3,c", "", "id column_2", 3),
        ("name\nSmith, J\nDoe, K\nAcme", "", "name", 3),
        ("name\nSmith, J\nDoe, K", "", "name", 2),
        # What stands above a real header is still skipped.
        ("Suppliers\nid,name\n1,a\n2,b", "", "id name", 2),
        ("Suppliers\nname,city\nAcme,Bonn\nIbis,Ulm", "", "name city", 2),
        ("Suppliers,\nname,city\nAcme,Bonn\nIbis,Ulm", "", "name city", 2),
        ("Sales\nland,2023,2024\nDE,1,2\nFR,3,4", "", "land 2023 2024", 2),
        ("item,38,40\nA1,1,2\nA2,3,4", "", "item 38 40", 2),
        ("by,Ann\nfrom,SAP\na,b,c,d,e\n1,2,3,4,5\n6,7,8,9,0", "", "a b c d e", 2),
        ("from,SAP\nid,name\n1,a\n2,b", "name", "id name", 2),
        ("from,SAP\nname,city\nAcme,Bonn", "name city", "name city", 1),
        ("from,SAP\n\nname,city\nAcme,Bonn", "name", "name city", 1),
        ("from,SAP\nname,city,land\nAcme,Bonn,DE", "name", "name city land", 1),
    ],
)
def test_the_header(content, terms, names, records):
    frame = read(content, expected_terms=frozenset(terms.split())).collect()
    assert (frame.columns, frame.height) == (names.split(), records)


def test_rows_that_are_all_too_wide_fail_their_shape(fcd):
    assert fcd.check("id,name\n1,a,x,y,z\n2,b,x,y,z").column("dq_findings") == ["record.shape"] * 2


def test_of_two_delimiters_that_fit_the_one_that_is_no_punctuation_wins():
    content = "Name, Vorname;Preis, EUR\nMeier, A;1,5\nKurz, B;2,5"
    table = read(content)
    assert table.collect().rows() == [("Meier, A", "1,5"), ("Kurz, B", "2,5")]


def test_a_repeated_name_may_mean_that_there_is_no_header():
    with pytest.raises(InputError, match=r"both named '1'.*--columns"):
        read("1,1,a\nx,y,b\n")


@pytest.mark.parametrize(
    "title",
    [
        "Supplier list,,,2024-03-01\n",
        "Supplier list,,,Purchasing\n",
        "Suppliers,,,Purchasing\n",
        "Supplier list,,as of March,page 1",
        "ACME\nSupplier list,,,2024-03-01\nPlant:,Ulm,,\n",
        "# exported by SAP, client 100, user X, all",
        "# exported by SAP, client 100, user X, all, today\n# a, b, c, d",
    ],
)
def test_a_title_of_several_cells_is_not_the_header(title):
    text = f"{title}\nid,name,land,since\n" + "S1,Acme,DE,2020-01-02\n" * 9
    for content in (text.encode(), making.xlsx([line.split(",") for line in text.splitlines()])):
        table = making.read(content)
        assert (table.collect().columns, table.collect().height) == (NAMES, 9)
        assert table.warnings == []


def test_what_may_be_a_title_is_refused():
    content = "Suppliers,,March\nname,city,land\nAcme,Bonn,DE\nIbis,Ulm,FR"
    with pytest.raises(InputError, match=r"line 1: .* a title above it; .* --header-row"):
        read(content)
    assert read(content, expected_terms=frozenset(["city"])).collect().height == 2
    assert read(content, header_row=1).warnings == []


@pytest.mark.parametrize(
    "header", ["# of item,name,city", "#,name,city", "Item no,,city\n", ",name,city"]
)
def test_an_odd_header_above_plain_data_stays(header):
    table = read(f"{header}\n1,Acme,Bonn\n2,Ibis,Ulm")
    assert (table.collect().height, table.warnings) == (2, [])


@pytest.mark.parametrize(
    ("text", "terms", "cause"),
    [
        ("1,Ada,5 / 2,Bo,6", "", "looks like data.*--columns"),
        ("S1,Ada / S2,Bo / id,name / S3,Cy", "id name", "a row above it looks like a record"),
    ],
)
@pytest.mark.parametrize("make", [making.csv_of, making.xlsx])
def test_a_record_is_never_lost_as_a_header_or_a_title(make, text, terms, cause):
    content = make(making.rows_of(text))
    with pytest.raises(InputError, match=cause):
        making.read(content, expected_terms=frozenset(terms.split()))
    assert making.read(content, header_row=1).collect().height == text.count("/")


@pytest.mark.parametrize(
    "name", ["Valid\nfrom", "Valid \r\nFrom", "Valid\xa0from", "\u200bvalid  from"]
)
@pytest.mark.parametrize("make", [making.csv_of, making.xlsx, making.xls])
def test_a_wrapped_name_is_its_term(make, name):
    rows = [["from", "SAP"], [], ["kind", name], ["new", "soon"]]
    table = making.read(make(rows), expected_terms=frozenset(["valid from"]))
    assert table.collect().rows() == [("new", "soon")]
