"""Entity sets over HTTP: who may do and see what."""

import pytest

from tests.support.entities import RULES, firm, firms, respelt
from tests.support.programs import wait_until
from tests.support.quarantine import IBAN
from tests.support.server import unique

pytestmark = pytest.mark.slow


class Served:
    def __init__(self, server, rules, *records):
        self.server, self.organization = server, unique("org")
        self.own = "--organization", self.organization
        self.steward = server.person("steward", *self.own).http
        self.sender, self.receiver = server.app(*self.own), server.app(*self.own)
        self.feed, self.name = server.feed(self.sender, self.receiver, rules), unique("set")
        self.path = f"/entity-sets/{self.name}"
        added = self.steward.post("/entity-sets", json={"name": self.name, "feeds": [self.feed]})
        assert added.status_code == 201, added.text
        self.sender.client.publish([*records, *firms(10)], to=self.receiver.name)
        self.wait_for(len(records) + 10)

    def wait_for(self, records):
        """Only the follower works, since the list of sets does not catch up."""

        def is_done():
            (view,) = self.steward.get("/entity-sets").json()["items"]
            return view["records"] == records and not view["is_behind"]

        wait_until(is_done, "the entities")

    def ask(self, http, record, **query):
        return http.post(f"{self.path}/questions", json=record, params=query)


def test_an_application_asks_and_a_steward_decides(server):
    served = Served(server, RULES, firm(1), respelt(1, "A"))
    path, steward = served.path, served.steward
    (found,) = served.ask(
        served.sender.http, firm(1) | {"postcode": int(firm(1)["postcode"])}
    ).json()["entities"]
    assert (found["outcome"], [key["key"] for key in found["keys"]]) == ("same", ["S1", "A"])
    assert served.ask(server.app(*served.own).http, firm(1)).status_code == 403
    assert served.ask(server.app("--steward").http, firm(1)).status_code == 404
    assert served.sender.http.get(f"{path}/entities").status_code == 403
    for bad in (
        {},
        {"colour": "red"},
        {"name": {"a": 1}},
        [],
        {"name": "x" * 20_000},
        {"name": "a", "NAME": "b"},
    ):
        assert 400 <= served.ask(steward, bad).status_code < 500
    assert (
        served.ask(steward, {"name": None, "city": ["a", "b"], "phone": "\0"}).json()["entities"]
        == []
    )

    decision = {"kind": "different", "record": found["keys"][1]["number"], "reason": "two firms"}
    viewer = server.person("viewer", *served.own).http
    assert viewer.post(f"{path}/decisions", json=decision).status_code == 403
    assert steward.post(f"{path}/decisions", json=decision | {"kind": "same"}).is_client_error
    made = steward.post(f"{path}/decisions", json=decision).json()
    assert viewer.get(f"{path}/decisions").json()["items"] == [made]
    own = viewer.get(f"{path}/feeds/{served.feed}/entity", params={"key": "A"}).json()
    assert (own["decisions"][0]["reason"], len(own["records"])) == ("two firms", 1)
    assert steward.delete(f"{path}/decisions/{made['number']}").is_success
    assert viewer.get(f"{path}/entities/{own['id']}").json()["id"] == found["id"]
    assert viewer.get(f"{path}/entities/{10**30}").status_code == 404
    page = viewer.get(f"{path}/entities", params={"limit": 6}).json()
    rest = viewer.get(f"{path}/entities", params={"after": page["next"]}).json()
    assert (len(page["items"]), len(rest["items"]), rest["next"]) == (6, 5, None)
    assert steward.delete(path).status_code == 204
    assert viewer.get(path).status_code == 404


def test_sensitive_values_are_masked_and_cannot_be_guessed(server):
    rules = {**RULES, "sensitive": ["iban", "id"], "derive": {"bank": "SUBSTRING(iban, 5, 8)"}}
    records = firm(1, "SECRET1", iban=IBAN), respelt(1, "SECRET2", iban=IBAN)
    served = Served(server, rules, *records)
    path, steward = served.path, served.steward
    viewer = server.person("viewer", *served.own).http
    steward.post(f"{path}/decisions", json={"kind": "value", "record": 1, "term": "iban"})
    assert steward.put(f"{path}/settings", json={"match": {"same": 99.95}}).is_success
    pages = "entities", "entities/1", "unsure-pairs", "decisions"
    replies = [viewer.get(f"{path}/{page}", params={"reveal": True}) for page in pages]
    replies += [steward.get(f"{path}/{page}") for page in pages]
    for reply in (*replies, served.ask(viewer, firm(1), reveal=True)):
        assert "***" in reply.text
        assert IBAN[4:12] not in reply.text
        assert "SECRET" not in reply.text

    right, wrong = (served.ask(viewer, firm(1, iban=each)).json() for each in (IBAN, IBAN[::-1]))
    assert right == wrong
    assert right["ignored"]["iban"] == "it is sensitive"
    by_key = f"{path}/feeds/{served.feed}/entity"
    assert viewer.get(by_key, params={"key": "SECRET1", "reveal": True}).status_code == 403

    assert "entity-set.revealed" not in steward.get("/audit", params={"subject": served.name}).text
    (found, *_) = served.ask(steward, firm(1, iban=IBAN), reveal=True).json()["entities"]
    assert found["golden"]["iban"] == IBAN
    assert "iban: equal" in found["explanation"]
    assert "entity-set.revealed" in steward.get("/audit", params={"subject": served.name}).text

    newer = server.write(".yaml", rules | {"sensitive": ["iban", "id", "phone"]})
    server.command("feed", "set", served.feed, "--rules", newer)
    assert firm(1)["phone"] not in served.ask(viewer, respelt(1, "X")).text


def test_another_organizations_feed_is_in_only_while_it_agrees(server):
    served, other = Served(server, RULES, firm(1)), unique("org")
    path, ours = served.path, served.steward
    theirs = server.person("steward", "--organization", other).http
    sender, receiver = server.app("--organization", other), server.app("--organization", other)
    feed = server.feed(sender, receiver, RULES)
    sender.client.publish([firm(1, "THEIRS", fax="0815 4711")], to=receiver.name)
    receiver.client.receive(30).ack()

    assert ours.post(f"{path}/feeds", json={"feed": feed}).status_code == 404
    real, unreal = (
        ours.post(f"{path}/feeds", json={"feed": name, "organization": other}).json()
        for name in (feed, "nonesuch")
    )
    assert real == unreal | {"feed": feed}
    assert real["awaited"] == [other]
    agreement = f"{path}/feeds/{feed}/agreement"
    assert ours.put(agreement).status_code == 404
    assert "THEIRS" not in ours.get(f"{path}/entities").text

    assert theirs.get(f"/feeds/{feed}/entity-sets").json() == [real]
    assert theirs.put(agreement).json()["is_agreed"]
    served.wait_for(12)
    assert "THEIRS" in served.ask(ours, firm(1)).text
    assert (
        theirs.get(f"{path}/entities").status_code == served.ask(theirs, firm(1)).status_code == 404
    )
    ours.post(f"{path}/decisions", json={"kind": "value", "record": 12, "term": "fax"})

    assert theirs.delete(agreement).json()["awaited"] == [other]
    for reply in (
        served.ask(ours, firm(1)),
        ours.get(f"{path}/entities/1"),
        ours.get(f"{path}/decisions"),
    ):
        assert reply.is_success
        assert "THEIRS" not in reply.text
        assert "4711" not in reply.text
    served.wait_for(11)
