"""`fcd clean --same-format` gives the cleaned records back in the format that they came in."""

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import etree

from fcd.tables import batching
from tests.fcd.readers.format_writers import FLAT, NESTING
from tests.support.bmecat import catalogue, product
from tests.support.commands import read_csv

RULES = """
rules:
  - {term: country, source: iso3166-1, fix: {map: {D: DE}}}
  - {term: stock, type: integer, fix: {map: {'999': '9'}}}
  - {term: since, type: date}
"""
COUNTRY = "rules: [{term: country, source: iso3166-1}]"


def supplier(number, country, stock):
    rest = {"price": 2.5, "since": date(2024, 3, number), "active": number == 1}
    return {"id": f"00{number}", "name": 'Ä "B", C; D', "country": country, "stock": stock, **rest}


SENT = [supplier(1, "Germany", 999), supplier(2, "FR", 5), supplier(3, "D", None)]
CLEAN = [supplier(1, "DE", 9), supplier(2, "FR", 5), supplier(3, "DE", None)]


@pytest.fixture
def clean(fcd):
    """Clean a file, and give the file in its format. Cleaning that must change nothing more."""

    def run(name, rules, *options, content=None):
        if content is not None:
            fcd.write(name, content)
        given = "--rules", fcd.write("rules.yaml", rules), "--json", *options
        first = fcd("clean", name, *given, "--out", "out", "--same-format")
        assert first.status == 0, first.stderr
        run.warnings = " ".join(first.json["warnings"])
        path = next(first.out.glob("cleaned-*"), None)
        if path:
            again = fcd("clean", path, *given, "--out", "again")
            assert not any(again.json["cleaning"]["changes"].values())
            tables = (read_csv(fcd.folder / each / "cleaned.csv") for each in ("out", "again"))
            assert next(tables) == next(tables)
        return path

    return run


def cells_of(path):
    return [[cell.value for cell in row] for row in openpyxl.load_workbook(path).active]


def content_of(path):
    """Read a file with a library that shares no code with FCD."""
    match path.suffix:
        case ".parquet":
            return pq.read_table(path).to_pylist(), pq.read_table(path).to_pylist()[0].keys()
        case ".xlsx":
            return cells_of(path)
        case ".xml":
            data = etree.parse(path).iter("{*}data", "vendor")
            return [etree.tostring(each, method="c14n") for each in data]
        case ".json" | ".jsonl":
            return path.read_text("utf-8")
    text = path.read_text("utf-8")
    return list(csv.reader(io.StringIO(text), delimiter=text.replace('"', "")[2]))


@pytest.mark.parametrize("name", [name for name in FLAT if name != "sqlite.db"])
def test_the_file_is_what_its_writer_would_make_of_clean_records(fcd, clean, name):
    FLAT[name](fcd.folder / name, SENT)
    cleaned = clean(name, RULES)
    is_other = name.endswith((".xls", ".ods"))
    expected = "openpyxl.xlsx" if is_other else name
    FLAT[expected](fcd.folder / expected, CLEAN)
    found, wanted = content_of(cleaned), content_of(fcd.folder / expected)
    if name == "array.json":  # only the records without a change keep their escapes
        found, wanted = json.loads(found), json.loads(wanted)
    assert found == wanted
    assert ("is xlsx, not" in clean.warnings) == is_other


@pytest.mark.parametrize("name", [name for name in NESTING if name != "sent.xml"])
@pytest.mark.slow
def test_nested_values_are_changed_and_filled_in_their_places(fcd, clean, name):
    def records(germany, unit, amount):
        sites = [
            {"country": germany, "unit": "KG", "amounts": [1, amount]},
            {"country": "FR", "unit": unit, "amounts": [amount]},
        ]
        plain = [{"country": "FR", "unit": "L", "amounts": [2, 3]}] * 2
        seat = {"country": germany, "motto": "Germany"}
        return [{"id": "1", "seat": seat, "site": sites}, {"id": "2", "seat": seat, "site": plain}]

    rules = """
    rules:
      - {term: seat/country, source: iso3166-1}
      - {term: site/country, source: iso3166-1}
      - {term: site/unit, fix: {default: EA}}
      - {term: site/amounts, fix: {map: {'999': '9'}}}
    """
    NESTING[name](fcd.folder / name, records("Germany", None, 999))
    cleaned = clean(name, rules)
    NESTING[name](fcd.folder / name, records("DE", "EA", 9))
    assert content_of(cleaned) == content_of(fcd.folder / name)


