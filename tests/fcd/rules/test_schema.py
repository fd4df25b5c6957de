"""The JSON Schema for editors agrees with the parser."""

import re

import pytest
import yaml
from jsonschema import Draft7Validator

from fcd.checks import KINDS
from fcd.checks.parse import FILE_KEYS
from fcd.errors import RuleError
from fcd.rule_schema import rule_schema
from fcd.rules.model import RULE_OPTIONS
from tests.support.programs import ROOT
from tests.support.scoring import rules_of, score

VALIDATOR = Draft7Validator(rule_schema())
BLOCKS = [
    block
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]
EXAMPLES = [path.read_text("utf-8") for path in sorted((ROOT / "examples").rglob("rules.yaml"))]


def test_the_command_needs_no_database_and_describes_every_key(fcd):
    schema = fcd("rules", "schema").json
    Draft7Validator.check_schema(schema)
    assert not (fcd.folder / "home").exists()
    entry = schema["properties"]["rules"]["items"]["properties"]
    assert (set(schema["properties"]), set(entry)) == (set(FILE_KEYS), {*KINDS, *RULE_OPTIONS})
    assert all(each["description"] for each in (*entry.values(), *schema["properties"].values()))


@pytest.mark.parametrize("text", [*BLOCKS, *EXAMPLES], ids=len)
def test_the_docs_and_examples_are_valid(text):
    VALIDATOR.validate(yaml.safe_load(text))


def test_what_fcd_writes_is_valid():
    VALIDATOR.validate(rules_of(BLOCKS[0] + "not_run: [[a, b]]").to_document())


@pytest.mark.parametrize(
    "text",
    [
        "rules: [{term: 2024, values: [NO, 0042, null], required: yes, format: IBAN}]",
        "rules: [{term: [a, b], unique: keep_first, required: false}]",
        "rules: [{term: a, values: KG, max_length: '8', max_age: 12 h, source: iso4217}]",
        "{completeness: {weight: 66.5%}, dataset: {max_quarantined: 25}, lists: {p: [[DE, 1]]}}",
        "dataset: {max_vanished: 12.5 %}",
        "name:\nrules:\n",
    ],
)
def test_both_take(text):
    assert score([{"a": "1", "2024": "NO"}], text).report["records"] == 1
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text",
    [
        "- {term: a}",
        "rule: []",
        "format_version: 2",
        "decimal: ';'",
        "completeness: {weight: 120}",
        "accuracy: {weight: 1}",
        "dataset: {max_quarantined: 0.1}",
        "dataset: {max_vanished: some}",
        "lists: {a: []}",
        "not_run: [[a]]",
        "rules: [a]",
        "rules: [{required: true}]",
        "rules: [{term: a, requird: true}]",
        "rules: [{term: a, required: maybe}]",
        "rules: [{term: a, format: ibna}]",
        "rules: [{term: a, type: int}]",
        "rules: [{term: a, values: []}]",
        "rules: [{term: a, pattern: [A-Z]}]",
        "rules: [{term: a, max_length: -1}]",
        "rules: [{term: a, max_age: 12}]",
        "rules: [{term: a, unique: first}]",
        "rules: [{term: a, date_format: dd.mm.yyyy}]",
        "rules: [{term: a, severity: error}]",
        "rules: [{term: a, required: true, severity: score}]",
        "rules: [{term: [a, b], required: true}]",
    ],
)
def test_both_refuse(text):
    with pytest.raises(RuleError):
        score([{"a": "1"}], text)
    assert not VALIDATOR.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("scope", "valid"), [("feed", True), (["a", "b"], False), ("world", False), ([], False)]
)
def test_scope(scope, valid):
    rules = {"rules": [{"term": "a", "unique": True, "scope": scope}]}
    assert Draft7Validator(rule_schema()).is_valid(rules) == valid
