"""Feeds and OpenLineage events confirm flows, propose them, or leave them stale."""

import json
from datetime import timedelta

import pytest

from fcd_app.example import pipelines
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from fcd_runtime.storage.columns import clock_set_back, now
from tests.services.fcd120.flows.networks import RETAIL, RETAIL_TERMS
from tests.support.cranked import Firewall

TERMS = "identifier,vocabulary,term\nname#1,v,name\nmail#1,v,mail\niban#1,v,iban\n"
TAXONOMIES = """taxonomy,element,parent,identifier
concept,Contact,,name#1
concept,Contact,,mail#1
concept,Account,,name#1
concept,Account,,iban#1
"""


@pytest.fixture
def firewall(fcd):
    fcd("dictionary", "import", fcd.write("terms.csv", TERMS))
    fcd.write("in/taxonomies.csv", TAXONOMIES)
    assert fcd("flows", "import", "in").status == 0
    settings = Settings()
    with open_database(settings) as database:
        yield Firewall(database, settings, fcd)


def discovered(fcd, *options):
    found = fcd("flows", "discover", "--json", *options).json
    return {f"{each['producer']} > {each['consumer']}": each for each in found}


def states(fcd, *options):
    return {ends: each["state"] for ends, each in discovered(fcd, *options).items()}


def send(fcd, job, inputs, output, days_ago=0, **facets):
    event = {
        "eventType": "COMPLETE",
        "eventTime": (now() - timedelta(days=days_ago)).isoformat(),
        "producer": "urn:test",
        "run": {"runId": f"00000000-0000-4000-8000-{len(job):06}{days_ago:06}"},
        "job": {"namespace": "airflow", "name": job},
        "inputs": [{"namespace": namespace, "name": name} for namespace, name in inputs],
        "outputs": [{"namespace": output[0], "name": output[1], "facets": facets}],
    }
    assert fcd("lineage", "import", fcd.write("event.json", json.dumps(event))).status == 0


@pytest.mark.slow
def test_a_feed_proposes_a_flow_and_then_keeps_it_true(fcd, firewall):
    fcd("app", "set", "app", "--vocabulary", "v")
    firewall.add_feed({"rules": [{"term": "mail", "required": True, "max_length": 3}]})
    assert states(fcd) == {}
    with clock_set_back(timedelta(days=10)):
        firewall.publish("name,mail\nAda,a@b\nBob,\n")
    seen = discovered(fcd)["app > crm"]
    assert (seen["state"], seen["feeds"], seen["concepts"]) == ("undeclared", ["f"], ["Contact"])
    assert seen["completeness"] == (100 + 20) / 2
    assert seen["new_systems"] == ["app", "crm"]
    assert states(fcd, "--days", 5) == {}
    assert "  60.00% complete, 100.00% accurate  " in fcd("flows", "discover").stdout

    assert fcd("flows", "accept", "app", "crm").stdout == "app > crm\n  read concept: Contact\n"
    assert (states(fcd), states(fcd, "--days", 5)) == (
        {"app > crm": "confirmed"},
        {"app > crm": "stale"},
    )
    assert "nothing undeclared is seen" in fcd("flows", "accept", "app", "crm").stderr

    firewall.publish("name,mail,iban\nAda,a@b,DE1\n")
    assert discovered(fcd)["app > crm"]["undeclared_concepts"] == ["Account"]
    assert len(fcd("flows", "accept", "app", "crm", "--json").json["groups"]) == 2
    assert discovered(fcd)["app > crm"]["undeclared_concepts"] == []

    send(fcd, "load", [("fcd", "f.delivered")], ("s3://lake", "contacts"))
    assert states(fcd) == {"crm > s3://lake": "undeclared", "app > crm": "confirmed"}


