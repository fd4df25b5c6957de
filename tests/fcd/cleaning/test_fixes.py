"""An entry's own repairs."""

import pytest

from fcd.errors import RuleError
from tests.support.cleaning import Cleaned, cleaned_values


@pytest.mark.parametrize(
    ("entry", "sent", "expected"),
    [
        ("fix: {map: {D: DE, '0': ''}}", ["D", " D", "d", "0"], ["DE", "DE", "d", None]),
        ("ignore_case: true, fix: {map: {D: DE}}", ["d"], ["DE"]),
        ("fix: {by: id, map: {'1': one}}", ["a", "b", None], ["a", "one", None]),
        (r"fix: {replace: '^(\d+) ?oz$', with: '\1$'}", ["12 oz", "oz"], ["12$", "oz"]),
        ("fix: {pad: 4}", ["12", "12345", None], ["0012", "12345", None]),
        ("type: integer, fix: {pad: 4}", ["n/a", "-"], [None, None]),
        ("fix: {pad: 3, with: X}", ["1"], ["XX1"]),
        ("fix: {default: DE}", [None, "NULL", "FR"], ["DE", "DE", "FR"]),
        ("fix: {sql: upper(v)}", ["a", None], ["A", None]),
        ("fix: {sql: \"nullif(v, '0')\"}", ["0", "1"], [None, "1"]),
        ("fix: {sql: \"CASE WHEN v = 'x' THEN NULL ELSE v END\"}", ["x", "y"], [None, "y"]),
        ("fix: {default: x, when: \"id = '1'\"}", [None, None, "a"], [None, "x", "a"]),
        ("when: \"id = '1'\", fix: {pad: 2}", ["1", "1"], ["1", "01"]),
        ("fix: [{replace: '-', with: ''}, {pad: 3}, {map: {'012': xyz}}]", ["1-2"], ["xyz"]),
        ("source: iso3166-1, fix: {map: {Georgia: US}}", ["Georgia", "fr"], ["US", "FR"]),
        ("type: number, fix: {replace: ' EUR', with: ''}", ["1.000,50 EUR"], ["1000.50"]),
        (
            "type: number, decimal: ',', fix: {sql: v / 1000, when: v > 1000}",
            ["1234"],
            ["1,234"],
        ),
    ],
)
def test_fixes_run_in_order_and_before_the_safe_repairs(entry, sent, expected):
    assert cleaned_values(entry, sent) == expected


def test_a_value_that_has_slipped_into_its_neighbour_is_moved_back():
    rules = r"""rules:
      - {term: state, fix: {sql: "right(city, 2)", when: "state IS NULL AND city LIKE '% __'"}}
      - {term: city, fix: {replace: ' [A-Z]{2}$', with: ''}}"""
    records = [{"city": "Gary IN", "state": None}, {"city": "Bend", "state": "OR"}] * 1500
    done = Cleaned(records, rules)
    assert done.rows == [{"city": "Gary", "state": "IN"}, {"city": "Bend", "state": "OR"}] * 1500


def test_a_condition_that_a_later_fix_makes_true_holds_too():
    rules = """rules:
      - {term: a, fix: {default: x, when: "b = 'DE'"}}
      - {term: b, fix: {map: {D: DE}}}"""
    assert Cleaned([{"a": "", "b": "D"}], rules).rows == [{"a": "x", "b": "DE"}]


@pytest.mark.parametrize(
    ("fix", "value", "words"),
    [
        ("{sql: CAST(v AS INT)}", "x", "v.fix.sql gives no value"),
        ("{sql: \"CASE WHEN v = '' THEN NULL ELSE CAST(v AS INT) END\"}", "x", "gives no value"),
        ("{sql: v * 1}", "1.234", "gives no value"),
        ("{sql: v * 100}", "5", "would change its own result again"),
        ("{sql: 'substring(v, 3)'}", "DE1234", "would change its own result again"),
        ("{map: {A: B, B: A}}", "A", "would change its own result again"),
        (f"{{replace: a, with: {'b' * 900}}}", "aaaa", "far too long"),
    ],
)
def test_a_fix_that_fails_leaves_the_value_with_a_finding(fix, value, words):
    rules = f"rules: [{{term: v, fix: {fix}}}, {{term: w, type: boolean}}]"
    done = Cleaned([{"v": value, "w": "y"}], rules)
    assert done.rows == [{"v": value, "w": "true"}]
    ((check, message),) = [(each["check"], each["message"]) for each in done.findings]
    assert (check, words in message, done.report["quarantined"]) == ("v.fix", True, 1)


