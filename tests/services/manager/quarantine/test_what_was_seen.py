"""A decision covers what the steward saw, and no more."""

from unittest import mock

import polars as pl
import pytest
from sqlmodel import update

from fcd_manager.history.storage import value_blocks
from fcd_manager.history.tables import FeedHistory, Ruling
from fcd_manager.quarantine.cases import CaseFilter, list_cases
from fcd_manager.quarantine.ruling_ends import end_due_waivers
from fcd_manager.results import identity
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.pages import Paging
from tests.support.receivers import Receiver

RULES = {
    "key": ["id"],
    "missing": ["n/a"],
    "derive": {"twice": '2 * "limit"'},
    "rules": [
        {"term": "limit", "type": "integer", "max": 1000},
        {"term": "country", "source": "iso3166-1"},
        {"term": "name", "required": True},
    ],
}
HEAD = "id,limit,country,name\n"
FOR_A_DAY = ("--until", "1d", "--reason", "agreed")


@pytest.fixture
def crm(wall):
    wall.add_feed(RULES)
    return Receiver(wall.client("crm"), wall.run)


def limits(crm):
    return {key: values[0] for key, values in crm.table().items()}


def send(wall, *rows):
    wall.accept(HEAD + "\n".join(rows))
    wall.run()


@pytest.mark.parametrize(("options", "delivered"), [((), "1001"), (("--any-value",), "999999")])
@pytest.mark.slow
def test_a_waiver_holds_for_the_value_that_was_waived(wall, crm, options, delivered):
    send(wall, "A,1001,DE,a")
    wall.case("waive", "A", *FOR_A_DAY, *options)
    send(wall, "A,999999,DE,a")
    assert limits(crm) == {"A": delivered}
    send(wall, "A, 1001 ,FR,b")
    assert (crm.table()["A"][1], wall.failing()) == ("FR", {})


@pytest.mark.parametrize(
    "rule",
    [
        {"term": "n", "check": "CAST(n AS INT) <= CAST(m AS INT)"},
        {"term": "gap", "type": "integer", "max": 0},
    ],
    ids=["a condition", "a derived term"],
)
@pytest.mark.slow
def test_a_waiver_holds_for_all_the_values_that_its_check_reads(wall, rule):
    derive = {"gap": "CAST(n AS INT) - CAST(m AS INT)"}
    wall.add_feed({"key": ["id"], "derive": derive, "rules": [rule]})
    wall.publish("id,n,m,other\nA,5,4,x\n")
    wall.case("waive", "A", *FOR_A_DAY)
    assert len(wall.publish("id,n,m,other\nA,5,4,y\n").passed) == 1
    assert wall.publish("id,n,m,other\nA,5,0,y\n").passed == []


@pytest.mark.slow
def test_a_waiver_of_a_fixed_value_covers_no_later_fix(wall, crm):
    send(wall, "A,5000,DE,a")
    wall.case("fix", "A", "--set", "limit=1001")
    wall.case("waive", "A", *FOR_A_DAY)
    send(wall, "A,5000,DE,b")
    assert crm.table()["A"][:3] == ("1001", "DE", "b")
    outcome = wall.case("fix", "A", "--set", "limit=2000", "--revision", wall.explain("A").revision)
    assert (outcome.json["quarantined"], limits(crm)) == (1, {})


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.slow
def test_waivers_from_before_the_upgrade_are_tied_to_their_values(wall, crm, is_recorded):
    send(wall, "A,1001,DE,a", "B,1001,DE,b")
    wall.case("waive", "--all", "--any-value", *FOR_A_DAY)
    send(wall, "B,999999,DE,b")
    if is_recorded:
        wall.cases()
    with wall.manager.database.write() as session:
        session.exec(update(Ruling).values(value=None, sent=None, decision=None))
        session.exec(update(FeedHistory).values(needs_upgrade=True))
    send(wall, "A,1001,FR,a")
    end_due_waivers(wall.manager.logs)
    assert (limits(crm), wall.failing()) == ({"A": "1001"}, {"B": ["limit.max"]})
    send(wall, "A,1002,FR,a")
    assert list(wall.failing()) == ["A", "B"]
    assert [each["records"] for each in wall.case("decisions").json] == [2]


