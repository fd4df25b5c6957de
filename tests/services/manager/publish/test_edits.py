"""No edit stops a feed, and a feed that refuses messages says so."""

import json
import random
from functools import partial

import pytest

from fcd.errors import FcdError
from fcd.readers.source import Source
from fcd.values.written_times import end_of
from fcd_dictionary.lists.tables import ListVersion
from fcd_manager.feeds.feeds import FeedSettings, change_feed
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import now
from icsapi import Refused
from tests.support.cranked import APP, firewall
from tests.support.long_form import sized
from tests.support.quick import seeds

TERMS = """identifier,vocabulary,term
C1,erp,Name1
C1,crm,name
C2,erp,Werk
C2,crm,plant
C3,crm,city
"""
FILE = "id,Name1,Name2,Werk\n1,Acme,Ltd,10\n"
ON_PLANTS = {"key": ["id"], "rules": [{"term": "Werk", "source": "plants"}]}


def add_list(fcd, content):
    return fcd("lists", "add", "plants", fcd.write("plants.csv", content))


def add_rules(fcd, rules, name="f", *options):
    return fcd("rules", "add", name, fcd.write("r.json", json.dumps(rules)), *options)


def with_terms(wall):
    wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", TERMS))
    wall.fcd("app", "set", "app", "--vocabulary", "erp")
    wall.fcd("app", "set", "crm", "--vocabulary", "crm")


def passes(wall, **options):
    return len(wall.publish(FILE, **options).passed) == 1


@pytest.mark.slow
def test_a_rule_keeps_its_column_and_the_list_can_go_back(fcd, monkeypatch, database_url):
    with firewall(fcd, monkeypatch, database_url) as wall:
        add_list(fcd, "code\n10\n")
        wall.add_feed(ON_PLANTS)
        for content in ("town,code\nLyon,10\n", "Werk,town,code\nx,Lyon,10\n", "code\n10\n"):
            assert passes(wall)
            assert add_list(fcd, content).status == 0
            assert add_rules(fcd, ON_PLANTS | {"description": content}).status == 0
        assert passes(wall)
        assert "the rule set 'f' uses the column 'code'" in add_list(fcd, "town\nLyon\n").stderr
        assert "the feed 'f'" in add_rules(fcd, {"derive": {"Name2": "'x'"}}).stderr


def store_unchecked(wall, columns, row):
    """As an earlier release has added a version."""
    with wall.manager.database.read() as session:
        first = session.get_one(ListVersion, ("default", "plants", 1))
        second = {"version": 2, "column_names": columns, "content": [row]}
        session.add(ListVersion(**first.model_dump() | second))
        first.is_latest = False
        session.commit()


def test_a_list_that_gained_its_column_under_an_earlier_release_works_again(wall, fcd):
    add_list(fcd, "code\n10\n")
    wall.add_feed(ON_PLANTS)
    store_unchecked(wall, ["town", "code"], ["Lyon", "10"])
    assert passes(wall)


@pytest.mark.parametrize("repair", ["add", "rollback"])
@pytest.mark.slow
def test_a_broken_version_raises_one_alert_and_never_blocks_its_repair(wall, fcd, repair):
    add_list(fcd, "code\n10\n")
    wall.add_feed({"key": ["id"]})
    wall.set_feed(ON_PLANTS)
    wall.set_feed(None, "--withhold")
    assert passes(wall)
    store_unchecked(wall, ["a", "b"], ["1", "2"])
    for _ in range(3):
        with pytest.raises(FcdError):
            wall.accept(FILE)
    (alert,) = fcd("alerts", "--json").json
    assert "a message was refused: the rule set f: the list has 2 columns" in alert["text"]
    assert fcd("feed", "set", "f", "--deliver-all").status == 0
    if repair == "add":
        assert add_rules(fcd, {"key": ["id"]}, "f", "--compatibility", "full").status == 0
    else:
        assert fcd("rules", "rollback", "f").status == 0
    assert passes(wall)


@pytest.mark.slow
def test_an_edit_stops_a_feed_only_on_purpose_and_the_alert_quotes_no_file(wall, fcd):
    with_terms(wall)
    wall.accept(FILE, feed=None)
    strict = ("dictionary", "vocabulary", "erp", "--strict")
    assert "the feed 'app~crm' would refuse" in fcd(*strict).stderr
    clashing = fcd.write("r.json", '{"derive": {"Name2": "1"}}')
    added = fcd("feed", "add", "f", "--from", "app", "--to", "crm", "--rules", clashing)
    assert "the feed 'f' would refuse" in added.stderr
    assert [each["name"] for each in fcd("feed", "list", "--json").json] == ["app~crm"]
    assert fcd("--stop-feed", "app~crm", *strict).status == 0
    with pytest.raises(FcdError, match="DE44500105"):
        wall.accept("DE44500105,x\n1,2\n", feed=None)
    (alert,) = fcd("alerts", "--json").json
    assert "a strict vocabulary" in alert["text"]
    assert "DE44" not in alert["text"]