def test_a_weight_that_is_not_converted_keeps_its_unit():
    rules = """{key: [unit], rules: [
      {term: weight, type: number, fix: {sql: weight / 1000, when: "unit = 'g'"}},
      {term: unit, unique: true, fix: {map: {g: kg}}}]}"""
    done = Cleaned([{"weight": "1.500", "unit": "g"}, {"weight": "250", "unit": "g"}], rules)
    assert done.rows == [{"weight": "1.500", "unit": "g"}, {"weight": "0.25", "unit": "kg"}]
    assert [each["check"] for each in done.findings] == ["weight.fix"]


def test_a_fix_that_only_warns_lets_the_record_pass():
    done = Cleaned([{"v": "x"}], "rules: [{term: v, severity: warn, fix: {sql: CAST(v AS INT)}}]")
    assert (done.report["passed"], len(done.findings)) == (1, 1)


def test_a_formula_that_a_fix_makes_is_held_back():
    records = [{"v": f"x{n % 2}"} for n in range(3000)]
    done = Cleaned(records, "rules: [{term: v, fix: {map: {x0: '=SUM(1)'}}}]")
    assert done.report["quarantined"] == 1500


def test_a_default_adds_the_column_of_an_optional_term_only():
    entry = "rules: [{term: id, required: true}, {term: land, fix: {default: DE}}]"
    assert Cleaned([{"id": "1"}], f"optional: [land]\n{entry}").rows == [{"id": "1", "land": "DE"}]
    done = Cleaned([{"id": "1"}], entry)
    assert done.rows == [{"id": "1"}]
    assert "'land' is no column" in done.report["warnings"][0]


def test_a_condition_on_the_same_items_picks_some():
    records = [{"at": [{"land": "US", "zip": "501"}, {"land": "IS", "zip": "101"}]}]
    rules = """rules: [{term: at/zip, fix: {pad: 5, when: "\\"at/land\\" = 'US'"}}]"""
    assert Cleaned(records, rules).column("at/zip") == [["00501", "101"]]


@pytest.mark.parametrize(
    ("fix", "words"),
    [
        ("upper", "a fix is written like"),
        ("{mapp: {a: b}}", "unknown key 'mapp'"),
        ("{pad: 2, default: x}", "exactly one of"),
        ("{replace: a}", "needs 'with'"),
        ("{replace: '(', with: x}", "cannot be used"),
        (r"{replace: '(a)', with: '\2'}", "group 2"),
        ("{replace: '(a)', with: $1}", "a group is written"),
        ("{D: DE}", "a fix is written like"),
        ("{pad: five}", "whole number"),
        ("{pad: 5, with: ab}", "one character"),
        ("{pad: 5, by: w}", "'by' goes with map"),
        ("{map: {}}", "is empty"),
        ("{map: {a: x, ' a': y}}", "two values|twice"),
        ("{sql: 'nothing(v)'}", "(?i)nothing"),
        ("{default: x, when: 'a +'}", "not valid SQL"),
    ],
)
def test_a_fix_that_cannot_run_is_a_rule_error_with_its_line(fix, words):
    with pytest.raises(RuleError, match=words) as raised:
        Cleaned([{"v": "1"}], f"rules:\n  - term: v\n    fix:\n      - {fix}")
    assert raised.value.place.line == 4


def test_a_derived_term_and_a_list_beside_a_single_value_are_refused():
    with pytest.raises(RuleError, match="is derived"):
        Cleaned([{"v": "1"}], "{derive: {d: v}, rules: [{term: d, fix: {pad: 2}}]}")
    with pytest.raises(RuleError, match="do not pair"):
        Cleaned([{"v": "1", "w": ["a", "b"]}], "rules: [{term: v, fix: {sql: w}}]")
