"""A record's timeline, messages, dead letters and the audit log, over plain HTTP."""

import json
import os
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from fcd.readers.source import Source
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from fcd_manager.publish import submit
from fcd_manager.results import service
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from tests.support.console import MARKUP
from tests.support.cranked import HandCrankedMesh
from tests.support.quarantine import Quarantine, supplier


def steps_of(reply):
    return reply.texts("//ol[@class='steps']/li/p[1]")


@pytest.mark.slow
def test_a_timeline_tells_a_records_past_and_undoes_decisions(console):
    held, steward = Quarantine(console, [supplier("S1", country="Germany")]), console.person()
    fix = ("fix", "S1", "--feed", held.feed, "--set", "country=DE", "--as", steward.name)
    console.server.command("case", *fix)
    page = steward.get("/records", feed=held.feed, key=" S1 ")
    assert steps_of(page) == [
        f"Fixed by {steward.name} Passed",
        f"Sent by {held.sender.name} (application) Quarantined",
    ]
    assert "country Germany → DE" in page.text
    then = steward.get(page.html.xpath("//a[. = 'Revision 1']/@href")[0])
    assert (len(steps_of(then)), "Undo" in then.text) == (1, False)

    undone = steward.post(page.html.xpath("//main//form/@action")[0], {"revision": "2"})
    assert (undone.message, held.open_keys()) == (
        "The decisions are undone. The record is in quarantine again.",
        ["S1"],
    )
    unknown = steward.get("/records", feed=held.feed, key="S9", at="2030-01-01")
    assert (unknown.status, unknown.field("key"), unknown.field("at")) == (404, "S9", "2030-01-01")


@pytest.mark.slow
def test_a_record_from_a_database_tells_how_to_drill_on(console, tmp_path):
    held, path = Quarantine(console, [supplier("S1")]), tmp_path / "erp.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE VIEW firms AS SELECT 'S2' AS id, 'Ibis' AS name, NULL AS iban")
    ends = ("--as", held.sender.name, "--to", held.receiver.name)
    console.server.command("publish", f"sqlite:///{path}", "--table", "firms", *ends)
    held.released()
    (command,) = console.person("viewer").get("/records", feed=held.feed, key="S2").texts("//pre")
    assert command.startswith("fcd lineage drill sqlite:///")
    assert command.endswith("firms --where id=S2")


@pytest.mark.slow
def test_a_message_shows_how_far_it_has_come_and_a_rejected_one_comes_again(console):
    held, steward = Quarantine(console, [supplier("S1")]), console.person()
    sender, receiver = held.sender, held.receiver
    message_id = sender.client.publish([supplier("S2", name=None)], to=receiver.name, id="night/2")
    sender.client.result(message_id, timeout=30)

    def last_step():
        return steps_of(steward.get("/messages", id="night/2"))[-1]

    assert last_step() == f"In the inbox of {receiver.name}"
    item = receiver.client.receive(30)
    assert last_step() == "Not yet acknowledged"
    item.reject(MARKUP)
    assert last_step() == f"Rejected by {receiver.name}"
    listed = steward.get("/messages", feed=held.feed)
    cells = listed.texts("//tbody/tr/td[position() > 3]")
    assert cells == ["1 quarantined", "Rejected", "0 quarantined", "Acknowledged"]
    assert "No message matches" in steward.get("/messages", state="failed").text

    assert MARKUP in steward.get("/dead-letters").text
    again = {"delivery": message_id}
    assert console.person("viewer").post("/dead-letters", again).status == 403
    assert console.other_organization().person().post("/dead-letters", again).status == 404
    assert "No rejected delivery" in steward.post("/dead-letters", again).text
    receiver.client.receive(30).reject("still wrong")
    time, route = steward.get("/dead-letters").texts("//tbody/tr/td")[:2]
    assert (time.endswith("UTC"), route.startswith(held.feed)) == (True, True)
    assert "No rejected delivery" in steward.post("/dead-letters", again | {"dismiss": "y"}).text
    assert last_step() == f"Rejected by {receiver.name}, and dismissed by a steward"
    (impact,) = console.server.listed("lineage", "impact", "--message", message_id)["receipts"]
    assert (impact["messages"], impact["rejected"]) == (1, 1)
    steward.post("/dead-letters", again)
    receiver.client.receive(30).ack()
    page = steward.get(f"/messages/{message_id}")
    assert steps_of(page)[-1] == f"Acknowledged by {receiver.name}"
    assert page.html.xpath(f"//a[@href='/console/lineage/impact?message={message_id}']")
    assert page.texts("//tbody/tr/th") == ["name.required"]
    assert "No check failed" in steward.get(f"/messages/{held.message_id}").text
    assert steward.get("/audit", action="delivery").texts("//tbody/tr/td[2]") == [steward.name] * 3


