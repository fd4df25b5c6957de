"""Every change is in the audit log, and every change to the log shows."""

import pytest

from tests.support.dictionaries import SUPPLIERS


def entries(fcd, *options):
    return fcd("audit", "list", "--limit", "0", "--json", *options).json


@pytest.mark.slow
def test_each_kind_of_change_is_told_with_before_after_and_why(wall_on_each_database):
    wall, fcd = wall_on_each_database, wall_on_each_database.fcd
    wall.add_feed({"key": ["id"], "rules": [{"term": "n", "type": "integer"}]})
    fcd("dictionary", "import", fcd.write("terms.csv", SUPPLIERS))
    wall.publish("id,n\nA,x\n")
    rules, plants = fcd.write("r.yaml", "key: [id]"), fcd.write("plants.csv", "code\nP1\n")
    for command, action, before, after in (
        (
            "case fix A --feed f --set n=1",
            "record.fixed",
            {"values": {"n": "x"}},
            {"values": {"n": "1"}},
        ),
        ("dictionary retire erp Fax", "term.changed", {"active": True}, {"active": False}),
        ("dictionary map erp Land Spanien ES", "value.added", None, {"shared_value": "ES"}),
        (f"rules add f {rules}", "rule-set.changed", {"active_version": 1}, {"active_version": 2}),
        ("rules rollback f", "rule-set.changed", {"active_version": 2}, {"active_version": 1}),
        (f"lists add plants {plants}", "list-version.added", None, {"row_count": 1}),
        ("feed set f --withhold", "feed.changed", {"withhold": False}, {"withhold": True}),
        (
            "app set crm --steward",
            "application.changed",
            {"is_steward": False},
            {"is_steward": True},
        ),
        ("app revoke crm", "token.changed", {"ends_at": None}, {}),
    ):
        assert fcd("--reason", f"why {command}", *command.split()).status == 0, command
        entry = entries(fcd, "--action", action)[0]
        assert (entry["reason"], entry["actor"].partition(":")[0]) == (f"why {command}", "operator")
        assert (before or {}).items() <= (entry["before"] or {}).items(), command
        assert after.items() <= entry["after"].items(), command
    assert entries(fcd, "--action", "records")[0]["after"]["added"] == 1
    count = len(entries(fcd))
    fcd("dictionary", "import", fcd.write("bad.csv", "vocabulary,term\nerp,New\nerp,\n"))
    verified = fcd("audit", "verify", "--json").json
    assert (verified["is_intact"], verified["entries"]) == (True, count)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (
            "UPDATE audit_entries SET actor = 'person:eve' WHERE number = 2",
            "entry 2 has been altered",
        ),
        ("UPDATE audit_entries SET details = '{}' WHERE number = 2", "details of entry 2"),
        ("UPDATE audit_entries SET details = NULL WHERE number = 2", "not to an erasure"),
        ("DELETE FROM audit_entries WHERE number = 2", "missing before entry 3"),
        ("DELETE FROM audit_entries WHERE number = 4", "ends at entry 3"),
    ],
)
def test_tampering_shows(wall, statement, words):
    with wall.manager.database.write() as session:
        session.connection().exec_driver_sql(statement)
    outcome = wall.fcd("audit", "verify")
    assert (outcome.status, words in outcome.stdout) == (1, True)


def test_a_forged_chain_shows_against_an_earlier_head(wall):
    head = wall.fcd("audit", "verify", "--json").json["head"]
    wall.fcd("app", "add", "later")
    assert wall.fcd("audit", "verify", "--head", head).status == 0
    with wall.manager.database.write() as session:
        session.connection().exec_driver_sql("DELETE FROM audit_entries")
        session.connection().exec_driver_sql(
            f"UPDATE audit_head SET number = 0, hash = '{'0' * 64}'"
        )
    assert [wall.fcd("audit", "verify", *more).status for more in ([], ["--head", head])] == [0, 1]
