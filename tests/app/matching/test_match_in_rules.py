"""A rule file's `match` goes wherever the rules go."""

import jsonschema
import pytest
import yaml

from fcd.contracts.writing import contract_of
from fcd.lexicon import Lexicon
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rule_files import load_rules
from fcd.rule_schema import rule_schema
from fcd.rules.yaml_writing import write_yaml
from fcd.scoring.translation import RuleTranslator
from fcd_dictionary.rule_sets.texts import difference, text_of, with_rule
from fcd_manager.retention.mentions import Mentions
from tests.support.messages import valid_tree

TEXT = """
rules: [{term: id, required: true}]
match:
  same: 95
  columns: {a.csv: {}, 'b: 1.csv': {name: [first, last], map: values}}
  terms: [{term: [name], kind: person, bonus: 3}, {term: map, kind: city}]
  ignore: [id]
  candidates: [{equal: map, word: name, at_most: 9}]
  duplicate_free: [a.csv]
  golden: {by: recency, recency_term: id, terms: [{term: [name, map], sources: [a.csv]}]}
"""
RULES = load_rules(yaml.safe_load(TEXT))


def test_the_schema_allows_it():
    jsonschema.validate(yaml.safe_load(TEXT), rule_schema())


def test_it_is_kept_in_a_message(fcd):
    done = fcd.check("id\n1\n", TEXT, "--format", "xml")
    assert done.status == 0
    (message,) = done.out.glob("*.xml")
    valid_tree(message.read_bytes())
    (party,) = read_table(Source.at(message), ReadOptions()).context.parties
    assert party.rules.match == RULES.match


def test_it_is_kept_in_a_contract(tmp_path):
    export = contract_of(RULES.to_document(), "people")
    (path := tmp_path / "contract.yaml").write_text(write_yaml(export.contract))
    assert load_rules(path).match == RULES.match
    assert any("'match'" in warning for warning in export.warnings)


def test_it_is_edited_and_compared_line_by_line():
    text = text_of(RULES.to_document())
    added = load_rules(yaml.safe_load(with_rule(text, {"term": "name", "required": "true"})))
    assert (added.match, len(added.rules)) == (RULES.match, 2)
    other = text_of(load_rules(yaml.safe_load(TEXT.replace("95", "97"))).to_document())
    changed = [line.text for line in difference(text, other) if line.kind != "same"]
    assert changed == ["  same: 95", "  same: 97"]


def test_its_terms_are_translated():
    ours = Lexicon("crm", concepts={"name": "N", "id": "I"})
    theirs = Lexicon("erp", terms={"N": "NAME1", "I": "LIFNR"})
    expected = TEXT.replace("name", "NAME1").replace("id]", "LIFNR]").replace(": id", ": LIFNR")
    assert (
        RuleTranslator(ours, theirs).rules(RULES).match
        == load_rules(yaml.safe_load(expected)).match
    )


def test_erasure_leaves_it_able_to_run():
    document = RULES.to_document()
    assert Mentions("first", ["last", "values"]).in_rules(document)["match"] == document["match"]


@pytest.mark.slow
def test_it_is_registered_and_breaks_no_compatibility(fcd):
    assert (
        fcd("rules", "add", "people", fcd.write("a.yaml", TEXT), "--compatibility", "full").status
        == 0
    )
    assert fcd("rules", "add", "people", fcd.write("b.yaml", TEXT.replace("95", "97"))).status == 0
    assert load_rules(yaml.safe_load(fcd("rules", "show", "people").stdout)).match.same == 97


def test_its_scores_are_written_as_numbers():
    document = load_rules({"match": {"same": 92.5}}).to_document()
    for text in (text_of(document), write_yaml(document)):
        assert "  same: 92.5\n  unsure: 50\n" in text
