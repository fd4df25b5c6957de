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
    (options("time", "format: HH:mm"), ["10:00", "23:59"], ["10:00:59Z", "10:00:59", "9:00"]),
    (options("time", "format: HH:mm:ss"), ["10:00:59"], ["10:00", "10:00:59.5", "10:00:59Z"]),
    (options("time", "format: HHmmss"), ["235959"], ["240000", "2359"]),
    (options("time", "format: h:mm a"), ["9:05 PM", "12:00 am"], ["13:05 PM", "9:05"]),
    (options("time", "format: 'HH:mm[:ss]XXX'"), ["10:00Z", "10:00:01-03:30"], ["10:00+0100"]),
    (options("date", "format: yyyy-MM-dd"), ["2024-03-01"], ["2024-3-1", "2024-03-01Z"]),
    (options("date", "format: yyyyMMdd"), ["20241101"], ["2024111", "20240230"]),
    (options("date", "format: d.M.yyyy"), ["1.3.2024", "01.03.2024"], ["1.3.24", "1. 3.2024"]),
    (options("date", "format: EEE dd MMM yy"), ["Fri 01 Mar 24"], ["Mon 01 Mar 24"]),
    (
        options("timestamp", "format: yyyy-MM-dd HH:mm:ss.SSS"),
        ["2024-03-01 10:00:00.120"],
        ["2024-03-01 10:00:00.12", "2024-03-01  10:00:00.120", "2024-03-01 1:00:00.120"],
    ),
    (
        options("timestamp", "format: yyyy-MM-ddTHH:mm:ss.SSSSSSSSSX, maximum: 2024-03-01"),
        ["2024-03-01T00:30:00.123456789+01"],
        ["2024-03-01T00:30:00.123456789Z", "2024-02-01T00:30:00.123456789+01:00"],
    ),
    (
        options("timestamp", "timezone: true"),
        ["2024-03-01T10:00Z", "2024-03-01 10:00:00.5+01:00"],
        ["2024-03-01T10:00:00", "2024-03-01", "1 Mar 2024"],
    ),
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
    (query("t WHERE length(v) = 0"), ["a"], [" ", ""]),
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
        ("quality: [{metric: nullValues, mustBeGreaterThan: 5}]", "v.nullValues", "asks for"),
        (options("date", "format: dd.mm.yyyy"), "v.logicalType", "MM the month"),
        (options("time", "format: yyyy"), "v.logicalType", "time of day"),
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
        (options("date", "format: '%d.%m.%Y'"), "v.logicalType", "Java's letters"),
        ("logicalType: object, required: true", "v.required", "lists no properties"),
        (options("object", "required: [zip]"), "v/zip.required", "not among"),
        (invalid(""), "v.invalidValues", "neither 'validValues' nor"),
        ("quality: [{type: sql, mustBe: 0}]", "v.sql", "no 'query'"),
        ("quality: [{type: sql, mustBe: 0, query: DELETE FROM t}]", "v.sql", "only SELECT COUNT"),
        *(
            (f"quality: [{{metric: nullValues, {operator}}}]", "v.nullValues", says)
            for operator, says in [
                ("mustBe: few", "takes a number, not 'few'"),
                ("mustBe: 0, unit: kg", "rows or percent, not kg"),
                ("mustBeLessThan: 0", "no count can meet"),
                ("mustBeBetween: [1]", "takes two numbers"),
                ("mustNotBe: 3", "no limit like mustNotBe"),
            ]
        ),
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
    ("demand", "says"),
    [
        ("quality: [{metric: rowCount, mustBeGreaterThan: 5, unit: percent}]", "no percentage"),
        ("quality: [{metric: rowCount, mustBeGreaterThan: 5, severity: warning}]", "warning"),
        ("quality: [{metric: nullValues, mustBe: 0}]", "belongs to a property"),
        ("quality: [{metric: duplicateValues, mustBe: 0}]", "names no 'properties'"),
        (query("t WHERE 1 = 1"), "names no property"),
        (query("t WHERE {property} = 1"), "stands for a property"),
    ],
)
def test_what_cannot_run_of_an_object_is_listed(run, demand, says):
    report = run(contract("{name: v}", demand), [{"v": "1"}]).report
    (rule,) = report["not_run"]
    assert says in rule["reason"]
    assert report["passed"] == 1


