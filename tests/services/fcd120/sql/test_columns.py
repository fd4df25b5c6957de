import json
from datetime import UTC, datetime

import pytest

from fcd_120.lineage.queries.nodes import find_node
from fcd_120.lineage.queries.traces import trace
from fcd_app.cli.installation import reading
from fcd_runtime.callers import OPERATOR
from tests.services.fcd120.sql import absence
from tests.services.fcd120.sql.conftest import Source

NAMESPACE = ("--namespace", "postgres://erp:5432")
TABLES = "CREATE TABLE a (id int, x int, y int); CREATE TABLE b (id int, z int);\n"


def events_of(outcome):
    return {event["job"]["name"]: event for event in map(json.loads, outcome.stdout.splitlines())}


def told(fields):
    return {
        (
            ".".join([each["name"].rpartition(".")[2], each["field"]]),
            way["subtype"],
            way["description"],
        )
        for each in fields
        for way in each["transformations"]
    }


def facet_of(event):
    return event["outputs"][0]["facets"]["columnLineage"]


def columns_of(event):
    return {name: told(each["inputFields"]) for name, each in facet_of(event)["fields"].items()}


def read(fcd, script, *options):
    return fcd("lineage", "sql", fcd.write("v.sql", script), "--events", *(options or NAMESPACE))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT x AS c FROM a", {("a.x", "IDENTITY", "x")}),
        (
            "SELECT x  +\n z AS c FROM a JOIN b USING (id)",
            {("a.x", "TRANSFORMATION", "x + z"), ("b.z", "TRANSFORMATION", "x + z")},
        ),
        (
            "WITH t(s) AS (SELECT sum(x) FROM a) SELECT round(s) AS c FROM (SELECT * FROM t) u",
            {("a.x", "AGGREGATION", "round(s), where s = sum(x)")},
        ),
        (
            "SELECT x AS c FROM a UNION SELECT z FROM b EXCEPT SELECT y FROM a",
            {("a.x", "IDENTITY", "x"), ("b.z", "IDENTITY", "z")},
        ),
        (
            "SELECT CASE WHEN y > 0 THEN x END AS c FROM a",
            {
                ("a.x", "TRANSFORMATION", "CASE WHEN y > 0 THEN x END"),
                ("a.y", "CONDITIONAL", "CASE WHEN y > 0 THEN x END"),
            },
        ),
        (
            "SELECT rank() OVER (ORDER BY y) AS c FROM a",
            {("a.y", "WINDOW", "rank() OVER (ORDER BY y)")},
        ),
        (
            "SELECT (SELECT max(z) FROM b WHERE b.id = a.id) AS c FROM a",
            {("b.z", "AGGREGATION", "(SELECT max(z) FROM b WHERE b.id = a.id)")},
        ),
        (
            "WITH RECURSIVE r(c) AS (SELECT x FROM a UNION SELECT c + z FROM r, b) SELECT c FROM r",
            {
                ("a.x", "IDENTITY", "x"),
                ("a.x", "TRANSFORMATION", "c + z"),
                ("b.z", "TRANSFORMATION", "c + z"),
            },
        ),
        ("SELECT u.c FROM a, LATERAL (SELECT a.x AS c) u", {("a.x", "IDENTITY", "x")}),
        ("SELECT u.c FROM a, unnest(a.x) u(c)", {("a.x", "TRANSFORMATION", "UNNEST(a.x)")}),
        ("WITH a AS (SELECT y AS c FROM a) (SELECT c FROM a)", {("a.y", "IDENTITY", "y")}),
        ("SELECT c FROM (SELECT * FROM elsewhere) e", {("elsewhere.c", "IDENTITY", "c")}),
        ("SELECT count(*) AS c FROM a", set()),
        ("SELECT x AS c FROM a t(x, id)", {("a.id", "IDENTITY", "id")}),
        ("SELECT y AS c FROM a t(x, id)", {("a.y", "IDENTITY", "y")}),
        (
            "SELECT to_json(b) AS c FROM b",
            {("b.id", "TRANSFORMATION", "to_json(b)"), ("b.z", "TRANSFORMATION", "to_json(b)")},
        ),
        (
            "SELECT to_json(s.*) AS c FROM (SELECT z FROM b) s",
            {("b.z", "TRANSFORMATION", "to_json(s.*)")},
        ),
        (
            "SELECT rank() OVER w AS c FROM a WINDOW p AS (PARTITION BY x), w AS (p ORDER BY y)",
            {("a.x", "WINDOW", "rank() OVER w"), ("a.y", "WINDOW", "rank() OVER w")},
        ),
    ],
)
def test_what_a_column_is_made_of(fcd, query, expected):
    outcome = read(fcd, f"{TABLES}CREATE VIEW v AS {query}")
    assert (outcome.status, outcome.stderr) == (0, "")
    assert columns_of(events_of(outcome)["public.v"]) == {"c": expected}


