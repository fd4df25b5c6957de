"""Rules as the text that the console's editor shows."""

import pytest

from fcd.checks.parse import parse_rules
from fcd.errors import FcdError
from fcd.rules.yaml_text import read_yaml
from fcd_dictionary.rule_sets.texts import text_of, with_rule

RULE = "- {term: b, required: true}\n"


def test_a_text_reads_back_as_the_same_rules():
    written = r"""
        description: "Two\nlines: # and 'more'"
        missing: []
        derive: {region: "country || '-' || state"}
        completeness: {threshold: 50}
        dataset: {max_quarantined: 10%, columns: [a]}
        lists: {pairs: [[NO, "0042"], ["a, b", "\u0085x"]]}
        rules:
          - {term: [a, b], source: pairs, message: "A long text that %s"}
          - {term: "a: b", pattern: '\d{2}', when: "x = 'y'"}
          - {term: c, required: true, max_length: 80, message: "007"}
    """.replace("%s", "goes on " * 30 + "end")
    rules = parse_rules(read_yaml(written.rstrip(), "rules"))
    text = text_of(rules.to_document())
    assert parse_rules(read_yaml(text, "rules")).to_document() == rules.to_document()
    assert ("accuracy" in text, "required: true, max_length: 80" in text) == (False, True)


def test_a_bound_loses_its_quotes_but_no_digit():
    written = "rules: [{term: a, type: number, min: 0.5, max: 99.90}]"
    text = text_of(parse_rules(read_yaml(written, "rules")).to_document())
    assert "min: 0.5, max: '99.90'" in text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"rules:\n  {RULE}"),
        ("rules: [] # none\nkey: [a]", f"rules: # none\n  {RULE}key: [a]\n"),
        ("rules:\n- term: a\n\n# Key\nkey: a\n", f"rules:\n- term: a\n{RULE}\n# Key\nkey: a\n"),
        (
            "rules:\n# A\n    - term: a\n      min: 1",
            f"rules:\n# A\n    - term: a\n      min: 1\n    {RULE}",
        ),
    ],
)
def test_a_rule_is_added_after_the_others(before, after):
    assert with_rule(before, {"term": "b", "required": True}) == after


def test_rules_on_one_line_are_not_given_a_second_key():
    with pytest.raises(FcdError, match="as lines"):
        with_rule("rules: [{term: a}]", {"term": "b"})
