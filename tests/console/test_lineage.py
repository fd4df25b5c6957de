"""The graph and its list, runs, stitching, concepts and impact."""

import json
import uuid

import pytest
from playwright.sync_api import expect

from fcd_120.lineage.names import column_id, node_id
from tests.support.console import MARKUP, assert_usable
from tests.support.server import unique

FAILED_CHECK = {"assertions": [{"assertion": "not_null", "column": "id", "success": False}]}


def named(name, **facets):
    return {"namespace": "shop", "name": name, "facets": facets}


def run_of(job, inputs, outputs, day=10, kind="COMPLETE", **run_facets):
    def datasets(given):
        return [named(each) if isinstance(each, str) else each for each in given]

    return {
        "eventType": kind,
        "eventTime": f"2024-03-{day:02}T12:00:00Z",
        "run": {"runId": str(uuid.uuid4()), "facets": run_facets},
        "job": named(job),
        "inputs": datasets(inputs),
        "outputs": datasets(outputs),
    }


class Lineage:
    def __init__(self, console):
        self.console, self.server = console, console.server

    def load(self, *events):
        file = self.server.write(".json", json.dumps(events))
        self.server.command("lineage", "import", file, *self.console.own)

    def views(self, script):
        options = ("--namespace", "shop", "--dialect", "sqlite", *self.console.own)
        self.server.command("lineage", "sql", self.server.write(".sql", script), *options)

    def id(self, name, column=None, kind="dataset"):
        own = node_id(self.console.organization, kind, "shop", name)
        return column_id(own, column) if column else own

    def path(self, *arguments, **options):
        return f"/console/lineage/nodes/{self.id(*arguments, **options)}"


@pytest.fixture
def lineage(console):
    return Lineage(console)


def chain(length):
    return [run_of(f"job{n}", [f"set{n}"], [f"set{n + 1}"]) for n in range(length)]


def listed(reply):
    return reply.texts("//tbody/tr/th/a")


def link(reply, label):
    return reply.html.xpath("//a[contains(@aria-label, $label)]/@href", label=label)[0]


def drawn(page):
    return page.evaluate("drawing.graph.nodes('[kind!=\"fold\"]').map(node => node.data('name'))")


def click_node(page, node):
    place = page.evaluate("id => drawing.graph.$id(id).renderedPosition()", node)
    page.locator("#drawing .canvas").click(position=place)


def test_the_graph_grows_by_mouse_and_by_keyboard(console, lineage, browser):
    events = chain(5)
    events[3] = run_of("job3", ["set3"], ["set4"], kind="FAIL", errorMessage={"message": MARKUP})
    lineage.load(*events)
    page = console.tab(browser, console.person("viewer"))
    page.goto("/console/lineage")
    page.get_by_label("Name or namespace").fill("set5")
    page.get_by_role("link", name="set5").click()
    rows = page.locator("tbody th a")
    expect(rows).to_have_text(["set3", "job3", "set4", "job4", "set5"])
    page.wait_for_function("() => window.drawing.graph?.nodes().length")
    assert drawn(page) == rows.all_inner_texts()
    assert page.evaluate("drawing.graph.$('[name=\"job3\"]').data('label')") == "✕ job3"

    click_node(page, f"{lineage.id('set3')}-up")
    expect(rows.first).to_have_text("job2")
    page.get_by_role("link", name="1 more upstream of job2").press("Enter")
    expect(rows.first).to_have_text("set2")
    expect(page.get_by_role("link", name="Fold upstream of job2")).to_be_focused()
    assert drawn(page) == rows.all_inner_texts()
    page.reload()
    expect(rows).to_have_count(7)
    assert_usable(page)

    click_node(page, lineage.id("job3", kind="job"))
    expect(page.locator("#chosen")).to_contain_text("job3 Failed")
    page.get_by_role("link", name="Run details").click()
    expect(page.locator(".note.bad")).to_have_text(MARKUP)
    assert_usable(page)


