"""Mistakes in rule files, and the lists that lie beside them."""

import pytest

from fcd.errors import RuleError
from fcd.rule_files import load_rules
from fcd.scoring.judge import allowed
from tests.support.scoring import rules_of

DATA = "id,unit\n1,KG\n2,XX\n"


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("{term: unit, format: ibna}", ["unknown format 'ibna'", "nearest is 'iban'"]),
        ("{term: unit, source: iso4271}", ["unknown list", "nearest is 'iso4217'"]),
        ("{term: unit, source: units.csv}", ["units.csv", "No such file"]),
        ("{term: unit, type: int}", ["nearest is 'integer'"]),
        ("{term: unit, pattern: '(?=a)b'}", ["look-around"]),
        (r"{term: unit, pattern: '(a)\1'}", ["backreferences"]),
        ("{term: unit, pattern: 'a)|(b'}", ["unopened group"]),
        ("{term: unit, pattern: [A-Z]}", ["in quotes"]),
        (r'{term: unit, pattern: "\d"}', ["single quotes"]),
        ("{term: unit, min: 0}", ["needs a type"]),
        ("{term: unit, type: date, min: 03/04/2024}", ["not clearly a date"]),
        ("{term: unit, max_age: 12}", ["365d"]),
        ("{term: unit, max_length: -1}", ["whole number"]),
        ("{term: unit, required: maybe}", ["true or false"]),
        ("{term: unit, unique: first}", ["keep_first"]),
        ("{term: unit, required: true, severity: score}", ["no accuracy check"]),
        ("{term: [id, unit], required: true}", ["takes one term"]),
        ("{term: [id, unit], source: iso4217}", ["1 column", "2 terms"]),
        ("{term: ID, required: true}", ["already defined on line 2"]),
        ("{term: unit, values: []}", ["nothing could pass"]),
        ("{term: unit, type: date, date_format: dd.mm.yyyy}", ["%d.%m.%Y"]),
        ("{term: unit, pattern: a, pattern: b}", ["given twice"]),
        ("{term: unit, determined_by: []}", ["names no term"]),
        ("{term: unit, pattern: ' '}", ["'pattern' is empty"]),
        ("{term: unit, values: {a: b}}", ["takes a list"]),
        ("{term: unit, pattern: '\x01'}", ["control character"]),
        ("{term: unit, type: date, date_format: 'HH:mm'}", ["no field of a date"]),
        ("{term: unit, type: date, date_format: '%d.%d.%Y'}", ["repeats a field"]),
        ("{term: unit, type: date, date_format: dd.dd.yyyy}", ["repeats a field"]),
        ("{term: unit, type: date, date_format: 'dd.MM[.yyyy'}", ["brackets do not pair"]),
        ("{required: true}", ["no 'term'"]),
        ("unit", ["written like"]),
        (r'{term: "\ud83d", required: true}', ["half of a surrogate pair"]),
    ],
)
def test_a_faulty_rule_is_refused_with_its_line(fcd, rule, says):
    done = fcd.check(DATA, f"rules:\n  - {{term: id, required: true}}\n  - {rule}\n")
    assert done.status == 2
    assert not done.out.exists()
    for words in ["rules.yaml, line 3", *says]:
        assert words in done.stderr


@pytest.mark.parametrize(
    ("rules", "says"),
    [
        ("", "empty"),
        ("# nothing\n", "rules: []"),
        ("- {term: id}", "under the key 'rules:'"),
        ("rule: []", "nearest is 'rules'"),
        ("rules: [", "not valid YAML"),
        ("completeness: {weight: 120}", "0 to 100"),
        ("dataset: {max_quarantined: 0.1}", "a share (10%) or a count"),
        ("dataset: {max_vanished: 0.1}", "'max_vanished' is a share (10%) or a count"),
        ("dataset: {max_vanished: 120%}", "0 to 100"),
        ("derive: {a: b, b: a}", "a > b > a"),
        ("derive: {unit: upper(id)}", "already has a column 'unit'"),
        ("derive: {a: id, A: id}", "the name 'A' is taken"),
        ("{key: id, rules: [{term: unit, unique: keep_last, scope: feed}]}", "takes no 'scope'"),
        ("derive: [id]", "key: value pairs"),
        ("completeness: {weight: much}", "0 to 100"),
        ("lists: {units: [[a, b], [c]]}", "equally long"),
        pytest.param("rules: " + "[" * 600 + "]" * 600, "nested too deeply", id="deep"),
        ("format_version: 2", "upgrade"),
        ("rules: &a [*a]", "nested too deeply"),
    ],
)
def test_a_faulty_file_is_refused(fcd, rules, says):
    done = fcd.check(DATA, rules)
    assert (done.status, says in done.stderr) == (2, True), done.stderr


