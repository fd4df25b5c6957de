"""Who received what."""

import json

import pytest

from fcd.errors import NotFoundError
from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import impact
from fcd_120.lineage.queries.nodes import find_node
from fcd_app import lineage
from fcd_manager.delivery import inbox, outbox
from fcd_runtime.callers import OPERATOR, Caller
from tests.services.fcd120.exchanges.suppliers import RULES, read_from, run_event, viewer_of

SHOP = Caller("shop", "default")


def counts(found):
    return [(each.application, each.hops, each.messages, each.records) for each in found.receipts]


@pytest.mark.slow
def test_a_message_is_followed_to_those_it_was_passed_on_to_and_into_the_graph(suppliers):
    first, second = suppliers.open().send(), suppliers.send()
    provenance = tuple(
        inbox.lease_next(
            suppliers.manager.database, suppliers.manager.store, SHOP, 60
        ).result.provenance
    )
    inbox.acknowledge(suppliers.manager.logs, SHOP, first)
    inbox.reject(suppliers.manager.logs, SHOP, second, "no")
    suppliers.send("id\nS1001\n", "shop", "crm", provenance=provenance)
    suppliers.send("id\nS1001\n", "app", "crm", provenance=provenance)  # it never got that message
    suppliers.tell(run_event("load", reads=("fcd", "shop~crm.delivered"), writes=("db", "mart")))

    told = suppliers.do("lineage", "impact", "--message", first, "--json").json
    direct, onward = told["receipts"]
    assert (direct["records"], direct["quarantined"], direct["acknowledged"]) == (3, 2, 1)
    assert (onward["sender"], onward["application"], onward["waiting"]) == ("shop", "crm", 1)
    assert (
        direct["first_at"]
        == (
            outbox.SentMessage.of(
                outbox.find_sent(suppliers.manager.database, Caller("erp", "default"), first)
            )
        ).model_dump(mode="json")["finished_at"]
    )
    assert [each["name"] for each in told["datasets"] if each["depth"]] == [
        "mart",
        "shop~crm.quarantined",
    ]
    assert "load" in suppliers.do("lineage", "impact", "--message", first).stdout

    (rejected,) = suppliers.impact(message=second).receipts
    assert (rejected.application, rejected.rejected) == ("shop", 1)
    assert counts(suppliers.impact(sender="erp")) == [("shop", 0, 2, 6), ("crm", 1, 1, 1)]


@pytest.mark.slow
def test_a_source_is_found_through_the_jobs_before_the_firewall(suppliers):
    suppliers.tell(run_event("extract", reads=("db", "raw"), writes=("file", "/in/monday.csv")))
    suppliers.open().send(**read_from("/in/monday.csv"))
    suppliers.send("Nummer,Firma\nS9,Nine\n", **read_from("/in/tuesday.csv"))
    lineage.catch_up(suppliers.manager)
    assert counts(suppliers.impact(dataset="raw")) == [("shop", 0, 1, 3)]
    assert counts(suppliers.impact(dataset="/in/tuesday.csv")) == [("shop", 0, 1, 1)]
    assert counts(suppliers.impact(dataset="raw", until="2020-01-01")) == []


@pytest.mark.slow
def test_a_source_is_found_before_a_burst_has_entered_the_graph(suppliers):
    first = suppliers.open().send(**read_from("/in/monday.csv"))
    suppliers.send(**read_from("/in/tuesday.csv"))
    deliveries = lineage.deliveries(suppliers.manager)  # it enters only the newest
    with suppliers.manager.database.read() as session:
        with pytest.raises(NotFoundError):
            find_node(session, OPERATOR, "/in/monday.csv")
        for namespace in (None, "file"):
            question = ExchangeFilter(dataset="/in/monday.csv", namespace=namespace)
            (receipt,) = impact(session, OPERATOR, question, deliveries).receipts
            assert (receipt.messages, receipt.last_message) == (1, first)


@pytest.mark.slow
def test_rules_are_found_by_version_and_by_fingerprint(suppliers):
    first = suppliers.open().send()
    looser = suppliers.fcd.write("rules.json", json.dumps({**RULES, "rules": []}))
    suppliers.do("feed", "set", "suppliers", "--rules", looser, "--compatibility", "none")
    suppliers.send()
    suppliers.send("Nummer\nS1\n", "app", "crm", rule_set="suppliers")
    report = outbox.own_result(
        suppliers.manager.database, suppliers.manager.store, Caller("erp", "default"), first
    ).report

    assert counts(suppliers.impact(rules="suppliers", version=1)) == [("shop", 0, 1, 3)]
    assert counts(suppliers.impact(rules=report["rules"][0]["fingerprint"])) == [("shop", 0, 1, 3)]
    assert counts(suppliers.impact(rules="suppliers", version=2)) == [
        ("crm", 0, 1, 1),
        ("shop", 0, 1, 3),
    ]


@pytest.mark.slow
def test_a_release_counts_and_the_receiver_is_not_told_what_was_withheld(suppliers):
    message = suppliers.open("--withhold", receiver="partner").send()
    suppliers.do(
        "case", "fix", "S1002", "--feed", "suppliers", "--set", "Firma=Neu", "--reason", "x"
    )
    suppliers.settle()
    for organization, withheld in (("default", 2), ("partner", None)):
        found = suppliers.impact(viewer_of(organization), message=message)
        assert counts(found) == [("shop", 0, 1, 1), ("shop", 1, 1, 1)]
        assert found.receipts[0].withheld == withheld
    with pytest.raises(NotFoundError):
        suppliers.impact(viewer_of("stranger"), message=message)


@pytest.mark.slow
def test_a_wrong_question_says_what_is_wrong(suppliers):
    suppliers.open().send()
    for arguments, words in {
        "": "name a message",
        "--message abc": "no message 'abc'",
        "--feed supliers": "the nearest is 'suppliers'",
        "--rules supliers": "the nearest is 'suppliers'",
        "--rules suppliers --version 7": "no version 7",
        "--dataset suppliers.snt": "the nearest is 'suppliers.sent'",
        "--sender erp --namespace file": "that of a data set",
        "--sender erp --since soon": "no date",
    }.items():
        outcome = suppliers.fcd("lineage", "impact", *arguments.split())
        assert (outcome.status, words in outcome.stderr) == (2, True), outcome.stderr
