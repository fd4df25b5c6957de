"""Editing, trying, activating and rolling back rules."""

import sqlite3
from contextlib import closing

import pytest
import yaml
from playwright.sync_api import expect

from tests.support.console import MARKUP, assert_usable
from tests.support.server import unique

RULES = "# Ours\nkey: [id]\nrules:\n  - {term: unit, values: [KG, L]}\n"
LOOSER, STRICTER = RULES.replace("L]", "L, EA]"), RULES.replace(", L]", "]")


@pytest.fixture
def steward(console):
    steward = console.person()
    reply = steward.post("/rules/_new", {"name": "units", "text": RULES, "do": "activate"})
    assert reply.message == "Version 1 of units is active."
    return steward


def save(steward, text, seen, do="activate", **more):
    form = {"text": text, "base": seen, "seen": seen, "do": do}
    return steward.post("/rules/units/edit", form | more)


def active_text(steward):
    return steward.get("/rules/units/edit").field("text").lstrip("\n")


def test_a_steward_changes_a_rule_after_a_trial_and_rolls_it_back(console, steward, browser):
    source, destination, feed = console.app(), console.app(), unique("feed")
    route = {"name": feed, "source": source.name, "destination": destination.name}
    steward.post("/feeds/_new", route | {"rule_set": "units"})
    source.client.publish([{"id": "a", "unit": "KG"}, {"id": "b", "unit": "L"}], destination.name)
    destination.client.receive(10).ack()
    page = console.tab(browser, steward)
    page.goto("/console/rules/units")
    expect(page.get_by_role("link", name=feed)).to_be_visible()
    page.get_by_role("link", name="Edit").click()
    page.wait_for_url("**/edit")

    page.get_by_label("Rules", exact=True).fill(RULES.replace("values", "valeus"))
    expect(page.locator("#verdict")).to_contain_text("Line 4: unknown key 'valeus'")
    expect(page.locator(".editor .wrong")).to_contain_text("valeus")
    assert_usable(page)
    page.get_by_label("Rules", exact=True).fill(STRICTER)
    page.get_by_label("Add a rule: the term").fill("id")
    page.keyboard.press("Enter")
    expect(page.locator("#changes ins")).to_have_count(2)
    page.get_by_role("button", name="Try these rules").click()
    expect(page.locator("#trial").get_by_role("rowheader")).to_have_text(["b"])
    page.get_by_label("Activate it all the same").check()
    page.get_by_label("Note").fill("Litres are gone")
    assert_usable(page)
    page.get_by_role("button", name="Save and activate").click()
    expect(page.get_by_role("row", name="Version 2")).to_contain_text("Litres are gone")
    assert active_text(steward) == STRICTER + "  - {term: id, required: true}\n"
    source.client.publish([{"id": "c", "unit": "L"}], destination.name)
    assert destination.client.receive(10).quarantined.height == 1

    page.get_by_role("link", name="Roll back").click()
    page.wait_for_url("**/versions/1")
    page.get_by_role("button", name="Try these rules").click()
    expect(page.locator("#trial h3")).to_have_text("2 records would newly pass")
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.get_by_role("status")).to_have_text("Version 1 of units is active.")


def test_a_trial_shows_no_sensitive_key(console, steward):
    secret = "sensitive: [id]\n"
    save(steward, RULES + secret, 1)
    source, destination, feed = console.app(), console.app(), unique("feed")
    route = {"name": feed, "source": source.name, "destination": destination.name}
    steward.post("/feeds/_new", route | {"rule_set": "units"})
    source.client.publish([{"id": "hidden-key", "unit": "L"}], destination.name)
    destination.client.receive(10).ack()
    tried = save(steward, STRICTER, 2, "try", feed=feed)
    assert ("1 record would newly fail" in tried.text, "hidden-key" in tried.text) == (True, False)


