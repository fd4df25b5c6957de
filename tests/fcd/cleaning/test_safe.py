"""Safe repairs, against results that are written out by hand."""

import pytest

from tests.support.cleaning import Cleaned, cleaned_values

SAME = object()

REPAIRS = {
    "source: iso3166-1": {
        " de ": "DE", "Germany": "DE", "DEUTSCHLAND": "DE", "DEU": "DE", "276": "DE",
        "U.S.A.": "US", "Osterreich": "AT", "UK": "GB", "N/A": None, "n.a.": None, "NULL": None,
        "NA": SAME, "na": SAME, "Congo": SAME, "Korea": SAME, "36": SAME, "D": SAME,
        "Gremany": SAME, "DE?": SAME, "n/c": SAME, "s.n.": SAME, "Oesterreich": "AT",
    },
    "source: iso4217": {"Euro": "EUR", "€": "EUR", "978": "EUR", "$": SAME, "£": SAME},
    "source: iso639-1": {"Deutsch": "de", "ENG": "en"},
    "values: [10-20]": {"10 - 20": "10-20", "10 -20": SAME},
    r"pattern: '\d+-\d+'": {"1/2": SAME, "1 - 2": "1-2"},
    "source: iso3166-2": {"de by": "DE-BY", "Bayern": SAME},
    "values: [EUR, USD]": {"us dollar": "USD", "Yen": SAME},
    "values: [Germany, France]": {"DE": "Germany", "fra": "France", "IT": SAME},
    "values: [CA, DE]": {"Germany": SAME, "ca": "CA"},
    "values: [NET30, Cash on delivery]": {
        "net 30": "NET30", "NET-30": "NET30", "cash  on-delivery": "Cash on delivery",
        "NET3.0": SAME, "NET300": SAME,
    },
    "values: [A, A+, '15', '112']": {"a": "A", "A-": SAME, "1.5": SAME, "-15": SAME, "1 12": SAME},
    "values: [mm, Mm, None]": {"MM": SAME, "none": "None", "unknown": None},
    "values: [KG], ignore_case: true": {"kg": "KG"},
    r"pattern: '[A-Z]{2}\d{9}'": {
        "de123456789": "DE123456789", "DE 123.456.789": "DE123456789", "DE12345678": SAME,
    },
    r"pattern: '\d{4} [A-Z]{2}'": {"1234ab": "1234 AB", "1234-AB": "1234 AB", "123 4AB": SAME},
    r"pattern: '\d{5}'": {"10 115": "10115", "101.15": SAME, "-10115": SAME, "1011": SAME},
    r"pattern: '\d+'": {"12-14": SAME, "1/2": SAME, "030 123 456": "030123456"},
    r"pattern: '\d{2}\.\d{2}'": {"1250": SAME},
    "pattern: '[A-Za-z]+'": {"Van Dam": SAME},
    "pattern: '[A-Z]+|[a-z]+'": {"Abc": SAME},
    "type: number": {
        "30.000,00": "30000.00", "30,000.00": "30000.00", "1 234,5": "1234.5", "(7)": "-7",
        "5-": "-5", ",5": "0.5", "0,125": "0.125", "1.234": SAME, "1,234": SAME, "007": SAME,
        "12345678901234567890,1": "12345678901234567890.1", "12 kg": SAME, "NaN": None,
        "120,-": "120", "1.200,--": "1200", "120.\u2013": "120",
    },
    "type: number, decimal: ','": {"1.234": "1234", "1,234": SAME, "30,000.50": "30000,50"},
    "type: integer": {"12.0": "12", "1,200": "1200", "1.000": SAME, "1.5": SAME},
    "type: integer, values: [1, 12]": {"12,0": "12", "1.2": SAME, "7.0": SAME},
    "type: date": {
        "27.01.2019": "2019-01-27", "08/21/2020": "2020-08-21", "March 1st, 2024": "2024-03-01",
        "2024-03-01 00:00:00": "2024-03-01", "05/05/2020": "2020-05-05", "03/04/2024": SAME,
        "01.03.50": SAME, "31.02.2020": SAME, "2024-03-01 10:30": SAME, "00.00.0000": None,
        "00000000": None,
    },
    "type: date, date_format: '%d/%m/%Y'": {
        "2019-01-27": "27/01/2019", "3/4/2024": "03/04/2024", "03-04-2024": SAME,
    },
    "type: date, date_format: dd.MM.yy": {"2019-01-27": "27.01.19", "1950-01-27": SAME},
    r"type: date, pattern: '\d\d\.\d\d\.\d{4}'": {"27.01.2019": SAME},
    "type: datetime": {
        "27.01.2019 1:05 pm": "2019-01-27T13:05:00", "2019/1/27 23:30 UTC": "2019-01-27T23:30:00Z",
        "27.01.2019 00:30:01,250 +0530": "2019-01-27T00:30:01.250+05:30", "1/2/2019 10:00": SAME,
    },
    "type: datetime, date_format: '%d.%m.%Y %H:%M'": {
        "2019-01-27T10:30": "27.01.2019 10:30", "2019-01-27T10:30:05": SAME,
        "2019-01-27T10:30+02:00": SAME,
    },
    "type: boolean": {"Yes": "true", "0": "false", "FALSCH": "false", "maybe": SAME},
    "type: boolean, values: [Y, N]": {"true": "Y", "no": "N"},
    "format: iban": {"de89 3704 0044 0532 0130 00": "DE89370400440532013000", "de00 12": SAME},
    "format: gtin": {"4 006381 333931": "4006381333931"},
    "format: email": {"a @b.de": "a@b.de", "a b@c.de": SAME, "A@B.de": SAME, "-": None},
    "format: phone": {
        "+49 (0)30 123456": "+4930123456", "0044 20 7946 0958": "+442079460958",
        "030 123456": SAME, "+49 30 123456 x12": SAME, "+1 800 FLOWERS": SAME,
    },
    "format: phone, region: US": {
        "(212) 555-0123": "+12125550123", "011 49 30 123456": "+4930123456",
    },
    "format: phone, region: DE": {
        "030/123456": "+4930123456", "030 123456 / 123457": SAME, "030 12345-10/-11": SAME,
    },
    "required: true": {" x\u200b": "x", "N/A": SAME, "a  b": SAME},
    "missing: [N/A]": {"N/A": None},
}  # fmt: skip


