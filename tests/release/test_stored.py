"""What each release has stored opens with today's code. `scenario.py` has the inputs."""

import json
import sqlite3
import threading
import zipfile
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from standardwebhooks import Webhook

from icsapi import Client, Refused, Request
from tests.release.scenario import FORMS, INPUTS, PASSWORD, WAREHOUSE, articles
from tests.release.write_fixture import STORED, WRITTEN_AT
from tests.support.clocks import Clock, ShiftedServer
from tests.support.commands import read_csv
from tests.support.programs import wait_until
from tests.support.quick import only_first_quick
from tests.support.receivers import Receiver

RELEASES = sorted(folder.name for folder in STORED.iterdir() if folder.is_dir())
AN_HOUR, THIRTY_YEARS = timedelta(hours=1), timedelta(days=30 * 365)
OPENINGS = {
    "home": ("home.zip", AN_HOUR),
    "backup": ("backup.zip", AN_HOUR),
    "home after thirty years": ("home.zip", THIRTY_YEARS),
}


class Reopened(ShiftedServer):
    def __init__(self, folder, release, age):
        super().__init__(folder)
        self.known = json.loads((STORED / release / "known.json").read_text())
        self.ids, self.is_soon = self.known["ids"], age == AN_HOUR

    def unpack(self, file):
        if file.name == "backup.zip":
            self.command("restore", file)
        else:
            with zipfile.ZipFile(file) as archive:
                archive.extractall(self.home)

    def aim_webhook_at(self, url):
        """The command would also replace its secret."""
        with closing(sqlite3.connect(self.home / "fcd.db")) as connection, connection:
            connection.execute("UPDATE webhooks SET url = ?", [url])

    def client_of(self, name):
        return self._opened.enter_context(Client(self.url, self.known["tokens"][name]))

    def get(self, path, token):
        return httpx.get(f"{self.url}/v1{path}", headers={"authorization": f"Bearer {token}"})


@contextmanager
def listening():
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


@pytest.fixture(scope="module", params=only_first_quick(RELEASES))
def release(request):
    return request.param


@pytest.fixture(scope="module", params=only_first_quick(OPENINGS))
def server(release, request, tmp_path_factory):
    file, age = OPENINGS[request.param]
    folder = tmp_path_factory.mktemp("reopened")
    with pytest.MonkeyPatch.context() as patch, listening() as (url, posts):
        Clock(folder, patch).set(WRITTEN_AT + age)
        reopened = Reopened(folder, release, age)
        reopened.unpack(STORED / release / file)
        reopened.aim_webhook_at(url)
        reopened.posts = posts
        with reopened:
            yield reopened


def assert_holds(result, prefix, form):
    heavy, *others = articles(prefix, form)
    assert result.passed.select("sku", "weight", "text").to_dicts() == others
    assert result.quarantined.select("sku", "weight", "text").to_dicts() == [heavy]
    assert result.quarantined["dq_findings"].to_list() == ["weight.type"]
    assert result.report["checks"][0]["examples"][0]["value"] == "heavy"


@pytest.mark.slow
def test_the_dictionary_the_rules_and_the_lists(server):
    (term,) = server.listed("dictionary", "search", "registered")
    assert (term["term"], term["identifier"]) == ("LAND1", "9999-TEST#02-COUNTRY#1")
    assert [each["term"] for each in server.listed("dictionary", "unknown")] == ["NOTE"]
    assert len(server.listed("rules", "show", "suppliers", "--version", 1)["rules"]) == 1
    assert server.listed("rules", "show", "suppliers")["sensitive"] == ["IBAN"]
    assert server.command("lists", "show", "payment-terms") == "code,days\nNET14,14\nNET30,30\n"


def test_a_person_signs_in_and_an_old_sign_in_lasts_its_time(server):
    credentials = {"name": "ada", "password": PASSWORD}
    earlier = server.get("/feeds", server.known["tokens"]["ada"])
    assert earlier.status_code == (200 if server.is_soon else 401)
    signed_in = httpx.post(f"{server.url}/v1/sign-in", json=credentials).json()
    assert signed_in["person"]["role"] == "steward"
    feeds = server.get("/feeds", signed_in["token"]).json()["items"]
    feed = next(each for each in feeds if each["name"] == "suppliers")
    assert (feed["source"], feed["destination"], feed["is_snapshot"]) == ("erp", "crm", True)


def test_a_delivered_result_is_still_its_senders_and_does_not_come_again(server):
    shop = server.client_of("shop")
    for form in FORMS:
        assert_holds(shop.result(server.ids[f"delivered {form}"]), "D", form)
    assert server.client_of("delivered").receive(0) is None
    assert [each["rejection"] for each in server.listed("feed", "rejected")] == ["Not our range"]
    with pytest.raises(Refused, match="a service broke down"):
        shop.result(server.ids["failed"])