def test_a_refused_text_is_kept_and_stays_text(steward):
    text = f"# </textarea>{MARKUP}\nrules:\n  - {{term: a, type: '<img>'}}\n"
    reply = save(steward, text, 1)
    assert (reply.status, reply.field("text").lstrip("\n")) == (422, text)
    assert reply.html.xpath("//*[@id='verdict']/@data-line") == ["3"]
    saved = save(steward, f"# {MARKUP}\n{RULES}", 1, note=MARKUP)
    assert (saved.text.count(MARKUP), saved.html.xpath("//main//img")) == (2, [])
    again = {"name": "units", "text": LOOSER, "do": "activate"}
    assert "is taken" in steward.post("/rules/_new", again).message


def test_the_second_of_two_stewards_is_shown_the_change_of_the_first(steward):
    opened = steward.get("/rules/units/edit").field("as_of")
    save(steward, LOOSER, 1)
    his = RULES + "  - {term: id, max_length: 9, severity: warn}\n"
    refused = save(steward, his, 1, accepts_breaks="on", as_of=opened)
    assert (refused.status, refused.field("text").lstrip("\n")) == (409, his)
    assert refused.texts("//section[h2='What they changed']//ins") == [
        "- {term: unit, values: [KG, L, EA]}"
    ]
    assert active_text(steward) == LOOSER
    stale = steward.post("/rules/units/versions/1", {"do": "activate", "as_of": opened})
    assert f"{steward.name} changed the rule set 'units'" in stale.message
    save(steward, his, refused.field("seen"), accepts_breaks="on", as_of=refused.field("as_of"))
    assert active_text(steward) == his


@pytest.mark.slow
def test_a_promise_holds_for_drafts_too_and_no_rollback_lands_on_one(console, steward):
    assert "breaks the backward compatibility" in save(steward, STRICTER, 1).message
    assert "Version 1 stays active" in save(steward, STRICTER, 1, "draft").message
    activation = {"do": "activate"}
    assert steward.post("/rules/units/versions/2", activation).status == 409
    save(steward, LOOSER, 1)
    assert console.server.listed("rules", "rollback", "units", *console.own)["active_version"] == 1
    steward.post("/rules/units/compatibility", {"compatibility": "forward"})
    steward.post("/rules/units/versions/2", activation)
    assert active_text(steward) == STRICTER
    steward.post("/rules/units/versions/3", activation)
    steward.post("/rules/units/versions/1", activation)
    offered = steward.get("/rules/units").html.xpath("//a[.='Roll back…']/@href")
    assert offered == ["/console/rules/units/versions/3"]


def test_a_broken_active_version_can_be_mended_and_not_returned_to(console, steward):
    console.server.command(
        "lists", "add", "u", console.server.write(".csv", "code\nKG\n"), *console.own
    )
    save(steward, "rules: [{term: unit, source: 'u#code'}]", 1, accepts_breaks="on")
    with closing(sqlite3.connect(console.server.home / "fcd.db")) as database, database:
        renaming = "UPDATE reference_list_versions SET column_names = ? WHERE organization = ?"
        database.execute(renaming, ('["other"]', console.organization))
    assert "Roll back to version 1" in steward.get("/rules/units/versions/1").text
    assert save(steward, STRICTER, 2).message == "Version 3 of units is active."
    back = steward.post("/rules/units/versions/2", {"do": "activate"})
    assert (back.status, "This version cannot be used" in back.text) == (422, True)


def test_adding_rules_by_the_fields_keeps_them_valid(steward):
    def add(text, check, value):
        reply = save(steward, text, 1, "add", term="price", check=check, value=value)
        assert reply.texts("//*[@id='verdict']") == ["The rules are valid."]
        return reply.field("text").lstrip("\n"), reply.message

    both, _ = add(add(RULES, "min", "0")[0], "max", "100")
    assert both.endswith("{term: price, type: number, min: 0}\n  - {term: price, max: 100}\n")
    for check, value in (("min", "5"), ("max_age", "1d"), ("pattern", "(")):
        text, refusal = add(both, check, value)
        assert (text, refusal.startswith("The rule is not added")) == (both, True)