def test_the_columns_that_decide_the_rows(fcd):
    query = (
        "SELECT count(*) AS c FROM a JOIN b ON a.id = b.id WHERE z > 0 GROUP BY x ORDER BY max(y)"
    )
    event = events_of(read(fcd, f"{TABLES}CREATE VIEW v AS {query}"))["public.v"]
    assert told(facet_of(event)["dataset"]) == {
        ("a.id", "JOIN", "a.id = b.id"),
        ("b.id", "JOIN", "a.id = b.id"),
        ("b.z", "FILTER", "z > 0"),
        ("a.x", "GROUP_BY", "x"),
        ("a.y", "SORT", "max(y)"),
    }


def test_distinct_on_decides_the_rows(fcd):
    outcome = read(fcd, f"{TABLES}CREATE VIEW v AS SELECT DISTINCT ON (y) x FROM a")
    assert told(facet_of(events_of(outcome)["public.v"])["dataset"]) == {("a.y", "GROUP_BY", "y")}


def test_a_live_database_is_named_by_openlineages_conventions(fcd, source):
    source.run(absence.definitions(source.kind))
    url = source.url
    namespace, prefix = {
        "sqlite": (f"sqlite://{url.database}", ""),
        "postgresql": (f"postgres://127.0.0.1:{url.port}", f"{url.database}.public."),
        "mysql": (f"mysql://127.0.0.1:{url.port}", f"{url.database}."),
    }[source.kind]
    outcome = fcd("lineage", "sql", source.location, "--events")
    events = events_of(outcome)
    assert (len(events), outcome.stderr) == (5, "")
    event = events[f"{prefix}v3"]
    inputs = {(each["namespace"], each["name"]) for each in event["inputs"]}
    assert inputs == {(namespace, f"{prefix}employee"), (namespace, f"{prefix}v1")}
    assert {each[:2] for each in columns_of(event)["hours"]} == {("v1.hours", "AGGREGATION")}
    joined = {name for name, subtype, _ in told(facet_of(event)["dataset"]) if subtype == "JOIN"}
    assert joined == {"employee.emp_id", "v1.emp_id"}
    absence_rate = columns_of(events[f"{prefix}absence_statistics"])["absence"]
    assert {name for name, *_ in absence_rate} == {"v4.absent", "v4.planned"}


def test_the_lineage_is_stored_and_a_new_definition_replaces_the_old(fcd):
    def upstream_of_c(query):
        script = fcd.write("v.sql", f"{TABLES}CREATE VIEW v AS {query}")
        told = fcd("lineage", "sql", script, *NAMESPACE, "--organization", "acme").stdout
        assert told.endswith("Stored the lineage of 1 view in the namespace postgres://erp:5432.\n")
        with reading() as session:
            column = find_node(session, OPERATOR, "public.v", column="c")
            found = trace(session, OPERATOR, column.id, "up")
        assert column.organization == "acme"
        return [each.title for each in found.columns], [each.expression for each in found.edges]

    assert upstream_of_c("SELECT x * 2 AS c FROM a") == (["public.a.x"], ["x * 2"])
    assert upstream_of_c("SELECT -z AS c FROM b") == (["public.b.z"], ["-z"])


