"""Databases give their own text. What their clients print is the reference."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
import sqlalchemy as sa

from fcd.databases import parse_url
from fcd.errors import InputError
from fcd.readers.sql import read_database
from fcd.tables.table import SURPLUS
from tests.support.programs import program

# A column's type, a value, and FCD's text if it is not the client's.
POSTGRESQL = [
    ("bigint", "-9223372036854775808"),
    ("numeric(12, 4)", "1.1"),
    ("numeric", "12345678901234567890.12345678901234567890"),
    ("numeric", "'NaN'"),
    ("float8", "0.1::float8 + 0.2"),
    ("float8", "4006381333931"),
    ("float8", "'-Infinity'"),
    ("real", "1.1"),
    ("money", "12.5", "12.50"),
    ("money", "-1234567.5", "-1234567.50"),
    ("boolean", "false", "false"),
    ("char(5)", "'DE'"),
    ("text", "'Łódź 😀 100%'"),
    ("date", "'2024-03-01'"),
    ("date", "'infinity'"),
    ("date", "'20300-01-01'"),
    ("date", "'0044-03-15 BC'"),
    ("time", "'24:00'"),
    ("time", "'08:05:00.5'"),
    ("timetz", "'08:05+02'", "08:05:00+02:00"),
    ("timestamp", "'2024-03-01 10:30:00.25'", "2024-03-01T10:30:00.25"),
    ("timestamp", "'-infinity'"),
    ("timestamp", "'0044-03-15 12:00 BC'"),
    ("timestamptz", "'2024-03-01 10:30Z'", "2024-03-01T11:30:00+01:00"),
    ("timestamptz", "'0001-01-01 00:00Z'", "0001-01-01T00:00:00+00:00"),
    ("timestamptz", "'9999-12-31 23:59:59Z'", "9999-12-31T23:59:59+00:00"),
    ("timestamptz", "'20300-01-01 00:00Z'"),
    ("timestamptz", "'infinity'"),
    ("interval", "'1 month'"),
    ("interval", "'1 year -2 days 30 hours'"),
    ("uuid", "'3F2B8C1E-5A47-4D09-9B6E-0C7D21E4A8F5'"),
    ("inet", "'192.0.2.1/24'"),
    ("inet", "'::ffff:192.0.2.1'"),
    ("macaddr", "'08002b010203'"),
    ("bytea", r"'\x00ff'", "00ff"),
    ("bit(4)", "B'0010'"),
    ("int4range", "'[1,5]'"),
    ("daterange", "'[2024-01-01,infinity)'"),
    ("nummultirange", "'{[1.10,2),[3,)}'"),
    ("point", "'(1.5,2)'"),
    ("xml", "'<a>1</a>'"),
    ("int2vector", "'1 2'"),
    ("mood", "'so so'"),
    ("place", "ROW('Bad Ems', 7)"),
    ("price", "3", "3.00"),
    ("jsonb", "'12345678901234567.89'"),
    ("json", "'[1.10, 1E3, true, null]'", ["1.10", "1E3", "true", None]),
    ("jsonb", "'null'", None),
    ("numeric[]", "'{1.10,NULL}'", ["1.10", None]),
    (
        "text[]",
        r"""ARRAY['a,b', '', 'NULL', NULL, 'x"\', '{']""",
        ["a,b", "", "NULL", None, 'x"\\', "{"],
    ),
    ("int[]", "'[0:1][1:2]={{1,2},{3,4}}'", ["1", "2", "3", "4"]),
    ("int[]", "'{}'", []),
    ("mood[]", "'{so so,fine}'", ["so so", "fine"]),
    ("price[]", "'{1200,-2}'", ["1200.00", "-2.00"]),
    ("date[]", "'{infinity}'", ["infinity"]),
    ("box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", ["(1,1),(0,0)", "(2,2),(0,0)"]),
]
MARIADB = [
    ("int(5) unsigned zerofill", "1067"),
    ("decimal(6, 2) zerofill", "1.5"),
    ("bigint unsigned", "18446744073709551615"),
    ("decimal(40, 20)", "1.1"),
    ("double", "4006381333931"),
    ("double(8, 2)", "1.5"),
    ("float", "1.1"),
    ("boolean", "true"),
    ("bit(1)", "1", "1"),
    ("bit(1)", "0", "0"),
    ("bit(8)", "49", "49"),
    ("bit(12)", "b'100000001'", "257"),
    ("year", "0"),
    ("time", "'08:05:00'"),
    ("time", "'-01:30:00'"),
    ("time(3)", "'30:00:00.5'"),
    ("date", "'0000-00-00'"),
    ("date", "'2024-00-00'"),
    ("datetime", "'0000-00-00 00:00:00'"),
    ("datetime(3)", "'2024-03-01 10:30:00.25'", "2024-03-01T10:30:00.250"),
    ("timestamp", "'2024-03-01 10:30:00'", "2024-03-01T10:30:00"),
    ("char(5)", "'DE'"),
    ("text", "'Łódź 😀 100%'"),
    ("varchar(9) character set latin1", "'Müller'"),
    ("enum('a', 'b')", "'b'"),
    ("set('a', 'b')", "'b,a'"),
    ("json", """'{"price": 1.10}'"""),
    ("uuid", "'3f2b8c1e-5a47-4d09-9b6e-0c7d21e4a8f5'"),
    ("inet6", "'::ffff:192.0.2.1'"),
    ("varbinary(9)", "'Łódź'"),
    ("blob", "x'0001'", "0001"),
]