@pytest.mark.slow
def test_cases_without_a_key_from_before_the_upgrade_are_merged(wall):
    wall.add_feed({"rules": RULES["rules"][1:2], "sensitive": ["pin"]})
    text = "country,pin\nXX,1\nYY,1\nYY,1\n4711,\n"

    def as_then(found):
        return found.with_columns(key=pl.format("{}:{}", "message", "number in message"))

    with (
        mock.patch.object(identity, "_with_storable_keys", as_then),
        mock.patch.object(value_blocks, "FORMAT_VERSION", 1),
    ):
        first, *_ = (wall.publish(text).id for _ in range(3))
        assert len(wall.cases()) == 12
        wall.case("fix", f"{first}:1", "--set", "country=DE")
        wall.delivered()
    with wall.manager.database.write() as session:
        session.exec(update(FeedHistory).values(needs_upgrade=True))
    shown = list_cases(
        wall.manager.logs, Caller("v", None, Right.VIEWER), "f", CaseFilter(), Paging()
    )
    assert sorted(case.values["country"] for case in shown.items) == ["***", "YY", "YY"]
    assert [row["country"] for row in wall.publish(text).passed] == ["DE"]
    assert len(wall.cases()) == 3


@pytest.mark.slow
def test_under_a_filter_by_term_only_its_checks_are_waived(wall, crm):
    send(wall, "A,1001,XX,a", "B,1,YY,b", "C,1001,DE,c")
    told = wall.case("waive", "--all", "--term", "country", *FOR_A_DAY).json
    assert [(each["name"], each["records"]) for each in told["changes"]] == [("country.source", 2)]
    assert wall.failing() == {"A": ["limit.max"], "C": ["limit.max"]}


@pytest.mark.slow
def test_all_that_match_are_those_of_the_preview(wall, crm):
    send(wall, "A,1,XX,a", "B,1,XX,b", "C,1,XX,c")
    preview = wall.case("discard", "--all", "--reason", "tests", "--dry-run").json
    (change,) = preview["changes"]
    assert change["values"] == [{"before": "XX", "after": None, "records": 3}]
    send(wall, "B,1,DE,b", "C,1,YY,c", "D,1,XX,d")
    told = wall.case("discard", "--all", "--reason", "tests", "--seen", preview["seen"]).json
    assert [each["key"] for each in told["skipped"]] == list(wall.failing()) == ["C", "D"]
    assert wall.explain("A").state == "discarded"


@pytest.mark.parametrize(("answer", "left"), [(True, ["C"]), (False, ["A", "B", "C"])])
@pytest.mark.slow
def test_a_terminal_is_asked_first(wall, crm, answer, left):
    send(wall, "A,1,XX,a", "B,1,YY,b")

    def confirm(_question):
        send(wall, "C,1,XX,c")
        return answer

    with (
        mock.patch("fcd_app.cli.outcomes._is_terminal", return_value=True),
        mock.patch("typer.confirm", confirm),
    ):
        told = wall.fcd("case", "fix", "--all", "--set", "country=DE", "--feed", "f")
    assert "set country: 2 records\n        1  'XX' to 'DE'\n" in told.stdout
    assert list(wall.failing()) == left


@pytest.mark.parametrize(
    ("only", "countries"), [("empty", "DE DE XX FR"), ("failing", "- n/a DE FR"), (None, "DE " * 4)]
)
@pytest.mark.slow
def test_a_value_is_set_only_where_it_is_meant(wall, crm, only, countries):
    send(wall, "A,1,,", "B,1,n/a,", "C,1,XX,", "D,1,FR,")
    told = wall.case("fix", "--all", "--set", "country=DE", *(["--only", only] if only else []))
    assert [case.values["country"] or "-" for case in wall.cases()] == countries.split()
    assert told.json["changes"][0]["good_values"] == (0 if only else 1)