def test_a_query_without_a_condition_is_a_row_count(run):
    rule = "{type: sql, query: SELECT COUNT(*) FROM t, mustBeGreaterThan: 1}"
    text = contract("{name: v}", f"quality: [{rule}]")
    assert [run(text, [{"v": "a"}] * count).report["passed"] for count in (1, 2)] == [0, 2]


def test_an_object_may_list_its_required_properties(run):
    inner = "properties: [{name: zip}, {name: city}]"
    text = contract(f"{{name: at, {options('object', 'required: [zip]')}, {inner}}}")
    records = [{"at": {"zip": "1", "city": None}}, {"at": {"zip": None, "city": "c"}}]
    assert run(text, records).column("dq_findings") == ["", "at/zip.required"]


def test_a_variable_in_another_tools_rule_is_left_alone(run):
    rule = "{type: custom, engine: soda, implementation: '${HOME_UNSET}'}"
    text = contract(f"{{name: v, quality: [{rule}]}}", "", "v3.2.0")
    (skipped,) = run(text, [{"v": "1"}]).report["not_run"]
    assert "soda" in skipped["reason"]


def test_a_query_keeps_its_propertys_type_beside_a_rule_that_cannot_run(run):
    wrong = options("string", "pattern: '^(?!x)'")
    text = contract(
        f"{{name: v, logicalType: integer, {query('t WHERE v < 9')}}}, {{name: w, {wrong}}}"
    )
    scored = run(text, [{"v": "10", "w": "a"}, {"v": "8", "w": "a"}])
    assert [rule["id"] for rule in scored.report["not_run"]] == ["w.pattern"]
    assert scored.column("passed") == [True, False]


