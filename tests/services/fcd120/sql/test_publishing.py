import shlex

import pytest

from fcd.readers.source import Source
from fcd_manager.history.lineage import hand_over
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import Submission
from fcd_manager.submissions.web import file_name_of
from tests.services.fcd120.sql import absence
from tests.support.cranked import APP


def publish(wall, location, view):
    outcome = wall.fcd("publish", location, "--table", view, "--as", "app", "--to", "crm")
    assert outcome.status == 0, outcome.stderr
    wall.delivered()


def pasted(wall, key):
    """The words of the last line that `fcd explain` prints."""
    return shlex.split(wall.fcd("explain", key, "--feed", "f").stdout.splitlines()[-1])


@pytest.mark.slow
def test_explain_shows_a_command_that_drills_on(wall, source):
    source.run(absence.script(source.kind))
    wall.add_feed({"key": ["department", "month"]})
    publish(wall, source.location, "absence_statistics")
    words = pasted(wall, "D70 + 3.2005")
    assert words[-4:] == ["--where", "department=D70", "--where", "month=3.2005"]
    last = wall.fcd(*words[1:]).stdout.splitlines()[-1]
    assert last == "Exact. Sources: attendance (10 rows), employee (1 row), work_schedule (1 row)."


def test_the_feed_reads_the_data_set_that_the_view_is(wall, postgresql_source):
    postgresql_source.run(absence.script("postgresql"))
    wall.add_feed({"key": ["department", "month"]})
    wall.fcd("lineage", "sql", postgresql_source.location)
    publish(wall, postgresql_source.location, "v2")
    hand_over(wall.manager.database, wall.manager.store, wall.manager.lineage)
    found = wall.fcd("lineage", "trace", "f.delivered", "--up", "--json").json["datasets"]
    names = {each["name"].rpartition(".")[2] for each in found}
    assert names == {"v2", "employee", "work_schedule"}


@pytest.mark.parametrize(("file", "view"), [("erp.db", "V2"), ("home/../erp.db", "main.v2")])
def test_a_view_of_sqlite_is_one_data_set_however_it_is_written(wall, sqlite_source, file, view):
    sqlite_source.run(absence.script("sqlite"))
    wall.add_feed({"key": ["department", "month"]})
    wall.fcd("lineage", "sql", sqlite_source.location)
    publish(wall, f"sqlite:///{file}", view)
    hand_over(wall.manager.database, wall.manager.store, wall.manager.lineage)
    found = wall.fcd("lineage", "trace", "f.delivered", "--up", "--json").json["datasets"]
    assert {each["name"] for each in found} == {"v2", "employee", "work_schedule"}


def test_the_password_is_asked_for_and_kept_nowhere(wall, mariadb_source, monkeypatch):
    name = mariadb_source.url.database
    mariadb_source.run(f"""CREATE TABLE t (id INTEGER);
        INSERT INTO t VALUES (1);
        CREATE VIEW v AS SELECT * FROM t;
        CREATE USER '{name}'@'localhost' IDENTIFIED BY 's3cret';
        GRANT SELECT, SHOW VIEW ON {name}.* TO '{name}'@'localhost'""")
    wall.add_feed({"key": ["id"]})
    publish(wall, mariadb_source.location.replace("root@", f"{name}:s3cret@"), "v")
    files = [each for each in (wall.fcd.folder / "home").rglob("*") if each.is_file()]
    assert not any(b"s3cret" in each.read_bytes() for each in files)
    words = pasted(wall, "1")
    assert words[-1] == "--ask-password"
    assert wall.explain("1").values[0].origin.row == 1
    monkeypatch.setattr("typer.prompt", lambda *_, **__: "s3cret")
    assert wall.fcd(*words[1:], "--json").json["sources"][0]["rows"] == [[1]]


def test_without_a_key_the_values_name_the_row_but_no_sensitive_one(wall, sqlite_source):
    sqlite_source.run("""CREATE TABLE t (name, note, iban);
        INSERT INTO t VALUES ('O''Neil $(x)', NULL, 'DE02'), ('O''Neil $(x)', 'b', 'DE03');
        CREATE VIEW "a #view" AS SELECT * FROM t""")
    wall.add_feed({"sensitive": ["iban"], "rules": [{"term": "note", "required": True}]})
    publish(wall, "sqlite:///erp.db", "a #view")
    words = pasted(wall, wall.cases()[0].key)
    assert words[3:] == [
        *(sqlite_source.location, "--view", "a #view"),
        *("--where", "name=O'Neil $(x)", "--where", "note="),
    ]
    assert wall.fcd(*words[1:], "--json").json["sources"][0]["rows"][0][2] == "DE02"


def test_a_senders_address_brings_no_password_or_option_along(wall):
    name = "mysql://ann:pw@127.0.0.1/erp?init_command=DROP&local_infile=1&charset=utf8#v"
    assert file_name_of(name) == "mysql://ann:***@127.0.0.1/erp?charset=utf8#v"
    assert file_name_of("/data/a#b.csv") == "a#b.csv"
    wall.add_feed({"key": ["id"]})
    submit.submit(wall.manager.intake, APP, Submission(Source(name, b"id,a\n1,2\n"), to="crm"))
    wall.delivered()
    assert pasted(wall, "1")[3] == "mysql://ann@127.0.0.1/erp?charset=utf8"


def test_a_record_from_a_file_has_no_drill(wall):
    wall.add_feed({"key": ["id"]})
    wall.publish("id,a\n1,2\n")
    assert wall.explain("1").drill is None


def test_a_tables_rows_are_known_by_their_numbers(wall, sqlite_source):
    sqlite_source.run("CREATE TABLE t (id, note);\nINSERT INTO t VALUES (7, 'a'), (8, NULL)")
    wall.add_feed({"key": ["id"], "rules": [{"term": "note", "required": True}]})
    publish(wall, sqlite_source.location, "t")
    assert wall.explain("8").values[0].origin.row == 2
