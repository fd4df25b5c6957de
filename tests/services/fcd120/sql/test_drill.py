from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from sqlglot import ParseError

from fcd.errors import FcdError
from fcd_120.sql import verbatim
from fcd_120.sql.drill import drill, rows
from tests.services.fcd120.sql import absence

ITEMS = """
CREATE TABLE item (id INTEGER, kind VARCHAR(9), price DOUBLE PRECISION);
INSERT INTO item VALUES (1, 'a', 0.1), (2, 'a', 0.2), (3, 'b', 0.3), (4, NULL, 4), (5, NULL, 5);
CREATE TABLE banned (id INTEGER);
INSERT INTO banned VALUES (2), (9);
"""
ALL_ITEMS = [1, 2, 3, 4, 5]


def ids(found):
    return {each.name: sorted(row[0] for row in each.rows) for each in found.sources}


def drilled(source, query, *equal, null=(), tables=ITEMS):
    source.run(f"{tables}CREATE VIEW v AS {query}")
    return drill(source.url, "v", equal, null)


def test_an_absence_rate_drills_down_to_the_sick_leave_behind_it(fcd, source):
    source.run(absence.script(source.kind))
    row = ("--where", "department=D70", "--where", "month=3.2005", "--where", "absence=43.5")
    found = fcd("lineage", "drill", source.location, "--view", "absence_statistics", *row, "--json")
    tables = {each["name"]: each["rows"] for each in found.json["sources"]}
    assert found.json["exact"]
    assert tables["employee"] == [["E1", "D70"]]
    assert [(a, float(b), c) for a, b, c in tables["work_schedule"]] == [("E1", 172.5, "3.2005")]
    assert sorted((a, b, d) for a, b, _, d in tables["attendance"]) == [
        ("E1", "SickLeave", day) for day in absence.MARCH
    ]
    (v4,) = found.json["view"]["inputs"]
    steps = [(each["name"], each["operation"], each["count"]) for each in v4["inputs"]]
    assert steps == [("v2", "join, aggregate", 1), ("v3", "join, aggregate", 1)]


def test_the_steps_are_told_in_words(fcd, sqlite_source):
    sqlite_source.run(absence.script("sqlite"))
    asked = ("--view", "V2", "--where", "Department=D20", "--where", "month=3.2005", "--limit", 2)
    lines = fcd("lineage", "drill", sqlite_source.location, *asked).stdout.splitlines()
    assert lines[:3] == [
        "view v2: 1 row, by join, aggregate",
        "| department  hours  month",
        "| D20         480.0  3.2005",
    ]
    assert lines[4] == "  table employee: 3 rows"
    assert lines[8] == "  | and 1 more; see --limit"
    assert lines[-1] == "Exact. Sources: employee (3 rows), work_schedule (3 rows)."


@pytest.mark.parametrize(
    ("query", "equal", "expected"),
    [
        ("SELECT SUM(price) AS x FROM item GROUP BY kind", "x=0.3", [3]),
        ("SELECT SUM(price) AS x FROM item GROUP BY kind", "x=0.30000000000000004", [1, 2]),
        ("SELECT COUNT(*) AS x FROM item GROUP BY kind", "x=2", [1, 2, 4, 5]),
        ("SELECT total(id) AS x FROM item WHERE id > 3", "x=9", [4, 5]),
        ("SELECT datetime('2005-03-0' || id) AS x FROM item", "x=2005-03-02", [2]),
        ("SELECT max(id, 4) AS x FROM item", "x=5", [5]),
        ("SELECT kind, max(price) AS x, id FROM item GROUP BY 1", "x=0.2", [1, 2]),
        ("SELECT id % 2 AS x, COUNT(*) FROM item WHERE x = 0 GROUP BY x", "x=0", [2, 4]),
        ("SELECT id AS kind, COUNT(*) AS x FROM item GROUP BY kind", "kind=3", [3]),
        ("SELECT * FROM (SELECT * FROM item ORDER BY id DESC LIMIT 2)", "id=4", [4]),
        ("SELECT COUNT(*) AS x FROM item WHERE CAST(id AS DATE) = 2 -- a: 5% ?", "x=1", [2]),
        ("WITH b AS (SELECT * FROM a), a(x) AS (SELECT id FROM item) SELECT * FROM b", "x=3", [3]),
        ("WITH banned AS (SELECT id FROM item) SELECT * FROM banned", "id=2", [2]),
        ("SELECT a.id FROM (item a JOIN item b ON b.id = a.id + 1) WHERE 1", "id=2", [2, 3]),
        ("SELECT * FROM ((SELECT id FROM item))", "id=2", [2]),
        ("SELECT kind FROM item WHERE id = 1 INTERSECT SELECT kind FROM item", "kind=a", [1, 2]),
    ],
)
def test_exact_steps(sqlite_source, query, equal, expected):
    found = drilled(sqlite_source, query, equal)
    assert (found.exact, ids(found)) == (True, {"item": expected})


