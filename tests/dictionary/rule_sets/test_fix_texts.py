"""A fix is added to a rule text, and nothing else in it changes."""

import pytest
import yaml

from fcd.checks.parse import parse_rules
from fcd.rules.yaml_text import read_yaml
from fcd_dictionary.rule_sets.fix_texts import NewFix, texts_with_fix


def with_fix(text, fix=None, when=None):
    rules = parse_rules(read_yaml(text, "rules")).rules
    entries = {n: rule for n, rule in enumerate(rules) if rule.names == ("land",)}
    return next(texts_with_fix(text, NewFix("land", fix or {"map": {"D": "DE"}}, when, entries)))


@pytest.mark.parametrize(
    "marked",
    [
        "rules:\n  - {term: land, required: true«, fix: [{map: {D: DE}}]»}  # ours\n",
        "rules:\n- term: land  # a\n  required: true  # b«\n  fix: [{map: {D: DE}}]»\n\n# c\n",
        "rules:\n- term: land\n  fix: {map: {F: FR«, D: DE»}}  # cars\n- {term: b}",
        "rules:\n- term: land\n  fix:\n  - map:\n      F: FR  # cars«\n      D: DE»\n  - pad: 2\n",
        "rules:\n- term: land\n  fix:\n  - pad: 2«\n  - {map: {D: DE}}»\n  # last\n  id: x",
        "rules:\n- term: land\n  fix: [{map: {F: FR}, by: b}«, {map: {D: DE}}»]\n",
        "rules:\n- term: land\n  description: |\n    Words.\n«  fix: [{map: {D: DE}}]\n»key: [b]\n",
        '{"rules": [{"term": "land", "required": true«, fix: [{map: {D: DE}}]»}]}',
        "rules:\n- {term: land, fix: {pad: 2}}\n«- {term: land, fix: [{map: {D: DE}}]}\n»",
        "rules:\n- {term: land, when: b = 1}\n«- {term: land, fix: [{map: {D: DE}}]}\n»",
        "rules:\n- {term: b, fix: &same [{map: {F: FR}}]}\n- {term: land, fix: *same}\n"
        "«- {term: land, fix: [{map: {D: DE}}]}\n»",
    ],
)
def test_only_the_marked_text_is_added(marked):
    head, _, rest = marked.partition("«")
    added, _, tail = rest.partition("»")
    assert with_fix(head + tail) == head + added + tail


def test_an_entry_of_the_map_gets_its_new_value():
    text = "rules:\n- {term: land, fix: {map: {D: %s, F: FR}}}  # cars\n"
    assert with_fix(text % "DK") == text % "DE"


@pytest.mark.parametrize("start", ["fix: {map: {F: FR}}", "fix:\n    map:\n      F: FR"])
def test_any_value_stays_text(start):
    odd = ["NO", "007", "a: b", "#1", "it's", "x\ny", "{a}, [b]", "null", "<<", "*", "é" * 200, "?"]
    text = f"rules:\n- term: land\n  {start}\n"
    for value in odd:
        text = with_fix(text, {"map": {value: value + "!"}})
    found = {}
    for entry in yaml.safe_load(text)["rules"]:
        for fix in entry["fix"] if isinstance(entry["fix"], list) else [entry["fix"]]:
            found |= fix["map"]
    assert found == {"F": "FR"} | {value: value + "!" for value in odd}
