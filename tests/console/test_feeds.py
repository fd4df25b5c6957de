"""Adding and changing feeds."""

import copy

import pytest

from tests.support.console import MARKUP, assert_usable
from tests.support.quarantine import RULES, Quarantine, supplier
from tests.support.server import unique


def stored(console, name):
    return next(each for each in console.server.listed("feed", "list") if each["name"] == name)


def test_a_steward_adds_a_feed_and_changes_it(console, browser):
    source, destination, name = console.app(), console.app(), unique("feed")
    page = console.tab(browser, console.person())
    page.goto("/console/feeds")
    page.get_by_role("link", name="Add a feed").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("From the application").fill(source.name)
    page.get_by_label("To the application").fill(destination.name)
    page.get_by_label("Withhold").check()
    page.get_by_label("Due every").fill("often")
    page.get_by_role("button", name="Add the feed").click()
    assert "schedule" in page.get_by_role("alert").inner_text()
    assert_usable(page)

    page.get_by_label("Due every").fill("1d")
    page.get_by_role("button", name="Add the feed").click()
    feed = stored(console, name)
    assert (feed["source"], feed["withhold"], feed["schedule"]) == (source.name, True, "1d")

    page.goto(f"/console/feeds/{name}/settings")
    page.get_by_label("Withhold").uncheck()
    page.get_by_text("How to read the file").click()
    page.get_by_label("Delimiter").fill("tab")
    page.get_by_label("Short rows are records").check()
    page.get_by_role("button", name="Save").click()
    feed = stored(console, name)
    assert (feed["withhold"], feed["schedule"], feed["reader"]) == (
        False,
        "1d",
        {"delimiter": "\t", "short_rows": True},
    )


def test_a_refused_form_keeps_what_was_typed_as_text(console):
    typed = {"name": MARKUP, "source": "a", "destination": "b", "withhold": "on"}
    reply = console.person().post("/feeds/_new", typed)
    assert (reply.status, reply.field("name"), reply.field("withhold")) == (422, MARKUP, "on")
    assert f"'{MARKUP}' cannot name a feed" in reply.message


def test_a_feed_between_organizations_waits_for_the_other_steward(console):
    other, name = console.other_organization(), unique("feed")
    route = {"source": console.app().name, "destination": other.app().name, "name": name}
    steward = console.person()
    steward.post("/feeds/_new", route | {"destination_organization": other.organization})
    assert steward.post(f"/feeds/{name}/agreement").status == 403
    assert not stored(console, name)["is_agreed"]
    other.person().post(f"/feeds/{name}/agreement")
    assert stored(console, name)["is_agreed"]


@pytest.mark.slow
def test_the_receiver_is_not_told_that_what_is_withheld_is_clear(console):
    receivers, rules = console.other_organization(), copy.deepcopy(RULES)
    rules["rules"][1]["severity"] = "warn"
    records = [supplier("S1", country="UK"), supplier("S2", name=None), supplier("S3")]
    held = Quarantine(console, records, "--withhold", rules=rules, receivers=receivers)
    assert held.open_keys() == ["S2"]
    steward = receivers.person()
    for address in ("/", f"/feeds/{held.feed}"):
        page = steward.get(address)
        assert "Open cases – withheld" in page.text
        assert page.html.xpath("//main//a[contains(@href, '/quarantine')]") == []
        worst = page.texts("//section[header/h2 = 'Worst checks']//li")
        marked = {line.split()[0]: "warning only" in line for line in worst}
        assert marked == {"country.source": True, "name.required": False}
    assert "only in records that are withheld" in (
        steward.get(f"/messages/{held.message_id}/report.html").text
    )
    assert "0not counting any withheld" in steward.get("/lineage/impact", feed=held.feed).text
    assert "All clear" not in steward.get("/quarantine").text
    for command in ("counts", "list"):
        console.server.command("case", command, "--feed", held.feed, "--as", steward.name, status=2)
    api = console.server.person("steward", *receivers.own).http
    assert api.get(f"/feeds/{held.feed}/cases").status_code == 403

    receivers.server.feed(receivers.app(), receivers.app())
    assert "Open cases 0 not counting 1 withholding feed" in steward.get("/").text