def test_doubts_are_warnings_with_line_and_nearest_name_and_strict_makes_them_errors(fcd):
    rules = "rules:\n  - {term: box_units, values: [KG]}\n  - {term: unit, required: true}\n"
    assert fcd.check(DATA, rules).json["warnings"] == [
        "rules.yaml, line 2: the term 'box_units' is no column; the nearest is 'unit'",
        "rules.yaml, line 2: the check 'box_units.values' met no value",
    ]
    assert fcd.check(DATA, rules, "--strict").status == 2
    idle = fcd.check(
        "id,unit\n1,\n", "rules: [{term: unit, values: [KG]}]", "--strict", "--out", "new"
    )
    assert (idle.status, (fcd.folder / "new").exists()) == (2, False)


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [
        ("u.csv", "label;code\nkilo; KG \n", "u.csv#Code"),
        ("u.csv", "label,unit\nkilo,KG\n", "u.csv"),
        ("u.txt", "KG\nL\n", "u.txt"),
        ("u.json", '[{"code": ["L", "KG"]}]', "u.json#code"),
    ],
)
def test_a_list_is_read_like_any_input_and_relative_to_the_rule_file(fcd, name, content, source):
    fcd.write(f"rules/{name}", content)
    rules = fcd.write("rules/r.yaml", f"rules: [{{term: unit, source: '{source}'}}]")
    done = fcd.check(DATA, None, "--rules", rules)
    assert (done.quarantined, done.stderr) == ([2], "")


def test_a_list_that_may_have_no_header_is_pointed_out(fcd):
    fcd.write("u.csv", "KG\nL\n")
    assert "taken as its header" in fcd.check(DATA, "rules: [{term: unit, source: u.csv}]").stderr


def test_the_fingerprint_follows_content_and_lists_but_not_layout(fcd):
    def fingerprint(rules, codes):
        fcd.write("u.csv", "unit\n" + codes)
        return fcd.check(DATA, rules).json["provenance"]["rules_fingerprint"]

    flow, block = "rules: [{term: unit, source: u.csv}]", "rules:\n- source: u.csv\n  term: unit"
    assert fingerprint(flow, "KG\nL") == fingerprint(block, "L\nKG") != fingerprint(flow, "KG")


def test_of_equally_near_names_the_first_is_offered():
    with pytest.raises(RuleError, match="the nearest is 'iso3166-1'"):
        load_rules({"rules": [{"term": "country", "source": "iso3166"}]})


def test_a_limit_that_is_not_stated_leaves_the_fingerprint_of_the_first_release():
    released = "9647702625228c1b785f2879dc7367472349cf65f42f7790394ef1c561e7df74"
    assert rules_of("dataset: {min_records: 2}").fingerprint == released
    assert rules_of("dataset: {min_records: 2, max_vanished: 20%}").fingerprint != released


@pytest.mark.parametrize(("limit", "most"), [("20%", 3), ("12.5 %", 1.875), ("0", 0), ("25", 25)])
def test_how_many_of_15_records_a_limit_allows(limit, most):
    assert allowed(limit, 15) == most


def test_yaml_merges_keys_and_the_nearer_one_wins(fcd):
    rules = """rules:
      - &short {term: id, max_length: 1}
      - &long {term: unit, max_length: 2}
      - {<<: [*short, *long], term: unit, id: merged, when: id = '2'}
      - {<<: *short, term: unit, id: own, max_length: 5}
    """
    assert fcd.check(DATA, rules).column("dq_findings") == ["", "merged.max_length"]


def test_an_empty_list_file_is_refused(fcd):
    fcd.write("units.csv", "unit\n")
    done = fcd.check(DATA, "rules: [{term: unit, source: units.csv}]")
    assert (done.status, "units.csv is empty" in done.stderr) == (2, True), done.stderr


def test_only_a_contract_has_objects_to_choose(fcd):
    done = fcd.check(DATA, None, "--rules", fcd.write("r.yaml", "rules: []") + "#t")
    assert (done.status, "object of a data contract" in done.stderr) == (2, True), done.stderr
