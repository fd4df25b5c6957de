"""Versions of rule sets and lists, and what a new version breaks."""

import random

import polars as pl
import pytest

from fcd.errors import NOWHERE
from fcd.limits import Limits
from fcd.rules.document import Node
from fcd_app.installation import open_database
from fcd_app.settings import Settings, load_settings
from fcd_dictionary.lists.reference_lists import register_rows
from fcd_dictionary.rule_sets import edits
from fcd_dictionary.rule_sets.compatibility import Compatibility, breaks
from fcd_dictionary.rule_sets.rule_sets import register_rules
from fcd_runtime.callers import OPERATOR, Caller
from tests.fcd.scoring.test_properties import random_case, random_rule
from tests.support import reference
from tests.support.scoring import rules_of

LAX, STRICT = "rules: [{term: a, values: [x, y]}]", "rules: [{term: a, values: [x]}]"


@pytest.mark.parametrize(
    ("lax", "strict"),
    [
        ("required: false", "required: true"),
        ("required: true, when: b = 'x'", "required: true"),
        ("required: true, severity: warn", "required: true"),
        ("source: iso3166-1", "values: [DE]"),
        ("values: [x], ignore_case: true", "values: [x]"),
        ("unique: true", "unique: true, ignore_case: true"),
        ("unique: keep_first", "unique: true"),
        ("unique: true, scope: message", "unique: true, scope: feed"),
        ("type: number", "type: integer"),
        ("type: number, min: 9, max: 100", "type: number, min: 10, max: 20"),
        ("type: date, max: 2025-01-01", "type: date, max: 2024-12-31"),
        ("max_length: 10", "max_length: 9"),
        ("max_age: 2w", "max_age: 13d"),
        ("format: lei, severity: warn", "format: lei, severity: warn, max_failed: 3"),
        ("format: lei, max_failed: 5%", "format: lei, max_failed: <5%"),
    ],
)
def test_tightening_breaks_backward_and_loosening_breaks_forward(lax, strict):
    lax, strict = (rules_of(f"key: [id]\nrules: [{{term: a, {each}}}]") for each in (lax, strict))
    assert "'a." in breaks(lax, strict, Compatibility.BACKWARD)[0]
    assert breaks(lax, strict, Compatibility.FORWARD) == []
    assert breaks(strict, lax, Compatibility.BACKWARD) == []
    assert breaks(strict, lax, Compatibility.FULL)[0].startswith("forward: ")
    assert breaks(lax, strict, Compatibility.NONE) == []


@pytest.mark.parametrize(
    ("lax", "strict", "cause"),
    [
        ("min_records: 1", "min_records: 2", "wants at least 2 records"),
        ("", "max_records: 9", "allows at most 9 records"),
        ("max_records: 10", "max_records: 9", "allows at most 9 records"),
        ("columns: [A]", "columns: [a, b]", "wants the column 'b'"),
        ("max_quarantined: 10%", "max_quarantined: 9%", "allows at most 9% quarantined"),
        ("", "max_quarantined: 25", "allows at most 25 quarantined"),
    ],
)
def test_a_tighter_limit_on_the_data_set_breaks_backward(lax, strict, cause):
    lax, strict = (rules_of(f"dataset: {{{each}}}\nrules: []") for each in (lax, strict))
    assert breaks(lax, strict, Compatibility.FULL) == [f"backward: the new version {cause}"]


@pytest.mark.parametrize("setting", ["derive: {a: b + 1}", "decimal: ','"])
def test_a_value_that_is_read_otherwise_breaks_both_ways(setting):
    rules = "rules: [{term: a, type: number}]"
    found = breaks(rules_of(rules), rules_of(f"{setting}\n{rules}"), Compatibility.FULL)
    assert {each.partition(":")[0] for each in found} == {"backward", "forward"}


