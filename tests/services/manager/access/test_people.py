"""People, their roles, and what they see of a feed between two organizations."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.server import Server, unique

RULES = {"key": ["id"], "sensitive": ["iban"], "rules": [{"term": "n", "type": "integer"}]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("people")) as running:
        yield running


def sign_in(server, name, password):
    credentials = {"name": name, "password": password}
    return httpx.post(f"{server.url}/v1/sign-in", json=credentials, verify=False)


def feed_with_a_case(server, *options, source="default", destination="default", rules=None):
    erp, crm = server.app("--organization", source), server.app("--organization", destination)
    feed = server.feed(erp, crm, RULES, *options)
    records = [{"id": "A", "n": "x", "iban": "DE89"}]
    erp.client.result(erp.client.publish(records, to=crm.name, rules=rules), 10)
    return f"/feeds/{feed}", crm


@pytest.mark.slow
def test_an_admin_manages_people_and_a_change_holds_at_once(server):
    admin, name = server.person("admin"), unique("ann")
    assert admin.http.post("/people", json={"name": name, "password": "short"}).status_code == 422
    admin.http.post("/people?reason=hired", json={"name": name, "password": "crème brûlée 1"})
    token = sign_in(server, name, "cre\u0300me brûlée 1").json()["token"]

    def status(path):
        return admin.http.get(path, headers={"authorization": f"Bearer {token}"}).status_code

    assert [status(path) for path in ("/feeds", "/people", "/inbox")] == [200, 403, 403]
    admin.http.patch(f"/people/{name}", json={"role": "admin"})
    assert status("/people") == 200
    admin.http.patch(f"/people/{name}", json={"is_active": False})
    assert (status("/feeds"), sign_in(server, name, "crème brûlée 1").status_code) == (401, 401)
    assert admin.http.patch(f"/people/{admin.name}", json={"role": "viewer"}).status_code == 409
    *_, promoted, added = admin.http.get("/audit", params={"subject": name}).json()["items"]
    assert (added["actor"], added["reason"]) == (f"person:{admin.name}", "hired")
    assert (promoted["before"], promoted["after"]) == ({"role": "viewer"}, {"role": "admin"})
    stored = b"".join(path.read_bytes() for path in server.home.glob("fcd.db*"))
    assert (b"$argon2id$" in stored, admin.password.encode() in stored) == (True, False)
    assert "argon2" not in admin.http.get("/audit").text


@pytest.mark.slow
def test_a_new_password_and_signing_out_end_a_token(server):
    person, change = server.person("viewer"), {"old": "wrong", "new": "a new long password"}
    assert person.http.put("/password", json=change).status_code == 401
    assert person.http.put("/password", json=change | {"old": person.password}).status_code == 204
    assert person.http.get("/feeds").status_code == 401
    token = sign_in(server, person.name, change["new"]).json()["token"]
    person.http.headers["authorization"] = f"Bearer {token}"
    assert [person.http.post("/sign-out").status_code for _ in range(2)] == [204, 401]


@pytest.mark.slow
def test_guessing_is_slowed_and_tells_no_names(server):
    person, nobody = server.person("viewer"), unique("nobody")
    known, unknown = (sign_in(server, name, "guess").text for name in (person.name, nobody))
    statuses = [sign_in(server, person.name, "guess").status_code for _ in range(8)]
    assert (known, statuses[:4], 429 in statuses) == (unknown, [401] * 4, True)


@pytest.mark.slow
def test_a_viewer_sees_no_sensitive_value(server):
    feed, _ = feed_with_a_case(server)
    for role, iban in (("viewer", "***"), ("steward", "DE89")):
        case = (person := server.person(role)).http.get(f"{feed}/case", params={"key": "A"}).json()
        assert case["values"] == {"id": "A", "n": "x", "iban": iban}
    person.http.post(f"{feed}/cases/fix", json={"records": [{"key": "A"}], "values": {"n": "7"}})
    own = {"subject": feed.rpartition("/")[2], "action": "record.fixed"}
    (entry,) = server.person("viewer").http.get("/audit", params=own).json()["items"]
    assert entry["after"]["values"] == {"n": "***"}


@pytest.mark.slow
def test_of_stewards_who_fix_at_once_one_wins(server):
    (feed, crm), steward = feed_with_a_case(server), server.person("steward")

    def fix(value):
        body = {"records": [{"key": "A", "revision": 1, "values": {"n": value}}]}
        return steward.http.post(f"{feed}/cases/fix", json=body, timeout=60).status_code

    with ThreadPoolExecutor(4) as pool:
        statuses = dict(zip("1234", pool.map(fix, "1234"), strict=True))
    assert sorted(statuses.values()) == [200, 409, 409, 409]
    crm.client.receive(10).ack()
    assert statuses[crm.client.receive(10).passed["n"].item()] == 200


@pytest.mark.slow
def test_between_organizations(server):
    ends = {"source": unique("seller"), "destination": unique("buyer")}
    seller, buyer = (server.person("admin", "--organization", each).http for each in ends.values())
    waiver = {"records": [{"key": "A"}], "until": "1d", "reason": "r"}
    feed, _ = feed_with_a_case(
        server, **ends, rules={"rules": [{"term": "iban", "format": "iban"}]}
    )
    assert seller.post(f"{feed}/cases/waive", json=waiver).status_code == 403
    assert "is a check of" in buyer.post(f"{feed}/cases/waive", json=waiver).text
    assert (
        buyer.post(f"{feed}/cases/waive", json=waiver | {"checks": ["n.type"]}).status_code == 200
    )

    feed, _ = feed_with_a_case(server, "--withhold", **ends)
    for path in ("cases", "cases/workbook", "explanation?key=A"):
        assert [http.get(f"{feed}/{path}").status_code for http in (seller, buyer)] == [200, 403]
    assert buyer.post(f"{feed}/trial", content="key: [id]").status_code == 403
    seller.post(f"{feed}/cases/fix", json={"records": [{"key": "A"}], "values": {"n": "withheld"}})
    assert ["withheld" in http.get("/audit").text for http in (seller, buyer)] == [True, False]


def test_a_name_is_taken_once_and_an_application_has_no_password(server):
    admin, password = server.person("admin"), "a new long password"
    taken = admin.http.post("/people", json={"name": admin.name, "password": password})
    assert (taken.status_code, sign_in(server, admin.name, password).status_code) == (409, 401)
    change = {"old": admin.password, "new": password}
    assert server.app("--steward").http.put("/password", json=change).status_code == 403