def test_a_message_that_is_sent_again_under_its_id_is_known(server):
    again = server.client_of("shop").publish(
        articles("D", "cells"), "delivered", id="delivered cells"
    )
    assert again == server.ids["delivered cells"]


@pytest.mark.parametrize(("name", "prefix"), [("waiting", "W"), ("unfinished", "U")])
@pytest.mark.slow
def test_what_was_under_way_arrives_and_enters_history_and_lineage(server, name, prefix):
    client = server.client_of(name)
    for sequence, form in enumerate(FORMS, 1):
        (result := client.receive(30)).ack()
        assert (result.id, result.sequence) == (server.ids[f"{name} {form}"], sequence)
        assert_holds(result, prefix, form)
        told = server.listed("explain", f"{prefix}-{form}-0", "--feed", name)
        assert told["state"] == "quarantined"
    exchanges = server.listed("lineage", "exchanges", "--feed", name)
    assert sorted(each["records"] for each in exchanges) == [3, 120, 130]


def test_a_table_that_was_guarded_still_is(server):
    if "guarded" not in server.known["tokens"]:
        pytest.skip("that release had no max_vanished")
    receiver = Receiver(server.client_of("guarded"))
    assert sorted(receiver.table()) == sorted(f"G{number}" for number in range(1, 12))
    assert server.listed("feed", "confirm", "guarded")["vanished"] == 8
    receiver.take(30)
    assert receiver.rows == dict.fromkeys(["G1", "G2", "G3"], "1")


def test_a_feed_that_cleaned_still_does(server):
    if "cleaned" not in server.known["tokens"]:
        pytest.skip("that release did not clean")
    table = server.client_of("cleaned").export("cleaned").records
    assert sorted(table.rows()) == [("001", "FR"), ("002", "DE")]
    (story,) = server.listed("explain", "2", "--feed", "cleaned", "--term", "land")["values"]
    assert [(step["before"], step["after"]) for step in story["steps"]] == [("D", "DE")]


def test_the_receivers_table_is_known(server):
    suppliers = server.client_of("crm").export("suppliers").records
    assert set(suppliers["id"]) - {"S3"} == {"S1", "S2"}  # S3 only while its waiver lasts
    table = server.client_of("delivered").export("delivered").records
    passed = [each for form in FORMS for each in articles("D", form)[1:]] + articles("R", "cells")[
        1:
    ]
    assert sorted(table.rows()) == sorted(tuple(each.values()) for each in passed)


@pytest.mark.parametrize("acknowledged", [[], ["waiting inline"]])
@pytest.mark.slow
def test_results_that_overtook_an_unfinished_message_come_after_it(
    tmp_path, monkeypatch, acknowledged
):
    Clock(tmp_path, monkeypatch).set(WRITTEN_AT + AN_HOUR)
    server = Reopened(tmp_path, "0.1.0", AN_HOUR)
    server.unpack(STORED / "0.1.0" / "home.zip")
    with closing(sqlite3.connect(server.home / "fcd.db")) as database, database:
        database.execute("DELETE FROM webhooks")
        for statement in (
            "UPDATE messages SET state = 'accepted', result = NULL WHERE id = ?",
            "DELETE FROM deliveries WHERE id = ?",
            "DELETE FROM untold WHERE message_id = ?",
        ):
            database.execute(statement, [server.ids["waiting cells"]])
        for name in acknowledged:
            done = "UPDATE deliveries SET state = 'acknowledged' WHERE id = ?"
            database.execute(done, [server.ids[name]])
    with server:
        client = server.client_of("waiting")
        for form in FORMS:
            (result := client.receive(30)).ack()
            assert result.id == server.ids[f"waiting {form}"]


def test_an_answer_waits_and_an_open_request_is_answered_or_has_expired(server):
    analytics = server.client_of("analytics")
    answer = analytics.receive(30)
    assert answer.request_id == server.ids["answered"]
    assert answer.passed["project"].to_list() == ["Apollo"]
    answer.ack()
    if server.is_soon:
        request = server.client_of("plm").receive(30)
        assert isinstance(request, Request)
        assert (request.terms, request.where) == (["project"], "project <> 'Apollo'")
        request.answer([{"project": "Gemini"}, {"project": "Apollo"}])
    second = analytics.receive(30)
    assert second.request_id == server.ids["open"]
    if server.is_soon:
        assert second.passed["project"].to_list() == ["Gemini"]
        assert second.report["left_out"] == {"records": 1, "terms": 0}
        assert "project.required" in [check["id"] for check in second.report["checks"]]
    else:
        assert "expired" in second.error


