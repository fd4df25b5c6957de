"""The pages of concept flows."""

import math

import httpx
import pytest
from playwright.sync_api import expect

from tests.services.fcd120.flows.networks import COLT, RETAIL
from tests.support.console import MARKUP, assert_usable


@pytest.fixture
def steward(console):
    console.server.command("flows", "import", COLT, *console.own)
    return console.person()


def drawn(page, selector):
    return page.evaluate(
        """(selector) => document.querySelector(".graph").graph.$(selector)
            .map((each) => each.data("name") ?? each.connectedNodes().map((end) => end.data("name")).join(">"))
            .sort()""",  # noqa: E501
        selector,
    )


def test_filtering_tracing_validating_and_accepting(console, browser, steward):
    sender, receiver = console.app(), console.app()
    sender.client.publish([{"a": "1"}], to=receiver.name)
    receiver.client.receive(30).ack()
    page = console.tab(browser, steward)
    page.goto("/console/flows")
    heading = page.locator("#answer:has(.zoom) h2")
    expect(heading).to_have_text("11 flows")
    assert drawn(page, "edge.undeclared") == [f"{sender.name}>{receiver.name}"]
    expect(page.get_by_role("row", name=sender.name).locator(".carries")).to_contain_text("Feed")

    page.get_by_role("checkbox", name="q", exact=True).check()
    expect(heading).to_have_text("2 flows")
    assert drawn(page, "edge") == ["X", "X>Y"]
    page.get_by_role("button", name="Clear").click()
    expect(heading).to_have_text("11 flows")

    place = page.evaluate(
        "document.querySelector('.graph').graph.$('[name=\"Z\"]').renderedPosition()"
    )
    page.locator(".canvas").click(position=place)
    expect(heading).to_have_text("1 flow around Z")
    page.get_by_label("Show").select_option("up")
    expect(heading).to_have_text("5 systems upstream of Z")
    assert (drawn(page, "node.traced"), drawn(page, "node.faded")) == (list("SUVWY"), ["X"])
    assert_usable(page)

    page.get_by_label("System", exact=True).fill("")
    page.get_by_label("Show").select_option("validation")
    expect(heading).to_have_text("7 systems checked: 1 failed")
    assert drawn(page, ".failed") == ["V", "V>Y"]
    expect(page.get_by_role("region", name="Findings")).to_contain_text("product p2")

    page.get_by_role("link", name="Discovery").click()
    row = page.get_by_role("row", name=sender.name)
    expect(row).to_contain_text("Undeclared")
    assert_usable(page)
    page.set_viewport_size({"width": 390, "height": 800})
    button = row.get_by_role("button", name="Accept")
    assert button.bounding_box()["x"] + button.bounding_box()["width"] < 390
    button.click()
    expect(row).to_contain_text("Confirmed")
    expect(page.get_by_text("it carries everything until you narrow it")).to_be_visible()


def test_long_names_leave_room_for_what_a_flow_carries(console, browser, steward):
    name = "postgres://a-very-long-host-name.eu-central-1.warehouse.example:5432/sales"
    steward.post("/flows/system", {"name": name, "type": "database"})
    steward.post("/flows/group", {"producer": name, "consumer": "Z", "treatment": "read"})
    page = console.tab(browser, steward)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto("/console/flows")
        assert page.locator("td.carries").first.bounding_box()["width"] >= 180
        table = page.get_by_role("region", name="Flows", exact=True)
        assert table.evaluate("(each) => each.scrollWidth - each.clientWidth") == 0


@pytest.mark.slow
def test_a_network_is_built_from_nothing_and_names_stay_text(console):
    steward = console.person()
    assert "No systems yet" in steward.get("/flows").text
    for name in (MARKUP, "S/4"):
        assert steward.post("/flows/system", {"name": name, "type": "report"}).status == 200
    again = steward.post("/flows/system", {"name": "S/4", "type": "model", "description": "kept"})
    assert (again.status, again.field("description").strip()) == (409, "kept")
    steward.post("/flows/taxonomies", {"name": "concept"})
    for name, parent in (("Party", ""), (MARKUP, "Party"), ("Price", "")):
        steward.post("/flows/element?taxonomy=concept", {"name": name, "parent": parent})
    tree = steward.get("/flows/taxonomies")
    assert tree.texts("//ul[@class='tree']/li/span") == ["Party", "Price"]
    assert tree.texts("//ul[@class='tree']/li/ul/li/span") == [MARKUP]

    group = {"producer": MARKUP, "treatment": "modify", "where": [f"concept={MARKUP}"]}
    refused = steward.post("/flows/group", group | {"consumer": "S4"})
    assert "the nearest is 'S/4'" in refused.message
    assert refused.html.xpath("//input[@checked]/@value") == group["where"]
    flow = steward.post("/flows/group", group | {"consumer": "S/4"})
    assert f"Modify concept {MARKUP}" in flow.text
    for view in ("network", "down", "validation"):
        reply = steward.get("/flows", view=view, system=MARKUP)
        assert (MARKUP in reply.text, reply.html.xpath("//main//img")) == (True, [])

    (address,) = flow.html.xpath("//a[.='Change']/@href")
    changed = group | {"consumer": "S/4", "where": ["concept=Price"]}
    changed["as_of"] = steward.get(address).field("as_of")
    assert "Modify concept Price" in steward.post(address, changed).text
    assert f"meanwhile {steward.name} changed the flow" in steward.post(address, changed).message
    removal = ("/flows/element?taxonomy=concept&name=Price", {"remove": "Price"})
    assert "used by 1 flow" in steward.post(*removal).message
    steward.post("/flows/flow/removal", {"producer": MARKUP, "consumer": "S/4"})
    assert steward.post(*removal).message == "The element Price is removed."
    steward.post("/flows/taxonomies", {"old_name": "concept", "new_name": "Concept"})
    assert "No taxonomies yet" in steward.post("/flows/taxonomies", {"remove": "Concept"}).text
    left = steward.post("/flows/system/removal", {"name": "S/4"})
    assert left.texts("//tbody/tr/th/a") == [MARKUP]


