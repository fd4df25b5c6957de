"""In which type, and in which spelling, SQL reads a term."""

import pytest

from fcd.errors import RuleError
from tests.support.scoring import failing, score

LONG, NEXT = "81234567890123451", "81234567890123452"


def derived(expression, row, *rules, **keys):
    return score([row], {"derive": {"x": expression}, "rules": rules, **keys}).column("x")[0]


@pytest.mark.parametrize(
    ("condition", "right", "wrong"),
    [
        (
            "v >= '2020-01-01'",
            ["15.01.2024", "2020-01-01T10:00"],
            ["31.12.2019", "2019-12-31 9:00"],
        ),
        ("v < '2020-01-01 12:00'", ["01.01.2020"], ["01.01.2020 13:00"]),
        ("v > '10'", ["100"], ["9", "9.5"]),
        ("trim(v) BETWEEN '2' AND '10'", ["9"], ["100"]),
        ("v = '10'", ["10"], ["010"]),
        ("v > 'M'", ["N"], ["A", "9"]),
        ("CAST(v AS TEXT) > '10'", ["9"], ["09"]),
        (f"v = {LONG}", [LONG], [NEXT, "9.5"]),
        (f"v IN (1, {LONG})", [LONG, "1"], [NEXT]),
        (f"v > '{LONG}'", [NEXT], [LONG]),
        (f"v BETWEEN 9 AND {LONG}", [LONG, "9.5"], [NEXT, "8.5"]),
    ],
)
def test_an_untyped_term_against_a_literal(condition, right, wrong):
    assert failing(right + wrong, {"check": condition}) == wrong


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("trim(a) < trim(b)", "two untyped terms"),
        ("coalesce(a, '0') < b", "two untyped terms"),
        ("upper(a) < b || ''", "two untyped terms"),
        ("a < '03/04/2024'", "not clearly a date"),
    ],
)
def test_an_unclear_order_is_refused(expression, says):
    with pytest.raises(RuleError, match=says):
        derived(expression, {"a": "9", "b": "10"})


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a = b", "false"),
        ("a < b AND b - a = 1 AND b + 0 <> a", "true"),
        ("c % 97", "68"),
        ("c + 0", "123456789012345678"),
        ("c * 10 / 2", "617283945061728390"),
        ("-abs(floor(round(c, 2)))", "-123456789012345678"),
        ("round(-1250, -2)", "-1300"),
        ("round(b, -1)", "81234567890123450"),
        ("c * c * c > 1e50", "true"),
        ("c / 0", None),
        ("c % 0", None),
        ("coalesce(b, 0)", NEXT),
        ("coalesce(half, 0) + 1", "10.5"),
        ("nullif(b, a)", NEXT),
        ("greatest(a, b)", NEXT),
        ("CAST(b AS INT)", NEXT),
        (
            "CAST(2.5 AS INT) || CAST('2.5' AS INT) || CAST(half AS INT) || CAST(-2.5 AS INT)",
            "3310-3",
        ),
        ("greatest(since, '2020-01-01')", "2024-01-01"),
        ("day - n", "2024-01-26"),
        ("day - n - 1", "2024-01-25"),
        ("day - since + 1", "31"),
        ("day - '5'", "2024-01-26"),
        ("day - since", "30"),
        ("day - n = DATE '2024-01-26' AND day - since > 29 AND (day - since) / 2 = 15", "true"),
        ("now() - n < current_date", "true"),
        ("day + INTERVAL '99999' YEAR + INTERVAL '99999' YEAR + INTERVAL '99999' YEAR", None),
        ("now() - INTERVAL '99999' YEAR", None),
        ("day + 3000000", None),
        (r"regexp_replace('ab', '(a)(b)', '\2x\1$1')", "bxa$1"),
        (r"regexp_replace('ab', 'a', '$\&')", "$ab"),
        ("lpad('abcd', 2, '0') || rpad('wxyz', 3)", "abwxy"),
        ("a <> '' AND day <> '' AND n IN ('', 05) AND coalesce(day, '') <> ''", "true"),
        ("nullif(day, '') + 1", "2024-02-01"),
    ],
)
def test_values(expression, expected):
    row = {"a": LONG, "b": NEXT, "c": "123456789012345678", "half": "9.5"}
    row |= {"day": "31.01.2024", "since": "01.01.2024", "n": "5"}
    types = [{"term": "a", "type": "integer"}, {"term": "day", "type": "date"}]
    assert derived(expression, row, *types) == expected


PASSED_ON = ["p", "trim(p)", "coalesce(p, '0')", "nullif(p, '-')", "CASE WHEN 1 = 1 THEN p END"]


@pytest.mark.parametrize("text", PASSED_ON)
@pytest.mark.parametrize(("value", "twice"), [("1.234", "2468"), (1.234, "2.468")])
def test_a_text_that_is_passed_on_keeps_its_reading(text, value, twice):
    rule = {"term": "p", "decimal": ","}
    assert derived(f"{text} * 2", {"p": value}, rule) == twice
    rules = {"decimal": ".", "derive": {"q": text, "x": "q * 2"}, "rules": [rule]}
    assert score([{"p": value}], rules).column("x") == [twice]


def test_each_value_keeps_the_reading_of_the_term_that_it_came_from():
    rules = {
        "derive": {"x": "coalesce(us, eu)"},
        "rules": [
            {"term": "us", "date_format": "%m/%d/%Y"},
            {"term": "eu", "date_format": "%d/%m/%Y"},
            {"term": "x", "type": "date", "max": "2024-03-31"},
        ],
    }
    scored = score([{"us": "03/04/2024"}, {"eu": "03/04/2024"}], rules)
    assert [(f["record"], f["message"]) for f in scored.findings] == [(2, "x is after 2024-03-31")]


def test_repeated_terms_keep_their_readings_and_digits():
    rule = {"term": "p", "decimal": ","}
    row = {"p": ["1.234", None, LONG]}
    assert derived("coalesce(p, '0') + 1", row, rule) == ["1235", "1", NEXT]


def test_a_conditional_type_holds_only_under_its_condition():
    rules = [
        {"term": "v", "type": "integer", "when": "k='n'", "check": "v < w"},
        {"term": "v", "max": 50, "when": "K = 'n'"},
        {"term": "k", "values": ["n"], "when": "v = 'ABC'"},
    ]
    rows = [("n", "9", "10"), ("n", "60", "7"), ("t", "ABC", "1")]
    scored = score([dict(zip("kvw", row, strict=True)) for row in rows], {"rules": rules})
    assert scored.column("dq_findings") == ["", "v.check; v.max", "k.values"]
    with pytest.raises(RuleError, match="needs a type"):
        score([], {"rules": [rules[0], {"term": "v", "min": 0}]})
