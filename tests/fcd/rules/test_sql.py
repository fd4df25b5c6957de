"""SQL in rules. Where SQLite has the same expression, SQLite gives the expected value."""

import sqlite3

import pytest

from fcd.errors import RuleError
from tests.support.scoring import score

ROWS = [
    {"t": "Köln-Süd", "u": "ab", "n": "7", "m": "-2"},
    {"t": "50%", "u": None, "n": "-7", "m": "3"},
    {"t": None, "u": "50%", "n": None, "m": "0"},
]
TYPED = [{"term": "n", "type": "integer"}, {"term": "m", "type": "integer"}]


def derived(expression, rows=ROWS, rules=TYPED):
    return score(rows, {"derive": {"x": expression}, "rules": rules}).column("x")


@pytest.mark.parametrize(
    "expression",
    [
        *["t || '-' || u", "upper(u)", "length(t)", "substr(t, 2, 3)", "substr(t, -2)"],
        *["replace(t, '%', '$1')", "trim(t, 'K%')", "ltrim(t, '5')", "coalesce(t, u, 'none')"],
        *["nullif(u, 'ab')", "n + m", "n - m * 2", "-n", "abs(m)", "n % m", "instr(t, 'Süd')"],
        *[
            "CASE WHEN n > 0 THEN 'up' WHEN n < 0 THEN 'down' END",
            "CASE m WHEN 3 THEN t ELSE u END",
        ],
        *["n IN (7, 8)", "n NOT IN (1, NULL)", "n BETWEEN m AND 7", "t = u", "t IS NULL"],
        *["n > 0 OR m = 0", "n > 0 AND m = 1", "NOT n > 0", "t IS NOT NULL", "(n > 0) IS TRUE"],
        *["t LIKE 'K_ln%'", "t NOT LIKE '%!%' ESCAPE '!'", "t IS DISTINCT FROM u"],
        *["instr(t, '')", "replace(t, '', 'x')", "(n > 0) = TRUE", "n > 0 OR FALSE"],
    ],
)
def test_expressions_agree_with_sqlite(expression):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE r (t TEXT, u TEXT, n INTEGER, m INTEGER)")
    database.executemany("INSERT INTO r VALUES (:t, :u, :n, :m)", ROWS)
    theirs = expression.replace("IS DISTINCT FROM", "IS NOT")
    expected = [v if v is None else str(v) for (v,) in database.execute(f"SELECT {theirs} FROM r")]
    database.close()
    assert [{"true": "1", "false": "0"}.get(v, v) for v in derived(expression)] == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2 = 0.3", "true"),
        ("100.1 - 100", "0.1"),
        ("19.99 * 3", "59.97"),
        ("7 / 2", "3.5"),
        ("1 / 0", None),
        ("round(2.675, 2)", "2.68"),
        ("round(-0.5)", "-1"),
        ("floor(2.5) + ceil(2.5) + power(2, 3)", "13"),
        ("code || ''", "0042"),
        ("code + 1", "43"),
        ("code = '42'", "true"),
        ("lpad('7', 3, '0') || rpad('7', 2, '.')", "0077."),
        ("concat('a', NULL, 'b') || concat_ws('-', 'c', NULL, 'd')", "abc-d"),
        ("left(code, 3) || right(code, 1) || split_part('a-b', '-', 2)", "0042b"),
        ("starts_with(code, '00') AND ends_with(code, '2') AND 'Ab' ILIKE 'a%'", "true"),
        (r"regexp_like(code, '^\d+$') AND regexp_replace(code, '^0+', '') = '42'", "true"),
        ("greatest(code, 50) - least(code, 50)", "8"),
        ("CAST('1,5' AS DOUBLE) + CAST('2' AS INT)", "3.5"),
        ("CAST('2.675' AS DECIMAL(10, 2))", "2.68"),
        ("CAST(2.5 AS NUMERIC(10))", "3"),
        ("CAST(123456.789 AS DECIMAL(38, 10)) + CAST(0.5 AS DECIMAL(38, 18))", "123457.289"),
        ("CAST(code AS VARCHAR(3)) || '/' || CAST(code AS VARCHAR(MAX))", "004/0042"),
        ("regexp_replace('bAnana', 'a', '-', 'gi')", "b-n-n-"),
        ("day + 1", "2024-02-01"),
        ("day + INTERVAL '1' MONTH", "2024-02-29"),
        ("day - INTERVAL '90' MINUTE", "2024-01-30T22:30:00Z"),
        ("day - DATE '2024-01-01'", "30"),
        ("day >= '2024-01-31'", "true"),
        ("year(day) || '/' || extract(month FROM day)", "2024/1"),
        ("current_date", "2025-06-15"),
        ("day < now()", "true"),
        ("if(flag, 'on', 'off')", "on"),
    ],
)
def test_values(expression, expected):
    row = {"code": "0042", "day": "31.01.2024", "flag": "Y"}
    types = [{"term": "code", "type": "integer"}, {"term": "day", "type": "date"}]
    assert derived(expression, [row], types) == [expected]


