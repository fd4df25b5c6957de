"""Checking a file, and what can then be done with it."""

import io

import openpyxl
import pytest

from tests.support.bmecat import catalogue, product
from tests.support.console import MARKUP, assert_usable
from tests.support.server import unique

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


@pytest.mark.slow
def test_as_on_the_feed_gives_the_feeds_verdict_and_stores_nothing(console):
    rules = {
        "key": ["id"],
        "dataset": {"max_quarantined": "100%"},
        "rules": [
            {"term": "vat", "unique": "keep_first", "scope": "feed"},
            {"term": "country", "source": "iso3166-1"},
            {"term": "name", "required": True, "when": "id = 'fixed'"},
        ],
    }
    rows = "id,vat,country\nfixed,2,DE\nwaived,3,UK\ndropped,4,UK\n"
    provider, receiver, steward = console.app(), console.app(), console.person()
    feed, server = console.server.feed(provider, receiver, rules), console.server
    provider.client.publish(server.write(".csv", f"{rows}first,1,DE\n"), to=receiver.name)
    receiver.client.receive(30).ack()
    for decision in (
        ("fix", "fixed", "--set", "name=Ibis"),
        ("waive", "waived", "--until", "1d"),
        ("discard", "dropped"),
    ):
        server.command("case", *decision, "--feed", feed, "--reason", "agreed")
    for _ in range(2):
        receiver.client.receive(30).ack()
    server.command("lineage", "export", *console.own)  # so lineage has caught up too

    before = server.stored()
    report = upload(steward, f"{rows}copy,1,DE\nnew,5,DE\n", rules=f"feed:{feed}")
    book = steward.get(f"{report.url.path}/files/passed.xlsx").response.content
    assert server.stored() == before
    passed = [cell.value for cell in openpyxl.load_workbook(io.BytesIO(book)).active["A"][1:]]
    assert (figures(report), passed) == (["3", "2"], ["fixed", "waived", "new"])
    assert "vat.unique" in report.text
    steward.post(f"{report.url.path}/message", {"feed": feed})
    assert receiver.client.receive(30).passed["id"].to_list() == passed


@pytest.mark.slow
def test_as_on_a_feed_of_snapshots(console):
    rules = {"key": ["id"], "rules": [{"term": "vat", "unique": True, "scope": "feed"}]}
    provider, receiver, steward = console.app(), console.app(), console.person()
    on_feed = {"rules": f"feed:{console.server.feed(provider, receiver, rules, '--snapshot')}"}
    provider.client.publish([{"id": n, "vat": n} for n in range(10)], to=receiver.name)
    receiver.client.receive(30).ack()
    report = upload(steward, "id,vat\nnew,0\n", **on_feed)
    assert figures(report) == ["1", "0"]
    assert "lacks 10 of the feed's 10 records; the limit is 20%" in report.text
    delta = upload(steward, "id,vat,dq_delete\nnew,0,\nnewer,1,\n1,,true\n", **on_feed)
    assert (figures(delta), "lacks" in delta.text) == (["1", "1"], False)
    assert "needs its key" in upload(steward, "other,vat\n1,1\n", **on_feed).message


@pytest.mark.slow
def test_as_on_the_feed_completes_a_partial_update(console):
    text = "PRODUCT_DETAILS/DESCRIPTION_SHORT"
    rules = {"key": ["SUPPLIER_PID"], "rules": [{"term": text, "required": True}]}
    provider, receiver, steward = console.app(), console.app(), console.person()
    feed = console.server.feed(provider, receiver, rules, "--snapshot")
    whole = catalogue("T_NEW_CATALOG", *(product(f"P{n}", "new", "Bolt", "1.00") for n in "12"))
    provider.client.publish(console.server.write(".xml", whole), to=receiver.name)
    receiver.client.receive(30).ack()
    prices = (product(name, "update", price="2.50") for name in ("P2", "P9"))
    update = catalogue("T_UPDATE_PRICES", *prices)
    report = upload(steward, update, "prices.xml", rules=f"feed:{feed}")
    assert (figures(report), "lacks" in report.text) == (["1", "0"], False)
    assert "no such product: 1 update" in report.text
    book = steward.get(f"{report.url.path}/files/passed.xlsx").response.content
    _, row = openpyxl.load_workbook(io.BytesIO(book)).active.values
    assert row[:3] == ("P2", "Bolt", "2.50")
    steward.post(f"{report.url.path}/message", {"feed": feed})
    assert receiver.client.receive(30).passed.row(0)[:3] == row[:3]


