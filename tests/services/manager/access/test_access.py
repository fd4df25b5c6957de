"""Walks every route: without a token, without the right, and as another organization."""

import re
from dataclasses import dataclass
from urllib.parse import quote

import httpx
import pytest

import icsapi
from fcd_app.server.middleware import OPEN_PATHS, SIGN_IN
from tests.services.manager.access.access_samples import gathered, planted
from tests.support.server import App, Person, Server

SECRET = "hush"
"""It is in every name and value of the organization that is spied on."""

NAMES, PARAMETERS, BODIES, MAKING = map(gathered, ["NAMES", "PARAMETERS", "BODIES", "MAKING"])
QUESTIONS = "/v1/entity-sets/{name}/questions"  # it only reads, and applications ask too


@dataclass
class World:
    server: Server
    provider: App
    receiver: App
    stranger: App
    strange_admin: Person
    things: dict

    def routes(self):
        paths = httpx.get(f"{self.server.url}/openapi.json").json()["paths"]
        return [
            (method.upper(), path, operation)
            for path, operations in paths.items()
            for method, operation in operations.items()
            if path not in OPEN_PATHS
        ]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("access")) as server:
        own = ["--organization", "hush-org"]
        server.command(
            "dictionary", "add", "hush-words", "hush-term", "--identifier", "hush#1", *own
        )
        server.command("dictionary", "map", "hush-words", "hush-term", "hush-value", "hush-shared")
        provider = server.app("--vocabulary", "hush-words", *own, name="hush-provider")
        receiver = server.app(*own, name="hush-receiver")
        server.command("lists", "add", "hush-thing", server.write(".csv", "code\nhush\n"), *own)
        rules = server.write(
            ".yaml",
            {
                "description": "hush",
                "key": ["hush-term"],
                "rules": [{"term": "hush-odd", "max_length": 0}],
            },
        )
        server.command(
            "feed",
            "add",
            "hush-thing",
            "--from",
            provider.name,
            "--to",
            receiver.name,
            "--rules",
            rules,
        )
        message_id = provider.client.publish(
            [{"hush-term": "hush", "hush-odd": "1"}], to=receiver.name
        )
        receiver.client.receive(10).reject("hush")
        things = {
            "message": message_id,
            "request": receiver.client.request(provider.name, ["hush"]),
        }
        stranger = server.app("--steward", "--organization", "other")
        admin = server.person("admin", "--organization", "other")
        world = World(server, provider, receiver, stranger, admin, things)
        things |= planted(world)
        yield world


def call(client, method, path, operation, names):
    """The route with a name of the given set in each place where it takes one."""

    def sample(table):
        entry = table.get(operation["operationId"], {})
        return entry(names) if callable(entry) else entry

    kind = (
        "application" if "/applications" in path else "vocabulary" if "/vocab" in path else "thing"
    )
    own = sample(PARAMETERS)
    named = "passed.csv" if "/files/" in path else names[kind]
    known = names | {"name": named, "request_id": names["request"]} | own
    url = re.sub(
        r"\{(\w+)\}", lambda found: quote(str(known.get(found[1], names["message"])), ""), path
    )
    parameters = {
        each["name"]: known[each["name"]]
        for each in operation.get("parameters", [])
        if each["in"] == "query"
        and (each["required"] or each["name"] in ("to", "vocabulary", *own))
    }
    body = sample(BODIES) if "requestBody" in operation else None
    return client.request(method, client.base_url.join(url), params=parameters, json=body)


def names_of(world):
    names = NAMES | world.things
    return {kind: name[0] if isinstance(name, tuple) else name for kind, name in names.items()}


def twin_of(name):
    """A name of the same form that names nothing."""
    if isinstance(name, tuple):
        return name[1]
    if not isinstance(name, str):
        return name
    if re.fullmatch(r"[0-9a-f-]{32,36}", name):
        return name[:8].translate(str.maketrans("0123456789abcdef", "123456789abcdef0")) + name[8:]
    return name.replace(SECRET, "void")


@pytest.mark.slow
def test_no_route_answers_without_a_valid_token(world):
    revoked = world.server.app("--steward")
    world.server.command("app", "revoke", revoked.name)
    before, routes = world.server.stored(), world.routes()
    assert len(routes) > 40
    for headers in (
        {},
        {"authorization": "Bearer fcd_0"},
        {"authorization": f"Bearer {revoked.token}"},
    ):
        with httpx.Client(base_url=f"{world.server.url}/v1", headers=headers) as client:
            for route in routes:
                assert call(client, *route, names_of(world)).status_code == 401, route[:2]
    assert world.server.stored() == before


@pytest.mark.slow
def test_the_open_routes_tell_nothing_of_anyone(world):
    for path in OPEN_PATHS - {SIGN_IN}:
        reply = httpx.get(world.server.url + path, follow_redirects=True)
        assert (reply.status_code, SECRET in reply.text) == (200, False)
    assert (
        'fcd_records_total{verdict="quarantined"} 1.0'
        in httpx.get(f"{world.server.url}/metrics").text
    )


def test_a_server_without_kafka_counts_no_dead_letters(world):
    assert "fcd_dead_letters_total 0.0" in httpx.get(f"{world.server.url}/metrics").text


def test_an_applications_token_does_no_stewards_work(world):
    for method, path, operation in world.routes():
        is_for_applications = path.startswith("/api/v1/") or path == QUESTIONS
        if not is_for_applications and operation["tags"][0] not in ("sending", "receiving"):
            reply = call(world.provider.http, method, path, operation, names_of(world))
            assert reply.status_code == 403, (method, path)