@pytest.mark.parametrize(
    ("query", "reason", "expected"),
    [
        ("SELECT rank() OVER (ORDER BY id) AS x FROM item", "window", {"item": ALL_ITEMS}),
        ("SELECT 1 AS x FROM item LIMIT 1", "LIMIT", {"item": ALL_ITEMS}),
        ("SELECT id AS x FROM item WHERE random() IS NOT NULL", "random()", {"item": ALL_ITEMS}),
        (
            "SELECT value AS x FROM item, json_each('[1]') WHERE item.id = 1",
            "function",
            {"item": ALL_ITEMS},
        ),
        (
            "SELECT id AS x FROM item WHERE id NOT IN banned",
            "subquery",
            {"item": [1], "banned": [2, 9]},
        ),
        (
            "SELECT id AS x, (SELECT MAX(id) FROM banned) FROM item",
            "subquery",
            {"item": [1], "banned": [2, 9]},
        ),
        (
            "SELECT id AS x FROM item EXCEPT SELECT id FROM banned",
            "EXCEPT",
            {"item": [1], "banned": [2, 9]},
        ),
        (
            "WITH RECURSIVE c(x) AS (SELECT MIN(id) FROM banned UNION SELECT x - 1 FROM c WHERE x) "
            "SELECT x FROM c",
            "recursive",
            {"banned": [2, 9]},
        ),
        ("SELECT id AS x, * FROM item GROUP BY 1", "selects *", {"item": ALL_ITEMS}),
        (
            "SELECT 1 AS x FROM item, sqlite_master WHERE id = 1",
            "not among the users' tables",
            {"item": ALL_ITEMS},
        ),
    ],
)
def test_a_step_that_cannot_be_traced_gives_its_whole_input(sqlite_source, query, reason, expected):
    found = drilled(sqlite_source, query, "x=1")
    assert not found.exact
    assert reason in (found.view.black_box or found.view.inputs[0].black_box)
    assert ids(found) == expected
    assert all(each.exact == (expected[each.name] == [1]) for each in found.sources)


def test_postgresqls_own_clauses_give_their_whole_input(postgresql_source):
    postgresql_source.run(ITEMS)
    ours = "SELECT id AS x FROM item"
    for query, reason in {
        f"{ours} GROUP BY ROLLUP (id)": "ROLLUP",
        "SELECT DISTINCT ON (kind) id AS x FROM item ORDER BY kind, id": "DISTINCT ON",
        f"{ours} TABLESAMPLE SYSTEM (100)": "sample",
        "SELECT 1 AS x FROM item HAVING true": "HAVING",
        "SELECT j.id AS x FROM (item a JOIN item b USING (id, kind, price)) j": "name to a join",
        f"{ours} INTERSECT ALL {ours}": "INTERSECT ALL",
    }.items():
        found = drilled(postgresql_source, query, "x=1", tables="DROP VIEW IF EXISTS v;\n")
        assert (found.exact, ids(found)) == (False, {"item": ALL_ITEMS}), query
        assert reason in found.view.black_box


