"""Rules cannot make more of a record than memory holds."""

import pytest

from fcd.errors import FcdError
from tests.support.scoring import score

LIMIT = "the limit on derived values"


def chain(step, length=32, start="a"):
    return {"d0": start} | {f"d{n + 1}": step.replace("#", f"d{n}") for n in range(length)}


def nested(call, depth, inner="a"):
    for _ in range(depth):
        inner = call.replace("#", inner)
    return inner


@pytest.mark.parametrize(
    "derive",
    [
        chain("# || #"),
        chain("concat(#, #)"),
        chain("concat_ws('-', #, upper(#))"),
        chain("# || #", start="'constant'"),
        chain("# || #", start="lpad(a, 1000)"),
        chain("replace(#, 'x', 'xx')"),
        chain(r"regexp_replace(#, '(.+)', '\1\1')"),
        chain("regexp_replace(#, '', 'x')"),
    ],
)
def test_a_value_that_doubles_is_refused(derive):
    with pytest.raises(FcdError, match=LIMIT):
        score([{"a": "xxxxxxxx"}], {"derive": derive})


@pytest.mark.parametrize("key", ["when", "check"])
def test_a_condition_is_bounded_too(key):
    long = nested("replace(#, 'x', 'xxxxxxxxxx')", 12)
    rule = {"term": "a", "required": True, key: f"{long} = 'x'"}
    with pytest.raises(FcdError, match=LIMIT):
        score([{"a": "y"}, {"a": "x"}], {"rules": [rule]})


def test_replacements_that_only_could_multiply_run():
    pairs = [(f"{letter}.", f"{letter}, written out") for letter in "ABCDEFGHIJKL"]
    text, formula = "A. and L.", "a"
    for old, new in pairs:
        text, formula = text.replace(old, new), f"replace({formula}, '{old}', '{new}')"
    records = [{"a": ["A. and L.", "none"]}, {"a": None}]
    assert score(records, {"derive": {"d": formula}}).column("d")[0] == [text, "none"]


def test_a_long_value_is_not_joined_to_each_of_many_items():
    record = {"items": ["i"] * 20_000, "text": "x" * 100_000}
    with pytest.raises(FcdError, match=f"line 1: .*{LIMIT}"):
        score([record], {"derive": {"d": "items || text"}})


def test_a_table_cannot_grow_a_thousandfold():
    with pytest.raises(FcdError, match="100 times"):
        score([{"a": "x"}] * 2000, {"derive": chain("# || #", 7, "lpad(a, 1000)")})


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("nullif(#, 'x')", "7"),
        ("CASE # WHEN '1' THEN '2' WHEN '7' THEN '7' END", "7"),
        ("CAST(position(# IN '1234567') AS TEXT)", "7"),
        ("CAST(# AS INTEGER) % 100", "7"),
        ("abs(#)", "7"),
    ],
)
@pytest.mark.slow
def test_nested_calls_that_use_an_argument_twice_stay_small(call, expected):
    assert score([{"a": "7"}], {"derive": {"d": nested(call, 24)}}).column("d") == [expected]


@pytest.mark.slow
def test_choices_among_choices_keep_the_spelling_of_their_term():
    rules = {
        "derive": chain("coalesce(#, #)", start="coalesce(a, b)") | {"n": "d32 * 2"},
        "rules": [{"term": "a", "decimal": ","}, {"term": "b", "decimal": "."}],
    }
    records = [{"a": "1,250", "b": None}, {"a": None, "b": "1,250"}]
    assert score(records, rules).column("n") == ["2.5", "2500"]


@pytest.mark.slow
def test_an_endless_chain_of_terms_is_refused():
    with pytest.raises(FcdError, match="nested too deeply"):
        score([{"a": "x"}], {"derive": chain("trim(#)", 400)})