@pytest.mark.parametrize("entry", REPAIRS)
def test_a_value_is_repaired_only_if_it_has_one_result(entry):
    expected = {old: old if new is SAME else new for old, new in REPAIRS[entry].items()}
    once = cleaned_values(entry, expected)
    assert dict(zip(expected, once, strict=True)) == expected
    assert cleaned_values(entry, [*once, "x"])[:-1] == once


def test_a_phone_number_is_from_the_cleaned_country_of_its_record():
    records = [{"tel": "030 123456", "land": "Germany"}, {"tel": "020 7946 0958", "land": None}]
    rules = """rules:
      - {term: tel, format: phone, region_term: land, region: GB}
      - {term: land, source: iso3166-1}"""
    done = Cleaned(records, rules)
    assert done.column("tel") == ["+4930123456", "+442079460958"]
    assert (done.report["passed"], done.report["cleaning"]["accuracy_as_sent"]) == (2, 50)


def test_a_spelling_under_a_condition_goes_before_the_terms_own():
    records = [{"n": "1,234", "land": land} for land in ("germany", "US")]
    rules = """rules:
      - {term: n, type: number, decimal: "."}
      - {term: n, id: de, type: number, decimal: ",", when: "land = 'DE'"}
      - {term: land, source: iso3166-1}"""
    assert Cleaned(records, rules).column("n") == ["1,234", "1234"]


def test_a_typed_number_has_one_reading():
    rules = "{decimal: ',', rules: [{term: n, type: number, max: 2}]}"
    done = Cleaned([{"n": 1.234}, {"n": "1.234"}], rules)
    assert done.column("n") == ["1,234", "1234"]
    assert [each["record"] for each in done.findings] == [2]


def test_a_term_that_no_entry_names_stays_as_it_is():
    assert Cleaned([{"a": " x", "b": " NULL"}], "key: [a]").rows == [{"a": "x", "b": " NULL"}]


def test_each_value_of_a_repeated_term_is_repaired():
    records = [{"v": ["de", "FR", "Spain"]}, {"v": []}, {"v": ["IT"]}]
    done = Cleaned(records, "rules: [{term: v, source: iso3166-1}]")
    assert done.column("v")[::2] == [["DE", "FR", "ES"], ["IT"]]
    assert [(c["before"], c["after"]) for c in done.changes] == [
        ('["de","FR","Spain"]', '["DE","FR","ES"]')
    ]


def test_an_item_of_nested_lists_is_checked_as_cleaned():
    items = [{"land": "germany", "tags": ["a", "b"]}, {"land": "fr", "tags": ["c"]}]
    rules = "rules: [{term: at/land, source: iso3166-1, fix: {default: IT}}]"
    done = Cleaned([{"at": [*items, {"tags": ["d"]}]}], rules)
    assert (done.column("at/land"), done.report["passed"]) == ([["DE", None, "FR", "IT"]], 1)