@pytest.mark.slow
def test_as_on_a_feed_that_translates_speaks_the_providers_terms(console):
    ours, theirs = unique("ours"), unique("theirs")
    for vocabulary, term in ((ours, "land"), (theirs, "country")):
        concept = ("--identifier", f"{ours}#1")
        console.server.command("dictionary", "add", vocabulary, term, *concept, *console.own)
    ends = console.app("--vocabulary", ours), console.app("--vocabulary", theirs)
    feed = console.server.feed(*ends, {"vocabulary": theirs, "rules": RULES["rules"]})
    steward, content = console.person(), "land\nDE\nUK\n"
    report = upload(steward, content, rules=f"feed:{feed}")
    book = steward.get(f"{report.url.path}/files/passed.xlsx").response.content
    heading = openpyxl.load_workbook(io.BytesIO(book)).active["A1"].value
    assert (figures(report), heading) == (["1", "1"], "land")
    dirty = upload(steward, "land,dq_delete\nGermany,\nFR,\n", rules=f"feed:{feed}")
    cleaned = steward.get(f"{dirty.url.path}/cleaned/sure/file").response.text
    assert cleaned == "land,dq_delete\nDE,\nFR,\n"
    assert ours in upload(steward, content, rules=f"feed:{feed}", vocabulary=theirs).message


def test_the_workbook_holds_the_quarantined_records_as_text(console, route):
    steward = console.person()
    report = upload(steward, SUPPLIERS, rules=f"set:{route[0]}")
    assert figures(report) == ["1", "2"]
    reply = steward.get(f"{report.url.path}/files/quarantined.xlsx").response
    assert "suppliers-quarantined.xlsx" in reply.headers["content-disposition"]
    cells = openpyxl.load_workbook(io.BytesIO(reply.content)).active["B"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("UK", "s"), ("=1+1", "s")]


@pytest.mark.slow
def test_a_form_sent_twice_is_one_message_and_publishing_again_is_another(console, route):
    (feed, receiver), steward = route, console.person()
    address = upload(steward, SUPPLIERS, rules=f"feed:{feed}").url.path
    for _ in range(2):
        form = {"feed": feed, "published": steward.get(address).field("published")}
        first, second = (steward.post(f"{address}/message", form) for _ in range(2))
        assert "has accepted 3 records" in first.message
        assert "nothing was sent now" in second.message
        result = receiver.client.receive(30)
        result.ack()
        assert {first.url.path, second.url.path} == {f"/console/messages/{result.id}"}
    entries = console.server.listed("audit", "list", "--subject", feed, "--action", "feed.uploaded")
    assert [entry["actor"] for entry in entries] == [f"person:{steward.name}"] * 2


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


@pytest.mark.slow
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
    assert {upload(steward, "a,a\n1,2\n").status for _ in range(5)} == {422}
    assert steward.get("/check").html.xpath("//tbody//a/@href") == addresses[::-1]
    assert console.person().get("/check").html.xpath("//tbody") == []


@pytest.mark.slow
def test_each_sheet_of_a_workbook_can_be_published(console, route):
    (feed, receiver), steward = route, console.person()
    book, content = openpyxl.Workbook(), io.BytesIO()
    for sheet, key in ((book.active, "a"), (book.create_sheet("more"), "b")):
        sheet.append(["id", "country", f"only_{key}"])
        sheet.append([key, "DE", "x"])
    book.save(content)
    files = {"file": ("two.xlsx", content.getvalue())}
    report = steward.post("/check", {"sheet": "1"}, files=files)
    suggested = report.field("text")
    other = steward.post(report.url.path, {"text": suggested, "sheet": "more"}).field("text")
    assert ("only_a" in suggested, "only_a" in other, "only_b" in other) == (True, False, True)
    edited = {"text": f"{other}# mine\n", "sheet": "1"}
    assert "# mine" in steward.post(report.url.path, edited).field("text")
    assert steward.post(report.url.path, edited | {"suggest": ""}).field("text") == suggested
    for sheet, key in (("1", "a"), ("more", "b")):
        steward.post(report.url.path, {"rules": f"feed:{feed}", "sheet": sheet})
        assert steward.post(f"{report.url.path}/message", {"feed": feed}).status == 200
        result = receiver.client.receive(30)
        result.ack()
        assert result.passed["id"].to_list() == [key]


def test_no_other_sheet_is_published_than_the_report_shows(console, route):
    (feed, _), steward = route, console.person()
    console.server.command("feed", "set", feed, "--sheet", "more")
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "country"])
    book.active.append(["S1", "DE"])
    book.create_sheet("more").append(["id"])
    book.save(content)
    report = steward.post("/check", files={"file": ("two.xlsx", content.getvalue())})
    refused = steward.post(f"{report.url.path}/message", {"feed": feed})
    assert (refused.status, "unlike this report" in refused.text) == (409, True)
