"""`fcd profile`: its rules run unedited, show the outliers and spare what is merely rare."""

import csv
import io
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fcd.profiling import profile_table, rule_file
from fcd.rules.document import Node
from fcd.rules.yaml_text import read_yaml
from tests.support.scoring import cut, score, table_of

RANDOM = random.Random(7)
CITIES = ["Hamburg", "Lyon", "Madrid", "Prato", "Linz", "Malmö", "Biel", "Austin"]


def flagged(records):
    """The suggested entries, and the cells that they flag."""
    profile = profile_table(table_of(records), "t")
    findings = score(records, rule_file(profile)).findings
    return profile["rules"]["rules"], {(each["record"] - 1, each["column"]) for each in findings}


def many(make, count=300):
    return [str(make(number)) for number in range(count)]


def column(values):
    values = list(values)
    RANDOM.shuffle(values)
    return values, [{"n": "x", "v": value} for value in values]


@pytest.mark.parametrize(
    ("right", "wrong", "suggested"),
    [
        (many(lambda n: f"{n * 31:05}"), ["1067", "2O095"], {"pattern": r"\d{5}"}),
        (many(lambda n: f"AB-{n * 7:04}"), ["AB0012", "ab-0012"], {"pattern": r"AB-\d{4}"}),
        (many(lambda n: f"{n} kg"), ["12kg", "heavy"], {"pattern": r"\d+ kg"}),
        (many(lambda n: f"{n} {('mm', 'mm', 'in')[n % 3]}"), ["5 kg"], {"unit": "mm"}),
        (many(lambda n: n * 3), ["1x", "-400", "9999999"], {"type": "integer", "max": 1000}),
        (many(lambda n: f"{n},50"), ["1.5.0"], {"type": "number", "decimal": ","}),
        (many(lambda n: f"{n % 28 + 1}/3/2024"), ["3/28/2024"], {"date_format": "%d/%m/%Y"}),
        (many(lambda n: f"2024-01-01T10:{n % 60:02}"), ["soon"], {"type": "datetime"}),
        (many(lambda n: f"u{n}@firm.example"), ["u(at)firm"], {"format": "email"}),
        (["DE", "FR", "NA", "NO", "IT"] * 40, ["UK"], {"source": "iso3166-1"}),
        (["yes", "no"] * 100, ["yse", "yas", "yez"], {"type": "boolean"}),
        (CITIES * 30, ["Hambrug", "LYON", ""], {"values": sorted(CITIES), "required": True}),
        (["KG", "L", "ST"] * 200, ["42", "???", "Stück"], {"values": ["KG", "L", "ST"]}),
        (CITIES * 70, ["12345", "-"], {"values": sorted(CITIES)}),
        (["X"] * 277, ["yes"], {"values": ["X"]}),
        (many(lambda n: f"{n * 7919 + 2**20:X}"), ["12-4F"], {"pattern": "[A-Z0-9]{6}"}),
        (
            [a + b + c for a in "QWZ" for b in "ABCDEFGHIJ" for c in "KLMNOPQRST"],
            ["Q-K"],
            {"pattern": "[A-Z]{3}"},
        ),
        (
            [*many(lambda n: f"{n}.5"), "1.250"],
            ["1.5.0"],
            {"type": "number", "decimal": "."},
        ),
        (
            CITIES * 30,
            ["Hambrug", "LYON", "MADRID", "Hxmbxrg"],
            {"values": sorted(CITIES)},
        ),
    ],
    ids=range(19),
)
def test_the_outliers_show(right, wrong, suggested):
    values, records = column(right + wrong)
    rules, cells = flagged(records)
    assert suggested.items() <= rules[1].items()
    assert sorted(values[record] for record, _ in cells) == sorted(wrong)


