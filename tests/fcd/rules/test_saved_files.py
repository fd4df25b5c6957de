"""Rule files as editors, web pages and programs leave them."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fcd.errors import RuleError
from fcd.rule_files import load_rules
from fcd.rules.yaml_text import read_yaml
from fcd.rules.yaml_writing import write_yaml
from tests.support.scoring import rules_of

PLAIN = "rules:\n  - term: unit\n    values: [KG, L]\n  - {term: id, max_length: 80}\n"
DATA = {"rules": [{"term": "unit", "values": ["KG", "L"]}, {"term": "id", "max_length": 80}]}
JSON = json.dumps(DATA, indent=2)
PADDING = " " * 30_000


@pytest.mark.parametrize(
    "text",
    [
        f"```yaml\n{PLAIN}```\n",
        f"\r\n```\n{JSON}\n```".replace("\n", "\r\n"),
        PLAIN.replace(" ", "\xa0"),
        PLAIN.replace(": ", ":\t").replace("]\n", "]\t# units\n\t\n"),
        f"name:\ndescription: ''\n{PLAIN}",
        PLAIN.replace("80", "80.0"),
        json.dumps(DATA, indent="\t"),
        "// ours\n" + JSON.replace('"KG"', '// the usual\n"KG" /* kilos */'),
        JSON.replace('"L"', '// litres\n"L",'),
        JSON.replace('"unit",', '"unit", "when": null, "message": null, "pattern": null,'),
        JSON.replace('"unit",', '"unit", "when": null,') + PADDING,
    ],
    ids=range(11),
)
def test_the_way_of_saving_changes_nothing(text):
    values, length = rules_of(text).rules
    assert values == rules_of(PLAIN).rules[0]
    assert length.settings["max_length"].whole_number() == 80


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\xa0['x:\xa0y', b\xa0c, \"t\tt\"]", {"a": ["x:\xa0y", "b\xa0c", "t\tt"]}),
        ("a:\xa0|\n\xa0\xa0x\xa0y\n", {"a": "x\xa0y\n"}),
        ('{"a": "http://x /* y */"}', {"a": "http://x /* y */"}),
        ("{a: http://x, b: null}", {"a": "http://x", "b": "null"}),
        ('{"a": [null, "null"]}', {"a": ["null", "null"]}),
        ('{"a": [null, NaN]}' + PADDING, {"a": ["null", "NaN"]}),
        ("'<<': x\nb: '“c”'", {"<<": "x", "b": "“c”"}),
    ],
    ids=range(7),
)
def test_values_stay_as_typed(text, expected):
    assert read_yaml(text, "r").plain() == expected


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (PLAIN.replace("  ", "\t"), "line 2.*indent with spaces"),
        ("missing: [“N/A”]", "line 1.*curly quotes"),
        (f"```yaml\n{PLAIN}  - {{term: a, typ: date}}\n```", "line 6.*unknown key"),
        (PLAIN.replace("80", "1.000") + "dataset: {min_records: 1.000}", "whole number"),
        ('{"rules": [],\n"rules": []}' + PADDING, "line 2.*given twice"),
        ('{"name": "\\ud83d"}' + PADDING, "surrogate"),
    ],
    ids=range(6),
)
def test_what_is_unclear_is_refused_with_its_cause(text, says):
    with pytest.raises(RuleError, match=says):
        rules_of(text)


def test_none_in_a_programs_list_is_null():
    assert load_rules({"missing": [None, "-"]}).missing == ("null", "-")


@given(st.lists(st.text() | st.sampled_from(["NO", "null", "~", "<<", "a\x85b", "“a”", "- a"])))
def test_written_text_reads_back(texts):
    written = write_yaml({"values": texts})
    assert read_yaml(written, "r").plain() == yaml.safe_load(written) == {"values": texts}


def test_what_yaml_1_2_takes_for_a_number_is_quoted():
    assert write_yaml(["0089", "7E2", "KG"]) == "['0089', '7E2', KG]\n"