def test_a_viewer_changes_nothing(world):
    viewer = world.server.person("viewer", "--organization", "hush-org")
    assert viewer.http.get("/feeds/hush-thing/cases").json()["items"][0]["key"] == "hush"
    for method, path, operation in world.routes():
        if method != "GET" and path not in ("/v1/sign-out", "/v1/password", QUESTIONS):
            reply = call(viewer.http, method, path, operation, names_of(world))
            assert reply.status_code == 403, (method, path)


@pytest.mark.parametrize("who", ["stranger", "strange_admin"])
@pytest.mark.slow
def test_another_organization_learns_no_more_than_it_would_of_things_that_do_not_exist(world, who):
    http = getattr(world, who).http
    real = names_of(world)
    invented = {kind: twin_of(name) for kind, name in (NAMES | world.things).items()}
    for route in world.routes():
        if route[2]["operationId"] in MAKING:
            continue  # they make something; see the next test
        if route[1] == "/v1/sign-out":
            continue
        about_real = call(http, *route, real)
        about_invented = call(http, *route, invented)
        answer = about_real.text
        for kind, name in real.items():
            answer = re.sub(rf"\b{re.escape(str(name))}\b", str(invented[kind]), answer)
        assert (about_real.status_code, answer) == (
            about_invented.status_code,
            about_invented.text,
        ), route[:2]
        assert SECRET not in answer

    assert [item["id"] for item in world.provider.http.get("/inbox").json()["items"]] == [
        real["request"]
    ]
    assert [item["id"] for item in world.server.listed("feed", "rejected")] == [real["message"]]
    assert world.server.listed("dictionary", "concept", "hush#1")["terms"][0]["state"] == "active"


def test_another_organization_cannot_write_into_or_borrow_what_is_not_its_own(world):
    http, name = world.stranger.http, world.stranger.name
    assert http.put("/dictionary/vocabularies/hush-words", json={"strict": True}).status_code == 409
    assert (
        http.put("/dictionary/terms", json={"vocabulary": "hush-words", "term": "x"}).status_code
        == 409
    )
    entry = {"vocabulary": "mine", "term": "x", "identifier": "hush#1"}
    assert (
        http.put("/dictionary/terms", json=entry | {"organization": "hush-org"}).status_code == 403
    )
    # A concept is there to be shared, but its owner's terms are not shown.
    assert [term["term"] for term in http.put("/dictionary/terms", json=entry).json()["terms"]] == [
        "x"
    ]
    retiring = {"identifier": "hush#1", "state": "inactive"}
    assert http.patch("/dictionary/concept", params=retiring).status_code == 403
    http.post("/rule-sets/hush-thing/versions", content="description: theirs").raise_for_status()
    assert "hush" in world.server.command(
        "rules", "show", "hush-thing", "--organization", "hush-org"
    )
    for rules in ({"vocabulary": "hush-words"}, {"rules": [{"term": "a", "source": "hush-thing"}]}):
        with pytest.raises(icsapi.Refused):
            world.stranger.client.publish([{"a": "1"}], to=name, rules=rules)


def test_within_an_organization_only_the_addressee_answers_and_acknowledges(world):
    colleague = world.server.app("--organization", "hush-org")
    message, request = world.things["message"], world.things["request"]
    replies = [
        colleague.http.get(f"/inbox/{message}/files/passed.csv"),
        colleague.http.post(f"/inbox/{message}/ack"),
        colleague.http.get(f"/messages/{message}/result"),
        colleague.http.post("/messages", params={"request_id": request}, content="a\n1\n"),
        world.receiver.http.post(f"/requests/{request}/decline", json={"reason": "mine"}),
    ]
    assert [reply.status_code for reply in replies] == [404] * 5


def test_a_feed_between_organizations_needs_a_steward_of_each(world):
    ours, theirs = (world.server.app("--steward", "--organization", each) for each in "ab")

    def sends():
        return ours.http.post("/messages", params={"to": theirs.name}, content="a\n1\n").is_success

    proposal = {"name": "a-b", "source": ours.name, "destination": theirs.name}
    ours.http.post("/feeds", json=proposal | {"destination_organization": "b"}).raise_for_status()
    assert ours.http.put("/feeds/a-b/agreement").status_code == 403
    assert not sends()
    theirs.http.put("/feeds/a-b/agreement").raise_for_status()
    assert sends()
    assert theirs.http.patch("/feeds/a-b", json={"withhold": True}).status_code == 403
    ours.http.patch("/feeds/a-b?stop_feed=a-b", json={"withhold": True}).raise_for_status()
    assert not sends()
    theirs.http.put("/feeds/a-b/agreement").raise_for_status()
    theirs.http.delete("/feeds/a-b").raise_for_status()
    assert not sends()


def test_tokens_are_stored_hashed_and_rotate(world):
    server, app = world.server, world.server.app()

    def works(token):
        return httpx.get(
            f"{server.url}/v1/inbox", headers={"authorization": f"Bearer {token}"}
        ).is_success

    second = server.command("app", "rotate", app.name, "--grace", 60).strip()
    assert works(app.token)
    third = server.command("app", "rotate", app.name).strip()
    assert [works(token) for token in (app.token, second, third)] == [False, False, True]
    kept = b"".join(path.read_bytes() for path in server.folder.rglob("*") if path.is_file())
    assert third.encode() not in kept