def test_aliases_place_data_sets_and_jobs_in_systems(fcd, firewall):
    database = "postgres://db:5432"
    fcd.write(
        "in/systems.csv",
        f"name,type,aliases\nShared,database,{database}\nSales,database,{database}/sales\n"
        "Scoring,model,airflow/score\nOld,database,s3://old\n",
    )
    fcd.write("in/flows.csv", "producer,consumer,treatment\nOld,Sales,read\nSales,Old,read\n")
    fcd("flows", "import", "in")
    facets = {
        "fcd_concepts": {"fields": {"account": {"concept": "iban#1"}}},
        "dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]},
    }
    orders = (database, "sales.public.orders")
    send(fcd, "copy", [("s3://old", "orders")], orders, days_ago=40)
    send(fcd, "copy", [(database, "salesforce.orders")], orders, **facets)
    send(fcd, "within", [orders], (database, "sales.public.totals"))
    send(fcd, "score.daily", [orders], ("s3://lake", "scores"))
    assert states(fcd) == {
        "Shared > Sales": "undeclared",
        "Sales > Scoring": "undeclared",
        "Scoring > s3://lake": "undeclared",
        "Old > Sales": "stale",
        "Sales > Old": "stale",
    }
    found = discovered(fcd)
    copy = found["Shared > Sales"]
    assert (copy["jobs"], copy["concepts"], copy["assertions_failed"]) == (["copy"], ["Account"], 1)
    assert found["Old > Sales"]["last_seen_at"] < copy["last_seen_at"]
    assert found["Sales > Old"]["last_seen_at"] is None
    table = [" ".join(line.split()) for line in fcd("flows", "discover").stdout.splitlines()]
    assert table[3].endswith("0 of 1 assertion passed Account job copy")
    fcd("flows", "accept", "Scoring", "s3://lake")
    lake = fcd("flows", "systems", "--json").json[-1]
    assert (lake["type"], lake["aliases"]) == ("database", ["s3://lake"])


@pytest.mark.slow
def test_what_has_stopped_flowing_is_not_proposed(fcd, firewall):
    fcd("app", "set", "app", "--vocabulary", "v")
    firewall.add_feed({"rules": [{"term": "mail", "required": True}]})
    with clock_set_back(timedelta(days=10)):
        firewall.publish("mail,iban\na@b,DE1\n")
    firewall.publish("mail\na@b\n")
    for job, concept, days_ago in (("former", "iban#1", 10), ("new", "mail#1", 0)):
        fields = {"fields": {"a": {"concept": concept}}}
        send(fcd, job, [("db", job)], ("lake", job), days_ago, fcd_concepts=fields)
    month, week = discovered(fcd), discovered(fcd, "--days", 7)
    for ends in ("app > crm", "db > lake"):
        assert month[ends]["undeclared_concepts"] == ["Account", "Contact"]
        assert week[ends]["undeclared_concepts"] == ["Contact"]
    assert (month["db > lake"]["jobs"], week["db > lake"]["jobs"]) == (["former", "new"], ["new"])


def test_a_proposal_can_be_accepted_whatever_its_namespaces_are_called(fcd):
    send(fcd, "odd", [("..", "t")], ("a\tb\u200b", "t"))
    assert fcd("flows", "accept", "(..)", "a b").status == 0
    assert states(fcd) == {"(..) > a b": "confirmed"}


def test_a_shared_concept_goes_to_the_element_that_it_fits_best(fcd):
    """A supplier has a name, a country and an address for mail too, but these are a customer's."""
    fcd("dictionary", "import", RETAIL_TERMS)
    fcd("flows", "import", RETAIL)
    codes = ("CUSTOMER", "NAME", "COUNTRY", "CITY", "POSTCODE", "EMAIL")
    fields = {code: {"concept": f"9999-DEMO#02-{code}#1"} for code in codes}
    send(fcd, "sync", [("crm", "accounts")], ("erp", "KNA1"), fcd_concepts={"fields": fields})
    assert discovered(fcd)["crm > erp"]["undeclared_concepts"] == ["Account", "Contact"]


def test_the_examples_pipelines_lie_in_its_systems(fcd):
    fcd("dictionary", "import", RETAIL_TERMS)
    fcd("flows", "import", RETAIL)
    events = [event for job in (pipelines.EXPORT, pipelines.SPEND) for event in job.events(1)]
    lines = "\n".join(map(json.dumps, events))
    assert fcd("lineage", "import", fcd.write("events.jsonl", lines)).status == 0
    assert states(fcd, "--state", "undeclared") == {}
