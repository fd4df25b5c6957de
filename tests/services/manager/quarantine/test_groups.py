"""The open cases are grouped by value, and one decision mends a group."""

from functools import partial

import pytest

from fcd_manager.quarantine.cases import CaseFilter
from fcd_manager.quarantine.groups import list_groups
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.pages import Paging
from tests.support.quarantine import IBAN, WRONG_IBAN

pytestmark = pytest.mark.slow

RULES = {
    "key": ["id"],
    "sensitive": ["iban"],
    "rules": [
        {"term": "city", "required": True, "determined_by": ["zip"]},
        {"term": "country", "source": "iso3166-1"},
        {"term": "iban", "format": "iban"},
    ],
}
FILE = f"""\
id,zip,city,country,iban
1,1,Graz,D,
2,1,Graz, D ,
3,1,,D,
4,1,,Germany,
5,2,,Germany,{WRONG_IBAN}
6,1,Linz,AT,{IBAN}0
7,1,Graz,{IBAN},
"""


@pytest.fixture
def held(wall):
    wall.add_feed(RULES)
    wall.publish(FILE)
    return wall


def groups(wall, *options):
    found = wall.case("values", *options).json
    return [(each["cases"], each["check"], each["where"], each["suggestions"]) for each in found]


def test_groups_come_largest_first_and_without_secrets(held):
    assert groups(held) == [
        (3, "country.source", {"country": "D"}, []),
        (2, "city.required", {"city": None, "zip": "1"}, ["Graz"]),
        (2, "country.source", {"country": "Germany"}, ["DE"]),
        (2, "iban.format", {}, []),
        (1, "city.determined_by", {"city": "Linz", "zip": "1"}, ["Graz"]),
        (1, "city.required", {"city": None, "zip": "2"}, []),
        (1, "country.source", {}, []),
    ]
    assert [each[1] for each in groups(held, "--term", "IBAN")] == ["iban.format"]
    assert IBAN[:8] not in held.case("values").stdout
    assert "country=Germany  suggested: 'DE'" in held.fcd("case", "values", "--feed", "f").stdout

    viewer, seen, paging = Caller("vera", "default", Right.VIEWER), [], Paging(limit=2)
    page_of = partial(list_groups, held.manager.logs, viewer, "f", CaseFilter())
    while (page := page_of(paging)).next:
        seen, paging = seen + page.items, Paging(page.next, 2)
    assert [each.where for each in seen + page.items] == [each[2] for each in groups(held)]
    assert not any(each.suggestions for each in seen)


def test_one_decision_mends_a_group_and_names_no_other_case(held):
    held.case("fix", "4", "--set", "country=D")
    of_check = CaseFilter(check="country.source")
    largest = list_groups(held.manager.logs, OPERATOR, "f", of_check, Paging(limit=1)).items[0]
    assert (largest.value, largest.cases) == ("D", 4)

    chosen = ["--all", "--check", "country.source", "--where", "country=D"]
    outcome = held.case("fix", *chosen, "--set", "country=DE").json
    assert (outcome["released"], outcome["quarantined"], outcome["skipped"]) == (2, 2, [])
    held.case("fix", "--all", "--where", "city=", "--where", "zip=1", "--set", "city=Graz")
    released = {row["id"]: (row["city"], row["country"]) for row in held.released()}
    assert released == dict.fromkeys("1234", ("Graz", "DE"))