def test_a_long_list_is_left_out_of_the_editor_but_not_of_the_rules(console):
    codes, steward = [f"P{number:03}" for number in range(400)], console.person()
    rules = {"rules": [{"term": "part", "source": "parts"}], "lists": {"parts": codes}}
    console.server.command(
        "rules", "add", "units", console.server.write(".yaml", rules), *console.own
    )
    text = active_text(steward)
    assert "P001" not in text
    save(steward, f"description: Parts\n{text}", 1)
    file = yaml.safe_load(steward.get("/rules/units/versions/2/download").response.text)
    assert (file["description"], file["lists"]) == ("Parts", {"parts": codes})


def test_a_viewer_changes_nothing_and_another_organization_sees_nothing(console, steward):
    save(steward, LOOSER, 1)
    viewer, stranger = console.person("viewer"), console.other_organization().person()
    for path in ("", "/versions/1", "/versions/1/download"):
        reply = viewer.get(f"/rules/units{path}")
        assert (reply.status, reply.html.xpath("//main//button[not(@tabindex)]")) == (200, [])
        assert stranger.get(f"/rules/units{path}").status == 404
    assert "No rule sets yet" in stranger.get("/rules").text
    form = {"text": RULES, "base": 2, "seen": 2, "do": "activate", "compatibility": "none"}
    for path in ("edit", "versions/1", "compatibility"):
        assert viewer.post(f"/rules/units/{path}", form).status == 403
        assert stranger.post(f"/rules/units/{path}", form).status == 404
    assert active_text(steward) == LOOSER


def test_saving_the_same_text_adds_no_version(steward):
    assert save(steward, RULES, 1).message == "Nothing has changed, so no version is added."
    assert "The note is longer than" in save(steward, LOOSER, 1, note="n" * 5000).message


def test_allowed_values_are_typed_with_commas_between_them(steward):
    page = save(steward, RULES, 1, "add", term="land", check="values", value="DE, FR,")
    assert yaml.safe_load(page.field("text"))["rules"][-1] == {
        "term": "land",
        "values": ["DE", "FR"],
    }
    unknown = save(steward, RULES, 1, "add", term="land", check="colour")
    assert "There is no check 'colour'" in unknown.text


def test_rules_cannot_be_tried_on_another_organizations_feed(console, steward):
    others = console.other_organization()
    feed = console.server.feed(others.app(), others.app(), {"key": ["id"], "rules": []})
    assert (
        f"no feed '{feed}' on which you can try" in save(steward, RULES, 1, "try", feed=feed).text
    )


@pytest.mark.slow
def test_a_fix_is_kept_compared_and_refused_at_its_line(steward):
    fixed = RULES + "  - term: name\n    fix:\n      - {replace: ' +$', with: ''}  # padding\n"
    added = save(steward, fixed, 1, "add", term="tel", check="format", value="phone")
    assert added.field("text").lstrip("\n") == fixed + "  - {term: tel, format: phone}\n"
    assert "- {term: name, fix: [{replace: ' +$', with: ''}]}" in added.texts("//ins")
    assert "may deliver other values, as the fixes differ: name" in added.text
    for fix in ("{replace: '(', with: ''}", "{sql: 'nonsense('}", "{pad: many}", "{trim: true}"):
        refused = save(steward, f"{fixed}      - {fix}\n", 1, accepts_breaks="on")
        line = str(fixed.count("\n") + 1)
        assert (refused.status, refused.html.xpath("//*[@id='verdict']/@data-line")) == (
            422,
            [line],
        )
    save(steward, fixed, 1, accepts_breaks="on")
    assert active_text(steward) == fixed


def test_the_help_is_valid_rules(steward):
    text = steward.get("/rules/units/edit").html.xpath("//details/pre")[0].text
    usable = "\n".join(x for x in text.split("\n") if "plants" not in x and "vocabulary" not in x)
    assert save(steward, usable, 1, "review").texts("//*[@id='verdict']") == [
        "The rules are valid."
    ]
