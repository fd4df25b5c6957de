"""A feed that cleans gives its receiver each thing once, repaired, and keeps what was sent."""

import csv
import io
import os
import random

import pytest

from tests.support.bmecat import catalogue, product
from tests.support.commands import read_csv
from tests.support.quick import seeds
from tests.support.receivers import Receiver, table_of

WHY = ("--reason", "asked the supplier")
CODES = ["DE", "FR", "IT"]


@pytest.fixture
def crm(wall):
    return Receiver(wall.client("crm"), wall.run)


def rules(id_fix=None, land_fix=None, pattern=None, **more):
    key = {"term": "id", "required": True, "pattern": pattern, "fix": id_fix}
    land = {"term": "land", "values": CODES, "fix": land_fix or {"map": {"D": "DE"}}}
    entries = [{name: v for name, v in entry.items() if v} for entry in (key, land)]
    return {"key": ["id"], **more, "rules": [*entries, *more.get("rules", ())]}


def padded(width=3, **more):
    return rules({"pad": width}, **more)


def changes_of(result):
    file = io.BytesIO()
    result.download("changes.csv", file)
    rows = csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig")))
    return [tuple(row[name] for name in ("key", "column", "before", "after")) for row in rows]


def sender_of(wall, receipt):
    wall.run()
    return wall.client("app").result(receipt.id)


@pytest.mark.slow
def test_a_feed_cleans_only_when_it_is_asked_to(wall, crm):
    wall.add_feed(rules())
    sent = "id,land\nS1,D\nS2,fr\nS3,Narnia\n"
    wall.accept(sent)
    (plain,) = crm.take()
    assert (table_of(crm), changes_of(plain), "cleaning" in plain.report) == ({}, [], False)
    wall.set_feed(None, "--clean")
    wall.accept(sent)
    (result,) = crm.take()
    assert table_of(crm) == {"S1": "DE", "S2": "FR"}
    assert changes_of(result) == [("S1", "land", "D", "DE"), ("S2", "land", "fr", "FR")]
    assert result.report["cleaning"]["changes"] == {"safe": 1, "fix": 1, "suggested": 0}
    assert [event["event_type"] for event in result.provenance] == ["encode", "clean", "decode"]
    assert wall.case("fix", "S3", "--set", "land=it", *WHY).status == 0
    (release,) = crm.take()
    assert (table_of(crm)["S3"], changes_of(release)) == ("IT", [("S3", "land", "it", "IT")])
    wall.accept(sent)
    crm.take()
    assert wall.states("S3") == ["quarantined", "passed"]


