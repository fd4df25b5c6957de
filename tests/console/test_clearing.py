"""Clearing the quarantine in a browser."""

from playwright.sync_api import expect

from tests.support.console import assert_usable
from tests.support.quarantine import IBAN, WRONG_IBAN, Quarantine, supplier

RECORDS = [
    supplier("S1", country="Germany"),
    supplier("S2", country="fr"),
    supplier("S3", name=None),
    supplier("S4", country="Atlantis"),
    supplier("S5", country="Lemuria"),
    supplier("S6", iban=WRONG_IBAN),
]


def test_a_steward_clears_the_quarantine_by_keyboard(console, browser):
    held, page = Quarantine(console, RECORDS), console.tab(browser, console.person())
    page.goto(held.address())
    outcome, keys = page.locator("#outcome"), page.keyboard
    page.get_by_role("textbox", name="country of S1").focus()
    keys.press("Control+Enter")
    keys.press("Control+Enter")
    keys.type("Ibis")
    keys.press("Enter")
    expect(outcome).to_contain_text("3 records released")
    released = held.released()
    assert [released["S1"]["country"], released["S2"]["country"]] == ["DE", "FR"]
    expect(page.get_by_role("textbox", name="country of S4")).to_be_focused()
    assert_usable(page)

    for key in ("Escape", "Shift+ArrowDown", "w"):
        keys.press(key)
    keys.type("New states")
    keys.press("Tab")
    keys.type("soon\n")
    expect(page.get_by_role("dialog")).to_contain_text("'soon' is no date or time")
    expect(page.get_by_role("textbox", name="Until")).to_be_focused()
    page.get_by_role("textbox", name="Until").fill("30d")
    keys.press("Enter")
    expect(outcome).to_contain_text("2 records released")
    assert list(held.released()) == ["S4", "S5"]

    expect(page.get_by_label("Choose S6")).to_be_focused()
    keys.press("ArrowRight")
    keys.type(f"{IBAN}\n")
    expect(page.get_by_text("All clear")).to_be_visible()
    assert held.released()["S6"]["iban"] == IBAN


def test_a_steward_clears_cases_by_touch_and_follows_a_record(console, browser):
    held = Quarantine(console, RECORDS)
    page = console.tab(browser, console.person(), width=390, scheme="dark")
    page.goto("/console/quarantine")
    check = page.get_by_role("combobox", name="Check", exact=True)
    check.focus()
    check.select_option("country.source")
    expect(page.locator(".case")).to_have_count(4)
    expect(check).to_be_focused()
    page.get_by_role("button", name="All values of S1").click()
    page.get_by_role("textbox", name="name of S1").fill("Ibis")
    assert_usable(page)
    page.get_by_role("button", name="Take DE for country of S1").click()
    expect(page.locator("#outcome")).to_contain_text("1 record released")
    assert held.released()["S1"].items() >= {"name": "Ibis", "country": "DE"}.items()

    page.get_by_role("button", name="Discard…").click()
    page.get_by_label("All 3 that match the filter").locator("visible=true").check()
    page.get_by_role("textbox", name="Reason").fill("Test data")
    page.get_by_role("button", name="Discard", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("3 records discarded")
    assert held.open_keys() == ["S3", "S6"]

    page.get_by_role("link", name="Closed").click()
    page.get_by_role("link", name="S1").click()
    expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
    assert_usable(page)
    page.get_by_role("link", name="its message").click()
    expect(page.get_by_role("heading", name="Its way")).to_be_visible()
    assert_usable(page)
    for address in ("/console/audit", "/console/dead-letters"):
        page.goto(address)
        assert_usable(page)