def test_a_providers_own_rules_keep_their_column(wall, fcd):
    add_list(fcd, "Werk,town\n10,Lyon\n")
    wall.add_feed(None)
    assert passes(wall, rules=Source("rules", json.dumps(ON_PLANTS).encode()))
    assert "the feed 'f' would refuse" in add_list(fcd, "town\nLyon\n").stderr


def test_terms_of_one_message_are_offered_no_common_concept(wall, fcd):
    def offers():
        queue = fcd("dictionary", "unknown", "--json").json
        return {gap["term"]: [each["identifier"] for each in gap["suggestions"]] for gap in queue}

    with_terms(wall)
    wall.add_feed(None)
    wall.accept("Name1,Name2,City1,City2\na,b,c,d\n")
    assert offers() == {"Name2": [], "City1": ["C3"], "City2": []}
    assert "the feed 'f'" in fcd("dictionary", "add", "erp", "Name2", "--identifier", "C1").stderr
    fcd("dictionary", "add", "erp", "Name3", "--identifier", "C1")
    (moved,) = fcd("dictionary", "move", "erp", "Name3", "--json").json
    assert (moved["identifier"] != "C1", moved["preferred"]) == (True, True)
    assert wall.accept("Name1,Name3\na,b\n").records == 1


def random_edit(fcd, chance):
    one = chance.choice
    vocabulary, concept = one(["erp", "crm"]), one(["C1", "C2", "C3"])
    term = one(["Name1", "Name2", "Werk", "id", "name", "plant"])
    columns = chance.sample(["code", "town", "Werk"], chance.randint(1, 3))
    rows = fcd.write("l.csv", f"{','.join(columns)}\n{','.join('1' * len(columns))}\n")
    rules = {
        "key": one([["id"], ["id"], ["absent"], []]),
        "derive": one([{}, {}, {term: "'x'"}]),
        "rules": [{"term": term, "source": one(["plants", "plants#code", "plants#town"])}],
    } | one([{}, {"vocabulary": vocabulary}])
    rules = fcd.write("r.json", json.dumps(rules))
    imported = fcd.write("i.csv", f"identifier,vocabulary,term\n{concept},{vocabulary},{term}\n")
    return one(
        [
            ("lists", "add", "plants", rows),
            ("rules", "add", one(["f", "own"]), rules, "--compatibility", "none"),
            ("rules", "add", one(["f", "own"]), rules, "--compatibility", "none"),
            ("rules", "rollback", one(["f", "own"]), *one([(), ("--version", 2)])),
            ("dictionary", "add", vocabulary, term, "--identifier", concept),
            ("dictionary", "import", imported),
            ("dictionary", "move", vocabulary, term, *one([(), (concept,)])),
            ("dictionary", "retire", vocabulary, term),
            ("dictionary", "map", vocabulary, term, "10", "X"),
            ("dictionary", "concept", concept, one(["--retire", "--restore"])),
            ("dictionary", "vocabulary", vocabulary, one(["--strict", "--lenient"])),
            ("app", "set", one(["app", "crm"]), "--vocabulary", one([vocabulary, ""])),
            ("feed", "set", "f", one(["--from-vocabulary", "--to-vocabulary"]), vocabulary),
            ("feed", "set", "f", "--rule-set", one(["f", "own", ""])),
            ("feed", "set", "f", one(["--delta", "--snapshot"])),
            ("feed", "set", "f", "--input-format", one(["csv", "xml"])),
            ("feed", "add", "g", "--from", "app", "--to", "crm"),
        ]
    )


@pytest.mark.parametrize("seed", seeds(sized(usual=3, long=5)))
@pytest.mark.slow
def test_no_accepted_edits_leave_a_feed_unable_to_take_its_last_message(wall, fcd, seed):
    chance, refused = random.Random(seed), 0
    with_terms(wall)
    add_list(fcd, "code\n10\n")
    wall.add_feed(ON_PLANTS, "--snapshot")
    add_rules(fcd, {}, "own")
    file = "id,Name1,Name2,Werk,dq_delete\n1,a,b,10,\n2,,,,true\n" if seed % 2 else FILE
    message = Submission(
        Source("in.csv", file.encode()),
        to="crm",
        feed=chance.choice(["f", None]),
        rule_set=chance.choice(["own", None]),
        snapshot=chance.choice([True, None]),
    )
    submit.submit(wall.manager.intake, APP, message)
    for _ in range(30):
        outcome = fcd(*random_edit(fcd, chance))
        assert outcome.status in (0, 2), outcome.stderr
        refused += "would refuse its sender's last message" in outcome.stderr
        if outcome.status == 0:
            assert submit.submit(wall.manager.intake, APP, message).records == 1
    assert 0 < refused < 20