class Nights:
    """The model knows the latest passed version under each sent key, and how keys are padded."""

    def __init__(self, wall, seed):
        self.wall, self.random, self.table, self.count = wall, random.Random(seed), {}, 0
        self.cleans, self.width, self.means = False, 3, "DE"
        self.seen, self.merged, self.keys = set(), set(), {}
        wall.add_feed(self._rules(), "--snapshot", *(["--withhold"] if seed % 2 else []))

    def _rules(self):
        lenient = {"max_vanished": "100%", "min_records": 0}
        return padded(self.width, land_fix={"map": {"D": self.means}}, dataset=lenient)

    def change_feed(self):
        self.cleans = self.random.random() < 0.7
        self.width, self.means = self.random.choice([2, 3]), self.random.choice(["DE", "IT"])
        print("feed", self.cleans, self.width, self.means)
        self.wall.set_feed(self._rules(), "--clean" if self.cleans else "--no-clean")

    def _key(self, sent):
        return sent.zfill(self.width) if self.cleans else sent

    def send(self):
        is_snapshot = self.random.random() < 0.25
        things = self.random.sample(range(1, 6), 4 if is_snapshot else self.random.randint(1, 2))
        # The provider spells the first thing in three ways, and the others always alike.
        ids = [self.random.choice(["1", "01", "001"]) if n == 1 else str(n) for n in things]
        self._note_merges()
        if is_snapshot:
            self.merged.clear()
            self.table = {
                row[0]: row for k, row in self._held().items() if k in map(self._key, ids)
            }
        records = []
        for sent in ids:
            self.count += 1
            land = self.random.choice(["D", "D", "fr", "FR", "??x"])
            note = str(self.count) if sent.endswith("1") else "same"
            records.append({"id": sent, "land": land, "note": note})
            cleaned = {"D": self.means, "fr": "FR"}.get(land, land) if self.cleans else land
            if not is_snapshot and self.random.random() < 0.2:
                records[-1]["dq_delete"] = True
                self.merged -= self._alike(sent, self.merged)
                self._drop(self._alike(sent, self.table))
            elif cleaned in CODES:
                self._drop({sent} | (self._alike(sent, self.table) - self.merged))
                self.table[sent] = sent, cleaned, note
                self.seen.add(sent)
        self.keys = {sent: self._key(sent) for sent in self.table}
        print(is_snapshot, records)
        self.wall.accept(records, snapshot=is_snapshot)

    def _note_merges(self):
        """Only the spellings that a change of the feed has made one can be parted again."""
        for sent in self.table:
            if len({self.keys[each] for each in self._alike(sent, self.table)}) > 1:
                self.merged |= self._alike(sent, self.seen)

    def _alike(self, sent, others):
        return {each for each in others if self._key(each) == self._key(sent)}

    def _drop(self, spellings):
        self.table = {sent: row for sent, row in self.table.items() if sent not in spellings}

    def _held(self):
        return {self._key(sent): row for sent, row in self.table.items()}

    def expected(self):
        return {key: (land, note) for key, (_, land, note) in self._held().items()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", seeds(int(os.environ.get("MODEL_SEEDS", 2))))
def test_over_many_nights_the_receiver_has_each_thing_once(wall, crm, seed):
    nights = Nights(wall, seed)
    for _ in range(12):
        if nights.random.random() < 0.5:
            nights.change_feed()
            if nights.random.random() < 0.3:
                before = crm.table()
                assert not before or table_of(crm) == before
        nights.send()
        if nights.random.random() < 0.7:
            assert table_of(crm) == nights.expected()
    assert table_of(crm) == nights.expected()


@pytest.mark.slow
def test_a_key_that_would_fail_keeps_its_repair_when_cleaning_ends(wall, crm):
    wall.add_feed(padded(pattern="[0-9]{3}"), "--clean")
    wall.accept("id,land\n1,D\n2,D\n")
    wall.accept("id,land\n2,Narnia\n")
    assert table_of(crm) == {"001": "DE", "002": "DE"}
    wall.set_feed(None, "--no-clean")
    wall.accept("id,land\n001,FR\n")
    assert table_of(crm) == {"001": "FR", "002": "DE"}
    assert list(wall.failing()) == ["2"]
    wall.set_feed(rules(), "--no-clean")
    wall.accept("id,land\n003,IT\n")
    assert table_of(crm) == {"001": "FR", "2": "DE", "003": "IT"}


@pytest.mark.slow
def test_decisions_outlast_a_change_of_cleaning(wall, crm):
    wall.add_feed(padded())
    sent = "id,land\n1,D\n2,Nar  nia\n3,x\n"
    wall.accept(sent)
    wall.run()
    wall.case("fix", "1", "--set", "land=FR", *WHY)
    wall.case("waive", "2", "--until", "30d", *WHY)
    wall.case("discard", "3", *WHY)
    assert table_of(crm) == {"1": "FR", "2": "Nar  nia"}
    fixes = {"map": {"D": "DE", "x": "IT", "Nar  nia": "Narnia"}}
    wall.set_feed(padded(land_fix=fixes), "--clean")
    for _ in range(2):
        wall.accept(sent)
        assert table_of(crm) == {"001": "FR", "002": "Narnia"}
    # The provider's own change ends the fix, although both values are cleaned alike.
    wall.accept("id,land\n1,de\n")
    assert table_of(crm)["001"] == "DE"
    wall.accept("id,land\n1,D\n")
    assert table_of(crm)["001"] == "DE"


@pytest.mark.slow
def test_a_waiver_does_not_cover_what_another_term_makes_of_its_value(wall, crm):
    wall.add_feed(rules(land_fix={"by": "city", "map": {"Oz": "OZ", "Ys": "YS"}}), "--clean")
    wall.accept("id,land,city\n1,,Oz\n")
    wall.run()
    wall.case("waive", "1", "--until", "30d", *WHY)
    wall.accept("id,land,city\n1,,Oz\n")
    wall.accept("id,land,city\n1,,Ys\n")
    assert (table_of(crm), wall.failing()) == ({"1": ("OZ", "Oz")}, {"1": ["land.values"]})


@pytest.mark.slow
def test_unique_across_messages_compares_cleaned_values(wall, crm):
    vat = {"term": "vat", "unique": True, "scope": "feed", "fix": {"replace": "-", "with": ""}}
    wall.add_feed(padded(rules=[vat]))
    wall.accept("id,land,vat\n1,DE,A-1\n2,DE,B-2\n")
    wall.run()
    wall.set_feed(None, "--clean")
    wall.accept("id,land,vat\n1,FR,A-1\n3,DE,B2\n")
    wall.accept("id,land,vat\n4,DE,A--1\n")
    assert table_of(crm) == {"001": ("FR", "A1"), "002": ("DE", "B-2")}
    assert wall.failing() == {"003": ["vat.unique"], "004": ["vat.unique"]}


@pytest.mark.slow
def test_a_duplicate_still_meets_its_batch_under_another_key(wall, crm):
    wall.add_feed(padded(rules=[{"term": "vat", "unique": True}]))
    wall.accept("id,land,vat\n1,DE,A\n2,DE,A\n3,DE,B\n")
    wall.run()
    wall.set_feed(None, "--clean")
    for _ in range(2):
        wall.accept("id,land,vat\n1,FR,A\n")
        assert table_of(crm) == {"003": ("DE", "B")}
    wall.accept("id,land,vat\n1,FR,C\n")
    assert table_of(crm)["001"] == ("FR", "C")


@pytest.mark.slow
def test_a_fix_fills_a_column_that_was_not_sent(wall, crm, clock):
    entries = [{"term": "seen", "fix": {"sql": "coalesce(seen, cast(current_date as text))"}}]
    entries += [{"term": "unit", "fix": {"default": "kg"}}]
    wall.add_feed(rules(rules=entries, optional=["unit", "seen"], sensitive=["iban"]), "--clean")
    wall.accept("id,land,iban\n1,DE,secret\n2,x,secret\n")
    (result,) = crm.take()
    today = result.passed["seen"][0]
    clock.advance(days=3)
    assert table_of(crm) == {"1": ("DE", "secret", today, "kg")}
    (story,) = wall.explain("1", "unit").values
    assert (story.value, story.origin, story.steps[0].kind) == ("kg", None, "repair")
    assert wall.case("fix", "2", "--set", "land=FR", "--set", "unit=g", *WHY).status == 0
    assert crm.take()[0].passed["unit"].to_list() == ["g"]


@pytest.mark.slow
def test_changes_tell_nothing_withheld_or_sensitive(wall, crm):
    iban = {"term": "iban", "format": "iban"}
    fixes = {"map": {"D": "DE", "Hidden": "XX"}}
    wall.add_feed(rules(land_fix=fixes, rules=[iban], sensitive=["iban"]), "--clean", "--withhold")
    receipt = wall.accept("id,land,iban\n1,D,DE89 3704 0044 0532 0130 00\n2,Hidden,\n")
    (result,) = crm.take()
    passed = [("1", "land", "D", "DE"), ("1", "iban", "***", "***")]
    assert changes_of(result) == passed
    assert changes_of(sender_of(wall, receipt)) == [*passed, ("2", "land", "Hidden", "XX")]
    result.download("result.xml", xml := io.BytesIO())
    assert "Hidden" not in f"{result.rules} {result.report} {xml.getvalue()}"
    told = wall.fcd("explain", "1", "--feed", "f").stdout
    assert "repaired from 'D' to 'DE' by land.fix.map (fix)" in told
    assert "repaired from '***' to '***' by iban.format (safe)" in told
    assert "0532" not in told + wall.fcd("explain", "1", "--feed", "f", "--prov").stdout


@pytest.mark.slow
def test_changes_come_in_the_readers_terms(wall, crm):
    lines = ["identifier,vocabulary,term,value,shared_value", "X#L,erp,land,,", "X#L,crm,nation,,"]
    lines += ["X#L,crm,nation,Germany,DE"]
    wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", "\n".join(lines)))
    ends = ("--from-vocabulary", "erp", "--to-vocabulary", "crm")
    wall.add_feed(rules(vocabulary="erp"), "--clean", *ends)
    receipt = wall.accept("id,land\n1,D\n")
    assert changes_of(crm.take()[0]) == [("1", "nation", "D", "Germany")]
    assert changes_of(sender_of(wall, receipt)) == [("1", "land", "D", "DE")]
    assert table_of(crm) == {"1": "Germany"}


@pytest.mark.slow
def test_messages_that_travel_together_have_their_own_changes(wall, crm):
    wall.add_feed({"rules": [{"term": "id", "required": True, "fix": {"pad": 2}}]}, "--clean")
    for records in ([{"id": "1"}], [{"id": "22"}], [{"id": "33"}, {"id": "4"}]):
        wall.accept(records)
    results = crm.take()
    assert max(wall.bundles) == 3
    assert [each.report["cleaning"]["records"] for each in results] == [1, 0, 1]
    assert [[row[2:] for row in changes_of(each)] for each in results] == [
        [("1", "01")],
        [],
        [("4", "04")],
    ]


@pytest.mark.slow
def test_an_answer_is_chosen_and_cut_as_cleaned(wall, crm):
    unit = {"term": "unit", "fix": {"by": "city", "map": {"Unasked": "kg"}}}
    wall.add_feed(padded(rules=[unit]), "--clean")
    own = {"rules": [{"term": "land", "fix": {"sql": "city"}}]}
    wall.client("crm").request("app", ["land", "unit"], "land = 'DE'", own)
    cells = [("1", "D", "Unasked"), ("2", "FR", "Unasked"), ("3", "de", "Bonn")]
    records = [{"id": n, "land": land, "city": city, "unit": "g"} for n, land, city in cells]
    wall.client("app").receive(0).answer(records)
    (result,) = crm.take()
    assert result.passed["id", "land", "unit"].rows() == [("001", "DE", "kg"), ("003", "DE", "g")]
    assert changes_of(result) == [("001", "land", "D", "DE"), ("003", "land", "de", "DE")]
    assert "Unasked" not in f"{result.rules} {result.report}"


@pytest.mark.slow
@pytest.mark.parametrize("typed", ["71234", "0071234"])
@pytest.mark.parametrize("switches", [["--clean"], ["--clean", "--no-clean"]])
def test_an_erasure_reaches_every_spelling(wall, crm, typed, switches):
    wall.add_feed(padded(7))
    wall.accept("id,land,name\n71234,DE,Zebulon\n")
    wall.accept("id,land,name\n71234,FR,Zebulon\n2,DE,Ada\n")
    for switch in switches:
        wall.run()
        wall.set_feed(None, switch)
        rows = "71234,D,Zebulon\n2,D,Ada" if switch == "--clean" else "3,DE,Bo"
        last = wall.accept(f"id,land,name\n{rows}\n")
    crm.take()
    assert wall.fcd("erase", typed, "--feed", "f", "--yes").status == 0
    assert not any("71234" in key for key in table_of(crm))
    assert not any("71234" in row[0] for row in changes_of(sender_of(wall, last)))
    for file in filter(lambda each: each.is_file(), (wall.fcd.folder / "home").rglob("*")):
        assert b"Zebulon" not in file.read_bytes(), file


@pytest.mark.slow
def test_a_record_is_found_and_explained_as_sent_and_as_cleaned(wall, crm):
    wall.add_feed(padded(land_fix={"map": {"Allemagne": "DE"}}), "--clean")
    wall.accept("id,land\n1,Allemagne\n")
    wall.set_feed(padded(land_fix={"map": {"Allemagne": "IT"}}))
    wall.accept("id,land\n1,Allemagne\n")
    wall.run()
    for text in ("IT", "allem"):
        assert "001" in wall.fcd("find", text, "--feed", "f").stdout
    told = wall.explain("1", "land")
    assert [(c.before, c.after) for each in told.revisions for c in each.changes] == [("DE", "IT")]
    (step,) = told.values[0].steps
    assert (told.key, step.before, step.after, step.safety) == ("001", "Allemagne", "IT", "fix")


@pytest.mark.slow
def test_a_trial_shows_what_cleaning_would_do(wall):
    wall.add_feed(padded())
    wall.publish("id,land\n1,D\n200,D\n300,x\n")
    outcome = wall.fcd("trial", "--feed", "f", "--clean")
    assert "0 pass now and 2 would" in outcome.stdout
    assert "2  'D' to 'DE'" in outcome.stdout
    assert "cleaning would give 1 record another key" in outcome.stderr


@pytest.mark.slow
def test_a_partial_update_finds_its_record_under_the_earlier_key(wall, crm, fcd):
    wall.add_feed({"key": ["SUPPLIER_PID"], "rules": [{"term": "SUPPLIER_PID", "fix": {"pad": 3}}]})
    for document in (
        catalogue("T_NEW_CATALOG", *(product(n, "new", f"Bolt {n}", "1.00") for n in "12")),
        catalogue("T_UPDATE_PRICES", product("1", "update", price="2.50")),
    ):
        fcd("publish", fcd.write("catalogue.xml", document), "--to", "crm", "--as", "app")
        wall.run()
        wall.set_feed(None, "--clean")
    assert crm.table() == {"001": ("Bolt 1", "2.50"), "002": ("Bolt 2", "1.00")}


@pytest.mark.slow
def test_a_large_result_is_received_with_all_its_changes(wall, fcd):
    wall.add_feed(rules(), "--clean", "--withhold")
    lands = ["D", "DE", "x "]
    wall.accept("id,land\n" + "".join(f"{n},{lands[n % 3]}\n" for n in range(150_000)))
    wall.run()
    assert fcd("receive", "--as", "crm", "--out", "got").status in (0, 1)
    rows = read_csv(next(fcd.folder.glob("got/**/changes.csv")))
    assert [int(row["key"]) for row in rows] == list(range(0, 150_000, 3))


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "released_as"), [(None, "1"), ("[0-9]{3}", "001")])
def test_a_release_before_the_next_message_doubles_nothing(wall, crm, pattern, released_as):
    wall.add_feed(padded(pattern=pattern))
    wall.accept("id,land\n1,D\n200,FR\n")
    crm.take()
    wall.set_feed(None, "--clean")
    assert wall.case("recheck", "--all").status == 0
    assert table_of(crm) == {released_as: "DE", "200": "FR"}
    wall.accept("id,land\n1,it\n")
    assert table_of(crm) == {"001": "IT", "200": "FR"}