def downstream(fcd, name, *options):
    found = fcd("lineage", "trace", name, "--down", "--json", *options).json
    return [each["name"].rpartition(".")[2] for each in found["datasets"] + found["jobs"]]


@pytest.mark.slow
def test_a_view_that_the_database_has_dropped_leaves_the_graph(fcd, source):
    def stored(script):
        return fcd("lineage", "sql", source.run(script).location, "--json").json

    view = "CREATE VIEW v AS SELECT id FROM t;\n"
    first = stored(f"CREATE TABLE t (id INTEGER);\n{view}CREATE VIEW w AS SELECT id FROM t")
    v, w = (each["name"] for each in first["views"])
    (t,) = first["views"][0]["inputs"]
    before = datetime.now(UTC).isoformat()
    assert stored("DROP VIEW v")["dropped"] == [v]
    assert downstream(fcd, t) == ["w", "w"]
    assert downstream(fcd, t, "--at", before) == ["v", "w", "v", "w"]
    assert fcd("lineage", "show", v, "--json").json["is_dropped"]
    assert stored("DROP VIEW w;\nCREATE TABLE w (id INTEGER)")["dropped"] == [w]
    assert not fcd("lineage", "show", w, "--json").json["is_dropped"]
    assert (stored(view)["dropped"], downstream(fcd, t)) == ([], ["v", "v"])


@pytest.mark.parametrize("server", ["postgresql", "mariadb"])
def test_another_database_of_the_server_is_left_alone(fcd, request, server):
    for _ in range(2):
        source = Source(request.getfixturevalue(server).new_database())
        source.run("CREATE VIEW v AS SELECT 1 AS x")
        found = fcd("lineage", "sql", source.location, "--json").json
        assert (len(found["views"]), found["dropped"]) == (1, [])


def test_files_drop_and_rename_only_what_they_name(fcd):
    def stored(script):
        return fcd("lineage", "sql", fcd.write("v.sql", script), *NAMESPACE, "--json").json

    views = "CREATE VIEW s.v AS SELECT x FROM a; CREATE VIEW w AS SELECT * FROM s.v;"
    stored(f"{TABLES}{views} CREATE VIEW gone AS SELECT 1; CREATE VIEW kept AS SELECT 1")
    found = stored(f"{TABLES}{views} DROP VIEW gone; ALTER VIEW s.v RENAME TO new")
    assert found["dropped"] == ["public.gone", "s.v"]
    inputs = {each["name"]: each["inputs"] for each in found["views"]}
    assert inputs == {"s.new": ["public.a"], "public.w": ["s.new"]}


def sources_by_column(event):
    return {name: {each[0] for each in ways} for name, ways in columns_of(event).items()}


@pytest.mark.parametrize(
    "renaming",
    [
        "ALTER VIEW v RENAME COLUMN x TO n",
        "ALTER VIEW IF EXISTS v RENAME x TO n",
        "ALTER MATERIALIZED VIEW v RENAME COLUMN x TO n",
        "ALTER TABLE v RENAME x TO m; ALTER TABLE v RENAME m TO n",
    ],
)
def test_a_views_column_is_renamed_and_its_readers_keep_their_own_names(fcd, renaming):
    outcome = read(
        fcd,
        f"""{TABLES}CREATE VIEW v AS SELECT x, y FROM a;
        CREATE VIEW before AS SELECT * FROM v WHERE x > 0;
        {renaming};
        CREATE VIEW after AS SELECT * FROM v""",
    )
    events = events_of(outcome)
    assert (outcome.status, outcome.stderr) == (0, "")
    assert sources_by_column(events["public.v"]) == {"n": {"a.x"}, "y": {"a.y"}}
    assert sources_by_column(events["public.before"]) == {"x": {"v.n"}, "y": {"v.y"}}
    assert sources_by_column(events["public.after"]) == {"n": {"v.n"}, "y": {"v.y"}}
    assert told(facet_of(events["public.before"])["dataset"]) == {("v.n", "FILTER", "x > 0")}
    schema = events["public.before"]["inputs"][0]["facets"]["schema"]
    assert [each["name"] for each in schema["fields"]] == ["n", "y"]


