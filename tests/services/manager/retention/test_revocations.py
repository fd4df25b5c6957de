"""What was erased or revoked after a backup can be applied to the restored installation."""

import json

import pytest
from sqlmodel import select

from fcd.errors import FcdError, UnauthenticatedError
from fcd_manager.access import applications, people
from fcd_manager.access.people import NewPerson, PersonSettings
from fcd_manager.alerts import alerts
from fcd_manager.alerts.tables import WebhookPost
from fcd_manager.retention.redaction import forget_acknowledged
from fcd_runtime.callers import OPERATOR
from tests.services.manager.retention.searching import MARK, erase, places_of_the_mark
from tests.support.cranked import firewall
from tests.support.programs import free_port

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
PASSWORD = "a long enough password"
CHANGES = {
    "ann": PersonSettings(role="viewer"),
    "bob": PersonSettings(is_active=False),
    "cy": PersonSettings(password=PASSWORD + "!"),
    "di": PersonSettings(role="admin"),
}


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--revocations"], []], ids=["a list", "a later backup"])
def test_a_restore_catches_up(fcd, monkeypatch, tmp_path, options):
    with firewall(fcd, monkeypatch) as wall:
        wall.publish("zebulon-2,Zebulon II\nS200,2\n", feed=None)
        rules = ["--rules", fcd.write("rules.json", json.dumps(RULES))]
        fcd("--stop-feed", "f", "feed", "add", "f", "--from", "app", "--to", "crm", *rules)
        wall.publish("id,n\nzebulon-1,Zebulon\nS100,1\n")
        with wall.manager.database.write() as session:
            token = applications.rotate_token(session, OPERATOR, "app")
            for name in CHANGES:
                new = NewPerson(name=name, role="steward", password=PASSWORD)
                people.add_person(session, OPERATOR, new)
        fcd("backup", "too old", *options)
        fcd("app", "set", "crm", "--steward")
        fcd("backup", "b.zip")
        wall.publish("id,n\nzebulon-3,3\n")
        assert [erase(wall, f"zebulon-{n}").status for n in (1, 2, 3)] == [0, 0, 0]
        fcd("app", "set", "crm", "--no-steward")
        with wall.manager.database.write() as session:
            applications.revoke_tokens(session, OPERATOR, "app")
            for name, change in CHANGES.items():
                people.change_person(session, OPERATOR, name, change)
        fcd("backup", "later", *options)
        assert not options or MARK not in (tmp_path / "later").read_bytes().lower()

    (tmp_path / "home").rename(tmp_path / "lost")
    assert "fcd restore --revocations" in fcd("restore", "b.zip").stdout
    assert "are older than" in fcd("restore", "--revocations", "too old").stderr
    done = fcd("restore", "--revocations", "later", "--json").json
    assert [done[each] for each in ("records", "tokens", "people", "applications")] == [2, 1, 3, 1]
    with firewall(fcd, monkeypatch) as wall:
        wall.delivered()
        forget_acknowledged(wall.manager.database, wall.manager.store)
        assert (places_of_the_mark(wall), fcd("audit", "verify").status) == (set(), 0)
        database = wall.manager.database
        assert [people.verified(database, n, PASSWORD).role for n in ("ann", "di")] == [
            "viewer",
            "steward",
        ]
        for name in ("bob", "cy"):
            with pytest.raises(UnauthenticatedError):
                people.verified(database, name, PASSWORD)
        with database.read() as session, pytest.raises(UnauthenticatedError):
            applications.authenticate(session, token)
        assert [wall.explain(key).state for key in ("zebulon-3", "S100")] == ["erased", "passed"]


@pytest.mark.slow
def test_a_restore_closes_the_feeds_and_webhooks_that_were_closed_since(fcd, monkeypatch, tmp_path):
    with firewall(fcd, monkeypatch) as wall:
        for name in ("gone", "kept"):
            wall.add_feed(RULES, name=name)
            fcd("webhook", "set", name, f"http://127.0.0.1:{free_port()}/")
        with pytest.raises(FcdError):
            wall.accept('id,n\nA,"1\n', "kept")
        alerts.announce(wall.manager.database)  # its posts wait, and nothing here sends them
        fcd("backup", "b.zip")
        fcd("feed", "retire", "gone")
        fcd("webhook", "remove", "gone")
        wall.add_feed(RULES, name="new")
        wall.publish("id,n\nA,1\n", "new")
        assert fcd("erase", "A", "--feed", "new", "--reason", "asked", "--yes").status == 0
        fcd("backup", "later", "--revocations")

    (tmp_path / "home").rename(tmp_path / "lost")
    fcd("restore", "b.zip")
    for counts in ([0, 1, 1], [0, 0, 0]):
        done = fcd("restore", "--revocations", "later", "--json").json
        assert [done[each] for each in ("records", "feeds", "webhooks")] == counts
    feeds = fcd("feed", "list", "--json").json
    assert {each["name"]: each["is_retired"] for each in feeds} == {"gone": True, "kept": False}
    assert [each["name"] for each in fcd("webhook", "list", "--json").json] == ["kept"]
    with firewall(fcd, monkeypatch) as wall, wall.manager.database.read() as session:
        assert session.exec(select(WebhookPost.webhook)).all() == ["kept"]


def test_another_installations_revocations_are_refused(fcd, monkeypatch, tmp_path):
    fcd("app", "add", "app")
    fcd("backup", "theirs", "--revocations")
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "other"))
    fcd("app", "add", "app")
    refused = fcd("restore", "--revocations", "theirs")
    assert (refused.status, "another installation's" in refused.stderr) == (2, True)