@pytest.mark.parametrize(
    "values",
    [
        ["active"] * 300 + ["blocked"] * 40 + ["new"] * 6 + ["archived"],
        ["NET30"] * 300 + ["NET45", "NET60", "NET90"],
        ["Category A"] * 300 + ["Category B", "Category C"],
        ["Y"] * 200 + ["N"] * 100 + ["U"] * 2,
        ["Iraq"] * 300 + ["Oman"] * 8 + ["Iran", "Peru", "Chad"],
        ["CA", "DE", "IN", "GA", "PA"] * 60 + ["NY"] * 5 + ["TX", "OH", "WI"],
        [a + b for a in "ACMN" for b in "AEY"] * 40 + ["OR"] * 5 + ["DE", "AS", "CQ", "GA"],
        many(lambda n: n + 1, 1003),
        many(lambda n: 30_000 + 235 * n),
        many(lambda n: round(RANDOM.lognormvariate(3, 1.5), 2)),
        many(lambda n: round(RANDOM.gauss(10, 4.5), 1)),
        many(lambda n: f"{n % 12 + 1}/{n % 11 + 1}/2024"),
        [*many(lambda n: f"{n % 90 + 10}%"), "100%"],
        many(lambda n: f"{n} {' '.join(['Elm'] * (1 + (n > 290)))} {CITIES[n % 8]}"),
        many(lambda n: n if n % 3 else "n/a"),
        many(lambda n: f"1.{n + 100}"),
        many(lambda n: f"Ж-{n:04}" if n else "Щ-0000"),
        many(lambda n: "-".join(str(n) * 9) if n else "0"),
        many(lambda n: f"{n} {'long ' * 12}" if n else "short"),
        many(lambda n: "long " * 20 + "ab"[n % 2]),
    ],
    ids=range(20),
)
def test_what_is_rare_but_right_raises_no_alarm(values):
    assert flagged(column(values)[1])[1] == set()


def test_keys_and_dependencies():
    records = [
        {"id": f"S{n:04}", "zip": f"0{n % 40:04}", "city": CITIES[n % 8], "unit": "KL"[n % 3 > 0]}
        for n in range(400)
    ]
    records[9]["city"], records[20]["id"] = "Hamburg", "S0003"
    profile = profile_table(table_of(records), "t")
    assert profile["rules"]["key"] == ["id"]
    assert [(d["term"], d["determined_by"]) for d in profile["dependencies"]] == [("city", ["zip"])]
    assert flagged(records)[1] == {(9, "city"), (20, "id")}


def test_a_key_of_two_columns():
    records = [{"order": f"O{n // 5:03}", "line": str(n % 5)} for n in range(300)]
    assert profile_table(table_of(records), "t")["rules"]["key"] == ["order", "line"]
    assert flagged([*records, records[7]])[1] == {(300, "order + line")}


def test_a_likely_misspelling_that_fills_a_group_of_another_column_is_right():
    records = [{"zip": f"Z{n % 8}", "city": CITIES[n % 8]} for n in range(800)]
    own_group = [{"zip": "Z9", "city": "Homburg"}] * 6
    scattered = [{"zip": f"Z{n}", "city": "Homburg"} for n in range(6)]
    assert flagged(records + own_group)[1] == set()
    assert flagged(records + scattered)[1] >= {(800 + n, "city") for n in range(6)}


def test_a_sample_is_named_and_hides_neither_rare_values_nor_duplicates():
    records = [{"id": f"S{n // 2:05}", "state": "open"} for n in range(6000)]
    for record in records[4321:4324]:
        record["state"] = "void"
    table = table_of(records)
    whole = profile_table(table, "t", sample_size=100)
    cut(table, [1000, 1001, 5000])
    assert profile_table(table, "t", sample_size=100) == whole
    assert (whole["records"], whole["sampled"], whole["keys"]) == (6000, 100, [])
    assert whole["columns"][1]["suggested"]["values"] == ["open", "void"]
    assert "sample of 100 records" in rule_file(whole)


ODD = [
    "NO",
    "null",
    "~",
    "a: b",
    "# c",
    "x\ny",
    "a\x85b",
    "\u2028z",
    "'",
    "“q”",
    "<<",
    "\x1c",
    "7E2",
]
TEXTS = st.sampled_from(ODD) | st.text(min_size=1, max_size=120).filter(str.strip)