@pytest.mark.slow
def test_history_tells_of_each_record(server):
    def told(key, feed="suppliers"):
        return server.listed("explain", key, "--feed", feed)

    (change,) = told("S1")["revisions"][1]["changes"]
    assert change == {"term": "NAME1", "before": "Müller & Söhne", "after": "Müller & Töchter"}
    (fix,) = told("S2")["rulings"]
    assert (fix["name"], fix["author"], fix["reason"]) == ("LAND1", "person:ada", "ISO 3166")
    states = [told(key)["state"] for key in ("S2", "S4", "S5", "S6", "S7")]
    assert states == ["passed", "discarded", "quarantined", "erased", "vanished"]
    for form in FORMS:
        values = {
            each["term"]: each["value"] for each in told(f"D-{form}-2", "delivered")["values"]
        }
        assert values == articles("D", form)[2]
    case = server.listed("case", "show", "S5", "--feed", "suppliers")
    assert [each["check"] for each in case["findings"]] == ["LAND1.source"]
    monday = server.listed("levels", "--feed", "suppliers")[-1]
    assert (monday["records"], monday["passed"]) == (7, 3)


@pytest.mark.slow
def test_the_rulings_hold_when_the_provider_sends_the_same_again(server):
    server.client_of("erp").publish(read_csv(INPUTS / "tuesday.csv"), "crm")
    crm = server.client_of("crm")
    while (result := crm.receive(30)).is_revision:  # its waiver has ended
        assert (server.is_soon, result.removed["id"].to_list()) == (False, ["S3"])
        result.ack()
    waived = [("S3", "FR")] if server.is_soon else []
    expected = [("S1", "Germany"), ("S2", "GB"), *waived]
    assert result.passed.select("id", "country").rows() == expected
    assert result.quarantined["id"].to_list()[-2:] == ["S4", "S5"]
    told = server.listed("explain", "S2", "--feed", "suppliers")
    assert told["revision"] == 2  # as sent, and as fixed: today's digests are those of then


def test_a_value_that_must_be_unique_is_still_claimed(server):
    other, receiver = server.app("--vocabulary", "erp"), server.app()
    server.feed(other, receiver, None, "--rule-set", "suppliers")
    ibans = {"A": "DE99", "B": "DE01"}
    records = [{"LIFNR": key, "NAME1": "n", "IBAN": iban} for key, iban in ibans.items()]
    result = other.client.result(other.client.publish(records, receiver.name))
    assert result.quarantined.select("LIFNR", "dq_findings").rows() == [("B", "IBAN.unique")]


def test_waiting_alerts_are_posted_and_signed_with_the_stored_secret(server):
    def rejections():
        alerts = [json.loads(body)["data"] for body, _ in list(server.posts)]
        return {each["feed"] for each in alerts if each["kind"] == "rejected"}

    wait_until(lambda: rejections() == {"suppliers", "delivered"}, "the alerts")
    body, headers = server.posts[0]
    sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
    signer = Webhook(server.known["webhook_secret"])
    assert headers["webhook-signature"] == signer.sign(
        headers["webhook-id"], sent_at, body.decode()
    )


def test_the_audit_log_is_intact_and_goes_on(server):
    server.app()
    assert server.listed("audit", "verify")["is_intact"]
    (entry,) = server.listed("audit", "list", "--action", "record.waived")
    assert (entry["actor"], entry["reason"]) == ("person:ada", "Old contract")


def test_lineage_is_there_and_its_log_gives_it_again(server):
    def assert_traces():
        view = "dwh.public.domestic", "--namespace", WAREHOUSE
        upstream = server.listed("lineage", "trace", *view, "--up")["datasets"]
        assert {"dwh.public.vendors", "vendors", "suppliers.delivered"} <= {
            each["name"] for each in upstream
        }
        carriers = server.listed("lineage", "concept", "9999-TEST#02-COUNTRY#1")
        columns = {(each["name"], each["column"]) for each in carriers}
        assert {("vendors", "land"), ("suppliers.delivered", "country")} <= columns

    assert_traces()
    events = map(json.loads, server.command("lineage", "export").splitlines())
    assert json.loads((INPUTS / "events.jsonl").read_text()) in events
    (refused,) = server.listed("lineage", "backend", "refused")
    assert refused["error"] == "it answered 400"
    if not server.is_soon:  # once is enough, since it takes long
        wait_until(
            lambda: "job-late" in {each["kind"] for each in server.listed("alerts")}, "lateness"
        )
        server.command("lineage", "rebuild")
        assert_traces()


def test_the_flows(server):
    assert server.listed("flows", "trace", "Z", "--up")["systems"] == list("SUVWY")
    failed = server.listed("flows", "validate", status=1)["failed"]
    assert [each["system"] for each in failed] == ["V"]
