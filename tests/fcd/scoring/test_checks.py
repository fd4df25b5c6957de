"""What single checks do beyond the cases and the reference."""

import io
import json
from datetime import time

import pyarrow
import pyarrow.parquet
import pytest

from tests.support.scoring import failing, score


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("iso3166-1", ["NA", "DE"], ["UK", "DEU", "de"]),
        ("iso3166-2", ["DE-BB", "US-OR"], ["DE-XX", "BB"]),
        ("iso4217", ["EUR", "CHF"], ["DEM", "eur"]),
        ("iso639-1", ["de", "no"], ["deu", "xx"]),
    ],
)
def test_built_in_lists(name, right, wrong):
    assert failing(right + wrong, {"source": name}) == wrong


def test_ignoring_case_folds_a_sharp_s():
    assert failing(["STRASSE", "Weg"], {"values": ["Straße"], "ignore_case": True}) == ["Weg"]


def test_a_list_of_pairs_is_no_concatenation():
    rules = {"lists": {"l": [["1", "23"]]}, "rules": [{"term": ["a", "b"], "source": "l"}]}
    scored = score([{"a": "1", "b": "23"}, {"a": "12", "b": "3"}, {"a": "9"}], rules)
    assert scored.column("dq_accuracy") == [100, 0, None]


def test_max_age_counts_whole_days_for_a_date_and_exactly_for_a_time():
    assert failing(["2025-06-05", "2025-06-04"], {"type": "date", "max_age": "10d"}) == [
        "2025-06-04"
    ]
    times = ["2025-06-15T10:00:00Z", "2025-06-15T09:59:59Z", "soon"]
    assert failing(times, {"max_age": "2h"}) == times[1:]


def test_currentness_and_consistency_are_rates_of_their_own():
    rules = {"rules": [{"term": "v", "max_age": "1y", "unique": "keep_first"}]}
    report = score([{"v": v} for v in ["2025-01-01"] * 3 + ["2001-01-01"]], rules).report
    assert report["pass_rates"] == {"consistency": 50, "currentness": 75}
    assert report["accuracy"] is None


def test_bounds_take_the_type_from_another_entry():
    rules = {"rules": [{"term": "v", "type": "integer"}, {"term": "v", "max": 9}]}
    assert score([{"v": "10"}], rules).column("dq_findings") == ["v.max"]


def test_long_integers_are_compared_exactly():
    values = ["81234567890123451", "81234567890123452"]
    assert failing(values, {"type": "integer", "max": values[0]}) == values[1:]


def test_readings_that_disagree_name_the_option_that_settles_them():
    rule = {"term": "v", "type": "number", "max": 100}
    scored = score([{"v": "1.234"}, {"v": "999.999"}, {"v": 1.234}], {"rules": [rule]})
    ambiguous, plain = (finding["message"] for finding in scored.findings)
    assert "ambiguous" in ambiguous
    assert "'decimal:'" in ambiguous
    assert plain == "v is above 100"
    assert failing(["1.234"], rule | {"decimal": "."}) == []
    assert failing(["1.234", 1.234], rule | {"decimal": ","}) == ["1.234"]


def test_a_condition_that_holds_under_one_reading_fails_as_ambiguous():
    rules = {"rules": [{"term": "b", "required": True, "when": "a > 100"}]}
    scored = score([{"a": "1,500", "b": ""}, {"a": "1,500", "b": "x"}], rules)
    assert scored.column("passed") == [False, True]
    assert "ambiguous" in scored.findings[0]["message"]


def test_a_derived_term_whose_readings_disagree_has_no_value():
    scored = score([{"a": "1.250"}, {"a": "1.25"}], {"derive": {"twice": "a * 2"}})
    assert scored.column("twice") == [None, "2.5"]
    assert scored.column("dq_findings") == ["twice.derive", ""]


def test_repeated_terms_are_checked_side_by_side():
    records = [
        {"site": [{"c": "DE", "p": "1"}, {"c": "FR", "p": "2"}]},
        {"site": [{"c": "DE"}, {"c": "FR", "p": "1"}]},
        {"site": []},
    ]
    rules = {
        "lists": {"l": [["DE", "1"], ["FR", "2"]]},
        "derive": {"code": '"site/c" || "site/p"'},
        "rules": [{"term": ["site/c", "site/p"], "source": "l", "id": "s"}],
    }
    scored = score(records, rules)
    assert scored.column("dq_accuracy") == [100, 0, None]
    assert scored.column("code")[:2] == [["DE1", "FR2"], [None, "FR1"]]


def test_a_repeated_term_is_unique_across_records_not_within_one():
    values = [["a", "a"], ["b", "c"], ["c"], []]
    assert failing(values, {"unique": True}) == values[1:3]


def test_a_repeated_term_needs_one_filled_value_and_every_value_in_bounds():
    values = [[" ", "null"], ["", "3"], ["3", "30"]]
    rule = {"required": True, "type": "integer", "max": 9}
    assert failing(values, rule) == [values[0], values[2]]


def test_sensitive_values_stay_out_of_keys_hints_and_derived_terms():
    records = [{"iban": "SECRET" + tail, "bank": "b"} for tail in "112"]
    rules = {
        "key": ["iban"],
        "sensitive": ["iban"],
        "derive": {"low": "lower(iban)", "lower_still": "low || 'x'"},
        "rules": [
            {"term": "iban", "determined_by": ["bank"]},
            {"term": "lower_still", "max_length": 1},
            {"term": ["bank", "iban"], "unique": True},
        ],
    }
    scored = score(records, rules)
    assert len(scored.findings) == 8
    assert "secret" not in f"{scored.report} {scored.findings}".lower()


