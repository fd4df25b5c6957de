"""Contracts as rules. The expected outcomes follow the standard's text and its JSON Schema."""

import json
import re

import pytest

from fcd.errors import RuleError
from fcd.rule_files import load_rules
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from tests.support.programs import ROOT
from tests.support.scoring import Scored, table_of

HEAD = "kind: DataContract\napiVersion: {}\nid: x\nversion: 1.0.0\nstatus: active\n"


def contract(properties, more="", version="v3.1.0"):
    return HEAD.format(version) + f"schema:\n- {{name: t, properties: [{properties}], {more}}}\n"


@pytest.fixture
def run(tmp_path):
    def run(text, records):
        (tmp_path / "c.yaml").write_text(text, "utf-8")
        plan = Plan.of([Party("c", Role.FEED, load_rules(tmp_path / "c.yaml"))])
        return Scored(table_of(records), plan)

    return run


def options(logical, text):
    return f"logicalType: {logical}, logicalTypeOptions: {{{text}}}"


def query(condition):
    return f'quality: [{{type: sql, mustBe: 0, query: "SELECT count(*) FROM {condition}"}}]'


def invalid(arguments):
    return f"quality: [{{metric: invalidValues, mustBe: 0, arguments: {{{arguments}}}}}]"


CASES = [
    ("required: true", ["a"], [""]),
    ("required: false, description: null, quality: ~", ["a", ""], []),
    ("primaryKey: true", ["a"], ["", "b", "b"]),
    ("unique: true", ["a", "", ""], ["b", "b"]),
    ("logicalType: boolean", ["true"], ["perhaps"]),
    ("logicalType: date", ["2024-02-29"], ["2023-02-29", "2024-01-01T10:00"]),
    ("logicalType: timestamp", ["2024-01-01T10:00:00Z"], ["10:00"]),
    ("logicalType: time", ["23:59:59", "08:00"], ["24:01", "noon"]),
    ("enum: [{value: NO}, {value: '01'}]", ["NO", "01"], ["false", "1"]),
    (options("string", "minLength: 2, maxLength: 3"), ["ab", "abc"], ["a", "abcd"]),
    (options("string", r"pattern: '^A\d$'"), ["A1"], ["A12", "xA1"]),
    (options("string", "pattern: '^A'"), ["A1", "A\nb"], ["xA"]),
    (options("string", "pattern: '^a|b$'"), ["ax", "xb"], ["xax"]),
    (options("string", r"pattern: '^[\w.]+\$$'"), ["a_.$"], ["é$"]),
    (options("string", "format: email"), ["a@b.org"], ["a@b"]),
    (options("string", "format: ipv4"), ["10.0.0.255"], ["10.0.0.256"]),
    (options("string", "format: uuid"), ["53581432-6c55-4ba2-a65f-72344a91553a"], ["5358"]),
    (options("integer", "minimum: 1, maximum: 3"), ["1", "3"], ["0", "4", "1.5"]),
    (options("integer", "exclusiveMinimum: 1, exclusiveMaximum: 3"), ["2"], ["1", "3"]),
    (options("integer", "exclusiveMinimum: 0"), ["1"], ["0"]),
    (options("integer", "format: i8"), ["-128", "127"], ["128"]),
    (options("integer", "format: u64"), [str(2**64 - 1)], [str(2**64), "-1"]),
    (options("number", "multipleOf: 0.01"), ["0.07", "19.99", "-3"], ["0.0751"]),
    (options("date", "exclusiveMinimum: 2020-01-01"), ["2020-01-02"], ["2020-01-01"]),
    (options("date", "format: dd/MM/yyyy, maximum: 2020-02-01"), ["01/02/2020"], ["02/03/2020"]),
    (options("timestamp", "format: \"yyyy-MM-dd'T'HH:mmX\""), ["2020-01-01T10:00Z"], ["2020"]),
    ("required: true, quality: [{metric: nullValues, mustBeLessThan: 1}]", ["a"], [""]),
    ("quality: [{metric: duplicateValues, mustBe: 0, unit: percent}]", ["a"], ["b", "b"]),
    (
        "quality: [{metric: missingValues, mustBe: 0, arguments: {missingValues: [null, N/A]}}]",
        ["a"],
        ["", "N/A"],
    ),
    (invalid("validValues: [NO, '', null]"), ["NO", ""], ["no"]),
    ("logicalType: number, " + invalid("validValues: [1, 2.5]"), ["1.0", "2.50"], ["2"]),
    (options("string", "pattern: ^a") + ", " + invalid("pattern: b$"), ["ab"], ["a", "b"]),
    (query("t WHERE v <= 0 OR v >= 500"), ["1", "499", ""], ["0", "500"]),
    (query("${object} x WHERE x.${property} NOT LIKE 'A%'"), ["Ab"], ["b"]),
    (query("{object} WHERE trim({property}) = ''"), ["a"], [" "]),
    (query("t WHERE v IN ('', 'N/A')"), ["a"], [" ", "N/A"]),
    (query("t WHERE v NOT IN ('', 'a')"), ["a", " "], ["b"]),
    (query("t WHERE NOT (v <> '')"), ["a"], [" "]),
    (query("t WHERE v <> '' AND length(v) <> 2"), ["ab", " "], ["a"]),
    (options("string", r"pattern: '^\<a\>$'"), ["<a>"], ["a"]),
    (options("string", r"pattern: 'a\B'"), ["ab"], ["aé"]),
    (options("string", r"pattern: '^[\w(]|b$'"), ["(-", "-b"], ["-a"]),
]
CASES_OF_3_0 = [
    ("logicalType: date", ["2024-01-01", "2024-01-01T10:00"], ["x"]),
    (options("number", "minimum: 1, exclusiveMinimum: true"), ["1.5"], ["1"]),
    (options("number", "maximum: 1, exclusiveMaximum: false"), ["1"], ["1.5"]),
    ("quality: [{rule: validValues, validValues: [pounds]}]", ["pounds"], ["kg"]),
    ("quality: [{type: library, rule: duplicateCount, mustBe: 0}]", ["a"], ["b", "b"]),
    ("quality: [{rule: nullCheck}]", ["a"], [""]),
]