@pytest.mark.slow
def test_what_is_called_compatible_never_quarantines_a_record_that_passed():
    compatible = 0
    for seed in range(400):
        chance, (records, old) = random.Random(seed), random_case(seed)
        old["rules"] = old["rules"][:3]
        new = old | chance.choice([{}, {}, {"accuracy": {"threshold": 50}}, {"missing": ["7"]}])
        new["rules"] = [rule for rule in old["rules"] if chance.random() < 0.7]
        new["rules"] += [random_rule(chance, 99)] * (chance.random() < 0.3)
        if not breaks(rules_of(old), rules_of(new), Compatibility.BACKWARD):
            compatible += 1
            for before, after in zip(
                reference.judge(records, old), reference.judge(records, new), strict=True
            ):
                assert after[2] or not before[2], seed
    assert compatible > 80


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "more", "is_kept"),
    [(2, "", True), (400, "", True), (2, "lists: {other: [[x]]}\n", False)],
)
def test_a_file_keeps_its_comments_and_its_lists(fcd, rows, more, is_kept):
    fcd.write("codes.csv", "code\n" + "".join(f"{n:03}\n" for n in range(rows)))
    text = f"# Ask purchasing.\n{more}rules:\n  - {{term: a, source: 'codes.csv#code'}}  # why\n"
    assert fcd("rules", "add", "r", fcd.write("r.yaml", text.replace("\n", "\r\n"))).status == 0
    stored = fcd("rules", "show", "r", "--json").json
    with open_database(load_settings()) as database, database.write() as session:
        kept = edits.text_of_version(session, "default", "r", 1)
        edits.save(session, OPERATOR, "r", edits.RuleEdit(f"# More.\n{kept}", 1, 1), Limits())
    assert kept.startswith(text) == is_kept
    assert fcd("rules", "show", "r", "--version", 2, "--json").json == stored
    assert (text in fcd("rules", "show", "r").stdout) == (is_kept and rows == 2)


@pytest.mark.slow
def test_versions_are_checked_kept_and_rolled_back(fcd, database_url, monkeypatch):
    monkeypatch.setenv("FCD_DATABASE", database_url)

    def add(rules, *options):
        return fcd("rules", "add", "r", fcd.write("r.yaml", rules), *options, "--json")

    def allowed(*options):
        return fcd("rules", "show", "r", *options, "--json").json["rules"][0]["values"]

    assert add(LAX).json["active_version"] == add(LAX).json["active_version"] == 1
    refused = add(STRICT)
    assert (refused.status, "stricter or different check 'a.values'" in refused.stderr) == (2, True)
    assert fcd("rules", "compare", "r", "r.yaml").status == 1
    assert add(STRICT, "--compatibility", "forward").json["active_version"] == 2
    assert add(LAX).status == 2
    assert (allowed(), allowed("--version", 1)) == (["x"], ["x", "y"])
    fcd("rules", "rollback", "r")
    assert allowed() == ["x", "y"]
    assert add(STRICT).json["active_version"] == 3


def test_a_list_keeps_its_versions(fcd, database_url, monkeypatch):
    monkeypatch.setenv("FCD_DATABASE", database_url)

    def add(content):
        return fcd("lists", "add", "units", fcd.write("u.csv", content), "--json")

    assert [add(each).json["version"] for each in ("code\n01\n", "code\n01\n", "code\nL\n")] == [
        1,
        1,
        2,
    ]
    assert fcd("lists", "show", "units", "--version", 1).stdout == "code\n01\n"
    assert [each["version"] for each in fcd("lists", "list", "--json").json] == [2]
    rules = "rules: [{term: a, source: 'units@%d#code'}]"
    assert [fcd("rules", "add", "r", fcd.write("r.yaml", rules % n)).status for n in (3, 1)] == [
        2,
        0,
    ]


def test_a_person_of_the_longest_name_can_add_versions(postgresql):
    """SQLite would take a text of any length."""
    person, rows = Caller("n" * 100, "default"), pl.DataFrame({"unit": ["kg"]})
    settings = Settings(database=postgresql.new_database())
    with open_database(settings, create=True) as database, database.write() as session:
        listed = register_rows(session, person, "units", rows, NOWHERE)
        rule_set = register_rules(session, person, "r", Node.of({"rules": []}), settings.limits)
    assert rule_set.versions[0].author == listed.author == "n" * 64


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("fix: {map: {D: DE, F: FR}}", "fix: [{map: {F: FR, D: DE}}]", []),
        ("fix: {map: {D: DE}}", "fix: [{map: {A: AT, D: DE}}, {default: DE}]", ["forward"]),
        ("fix: {map: {D: DE}}", "fix: []", ["backward"]),
        ("fix: {map: {D: DE}}", "fix: {map: {D: DK}}", ["backward", "forward"]),
        ("fix: {default: DE}", "fix: {default: DE, when: b = 'x'}", ["backward", "forward"]),
        ("fix: []", "fix: {pad: 5}", ["backward", "forward"]),
        ("fix: [{pad: 5}, {sql: b}]", "fix: [{sql: b}, {pad: 5}]", ["backward", "forward"]),
        ("region: DE", "region: AT", ["backward", "forward"]),
        ("region_term: b", "region_term: c", ["backward", "forward"]),
        ("fix: []", "region: DE", ["forward"]),
    ],
)
def test_fixes_and_regions_count(old, new, broken):
    versions = (rules_of(f"rules: [{{term: a, format: phone, {each}}}]") for each in (old, new))
    assert [each.partition(":")[0] for each in breaks(*versions, Compatibility.FULL)] == broken