@pytest.mark.parametrize(
    ("sent", "encoding", "options"),
    [
        ('name;country\r\n"Mü;ller";{}\r\n', "windows-1252", ["--encoding", "windows-1252"]),
        ("name\tcountry\r\nMüller, A\t{}\r\n", "utf-16", []),
        ("name,country\nMüller,{}\n", "utf-8-sig", []),
        ('5" pipe||{}\n', "utf-8", ["--delimiter=||", "--quote=none", "--columns=name,country"]),
        ('name,country\n"a\\"b\\\\",{}\n', "utf-8", ["--escape", "\\"]),
        ("\n\nname,country\nA,{}\n", "utf-8", ["--header-row", "3"]),
    ],
)
def test_delimited_text_differs_in_its_changes_alone(clean, sent, encoding, options):
    cleaned = clean("in.txt", COUNTRY, *options, content=sent.format("Germany").encode(encoding))
    assert cleaned.read_bytes() == sent.format("DE").encode(encoding)


def test_titles_and_surplus_cells_are_told_and_formulas_guarded(clean):
    sent = "Suppliers\n\nname;country\n=SUM(1);Germany\nA;FR;x\nB;FR\n"
    cleaned = clean("in.csv.gz", COUNTRY, content=gzip.compress(sent.encode()))
    rows = ["name;country;dq_surplus", "'=SUM(1);DE;", 'A;FR;"[""x""]"', "B;FR;"]
    assert (cleaned.name, cleaned.read_text().splitlines()) == ("cleaned-in.csv", rows)
    assert "lacks 1 skipped row" in clean.warnings


def test_a_workbook_keeps_its_types_and_its_texts(fcd, clean):
    moment = datetime(2024, 3, 1, 10, 30, 5)
    book = openpyxl.Workbook()
    book.active.title = "Vendors"
    book.active.append(["id", "amount", "at", "opens", "zip", "note"])
    book.active.append(["007", 1.234, moment, time(8, 15), 1067, "=SUM(1)"])
    book.active.append(["12", "1.200,5", "27.01.2019 08:00", "08:15:00", "01067", "true"])
    book.active["E2"].number_format, book.active["F2"].data_type = "00000", "s"
    book.save(fcd.folder / "in.xlsx")
    cleaned = clean("in.xlsx", "rules: [{term: amount, type: number}, {term: at, type: datetime}]")
    assert cells_of(cleaned)[1:] == [
        ["007", 1.234, moment, time(8, 15), 1067, "=SUM(1)"],
        ["12", 1200.5, datetime(2019, 1, 27, 8), "08:15:00", "01067", "true"],
    ]
    assert openpyxl.load_workbook(cleaned)["Vendors"]["F2"].data_type == "s"


def test_json_keeps_its_digits_and_its_deletions_and_gains_absent_members(clean, monkeypatch):
    monkeypatch.setattr("fcd.readers.source.CHUNK_BYTES", 7)
    lines = [
        '{"id": 1, "price": 1.50, "big": 12345678901234567890123, "seat": {"country": %s}}',
        '{"id":2,   "dq_delete":true, "seat":{"country":"FR"}}',
        '{"id": 3, "price": %s%s}',
    ]
    text = "\n".join(lines) + "\n"
    rules = "rules: [{term: price, type: number}, {term: seat/country, source: iso3166-1,"
    rules += " fix: {default: AT}}]"
    cleaned = clean("in.jsonl", rules, content=text % ('"de"', '"1.200,5"', ""))
    assert cleaned.read_text() == text % ('"DE"', "1200.5", ', "seat": {"country": "AT"}')


