"""Stewards keep entity sets, decide unsure pairs and correct golden records."""

import html

import pytest
from playwright.sync_api import expect

from fcd_console.pages.entities.differences import marked
from tests.support.console import MARKUP, assert_usable
from tests.support.entities import RULES, firm, firms, respelt
from tests.support.server import unique
from tests.support.unsure_pairs import SETTINGS, doubtful


class Suppliers:
    """A set with three unsure pairs, and an entity of the records T1 and T2."""

    def __init__(self, console, rules=RULES, **changed):
        self.console, self.erp, self.crm = console, console.app(), console.app()
        self.feed = console.server.feed(self.erp, self.crm, rules)
        twins = [firm(9, "T1", **changed), respelt(9, "T2", **changed)]
        pairs = [record for number in (1, 2, 3) for record in doubtful(number, **changed)]
        self.publish(*pairs, *twins, *firms(10))
        self.steward, self.name = console.person(), unique("set")
        self.at = f"/entities/{self.name}"
        self.steward.post("/entities/_new", {"name": self.name, "feeds": self.feed})
        assert self.steward.post(f"{self.at}/settings", {"text": SETTINGS}).status == 200

    def publish(self, *records):
        self.erp.client.publish([{"register": None} | each for each in records], self.crm.name)
        self.crm.client.receive(30).ack()

    def get(self, page, visitor=None, **query):
        return (visitor or self.steward).get(f"{self.at}/{page}", **query)

    def entity(self, key, visitor=None):
        found = self.get("list", visitor, q=key)
        return follow(visitor or self.steward, found, "//*[@id='results']//th/a")

    def decisions(self):
        return [
            line.replace(f" of {self.feed}", "")
            for line in self.get("decisions").texts("//tbody/tr/th")
        ]


@pytest.fixture
def suppliers(console):
    return Suppliers(console)


def follow(visitor, page, xpath):
    return visitor.get(page.html.xpath(xpath)[0].get("href"))


def press(visitor, page, label, **typed):
    """Send the form of the first button with this label, as a browser without scripts does."""
    named = "//main//button[starts-with(normalize-space(), $l) or starts-with(@aria-label, $l)]"
    button = page.html.xpath(named, l=label)[0]
    form = next(button.iterancestors("form"))
    own = {button.get("name"): button.get("value")} if button.get("name") else {}
    return visitor.post(form.action or page.url.path, dict(form.form_values()) | own | typed)


def pair_on(page):
    return sorted(page.texts("//*[@id='review']/*[@id='pair']//thead//a"))


def sources_on(page):
    return sorted(page.texts("//*[@id='sources']//thead//a"))


def golden_row(page, term):
    return page.texts(f"//*[@id='golden']//tr[th='{term}']/td")


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Canon Europa N.V.", "CANON EUROPA, N.V.", ("Canon Europa N.V.", "CANON EUROPA[,] N.V.")),
        ("Meier Bau", "Meyer Bau", ("Me[i]er Bau", "Me[y]er Bau")),
        ("Heron Nord", "Heron Ost", ("Heron [Nord]", "Heron [Ost]")),
        ("İzmir 12", "İzmir 47", ("İzmir [12]", "İzmir [47]")),
        ("Heron\u200b Bau", "Heron Bau", ("Heron[\\u200b] Bau", "Heron Bau")),
        ("Heron", None, ("Heron", "")),
        ("***", "a*b", ("***", "a*b")),
        ("x" * 500 + "a", "x" * 500 + "b", ("x" * 399 + "[…]",) * 2),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_differs_is_marked_inside_the_values(one, other, expected):
    def written(pieces):
        return "".join(f"[{text}]" if differs else text for text, differs in pieces)

    assert tuple(map(written, marked(one, other))) == expected


def test_a_value_that_is_read_alone_is_marked_where_it_lacks_a_letter():
    pieces = marked("Trasporti", "Trasporxti", gaps=True)[0]
    assert pieces == [("Traspo", False), ("r", True), ("ti", False)]