def test_the_report_gives_plain_ratios_beside_the_levels():
    rules = {"rules": [{"term": "a", "required": True, "pattern": r"\d"}]}
    report = score([{"a": "1"}, {"a": "x"}, {"a": "2"}, {"a": ""}], rules).report
    (ratios,) = report["iso25024"]
    assert (ratios["filled_ratio"], ratios["checked"], ratios["right"]) == (75, 3, 2)
    assert report["histogram"]["accuracy"] == [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2]


def test_names_that_mean_something_to_polars_are_plain_names():
    names = ["*", "^a.*$", "a.b", "record", "{}", "c0"]
    rules = {"rules": [{"term": name, "required": True, "unique": True} for name in names]}
    scored = score([dict.fromkeys(names, "1"), dict.fromkeys(names)], rules)
    assert scored.column("dq_findings") == ["", "; ".join(f"{n}.required" for n in names)]


@pytest.mark.parametrize("terms", [3, 7, 11, 49])
def test_a_full_record_reaches_a_threshold_of_100_whatever_the_number_of_terms(terms):
    record = {f"t{number}": "1" for number in range(terms)}
    rules = {
        "completeness": {"threshold": 100},
        "rules": [{"term": t, "min_length": 1} for t in record],
    }
    for records in ([record], [record] * 3):
        report = score(records, rules).report
        assert (report["completeness"], report["accuracy"], report["quarantined"]) == (100, 100, 0)


def test_a_sensitive_parent_masks_the_terms_under_it():
    rules = {
        "sensitive": ["Bank"],
        "rules": [{"term": t, "max_length": 1} for t in ("bank/iban", "banker")],
    }
    scored = score([{"bank": {"iban": "SECRET"}, "banker": "Ann"}], rules)
    assert [finding["value"] for finding in scored.findings] == ["***", "Ann"]
    assert scored.report["warnings"] == []


@pytest.mark.parametrize(
    "pattern", [r"[\w-.]+", r"[.-\w]+", r"[\d-.a-z]+", r"[\p{L}-.\d]+", r"\w-\w\.\d"]
)
def test_a_hyphen_beside_a_class_is_a_hyphen(pattern):
    assert failing(["a-b.1", "a,b.1"], {"pattern": pattern}) == ["a,b.1"]


def test_the_spelling_is_cited_only_where_it_applies():
    rules = {"decimal": ",", "rules": [{"term": "v", "type": "integer"}]}
    messages = [finding["message"] for finding in score([{"v": 1.5}, {"v": "1,5"}], rules).findings]
    assert messages == ["v is not a whole number", "v is not a whole number (decimal: ',')"]


ITEMS = [
    {"p": [{"c": "DE", "k": [1, 9], "m": ["a", "b"]}, {"c": "FR", "k": [1], "m": []}]},
    {"p": [{"c": "DE", "k": [1], "m": []}, {"c": None, "k": [9], "m": []}]},
    {"p": [{"c": "DE", "k": [1, 2], "m": []}, {"c": "FR", "k": [9, 9], "m": []}]},
]


@pytest.mark.parametrize("suffix", ["json", "parquet"])
@pytest.mark.parametrize(
    ("rule", "held"),
    [
        ({"term": "p/k", "values": ["1", "2"], "when": "\"p/c\" = 'DE'"}, [1]),
        ({"term": "p/k", "check": "NOT (\"p/c\" = 'DE' AND \"p/k\" = '9')"}, [1]),
        ({"term": "p/c", "required": True, "when": '"p/k" IS NOT NULL'}, [2]),
    ],
)
def test_an_items_value_is_paired_with_each_value_of_its_lists(fcd, suffix, rule, held):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ITEMS), file)
    content = json.dumps(ITEMS) if suffix == "json" else file.getvalue()
    done = fcd.check(content, json.dumps({"rules": [rule]}), file=f"in.{suffix}")
    assert done.quarantined == held
    assert done.column("p/c")[2] == '["DE",null,"FR",null]'


@pytest.mark.parametrize(("suffix", "held"), [("parquet", [2]), ("csv", [1, 2])])
def test_a_typed_time_needs_no_seconds_of_zero(fcd, suffix, held):
    times = pyarrow.table({"at": [time(8, 5), time(8, 5, 59)]})
    pyarrow.parquet.write_table(times, file := io.BytesIO())
    content = file.getvalue() if suffix == "parquet" else "at\n08:05:00\n08:05:59\n"
    done = fcd.check(content, r"rules: [{term: at, pattern: '\d\d:\d\d'}]", file=f"in.{suffix}")
    assert done.quarantined == held


def test_a_result_that_is_checked_again_keeps_its_pairs(fcd):
    content = json.dumps(ITEMS).replace("null", '"-"').replace('"k": [9]', '"k": [9, 9]')
    rules = "rules: [{term: p/c, missing: ['-'], max_length: 2}]"
    first = fcd.check(content, rules, "--format", "xml", file="in.json")
    rule = {"term": "p/k", "values": ["1", "2"], "when": "\"p/c\" = 'DE'"}
    result = (first.out / "result.xml").read_bytes()
    assert fcd.check(result, json.dumps({"rules": [rule]}), file="res.xml").quarantined == [1]


@pytest.mark.parametrize(
    ("when", "findings"),
    [
        ("tags <> 'long'", [""]),  # it picks among the term's own items
        ("roles = 'x'", ["tags.max_length"]),  # another list's places pick no items
    ],
)
def test_a_condition_picks_items_only_of_the_same_list(when, findings):
    rules = {"rules": [{"term": "tags", "max_length": 1, "when": when}]}
    record = {"tags": ["a", "long"], "roles": ["x", "y"]}
    assert score([record], rules).column("dq_findings") == findings