@settings(max_examples=25)
@given(st.lists(TEXTS, min_size=1, max_size=2), st.lists(TEXTS, min_size=1, max_size=3))
@pytest.mark.slow
def test_any_names_and_values_stay_text(names, values):
    names = [names[0], f"{names[-1]}+2"]
    records = [dict.fromkeys(names, value) for value in values * 25]
    profile = profile_table(table_of(records), names[0])
    text = rule_file(profile)
    assert read_yaml(text, "r") == Node.of(profile["rules"])
    report = score(records, text).report
    assert not [warning for warning in report["warnings"] if "no column" in warning]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "a,b\n1,\n", ()),
        ("a.csv", "1;x\n2;y\n", ("--columns", "n,t")),
        ("a.json", json.dumps([{"a": {"b": [n, None]}, "c": []} for n in range(30)]), ()),
    ],
)
def test_the_command_prints_what_check_takes(fcd, name, content, options):
    printed = fcd("profile", fcd.write(name, content), *options).stdout
    done = fcd.check(content, printed, "--strict", *options, file=name)
    assert (done.status, bool(done.json["checks"])) == (0, True), done.stderr


def test_json_holds_the_figures(fcd):
    text = io.StringIO()
    csv.writer(text).writerows([["a", "b"], ["X1", ""], ["X2", "5"], ["y", "7"], ["X1", "NULL"]])
    first, second = fcd("profile", fcd.write("a.csv", text.getvalue()), "--json").json["columns"]
    assert first["shapes"] == [{"text": "A9", "share": 75}, {"text": "a", "share": 25}]
    assert (first["distinct"], first["type"]) == (3, "text")
    assert (second["fill_rate"], second["type"], second["range"]) == (50, "integer", ["5", "7"])


def test_no_records_give_no_rules_and_no_file_is_an_error(fcd):
    assert "rules: []" in fcd("profile", fcd.write("a.csv", "a,b\n")).stdout
    assert fcd("profile", "absent.csv").status == 2


def test_of_a_wide_table_the_fullest_columns_are_profiled(fcd):
    records = [{f"f{n}": "1", "id": f"S{n:03}"} for n in range(40)]
    name = fcd.write("a.json", json.dumps(records))
    found = fcd("profile", name, "--max-columns", 2, "--json").json
    assert [column["term"] for column in found["columns"]] == ["f0", "id"]
    assert found["columns_left_out"] == [f"f{n}" for n in range(1, 40)]
    done = fcd("profile", name, "--max-columns", 2)
    assert "fullest 2 of 41 columns" in done.stdout
    assert "not f1, f2, f3 and 36 more" in done.stderr


def test_columns_past_the_search_for_dependencies_are_named(monkeypatch):
    monkeypatch.setattr("fcd.profiling.dependencies._MOST_COLUMNS", 2)
    profile = profile_table(table_of([dict.fromkeys("abc", city) for city in CITIES * 5]), "t")
    assert "Dependencies were not sought for c." in rule_file(profile)


def test_what_a_list_leaves_out_is_named():
    records = column(["KG", "L", "ST"] * 200 + ["42", "???", "Stück", "kg"])[1]
    assert '"42", "???", "Stück", "kg"' in rule_file(profile_table(table_of(records), "t"))


def test_a_unit_that_comes_and_goes_or_changes_its_spelling_is_flagged():
    some = [{"v": f"0.{n}{'%' if n % 4 == 0 else ''}"} for n in range(100)]
    assert flagged(some)[1] == {(n, "v") for n in range(0, 100, 4)}
    spelt = [{"v": f"{n} {('oz', 'oz.', 'OZ')[n % 3]}"} for n in range(100)]
    assert len(flagged(spelt)[1]) == 100
    assert not flagged([{"v": f"{n} {('ml', 'mm', 'kg')[n % 3]}"} for n in range(100)])[1]


def test_sources_that_disagree_on_a_thing_are_flagged_with_their_gaps():
    records, wrong = [], set()
    for thing, source in ((thing, source) for thing in range(40) for source in range(9)):
        values = {"from": f"gate {thing}", "to": f"dock {thing}"}
        if (thing + source) % 9 < 3:
            values = {
                term: f"{text}/{source}" if source % 2 else "" for term, text in values.items()
            }
            wrong |= {(len(records), term) for term in values}
        records.append({"source": f"s{source}", "thing": f"t{thing}", **values})
    assert flagged(records)[1] == wrong