def test_the_edge_that_closes_a_cycle_goes_round_and_shows_its_arrow(console, lineage, browser):
    lineage.load(run_of("there", ["a"], ["b"]), run_of("back", ["b"], ["a"]))
    page = console.tab(browser, console.person("viewer"))
    page.goto(lineage.path("a"))
    page.wait_for_function("() => window.drawing.graph?.nodes().length")
    leftwards = page.evaluate("""drawing.graph.edges()
        .filter(edge => edge.source().position("x") > edge.target().position("x"))
        .map(edge => [
            edge.style("curve-style"), edge.targetEndpoint().x > edge.target().position("x"),
        ])""")
    assert leftwards == [["unbundled-bezier", True]]


def test_the_column_view_on_a_small_dark_screen(console, lineage, browser):
    lineage.views("""CREATE TABLE sale (net, day); CREATE VIEW recent AS SELECT net FROM sale
        WHERE day > 5; CREATE VIEW total AS SELECT SUM(net) AS turnover FROM recent""")
    page = console.tab(browser, console.person(), width=390, scheme="dark")
    page.goto(f"{lineage.path('total')}/columns")
    expect(page.locator("tbody code")).to_have_text("SUM(net)")
    page.get_by_role("link", name="turnover").click()
    rows = page.locator("tbody th a")
    expect(rows).to_have_text(["sale.net", "recent.net", "total.turnover"])
    page.get_by_label("Also columns that only join").check()
    page.get_by_role("button", name="Show").click()
    expect(rows).to_have_text(["sale.day", "sale.net", "recent.net", "total.turnover"])
    page.wait_for_function("() => window.drawing.graph?.nodes().length")
    assert sorted(drawn(page)) == ["day", "net", "net", "recent", "sale", "total", "turnover"]
    assert_usable(page)


def test_a_wide_fan_is_folded_with_trouble_first_and_the_picture_has_a_limit(console, lineage):
    failing = named("zz", dataQualityAssertions=FAILED_CHECK)
    lineage.load(run_of("merge", [failing, *(f"in{n:03}" for n in range(199))], ["out"]))
    viewer = console.person("viewer")
    reply = viewer.get(lineage.path("out"))
    assert listed(reply) == ["zz", "in000", "in001", "in002", "in003", "in004", "merge", "out"]
    assert len(listed(viewer.get(link(reply, "194 more upstream of merge")))) == 28
    assert listed(viewer.get(link(reply, "Fold upstream of merge"))) == ["merge", "out"]
    full = viewer.get(lineage.path("out"), open=f"{lineage.id('merge', kind='job')}.up.999")
    assert (len(listed(full)), "The picture is full" in full.text) == (150, True)
    everything = viewer.get(f"{lineage.path('out')}/all/upstream")
    assert len(listed(everything)) == 50
    assert everything.html.xpath("//a[@rel='next']")
    assert "Not met: not_null on id" in viewer.get(lineage.path("zz")).text


def test_the_graph_of_an_earlier_day_and_a_cycle(console, lineage):
    lineage.load(run_of("load", ["old"], ["out"], day=1), run_of("load", [MARKUP, "out"], ["out"]))
    viewer = console.person("viewer")
    assert listed(viewer.get(lineage.path("out"), at="2024-03-05")) == ["old", "load", "out"]
    assert listed(viewer.get(lineage.path("out"))) == [MARKUP, "load", "out"]
    assert len(listed(viewer.get(f"{lineage.path('load', kind='job')}/runs", at="2024-03-05"))) == 1
    assert "soon" in viewer.get(lineage.path("out"), at="soon").message


@pytest.mark.slow
def test_a_steward_accepts_a_suggestion_stitches_jobs_and_takes_it_back(console, lineage):
    lineage.load(run_of("a", ["raw"], ["db.orders"]), run_of("b", ["orders"], ["report"]))
    steward, viewer = console.person(), console.person("viewer")
    suggested = steward.get("/lineage/stitching")
    assert not viewer.get("/lineage/stitching").html.xpath("//main//form")
    fields = dict(suggested.html.xpath("//main//form")[0].fields)
    assert viewer.post("/lineage/stitching", {**fields, "form_token": viewer.token}).status == 403
    told = steward.post("/lineage/stitching", fields).message
    assert told == "You have declared that db.orders is the same as orders."
    assert "raw" in listed(viewer.get(f"{lineage.path('report')}/all/upstream"))

    jobs = steward.get("/lineage/stitching/new", node=lineage.id("a", kind="job"))
    graph = steward.post("/lineage/stitching", dict(jobs.html.xpath("//td//form")[1].fields))
    assert "a (triggers)" in graph.text
    for form in steward.get("/lineage/stitching/declared").html.xpath("//main//form"):
        last = steward.post(form.action)
    assert "Nothing is declared yet" in last.text
    assert (
        "itself"
        in steward.post("/lineage/stitching", fields | {"target": fields["source"]}).message
    )


