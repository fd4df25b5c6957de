"""`fcd explain`, its PROV export, and `fcd trial`."""

import json

import pytest
from prov.model import ProvActivity, ProvAgent, ProvDerivation, ProvDocument, ProvInvalidation

from fcd.scoring.sensitive import MASK
from tests.support.quarantine import WRONG_IBAN

RULES = {
    "key": ["id"],
    "sensitive": ["iban"],
    "derive": {"bank": "substring(iban, 1, 4)", "label": "id || '/' || name"},
    "rules": [
        {"term": "iban", "format": "iban"},
        {"term": "name", "required": True, "max_length": 5},
        {"term": "fax", "pattern": "[0-9]+"},
    ],
}
WRONG, RIGHT = "DE00370400440532013000", "DE89370400440532013000"


@pytest.fixture
def fixed(wall):
    wall.add_feed(RULES)
    wall.publish(f"id,name,iban,fax\nS/1 ü,Acme,{WRONG},\n")
    wall.case("fix", "S/1 ü", "--set", f"iban={RIGHT}", "--reason", "typo")
    return wall


def explain(wall, *options):
    return wall.fcd("explain", "S/1 ü", "--feed", "f", *options)


@pytest.mark.slow
def test_a_sensitive_value_shows_in_no_explanation_and_no_audit_entry(fixed):
    texts = [explain(fixed, *options).stdout for options in ([], ["--json"], ["--prov"])]
    texts.append(fixed.fcd("audit", "list", "--json").stdout)
    assert [("***" in text, "DE00" in text or "DE89" in text) for text in texts] == [
        (True, False)
    ] * 4


@pytest.mark.slow
def test_in_words(fixed):
    text = explain(fixed).stdout
    for words in (
        "S/1 ü in f: passed, revision 2",
        "under f version 1",
        "from in.csv, row 2, column 2",
        "label = 'S/1 ü/Acme'\n  derived as id || '/' || name",
        "fax.pattern not applicable",
        "quarantined (iban.format)",
    ):
        assert words in text


@pytest.mark.slow
def test_what_is_unknown_exits_2(fixed):
    assert "the nearest is 'name'" in explain(fixed, "--term", "nam").stderr
    assert "begins on" in explain(fixed, "--at", "2001-01-01").stderr
    assert "is no date" in explain(fixed, "--at", "yesterday").stderr
    assert [fixed.fcd("explain", "S9", "--feed", feed).status for feed in ("f", "g")] == [2, 2]


@pytest.mark.slow
def test_the_reference_library_reads_the_prov_document(fixed):
    text = explain(fixed, "--prov").stdout
    document = ProvDocument.deserialize(content=text, format="json")
    declared = {record.identifier for record in document.get_records() if record.is_element()}
    for record in filter(lambda each: each.is_relation(), document.get_records()):
        assert {end for _, end in record.formal_attributes[:2]} <= declared
    derivations = {
        (new.localpart.split("/")[0], old.localpart.split("/")[0])
        for record in document.get_records(ProvDerivation)
        for new, old in [record.args[:2]]
    }
    assert {("value", "cell"), ("value", "value"), ("revision", "revision")} < derivations
    (fix,) = (
        a for a in document.get_records(ProvActivity) if a.identifier.localpart.startswith("fix")
    )
    assert fix.get_attribute("fcd:reason") == {"typo"}
    assert "app" in {str(agent.label) for agent in document.get_records(ProvAgent)}


@pytest.mark.slow
def test_the_prov_document_of_an_erased_record_tells_only_of_the_erasure(fixed):
    fixed.delivered()
    fixed.fcd("erase", "S/1 ü", "--feed", "f", "--reason", "asked", "--yes")
    text = explain(fixed, "--prov").stdout
    document = ProvDocument.deserialize(content=text, format="json")
    (invalidation,) = document.get_records(ProvInvalidation)
    assert [end.localpart.split("/")[0] for end in invalidation.args[:2]] == ["record", "erasure"]
    assert "Acme" not in text


def trial(wall, rules):
    file = wall.fcd.write("new.json", json.dumps(rules))
    return wall.fcd("trial", "--feed", "f", "--rules", file, "--json")


@pytest.mark.parametrize("key", [["id"], []])
@pytest.mark.slow
def test_a_trial_tells_what_would_newly_pass_and_fail(wall, key):
    wall.add_feed({"key": key, "rules": [{"term": "n", "type": "integer"}]})
    wall.publish("id,n\nA,1\nB,1.5\nC,x\nD,1\n")
    wall.publish("id,n\nE,1.5\n")
    before = wall.cases()
    found = trial(wall, {"key": key, "rules": [{"term": "n", "type": "number", "unique": True}]})
    told = found.json
    assert (found.status, told["records"], told["passed_now"], told["passed_then"]) == (1, 5, 2, 2)
    assert (told["newly_failing"]["checks"], told["newly_passing"]["checks"]) == (
        {"n.unique": 2},
        {"n.type": 2},
    )
    assert (wall.cases(), wall.delivered()) == (before, [])


@pytest.mark.slow
def test_a_trial_counts_fixes_scopes_and_limits(wall):
    wall.add_feed({"key": ["id"], "rules": [{"term": "n", "type": "integer"}]})
    wall.publish("id,n\nA,1\n")
    wall.publish("id,n\nB,x\n")
    wall.case("fix", "B", "--set", "n=1")
    wider = {"key": ["id"], "rules": [{"term": "n", "unique": True, "scope": "feed"}]}
    assert trial(wall, wider).json["newly_failing"]["records"] == 2
    wall.set_feed(None, "--snapshot")
    (warning,) = trial(wall, {"dataset": {"min_records": 3}}).json["warnings"]
    assert "would be rejected" in warning
    assert wall.fcd("trial", "--feed", "f", "--version", "1").status == 0


@pytest.mark.parametrize(
    ("now", "then", "key"),
    [([], [], "K3"), (["id", "city"], [], MASK), ([], ["id", "city"], MASK), (["city"], [], "K3")],
)
def test_a_trial_masks_what_the_present_or_the_tried_rules_call_sensitive(wall, now, then, key):
    wall.add_feed({"key": ["id"], "sensitive": now, "rules": []})
    wall.publish("id,zip,city\nK1,1,Linz\nK2,1,Linz\nK3,1,Graz\n")
    rules = [{"term": "city", "determined_by": ["zip"]}]
    found = trial(wall, {"key": ["id"], "sensitive": then, "rules": rules})
    (example,) = found.json["newly_failing"]["examples"]
    assert example["key"] == key
    assert ("Linz" in found.stdout) == (not now and not then)


@pytest.mark.slow
def test_a_mistyped_value_that_has_slipped_into_an_unchecked_column_is_masked(wall):
    rules = [{"term": "country", "values": ["DE"]}, {"term": "iban", "format": "iban"}]
    wall.add_feed({"key": ["id"], "sensitive": ["iban"], "rules": rules})
    wall.publish(f"id,country,city,iban\nS1,Ulm,{WRONG_IBAN},\nS2,DE,89073 Ulm,\nS3,XX,Ulm,\n")
    shown = [wall.explain(key, "city").values[0].value for key in ("S1", "S2", "S3")]
    assert shown == [MASK, "89073 Ulm", "Ulm"]