@pytest.mark.parametrize(
    ("version", "demand", "good", "bad"),
    [*(("v3.1.0", *case) for case in CASES), *(("v3.0.2", *case) for case in CASES_OF_3_0)],
)
def test_a_demand_is_run(run, version, demand, good, bad):
    scored = run(contract(f"{{name: v, {demand}}}", "", version), [{"v": v} for v in good + bad])
    assert scored.report["not_run"] == []
    assert scored.column("passed") == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("demand", "name", "says"),
    [
        ("quality: [{type: text, description: Verified}]", "v.text", "Verified"),
        ("quality: [{id: q, type: custom, engine: soda, implementation: x}]", "q", "soda"),
        ("quality: [{rule: freshness, mustBe: 0}]", "v.freshness", "no metric"),
        ("quality: [{metric: nullValues}]", "v.nullValues", "no operator"),
        ("quality: [{metric: nullValues, mustBeBetween: [0, 5]}]", "v.nullValues", "asks for"),
        ("quality: [{metric: nullValues, mustBe: 0, where: x}]", "v.nullValues", "'where'"),
        (invalid("validValues: ['', null]"), "v.invalidValues", "empty"),
        (query("other WHERE v > 1"), "v.sql", "other"),
        (query("t WHERE v > 1 GROUP BY v"), "v.sql", "only SELECT COUNT"),
        (query("t JOIN u ON t.v = u.v WHERE v > 1"), "v.sql", "only SELECT COUNT"),
        (query("t WHERE v IN (SELECT 1)"), "v.sql", "only SELECT COUNT"),
        (query("t WHERE soundex(v) = 'x'"), "v.sql", "not supported"),
        (query("t WHERE (("), "v.sql", "cannot parse"),
        (options("string", "pattern: '^(?!x)'"), "v.pattern", "look-around"),
        (options("string", "format: hostname"), "v.format", "no format"),
        (options("string", "minimum: 1"), "v.minimum", "needs the logicalType"),
        (options("array", "maxItems: 3, uniqueItems: false"), "v.maxItems", "no such check"),
        (options("date", "format: yyyy-QQ"), "v.logicalType", "QQ"),
        ("logicalType: vector", "v.logicalType", "no type"),
        ("relationships: [{to: u.id}]", "v.relationships", "u.id"),
        ("requried: true", "v.requried", "nearest is 'required'"),
    ],
)
def test_what_cannot_run_is_listed_and_the_rest_runs(run, demand, name, says):
    text = contract(f"{{name: v, {demand}}}, {{name: w, required: true}}")
    report = run(text, [{"v": "1", "w": ""}]).report
    (rule,) = report["not_run"]
    assert (rule["id"], says in rule["reason"]) == (name, True), rule
    assert [(check["id"], check["failed"]) for check in report["checks"]] == [("w.required", 1)]


@pytest.mark.parametrize(
    ("operator", "fewest"),
    [
        ("mustBeGreaterThan: 2", 3),
        ("mustBeGreaterOrEqualTo: 2", 2),
        ("mustBeGreaterThan: 2.5", 3),
        ("mustBeBetween: [2, 9]", 3),
    ],
)
def test_a_row_count_excludes_the_bounds_of_between(run, operator, fewest):
    text = contract("{name: v}", f"quality: [{{metric: rowCount, {operator}}}]")
    assert run(text, [{"v": "a"}] * fewest).report["dataset"] == []
    (broken,) = run(text, [{"v": "a"}] * (fewest - 1)).report["dataset"]
    assert broken["id"] == "dataset.min_records"


def test_a_row_count_ends_before_its_upper_bound(run):
    text = contract("{name: v}", "quality: [{metric: rowCount, mustBeBetween: [0, 3]}]")
    assert run(text, [{"v": "a"}] * 2).report["dataset"] == []
    (broken,) = run(text, [{"v": "a"}] * 3).report["dataset"]
    assert broken["id"] == "dataset.max_records"