def test_a_truth_value_may_be_typed_as_postgresql_shows_it(postgresql_source):
    postgresql_source.run(f"{ITEMS}CREATE VIEW v AS SELECT id > 3 AS x FROM item GROUP BY 1")
    for typed, expected in (("t", [4, 5]), ("FALSE", [1, 2, 3])):
        assert ids(drill(postgresql_source.url, "v", [f"x={typed}"])) == {"item": expected}


def test_a_black_box_leads_through_views_and_shows_each_table_once(fcd, sqlite_source):
    tables = f"{ITEMS}CREATE VIEW w AS SELECT id FROM item;\n"
    query = "SELECT rank() OVER (ORDER BY id) AS x FROM w JOIN item USING (id)"
    found = drilled(sqlite_source, query, "x=1", tables=tables)
    assert [(each.name, each.count) for each in found.sources] == [("item", 5)]
    steps = {each.name: [below.name for below in each.inputs] for each in found.view.inputs}
    assert steps == {"w": ["item"], "item": []}
    told = fcd("lineage", "drill", sqlite_source.location, "--view", "v", "--where", "x=1")
    assert "black box: it has a window function" in told.stdout


def test_a_row_of_nulls_under_a_star_is_not_taken_for_padding(sqlite_source):
    tables = f"{ITEMS}INSERT INTO banned VALUES (NULL);\n"
    query = "SELECT * FROM item LEFT JOIN banned ON item.id = 1 AND banned.id IS NULL"
    found = drilled(sqlite_source, query, "price=0.1", tables=tables)
    assert (found.exact, "padding" in found.view.black_box) == (False, True)


def test_intersect_binds_before_union_on_mariadb(mariadb_source):
    query = "SELECT id AS x FROM item UNION SELECT id FROM banned INTERSECT SELECT 9"
    found = drilled(mariadb_source, query, "x=1")
    assert (found.exact, ids(found)) == (True, {"item": [1]})


def test_a_view_that_fcd_cannot_parse_gives_the_tables_that_it_names(sqlite_source, monkeypatch):
    monkeypatch.setattr(verbatim, "parse", Mock(side_effect=ParseError("unknown syntax")))
    found = drilled(sqlite_source, "SELECT id FROM item", "id=1")
    assert (found.exact, ids(found)) == (False, {"item": ALL_ITEMS})


def test_copies_that_only_their_rowid_tells_apart_are_a_black_box(sqlite_source):
    tables = "CREATE TABLE t (a);\nINSERT INTO t VALUES (7), (7);\n"
    found = drilled(sqlite_source, "SELECT a FROM t WHERE rowid = 1", tables=tables)
    assert "rowid" in found.view.black_box


@pytest.mark.parametrize(
    "query",
    [
        "SELECT s FROM word GROUP BY s",
        "SELECT DISTINCT s FROM word",
        "SELECT s FROM word WHERE id = 1 UNION SELECT s FROM word WHERE id > 1",
    ],
)
@pytest.mark.parametrize("kind", ["sqlite", "mariadb"])
def test_a_group_has_the_rows_that_its_collation_holds_equal(request, kind, query):
    collation = "COLLATE NOCASE" * (kind == "sqlite")
    tables = f"""CREATE TABLE word (id INTEGER, s VARCHAR(9) {collation});
        INSERT INTO word VALUES (1, 'a'), (2, 'A'), (3, 'b');
        CREATE VIEW w AS {query};\n"""
    source = request.getfixturevalue(f"{kind}_source")
    found = drilled(source, "SELECT UPPER(s) AS x FROM w", "x=A", tables=tables)
    assert (found.exact, ids(found)) == (True, {"word": [1, 2]})


def test_values_that_a_driver_would_blur_stay_apart_on_mariadb(mariadb_source):
    tables = """CREATE TABLE t (id INTEGER, f FLOAT, s VARCHAR(3));
        INSERT INTO t VALUES (1, 1.0000001, 'a'), (2, 1.0000002, 'a'), (3, 1.0000002, 'A');
        CREATE VIEW w AS SELECT f, s FROM t;\n"""
    query = "SELECT STD(f) AS x FROM w WHERE f > 1.00000015 AND ASCII(s) = 97"
    found = drilled(mariadb_source, query, tables=tables)
    assert (found.exact, found.sources[0].rows) == (True, [[2, 1.0000002, "a"]])


