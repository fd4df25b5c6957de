"""From signing in to a fixed record in the requester's hands, all in the browser."""

import pytest
from playwright.sync_api import expect

import icsapi
from tests.support.console import PASSWORD, assert_usable
from tests.support.server import unique

RULES = {
    "key": ["number"],
    "rules": [{"term": "country", "required": True}],
}
SUPPLIERS = [
    {"number": "S1", "countrie": "DE"},
    {"number": "S2", "countrie": "Germany"},
]


def test_a_stewards_day(console, browser):
    erp, crm = unique("erp"), unique("crm")
    for concept, terms in {"number": "id", "country": "land"}.items():
        own = ["--identifier", unique(concept), *console.own]
        console.server.command("dictionary", "add", erp, concept, *own)
        console.server.command("dictionary", "add", crm, terms, *own)
    provider, requester = console.app("--vocabulary", erp), console.app("--vocabulary", crm)
    feed = console.server.feed(provider, requester, RULES, "--withhold")

    def request_suppliers():
        requester.client.request(provider.name)
        provider.client.receive(30).answer(SUPPLIERS)
        return receive()

    def receive():
        result = requester.client.receive(30)
        result.ack()
        return result.passed.select("id", "land").rows() if result.passed.height else []

    def go_to(name, address):
        page.get_by_role("link", name=name).first.click()
        page.wait_for_url(lambda url: address in url)

    with pytest.raises(icsapi.Refused, match="'country' is no column, but 'countrie' is"):
        provider.client.publish(SUPPLIERS, requester.name)

    page = console.tab(browser)
    page.goto("/")
    assert_usable(page)
    page.get_by_label("Name").fill(console.add_person("steward"))
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")

    go_to("Dictionary", "/dictionary")
    go_to("Unknown terms", "/unknown")
    page.get_by_role("button", name="Map to country").click()
    expect(page.get_by_text("No term is waiting")).to_be_visible()
    assert request_suppliers() == [("S1", "DE"), ("S2", "Germany")]
    provider.client.publish(SUPPLIERS, requester.name)  # an answer is not kept in history
    assert receive() == [("S1", "DE"), ("S2", "Germany")]

    go_to("Rule sets", "/rules")
    go_to(feed, f"/rules/{feed}")
    go_to("Edit", "/edit")
    rules = page.get_by_label("Rules", exact=True)
    rules.fill(rules.input_value() + "- {term: country, source: iso3166-1}\n")
    expect(page.locator("#changes ins")).to_contain_text("iso3166-1")
    page.get_by_role("button", name="Try these rules").click()
    expect(page.locator("#trial").get_by_role("rowheader")).to_have_text(["S2"])
    assert_usable(page)
    page.get_by_label("Activate it all the same").check()
    page.get_by_role("button", name="Save and activate").click()
    expect(page.get_by_role("row", name="Version 2")).to_be_visible()
    provider.client.publish(SUPPLIERS, requester.name)
    assert receive() == [("S1", "DE")]

    go_to("Quarantine", "/quarantine")
    expect(page.locator(".case")).to_contain_text("is not in the list iso3166-1")
    assert_usable(page)
    page.get_by_role("button", name="Take DE").click()
    expect(page.locator("#outcome")).to_contain_text(f"1 record released to {requester.name}")
    assert receive() == [("S2", "DE")]
