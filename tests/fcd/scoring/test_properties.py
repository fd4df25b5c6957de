"""Random records under random rules, from fixed seeds."""

import random
import unicodedata

import polars as pl
import pytest

from fcd.rules.model import DEFAULT_MISSING
from fcd.values.text import clean_text, clean_texts
from tests.support import reference
from tests.support.quick import seeds
from tests.support.scoring import score

VALUES = [
    *[
        None,
        "",
        " ",
        "null",
        "\\N",
        "n/a",
        "x",
        "X",
        " x\u00a0",
        "xy",
        "7",
        "07",
        "-3",
        "12",
        "2.5",
    ],
    *["Malmö", "Malmo\u0308", "2024-02-29", "2023-01-31"],
]
CHECKS = [
    {"required": True},
    {"required": True, "max_length": 2},
    {"pattern": r"[a-z]+|\d"},
    {"values": ["x", "7", "Malmö"], "min_length": 2},
    {"type": "integer", "min": 0, "max": 7},
    {"type": "number", "max": 2.5},
    {"type": "date", "min": "2024-02-29"},
    {"unique": True},
    {"unique": "keep_first"},
    {"determined_by": ["a"]},
    {"determined_by": ["b", "c"]},
    *({"check": condition} for condition in reference.CONDITIONS),
]
OPTIONS = [
    {"severity": "warn"},
    {"severity": "block"},
    {"ignore_case": True},
    {"missing": ["n/a"]},
    *({"when": condition} for condition in reference.CONDITIONS),
]


def random_rule(chance, number):
    rule = {"term": chance.choice("abcd"), "id": f"r{number}", **chance.choice(CHECKS)}
    if "unique" in rule and chance.random() < 0.5:
        rule["term"] = chance.sample("abc", 2)
    if "type" in rule:
        rule["term"] = "d"  # conditions compare a, b and c as text
    for option in chance.sample(OPTIONS, chance.choice([0, 0, 1, 2])):
        rule |= option
    return rule


def random_case(seed):
    chance = random.Random(seed)
    pool = chance.sample(VALUES, chance.randint(3, len(VALUES)))
    names = chance.choice(["abcd", "abcd", "abd"])
    records = [{name: chance.choice(pool) for name in names} for _ in range(chance.randint(1, 40))]
    rules = {
        "completeness": {
            "weight": chance.choice([0, 70, 80, 100]),
            "threshold": chance.choice([0, 0, 50, 90]),
        },
        "accuracy": {"threshold": chance.choice([0, 50, 100])},
        "rules": [random_rule(chance, number) for number in range(chance.randint(0, 14))],
    }
    rules |= chance.choice([{}, {}, {"missing": ["x"]}, {"terms": ["a", "c"]}])
    return records, rules


@pytest.mark.parametrize("seed", seeds(150))
def test_the_engine_agrees_with_the_naive_reference(seed):
    records, rules = random_case(seed)
    scored, expected = score(records, rules), reference.judge(records, rules)
    for row, (completeness, accuracy, passes, failed) in zip(scored.rows, expected, strict=True):
        assert row["dq_findings"] == "; ".join(failed)
        assert row["passed"] == passes
        assert row["dq_completeness"] == pytest.approx(float(completeness), abs=0.0051)
        assert row["dq_accuracy"] == (accuracy and pytest.approx(float(accuracy), abs=0.0051))
    mean = sum(each[0] for each in expected) / len(expected)
    assert scored.report["completeness"] == pytest.approx(float(mean))


@pytest.mark.parametrize("seed", seeds(200, 240))
def test_every_record_is_passed_as_checked_or_quarantined_as_sent(seed):
    records, rules = random_case(seed)
    scored = score(records, rules | {"dataset": {"max_quarantined": "60%"}})
    report = scored.report
    assert report["records"] == len(records) == report["passed"] + report["quarantined"]
    assert report["passed"] == sum(scored.column("passed"))
    for row, record in zip(scored.rows, records, strict=True):
        for name, sent in record.items():
            is_named = any(rule["term"] == name for rule in rules["rules"])
            seen = unicodedata.normalize("NFC", (sent or "").strip())
            own = [
                m
                for rule in rules["rules"]
                if rule["term"] == name
                for m in rule.get("missing", ())
            ]
            seen = None if seen in ("", *own, *rules.get("missing", DEFAULT_MISSING)) else seen
            # A term that only a condition reads is named too.
            allowed = [seen] if is_named else [sent, seen]
            assert row[name] in (allowed if row["passed"] else [sent])
    for check in report["checks"]:
        assert check["failed"] == sum(f["check"] == check["id"] for f in scored.findings)


@pytest.mark.parametrize("seed", seeds(300, 340))
def test_any_split_into_batches_gives_the_same_result(seed):
    records, rules = random_case(seed)
    cuts = random.Random(seed).choices(range(len(records) + 1), k=4)
    whole, split = score(records, rules), score(records, rules, cuts=cuts)
    assert split.rows == whole.rows
    assert split.report == whole.report
    assert split.findings == whole.findings


@pytest.mark.parametrize("odd", ["", "\0\x1f\xad\u200b\u200d\u200f\ufeff\ufe0f"])
def test_a_column_is_cleaned_as_its_values_are_and_once_is_enough(odd):
    chance, letters = random.Random(19), f"ae \t\xa0\u3000\u0301\u0645{odd}"
    texts = ["".join(chance.choices(letters, k=chance.randrange(6))) for _ in range(3000)]
    clean = clean_texts(pl.Series(texts)).to_list()
    assert clean == list(map(clean_text, texts)) == list(map(clean_text, clean))