@pytest.mark.slow
def test_a_record_is_delivered_again_with_the_repairs_that_it_passed_with(wall, crm):
    wall.add_feed(rules(rules=[{"term": "u", "fix": {"default": "g"}}], optional=["u"]), "--clean")
    wall.accept("id,land\n1,D\n")
    wall.run()
    (rejected := crm.client.receive(0)).reject("locked")
    wall.set_feed(None, "--no-clean")
    wall.accept("id,land,u\n2,FR,kg\n")
    crm.take()
    assert wall.fcd("feed", "requeue", rejected.id).status == 0
    assert table_of(crm) == {"1": ("DE", "g"), "2": ("FR", "kg")}
    assert len(wall.fcd("lineage", "exchanges", "--feed", "f", "--json").json) == 3


@pytest.mark.slow
def test_a_value_that_a_fix_makes_of_a_sensitive_one_is_masked(wall, crm):
    account = {"term": "account", "fix": {"sql": "coalesce(account, substr(iban, 5))"}}
    wall.add_feed(rules(rules=[account], sensitive=["iban"]), "--clean")
    wall.accept("id,land,iban,account\n1,DE,DE89secret,\n")
    assert changes_of(crm.take()[0]) == [("1", "account", "", "***")]
    assert "secret" not in wall.fcd("explain", "1", "--feed", "f").stdout
    assert "secret" not in wall.fcd("find", "secret", "--feed", "f").stdout
