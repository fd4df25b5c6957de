"""A decision on a value becomes a rule, once it has been tried."""

import pytest

from fcd.errors import ConflictError, FcdError, ForbiddenError
from fcd.readers.source import Source
from fcd_dictionary.rule_sets import edits
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_manager.publish import submit
from fcd_manager.rule_fixes.always import RuleFix, fix_always
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import OPERATOR, Caller, Right
from tests.support.cranked import APP
from tests.support.dictionaries import SUPPLIERS

pytestmark = pytest.mark.slow

TEXT = """\
# Agreed with purchasing.
key: [id]
sensitive: [pin]
rules:
  - term: country   # as on the invoice
    source: iso3166-1

  - {term: pin, pattern: '[0-9]{4}'}
  - {term: name, min_length: 1}
"""
FILE = "id,name,country,pin\n1,A,D,1111\n2,B,D,\n3,C,F,3333\n4, Dora ,AT,4444\n5,E,AT,secret\n"


@pytest.fixture
def held(wall):
    assert wall.fcd("rules", "add", "r", wall.fcd.write("r.yaml", TEXT)).status == 0
    wall.add_feed(None, "--rule-set", "r")
    wall.publish(FILE)
    return wall


def always(wall, where, value, caller=OPERATOR, tried=None, check=None):
    """The first term of `where` is set."""
    matching, values = {"where": where, "check": check}, {next(iter(where)): value}
    fix = RuleFix(all=matching, values=values, tried=tried)
    return fix_always(wall.manager.logs, caller, "f", fix)


def confirmed(wall, *arguments, **options):
    return always(wall, *arguments, **options, tried=always(wall, *arguments, **options).tried)


def text_of(wall, version):
    with wall.manager.database.read() as session:
        return edits.text_of_version(session, "default", "r", version)


def added(outcome):
    return "".join(text for kind, text in outcome.difference if kind == "added")


def test_it_is_tried_first_and_tomorrows_value_needs_no_case(held):
    command = ["case", "fix", "--feed", "f", "--all", "--where", "country=D", "--set", "country=DE"]
    unconfirmed = held.fcd(*command, "--always")
    assert (unconfirmed.status, len(held.cases())) == (2, 4)
    for words in ("+     fix: [{map: {D: DE}}]", "turns that on", "' Dora ' to 'Dora'"):
        assert words in unconfirmed.stdout

    assert "Version 2 of r is active" in held.fcd(*command, "--always", "--yes").stdout
    assert [(row["id"], row["country"]) for row in held.released()] == [("1", "DE"), ("2", "DE")]
    second = confirmed(held, {"country": "F"}, "FR")
    assert (second.version, second.turns_cleaning_on) == (3, False)
    assert text_of(held, 3) == TEXT.replace("-1\n", "-1\n    fix: [{map: {D: DE, F: FR}}]\n")
    tomorrow = held.publish("id,name,country,pin\n6,F,D,\n7,G,F,\n")
    assert [row["country"] for row in tomorrow.passed] == ["DE", "FR"]

    assert held.fcd("rules", "rollback", "r").status == 0
    held.case("undo", "--decision", second.cases.decision)
    held.publish("id,name,country,pin\n8,H,F,\n")
    assert list(held.failing()) == ["3", "5", "8"]


def test_the_command_tells_how_to_clean_the_other_cases_and_to_take_all_back(held):
    held.publish("id,name,country,pin\n6,F,Germany,\n")
    command = ["case", "fix", "--feed", "f", "--all", "--where", "country=D", "--set", "country=DE"]
    lines = held.fcd(*command, "--always", "--yes").stdout.splitlines()
    recheck, *back, undo = (each.partition("fcd ")[2].split() for each in lines if "fcd " in each)
    assert "Always, by version 2 of r" in held.fcd("case", "decisions", "--feed", "f").stdout
    assert "the rules repair country to the same value" in held.fcd(*undo, "--dry-run").stderr
    held.fcd(*recheck)
    assert list(held.failing()) == ["3", "5"]

    assert [held.fcd(*each).status for each in back] == [0, 0]
    assert "the rules repair" not in held.fcd(*undo).stderr
    held.publish("id,name,country,pin\n7,G,Germany,\n")
    assert sorted(held.failing()) == ["1", "2", "3", "5", "7"]


def test_a_second_steward_must_try_again(held):
    late = always(held, {"country": "F"}, "FR")
    confirmed(held, {"country": "D"}, "DE")
    with pytest.raises(ConflictError, match="not as they were tried"):
        always(held, {"country": "F"}, "FR", tried=late.tried)
    with pytest.raises(ConflictError, match="not as they were tried"):
        always(held, {"country": "F"}, "FI", tried=always(held, {"country": "F"}, "FR").tried)
    assert list(held.failing()) == ["3", "5"]


