"""The first admin, signing in and out, cookies and headers."""

import re
from contextlib import ExitStack

import httpx
import pytest

from tests.support.console import PASSWORD, Console, assert_usable
from tests.support.server import Server


def test_the_first_start_prints_a_link_that_makes_the_admin_once(tmp_path, browser):
    with Server(tmp_path) as server, ExitStack() as opened:
        (link,) = re.findall(r"http://\S+set-up\S+", (tmp_path / "printed").read_text())
        assert link.partition("code=")[2] not in server.log
        console = Console(server, opened)
        late, guessing = console.visitor(), console.visitor()
        assert late.get(link).status == 200
        assert guessing.get("/set-up", code="guess").status == 404
        form = {"name": "second", "password": PASSWORD, "again": PASSWORD}
        assert guessing.post("/set-up?code=guess", form).status == 404

        page = console.tab(browser)
        page.goto(link)
        page.get_by_label("Your name").fill("first")
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_label("The same again").fill(PASSWORD + "!")
        page.keyboard.press("Enter")
        page.get_by_role("alert").get_by_text("The two passwords differ").wait_for()
        assert_usable(page)
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_label("The same again").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_text("No records have come yet").wait_for()

        assert late.post(link, form).status == 404
        people = [(each["name"], each["role"]) for each in server.listed("user", "list")]
        assert people == [("first", "admin")]


def test_one_returns_to_the_page_that_was_wanted(console):
    visitor = console.visitor()
    door = visitor.get("/feeds/_new", x="a b")
    reply = visitor.post(
        str(door.url), {"name": console.add_person("steward"), "password": PASSWORD}
    )
    assert reply.url.raw_path == b"/console/feeds/_new?x=a+b"


@pytest.mark.parametrize("wanted", ["//elsewhere.invalid/console/", "https://elsewhere.invalid"])
def test_signing_in_leads_nowhere_else(console, wanted):
    visitor = console.visitor()
    visitor.get("/sign-in")
    form = {"name": console.add_person("viewer"), "password": PASSWORD}
    reply = visitor.post("/sign-in", form, params={"next": wanted}, follow_redirects=False)
    assert reply.response.headers["location"] == "/console/"


def test_wrong_passwords_are_throttled_and_never_shown(console):
    visitor, name = console.visitor(), console.add_person("viewer")
    replies = [visitor.sign_in(name, "a wrong password") for _ in range(9)]
    assert [reply.status for reply in replies[:5]] == [401] * 5
    assert 429 in [reply.status for reply in replies[5:]]
    assert replies[0].field("name") == name
    assert "a wrong password" not in replies[0].response.text


def test_the_cookie_is_kept_from_scripts_and_is_secure_behind_tls(console):
    visitor = console.visitor()
    form = {"name": console.add_person("viewer"), "password": PASSWORD}

    def flags(**headers):
        visitor.get("/sign-in")
        reply = visitor.post("/sign-in", form, headers=headers, follow_redirects=False)
        return set(reply.response.headers["set-cookie"].split("; ")[1:])

    assert flags() == {"HttpOnly", "Path=/console", "SameSite=lax"}
    assert "Secure" in flags(origin="https://fcd.example")


def test_signing_out_ends_the_sign_in_itself(console):
    visitor = console.person()
    stolen = dict(visitor.http.cookies)
    assert visitor.post("/sign-out").message == "You are signed out."
    visitor.http.cookies.update(stolen)
    assert visitor.get("/feeds").url.path == "/console/sign-in"


def test_the_cookie_opens_no_route_of_the_api(console):
    cookies = dict(console.person("admin").http.cookies)
    reply = httpx.get(f"{console.server.url}/v1/feeds", cookies=cookies, verify=False)
    assert reply.status_code == 401


@pytest.mark.slow
def test_a_new_password_ends_the_other_sign_ins(console):
    here, elsewhere, new = console.person("viewer"), console.visitor(), "a longer password"
    elsewhere.sign_in(here.name)
    refused = here.post("/account", {"old": "wrong", "password": new, "again": new})
    assert refused.html.xpath("//*[@aria-invalid]/@name") == ["old"]
    assert here.post("/account", {"old": PASSWORD, "password": new, "again": new}).status == 200
    assert elsewhere.get("/feeds").url.path == "/console/sign-in"
    assert elsewhere.sign_in(here.name, new).url.path == "/console/"


def test_pages_and_errors_allow_no_inline_or_foreign_script(console):
    visitor = console.person("viewer")
    for path in ("/", "/sign-in", "/nothing", "/people"):
        headers = visitor.get(path).response.headers
        assert "default-src 'none'; script-src 'self'; " in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["cache-control"] == "no-store"


def test_the_apis_page_loads_nothing_from_elsewhere(console, browser):
    page = console.tab(browser)
    page.goto("/docs")
    page.get_by_text("/v1/messages", exact=True).first.wait_for()


def test_an_ended_sign_in_is_told_and_leads_back_to_the_page(console):
    visitor = console.person()
    cookies = dict(visitor.http.cookies)
    visitor.post("/sign-out")
    visitor.http.cookies.update(cookies)
    came_from = {"referer": f"{console.server.url}/console/quarantine?feed=a"}
    door = visitor.post("/quarantine?feed=a", headers=came_from)
    assert door.url.params["next"] == "/console/quarantine?feed=a"
    assert "Your sign-in has ended" in door.text
    part = visitor.http.get("/services", headers=came_from | {"hx-request": "true"})
    assert part.headers["hx-redirect"] == door.url.raw_path.decode()
    assert "has ended" not in console.visitor().get("/feeds").text


def test_what_was_typed_outlasts_the_sign_in(console, browser):
    steward, text = console.person(), "# An hour's work\nrules: []\n"
    page = console.tab(browser, steward)
    page.goto("/console/rules/_new")
    steward.post("/sign-out")
    page.get_by_label("Name", exact=True).fill("kept")
    page.locator("#rules").fill(text)
    note = page.locator(".ended")
    note.wait_for()
    note.evaluate("note => note.remove()")
    page.get_by_role("button", name="Add the rule set").click()
    with page.context.expect_page() as opened:
        note.get_by_role("link", name="Sign in again").click()
    opened.value.get_by_label("Name").fill(steward.name)
    opened.value.get_by_label("Password").fill(PASSWORD)
    opened.value.keyboard.press("Enter")
    note.wait_for(state="detached")
    page.wait_for_function("() => !document.querySelector('form[aria-busy=true]')")
    page.get_by_role("button", name="Add the rule set").click()
    page.get_by_text("Version 1 of kept is active").wait_for()
    assert "An hour's work" in page.inner_text("main")


@pytest.mark.parametrize("path", ["/nothing", "/rules/a/versions/x", "/check/a/files/b"])
def test_a_wrong_address_is_told_in_plain_words(console, path):
    reply = console.person().get(path)
    assert (reply.status, reply.message) == (404, "The address may be mistyped, or out of date.")