def test_files_tell_what_the_database_does_after_the_same_migrations(fcd, postgresql):
    script = """CREATE TABLE a (id int, x int, y int);
CREATE TABLE b (id int, z int);
CREATE SCHEMA s;
CREATE VIEW v (p, q) AS SELECT x, y FROM a;
CREATE MATERIALIZED VIEW m AS SELECT * FROM v JOIN b ON p = z;
ALTER TABLE a RENAME x TO swapped;
ALTER TABLE a RENAME y TO x;
ALTER TABLE a RENAME swapped TO y;
ALTER TABLE a RENAME TO old;
CREATE TABLE a (x int, y int);
ALTER VIEW v RENAME p TO r;
ALTER VIEW v SET SCHEMA s;
ALTER MATERIALIZED VIEW m RENAME TO kept;
CREATE MATERIALIZED VIEW IF NOT EXISTS kept AS SELECT 1 AS one"""
    source = Source(postgresql.new_database()).run(script)
    live = events_of(fcd("lineage", "sql", source.location, "--events"))
    filed = events_of(read(fcd, script, *NAMESPACE, "--database", source.url.database))
    assert sources_by_column(filed[f"{source.url.database}.s.v"]) == {
        "r": {"old.y"},
        "q": {"old.x"},
    }
    assert {name: sources_by_column(event) for name, event in filed.items()} == {
        name: sources_by_column(event) for name, event in live.items()
    }


def test_mysqls_renamings_and_its_views_that_read_by_name(fcd):
    script = """CREATE TABLE t (x int, y int); CREATE TABLE `to` (x int);
        ALTER TABLE t CHANGE y z int, ADD KEY k (x); ALTER TABLE t DROP KEY k;
        CREATE VIEW v AS SELECT x FROM t;
        RENAME TABLE t TO old, `to` TO t, v TO w;
        CREATE VIEW u AS SELECT * FROM old"""
    events = events_of(read(fcd, script, "--namespace", "mysql://erp:3306"))
    assert {name: sources_by_column(event) for name, event in events.items()} == {
        "w": {"x": {"t.x"}},
        "u": {"x": {"old.x"}, "z": {"old.z"}},
    }


def test_a_change_that_is_not_applied_is_said(fcd):
    script = f"""{TABLES}ALTER TABLE b ADD w int PRIMARY KEY; CREATE VIEW v AS SELECT * FROM b;
        ALTER VIEW v RENAME COLUMN z w"""
    outcome = read(fcd, script)
    assert outcome.status == 1
    assert "line 2: * stands for unknown columns" in outcome.stderr
    assert "error: v.sql, line 3: it cannot be read" in outcome.stderr


def test_a_dump_of_postgresql(fcd):
    dump = """\\restrict abc
SET search_path = '';
CREATE FUNCTION public.f() RETURNS TABLE (a int) AS $$ CREATE VIEW no AS SELECT 1; $$ LANGUAGE sql;
CREATE VIEW sales.later (Id) AS SELECT * FROM sales."First" WITH CHECK OPTION;
CREATE TABLE public.orders (id integer NOT NULL, "Net" numeric(9,2), CONSTRAINT c CHECK (id > 0));
ALTER TABLE ONLY public.orders ADD CONSTRAINT k PRIMARY KEY (id);
COPY public.orders (id) FROM stdin;
it's
\\.
CREATE MATERIALIZED VIEW sales."First" AS SELECT * FROM Orders WITH NO DATA;
ALTER VIEW sales.later OWNER TO ann;
CREATE VIEW gone AS SELECT 1;
DROP VIEW IF EXISTS gone;
"""
    outcome = read(
        fcd, dump.replace("\n", "\r\n").encode("utf-16"), *NAMESPACE, "--database", "erp"
    )
    events = events_of(outcome)
    assert (outcome.stderr, list(events)) == ("", ["erp.sales.later", "erp.sales.First"])
    assert events["erp.sales.First"]["inputs"][0]["name"] == "erp.public.orders"
    assert columns_of(events["erp.sales.later"]) == {
        "id": {("First.id", "IDENTITY", "id")},
        "Net": {("First.Net", "IDENTITY", "Net")},
    }


