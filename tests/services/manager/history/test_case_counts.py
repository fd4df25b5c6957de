"""The counts that a ledger keeps are those of the cases themselves, whatever has happened."""

from collections import Counter

import pytest

from fcd.checks.parse import parse_rules
from fcd.rules.document import Node
from fcd_manager.quarantine.cases import open_case_counts
from fcd_runtime.callers import OPERATOR

RULES = {
    "key": ["id"],
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1", "max_length": 2},
    ],
}


def total_of(wall):
    counts, cases = open_case_counts(wall.manager.logs, OPERATOR, "f"), wall.cases()
    assert counts.checks == Counter(check for case in cases for check in case.checks)
    assert counts.terms == Counter(term for case in cases for term in case.terms)
    assert counts.total == len(cases)
    return counts.total


@pytest.mark.slow
def test_the_counts_follow_messages_decisions_and_erasure(wall_on_each_database):
    wall = wall_on_each_database
    wall.add_feed(RULES, "--snapshot")
    assert total_of(wall) == 0
    wall.publish("id,name,country\n1,,Germany\n2,B,XX\n3,,DE\n4,D,DE\n5,,FR\n")
    assert total_of(wall) == 4
    wall.case("fix", "1", "--set", "country=DE")
    wall.case("discard", "2", "--reason", "a test")
    assert total_of(wall) == 3
    assert wall.fcd("erase", "3", "--feed", "f", "--yes").status == 0
    assert total_of(wall) == 2
    wall.delivered()
    wall.publish("id,name,country\n1,A,Germany\n2,B,XX\n4,D,Spain\n6,,\n")
    assert total_of(wall) == 2
    wall.case("undo", "2")
    assert total_of(wall) == 3


def test_a_long_list_means_what_a_short_one_does():
    codes = [f" c{number} " for number in range(1500)]
    rules = [{"term": "a", "source": "codes"}]
    document = Node.of({"rules": rules, "lists": {"codes": codes}})
    as_rows = Node.of({"rules": rules, "lists": {"codes": [[code] for code in codes]}})
    assert document.plain()["lists"]["codes"] == codes
    assert parse_rules(document).fingerprint == parse_rules(as_rows).fingerprint
