"""Fixes, waivers and discards, and what tomorrow's message makes of them."""

import pytest

from fcd_manager.publish import own_entries
from fcd_manager.quarantine.ruling_ends import end_due_waivers

RULES = {
    "key": ["id"],
    "dataset": {"min_records": 2},
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1"},
    ],
}
FILE = "id,name,country\nS1,Acme,Germany\nS2,,Germany\nS3,Cato,France\nS4,Dora,DE\n"


@pytest.fixture
def held(wall):
    wall.add_feed(RULES)
    wall.publish(FILE)
    return wall


@pytest.mark.slow
def test_a_fix_is_delivered_alone_though_a_data_set_needs_two_records(wall_on_each_database):
    wall = wall_on_each_database
    wall.add_feed(RULES, "--withhold")
    wall.publish(FILE)
    assert wall.case("fix", "S1", "--set", "COUNTRY=DE").status == 0
    assert [(row["id"], row["country"], row["dq_accuracy"]) for row in wall.released()] == [
        ("S1", "DE", 100)
    ]
    again = wall.publish(FILE)
    assert [row["id"] for row in again.passed] == ["S1", "S4"]
    assert again.report["warnings"] == ["stewards' decisions apply: 1 fixed value"]
    assert wall.states("S1") == ["quarantined", "passed"]


@pytest.mark.slow
def test_half_a_fix_is_kept_and_nothing_is_delivered(held):
    outcome = held.case("fix", "S2", "--set", "name=Borg")
    assert (outcome.status, held.delivered()) == (1, [])
    assert [each["check"] for each in outcome.json["records"][0]["findings"]] == ["country.source"]
    held.case("fix", "S2", "--set", "country=DE")
    assert [(row["name"], row["country"]) for row in held.released()] == [("Borg", "DE")]


@pytest.mark.slow
def test_a_fix_ends_for_good_once_the_provider_has_changed_the_value(held):
    held.case("fix", "S1", "--set", "country=DE")
    held.publish("id,name\nS1,Acme\nS4,Dora\n")  # leaving the term out is no change
    assert held.publish(FILE).passed[0]["id"] == "S1"
    held.accept(FILE.replace("Acme,Germany", "Acme,AT"))
    for _ in ("while that is under way", "and once it is in history"):
        assert held.publish(FILE).quarantined[0]["country"] == "Germany"
        held.cases()


@pytest.mark.slow
def test_in_bulk_by_check_and_value(held):
    options = ["--all", "--check", "country.source", "--where", "country=Germany"]
    assert held.case("fix", *options, "--set", "country=DE", "--dry-run").json["released"] == 1
    assert (len(held.cases()), held.delivered()) == (3, [])
    held.case("fix", *options, "--set", "country=DE")
    assert held.failing() == {"S2": ["name.required"], "S3": ["country.source"]}
    assert [case.key for case in held.cases(term="Name")] == ["S2"]
    assert held.case("counts").json == {"country.source": 1, "name.required": 1}


