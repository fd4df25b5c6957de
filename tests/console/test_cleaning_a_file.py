"""Cleaning a checked file, and what can then be done with the cleaned one."""

import csv
import io
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.console import MARKUP, assert_usable

RULES = """
key: [id]
sensitive: [iban]
rules:
  - {term: country, source: iso3166-1, fix: {map: {D: DE}}}
  - {term: unit, values: [Kilogram, Litre]}
  - {term: iban, format: iban}
"""
SENT = """\
id;country;unit;iban
1;Germany;Litre;de89 3704 0044 0532 0130 00
2;Germany;Kilogrem;
3;D; litre ;
4;Atlantis;Litre;
"""
CLEANED = """\
id;country;unit;iban
1;DE;Litre;DE89370400440532013000
2;DE;Kilogrem;
3;DE;Litre;
4;Atlantis;Litre;
"""


def upload(steward, content, **fields):
    return steward.post("/check", fields, files={"file": ("suppliers.csv", content.encode())})


@pytest.mark.slow
def test_a_steward_cleans_a_file_and_takes_it_in_its_format(console, browser):
    steward = console.person()
    page = console.tab(browser, steward)
    page.goto(upload(steward, SENT, text=RULES).url.path)
    expect(page.locator("#cleaning")).to_contain_text("Cleaning would mend 4 of the 6 failures.")
    assert_usable(page)
    page.get_by_role("link", name="Clean the file").click()
    expect(page.locator("#changes tbody tr").first).to_have_text("Germany DE 2 2")
    expect(page.locator(".stats")).to_contain_text("Passed 2 0 as sent")
    assert "3704" not in page.content()
    with page.expect_download() as download:
        page.get_by_role("link", name="Cleaned file").click()
    assert download.value.suggested_filename == "cleaned-suppliers.csv"
    assert Path(download.value.path()).read_text() == CLEANED

    page.get_by_role("link", name="With suggestions").click()
    expect(page.get_by_role("row", name="Kilogrem")).to_have_text("Kilogrem Kilogram 1 3")
    assert_usable(page)
    page.set_viewport_size({"width": 390, "height": 800})
    assert_usable(page)
    page.get_by_role("button", name="Check the cleaned file").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("cleaned-suppliers.csv")
    expect(page.get_by_text("3 of 4 records passed")).to_be_visible()


@pytest.mark.slow
def test_as_on_a_feed_the_file_keeps_its_deletions_and_can_be_published(console):
    provider, receiver, steward = console.app(), console.app(), console.person()
    rules = {"key": ["id"], "rules": [{"term": "country", "source": "iso3166-1"}]}
    feed = console.server.feed(provider, receiver, rules)
    console.server.command("feed", "set", feed, "--columns", "id,country,dq_delete")
    sent = "1,{},\n2,,true\n3,FR,\n"
    path = upload(steward, sent.format("Germany"), rules=f"feed:{feed}").url.path + "/cleaned/sure"
    assert steward.get(f"{path}/file").response.text == sent.format("DE")
    assert console.person().get(f"{path}/file").status == 404
    steward.post(f"{steward.post(path).url.path}/message", {"feed": feed})
    assert receiver.client.receive(30).passed["country"].to_list() == ["DE", "FR"]


def test_the_cleaned_file_says_that_it_has_none_of_the_stewards_decisions(console):
    provider, receiver, steward = console.app(), console.app(), console.person()
    rules = {"key": ["id"], "rules": [{"term": "country", "source": "iso3166-1"}]}
    feed, sent = console.server.feed(provider, receiver, rules), "id,country\n1,D\n"
    report = upload(steward, sent, rules=f"feed:{feed}").url.path
    assert "the file alone" not in steward.get(f"{report}/cleaned/sure").text
    steward.post(f"{report}/message", {"feed": feed})
    receiver.client.receive(30)
    console.server.command("case", "fix", "1", "--feed", feed, "--set", "country=DE")
    report = upload(steward, sent, rules=f"feed:{feed}").url.path
    assert "the file alone" in steward.get(f"{report}/cleaned/sure").text


def test_many_changes_are_capped_on_the_page_and_stay_text(console):
    steward, names = console.person(), [MARKUP, "=SUM(1)", *(f"n{n}" for n in range(28))]
    file = io.StringIO()
    csv.writer(file).writerows([("id", "name"), *enumerate(f"{name}!" for name in names)])
    rules = "rules: [{term: name, fix: {replace: '!$', with: ''}}]"
    path = upload(steward, file.getvalue(), text=rules).url.path + "/cleaned/sure"
    page = steward.get(path)
    assert page.texts("//*[@id='changes']//td[2]") == names[:20]
    assert ("has 10 more" in page.text, page.html.xpath("//main//img")) == (True, [])
    changes = steward.get(f"{path}/changes").response.content.decode("utf-8-sig")
    afters = [row["after"] for row in csv.DictReader(io.StringIO(changes))]
    assert afters == [MARKUP, "'=SUM(1)", *names[2:]]