def test_a_rollback_goes_to_the_version_that_was_active_before(fcd):
    def roll_back(*options):
        return fcd("rules", "rollback", "r", *options, "--json").json["active_version"]

    for number in "123":
        add_rules(fcd, {"description": number}, "r")
    assert roll_back() == 2
    add_rules(fcd, {"description": "4"}, "r")
    assert [roll_back(), roll_back("--version", 3), roll_back(), roll_back()] == [2, 3, 2, 1]
    assert "no version of 'r' was active before" in fcd("rules", "rollback", "r").stderr


@pytest.mark.slow
def test_no_time_at_all_and_names_that_differ_in_case_are_refused(wall, fcd):
    wall.add_feed({"key": ["id"]})
    for option in ("--schedule", "--keep-payloads", "--keep-history"):
        assert "must be longer than '0d'" in fcd("feed", "set", "f", option, "0d").stderr
    with pytest.raises(FcdError, match="no time at all"):
        end_of("0d", now())
    add_list(fcd, "code\n10\n")
    fcd("dictionary", "vocabulary", "erp")
    for twin in (
        ("app", "add", "CRM"),
        ("app", "add", "new", "--organization", "Default"),
        ("feed", "add", "F", "--from", "crm", "--to", "app"),
        ("rules", "add", "F", "rules.json"),
        ("lists", "add", "Plants", "plants.csv"),
        ("dictionary", "vocabulary", "ERP"),
    ):
        assert "since case does not count" in fcd(*twin).stderr, twin
    with wall.manager.database.engine.begin() as connection:  # as an earlier release allowed
        connection.exec_driver_sql(
            "INSERT INTO applications (name, organization, is_steward, uses_kafka)"
            " VALUES ('CRM', 'default', 0, 1)"
        )
    assert [fcd("app", "set", name, "--steward").status for name in ("crm", "CRM")] == [0, 0]


def test_a_deletion_does_not_hide_the_feeds_other_columns(wall, fcd):
    wall.add_feed({"key": ["id"]})
    assert passes(wall)
    wall.publish("id,dq_delete\n1,true\n")
    clashing = {"key": ["id"], "derive": {"Name2": "'x'"}}
    assert "the feed 'f'" in add_rules(fcd, clashing, "f", "--compatibility", "none").stderr


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--header-row", "9"], 2),
        (["--encoding", "utf-16"], 2),
        (["--delimiter", ";"], 2),
        (["--quote", "none"], 2),
        (["--escape", "\\"], 2),
        (["--quote", '"', "--escape", "none", "--short-rows"], 0),
        (["--header-row", "1", "--delimiter", ",", "--encoding", "utf-8"], 0),
    ],
)
def test_reading_options_that_would_not_fit_are_asked_about(wall, fcd, options, status):
    wall.add_feed({"key": ["id"]})
    assert passes(wall)
    assert (fcd("feed", "set", "f", *options).status, passes(wall)) == (status, True)


def test_a_reading_option_leaves_the_feeds_others(wall, fcd):
    def reader(*options):
        return fcd("feed", "set", "f", *options, "--json").json[0]["reader"]

    wall.add_feed({"key": ["id"]}, "--quote", "none")
    assert reader("--encoding", "cp1250") == {"quote": "", "encoding": "cp1250"}
    assert reader("--detect", "--short-rows") == {"short_rows": True}
    assert reader("--detect") == {}


def test_a_feed_between_organizations_loses_its_agreement_only_on_purpose(wall, fcd):
    fcd("app", "add", "far", "--organization", "other")
    fcd("feed", "add", "x", "--from", "app", "--to", "far")
    send = partial(wall.client("app").publish, [{"id": "1"}], "far")
    send()

    def save(may_stop=(), **settings):
        steward = Caller("sam", "other", Right.STEWARD, "person", may_stop=frozenset(may_stop))
        with wall.manager.database.used_by(steward).write() as session:
            return change_feed(session, steward, "x", FeedSettings(**settings)).is_agreed

    assert save(withhold=False)
    with pytest.raises(FcdError, match=r"'x' would refuse .* agrees again"):
        save(withhold=True)
    assert not save(["x"], withhold=True)
    with pytest.raises(Refused, match="'x' has changed, and awaits agreement"):
        send()
    assert "waits for the other organization" in fcd("alerts", "--json").json[0]["text"]


def test_a_feed_that_is_sent_snapshots_does_not_turn_to_deltas_unawares(wall):
    wall.add_feed({"key": ["id"]}, "--snapshot")
    assert passes(wall, snapshot=True)
    assert "it is sent as a snapshot" in wall.fcd("feed", "set", "f", "--delta").stderr
    assert passes(wall, snapshot=True)
