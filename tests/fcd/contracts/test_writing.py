"""Rules as contracts, and back."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fcd.checks.parse import check_id, parse_rules
from fcd.contracts import contract_of, rules_of_contract
from fcd.rule_files import load_rules
from fcd.rules.yaml_text import read_yaml
from fcd.rules.yaml_writing import write_yaml
from tests.support.programs import ROOT
from tests.support.scoring import rules_of

SUPPLIERS = ROOT / "examples" / "suppliers"

CHECKS = [
    *[{"required": "true"}, {"unique": "true"}, {"unique": "keep_first"}, {"max_length": "8"}],
    *({"pattern": each} for each in (r"S\d{4}", "a|b", "(?:a)(b)", r"\w+", "^a$", r"a\$", "$")),
    *[{"values": ["NO", "0089", "a: b"]}, {"values": ["null", "~"]}, {"values": "KG"}],
    *[{"format": "email"}, {"format": "iban"}, {"source": "iso4217"}, {"max_age": "1y"}],
    {"type": "number", "min": "0", "max": "1.50", "values": ["1"]},
    {"type": "integer", "max": "9", "pattern": "1.*", "min_length": "2"},
    {"type": "date", "min": "2020-01-01", "max": "31.12.2030"},
    *[{"type": "datetime"}, {"type": "boolean"}, {"determined_by": ["z"]}],
    *({"check": each} for each in ("z = 'x'", "z<>'x'", "z = ''", "made = '{object}'")),
]
OPTIONS = [
    *[{}, {}, {"severity": "warn"}, {"severity": "block", "message": "null"}, {"id": "x y"}],
    *[{"when": "z = '1'"}, {"missing": ["-"]}, {"ignore_case": "true"}, {"description": "a\nb"}],
    {"description": "null"},
    *({"severity": "warn", "max_failed": each} for each in ("3", "<0.5%", "5%", "0", "<3")),
    {"max_failed": "10%"},
]
TERMS = ["a", "null", "NO", "a/b", 'x "y"', "made", "~"]


def meaning(rules):
    """The checks by id, and all else that a rule set says."""
    checks = {}
    for rule in rules.rules:
        for key, setting in rule.settings.items():
            entry = rule.to_document()
            others = {k: v for k, v in entry.items() if k not in rule.settings}
            checks[check_id(rule, key)] = (setting.plain(), others)
    return checks, {**rules.to_document(), "rules": None}


def round_trip(rules):
    text = write_yaml(contract_of(rules.to_document(), "r").contract)
    return parse_rules(rules_of_contract(read_yaml(text, "c")))


@given(
    st.dictionaries(
        st.sampled_from(TERMS), st.tuples(st.sampled_from(CHECKS), st.sampled_from(OPTIONS))
    )
)
@pytest.mark.slow
def test_a_contract_reads_back_as_the_same_checks(entries):
    written = [
        {"term": term, **checks, **options, **({"id": f"x {term}"} if "id" in options else {})}
        for term, (checks, options) in entries.items()
    ]
    rules = rules_of({"name": "r", "derive": {"made": "upper(z)"}, "rules": written})
    assert meaning(round_trip(rules)) == meaning(rules)


@pytest.mark.parametrize(
    "text",
    [
        "key: [a]\nrules: [{term: a, required: true}]",
        "key: [b, a]\nrules: [{term: [b, a], unique: true}, {term: a, required: true},"
        " {term: b, required: true}]",
        "missing: []\nterms: []\nvocabulary: erp\nsensitive: [bank]\ndescription: 'null'",
        "completeness: {weight: 70, threshold: 50}\naccuracy: {threshold: 90}",
        "dataset: {min_records: 0, max_records: 9, columns: [a]}\nnot_run: [[a, b]]",
        "rules: [{term: a, id: n, type: number}, {term: a, type: integer}, {term: a, min: 1}]",
        "rules: [{term: a, required: true}, {term: A, unique: true}]",
        *(
            f"rules: [{{term: a, {check}, severity: warn, max_failed: {limit}}}]"
            for check in ("required: true, unique: true", "unique: keep_first, check: a = b")
            for limit in ("2", "<2", "<2.5%", "5.0%", "100%", "0%")
        ),
        "lists: {p: [[DE, 1]]}\nrules: [{term: [a, b], source: p, unique: true, message: m}]",
    ],
)
def test_the_files_other_keys_read_back(text):
    rules = rules_of(f"name: r\n{text}")
    assert meaning(round_trip(rules)) == meaning(rules)


def test_what_the_standard_can_say_is_said_its_way(fcd):
    rules = """
    key: [id]
    dataset: {min_records: 5}
    rules:
      - {term: id, required: true, unique: true, pattern: 'a|b'}
      - {term: n, type: number, min: 0.5, check: n < 9}
      - {term: unit, values: [NO], severity: warn}
      - {term: size, required: true, severity: warn, max_failed: <5%}
    """
    done = fcd("rules", "export", fcd.write("r.yaml", rules), "--strict")
    contract = yaml.safe_load(done.stdout)
    assert {"version", "apiVersion", "kind", "id", "status"} <= contract.keys()
    assert not (fcd.folder / "home").exists()
    (table,) = contract["schema"]
    assert table["quality"] == [{"metric": "rowCount", "mustBeGreaterOrEqualTo": 5}]
    query = "SELECT COUNT(*) FROM {object} WHERE NOT (n < 9)"
    listed = {"metric": "invalidValues", "arguments": {"validValues": ["NO"]}, "mustBe": 0}
    assert table["properties"] == [
        {
            **{"name": "id", "required": True, "unique": True, "logicalType": "string"},
            "logicalTypeOptions": {"pattern": "^(?:a|b)$"},
            **{"primaryKey": True, "primaryKeyPosition": 1},
        },
        {
            **{"name": "n", "logicalType": "number", "logicalTypeOptions": {"minimum": 0.5}},
            "quality": [{"type": "sql", "query": query, "mustBe": 0}],
        },
        {"name": "unit", "quality": [{**listed, "severity": "warning"}]},
        {
            "name": "size",
            "quality": [{"metric": "nullValues", "mustBeLessThan": 5, "unit": "percent"}],
        },
    ]


def test_a_file_and_a_registered_set_export_alike_and_name_what_only_fcd_runs(fcd):
    file = SUPPLIERS / "rules.yaml"
    done = fcd("rules", "export", file)
    assert "the rule 'city.determined_by' has no form in the standard" in done.stderr
    assert meaning(load_rules(fcd.write("c.yaml", done.stdout))) == meaning(load_rules(file))
    fcd("rules", "add", "suppliers", file)
    assert fcd("rules", "export", "suppliers").stdout == done.stdout
    strict = fcd("rules", "export", "suppliers", "--strict")
    assert (strict.status, strict.stdout) == (2, "")
    assert "nearest is 'suppliers'" in fcd("rules", "export", "supplier").stderr


def test_a_bound_of_a_date_is_a_standard_option_only_in_iso_form():
    rules = rules_of(
        {"rules": [{"term": "a", "type": "date", "min": "2020-01-01", "max": "31.12.2030"}]}
    )
    (written,) = contract_of(rules.to_document(), "r").contract["schema"][0]["properties"]
    assert written["logicalTypeOptions"] == {"minimum": "2020-01-01"}
    assert meaning(round_trip(rules))[0] == meaning(rules)[0]
