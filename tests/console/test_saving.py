"""No save goes over a change that its author has not seen, and none stops a feed unasked."""

import pytest
from playwright.sync_api import expect

from tests.support.console import PASSWORD, assert_usable
from tests.support.server import unique


def submit(visitor, page, having, **changes):
    """Send the page's form with this field as a browser would, with some changes."""
    (form,) = page.html.xpath("//form[@method='post'][.//*[@name=$name]]", name=having)
    fields = dict(form.form_values()) | changes
    address = form.get("action") or page.url.raw_path.decode()
    return visitor.post(address, {name: each for name, each in fields.items() if each is not None})


def test_the_second_steward_is_told_of_withhold_and_keeps_it(console, browser):
    name = console.server.feed(console.app(), console.app())
    ann, address = console.person(), f"/console/feeds/{name}/settings"
    page = console.tab(browser, console.person())
    page.goto(address)
    submit(ann, ann.get(address), "schedule", withhold="on")
    page.get_by_label("Due every").fill("1d")
    page.get_by_role("button", name="Save").click()
    told = f"{ann.name} changed the feed '{name}' (withhold from off to on)"
    expect(page.get_by_role("alert")).to_contain_text(told)
    page.get_by_role("button", name="Save").click()
    feed = next(each for each in console.server.listed("feed", "list") if each["name"] == name)
    assert (feed["withhold"], feed["schedule"]) == (True, "1d")


@pytest.mark.slow
def test_every_kind_of_form_refuses_a_save_over_a_newer_one(console):
    ann, bob, words = console.person("admin"), console.person("admin"), unique("words")
    console.server.command("dictionary", "add", words, "Land", *console.own)
    ann.post("/rules/_new", {"name": "r", "text": "rules: []", "do": "activate"})
    ann.post("/flows/taxonomies", {"name": "region"})
    ann.post("/flows/element?taxonomy=region", {"name": "EU"})
    for system in ("erp", "old"):
        ann.post("/flows/system", {"name": system, "type": "application"})
    for address, field, hers, his in [
        (f"/applications/{console.app().name}", "language", "de", "fr"),
        (f"/people/{console.add_person('viewer')}/settings", "role", "steward", "admin"),
        (f"/dictionary/vocabulary?name={words}", "language", "de", "fr"),
        (f"/dictionary/term?vocabulary={words}&term=Land&language=en", "definition", "a", "b"),
        ("/rules/r", "compatibility", "full", "none"),
        ("/flows/system?name=erp", "description", "a", "b"),
        ("/flows/system?name=old", "aliases", None, "b"),
        ("/flows/element?taxonomy=region&name=EU", "name", "Europe", "EEA"),
    ]:
        opened = bob.get(address)
        change = {field: hers} if hers else {"name": "new"}
        assert submit(ann, ann.get(address), field, **change).status == 200, address
        refused = submit(bob, opened, field, **{field: his})
        assert refused.status == 409, address
        assert f"meanwhile {ann.name} changed" in refused.message, address
        assert f"to '{hers or 'new'}'" in refused.message, address


def test_a_client_of_the_api_has_the_same(console):
    steward, name = console.app("--steward"), console.server.feed(console.app(), console.app())
    read = {"FCD-As-Of": steward.http.get("/feeds").headers["FCD-As-Of"]}
    console.server.command("feed", "set", name, "--withhold")
    refused = steward.http.patch(f"/feeds/{name}", json={"withhold": False}, headers=read)
    assert (refused.status_code, "withhold from off to on" in refused.text) == (409, True)
    own = steward.http.patch(f"/applications/{steward.name}", json={"language": "de"}, headers=read)
    assert own.status_code == 200
    assert steward.http.get("/feeds", headers={"FCD-As-Of": "soon"}).status_code == 422


