"""A steward's work over HTTP."""

import pytest

from tests.support.dictionaries import SUPPLIERS
from tests.support.server import Server


@pytest.mark.slow
def test_a_steward_sets_up_an_exchange_without_the_servers_machine(tmp_path):
    with Server(tmp_path) as server:
        steward = server.app("--steward", "--organization", "acme")

        def ok(method, path, **options):
            reply = steward.http.request(method, path, **options)
            assert reply.is_success, reply.text
            return reply.json() if "json" in reply.headers.get("content-type", "") else reply.text

        assert ok("POST", "/dictionary/import", content=SUPPLIERS)["terms_added"] == 12
        assert ok("PUT", "/dictionary/vocabularies/crm", json={"language": "fr"})["version"] == 2
        ok("PATCH", f"/applications/{steward.name}", json={"vocabulary": "erp"})
        token = ok("POST", "/applications", json={"name": "crm", "vocabulary": "crm"})["token"]
        ok("POST", "/lists/names/versions", content="name\nReiher\n")
        ok("POST", "/rule-sets/r/versions", content="rules: [{term: Firma, source: names}]")
        ok(
            "POST",
            "/feeds",
            json={"name": "f", "source": steward.name, "destination": "crm", "rule_set": "r"},
        )

        steward.client.publish([{"Firma": "Ibis", "Nummern": "1"}], to="crm")
        item = ok("POST", "/inbox/next?wait=10", headers={"authorization": f"Bearer {token}"})
        assert item["result"]["quarantined"][0]["nom"] == "Ibis"
        (unknown,) = ok("GET", "/dictionary/unknown-terms")["items"]
        entry = {
            "vocabulary": "erp",
            "term": "Nummern",
            "identifier": unknown["suggestions"][0]["identifier"],
        }
        assert ok("PUT", "/dictionary/terms", json=entry)["identifier"] == "S#ID"
        assert ok("GET", "/dictionary/unknown-terms")["items"] == []

        ok("POST", "/dictionary/terms/retire", params={"vocabulary": "erp", "term": "nummern"})
        page = ok("GET", "/dictionary/terms", params={"q": "numm", "limit": 1})
        (last,) = ok("GET", "/dictionary/terms", params={"q": "numm", "after": page["next"]})[
            "items"
        ]
        assert (last["term"], last["state"]) == ("Nummern", "inactive")
        assert "S#ID,erp,Nummern,de,,acme,inactive" in ok("GET", "/dictionary/export")

        nowhere = entry | {"term": " "}
        assert "is empty" in steward.http.put("/dictionary/terms", json=nowhere).text
        too_long = entry | {"term": "n" * 1000}
        assert "is longer than" in steward.http.put("/dictionary/terms", json=too_long).text

        stricter = "rules: [{term: Firma, source: names, required: true}]"
        assert len(ok("POST", "/rule-sets/r/compare", content=stricter)) == 1
        assert steward.http.post("/rule-sets/r/versions", content=stricter).status_code == 409
        ok("POST", "/rule-sets/r/versions?compatibility=none", content=stricter)
        assert ok("POST", "/rule-sets/r/rollback")["active_version"] == 1
        assert "required" not in ok("GET", "/rule-sets/r")["rules"][0]
        assert ok("GET", "/lists/names") == "name\nReiher\n"
        for path in ("/lists", "/rule-sets", "/feeds"):
            assert len(ok("GET", path)["items"]) == 1