@pytest.mark.slow
def test_pairs_are_skipped_decided_and_undone_without_scripts(suppliers):
    steward = suppliers.steward
    pages = [follow(steward, steward.get("/"), "//a[.='3 unsure pairs']")]
    for _ in range(3):
        pages.append(follow(steward, pages[-1], "//a[starts-with(., 'Skip ')][@data-key]"))
    first, second, third, end = pages
    assert sorted(map(pair_on, pages[:3])) == [["A1", "B1"], ["A2", "B2"], ["A3", "B3"]]
    scores = [float(page.texts("//*[@id='pair']/header//b")[0]) for page in pages[:3]]
    assert scores == sorted(scores, reverse=True)
    assert "What you have skipped still waits" in end.text
    for later, earlier in ((end, third), (third, second), (second, first)):
        assert pair_on(follow(steward, later, "//a[starts-with(., 'Back')]")) == pair_on(earlier)
    assert "equal but for spelling" in first.texts("//tr[th='name']/td[3]")[0]
    assert first.texts("//tr[th='city']/td[3]")[0] == "read with street"
    assert len(first.texts("//tr[th='name']//mark")[0]) == 1

    after = press(steward, second, "Same", reason="asked them")
    assert pair_on(after) == pair_on(third)
    assert sources_on(suppliers.entity(pair_on(second)[0])) == pair_on(second)
    after = press(steward, after, "Not the same")
    assert pair_on(after) == []
    assert suppliers.decisions() == [
        "Not the same: {} and {}".format(*third.texts("//*[@id='pair']//thead//a")),
        "The same: {} and {}asked them".format(*second.texts("//*[@id='pair']//thead//a")),
    ]
    for again in (third, second):
        after = press(steward, after, "Undo")
        assert pair_on(after) == pair_on(again)
    assert "with 3 unsure pairs" in after.text


@pytest.mark.slow
def test_a_pair_whose_score_would_join_it_says_why_it_waits(suppliers):
    def is_explained(page):
        return any("The score alone would join" in each for each in page.texts("//*[@id='pair']"))

    doubted = suppliers.get("review")
    assert (len(pair_on(doubted)), is_explained(doubted)) == (2, False)
    apart = firm(7, "A7", register="K773107"), firm(7, "B7", register="X987746")
    suppliers.publish(*apart, firm(7, "C7"))  # it fits both equally well
    torn = suppliers.get("review")
    assert (pair_on(torn)[1], is_explained(torn)) == ("C7", True)


def test_a_decision_on_a_pair_that_is_no_longer_as_shown_is_refused(suppliers):
    steward, other = suppliers.steward, suppliers.console.person()
    for label in ("Same", "Not the same"):
        mine, theirs = suppliers.get("review"), suppliers.get("review", other)
        assert press(steward, mine, label).status == 200
        for late in (
            press(steward, mine, label),
            *(press(other, theirs, each) for each in ("Same", "Not")),
        ):
            assert late.status == 409
            assert pair_on(late) not in ([], pair_on(mine))
    page = suppliers.get("review")
    number = int(pair_on(page)[0][1:])
    suppliers.publish(doubtful(number, postcode="11111")[0])
    changed = press(steward, page, "Same")
    assert "a message has changed the records that you saw" in changed.message
    assert pair_on(changed) == pair_on(page)
    suppliers.publish({"id": f"B{number}", "name": "gone", "dq_delete": "true"})
    assert press(steward, changed, "Same").status == 409
    assert len(suppliers.decisions()) == 2