def sending_two_names(console):
    words = unique("words")
    concept = console.server.command("dictionary", "add", words, "Name1", *console.own).strip()
    sender, receiver = console.app("--vocabulary", words), console.app()
    feed = console.server.feed(sender, receiver)

    def send():
        return sender.http.post(f"/messages?to={receiver.name}", content="Name1,Name2\na,b\n")

    assert send().status_code == 202
    return words, concept, feed, send


def test_a_steward_is_asked_before_a_feed_is_stopped_and_mends_it(console, browser):
    words, concept, feed, send = sending_two_names(console)
    page = console.tab(browser, console.person())
    page.goto("/console/dictionary/unknown")
    expect(page.get_by_role("heading", name="Name2")).to_be_visible()
    expect(page.get_by_role("button", name="Map to")).to_have_count(0)

    page.goto("/console/dictionary/import")
    content = f"identifier,vocabulary,term\n{concept},{words},Name2\n".encode()
    file = {"name": "terms.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text(f"the feed '{feed}' would refuse")
    assert_usable(page)
    assert send().status_code == 202
    page.get_by_role("button", name=f"Save all the same, and stop {feed}").click()
    expect(page.get_by_role("status")).to_contain_text("is imported")
    assert send().status_code == 422
    page.goto("/console/alerts")
    expect(page.get_by_text("the columns 'Name1' and 'Name2' both mean")).to_be_visible()

    page.goto(f"/console/dictionary/choose?vocabulary={words}&term=Name2")
    page.get_by_role("button", name="Give it a new concept of its own").click()
    expect(page.get_by_role("status")).to_contain_text("has a concept of its own")
    assert send().status_code == 202


@pytest.mark.slow
def test_a_button_asks_too_and_so_does_the_api(console):
    words, _, feed, send = sending_two_names(console)
    steward, client = console.person(), console.app("--steward").http
    strict = f"/dictionary/vocabularies/{words}"
    assert feed in client.put(strict, json={"strict": True}).json()["detail"]
    assert client.put(f"{strict}?stop_feed={feed}", json={"strict": True}).status_code == 200
    client.put("/dictionary/terms", json={"vocabulary": words, "term": "Name2"})
    asked = steward.post(f"/dictionary/term/retirement?vocabulary={words}&term=Name2")
    assert (asked.status, feed in asked.message, send().status_code) == (409, True, 202)
    assert "is retired" in submit(steward, asked, "stop_feed", stop_feed=feed).message
    assert send().status_code == 422


@pytest.mark.slow
def test_a_feed_of_another_organization_is_neither_named_nor_stopped(console):
    other, ours = console.other_organization(), unique("words")
    words, _, feed, send = sending_two_names(other)
    concept = console.server.command("dictionary", "add", ours, "x", *console.own).strip()
    console.server.command("dictionary", "add", words, "Name2", "--identifier", concept)
    console.server.command("dictionary", "vocabulary", words, "--strict")
    asked = {"identifier": concept, "state": "inactive", "stop_feed": feed}
    refused = console.app("--steward").http.patch("/dictionary/concept", params=asked)
    assert refused.json()["detail"].endswith("it would stop 1 feed of other organizations")
    assert (feed in refused.text, send().status_code) == (False, 202)


def test_reloading_the_page_of_a_new_token_makes_no_other(console, browser):
    steward, address = console.person(), f"/console/applications/{console.app().name}"
    page = console.tab(browser, steward)
    page.goto(address)
    page.get_by_role("button", name="Make a new token").click()
    expect(page.locator("#token")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Made ")).to_have_count(2)
    opened = steward.get(address)
    assert [submit(steward, opened, "grace").status for _ in range(2)] == [200, 409]


def test_a_password_is_typed_twice_and_a_name_is_taken_in_any_case(console):
    admin, name = console.person("admin"), console.add_person("viewer")
    address = f"/people/{name}/settings"
    assert "in both fields" in submit(admin, admin.get(address), "role", again=PASSWORD).message
    twin = {"name": name.upper(), "role": "viewer", "password": PASSWORD, "again": PASSWORD}
    assert "is taken" in admin.post("/people/_new", twin).message
