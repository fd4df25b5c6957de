"""Clearing the quarantine in a browser."""

import openpyxl
from playwright.sync_api import expect

from tests.support.console import MARKUP, assert_usable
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
    page.get_by_role("textbox", name="Until").fill("30d")
    keys.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(
        "Waive country.source: 2 records 1 \u00d7 Atlantis"
    )
    expect(page.get_by_role("button", name="Waive", exact=True)).to_be_focused()
    assert_usable(page)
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
    page.get_by_role("button", name="Show what changes").click()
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


def test_a_bulk_decision_is_shown_first_and_undone_as_a_whole(console, browser):
    records = [supplier("S1", name=None), supplier("S2", name=None), supplier("S3", country="X")]
    held, page = Quarantine(console, records), console.tab(browser, console.person())
    page.goto(held.address())
    dialog, outcome = page.get_by_role("dialog"), page.locator("#outcome")
    page.get_by_role("textbox", name="name of S1").focus()
    page.get_by_role("button", name="Set a value…").click()
    expect(dialog.get_by_label("Where", exact=True)).to_have_value("empty")
    dialog.get_by_label("All 3 of this feed").check()
    dialog.get_by_label("New value").fill("Unknown")
    dialog.get_by_label("Where", exact=True).select_option("")
    dialog.get_by_role("button", name="Show what changes").click()
    expect(dialog).to_contain_text("This replaces 1 value that fails no check.")

    # The count of the cases stays the same.
    held.publish([supplier("S2"), supplier("S4", name=None)])
    dialog.get_by_label("Where", exact=True).select_option("empty")
    dialog.get_by_role("button", name="Show what changes").click()
    expect(dialog).to_contain_text("Skipped, since its name is not empty: S3")
    expect(dialog).to_contain_text("since you looked: S4")
    assert held.open_keys() == ["S1", "S3", "S4"]
    dialog.get_by_role("button", name="Set the value").click()
    expect(outcome).to_contain_text("1 record released")
    assert held.released()["S1"]["name"] == "Unknown"

    page.get_by_role("link", name="Decisions").click()
    assert_usable(page)
    page.get_by_role("button", name="Undo…").click()
    expect(dialog).to_contain_text("Unknown → empty")
    dialog.get_by_role("button", name="Undo", exact=True).click()
    expect(outcome).to_contain_text("is told to drop 1 record")
    assert held.open_keys() == ["S1", "S3", "S4"]


def test_a_waiver_under_a_filter_and_a_workbook_are_shown_first(console, browser, tmp_path):
    held = Quarantine(console, [supplier("S1", name=None, country="X")])
    page = console.tab(browser, console.person())
    page.goto(held.address(term="country"))
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Waive…").click()
    dialog.get_by_label("All 1 that match the filter").check()
    dialog.get_by_role("textbox", name="Reason").fill("A new state")
    dialog.get_by_role("button", name="Show what changes").click()
    dialog.get_by_role("button", name="Waive", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("S1: name is missing")

    console.server.command("case", "export", tmp_path / "cases.xlsx", "--feed", held.feed)
    book = openpyxl.load_workbook(tmp_path / "cases.xlsx")
    book.active["C2"] = "Ibis"
    book.save(tmp_path / "cases.xlsx")
    page.get_by_role("button", name="Upload workbook").click()
    dialog.get_by_label("The edited workbook").set_input_files(tmp_path / "cases.xlsx")
    dialog.get_by_role("button", name="Show what changes").click()
    expect(dialog).to_contain_text("empty → Ibis")
    dialog.get_by_role("button", name="Apply the workbook").click()
    expect(page.locator("#outcome")).to_contain_text("1 record released")

    page.goto(f"/console/records?feed={held.feed}&key=iBI")
    assert_usable(page)
    page.get_by_role("link", name="S1").click()
    expect(page.get_by_text(IBAN)).to_have_count(0)
    page.get_by_role("link", name="Show sensitive values").click()
    expect(page.get_by_text(IBAN)).to_be_visible()
    page.goto("/console/audit?subject=S1")
    expect(page.get_by_role("link", name="record.revealed")).to_have_count(2)


def test_a_steward_works_by_value_and_makes_a_rule_of_it(console, browser):
    odd = f"{MARKUP}\r\n'"
    countries = ["D", "D", " D", "Germany", "Germany", odd]
    records = [supplier(f"S{n}", country=each) for n, each in enumerate(countries)]
    held = Quarantine(console, [*records, supplier("S9", country="fr", iban=WRONG_IBAN)])
    page = console.tab(browser, console.person())
    page.goto(held.address())
    dialog, outcome = page.get_by_role("dialog"), page.locator("#outcome")
    page.get_by_role("link", name="By value").click()
    expect(page.locator(".value-group").first).to_contain_text("3 cases country D")
    assert_usable(page)
    page.get_by_role("button", name="Take DE for country Germany").click()
    dialog.get_by_role("button", name="Fix them all").click()
    expect(outcome).to_contain_text("2 records released")
    assert list(held.released()) == ["S3", "S4"]

    page.get_by_role("button", name="Set a value… for country <").click()
    page.keyboard.press("Enter")
    dialog.get_by_role("button", name="Fix them all").click()
    expect(outcome).to_contain_text("1 record released")
    assert held.released()["S5"]["country"] is None

    page.get_by_role("button", name="Set a value… for country D").click()
    page.keyboard.type("DE")
    dialog.get_by_label("Always do this").check()
    for words in ("fix: [{map: {D: DE}}]", "does not clean yet", "fr → FR"):
        expect(dialog).to_contain_text(words)
    assert dialog.locator(".spaces").all_inner_texts() == [" D", " D"]
    assert_usable(page)
    dialog.get_by_role("button", name="Fix them, and always").click()
    expect(outcome).to_contain_text("Version 2 of")
    assert list(held.released()) == ["S0", "S1", "S2"]
    expect(outcome).to_contain_text("turn cleaning off")
    earlier = outcome.get_by_role("link", name="version 1").get_attribute("href")
    outcome.get_by_role("button", name="Recheck all…").click()
    dialog.get_by_role("button", name="Show what changes").click()
    expect(dialog).to_contain_text("No longer failing country.source: 1 record")
    dialog.get_by_role("button", name="Recheck", exact=True).click()
    expect(outcome).to_contain_text("1 record still fails")
    expect(page.locator(".value-group")).to_have_count(1)
    page.goto(earlier)
    expect(page.get_by_text(f"{held.feed} goes on cleaning")).to_be_visible()

    held.publish([supplier("S7", country="D"), supplier("S8", country="D", name=None)])
    assert held.open_keys() == ["S8", "S9"]
    page.goto(held.address(term="name"))
    expect(page.locator(".case")).to_contain_text("Repaired: country D → DE")
    page.get_by_role("button", name="All values of S8").click()
    page.get_by_role("button", name="Put back").click()
    expect(page.get_by_role("textbox", name="country of S8")).to_have_value("D")