def test_feeds_that_clean_by_the_same_rules_are_tried_too(held):
    for name, options in (("g", ["--clean"]), ("h", [])):
        held.add_feed(None, "--rule-set", "r", *options, name=name)
        held.publish("id,name,country,pin\n9,Z,D, 1234\n", feed=name)
    trials = always(held, {"country": "D"}, "DE").trials
    assert [(each.feed, each.newly_passing.records) for each in trials] == [("f", 2), ("g", 1)]


def test_what_cannot_become_a_rule(held):
    held.publish("id,name,country,pin\n6,F,AT, 4711\n", feed="f")
    assert "4711" not in always(held, {"country": "D"}, "DE").model_dump_json()
    assert "the new value fails too" in always(held, {"country": "D"}, "DD").warnings[0]
    for where, value, words in [
        ({"pin": "secret"}, "1234", "'pin' is sensitive"),
        ({"name": "E", "pin": "secret"}, "Eve", "'pin' is sensitive"),
        ({"country": "X"}, "DE", "no open case has this value"),
        ({"country": "D"}, "D", "would change nothing"),
    ]:
        with pytest.raises(FcdError, match=words):
            always(held, where, value)
    with held.manager.database.write() as session:
        edits.set_compatibility(session, OPERATOR, "r", Compatibility.FULL)
    with pytest.raises(FcdError, match="would break the full compatibility"):
        always(held, {"country": "D"}, "DE")


@pytest.mark.parametrize(
    ("rules", "where", "value", "fix", "tomorrow"),
    [
        ({"values": ["A"]}, {"v": "x"}, None, "{map: {x: ''}}", [None, None, None, None, "A"]),
        ({"required": True}, {"v": None}, "B", "{default: B}", ["x", "B", "x", "B", "A"]),
        (
            {"required": True},
            {"v": None, "the zip": "1"},
            "B",
            "{map: {'1': B}, by: the zip, when: v IS NULL}",
            ["x", "B", "x", None, "A"],
        ),
        (
            {"values": ["A", "B"]},
            {"v": "x", "the zip": "1"},
            "B",
            """{map: {x: B}, when: '"the zip" = ''1'''}""",
            ["B", None, "x", None, "A"],
        ),
        (
            {"values": ["A", "B"], "when": '"the zip" = 2'},
            {"v": "x"},
            "B",
            "{map: {x: B}}",
            ["x", None, "B", None, "A"],
        ),
        (
            {"values": ["B"], "fix": {"map": {"A": "x"}}},
            {"v": "x"},
            "B",
            "{map: {x: B}}",
            ["B", None, "B", None, "B"],
        ),
    ],
)
def test_the_fix_changes_only_what_was_decided(wall, rules, where, value, fix, tomorrow):
    entries = [{"term": "the zip", "type": "integer"}, {"term": "v", **rules}]
    wall.add_feed({"key": ["id"], "rules": entries}, "--clean")
    file = "id,the zip,v\n{0}1,1,x\n{0}2,1,\n{0}3,2,x\n{0}4,2,\n{0}5,1,A\n"
    wall.publish(file.format("a"))
    assert fix in added(confirmed(wall, where, value))
    result = wall.publish(file.format("b"))
    rows = sorted([*result.passed, *result.quarantined], key=lambda row: row["id"])
    assert [row["v"] for row in rows] == tomorrow


def test_the_rule_is_in_the_keepers_vocabulary_and_only_theirs_to_make(wall):
    wall.fcd("dictionary", "vocabulary", "crm", "--organization", "other")
    wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", SUPPLIERS))
    wall.fcd("app", "set", "app", "--vocabulary", "erp")
    wall.fcd("app", "add", "buyer", "--vocabulary", "crm", "--organization", "other")
    rules = {"vocabulary": "crm", "key": ["id"], "rules": [{"term": "country", "values": ["DE"]}]}
    wall.set_feed(rules, "--from", "app", "--to", "buyer", verb="add")

    def send(text):
        submit.submit(wall.manager.intake, APP, Submission(Source("in.csv", text), to="buyer"))
        wall.run()

    send(b"id,Land\n1,Frankreich\n")
    provider, keeper = (Caller("ann", each, Right.STEWARD) for each in ("default", "other"))
    decision = {"Land": "Frankreich"}, "Deutschland"
    with pytest.raises(ForbiddenError, match="only the stewards of 'other'"):
        always(wall, *decision, caller=provider)
    with pytest.raises(ForbiddenError, match="'default' must agree"):
        always(wall, *decision, caller=keeper)
    wall.set_feed(None, "--clean")
    assert "{term: country, values: [DE], fix: [{map: {FR: DE}}]}" in added(
        confirmed(wall, *decision, caller=keeper)
    )
    send(b"id,Land\n2,Frankreich\n")
    assert wall.failing() == {}