@pytest.mark.slow
def test_a_parquet_column_changes_its_type_only_if_a_value_does_not_fit(fcd, clean, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_RECORDS", 1)
    moment = datetime(2024, 3, 1, 10, 30, tzinfo=UTC)
    columns = {
        "zip": pa.array([10115, 1067], pa.int32()),
        "stock": pa.array([1, None], pa.int16()),
        "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
        "at": pa.array([moment, None], pa.timestamp("ms", "UTC")),
        "tags": pa.array([[("a", "Germany")], None], pa.map_(pa.string(), pa.string())),
        "raw": pa.array([b"\0\1", None]),
    }
    pq.write_table(pa.table(columns), fcd.folder / "in.parquet")
    rules = """
    optional: [unit]
    rules:
      - {term: zip, fix: {pad: 5}}
      - {term: stock, fix: {default: 0}}
      - {term: price, fix: {default: '0.00'}}
      - {term: at, fix: {default: '2024-03-01T10:30:00+00:00'}}
      - {term: tags/value, source: iso3166-1}
      - {term: unit, fix: {default: EA}}
    """
    found = pq.read_table(clean("in.parquet", rules))
    assert found.to_pydict() == {
        "zip": ["10115", "01067"],
        "stock": [1, 0],
        "price": [Decimal("1.50"), Decimal("0.00")],
        "at": [moment, moment],
        "tags": [[("a", "DE")], None],
        "raw": [b"\0\1", None],
        "unit": ["EA", "EA"],
    }
    assert all(found[name].type == columns[name].type for name in ("stock", "price", "at"))
    assert "has 'zip' as String" in clean.warnings


def test_xml_keeps_its_namespaces_comments_and_encoding(clean):
    text = """<?xml version="1.0" encoding="windows-1252"?>
<list xmlns="urn:x" by="Germany"><!-- März -->
  <v country="%s"><!-- first --><name><![CDATA[A & B]]></name>%s</v>
  <v country="FR"><name>Germany</name><city>Lyon</city></v>
</list>
"""
    rules = "rules: [{term: '@country', source: iso3166-1}, {term: city, fix: {default: Łódź}}]"
    cleaned = clean("in.xml", rules, content=(text % ("Germany", "")).encode("cp1252"))
    assert cleaned.read_text("cp1252") == text % ("DE", "<city>&#321;ód&#378;</city>")


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("in.csv", "id,city\n1,Lodz\n", ["--encoding", "cp1252"], "cp1252 lacks a character"),
        ("in.json", '{"Lodz": {"n": 1}}', ["--record", "*"], "cannot hold every change"),
        ("folder", None, [], "not one file"),
    ],
)
def test_where_the_format_cannot_be_kept_it_says_so(fcd, clean, name, content, options, cause):
    fcd.write("folder/a.csv", "id,city\n1,Lodz\n")
    term = "'@key'" if name == "in.json" else "city"
    rules = f"rules: [{{term: {term}, fix: {{map: {{Lodz: Łódź}}}}}}]"
    assert clean(name, rules, *options, content=content) is None
    assert "given as CSV in UTF-8 alone" in clean.warnings
    assert cause in clean.warnings
    assert "Łódź" in (fcd.folder / "out" / "cleaned.csv").read_text("utf-8")


def test_a_catalogue_is_changed_where_its_preset_reads(clean):
    def products(price):
        return catalogue("T_NEW_CATALOG", product("A", "new", "1,5", price), product("B", "new"))

    term = "PRODUCT_PRICE_DETAILS/PRODUCT_PRICE/PRICE_AMOUNT"
    rules = "rules: [{term: " + term + ", fix: {map: {'2,5': '2.5'}}}]"
    cleaned = clean("in.xml", rules, content=products("2,5"))
    assert etree.canonicalize(cleaned.read_text()) == etree.canonicalize(products("2.5"))
