"""The quarantine page, over plain HTTP."""

import io

import openpyxl
import pytest

from tests.support.console import MARKUP
from tests.support.quarantine import (
    IBAN,
    RULES,
    WRONG_IBAN,
    Quarantine,
    cases_form,
    cell_of,
    handles_of,
    outcome_of,
    supplier,
)

RECORDS = [
    supplier("S1", country="Germany"),
    supplier("S2", country="Germany", name=None),
    supplier("S3", iban=WRONG_IBAN),
    supplier("S4", country="Atlantis"),
    supplier("S5"),
]


def keys_on(reply):
    return reply.texts("//*[@class='who']//b")


@pytest.mark.slow
def test_fixes_release_what_passes_and_tell_why_the_rest_does_not(console):
    held, steward = Quarantine(console, RECORDS), console.person()
    assert keys_on(steward.get(held.address(check="country.source"))) == ["S1", "S2", "S4"]
    assert keys_on(steward.get(held.address(check="country.source", term="name"))) == ["S2"]
    assert "No open case matches" in steward.get(held.address(term="city")).text

    page = steward.get(held.address())
    assert page.texts("//*[@name='take']") == ["Take DE", "Take DE"]
    typed = {cell_of(page, "country", "S2"): "FR"}
    typed["take"] = page.html.xpath("//*[@name='take']/@value")[0]
    after = steward.post(held.address(), cases_form(page) | typed)
    assert f"1 record released to {held.receiver.name}" in outcome_of(after)
    assert "still fails. What you changed is kept. Undo… S2: name is" in outcome_of(after)
    assert f"country changed by {steward.name}" in after.text
    assert held.released()["S1"]["country"] == "DE"
    assert "Fixed" in steward.get(held.address(state="closed")).text

    # A second steward still has the first page.
    late = steward.post(held.address(), cases_form(page) | {cell_of(page, "name", "S2"): "Ibis"})
    assert (late.status, late.field(cell_of(late, "name", "S2"))) == (409, "Ibis")
    assert "look at it again" in late.message
    steward.post(held.address(), cases_form(late))
    assert held.released()["S2"].items() >= {"name": "Ibis", "country": "FR"}.items()


@pytest.mark.slow
def test_decisions_on_the_chosen_cases_and_on_all_that_match(console):
    held, steward = Quarantine(console, RECORDS), console.person()
    page, address = steward.get(held.address()), held.address()
    waiver = {"action": "waive", "chosen": handles_of(page, "S3"), "reason": MARKUP}
    typed = {cell_of(page, "country", "S4"): "AT"}
    refused = steward.post(address, cases_form(page) | typed | waiver | {"until": "2001-01-01"})
    assert (refused.status, refused.message) == (
        422,
        "A waiver needs an end that lies in the future.",
    )
    assert refused.html.xpath("//*[@name='chosen'][@checked]/@value") == waiver["chosen"]
    for fields, cause in [
        ({"action": "discard", "reason": "None is chosen"}, "Choose at least one case"),
        ({"action": "save"}, "No value has been changed"),
        ({"action": "burn"}, "There is no action 'burn'"),
        ({"seen": "?"}, "This form is damaged"),
    ]:
        assert cause in steward.post(address, cases_form(page) | fields).message

    page = steward.post(address, cases_form(refused) | waiver | {"until": "30d"})
    assert held.released()["S3"]["iban"] == WRONG_IBAN
    assert page.field(cell_of(page, "country", "S4")) == "AT"
    discard = {"action": "discard", "chosen": handles_of(page, "S4"), "reason": "No such place"}
    assert "First save" in steward.post(address, cases_form(page) | discard).message
    assert "1 record discarded" in outcome_of(
        steward.post(address, {"seen": cases_form(page)["seen"], **discard})
    )

    address = held.address(term="country")
    everywhere = {
        "action": "set",
        "scope": "all",
        "term": "country",
        "where": "Germany",
        "value": "DE",
    }
    everywhere["version"] = steward.get(address).field("version")
    held.publish([supplier("S6", country="Germany")])
    assert "since you looked: S6" in outcome_of(steward.post(address, everywhere))
    assert (list(held.released()), held.open_keys()) == (["S1"], ["S2", "S6"])

    lenient = console.server.write(".yaml", RULES | {"rules": RULES["rules"][:1]})
    console.server.command("feed", "set", held.feed, "--rules", lenient, "--compatibility", "none")
    recheck = {
        "action": "recheck",
        "scope": "all",
        "version": steward.get(address).field("version"),
    }
    rechecked = steward.post(held.address(), recheck)
    assert (list(held.released()), keys_on(rechecked)) == (["S6"], ["S2"])


@pytest.mark.slow
def test_the_workbook_goes_out_and_comes_back(console):
    held, steward = Quarantine(console, RECORDS), console.person()
    content = steward.get("/quarantine/workbook", feed=held.feed, term="name").response.content
    book, edited = openpyxl.load_workbook(io.BytesIO(content)), io.BytesIO()
    assert [[cell.value for cell in row[:4]] for row in book.active] == [
        ["dq_key", "id", "name", "country"],
        ["S2", "S2", None, "Germany"],
    ]
    book.active["C2"], book.active["D2"] = "Ibis", "DE"
    book.save(edited)

    def upload(content):
        files = {"workbook": ("cases.xlsx", content)}
        return steward.post(held.address(), {"action": "upload"}, files=files)

    assert upload(content[:500]).status == 422
    assert "1 record released" in outcome_of(upload(edited.getvalue()))
    assert held.released()["S2"]["name"] == "Ibis"


