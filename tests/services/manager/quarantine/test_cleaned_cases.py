"""On a feed that cleans, stewards work on the cleaned values, and can put back what was sent."""

import openpyxl
import pytest

pytestmark = pytest.mark.slow

RULES = {
    "key": ["id"],
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1", "severity": "warn"},
        {"term": "size", "fix": {"sql": "CAST(size AS INTEGER)"}},
        {"term": "unit", "fix": {"default": "EA"}},
    ],
}
FILE = "id,name,country,size,unit\n1,,Germany,1,\n2,,de,2,KG\n3,Ibis,DE,big,KG\n4,Owl,DE,huge,KG\n"


@pytest.fixture
def held(wall):
    wall.add_feed(RULES, "--clean")
    wall.publish(FILE)
    return wall


def fixed_terms(wall):
    return {case.key: [each.name for each in case.rulings] for case in wall.cases() if case.rulings}


def test_a_repair_is_shown_and_undone_by_putting_back_what_was_sent(held):
    case = held.case("show", "1").json
    assert (case["values"]["country"], case["values"]["unit"]) == ("DE", "EA")
    assert case["repaired"] == {"country": "Germany", "unit": None}
    assert "DE  (sent: 'Germany')" in held.fcd("case", "show", "1", "--feed", "f").stdout

    held.case("fix", "1", "--set", "country=DE")
    assert fixed_terms(held) == {}
    kept = held.case("fix", "1", "--set", "country=Germany", "--set", "unit=", "--set", "name=A")
    for rows in (held.released(), held.publish(FILE).passed):
        assert [(row["country"], row["unit"]) for row in rows] == [("Germany", None)]

    undone = held.case("undo", "--decision", kept.json["decision"]).json
    after = {each["name"]: each["values"][0]["after"] for each in undone["changes"]}
    assert after == {"country": "DE", "unit": "EA", "name": None}


def test_a_bulk_fix_undoes_no_repair_by_chance(held):
    outcome = held.case("fix", "--all", "--check", "name.required", "--set", "country=de").json
    assert [(each["key"], each["reason"]) for each in outcome["skipped"]] == [
        ("2", "its country is repaired from that value")
    ]
    assert {case.values["country"] for case in held.cases()} == {"DE"}


def test_taking_back_a_fix_freezes_nothing(held):
    held.case("fix", "2", "--set", "unit=L")
    held.case("fix", "2", "--set", "unit=KG", "--revision", "2")
    assert fixed_terms(held) == {}


def test_the_workbook_has_the_cleaned_values(held):
    held.fcd("case", "export", "cases.xlsx", "--feed", "f")
    book = openpyxl.load_workbook("cases.xlsx")
    sheet = book["cases"]
    assert [cell.value for cell in sheet[2][:6]] == ["1", "1", None, "DE", "1", "EA"]
    assert "country is repaired; sent: Germany" in sheet["G2"].value
    sheet["D3"] = "de"
    book.save("edited.xlsx")
    held.case("import", "edited.xlsx")
    assert fixed_terms(held) == {"2": ["country"]}
    assert [case.values["country"] for case in held.cases()] == ["DE", "de", "DE", "DE"]


@pytest.mark.parametrize(
    ("decision", "size"),
    [
        (["fix", "--set", "size=9"], "9"),
        (["fix", "--set", "size=big"], "big"),
        (["waive", "--until", "1d", "--reason", "so it is"], "big"),
    ],
)
def test_a_fix_that_has_failed_is_decided_like_any_finding(held, decision, size):
    assert held.failing()["3"] == ["size.fix"]
    values = [each["value"] for each in held.case("values", "--check", "size.fix").json]
    assert values == ["big", "huge"]
    held.case(*decision, "--all", "--check", "size.fix", "--where", "size=big")
    for rows in (held.released(), held.publish(FILE).passed):
        assert [(row["id"], row["size"]) for row in rows] == [("3", size)]


def test_a_new_value_is_in_the_unit_that_is_shown(wall):
    sizes = [{"term": each, "unit": "mm", "unit_term": "u", "max": 100} for each in "ab"]
    wall.add_feed({"key": ["id"], "rules": sizes}, "--clean")
    wall.publish("id,a,b,u\n1,20,2,INH\n")
    wall.case("fix", "1", "--set", "a=90")
    for rows in (wall.released(), wall.publish("id,a,b,u\n1,20,2,INH\n").passed):
        assert [(row["a"], row["b"], row["u"]) for row in rows] == [("90", "50.8", "MMT")]
    mended = wall.publish("id,a,b,u\n1,3,2,INH\n").passed
    assert [(row["a"], row["b"], row["u"]) for row in mended] == [("76.2", "50.8", "MMT")]