def test_values_are_shown_as_mariadb_has_them(mariadb_source):
    tables = """CREATE TABLE t (f FLOAT, s TIME);
        INSERT INTO t VALUES (1.0000001, '-01:00'), (2, '30:00:05');\n"""
    query = "SELECT s, RANK() OVER (ORDER BY f) AS r FROM t"
    found = drilled(mariadb_source, query, "s=30:00:05", tables=tables)
    assert found.sources[0].rows == [[1.0000001, "-01:00:00"], [2, "30:00:05"]]


def test_postgresqls_own_types_and_schemas(postgresql_source):
    tables = """CREATE SCHEMA "Other";
        CREATE TABLE "Other"."T %s" (
            id int, span interval, j json, at timestamptz, r real, a int[], p point);
        INSERT INTO "Other"."T %s" VALUES
            (1, '1 mon', '{"a": 1}', 'infinity', 0.1, '{1,2}', '(1,2)'),
            (2, '30 days', '{"a":1}', '2005-03-07 10:00Z', 'NaN', '{2}', '(1,2)'),
            (3, '1 day', 'null', '2005-03-07 10:00Z', 0.1, '{3}', '(1,2)');
        CREATE MATERIALIZED VIEW w AS
            SELECT span, j, at, r, unnest(a) AS n, p FROM "Other"."T %s";\n"""
    query = "SELECT span, MIN(at) AS at, SUM(r) FROM w WHERE n > 1 GROUP BY span"
    found = drilled(
        postgresql_source, query, "sum=nan", "at=2005-03-07T11:00:00+01:00", tables=tables
    )
    assert (found.exact, ids(found)) == (True, {"Other.T %s": [1, 2]})


def test_functions_that_may_read_or_write_tables(postgresql_source):
    tables = f"""{ITEMS}
        CREATE FUNCTION f() RETURNS int AS 'SELECT MIN(id) FROM banned' LANGUAGE sql;
        CREATE FUNCTION g() RETURNS int AS 'DELETE FROM banned RETURNING id' LANGUAGE sql;
        CREATE VIEW writing AS SELECT g();\n"""
    found = drilled(postgresql_source, "SELECT id FROM item WHERE id = f()", tables=tables)
    assert found.view.black_box == "the function f() may read tables that are not shown"
    with pytest.raises(FcdError, match="read-only"):
        drill(postgresql_source.url, "writing")


def test_a_function_is_not_believed_to_be_immutable_if_it_can_read(postgresql_source):
    pure = "RETURNS int IMMUTABLE LANGUAGE sql"
    postgresql_source.run(f"""{ITEMS}
        CREATE FUNCTION twice(int) {pure} AS 'SELECT 2 * $1';
        CREATE FUNCTION reads(int, int) {pure} AS 'SELECT MIN(id) FROM banned';
        CREATE FUNCTION calls(int) {pure} RETURN reads($1, 0);
        CREATE AGGREGATE gathers(int) (SFUNC = reads, STYPE = int);
        CREATE OPERATOR <-> (FUNCTION = reads, LEFTARG = int, RIGHTARG = int)""")
    culprits = {
        "twice(id)": None,
        "reads(id, 0)": "function reads()",
        "calls(id)": "function calls()",
        "gathers(id)": "function gathers()",
        "id <-> 0": "operator <->",
        "query_to_xml('TABLE banned', true, true, '')": "function query_to_xml()",
    }
    for value, culprit in culprits.items():
        query = f"SELECT {value} FROM item WHERE id = 1"
        found = drilled(postgresql_source, query, tables="DROP VIEW IF EXISTS v;\n")
        expected = culprit and f"the {culprit} may read tables that are not shown"
        assert (found.exact, found.view.black_box) == (culprit is None, expected)


