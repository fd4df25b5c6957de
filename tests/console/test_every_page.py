"""Follows the links of `fcd serve --example`, and holds every page and form to the same demands."""

import re
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from fcd_console.pages import ROUTERS
from tests.support.console import Console, Reply, assert_usable
from tests.support.long_form import sized
from tests.support.server import Server

pytestmark = pytest.mark.slow  # the example lives through a month first

ROUTES = [route for router in ROUTERS for route in iter_route_contexts(router.routes)]
OPEN_TO_ALL = {"/sign-in", "/set-up"}
EVERYONES_FORMS = OPEN_TO_ALL | {"/sign-out", "/account"}
# Words of the example's records, terms, rules, jobs and systems.
SECRETS = ("Heron", "Hamburg", "LIFNR", "9999-DEMO", "NET30", "dim_supplier", "Spend report", "crm")


@dataclass
class Example:
    console: Console
    pages: dict[str, Reply]
    """By address; one for each route and each set of names in the query."""


def route_of(path, method="GET"):
    """Such as `/feeds/{name}`."""
    below = path.removeprefix("/console")
    fitting = (
        each for each in ROUTES if re.fullmatch(re.sub(r"\{.+?\}", "[^/]+", each.path), below)
    )
    return next((each.path for each in fitting if method in each.methods), None)


def crawl(visitor):
    pages, kinds, waiting = {}, set(), deque(["/console/"])
    while waiting:
        address = httpx.URL(waiting.popleft())
        kind = route_of(address.path), frozenset(address.params)
        if kind not in kinds:
            kinds.add(kind)
            page = pages[str(address)] = visitor.get(str(address))
            links = page.html.xpath("//a/@href | //*[not(self::form)]/@hx-get")
            waiting += [link.partition("#")[0] for link in links if link.startswith("/")]
    return pages


def forms_of(pages):
    """Each with its address and its fields, as a browser would send it."""
    for address, page in pages.items():
        for form in page.html.xpath("//form[@method='post']"):
            action = form.get("action") or address
            if route_of(httpx.URL(action).path, "POST") not in EVERYONES_FORMS:
                buttons = [(b.get("name"), b.get("value")) for b in form.xpath(".//button[@name]")]
                fields = dict([*form.form_values(), *buttons[:1]])
                yield action, {name: fields[name] for name in fields.keys() - {"form_token"}}


def every_post():
    paths = [each.path for each in ROUTES if each.methods != {"GET"}]
    assert len(paths) > 40
    return {path: re.sub(r"\{.+?\}", "suppliers", path) for path in paths}


def add_entity_set(admin):
    """The settings are so loose that there are unsure pairs, and one of those is decided."""
    admin.post("/entities/_new", {"name": "suppliers", "feeds": "suppliers"})
    loose = "{unsure: 1, terms: [{term: name, kind: organization}, {term: city, kind: city}]}"
    admin.post("/entities/suppliers/settings", {"text": loose})
    (form,) = admin.get("/entities/suppliers/review").html.xpath("//form[@id='verdict']")
    assert admin.post(form.action, {**dict(form.form_values()), "action": "same"}).status == 200


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    server = Server(folder, ("serve", "--example"))
    server.settings["TMPDIR"] = str(folder)
    with server, ExitStack() as opened:
        assert not server.home.exists()
        (home,) = folder.glob("fcd-example-*")
        server.settings = {"FCD_HOME": str(home)}
        console = Console(server, opened, "default")
        admin = console.person("admin")
        add_entity_set(admin)
        yield Example(console, crawl(admin))
    assert not home.exists()


def test_the_example_has_a_measured_month(example):
    server = example.console.server
    levels = server.listed("levels", "--feed", "suppliers", "--limit", "0")
    assert len({level["first_at"][:10] for level in levels}) == 30
    assert {level["rule_version"] for level in levels} == {1, 2, 3}
    overview = example.pages["/console/"]
    assert set(overview.texts("//*[@class='mark']/text")) == {"v2", "v3"}
    cases = sum(
        len(server.listed("case", "list", "--feed", feed, "--limit", "0"))
        for feed in ("suppliers", "products", "customers")
    )
    assert f"Open cases {cases} " in overview.text
    assert {alert["kind"] for alert in server.listed("alerts")} >= {"level", "volume"}


def test_no_link_is_broken(example):
    assert len(example.pages) > 50
    assert {
        address: page.message for address, page in example.pages.items() if page.status != 200
    } == {}


def test_every_page_is_usable_wide_in_the_light_and_narrow_in_the_dark(example, browser):
    whole = {address: page for address, page in example.pages.items() if page.texts("//nav")}
    by_route = {route_of(httpx.URL(address).path): address for address in reversed(whole)}
    assert len(by_route) > 30
    with ExitStack() as opened:
        console = Console(example.console.server, opened, "default")
        page = console.tab(browser, console.person("admin"))
        looks = [(1280, "light"), (390, "dark")]
        for number, address in enumerate(by_route.values()):
            page.goto(address)
            for width, scheme in sized(usual=[looks[number % 2]], long=looks):
                page.set_viewport_size({"width": width, "height": 800})
                page.emulate_media(color_scheme=scheme)
                assert_usable(page)


def test_nothing_opens_without_signing_in(example):
    nobody = example.console.visitor()
    posted = [address for path, address in every_post().items() if path not in OPEN_TO_ALL]
    replies = [*map(nobody.get, example.pages), *map(nobody.post, posted)]
    assert {reply.url.path for reply in replies} == {"/console/sign-in"}


def test_no_form_is_taken_without_its_token_or_from_another_site(example):
    admin, other = example.console.person("admin"), example.console.person("admin")
    for address in every_post().values():
        assert admin.post(address, {"form_token": other.token}).status == 403, address
        assert admin.post(address, {"form_token": ""}).status == 403, address
        assert admin.post(address, headers={"sec-fetch-site": "same-site"}).status == 403, address


def test_a_viewer_changes_nothing_and_is_offered_nothing_that_is_refused(example):
    viewer = example.console.person("viewer")
    pages = crawl(viewer)
    assert [address for address, page in pages.items() if page.status != 200] == []
    assert [
        a
        for a, page in pages.items()
        if page.html.xpath("//main//form[@method='post']//button[not(@type='button')]")
        and a != "/console/account"
    ] == []
    for path, address in every_post().items():
        if path not in EVERYONES_FORMS:
            assert viewer.post(address).status == 403, path


def test_another_organization_sees_nothing_and_changes_nothing(example):
    def changes():
        entries = example.console.server.listed("audit", "list", "--limit", "0")
        return [entry for entry in entries if entry["organization"] == "default"]

    def betrayed(reply, asked):
        return [
            word
            for word in SECRETS
            if re.search(rf"\b{word}", reply.response.text) and word not in asked
        ]

    seen = " ".join(page.text for page in example.pages.values())
    assert [word for word in SECRETS if word not in seen] == []
    stranger, before = example.console.other_organization().person("admin"), changes()
    for address in example.pages:
        assert betrayed(stranger.get(address), address.replace("+", " ")) == [], address
    forms = list(forms_of(example.pages))
    assert len(forms) > 30
    for address, fields in forms:
        assert stranger.post(address, fields).status < 500, address
    assert changes() == before