def test_a_tolerance_only_warns_and_its_limit_is_not_run(run):
    rule = "{metric: nullValues, mustBeLessThan: 0.5, unit: percent}"
    report = run(contract(f"{{name: v, quality: [{rule}]}}"), [{"v": ""}]).report
    assert (report["passed"], report["checks"][0]["failed"]) == (1, 1)
    assert "mustBeLessThan 0.5 percent" in report["not_run"][0]["reason"]


def test_a_warning_holds_no_record_back(run):
    rule = "{metric: missingValues, arguments: {missingValues: [x]}, mustBe: 0, severity: warning}"
    text = contract(f"{{name: v, required: true, quality: [{rule}]}}")
    scored = run(text, [{"v": "x"}, {"v": "y"}])
    assert (scored.report["passed"], scored.column("dq_findings")) == (2, ["v.check", ""])


def test_keys_physical_names_and_classification(run):
    text = contract(
        "{name: b, primaryKey: true, primaryKeyPosition: 2},"
        "{name: A, physicalName: a_1, primaryKey: true, primaryKeyPosition: 1},"
        "{name: pin, classification: Restricted}",
        "quality: [{metric: duplicateValues, mustBe: 0, arguments: {properties: [pin, A]}}]",
    )
    scored = run(text, [{"a_1": "1", "b": b, "pin": "7"} for b in "xy"])
    assert [(f["check"], f["key"], f["value"]) for f in scored.findings] == [
        ("pin+a_1.unique", "1 + x", "*** + 1"),
        ("pin+a_1.unique", "1 + y", "*** + 1"),
    ]


def test_nested_properties_are_demanded_only_where_their_object_is(run):
    text = contract(
        "{name: at, logicalType: object, properties: [{name: zip, required: true}, {name: city}]},"
        "{name: by, logicalType: object, required: true, properties: [{name: a}, {name: b}]},"
        "{name: sizes, logicalType: array, items: {logicalType: integer}}"
    )
    by = {"by": {"a": None, "b": "x"}}
    records = [by, {**by, "at": {"zip": None, "city": "c"}}, {"sizes": [1, "x"]}]
    assert run(text, records).column("dq_findings") == [
        "",
        "at/zip.required",
        "by.required.check; sizes.type",
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (contract("", version="v2.2.2"), "line 2.*version 3"),
        ("kind: Deployment\napiVersion: apps/v1", "DataContract"),
        ("dataContractSpecification: 1.1.0", "Open Data Contract Standard"),
        (HEAD.format("v3.1.0"), "no object"),
        (contract("{required: true}"), "line 7.*no 'name'"),
        (contract("{name: v, required: maybe}"), "line 7.*true or false"),
        (
            contract("{name: v, quality: [{type: custom, engine: fcd, implementation: {x: 1}}]}"),
            "line 7.*unknown key",
        ),
    ],
)
def test_a_broken_contract_is_refused(run, text, says):
    with pytest.raises(RuleError, match=says):
        run(text, [{"v": "1"}])


def test_an_object_is_chosen_after_a_hash(fcd):
    both = contract("{name: v}") + "- {name: u, properties: [{name: v, required: true}]}\n"
    fcd.write("c#1.yaml", both)
    outcomes = [
        fcd.check("v,w\n,1\n", None, "--rules", f"c#1.yaml{choice}")
        for choice in ("#t", "#U", "", "#uu")
    ]
    assert [each.status for each in outcomes] == [0, 1, 2, 2]
    assert "t, u; choose one" in outcomes[2].stderr
    assert "nearest is 'u'" in outcomes[3].stderr


def test_rules_not_run_show_everywhere_and_strict_refuses_them(fcd):
    text = contract("{name: v, quality: [{type: text, description: '<b>Checked</b>'}]}")
    text += "slaProperties: [{property: latency, value: 4}, {property: endOfLife, value: x}]"
    done = fcd.check("v\n1\n", text)
    report = json.loads((done.out / "report.json").read_text("utf-8"))
    assert [rule["id"] for rule in report["not_run"]] == ["v.text", "slaProperties.latency"]
    assert "rules.yaml, line 7: the rule 'v.text' is not run" in done.stderr
    page = (done.out / "report.html").read_text("utf-8")
    assert ("2 rules were not run" in page, page.count("&lt;b&gt;Checked")) == (True, 1)
    assert "2 rules were not run: v.text" in fcd("check", "in.csv", "--rules", "rules.yaml").stdout
    strict = fcd.check("v\n1\n", text, "--strict", "--out", "new")
    assert (strict.status, (fcd.folder / "new").exists()) == (2, False)
    fcd.check("v\n1\n", text, "--format", "xml")
    again = fcd("check", "out/result.xml", "--json").json
    assert again["not_run"] == report["not_run"]


def test_the_manuals_contract_runs(run):
    page = (ROOT / "docs" / "contracts.md").read_text("utf-8")
    (text,) = re.findall(r"```yml\n(.*?)```", page, re.DOTALL)
    scored = run(text, [{"id": "S0001", "name": "Acme", "currency": "GBP"}])
    assert scored.column("dq_findings") == ["currency.values"]
    assert [rule["id"] for rule in scored.report["not_run"]] == ["verified"]
