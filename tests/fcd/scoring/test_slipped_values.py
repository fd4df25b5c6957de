"""A sensitive value that stands in another column is not quoted, and ordinary values are."""

import json

import openpyxl
import pytest

from tests.support.quarantine import IBAN

TYPO = IBAN[:9] + "O" + IBAN[10:-1]
COUNTRY = {"term": "country", "source": "iso3166-1"}
BY_FORMAT, BY_PATTERN = {"format": "iban"}, {"pattern": "DE[0-9]{20}"}
HEADER = "id,name,country,secret,note"


def findings(fcd, form, rows, *, suffix="csv", header=HEADER, more=()):
    """Give the key and the value of each finding on a term that is not sensitive."""
    own = [{"term": "secret", **form}] if form else []
    rules = {"key": ["id"], "sensitive": ["secret"], "rules": [COUNTRY, *own, *more]}
    path = fcd.write(f"in.{suffix}", "\n".join([header, *rows, ""]))
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in (header, *rows):
            book.active.append([cell or None for cell in row.split(",")])
        book.save(path)
    report = fcd("check", path, "--rules", fcd.write("rules.json", json.dumps(rules)), "--json")
    checks = (each for each in report.json["checks"] if not each["id"].startswith("secret"))
    return [(each["key"], each["value"]) for check in checks for each in check["examples"]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("form", [BY_FORMAT, BY_PATTERN, {"pattern": ".{4,}"}, None], ids=str)
def test_a_value_that_has_moved_left_is_masked(fcd, form, suffix):
    rows = [f"S0,Ibis,DE,{IBAN},paid", f"S1,Ibis,{TYPO},,", f"S2,Ibis,{TYPO},paid,"]
    rows += [f"S3,Ibis,{IBAN},,", f"S4,Ibis,{TYPO},,paid", "S5,Ibis,XX,,paid"]
    assert findings(fcd, form, rows, suffix=suffix) == [
        *((f"S{n}", "***") for n in range(1, 5)),
        ("S5", "XX"),
    ]


@pytest.mark.parametrize("form", [BY_FORMAT, BY_PATTERN], ids=str)
def test_a_row_whose_sensitive_cell_is_right_hides_nothing(fcd, form):
    assert findings(fcd, form, [f"S1,Ibis,12345,{IBAN},"]) == [("S1", "12345")]


def test_a_word_is_no_mistyped_number(fcd):
    assert findings(fcd, BY_FORMAT, ["S1,Ibis,Germany,,"]) == [("S1", "Germany")]


def test_a_value_moves_no_further_than_the_row_has_empty_cells_at_its_end(fcd):
    short = [{"term": "name", "max_length": 4}]
    rows = ["S1,Heron,DE,5000,", "S2,hunter,paid,,", f"S0,Ibis,DE,{IBAN},paid"]
    assert findings(fcd, None, rows, more=short) == [("S2", "***"), ("S1", "Heron"), ("S2", "***")]


@pytest.mark.parametrize("value", [IBAN, TYPO])
def test_a_value_that_has_moved_right_is_masked(fcd, value):
    rows = [f"S1,Ibis,DE,DE,{value}", f"S2,Ibis,DE,,{value}", f"S3,Ibis,DE,{IBAN},12345"]
    found = findings(fcd, BY_FORMAT, rows, more=[{"term": "note", "max_length": 4}])
    assert found == [("S1", "***"), ("S2", "***"), ("S3", "12345")]


def test_the_next_columns_value_does_not_vouch_for_the_sensitive_cell(fcd):
    more, header = [{"term": "note", **BY_FORMAT}], "id,country,secret,note"
    assert findings(fcd, BY_FORMAT, [f"S1,{TYPO},{IBAN},"], header=header, more=more) == [
        ("S1", "***")
    ]


def test_a_key_is_masked_only_if_it_fails(fcd):
    more, header = [{"term": "id", "pattern": "S[0-9]+"}], "country,id,secret"
    found = findings(fcd, None, ["XX,S1,", "DE,hunter,"], header=header, more=more)
    assert found == [("S1", "XX"), ("***", "***")]
