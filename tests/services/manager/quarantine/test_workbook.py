"""Stewards edit the cases in a spreadsheet, for which openpyxl stands in."""

from datetime import date

import openpyxl
import pytest

DAY, LONG_AGO = date(2027, 3, 4), date(1950, 1, 1)
RULES = {
    "key": ["id"],
    "rules": [
        {"term": "name", "required": True},
        {"term": "country", "source": "iso3166-1"},
        {"term": "city", "determined_by": ["zip"]},
    ],
}
FILE = """\
id,country,zip,city
007,Germany,01067,=Dresden
008,XX,01067,=Dresden
009,YY,01067," Leipzig
"
010,ZZ,01067,=Dresden
"""


@pytest.fixture
def book(wall):
    wall.add_feed(RULES)
    wall.publish(FILE)
    assert wall.fcd("case", "export", "cases.xlsx", "--feed", "f").status == 0
    return openpyxl.load_workbook("cases.xlsx")


def cell(book, key, name):
    header, *rows = book["cases"].rows
    return next(row for row in rows if row[0].value == key)[[c.value for c in header].index(name)]


def hand_back(wall, book, edits):
    for key, values in edits.items():
        for name, value in values.items():
            edited = cell(book, key, name)
            edited.value = value
            edited.data_type = "s" if value else "n"
    book.save("edited.xlsx")
    return wall.case("import", "edited.xlsx")


def test_the_failing_cells_are_marked_and_all_is_text(book):
    marked = [name for name in ("id", "country", "city", "name") if cell(book, "009", name).comment]
    assert marked == ["country", "city", "name"]
    assert (cell(book, "007", "zip").value, cell(book, "007", "city").data_type) == ("01067", "s")


@pytest.mark.slow
def test_unchanged_it_releases_none(wall, book):
    before = wall.cases()
    assert hand_back(wall, book, {}).json["quarantined"] == 4
    assert (wall.cases(), wall.delivered()) == (before, [])


@pytest.mark.slow
def test_fixes_waivers_and_discards_in_one(wall, book):
    edits = {
        "007": {"country": "DE", "name": "=1+1"},
        "008": {
            "name": "B",
            "dq_decision": "Waive",
            "dq_reason": "new state",
            "dq_until": "2999-01-01",
        },
        "009": {"dq_decision": "discard", "dq_reason": "a test"},
    }
    outcome = hand_back(wall, book, edits).json
    assert [each["state"] for each in outcome["records"]] == [
        "passed",
        "passed",
        "discarded",
        "quarantined",
    ]
    released = sorted((row["id"], row["name"], row["country"]) for row in wall.released())
    assert released == [("007", "=1+1", "DE"), ("008", "B", "XX")]
    rulings = [(each.kind, each.name) for each in wall.explain("008").rulings]
    assert rulings == [("fix", "name"), ("waiver", "country.source")]


@pytest.mark.slow
def test_only_an_edited_row_conflicts_with_another_steward(wall, book):
    wall.case("fix", "008", "--set", "name=Borg")
    assert hand_back(wall, book, {"007": {"name": "A"}}).status == 1
    assert wall.cases()[1].values["name"] == "Borg"
    refused = hand_back(
        wall, book, {"007": {"name": None}, "008": {"name": "B"}, "010": {"name": "D"}}
    )
    assert "edited.xlsx, line 3: '008': it is at revision 2, not 1" in refused.stderr
    assert wall.cases()[3].revision == 1


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"dq_decision": "delete"}, "line 2: dq_decision is 'waive', 'discard' or empty"),
        ({"dq_decision": "waive", "dq_reason": "r"}, "needs an end"),
        ({"dq_revision": None}, "line 2: a row needs its dq_key and its dq_revision"),
        ({"dq_feed": "g"}, "the row is of the feed 'g'"),
    ],
)
def test_a_faulty_row_is_named(wall, book, edit, words):
    assert words in hand_back(wall, book, {"007": edit}).stderr


@pytest.mark.parametrize(
    ("rules", "typed", "delivered"),
    [
        ({"decimal": ",", "rules": [{"term": "v", "type": "number"}]}, 1.234, "1,234"),
        ({"rules": [{"term": "v", "type": "number", "decimal": ","}]}, -1234.5, "-1234,5"),
        ({"rules": [{"term": "v", "type": "number", "decimal": ","}]}, "1.234", "1.234"),
        ({"rules": [{"term": "v", "type": "number"}]}, 1.5, "1.5"),
        ({"rules": [{"term": "v", "type": "date", "date_format": "%m/%d/%Y"}]}, DAY, "03/04/2027"),
        ({"rules": [{"term": "v", "type": "date"}]}, DAY, "2027-03-04"),
        ({"date_format": "%d.%m.%y", "rules": [{"term": "v", "type": "date"}]}, LONG_AGO, None),
    ],
)
@pytest.mark.slow
def test_a_typed_cell_is_written_in_the_feeds_spelling(wall, rules, typed, delivered):
    wall.add_feed({"key": ["id"], **rules})
    wall.publish("id,v\nA,?\n")
    wall.fcd("case", "export", "cases.xlsx", "--feed", "f")
    book = openpyxl.load_workbook("cases.xlsx")
    edited = cell(book, "A", "v")
    edited.number_format, edited.value = "General", typed
    book.save("cases.xlsx")
    outcome = wall.case("import", "cases.xlsx")
    assert [row["v"] for row in wall.released()] == ([delivered] if delivered else [])
    assert ("line 2: the date in 'v' cannot be" in outcome.stderr) == (not delivered)


def test_the_cell_with_a_formula_is_the_one_that_fails(wall):
    wall.add_feed({"key": ["id"]})
    wall.publish("id,note,city\nS1,=SUM(A1),Ulm\n")
    wall.fcd("case", "export", "cases.xlsx", "--feed", "f")
    book = openpyxl.load_workbook("cases.xlsx")
    assert [name for name in ("id", "note", "city") if cell(book, "S1", name).comment] == ["note"]
    assert wall.case("fix", "S1", "--set", "note=sum").json["released"] == 1


@pytest.mark.slow
def test_a_file_that_no_export_has_written_is_refused(wall, book):
    for content, words in {
        "dq_key,name\n007,A\n": "the column 'dq_revision' is absent",
        "dq_key,dq_revision,name\n007,9,A\n": "line 2: '007' has no revision 9",
        "dq_key,dq_revision,name\n008,1,B\n007,1,A,Inc\n": "line 3: ",
        "dq_key,dq_revision,dq_until\n007,1,soon\n": "line 2: 'soon' is no date",
    }.items():
        assert words in wall.case("import", wall.fcd.write("edited.csv", content)).stderr
    assert {case.revision for case in wall.cases()} == {1}