@pytest.mark.slow
def test_a_failed_message_names_its_service_to_its_sender_and_is_retried(console):
    receivers = console.other_organization()
    held, steward = Quarantine(console, [supplier("S1")], receivers=receivers), console.person()
    with mock.patch.dict(os.environ, console.server.settings), open_database(Settings()) as stored:
        stalled = HandCrankedMesh(stored, Settings()).manager
        source = Source("night.json", json.dumps([supplier("S2")]).encode())
        sender = Caller(held.sender.name, console.organization)
        message_id = submit.submit(
            stalled.intake, sender, Submission(source, held.receiver.name)
        ).id
        assert steps_of(steward.get(f"/messages/{message_id}"))[-1] == "Under way"
        service.fail(stalled.logs, message_id, "measure130: the disk is odd")

    page = steward.get(f"/messages/{message_id}")
    states = [each.partition(": ")[2] for each in page.texts("//ol[@class='stations']//small")]
    assert states == ["done", "done", "failed", "not reached", "not reached", "not reached"]
    assert "the disk is odd" in steward.get("/dead-letters").text
    theirs = receivers.person()
    assert "the disk is odd" not in theirs.get(f"/messages/{message_id}").text
    assert theirs.post("/dead-letters", {"message": message_id}).status == 403

    dismissal = {"message": message_id, "dismiss": "yes"}
    assert theirs.post("/dead-letters", dismissal).status == 403
    assert "No failed message" in steward.post("/dead-letters", dismissal).text
    assert "A steward dismissed it" in steward.get(f"/messages/{message_id}").text

    retried = steward.post("/dead-letters", {"message": message_id})
    assert list(held.released()) == ["S2"]
    assert steward.post("/dead-letters", {"message": message_id}).url == retried.url
    assert "No failed message" in steward.get("/dead-letters").text


@pytest.mark.slow
def test_the_audit_log_is_filtered_and_verified(console):
    held, admin = Quarantine(console, [supplier("S1", name=None)]), console.person("admin")
    fix = ("fix", "S1", "--feed", held.feed, "--set", "name=Ibis", "--reason", "Asked them")
    console.server.command("case", *fix, "--as", admin.name)
    (entry,) = admin.get("/audit", actor=admin.name, subject=held.feed).texts("//tbody/tr")
    assert "record.fixed S1" in entry
    assert entry.endswith("“Asked them” name empty → Ibis state quarantined → passed")
    assert admin.get("/audit", action="feed.added").texts("//tbody/tr/td[4]") == [held.feed]
    viewer = console.person("viewer")
    assert "Ibis" not in viewer.get("/audit").text
    assert viewer.post("/audit/verification").status == 403

    (head,) = admin.post("/audit/verification").texts("//*[@id='head']")
    assert "The log is intact" in admin.post("/audit/verification", {"head": head}).text
    forged = admin.post("/audit/verification", {"head": "f" * 64})
    assert ("rewritten or cut off" in forged.text, forged.field("head")) == (True, "f" * 64)
