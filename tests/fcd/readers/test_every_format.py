"""The same records give the same verdicts, findings, levels and values in every input format."""

import random
from datetime import date

import pytest

from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.sql import read_database
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from tests.fcd.readers.format_writers import FLAT, NESTING, as_text
from tests.support.long_form import sized
from tests.support.quick import seeds
from tests.support.scoring import Scored, rules_of, table_of

pytestmark = pytest.mark.slow

MISSING = [None, None, "", " ", "null", "NULL", "\\N", "\u200b", "n/a"]
NAMES = [
    *(
        "Heron AG",
        " Heron AG",
        "Ibis SA ",
        "\xa0Ibis SA",
        "Işık A.Ş.",
        "Cafe\u0301",
        "Café",
        "東京😀",
    ),
    *('Pipe 3/4"', '"Oak"', 'The "Oak", Elm; Ash', "O'Neil", "'quoted'", "a|b", "a\tb", "R&D <x>"),
    *(
        "two\nlines",
        "end\n",
        "a\u2028b",
        "zero\u200bwidth",
        "\ufeffmark",
        "C:\\dir",
        "end\\",
        "]]>",
    ),
    *("=SUM(A1:A9)", "=1+1", "+49 30 1234", "-5 (approx.)", "@home", "#N/A", "TRUE", "1E5", "[1]"),
]
COUNTRIES = ["DE", "DE", "FR", "NO", "NA", " DE", "DE\u200b", "de", "ZZ"]
CODES = ["01067", "00000", "1067", "10115 ", "0.10", "1-2", "12345678901234567890"]
AMOUNTS = [0, 1, -7, 2.5, 0.1, 19.99, 1234.5, 100, 4006381333931, None]
DAYS = [date(2024, 2, 29), date(2019, 12, 31), date(1970, 1, 1), date(9999, 12, 31), None]

FLAT_RULES = [
    {"term": "id", "required": True, "unique": True},
    {"term": "name", "required": True, "min_length": 4, "max_length": 9},
    {"term": "name", "unique": "keep_first", "severity": "warn"},
    {"term": "name", "pattern": r"[\w .]+", "missing": ["n/a"]},
    {"term": "country", "source": "iso3166-1"},
    {"term": "country", "determined_by": ["zip"], "severity": "warn"},
    {"term": "zip", "pattern": r"\d{5}", "required": True, "when": "country = 'DE'"},
    {"term": "amount", "type": "number", "min": 0, "max": 1000},
    {"term": "amount", "values": ["1", "2.5", "100"], "severity": "warn"},
    {"term": "since", "type": "date", "min": "2020-01-01", "check": "year(since) < 9999"},
    {"term": "active", "type": "boolean", "check": "active OR amount > 1"},
]
NESTED_RULES = [
    {"term": "id", "required": True, "unique": True},
    {"term": "address/country", "source": "iso3166-1", "required": True},
    {"term": "tags", "max_length": 9, "required": True},
    {"term": "banks/country", "source": "iso3166-1"},
    {"term": "banks/limit", "type": "number", "max": 1000},
    {"term": "banks/limit", "required": True, "when": "\"banks/country\" = 'DE'"},
    {"term": "banks/codes", "pattern": r"\d{5}"},
    {"term": "banks/codes", "unique": True, "when": "\"banks/country\" = 'FR'"},
    {"term": "banks/codes", "check": '"banks/country" IS NULL OR "banks/codes" IS NOT NULL'},
]


def text(chance, texts):
    return chance.choice(MISSING if chance.random() < 0.2 else texts)


def flat_record(chance, _is_first):
    return {
        "id": text(chance, [f"S{n}" for n in range(40)] + [" S1", "S2\u200b", "s3"]),
        "name": text(chance, NAMES),
        "country": text(chance, COUNTRIES),
        "zip": text(chance, CODES),
        "amount": chance.choice(AMOUNTS),
        "since": chance.choice(DAYS),
        "active": chance.random() < 0.5,
    }


def nested_record(chance, is_first):
    """XML shows that a term is a list only by repeating it, so the first record does."""

    def some(make):
        return [make() for _ in range(2 if is_first else chance.randrange(4))]

    def bank():
        return {
            "country": text(chance, COUNTRIES),
            "limit": chance.choice(AMOUNTS),
            "codes": some(lambda: text(chance, CODES)),
        }

    return {
        "id": f"S{chance.randrange(40)}",
        "address": {"country": text(chance, COUNTRIES), "city": text(chance, NAMES)},
        "tags": some(lambda: text(chance, NAMES)),
        "banks": some(bank),
    }


def rules_from(chance, entries):
    return rules_of(
        {
            "key": chance.choice([None, ["id"]]),
            "accuracy": {"threshold": chance.choice([100, 50])},
            "completeness": {"threshold": chance.choice([0, 85])},
            "rules": [entries[0], *(each for each in entries[1:] if chance.random() < 0.7)],
        }
    )


def read_back(path, rules):
    if path.suffix == ".db":
        return read_database(f"sqlite:///{path}", table="records", query=None).table
    # Delimited text with `\N` and a backslash before a delimiter is refused as a database's dump.
    escape = "" if b"\\N" in path.read_bytes() else None
    options = ReadOptions(escape=escape, expected_terms=rules.expected_terms)
    return read_table(Source.at(path), options)


def outcome(table, rules):
    """Only some formats tell an empty text from a null, or a gap at the end of a list from none."""
    lists = {column.name for column in table.shape.columns if column.repeated}

    def value_of(name, value):
        if name in lists:
            return {at: each for at, each in enumerate(value or ()) if each}
        return None if value == "" else value

    scored = Scored(table, Plan.of([Party("rules", Role.FEED, rules)]))
    rows = [{name: value_of(name, value) for name, value in row.items()} for row in scored.rows]
    return rows, [(each["record"], each["check"]) for each in scored.findings]


@pytest.mark.parametrize("seed", seeds(sized(usual=3, long=10)))
@pytest.mark.parametrize(
    ("make", "entries", "writers"),
    [(flat_record, FLAT_RULES, FLAT), (nested_record, NESTED_RULES, NESTING)],
    ids=["flat", "nested"],
)
def test_the_same_records_give_the_same_result(tmp_path, make, entries, writers, seed):
    chance = random.Random(seed)
    typed = [make(chance, number == 0) for number in range(chance.choice([1, 2, 8, 40, 150]))]
    rules, records = rules_from(chance, entries), as_text(typed) if seed % 2 else typed
    expected_rows, expected_findings = outcome(table_of(as_text(typed)), rules)
    assert len(expected_rows) == len(records)
    for name, write in writers.items():
        write(tmp_path / name, records)
        rows, findings = outcome(read_back(tmp_path / name, rules), rules)
        for row, expected in zip(rows, expected_rows, strict=True):
            assert row == expected, name
        assert findings == expected_findings, name