@pytest.mark.slow
def test_two_stewards_cannot_overwrite_each_other_unawares(held):
    held.case("fix", "S2", "--set", "name=Borg", "--revision", "1")
    late = held.case("fix", "S2", "--set", "name=Other", "--revision", "1")
    blind = held.case("fix", "S2", "--set", "name=Other")
    assert (late.status, "it is at revision 2, not 1" in late.stderr) == (2, True)
    assert (blind.status, "has fixed 'name' already" in blind.stderr) == (2, True)
    held.case("fix", "S1", "--set", "country=DE")
    assert "no open case" in held.case("discard", "S1", "--reason", "old").stderr
    held.case("fix", "S2", "--set", "name=Other", "--revision", "2")
    assert held.cases()[0].values["name"] == "Other"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fix", "S1", "S9", "--set", "country=DE"], "'S9': the feed has no such record"),
        (["fix", "S1", "--set", "county=DE"], "no term 'county'; the nearest is 'country'"),
        (["fix", "S1", "S1", "--set", "country=DE"], "named twice"),
        (["fix", "--all", "--where", "county=x", "--set", "name=x"], "has no term 'county'"),
        (["discard", "S1"], "a discard needs a reason"),
        (["waive", "S1", "--reason", "r", "--until", "2001-01-01"], "lies in the future"),
        (["waive", "S1", "--reason", "r", "--until", "soon"], "'soon' is no date"),
        (["waive", "S1", "--reason", "r", "--until", "1d", "--check", "name.required"], "not fail"),
        (["fix", "S1", "--set", "name=a\0b"], "holds a NUL"),
        (["discard", "--reason", "r"], "name the records"),
        (["undo", "S1"], "no fix, waiver or discard"),
    ],
)
def test_a_refusal_changes_nothing(held, arguments, words):
    before = held.cases()
    outcome = held.case(*arguments)
    assert (outcome.status, words in outcome.stderr) == (2, True), outcome.stderr
    assert (held.cases(), held.delivered()) == (before, [])


@pytest.mark.slow
def test_a_waiver_ends_by_itself_though_the_record_is_never_sent_again(held, clock):
    held.case("waive", "S2", "--until", "2d", "--reason", "new supplier")
    assert [(row["id"], row["dq_findings"]) for row in held.released()] == [("S2", "")]
    for days, is_held in ((1, False), (2, True)):
        clock.advance(days=days)
        end_due_waivers(held.manager.logs)
        assert ("S2" in held.failing()) == is_held
    assert held.explain("S2").revisions[-1].cause == "waiver ended"


@pytest.mark.slow
def test_a_discard_holds_until_the_record_changes_or_it_is_undone(held):
    held.case("discard", "S1", "S3", "--reason", "test data")
    findings = held.publish(FILE).quarantined[0]["dq_findings"]
    assert (findings, list(held.failing())) == ("country.source; record.discarded", ["S2"])
    held.publish(FILE.replace("Acme", "Acme AG"))
    held.case("undo", "S3")
    assert list(held.failing()) == ["S1", "S2", "S3"]


@pytest.mark.slow
def test_a_decision_waits_for_a_newer_message_with_its_record(held, monkeypatch):
    monkeypatch.setattr(own_entries, "_SECONDS_TO_WAIT", 0)
    held.accept("id,name,country\nS1,Acme AG,Germany\nS4,Dora,DE\n")
    assert "still under way" in held.case("fix", "S1", "--set", "country=DE").stderr
    assert held.case("fix", "S3", "--set", "country=FR").status == 0
    held.delivered()
    held.case("fix", "S1", "--set", "country=DE")
    assert [(row["name"], row["country"]) for row in held.released()] == [("Acme AG", "DE")]


@pytest.mark.slow
def test_a_fix_follows_no_other_record_with_its_key_and_takes_no_others_key(held):
    held.publish("id,name,country\nT,Paris SA,XX\nT,Berlin GmbH,XX\n")
    held.case("fix", "T", "--set", "country=FR")
    assert "another record has the key 'S4'" in held.case("fix", "T ~2", "--set", "id=S4").stderr
    held.case("fix", "T ~2", "--set", "id=T2", "--set", "country=DE")
    assert held.explain("T2").key == "T ~2"
    assert held.publish("id,name,country\nT,Berlin GmbH,XX\nT,Paris SA,XX\n").passed == []


@pytest.mark.slow
def test_a_fix_of_a_term_that_was_not_sent_of_a_list_and_of_a_typed_cell(wall):
    rules = [
        {"term": "name", "required": True},
        {"term": "tags", "pattern": "[a-z]+"},
        {"term": "price", "type": "number", "decimal": ",", "max": "10"},
    ]
    wall.add_feed({"key": ["id"], "derive": {"code": "upper(name)"}, "rules": rules})
    records = [{"id": "S1", "tags": ["a", "B"], "price": 99.5}]
    wall.publish(records)
    assert "is derived" in wall.case("fix", "S1", "--set", "code=X").stderr
    wall.case("fix", "S1", "--set", "name=Acme", "--set", 'tags=["a", "b"]', "--set", "price=9,5")
    wanted = {"name": "Acme", "tags": ["a", "b"], "price": "9,5", "code": "ACME"}
    rows = [*wall.released(), *wall.publish(records).passed]
    assert [{term: row[term] for term in wanted} for row in rows] == [wanted] * 2
    assert wall.states("S1") == ["quarantined", "passed"]
    assert wall.explain("S1", "name").values[0].origin is None