def client(url, statements):
    """Run the database's own client, and return the cells of the row that it prints."""
    at = parse_url(url)
    if at.get_backend_name() == "postgresql":
        command = [
            program("psql"),
            "-XAtq",
            "-F\t",
            "-vON_ERROR_STOP=1",
            f"{url}?client_encoding=utf8",
        ]
    else:
        command = [program("mariadb"), "--no-defaults", "-NBr", "--default-character-set=utf8mb4"]
        command += [f"-h{at.host}", f"-P{at.port}", f"-u{at.username}", at.database]
    done = subprocess.run(command, input=statements, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n").split("\t")


def rows(url, query=None, **options):
    table = read_database(url, table=None if query else "t", query=query, **options).table
    return table.collect().rows()


def filled(url, columns):
    """Make a table of one row, and return the texts that are expected of it."""
    types = ", ".join(f"c{number} {each[0]}" for number, each in enumerate(columns))
    values = ", ".join(each[1] for each in columns)
    printed = client(
        url, f"CREATE TABLE t ({types}); INSERT INTO t VALUES ({values}); SELECT * FROM t"
    )
    return [tuple((*each[2:], text)[0] for each, text in zip(columns, printed, strict=True))]


def set_for_database(url, *settings):
    client(
        url, "".join(f"ALTER DATABASE {parse_url(url).database} SET {each};" for each in settings)
    )


def test_postgresql_gives_its_own_text_whatever_the_servers_settings(postgresql):
    url = postgresql.new_database()
    set_for_database(url, "TimeZone = 'Europe/Berlin'", "lc_monetary = 'C'")
    client(
        url,
        """CREATE TYPE mood AS ENUM ('fine', 'so so'); CREATE DOMAIN price AS money;
           CREATE TYPE place AS (city text, floor int)""",
    )
    expected = filled(url, POSTGRESQL)
    assert rows(url) == rows(url, "SELECT * FROM t;") == expected
    set_for_database(url, "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard")
    set_for_database(url, "extra_float_digits = -3", "bytea_output = escape")
    assert rows(url) == rows(url.replace("://", "+psycopg2://")) == expected
    assert rows(url, "SELECT '01/02/2024'::date AS day") == [("2024-02-01",)]


def test_mariadb_gives_its_own_text(mariadb):
    url = mariadb.new_database()
    expected = filled(url, MARIADB)
    assert rows(url) == rows(f"{url}?charset=utf8", "SELECT * FROM t") == expected


@pytest.mark.parametrize(
    "query",
    [
        "SELECT MAX(a), MIN(b) FROM t",
        "SELECT COALESCE(a, a), IF(a, b, b) FROM t",
        "SELECT a, b FROM t UNION SELECT a, b FROM t",
        "SELECT MAX(a) OVER (), CAST(MAX(b) OVER () AS UNSIGNED) FROM t",
        "SELECT * FROM (SELECT MAX(a) AS a, MAX(b) AS b FROM t GROUP BY a) AS grouped",
        "SELECT MAX(a), MAX(b) FROM t GROUP BY a ORDER BY 2",
        "SELECT (SELECT a FROM t) AS x, (SELECT b FROM t) AS y",
        "SELECT DISTINCT COALESCE(a), CASE WHEN a THEN b END FROM t",
    ],
)
def test_a_function_of_bits_gives_their_number(mariadb, query):
    url = mariadb.new_database()
    client(url, "CREATE TABLE t (a bit(1), b bit(8)); INSERT INTO t VALUES (1, 49)")
    assert rows(url, query) == [("1", "49")]


def test_computed_bits_that_may_be_digits_are_refused(mariadb):
    url = mariadb.new_database()
    client(url, "CREATE TABLE t (b bit(8)); INSERT INTO t VALUES (49)")
    with pytest.raises(InputError, match="may hold digits or bits"):
        rows(url, "SELECT MAX(b) OVER () FROM t")


def test_a_row_whose_json_escapes_the_rules_is_held(postgresql):
    query = """
        SELECT * FROM (VALUES ('"DE"'::jsonb, NULL), ('{"code": "ZZ"}', NULL), (NULL, '{"x": 1}'))
        AS t (country, doc)
    """
    url, terms = postgresql.new_database(), frozenset(["country", "doc/x"])
    (batch,) = read_database(url, table=None, query=query, expected_terms=terms).table.batches()
    assert batch[SURPLUS].is_not_null().to_list() == [False, True, True]


def test_json_and_hstore_give_path_terms(postgresql):
    url = postgresql.new_database()
    client(url, "CREATE EXTENSION hstore")
    query = r"""SELECT '{"price": 1.10, "p": [{"k": [1, 2]}, {"c": "FR"}]}'::jsonb AS doc,
                       '"a\"b"=>"", c=>NULL'::hstore AS tags"""
    assert read_database(url, table=None, query=query).table.collect().to_dicts() == [
        {
            "doc/p/k": ["1", "2", None],
            "doc/p/c": [None, None, "FR"],
            "doc/price": "1.10",
            'tags/a"b': "",
            "tags/c": None,
        }
    ]
    with pytest.raises(InputError, match="line 2: an object has the key 'a' twice"):
        rows(url, """VALUES ('1'::json), ('{"a": 1, "a": 2}')""")


@pytest.mark.parametrize(
    ("text", "decimals", "expected"),
    [
        ("-1.234,50 €", 2, "-1234.50"),
        ("CHF 1\u2019234.50", 2, "1234.50"),
        ("($0.05)", 2, "-0.05"),
        ("￥1,250", 0, "1250"),
        ("د.ك. 12.500-", 3, "-12.500"),
    ],
)
def test_money_is_a_plain_number_in_any_locale(text, decimals, expected):
    from fcd.readers.sql.postgresql import _money

    assert str(_money(decimals, text)) == expected


def test_typed_values_have_one_reading_and_text_has_the_rules(fcd, postgresql, mariadb):
    rules = """{decimal: ",", date_format: "%d.%m.%Y", rules: [
        {term: kg, type: number, max: 2}, {term: day, type: date}, {term: at, type: datetime},
        {term: ok, type: boolean}, {term: t, pattern: '08:05'},
        {term: words, type: number, min: 1000}]}"""
    for server, moment in ((postgresql, "timestamptz"), (mariadb, "datetime")):
        url = server.new_database()
        client(
            url,
            f"""CREATE TABLE t (kg numeric(5, 3), day date, at {moment}, ok bit(1), words text,
                    t time DEFAULT '08:05');
                INSERT INTO t (kg, day, at, ok, words)
                VALUES (1.234, '2024-03-01', '2024-03-01 10:30', b'1', '1.234')""",
        )
        done = fcd("check", url, "--table", "t", "--rules", fcd.write("r.yaml", rules))
        assert done.status == 0, done.stdout


def test_sqlite_gives_each_value_as_it_is_stored(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        database.execute("CREATE TABLE t (gtin REAL, day DATE, flag BOOLEAN, name BLOB, photo)")
        values = 4006381333931, "1.3.2024", 2, "Łódź".encode(), b"\0\xff"
        database.execute("INSERT INTO t VALUES (?, ?, ?, ?, ?)", values)
    assert rows(f"sqlite:///{tmp_path}/a.db") == [
        ("4006381333931", "1.3.2024", "2", "Łódź", "00ff")
    ]


@pytest.fixture(params=["sqlite", "postgresql"])
def unknown_encoding(request, tmp_path):
    """A database that takes any bytes for text. It has a row in UTF-8, and one in Windows-1250."""
    if request.param == "sqlite":
        url, text = f"sqlite:///{tmp_path}/a.db", "CAST(x'{}' AS text)"
    else:
        other, text = (
            request.getfixturevalue("postgresql").new_database(),
            r"convert_from('\x{}', 'SQL_ASCII')",
        )
        url = f"{other}_ascii"
        options = "ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0"
        client(other, f"CREATE DATABASE {parse_url(url).database} {options}")
    first, second = (text.format("Łódź".encode(each).hex()) for each in ("utf-8", "cp1250"))
    options = {"client_encoding": "utf8"} if request.param == "postgresql" else {}
    with sa.create_engine(
        parse_url(url), poolclass=sa.NullPool, connect_args=options
    ).begin() as db:
        db.exec_driver_sql("CREATE TABLE t (id int PRIMARY KEY, city text)")
        db.exec_driver_sql(f"INSERT INTO t VALUES (1, {first}), (2, {second})")
    return url


def test_text_of_no_known_encoding_is_utf8_or_as_named(fcd, unknown_encoding):
    url = unknown_encoding
    assert rows(url, "SELECT city AS ü FROM t WHERE city = 'Łódź'") == [("Łódź",)]
    done = fcd("check", url, "--table", "t")
    assert (done.status, "row 2 is not UTF-8" in done.stderr) == (2, True)
    assert "--encoding" in done.stderr
    second = "--query", "SELECT city FROM t WHERE id = 2"
    done = fcd("check", url, *second, "--encoding", "windows-1250", "--out", "out")
    assert (done.column("city"), done.stderr) == (["Łódź"], "")
    assert "unknown encoding" in fcd("check", url, *second, "--encoding", "polish").stderr


def test_a_database_that_knows_its_encoding_converts_its_text(fcd, postgresql):
    other = postgresql.new_database()
    url, options = f"{other}_latin2", "ENCODING LATIN2 LOCALE 'C' TEMPLATE template0"
    client(other, f"CREATE DATABASE {parse_url(url).database} {options}")
    done = fcd(
        "check", url, "--query", "SELECT 'Łódź' AS city", "--encoding", "cp1252", "--out", "out"
    )
    assert (done.column("city"), "--encoding is ignored" in done.stderr) == (["Łódź"], True)


def test_a_sqlite_schema_that_is_not_text_is_refused(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "erp.db")) as erp:
        erp.execute("CREATE TABLE t (id)")
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE T\xe7BLE"))
    with pytest.raises(InputError, match="does not fit the encoding"):
        read_database(f"sqlite:///{path}", table="t", query=None)