def test_a_derived_term_may_use_one_that_is_written_after_it():
    scored = score([{"a": "x"}], {"derive": {"c": "b || '2'", "b": "a || '1'"}})
    assert list(scored.rows[0].items())[:3] == [("a", "x"), ("c", "x12"), ("b", "x1")]


@pytest.mark.parametrize(
    ("condition", "says"),
    [
        ("t < u", "two untyped terms"),
        ("t IN (SELECT 1)", "no subquery"),
        ("t = 1; DROP TABLE x", "one scalar expression"),
        ("read_csv('list.csv') IS NULL", "not supported"),
        ("sum(n) > 1", "not supported"),
        ("locate('a', t, 3) > 0", "the argument 3 is not supported"),
        ("floor(n, 1) > 0", "the argument 1 is not supported"),
        ("round(n, 1, 2) > 0", "the argument 2 is not supported"),
        ("current_date('Asia/Tokyo') IS NULL", "the argument 'Asia/Tokyo' is not supported"),
        ("CAST(t AS INT DEFAULT 0 ON CONVERSION ERROR) = 0", "the argument 0 is not supported"),
        ("regexp_replace(t, 'a', 'b', 3) = u", "flags 'i' and 'g', not '3'"),
        ("regexp_like(t, 'a b', 'x')", "flags 'i' and 'g', not 'x'"),
        ("n BETWEEN SYMMETRIC 5 AND 1", "SYMMETRIC is not supported"),
        ("t SIMILAR TO '(a|b)%' ESCAPE '!'", "SIMILAR TO .* is not supported"),
        ("split_part(t, '-', 0) = u", "counts from 1"),
        ("round(n, 99) > 0", "ROUND takes at most"),
        ("round(n, 1.5) > 0", "takes a whole number"),
        ("round(n, m) > 0", "takes a constant"),
        ("CAST(t AS BLOB) IS NULL", "no CAST to"),
        ("t IS u", "IS takes NULL, TRUE or FALSE"),
        ("t IN ()", "IN takes a list"),
        ("concat_ws(t, u, u) = u", "constant separator"),
        ("lpad(t, 9, 'ab') = u", "padding takes one character"),
        ("regexp_like(t, '(')", "pattern cannot be used"),
        ("current_date + INTERVAL '100000' DAY IS NULL", "at most five digits"),
        ("EXTRACT(century FROM current_date) = 21", "EXTRACT takes"),
        ("1e > n", "is not a number"),
        (" + ".join(["n"] * 600) + " > 1", "nested too deeply"),
        ("a.b = 1", "double quotes"),
        ("n +", "not valid SQL"),
        ("t = 'open", "is a quote open"),
        ("n + 1", "true or false"),
        ("n > 'many'", "not clearly a number"),
        ("n > current_date", "is needed"),
        ("(" * 400 + "n > 1" + ")" * 400, "not valid SQL|nested too deeply"),
    ],
)
def test_refused(condition, says):
    with pytest.raises(RuleError, match=says):
        score(ROWS, {"rules": [*TYPED, {"term": "t", "check": condition}]})