@pytest.mark.slow
def test_a_case_that_a_bulk_decision_does_not_fit_is_skipped_and_named(wall, crm):
    send(wall, "A,1,XX,a", "B,1,XX,b")
    wall.case("fix", "A", "--set", "country=YY")
    told = wall.fcd("case", "fix", "--all", "--set", "country=DE", "--feed", "f").stdout
    assert "has fixed 'country' already; to replace that, choose its case: A\n" in told
    assert list(wall.failing()) == ["A"]


@pytest.mark.slow
def test_a_decision_is_undone_as_a_whole_and_nothing_else_with_it(wall, crm):
    send(wall, "A,1001,XX,a", "B,1,XX,b", "C,1,XX,c", "D,1,XX,d")
    wall.case("waive", "A", "--check", "limit.max", *FOR_A_DAY)
    bulk = wall.case("fix", "--all", "--set", "country=DE").json["decision"]
    later = wall.case("fix", "B", "--set", "country=FR", "--revision", "2").json["decision"]
    send(wall, "C,1,AT,c")
    wall.accept("id,dq_delete\nD,true\n")
    wall.run()
    listed = [(d["id"], d["records"], d["in_force"]) for d in wall.case("decisions").json]
    assert listed[:2] == [(later, 1, 1), (bulk, 4, 2)]

    told = wall.case("undo", "--decision", bulk).json
    assert [each["key"] for each in told["skipped"]] == ["B", "C", "D"]
    send(wall, "D,1,XX,d")
    assert wall.failing() == {"A": ["country.source"], "D": ["country.source"]}
    assert {key: values[1] for key, values in crm.table().items()} == {"B": "FR", "C": "AT"}
    wall.case("undo", "--decision", later)
    assert crm.table()["B"][1] == "DE"
    assert wall.case("undo", "--decision", later).json["records"] == []
    assert "has no decision" in wall.case("undo", "--decision", "0" * 32).stderr


@pytest.mark.slow
def test_closed_cases_come_with_the_latest_first(wall, crm):
    send(wall, "A,1,XX,a", "B,1,XX,b", "C,1,XX,c")
    for key in "BCA":
        wall.case("fix", key, "--set", "country=DE")
    assert [case.key for case in wall.cases(are_open=False)] == ["A", "C", "B"]


@pytest.mark.slow
def test_records_and_their_entries_are_found_by_what_is_shown(wall, crm):
    send(wall, "Nord-1,1,DE,Müller GmbH", "Süd-1,1,XX,NORDLICHT", "West-1,1,XX,Ibis")
    wall.case("fix", "West-1", "--set", "name=Nordstern", "--reason", "renamed")

    def found(text):
        return [
            (e["key"], e["value"]) for e in wall.fcd("find", text, "--feed", "f", "--json").json
        ]

    assert found("nord") == [("Nord-1", "Nord-1"), ("West-1", "Nordstern"), ("Süd-1", "NORDLICHT")]
    assert (found("MÜLL"), found("ibis"), found("%")) == ([("Nord-1", "Müller GmbH")], [], [])
    send(wall, "T,1,TR,İstanbul Straße")
    assert found("istanbul strasse") == found("İSTANBUL") == [("T", "İstanbul Straße")]
    (entry,) = wall.fcd("audit", "list", "--subject", "West-1", "--json").json
    kind, _, name = entry["actor"].partition(":")
    shown = wall.fcd("audit", "list", "--actor", f"{name.upper()} ({kind})", "--json").json
    assert (entry["key"], shown[0]) == ("West-1", entry)


def test_a_check_that_only_warns_is_marked_among_the_counts(wall):
    checks = [{"term": "a", "required": True}, {"term": "b", "required": True, "severity": "warn"}]
    wall.add_feed({"key": ["id"], "rules": checks})
    wall.publish("id,a,b\nA,,\n")
    told = wall.fcd("case", "counts", "--feed", "f").stdout
    assert told.split() == ["1", "a.required", "1", "b.required", "(warning", "only)"]