@pytest.mark.slow
def test_a_steward_corrects_an_entity_and_undoes_it(suppliers):
    steward, page = suppliers.steward, suppliers.entity("T2")
    assert sources_on(page) == ["T1", "T2"]
    phone = [firm(9)["phone"], f"T1 of {suppliers.feed}"]
    assert golden_row(page, "phone") == [*phone, "no other record has a value"]
    assert "name: equal but for spelling" in page.text
    timeline = follow(steward, page, "//*[@id='sources']//a[.='T2']")
    assert timeline.texts("//h1") == ["T2"]
    assert follow(steward, timeline, "//a[starts-with(., 'Entity ')]").url == page.url

    chosen = press(steward, page, "Choose the phone of T2")
    assert golden_row(chosen, "phone")[::2] == ["empty", "a steward chose it"]
    assert golden_row(press(steward, chosen, "Undo"), "phone")[:2] == phone

    split = press(steward, page, "Take out T2")
    assert len(sources_on(split)) == 1
    assert "Records were split off to entity" in split.text
    assert press(steward, page, "Choose the phone of T2").status == 409
    press(steward, suppliers.get("decisions"), "Undo")
    assert sources_on(suppliers.entity("T1")) == ["T1", "T2"]

    lone = suppliers.entity("S1000")
    comparison = f"{lone.url.path}/comparison"
    assert "that is this entity" in steward.get(comparison, q="S1000").message.lower()
    assert steward.get(comparison, q="9" * 30).status == 404
    joined = press(steward, steward.get(comparison, q="T1"), "They are the same")
    assert sources_on(joined) == ["S1000", "T1", "T2"]
    assert "was merged into it" in joined.text
    for former in (page, lone):
        assert sources_on(suppliers.entity(former.url.path.rpartition("/")[2])) == sources_on(
            joined
        )
    press(steward, joined, "Undo")
    assert sources_on(suppliers.entity("S1000")) == ["S1000"]

    like = suppliers.get("like", **{f"term:{t}": firm(1003)[t] for t in ("name", "street", "city")})
    assert sources_on(follow(steward, like, "//*[@id='results']//a")) == ["S1003"]
    assert "No entity has this id or key" in suppliers.get("list", q="nobody").text


@pytest.mark.slow
def test_settings_are_refused_at_their_line_and_never_overwrite_anothers(suppliers):
    steward, other = suppliers.steward, suppliers.console.person()
    page, theirs = suppliers.get("settings"), suppliers.get("settings", other)
    wrong = press(steward, page, "Save", text="same: 95\nunsur: 60\n")
    assert wrong.html.xpath("//*[@id='verdict']/@data-line") == ["2"]
    assert wrong.field("text").strip() == "same: 95\nunsur: 60"
    learnt = follow(steward, page, "//a[.='Edit these']")
    assert "candidates:" in learnt.field("text")
    assert "candidates:" not in page.field("text")
    assert "with 3 unsure pairs" in press(steward, learnt, "Save").text
    assert "nothing is saved" in press(other, theirs, "Save", text="same: 99").message.lower()
    assert "18 records in 17 entities" in press(steward, page, "Match again").text
    emptied = press(steward, suppliers.get("settings"), f"Take out {suppliers.feed}")
    assert "0 records in 0 entities" in emptied.text
    assert "18 records" in press(steward, emptied, "Add the feed", feed=suppliers.feed).text
    assert "No entity sets yet" in press(steward, suppliers.get("settings"), "Remove the set").text


@pytest.mark.slow
def test_another_organizations_feed_is_in_the_set_only_while_it_agrees(suppliers):
    theirs = Suppliers(suppliers.console.other_organization())
    wanted = {"feed": theirs.feed, "organization": theirs.console.organization}
    page = press(suppliers.steward, suppliers.get("settings"), "Add the feed", **wanted)
    assert f"Waits for the agreement of {theirs.console.organization}" in page.text
    assert "18 records" in page.text
    assert suppliers.steward.post(f"{suppliers.at}/agreement", wanted).status == 404
    agreed = press(theirs.steward, theirs.steward.get("/entities"), "Agree")
    assert "36 records" in suppliers.get("list").text
    assert suppliers.get("list", theirs.steward).status == 404
    timeline = theirs.steward.get("/records", feed=theirs.feed, key="T1")
    assert (theirs.name in timeline.text, suppliers.name in timeline.text) == (True, False)
    press(theirs.steward, agreed, "Withdraw")
    assert theirs.feed not in suppliers.get("list").text