def test_a_dump_of_mysql(fcd):
    dump = """USE `erp`;
CREATE TABLE `t` (`Id` int(11) NOT NULL, KEY `k` (`Id`)) ENGINE=InnoDB;
/*!50001 CREATE VIEW `v` AS SELECT 1 AS `N` */;
/*!50001 DROP VIEW IF EXISTS `v`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
/*!50001 VIEW `v` AS select `erp`.`t`.`id` AS `N` from `erp`.`t` */;
"""
    event = events_of(read(fcd, dump, "--namespace", "mysql://erp:3306"))["erp.v"]
    assert columns_of(event) == {"N": {("t.Id", "IDENTITY", "Id")}}


def test_what_cannot_be_read_or_known_is_said_and_the_rest_is_kept(fcd):
    script = """CREATE VIEW star AS SELECT *, 1 AS one FROM p;
CREATE VIEW whose AS SELECT x, q.y FROM p, q;
CREATE VIEW broken AS
  SELECT FROM WHERE (;
"""
    outcome = read(fcd, script)
    assert outcome.status == 1
    assert (
        "v.sql, line 1: * stands for unknown columns; give the CREATE TABLE of public.p"
        in outcome.stderr
    )
    assert "v.sql, line 2: the column 'x' is left out" in outcome.stderr
    assert "error: v.sql, line 4: it cannot be read as postgres SQL" in outcome.stderr
    whose = columns_of(events_of(outcome)["public.whose"])
    assert whose == {"x": set(), "y": {("q.y", "IDENTITY", "y")}}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--dialect", "sqlite"), "--namespace"),
        (("--namespace", "erp"), "--dialect"),
        (("--namespace", "erp", "--dialect", "postgress"), "the nearest is 'postgres'"),
        ((*NAMESPACE, "--view", "w"), "there is no view 'w'; the nearest is 'public.v'"),
    ],
)
def test_wrong_options(fcd, options, complaint):
    outcome = read(fcd, "CREATE VIEW v AS SELECT 1", *options)
    assert outcome.status == 2
    assert complaint in outcome.stderr


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("CREATE VIEW v AS SELECT to_json(p.*) AS c FROM p", "a whole row has unknown columns"),
        ("CREATE VIEW v AS SELECT c FROM p AS q(c)", "its columns are renamed"),
        ("CREATE VIEW v AS SELECT 'a", "a quote or a comment is not closed"),
        (TABLES, "no view's definition was found"),
    ],
)
def test_a_script_that_gives_no_lineage_says_why(fcd, script, complaint):
    assert complaint in read(fcd, script).stderr


def test_a_function_that_gives_rows_leads_to_its_arguments(fcd):
    script = f"{TABLES}CREATE VIEW v AS SELECT g.n AS c FROM a, generate_series(1, a.x) AS g(n)"
    (uses,) = columns_of(events_of(read(fcd, script))["public.v"]).values()
    assert {column for column, *_ in uses} == {"a.x"}


def test_sqlite_takes_a_quoted_name_that_no_column_has_for_a_text(fcd):
    script = f'{TABLES}CREATE VIEW v AS SELECT x || "kg" AS c FROM a'
    (event,) = events_of(read(fcd, script, "--namespace", "erp", "--dialect", "sqlite")).values()
    assert {column for column, *_ in columns_of(event)["c"]} == {"a.x"}


def test_a_view_is_chosen_by_the_end_of_its_name(fcd):
    script = "CREATE VIEW v AS SELECT 1; CREATE VIEW vv AS SELECT 2; CREATE VIEW w AS SELECT (;"
    assert list(events_of(read(fcd, script, *NAMESPACE, "--view", "V"))) == ["public.v"]
    assert "cannot be read as postgres SQL" in read(fcd, script, *NAMESPACE, "--view", "w").stderr
