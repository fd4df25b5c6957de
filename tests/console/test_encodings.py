"""A file that is not Unicode leads to a choice of encodings, wherever it is uploaded."""

import gzip

import pytest
from playwright.sync_api import expect

from tests.support.console import assert_usable

SUPPLIERS = "id;name;iban\n1;Müller GmbH;DE89370400440532013000\n2;Heron AG;\n3;Doğan Işık;\n"
CHOICES = "//*[@class='encodings']/li"


def file_of(text, encoding, name="suppliers.csv"):
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode(encoding)}


def offered(steward, content, **fields):
    reply = steward.post("/check", fields, files={"file": ("in.csv", content)})
    titles, rows = reply.texts(f"{CHOICES}/button"), reply.html.xpath(CHOICES)
    return dict(zip(titles, (row.xpath(".//bdi/text()") for row in rows), strict=True))


def test_a_steward_chooses_by_the_preview_and_publishes(console, browser):
    provider, receiver = console.app(), console.app()
    feed = console.server.feed(provider, receiver)
    page = console.tab(browser, console.person())
    page.goto("/console/check")
    page.get_by_label("File", exact=True).set_input_files(file_of(SUPPLIERS, "cp1254"))
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_role("alert")).to_have_text(
        "suppliers.csv, line 2: the text is not UTF-8. Choose its encoding below."
    )
    assert_usable(page)
    page.get_by_role("listitem").filter(has_text="Doğan Işık").get_by_role("button").click()
    page.get_by_text("Read as csv, windows-1254").wait_for()
    page.get_by_label("Feed", exact=True).select_option(feed)
    page.get_by_role("button", name="Publish the file").click()
    assert receiver.client.receive(30).passed["name"][2] == "Doğan Işık"


def test_a_list_is_previewed_in_the_chosen_encoding_and_the_next_file_is_not(console, browser):
    page = console.tab(browser, console.person(), width=390, scheme="dark")
    page.goto("/console/lists/_new")
    for text, encoding, title in (("Köln", "cp850", "(DOS)"), ("Łódź", "cp1250", "Central")):
        page.get_by_label("File", exact=True).set_input_files(file_of(f"city\n{text}\n", encoding))
        page.get_by_text("Which of these reads right?").wait_for()
        page.get_by_role("button", name=title).first.click()
        page.get_by_role("button", name="Add the list").wait_for()
    page.get_by_label("Name", exact=True).fill("cities")
    page.get_by_role("button", name="Add the list").click()
    page.get_by_text("Version 1 is the latest").wait_for()
    assert console.server.command("lists", "show", "cities", *console.own) == "city\nŁódź\n"


def test_the_flows_files_stay_chosen(console, browser):
    steward = console.person()
    page = console.tab(browser, steward)
    page.goto("/console/flows/files")
    systems = file_of("name,type\nСклад,database\n", "cp1251", "systems.csv")
    page.get_by_label("Systems", exact=True).set_input_files(systems)
    page.get_by_role("button", name="Import").click()
    page.get_by_text("Which of these reads right?").wait_for()
    page.get_by_role("button", name="Cyrillic").click()
    page.get_by_text("Systems: 1 added").wait_for()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert "Склад" in steward.get("/flows/files/systems.csv").response.text


@pytest.mark.parametrize(
    ("name", "encoding", "title"),
    [
        ("Šiaulių žvėrys", "cp1257", "Baltic"),
        ("Αθήνα", "cp1253", "Greek"),
        ("株式会社ポンプ表", "cp932", "Japanese"),  # one of its bytes is that of `|`
        ("北京公司", "gbk", "Chinese, simplified"),
        ("서울", "cp949", "Korean"),
    ],
)
def test_the_preview_shows_the_cells_that_differ_and_no_others(console, name, encoding, title):
    content = f"id|name|iban\r1|{name}|DE89\r".encode(encoding)
    choices = offered(console.person(), gzip.compress(content))
    assert (choices[title], "UTF-16" in choices) == ([name], False)


def test_the_preview_finds_the_one_letter_that_tells_two_encodings_apart(console):
    choices = offered(console.person(), ("name\n" + "Müller\n" * 500 + "Doğan\n").encode("cp1254"))
    assert choices["Western European"] == ["Müller", "Doðan"]
    assert choices["Turkish"] == ["Müller", "Doğan"]


def test_utf16_without_its_mark_is_offered(console):
    choices = offered(console.person(), SUPPLIERS.encode("utf-16-le"))
    assert (choices["UTF-16"], "Turkish" in choices) == (["id;name;iban"], False)


def test_under_rules_with_a_sensitive_term_the_preview_has_only_letters(console):
    rules = {"sensitive": ["name"], "rules": []}
    feed = console.server.feed(console.app(), console.app(), rules)
    steward, content = console.person(), SUPPLIERS.encode("cp1254")
    for fields in (
        {"rules": f"feed:{feed}"},
        {"rules": f"set:{feed}"},
        {"text": "sensitive: [name]"},
    ):
        assert offered(steward, content, **fields)["Turkish"] == ["ü ğ ı ş"]


def test_a_file_is_checked_in_its_feeds_encoding(console):
    feed = console.server.feed(console.app(), console.app(), None, "--encoding", "windows-1254")
    files = {"file": ("in.csv", SUPPLIERS.encode("cp1254"))}
    reply = console.person().post("/check", {"rules": f"feed:{feed}"}, files=files)
    assert "Read as csv, windows-1254" in reply.text


def test_a_refusal_names_the_fields_for_quotes_and_escapes(console):
    steward, files = console.person(), {"file": ("in.csv", b'id,size\n1,"5 wide\n2,7\n')}
    refused = steward.post("/check", files=files)
    assert ("the field “Quote character” none" in refused.message, refused.status) == (True, 422)
    assert "2 of 2" in steward.post("/check", {"quote": "none"}, files=files).text