@pytest.mark.slow
def test_a_shifted_row_is_put_right(wall):
    wall.add_feed(RULES)
    shifted = "id,name,country\nS1,Acme, Inc.,US\nS2,Borg,DE\n"
    wall.publish(shifted)
    assert "can only be emptied" in wall.case("fix", "S1", "--set", "dq_surplus=x").stderr
    wall.case(
        "fix", "S1", "--set", "name=Acme, Inc.", "--set", "country=US", "--set", "dq_surplus="
    )
    assert [row["name"] for row in wall.publish(shifted).passed] == ["Acme, Inc.", "Borg"]


@pytest.mark.slow
def test_rulings_meet_each_message_of_a_bundle_and_each_batch_of_a_large_one(wall):
    wall.add_feed({"key": ["id"], "rules": RULES["rules"]})
    rows = (f"S{n},{'n' * 200},{'DE' if n % 100 else 'Germany'}" for n in range(60_000))
    large = "\n".join(["id,name,country", *rows])
    wall.publish(large)
    wall.case("waive", "S0", "--until", "1d", "--reason", "r")
    assert wall.case("fix", "--all", "--set", "country=DE").json["released"] == 599
    assert sorted(result.report["passed"] for result in wall.delivered()) == [1, 599]
    assert wall.publish(large).report["quarantined"] == 0
    for key in ("S1", "S100", "S2", "S0"):
        wall.accept([{"id": key, "name": "n", "country": "Germany"}])
    assert [[row["country"] for row in each.passed] for each in wall.delivered()] == [
        [],
        ["DE"],
        [],
        ["Germany"],
    ]


def test_a_closed_feed_takes_no_decision(held):
    held.fcd("feed", "retire", "f")
    assert "the feed 'f' is closed" in held.case("fix", "S1", "--set", "country=DE").stderr
    assert (len(held.cases()), held.delivered()) == (3, [])


def test_a_fix_in_bulk_skips_a_record_that_has_the_value(held):
    outcome = held.case("fix", "--all", "--set", "name=Acme", "--dry-run")
    assert outcome.stdout.count("its name has that value already") == 1


def test_too_few_filled_terms_cannot_be_waived(wall):
    wall.add_feed({"key": ["id"], "completeness": {"threshold": 100}})
    wall.publish("id,a,b\nS1,1,\n")
    outcome = wall.case("waive", "S1", "--until", "1d", "--reason", "r")
    assert ("no check to waive" in outcome.stderr, wall.delivered()) == (True, [])


@pytest.mark.slow
def test_a_fix_may_name_a_term_in_the_words_of_the_rules(wall):
    terms = "identifier,vocabulary,term\nC1,erp,Land\nC1,crm,country\nC2,erp,Firma\nC2,crm,name\n"
    wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", terms))
    wall.fcd("app", "set", "app", "--vocabulary", "erp")
    wall.fcd("app", "set", "crm", "--vocabulary", "crm")
    wall.add_feed({"vocabulary": "crm", "key": ["id"], "rules": RULES["rules"]})
    wall.publish("id,Land\nS1,Germany\n")
    outcome = wall.case("fix", "S1", "--set", "country=DE", "--set", "name=Acme")
    assert outcome.status == 0, outcome.stderr
    assert [(row["name"], row["country"]) for row in wall.released()] == [("Acme", "DE")]
    assert {each.name for each in wall.explain("S1").rulings} == {"Land", "Firma"}