@pytest.mark.slow
def test_a_concept_leads_down_to_the_columns_that_carry_it(console, lineage):
    concept, vocabulary = unique("concept"), unique("erp")
    row = f"{concept},{vocabulary},VAT,{console.organization}"
    terms = f"identifier,vocabulary,term,organization\n{row}"
    console.server.command("dictionary", "import", console.server.write(".csv", terms))
    lineage.views("CREATE VIEW v AS SELECT vat AS tax_id, length(vat) AS size FROM supplier")
    steward, path = console.person(), f"{lineage.path('supplier', 'vat')}/concept"
    offered = steward.get(path).html.xpath("//td//form")[0]
    assert steward.post(path, dict(offered.fields)).message == f"The column now carries {concept}."
    found = steward.get("/lineage/concepts", q="vat").html.xpath("//tbody//a/@href")[0]
    assert steward.get(found).texts("//tbody/tr") == [
        "vat suppliershop A steward says so",
        "tax_id vshop It has the values of supplier.vat",
    ]
    stale = steward.post(path, {"as_of": offered.fields["as_of"]})
    assert f"meanwhile {steward.name} added the column concept" in stale.message
    assert steward.post(path).message == "The concept is taken back."
    assert "No column is known" in steward.get(found).text


def test_a_runs_page_counts_its_checks_as_the_graph_does(console, lineage):
    told = [
        {"assertion": "open"},
        {"assertion": "soft", "success": False, "severity": "Warns"},
        {"assertion": "hard", "success": False},
    ]
    end = run_of("load", [named("raw", dataQualityAssertions={"assertions": told})], ["out"])
    start = end | {"eventType": "START", "eventTime": "2024-03-10T11:59:59.99995Z"}
    lineage.load(start, end)
    viewer = console.person("viewer")
    page = viewer.get(f"/lineage/runs/{end['run']['runId']}")
    assert page.texts("//*[@aria-label='Checks']//tbody/tr") == [
        "soft raw Warned",
        "hard raw Failed",
    ]
    assert page.texts("//dt[.='Took']/following-sibling::dd[1]") == ["0 s"]
    assert "0 passed, 1 warned, 1 failed" in viewer.get(lineage.path("raw")).text


def test_impact_names_who_received_a_message(console):
    sender, receiver = console.app(), console.app()
    message = sender.client.publish([{"id": 1}, {"id": 2}], to=receiver.name)
    sender.client.result(message)
    viewer = console.person("viewer")
    reply = viewer.get("/lineage/impact", message=message)
    assert reply.texts("//tbody/tr/th/text()/..")[0].startswith(receiver.name)
    assert reply.texts("(//tbody)[1]/tr/td")[1:3] == ["1", "2"]
    refused = viewer.get("/lineage/impact", rules="r", version="one")
    assert ("version" in refused.message, refused.field("rules")) == (True, "r")


def test_another_organization_sees_nothing(console, lineage):
    event = run_of("secret", ["hidden"], ["out"])
    lineage.load(event)
    spy, node = console.other_organization().person(), lineage.path("out")
    pages = [node + tail for tail in ("", "/columns", "/runs", "/concept", "/all/upstream")]
    pages += [
        f"/lineage/runs/{event['run']['runId']}",
        f"/lineage/stitching/new?node={lineage.id('out')}",
    ]
    assert {spy.get(each).status for each in pages} == {404}
    assert "No lineage yet" in spy.get("/lineage").text
    Lineage(theirs := console.other_organization()).load(*chain(1))
    own = Lineage(theirs).path("set1")
    peeking = theirs.person().get(own, open=f"{lineage.id('out')}.up.6", chosen=lineage.id("out"))
    assert listed(peeking) == ["set0", "job0", "set1"]
