"""Fixes and the regions of phone numbers stay what they are, wherever rules travel."""

import io
import json
from contextlib import nullcontext

import jsonschema
import pytest
import yaml

from fcd.contracts import contract_of
from fcd.errors import RuleError
from fcd.messages.model import Message, MessageType
from fcd.readers import read_table
from fcd.readers.source import Source
from fcd.rule_files import load_rules, read_document
from fcd.rule_schema import rule_schema
from fcd.rules.model import Party, Role
from fcd.rules.yaml_writing import write_yaml
from fcd_dictionary.rule_sets.texts import text_of, with_rule
from icsapi.records import write_as_message
from tests.support.commands import read_csv
from tests.support.scoring import rules_of

RULES = r"""
rules:
  - {term: phone, format: phone, region: 'NO', region_term: country}
  - term: country
    required: true
    fix: {map: {Norge: 'NO', '007': '1.0', none: null, void: , text: 'null', 'null': '~'}}
  - term: name
    fix:
      - {replace: '^(\w+), (\w+)$', with: '\2 \1'}
      - {replace: '  +', with: ' '}
      - {replace: '\*', with: ''}
      - {replace: _, with: "\t", when: "country = 'NO'"}
      - {default: '${HOME}'}
  - {term: zip, when: "country = 'NO'", fix: [{map: {Oslo: '0150'}, by: city}, {pad: 4, with: '0'}]}
  - {term: city, max_length: 20, fix: {sql: "upper(city)", when: "city <> 'Oslo'"}}
  - {term: phone, id: second, fix: {replace: '^tel:', with: ''}}
"""
DATA = """\
phone,country,name,zip,city
tel:22 12 34 56,Norge,"Berg, Ola",,Oslo
030 123456,DE,a*  b,1,Berlin
,none,,,
"""
CLEANED = [
    ["+4722123456", "NO", "Ola Berg", "0150", "Oslo"],
    ["+4930123456", "DE", "a b", "1", "BERLIN"],
    ["", "", "${HOME}", "", ""],
]


def as_xml(rules):
    file, parties = io.BytesIO(), (Party("a", Role.PROVIDER, rules),)
    write_as_message(file, Message(MessageType.MEASURE130, parties=parties), [{"a": "1"}])
    return read_table(Source("message.xml", file.getvalue())).context.parties[0].rules


def as_contract(rules):
    text = write_yaml(contract_of(rules.to_document(), "suppliers").contract)
    return load_rules(read_document(Source("contract.yaml", text.encode()), None, {}).plain())


WAYS = {
    "stored": lambda rules: load_rules(json.loads(json.dumps(rules.to_document()))),
    "yaml": lambda rules: rules_of(write_yaml(rules.to_document())),
    "another parser": lambda rules: load_rules(yaml.safe_load(write_yaml(rules.to_document()))),
    "the editor": lambda rules: rules_of(text_of(rules.to_document())),
    "xml": as_xml,
    "contract": as_contract,
}


@pytest.mark.parametrize("way", [way for way in WAYS if way != "contract"])
def test_the_rules_come_back_the_same(way):
    rules = rules_of(RULES)
    assert WAYS[way](rules).rules == rules.rules


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_they_clean_as_they_were_written(fcd, way):
    rules = fcd.write("rules.json", json.dumps(WAYS[way](rules_of(RULES)).to_document()))
    done = fcd("clean", fcd.write("in.csv", DATA), "--rules", rules, "--out", "out")
    assert [list(row.values()) for row in read_csv(done.out / "cleaned.csv")] == CLEANED


def test_a_contract_keeps_the_order_of_fixes_and_says_who_runs_them():
    rules = rules_of("""
    rules:
      - {term: b, required: true}
      - {term: a, fix: {default: x}}
      - {term: b, values: [x], fix: {sql: a}}
    """)
    back = as_contract(rules)
    assert as_contract(back).rules == back.rules
    assert [rule.names for rule in back.rules if rule.fixes] == [("a",), ("b",)]
    exported = contract_of(rules.to_document(), "suppliers")
    assert [warning.split("'")[1] for warning in exported.warnings] == ["a.fix", "b.fix"]
    assert "validValues" in json.dumps(exported.contract)


def test_a_contract_gives_other_tools_no_bound_without_its_unit():
    rules = rules_of("rules: [{term: a, unit: kg, unit_term: b}, {term: a, type: number, max: 5}]")
    assert as_contract(rules).rules == rules.rules
    assert "maximum" not in json.dumps(contract_of(rules.to_document(), "parts").contract)


def test_a_rule_is_added_after_a_fix_and_leaves_it_alone():
    added = rules_of(with_rule(RULES, {"term": "id", "required": True}))
    assert added.rules[:-1] == rules_of(RULES).rules


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    [
        ("fix: {map: {1: 2, a: null}, by: b}", True),
        ("fix: [{default: 0}, {pad: 5, with: 0}, {replace: ' ', with: ''}]", True),
        ("fix: {replace: a}", False),
        ("fix: {default: a, with: b}", False),
        ("fix: {pad: 5, by: b}", False),
        ("fix: {map: {a: b}, default: c}", False),
        ("fix: trim", False),
        ("format: phone, region: DE, region_term: b", True),
        ("region: DE", False),
        ("unit: kg, unit_term: b", True),
        ("unit_term: b", False),
    ],
)
def test_the_schema_agrees_with_the_parser(entry, is_valid):
    text = f"rules: [{{term: a, {entry}}}]"
    document = json.loads(json.dumps(yaml.safe_load(text)))
    assert jsonschema.Draft7Validator(rule_schema()).is_valid(document) == is_valid
    with nullcontext() if is_valid else pytest.raises(RuleError):
        rules_of(text)