def test_a_table_keeps_its_own_column_names_under_an_alias(postgresql_source):
    found = drilled(postgresql_source, "SELECT id FROM item i(kind, id)", "id=b")
    (item,) = found.sources
    assert dict(zip(item.columns, item.rows[0], strict=True)) == {
        "id": 3,
        "kind": "b",
        "price": 0.3,
    }


@pytest.mark.parametrize(
    ("typed", "expected"), [("1", [1, 2]), ("1.0", [3]), ("1e0", None), ("Infinity", [4])]
)
def test_the_row_that_is_written_as_typed_goes_before_its_equals(sqlite_source, typed, expected):
    tables = (
        "CREATE TABLE t (id, k);\nINSERT INTO t VALUES (1, 1), (2, '1'), (3, 1.0), (4, 9e999);\n"
    )
    if expected:
        assert ids(drilled(sqlite_source, "SELECT k FROM t", f"k={typed}", tables=tables)) == {
            "t": expected
        }
    else:
        with pytest.raises(FcdError, match=r"--where k=1 or --where k=1\.0$"):
            drilled(sqlite_source, "SELECT k FROM t", f"k={typed}", tables=tables)


def test_rows_that_a_policy_hides_make_a_black_box(postgresql_source):
    name = postgresql_source.url.database
    postgresql_source.run(f"""{ITEMS}CREATE VIEW v AS SELECT MIN(id) FROM item;
        CREATE ROLE {name} LOGIN;
        GRANT SELECT ON v, item TO {name};
        ALTER TABLE item ENABLE ROW LEVEL SECURITY;
        CREATE POLICY some_only ON item USING (id < 3)""")
    found = drill(postgresql_source.url.set(username=name), "v")
    assert "row-level security" in found.view.black_box
    assert [(each.name, each.count) for each in found.sources] == [("item", None)]


def test_values_are_bound_and_never_written_into_a_query(sqlite_source):
    odd, statements = "x'); DROP TABLE t; --", []
    tables = (
        """CREATE TABLE t (id, "a=b");\nINSERT INTO t VALUES (1, 'x''); DROP TABLE t; --');\n"""
    )
    sqlite_source.run(f'{tables}CREATE VIEW v AS SELECT "a=b", COUNT(*) FROM t GROUP BY 1')

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        assert ids(drill(sqlite_source.url, "v", [f"a=b={odd}"])) == {"t": [1]}
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert statements[0] == "PRAGMA query_only = ON"
    assert not any("DROP" in each for each in statements)


def test_a_sum_that_varies_in_its_last_digits_is_found_unless_there_is_a_choice():
    assert rows.pick([("a", 0.6)], [("a", 0.1 + 0.2 + 0.3, 1), ("a", 0.7, 2)], counted=True) == [
        ("a", 0.1 + 0.2 + 0.3, 1)
    ]
    with pytest.raises(rows.MismatchError):
        rows.pick([(0.6,)], [(0.6000000000000001, 1), (0.5999999999999999, 2)], counted=True)


def test_too_many_rows_are_a_black_box(sqlite_source, monkeypatch):
    monkeypatch.setattr(rows, "MOST_ROWS", 3)
    found = drilled(sqlite_source, "SELECT COUNT(*) FROM item WHERE id > 1")
    assert found.view.black_box == "more than 3 rows contribute"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("--view", "iten"), "there is no view 'iten'; the nearest is 'item'"),
        (("--view", "item", "--where", "kin=a"), "no column 'kin'; the nearest is 'kind'"),
        (("--view", "item", "--where", "kind"), "write --where as COLUMN=VALUE"),
        (("--view", "item", "--where", "id=1", "--null", "ID"), "the column 'id' is given twice"),
        (("--view", "item", "--where", "kind=z"), "'item' has no row with kind = 'z'"),
        (("--view", "item", "--null", "kind"), "say which, as with --where id=4 or --where id=5"),
    ],
)
def test_a_row_that_is_not_named_clearly_is_refused(fcd, sqlite_source, arguments, complaint):
    outcome = fcd("lineage", "drill", sqlite_source.run(ITEMS).location, *arguments)
    assert outcome.status == 2
    assert complaint in outcome.stderr
