"""Checking a file, and what can then be done with it."""

import io

import openpyxl
import pytest

from tests.support.console import MARKUP, assert_usable

RULES = {"key": ["id"], "rules": [{"term": "country", "source": "iso3166-1"}]}
SUPPLIERS = "id;country\n1;DE\n2;UK\n3;=1+1\n"


@pytest.fixture
def route(console):
    provider, receiver = console.app(), console.app()
    return console.server.feed(provider, receiver, RULES), receiver


def upload(steward, content, name="suppliers.csv", **fields):
    return steward.post("/check", fields, files={"file": (name, content.encode())})


def figures(reply):
    return reply.texts("//*[contains(@class, 'big')]")[:2]


def test_a_steward_accepts_suggested_rules_and_publishes(console, browser, route):
    feed, receiver = route
    rows = [f"S{number:03},{'DE' if number % 2 else 'FR'}" for number in range(199)]
    file = console.server.write(".csv", "\n".join(["id,country", *rows, "S-bad,DE"]))
    page = console.tab(browser, console.person())
    page.goto("/console/check")
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_role("button", name="Check", exact=True).click()
    page.get_by_text("199 of 200 records passed").wait_for()
    assert_usable(page)

    page.get_by_label("Name of the rule set").fill("suggested")
    page.keyboard.press("Enter")
    page.get_by_text("The rule set suggested is saved").wait_for()
    assert "pattern" in console.server.command("rules", "show", "suggested", *console.own)

    page.get_by_label("Feed", exact=True).select_option(feed)
    page.get_by_role("button", name="Publish the file").click()
    result = receiver.client.receive(30)
    assert (result.passed.height, result.quarantined.height) == (200, 0)
    assert page.url.endswith(f"/console/messages/{result.id}")


def test_the_workbook_holds_the_quarantined_records_as_text(console, route):
    steward = console.person()
    report = upload(steward, SUPPLIERS, rules=f"set:{route[0]}")
    assert figures(report) == ["1", "2"]
    reply = steward.get(f"{report.url.path}/files/quarantined.xlsx").response
    assert "suppliers-quarantined.xlsx" in reply.headers["content-disposition"]
    cells = openpyxl.load_workbook(io.BytesIO(reply.content)).active["B"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("UK", "s"), ("=1+1", "s")]


def test_publishing_twice_sends_one_message_and_names_the_steward(console, route):
    (feed, receiver), steward = route, console.person()
    address = upload(steward, SUPPLIERS, rules=f"feed:{feed}").url.path
    shown = {steward.post(f"{address}/message", {"feed": feed}).url.path for _ in range(2)}
    assert shown == {f"/console/messages/{receiver.client.receive(30).id}"}
    entries = console.server.listed("audit", "list", "--subject", feed, "--action", "feed.uploaded")
    assert {entry["actor"] for entry in entries} == {f"person:{steward.name}"}


def test_a_file_that_cannot_be_read_stays_for_another_try(console):
    steward = console.person()
    refused = upload(steward, "a,a\n1,2\n")
    assert (refused.status, "suppliers.csv" in refused.message) == (422, True)
    assert "name the columns with the field “Column names” if" in refused.message
    assert refused.html.xpath("//details[@open]//*[@name='columns']")
    (address,) = refused.html.xpath("//main//form/@action")
    assert figures(steward.post(address, {"columns": "left\r\nright"})) == ["2", "0"]


def test_wrong_rules_are_kept_and_their_line_is_named(console):
    steward = console.person()
    address = upload(steward, SUPPLIERS).url.path
    typed = "rules:\n  - {term: id, requierd: true}\n"
    refused = steward.post(address, {"text": typed})
    assert refused.field("text").lstrip("\n") == typed
    assert "line 2" in refused.message
    assert "'required'" in refused.message


def test_rules_name_no_file_of_the_server(console):
    secret = console.server.write(".csv", "code\nDE\n")
    steward = console.person()
    typed = f"rules: [{{term: country, source: '{secret}#code'}}]"
    assert steward.post(upload(steward, SUPPLIERS).url.path, {"text": typed}).status == 422


def test_names_and_values_stay_text(console, route):
    report = upload(
        console.person(),
        f"id;country\n1;{MARKUP.replace(';', '')}\n",
        "<b>.csv",
        rules=f"set:{route[0]}",
    )
    assert report.texts("//h1") == ["<b>.csv"]
    assert MARKUP.replace(";", "") in report.text
    assert report.html.xpath("//main//img") == []


def test_a_file_is_its_stewards_alone(console):
    address = upload(console.person(), SUPPLIERS).url.path
    assert console.person("admin").get(address).status == 404


def test_the_receivers_steward_cannot_publish_in_the_providers_name(console):
    other = console.other_organization()
    feed = console.server.feed(other.app(), console.app())
    steward = console.person()
    address = upload(steward, SUPPLIERS).url.path
    assert steward.post(f"{address}/message", {"feed": feed}).status == 403


def test_accepted_rules_keep_their_text_and_give_the_report(console):
    steward = console.person()
    report = upload(steward, SUPPLIERS, "Lieferanten für 2027.csv")
    assert report.field("name") == "lieferanten-fur-2027"
    assert "\nname:" not in report.field("text")
    typed = "# Only these\nrules:\n  - term: country\n    values: [DE]  # for now\n"
    accepted = steward.post(f"{report.url.path}/rules", {"name": "mine", "text": typed})
    assert (figures(accepted), accepted.field("rules")) == (["1", "2"], "set:mine")
    assert steward.get("/rules/mine/edit").field("text").lstrip("\n") == typed


def test_a_steward_finds_the_way_back_to_a_checked_file(console):
    steward = console.person()
    addresses = [upload(steward, SUPPLIERS).url.path for _ in range(2)]
    assert steward.get("/check").html.xpath("//tbody//a/@href") == addresses[::-1]
    assert console.person().get("/check").html.xpath("//tbody") == []


def test_each_sheet_of_a_workbook_can_be_published(console, route):
    (feed, receiver), steward = route, console.person()
    book, content = openpyxl.Workbook(), io.BytesIO()
    for sheet, key in ((book.active, "a"), (book.create_sheet("more"), "b")):
        sheet.append(["id", "country"])
        sheet.append([key, "DE"])
    book.save(content)
    report = steward.post("/check", files={"file": ("two.xlsx", content.getvalue())})
    assert "and not 'more'; the field “Sheet” overrides." in report.text
    for sheet, key in (("", "a"), ("more", "b")):
        steward.post(report.url.path, {"rules": f"feed:{feed}", "sheet": sheet})
        assert steward.post(f"{report.url.path}/message", {"feed": feed}).status == 200
        result = receiver.client.receive(30)
        result.ack()
        assert result.passed["id"].to_list() == [key]