@pytest.mark.slow
def test_text_stays_text_and_an_untouched_value_is_no_fix(console):
    odd = {"country": f"{MARKUP}\r\nDE\0", MARKUP: MARKUP}
    held, steward = Quarantine(console, [supplier(MARKUP, name=None, **odd)]), console.person()
    page = steward.get(held.address(case=handles_of(steward.get(held.address()), MARKUP)[0]))
    assert (keys_on(page), page.field(cell_of(page, MARKUP, MARKUP))) == ([MARKUP], MARKUP)
    typed = {cell_of(page, "name", MARKUP): MARKUP}
    after = steward.post(held.address(), cases_form(page) | typed)
    (case,) = console.server.listed("case", "list", "--feed", held.feed)
    assert [ruling["name"] for ruling in case["rulings"]] == ["name"]
    for reply in (
        after,
        steward.get("/records", feed=held.feed, key=MARKUP),
        steward.get("/audit"),
    ):
        assert MARKUP in reply.text
        assert not reply.html.xpath("//*[@onerror]")


@pytest.mark.slow
def test_sensitive_values_and_keys_are_in_no_page_link_or_error(console):
    keys = [f"SECRET{number:02}" for number in range(52)]
    records = [supplier(key, name="Ibis", iban=WRONG_IBAN) for key in keys]
    held = Quarantine(console, records, rules=RULES | {"sensitive": ["id", "iban"]})
    steward, viewer = console.person(), console.person("viewer")
    first = steward.get(held.address())
    second = steward.get(first.html.xpath("//a[@rel='next']/@href")[0])
    assert (keys_on(first), keys_on(second)) == (["***"] * 50, ["***"] * 2)

    form = cases_form(second)
    one, other = (name for name in form if name.startswith("cell-"))
    fixed = steward.post(held.address(), form | {one: IBAN, other: f"{IBAN}0"})
    assert held.released()["SECRET50"]["iban"] == IBAN
    refused = steward.post(held.address(), form | {one: "later"})
    assert refused.message.startswith("'***': it is at revision 2")
    timeline = steward.get("/records", feed=held.feed, key="SECRET50")
    too_early = steward.get(f"/records?{timeline.url.query.decode()}&at=2001-01-01")
    assert "record's history begins" in too_early.message
    others = [held.address(state="closed"), "/audit", f"/messages/{held.message_id}"]
    replies = [first, second, fixed, refused, timeline, too_early, *map(steward.get, others)]
    for reply in [*replies, viewer.get(held.address(reveal="yes"))]:
        assert "SECRET" not in reply.response.text + str(reply.url)
        assert IBAN[:12] not in reply.response.text

    shown = steward.get(held.address(reveal="yes"))
    assert shown.field(cell_of(shown, "iban", "SECRET00")) == WRONG_IBAN


@pytest.mark.slow
def test_who_may_see_and_change_what(console):
    receivers = console.other_organization()
    held = Quarantine(console, RECORDS, "--withhold", receivers=receivers)
    provider, viewer = console.person(), console.person("viewer")
    receiver, stranger = receivers.person(), console.other_organization().person("admin")
    page = provider.get(held.address())
    # The receiver keeps this feed, so the provider only fixes.
    assert page.html.xpath("//dialog/@id") == ["set", "recheck", "upload"]
    fix = cases_form(page) | {cell_of(page, "country", "S1"): "DE"}
    record = f"/records?feed={held.feed}&record={handles_of(page, 'S1')[0]}"
    workbook, message = f"/quarantine/workbook?feed={held.feed}", f"/messages/{held.message_id}"

    seen = viewer.get(held.address())
    assert "Atlantis" in seen.text
    assert not seen.html.xpath("//main//*[self::dialog or @name='chosen' or @data-stored]")
    for person, status in ((viewer, 403), (receiver, 403), (stranger, 404)):
        assert person.post(held.address(), fix).status == status
        assert person.post(record, {"revision": "1"}).status == status
        assert person.get(workbook).status == status
    for person, status in ((receiver, 403), (stranger, 404)):
        for address in (held.address(), held.address(state="closed"), record):
            assert person.get(address).status == status
    assert held.open_keys() == ["S1", "S2", "S3", "S4"]

    provider.post(held.address(), fix | {cell_of(page, "country", "S4"): "Lemuria"})
    assert "Withheld" in receiver.get("/quarantine").text
    assert "Atlantis" in provider.get(f"{message}/report.html").text
    for address in (message, f"{message}/report.html", "/messages", "/audit"):
        reply = receiver.get(address)
        assert reply.status == 200
        assert not any(each in reply.text for each in ("Atlantis", "Lemuria", "Firm S4"))
    assert viewer.get(f"{message}/report.html").status == 403
    for address in (message, f"{message}/report.html", f"/messages?id={held.message_id}"):
        assert stranger.get(address).status == 404
    for address in ("/quarantine", "/records", "/messages", "/audit", "/dead-letters"):
        assert held.feed not in stranger.get(address).response.text