@pytest.mark.slow
def test_secrets_are_masked_text_stays_text_and_a_viewer_only_reads(console):
    own = Suppliers(console, RULES | {"sensitive": ["id", "register"]}, note=MARKUP)
    steward, viewer = own.steward, console.person("viewer")
    after = press(steward, own.get("review"), "Same", reason=MARKUP)
    entity = after.html.xpath("//*[@class='mates']//a/@href")[0].removeprefix(f"/console{own.at}/")
    secrets = [r[term] for n in (1, 2, 3) for r in doubtful(n) for term in ("id", "register")]
    for path in ("review", "list", "decisions", entity):
        for page in (own.get(path), own.get(path, viewer, reveal="yes")):
            assert page.status == 200
            assert [each for each in secrets if each in page.text] == []
            assert [
                each for each in secrets[1::2] if each in html.unescape(page.response.text)
            ] == []
            assert not page.html.xpath("//tr[th='register' or th='id']//mark | //main//img")
            assert path == "list" or MARKUP in page.text
        assert not page.html.xpath("//main//form[@method='post']")
    assert "register" not in own.get("like").texts("//label")
    assert own.get("list", viewer, q="T1").texts("//tbody/tr") == []

    def reveals(visitor):
        entries = console.server.listed("audit", "list", "--actor", visitor.name)
        return [each["action"] for each in entries if "revealed" in each["action"]]

    assert reveals(steward) == reveals(viewer) == []
    shown = follow(steward, own.get("review"), "//a[.='Show sensitive values']")
    assert set(shown.texts("//tr[th='register']/td/bdi")) <= set(secrets)
    assert shown.html.xpath("//tr[th='register']//mark")
    assert reveals(steward) == ["entity-set.revealed"]


def test_pairs_are_reviewed_by_keyboard(suppliers, browser):
    page = suppliers.console.tab(browser, suppliers.steward)
    page.clock.install()
    page.goto(f"/console{suppliers.at}/review")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    shown, held = page.locator("#pair thead a"), []

    def key(name, *, after=1000):
        expect(page.locator("#review:not([inert])")).to_be_visible()
        page.clock.run_for(after)
        page.keyboard.press(name)

    def settled():
        expect(page.locator("#review:not([inert])")).to_be_visible()
        return shown.all_text_contents()

    first = settled()
    key("ArrowRight")
    second = settled()
    key("ArrowLeft")
    assert settled() == first != second

    page.route("**/review*", lambda route: held.append(route), times=1)
    key("r")
    page.keyboard.type("sudden")
    page.keyboard.press("Enter")
    key("s")
    assert shown.all_text_contents() == second  # before any reply
    page.keyboard.press("s")
    while not held:
        page.wait_for_timeout(10)
    held.pop().continue_()
    key("s", after=100)  # the second press of a slow double one
    assert settled() == second
    page.clock.run_for(1000)
    page.keyboard.down("d")
    third = settled()
    page.clock.run_for(1000)
    page.keyboard.down("d")  # it is held down
    page.keyboard.up("d")
    assert settled() == third
    decided = [
        "Not the same: {} and {}".format(*second),
        "The same: {} and {}sudden".format(*first),
    ]
    assert suppliers.decisions() == decided

    page.route(
        "**/review*", lambda route: route.fulfill(status=422, body="<p id=error>No."), times=1
    )
    key("u")
    expect(page.locator("#messages")).to_have_text("No.")
    key("u")
    assert settled() == second
    page.route(
        "**/review*", lambda route: route.fulfill(status=422, body="<p id=error>No."), times=1
    )
    key("s")
    assert settled() == second  # and not the next, which the form does not name
    page.reload()
    assert settled() == second
    page.clock.resume()
    assert_usable(page)


@pytest.mark.slow
def test_a_golden_records_page_names_its_entity_and_its_origins(console):
    suppliers, shop, feed = Suppliers(console), console.app(), unique("golden")
    console.server.command("entity", "golden", "add", suppliers.name, feed, "--to", shop.name)
    row = next(r for r in shop.client.receive(30).passed.to_dicts() if len(r["dq_keys"]) == 2)
    page = suppliers.steward.get("/records", feed=feed, key=row["dq_entity"])
    assert f"Entity {row['dq_entity']} of {suppliers.name}" in page.texts("//a")
    assert any(f"T1 of {suppliers.feed}" in each for each in page.texts("//td"))
    for address in (f"/feeds/{feed}", "/feeds", "/applications"):
        assert suppliers.steward.get(address).status == 200
