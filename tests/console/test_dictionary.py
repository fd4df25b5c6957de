"""The dictionary's pages."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support.console import MARKUP, assert_usable
from tests.support.dictionaries import SUPPLIERS
from tests.support.server import unique


class Words:
    """A steward with `SUPPLIERS`, under names that no other test has."""

    def __init__(self, console):
        self.steward, self.own = console.person(), unique("S")
        self.erp, self.crm = unique("erp"), unique("crm")
        text = SUPPLIERS.replace("S#", f"{self.own}#").replace(",erp,", f",{self.erp},")
        self.file = text.replace(",crm,", f",{self.crm},")

    def upload(self, text, seen=""):
        files = {"file": ("terms.csv", text)}
        return self.steward.post("/dictionary/import", {"seen": seen}, files=files)

    def imported(self):
        assert "is imported" in self.upload(self.file, mark(self.upload(self.file))).message
        return self

    def concept(self, name):
        return at("concept", identifier=f"{self.own}#{name}")

    def export(self):
        return self.steward.get("/dictionary/export").response.text


@pytest.fixture
def words(console):
    return Words(console).imported()


def at(path, **query):
    return f"/console/dictionary/{path}?{urlencode(query)}"


def mark(reply):
    return reply.html.xpath("//button[@name='seen']/@value")[0]


def test_a_steward_imports_terms_and_works_through_the_queue(console, browser):
    words = Words(console)
    page = console.tab(browser, words.steward)
    page.goto("/console/dictionary")
    page.get_by_role("link", name="Import a file").click()
    file = {"name": "terms.csv", "mimeType": "text/csv", "buffer": words.file.encode()}
    page.wait_for_url("**/import")
    page.get_by_label("File", exact=True).set_input_files(file)
    expect(page.locator("#preview h2")).to_contain_text("6 concepts added, 12 terms added")
    assert words.erp not in words.export()
    page.get_by_role("button", name="Import").click()
    page.wait_for_url("**/dictionary")
    page.get_by_label("Search").fill("firmenn")
    expect(page.get_by_role("rowheader")).to_have_text(["Firmenname"])

    erp, crm = (console.app("--vocabulary", name) for name in (words.erp, words.crm))
    record = dict.fromkeys(["Nummern", "Betrieb", "Ort", "Fax", "Telex", "tmp"], "1")
    erp.client.publish([record], crm.name)
    page.get_by_role("link", name="Unknown terms").click()
    assert_usable(page)
    page.get_by_role("button", name="Map to Nummer").click()
    page.get_by_role("link", name="Choose a concept for Betrieb").click()
    page.wait_for_url(lambda address: "/choose" in address)
    page.get_by_label("Search").fill("nom")
    page.get_by_role("button", name="Choose nom").click()
    page.get_by_role("link", name="New concept for Ort").click()
    page.get_by_role("button", name="Add the concept").click()
    page.get_by_label(f"What {words.crm} calls Fax").fill("telefax")
    page.get_by_role("button", name="Add this term").click()
    page.get_by_role("button", name="Restore the term Telex").click()
    page.get_by_role("button", name="Dismiss tmp").click()
    expect(page.get_by_text("No term is waiting")).to_be_visible()

    page.get_by_role("link", name="Side by side").click()
    page.wait_for_url("**/compare")
    page.get_by_label("Show").select_option("gaps")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Add a term for Ort").click()
    page.get_by_label("Term", exact=True).fill("city")
    page.get_by_role("button", name="Add the term").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_usable(page)

    crm.client.receive(10).ack()
    erp.client.publish([record], crm.name)
    received = crm.client.receive(10).passed.columns[:6]
    assert received == ["id", "name", "city", "telefax", "Telex", "tmp"]


def test_an_import_lists_its_faults_and_takes_only_what_was_previewed(words):
    before, head = words.export(), "identifier,vocabulary,term,definition\n"
    bad = words.upload(f"{head}X,{words.erp},Firma,\n,{words.erp},fine,\n,{words.erp},,x\n")
    assert bad.texts("//tbody/tr") == [
        f"2In '{words.erp}', 'Firma' already means {words.own}#NAME.",
        "4The term is empty.",
    ]
    preview = words.upload(f"{head},{words.erp},Firma,A name\n,{words.erp},Land,\n")
    assert preview.texts("//tbody//td[last()]") == ["other definition"]
    assert words.upload(f"{head},{words.erp},other,\n", mark(preview)).status == 409
    assert words.export() == before


@pytest.mark.slow
def test_terms_and_values_are_changed_and_their_text_stays_text(words):
    steward, country = words.steward, f"{words.own}#COUNTRY"
    term = {"vocabulary": words.crm, "term": MARKUP, "definition": MARKUP, "preferred": "on"}
    refused = steward.post(at("term/new", identifier=country), term | {"language": "?"})
    assert (refused.status, refused.field("term"), refused.field("preferred")) == (
        422,
        MARKUP,
        "on",
    )
    steward.post(at("term/new", identifier=country), term)
    value = {"vocabulary": words.crm, "value": MARKUP, "shared_value": "DE"}
    concept = steward.post(words.concept("COUNTRY"), value)
    assert concept.texts("//h1") == [MARKUP]
    assert concept.html.xpath("//a[contains(., 'Lineage')]/@href")[-1].endswith("%23COUNTRY")
    for path in (at("compare"), at("vocabulary", name=words.crm), "/dictionary?q=<IMG"):
        reply = steward.get(path)
        assert (MARKUP in reply.text, reply.html.xpath("//main//img")) == (True, [])

    removal = concept.html.xpath("//form[contains(@action, 'unmapping')]/@action")[0]
    assert steward.post(removal).texts("//*[@aria-label='Mapped values']//tbody//th") == [
        "Deutschland",
        "Frankreich",
    ]
    steward.post(at("term/retirement", vocabulary=words.crm, term=MARKUP))
    assert steward.get(words.concept("COUNTRY")).texts("//h1") == ["country"]
    steward.post(at("concept/retirement", identifier=country))
    choice = at("choose", vocabulary=words.erp, term="Staat")
    assert "is retired" in steward.post(choice, {"identifier": country}).message
    steward.post(at("concept/restoration", identifier=country))
    assert "now means “country”" in steward.post(choice, {"identifier": country}).message


@pytest.mark.slow
def test_no_steward_goes_over_a_change_that_he_has_not_seen(console, words):
    steward, edit = words.steward, at("term", vocabulary=words.erp, term="Firma", language="de")
    form = {"as_of": steward.get(edit).field("as_of"), "term": "Firma", "preferred": "on"}
    steward.post(edit, form | {"definition": "Hers"})
    second = steward.post(edit, form | {"definition": "His"})
    assert (second.status, second.field("definition").strip()) == (409, "His")
    assert "to 'Hers'" in second.message
    renamed = form | {"as_of": second.field("as_of"), "term": "Betrieb", "definition": "His"}
    rows = steward.post(edit, renamed).texts("//tbody/tr")
    assert [row.split()[0] for row in rows if f"{words.erp} de Preferred" in row] == ["BetriebHis"]

    choice = at("choose", vocabulary=words.erp, term="Fax")
    fax, vat, number = (f"{words.own}#{name}" for name in ("FAX", "VAT", "ID"))
    assert steward.post(choice, {"identifier": vat, "meant": fax}).status == 200
    for stale in (fax, ""):
        assert steward.post(choice, form | {"identifier": number, "meant": stale}).status == 409
    value = {"vocabulary": words.erp, "value": "Deutschland", "shared_value": "D"}
    assert steward.post(words.concept("COUNTRY"), value).status == 409
    assert steward.post(words.concept("COUNTRY"), value | {"seen": "DE"}).status == 200
    steward.post(
        at("choose", vocabulary=words.erp, term="Telex"),
        {"identifier": fax, "meant": f"{words.own}#TELEX"},
    )
    assert f"{fax},{words.erp},Telex,de,,{console.organization},active" in words.export()
    assert f"{vat},{words.erp},Fax," in words.export()


def test_a_vocabulary_is_retired_only_when_nothing_uses_it(console, words):
    steward, name = words.steward, unique("new")
    steward.post(at("vocabularies"), {"name": name, "language": "pt-BR"})
    assert steward.post(at("vocabularies"), {"name": name, "language": "en"}).status == 409
    saved = steward.post(at("vocabulary", name=name), {"language": "fr", "strict": "on"})
    assert "language fr · strict" in saved.text

    application = console.app("--vocabulary", words.erp)
    assert application.name in steward.post(at("vocabulary/retirement", name=words.erp)).message
    steward.post(at("vocabulary/retirement", name=words.crm))
    assert "No term holds" in steward.get("/dictionary", q="nom").text
    console.server.command(
        "app", "add", unique("a"), *console.own, "--vocabulary", words.crm, status=2
    )
    steward.post(at("vocabulary/restoration", name=words.crm))
    assert steward.get("/dictionary", q="nom").texts("//tbody/tr/th") == ["nom"]


@pytest.mark.slow
def test_a_viewer_changes_nothing_and_another_organization_sees_nothing(console, words):
    viewer, stranger = console.person("viewer"), console.other_organization().person()
    country, before = f"{words.own}#COUNTRY", words.export()
    it = {"vocabulary": words.erp, "term": "Land", "identifier": country, "name": words.erp}
    it |= {"language": "de", "value": "Deutschland", "shared_value": "X", "meant": country}
    for path in ("concept", "vocabulary", "vocabularies", "compare", "unknown", "export"):
        reply = viewer.get(at(path, **it))
        assert (reply.status, reply.html.xpath("//main//form[@method='post']")) == (200, [])
    for path in ("concept", "vocabulary", "term", "term/new", "choose", "export"):
        assert stranger.get(at(path, **it)).status == 404
    assert stranger.get(at("compare", left=words.erp, right=words.crm)).status == 404
    for path in ("/dictionary?q=land", at("vocabularies"), at("export")):
        assert words.erp not in stranger.get(path).response.text

    changes = ["concept", "concept/unmapping", "term", "term/new", "choose", "vocabulary"]
    changes += ["unknown/dismissal"]
    for thing in ("concept", "term", "vocabulary"):
        changes += [f"{thing}/retirement", f"{thing}/restoration"]
    for path in changes:
        assert viewer.post(at(path, **it), it).status == 403, path
        assert stranger.post(at(path, **it), it).status == 404, path
    assert words.export() == before