@pytest.mark.parametrize(
    ("operator", "fewest"),
    [
        ("mustBeGreaterThan: 2", 3),
        ("mustBeGreaterOrEqualTo: 2", 2),
        ("mustNotBe: 0", 1),
        ("mustNotBe: 0, mustBeGreaterThan: 2", 3),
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


# Each metric, with the first records of a data set in which it counts so many.
COUNTED = {
    "metric: nullValues": lambda n: [""] * n,
    "metric: missingValues, arguments: {missingValues: [null, N/A]}": lambda n: ["N/A"] * n,
    "metric: invalidValues, arguments: {pattern: ^v}": lambda n: ["x"] * n,
    "metric: duplicateValues": lambda n: ["x"] * (n + 1),
    "type: sql, query: \"SELECT COUNT(*) FROM t WHERE v = 'x'\"": lambda n: ["x"] * n,
}


@pytest.mark.parametrize(
    ("metric", "operator", "most"),
    [
        *((metric, "mustBeLessThan: 3", 2) for metric in COUNTED),
        *((metric, "mustBeLessOrEqualTo: 10, unit: percent", 2) for metric in COUNTED),
        ("metric: nullValues", "mustBeLessThan: 10, unit: percent", 1),
        ("metric: nullValues", "mustBeLessThan: 10.01, unit: percent", 2),
        ("metric: nullValues", "mustBeLessThan: 0.5, unit: percent", 0),
        ("metric: nullValues", "mustBeLessOrEqualTo: 3.5, unit: rows", 3),
        ("metric: nullValues", "mustBeLessThan: 9, mustBeLessOrEqualTo: 2", 2),
        ("metric: nullValues", "mustBeGreaterOrEqualTo: 0, mustBeLessThan: 15, unit: '%'", 2),
        ("metric: nullValues", "mustBeBetween: [-1, 4]", 3),
        ("metric: nullValues", "mustBeBetween: [0, 20], unit: percent", 3),
        ("metric: nullValues", "mustBe: 2", 2),
    ],
)
def test_a_tolerance_is_a_limit_of_the_data_set(run, metric, operator, most):
    text = contract(f"{{name: v, quality: [{{{metric}, {operator}}}]}}")

    def report(wrong):
        values = [*COUNTED[metric](wrong), *(f"v{n}" for n in range(20))][:20]
        return run(text, [{"v": value} for value in values]).report

    within, beyond = report(most), report(most + 1)
    assert (within["passed"], within["checks"][0]["failed"], within["dataset"]) == (20, most, [])
    assert (beyond["passed"], beyond["dataset"][0]["id"]) == (0, "dataset.max_failed")
    asks_for_some = operator.startswith(("mustBeBetween: [0", "mustBe:"))
    assert len(within["not_run"]) == asks_for_some


def test_a_tolerance_counts_what_fails_the_list_or_the_pattern(run):
    arguments = "{validValues: [a1, b1, \"a'\"], pattern: '^a.$'}"
    rule = f"{{metric: invalidValues, arguments: {arguments}, mustBeLessThan: 2}}"
    text = contract(f"{{name: v, quality: [{rule}]}}")
    assert run(text, [{"v": v} for v in ("a1", "a'", "", "c")]).report["passed"] == 4
    assert run(text, [{"v": v} for v in ("a1", "b1", "a2")]).report["passed"] == 0


def test_a_tolerance_that_only_warns_holds_nothing_back(run):
    rule = "{metric: nullValues, mustBeLessThan: 0.5, unit: percent, severity: warning}"
    report = run(contract(f"{{name: v, quality: [{rule}]}}"), [{"v": ""}]).report
    assert (report["passed"], report["checks"][0]["failed"]) == (1, 1)
    assert "it is a warning" in report["not_run"][0]["reason"]


@pytest.mark.parametrize(
    ("demand", "value", "good", "bad"),
    [
        (invalid("validValues: ['${HOME_LAND:-DE}']"), None, "DE", "${HOME_LAND:-DE}"),
        (invalid("validValues: ['${HOME_LAND:-DE}']"), "", "DE", "FR"),
        (invalid("validValues: ['${HOME_LAND:-DE}']"), "FR", "FR", "DE"),
        (invalid("validValues: ['${HOME_LAND}-${HOME_PART:-1}']"), "FR", "FR-1", "FR"),
        (options("string", r"pattern: '^${HOME_LAND:-DE}\d{2}$'"), None, "DE12", "DE1"),
        (options("date", "minimum: '${HOME_DAY:-2020-01-01}'"), None, "2020-01-01", "2019-12-31"),
        (query("${HOME_TABLE:-t} WHERE ${column} <> '${HOME_LAND}'"), "FR", "FR", "DE"),
        ("required: true, description: '${HOME_UNSET}'", None, "a", ""),
    ],
)
def test_a_variable_has_its_value_or_its_default(run, monkeypatch, demand, value, good, bad):
    if value is not None:
        monkeypatch.setenv("HOME_LAND", value)
    text = contract(f"{{name: v, {demand}}}", "", "v3.2.0") + "servers: [{host: '${HOME_HOST}'}]"
    scored = run(text, [{"v": good}, {"v": bad}])
    assert (scored.column("passed"), scored.report["not_run"]) == ([True, False], [])


@pytest.mark.parametrize(
    "demand",
    [
        invalid("validValues: ['${HOME_LAND}']"),
        options("string", "pattern: '^${HOME_LAND}'"),
        query("t WHERE v <> '${HOME_LAND}'"),
        "physicalName: '${HOME_LAND}'",
    ],
)
def test_a_variable_without_a_value_is_refused(run, demand):
    with pytest.raises(RuleError, match=r"line 7.*the variable 'HOME_LAND' has no value"):
        run(contract(f"{{name: v, {demand}}}", "", "v3.2.0"), [{"v": "${HOME_LAND}"}])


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
        ("kind: DataContract\nschema: [{name: t}]", "no 'apiVersion'"),
        (HEAD.format("v3.1.0") + "schema: [{properties: []}]", "the object has no 'name'"),
        (contract("{name: v, quality: [{type: custom, engine: fcd}]}"), "'implementation' is an"),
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


def test_a_property_is_required_of_each_item_of_an_array(run):
    items = "{logicalType: object, properties: [{name: iban, required: true}, {name: land}]}"
    text = contract(f"{{name: id}}, {{name: banks, logicalType: array, items: {items}}}")
    full, lacking = {"iban": "1", "land": "DE"}, {"land": "FR"}
    banks = [[full, full], [], [full, lacking], [lacking, full], [lacking]]
    scored = run(text, [{"id": "1", "banks": each} for each in banks])
    assert (scored.column("passed"), scored.report["not_run"]) == ([True] * 2 + [False] * 3, [])
    beside_a_list = text.replace("{name: land}", "{name: land, logicalType: array}")
    (rule,) = run(beside_a_list, [{"banks": [full]}]).report["not_run"]
    assert rule["id"] == "banks/iban.required"


def test_a_part_of_the_key_need_not_be_required(run):
    text = contract("{name: a, primaryKey: true}, {name: b, primaryKey: true, required: false}")
    records = [{"a": "1", "b": ""}, {"a": "", "b": "2"}]
    assert run(text, records).column("dq_findings") == ["", "a.required"]