def test_the_table_claims_no_combination_that_a_flow_lacks(console):
    steward = console.person()
    elements = "".join(f"{taxonomy},{n},\n" for taxonomy in "tu" for n in range(5))
    rows = "".join(
        f"A,{to},read,{n},{n}\n" for to, most in (("B", 2), ("C", 4)) for n in range(most)
    )
    files = {
        "taxonomies": f"taxonomy,element,parent\n{elements}",
        "systems": "name,type\nA,model\nB,model\nC,model\n",
        "flows": f"producer,consumer,treatment,t,u\n{rows}",
    }
    steward.post("/flows/files", files={n: (f"{n}.csv", t.encode()) for n, t in files.items()})
    assert steward.get("/flows").texts("//td[@class='carries']/*") == [
        *("t 0 · u 0", "t 1 · u 1", "Read"),
        *("Some combinations of", "t 0, 1, 2, 3 · u 0, 1, 2, 3", "Read"),
    ]


def test_no_flow_is_drawn_behind_a_system(console, browser):
    steward = console.person()
    files = {  # a renamed column is ignored, so that no dictionary is needed
        path.stem: (path.name, path.read_bytes().replace(b"identifier", b"note"))
        for path in RETAIL.glob("*.csv")
    }
    steward.post("/flows/files", files=files)
    steward.post("/flows/system", {"name": "s3://labels", "type": "database"})
    for producer, consumer in (("crm", "erp"), ("warehouse", "s3://labels")):
        steward.post(
            "/flows/group", {"producer": producer, "consumer": consumer, "treatment": "read"}
        )
    page = console.tab(browser, steward)
    page.goto("/console/flows")
    expect(page.locator("#answer:has(.zoom) h2")).to_have_text("13 flows")
    middles, places = page.evaluate(
        """() => {
            const { graph } = document.querySelector(".graph");
            return [graph.$("edge.long").map((e) => e.midpoint()), graph.nodes().map((n) => n.position())];
        }"""  # noqa: E501
    )
    gaps = [math.hypot(m["x"] - p["x"], m["y"] - p["y"]) for m in middles for p in places]
    assert min(gaps) > 35


def test_systems_are_found_by_their_aliases_as_written(steward):
    fields = {"name": "Share", "type": "database", "aliases": "files\\sales"}
    assert steward.post("/flows/system", fields).status == 200
    for words, found in (("files\\sales", ["Share"]), ("[", [])):
        assert steward.get("/flows/systems", q=words).texts("//tbody/tr/th/a") == found


def test_files_and_reports(steward):
    flows = b"producer,consumer,treatment,product\nS,V,read,p2\n"
    refused = steward.post("/flows/files", files={"flows": ("my.csv", flows + b"S,T,read,q\n")})
    assert refused.message.startswith("my.csv, line 3: there is no system 'T'")
    report = steward.get("/flows", view="validation").html.xpath("//a[.='CSV']/@href")[0]
    assert "missing,V,c,b,p2" in steward.get(report).response.text
    assert "Flows: 1 added" in steward.post("/flows/files", files={"flows": ("f.csv", flows)}).text
    assert "none failed" in steward.get("/flows", view="validation").text
    assert "S,V,read,,,p2" in steward.get("/flows/files/flows.csv").response.text
    assert "the nearest is 'Z'" in steward.get("/flows", view="up", system="z").text


def test_a_viewer_sees_all_and_is_offered_no_change(console, steward):
    viewer, stranger = console.person("viewer"), console.other_organization().person()
    things = ["system?name=Y", "flow?producer=Y&consumer=Z", "element?taxonomy=concept&name=c"]
    for path in ("discovery", "systems", "taxonomies", "files", *things):
        reply = viewer.get(f"/flows/{path}")
        assert (reply.status, reply.html.xpath("//main//form[@method='post']")) == (200, []), path
    assert [stranger.get(f"/flows/{path}").status for path in things] == [404] * 3
    assert viewer.post("/flows/system/removal", {"name": "Y"}).status == 403


def test_a_group_is_removed_unless_it_is_the_flows_last(steward):
    ends = {"producer": "X", "consumer": "Y"}
    flow = steward.post("/flows/group", ends | {"treatment": "modify", "where": ["product=p1"]})

    def remove_first(page):
        (form, *_) = page.html.xpath("//form[contains(@action, '/group/removal')]")
        return steward.post(form.action, dict(form.form_values()))

    left = remove_first(flow)
    assert left.message == "The group is removed."
    (address,) = left.html.xpath("//a[.='Change']/@href")
    last = dict(httpx.URL(address).params)
    assert "the flow's last group" in steward.post("/flows/group/removal", last).message


def test_a_question_that_lacks_a_part_is_told_so(steward):
    assert "the system to trace from" in steward.get("/flows", view="up").text
    assert "of a trace or a validation" in steward.get("/flows/report", format="csv").message
    again = steward.post("/flows/taxonomies", {"name": "product"})
    assert (again.status, "'product' already" in again.message) == (409, True)
    assert steward.post("/flows/flow/removal", {"producer": "Z", "consumer": "S"}).status == 404
