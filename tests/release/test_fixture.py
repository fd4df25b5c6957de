"""This release has a whole fixture, and a later release's data is refused in plain words."""

import base64
import getpass
import json
import re
import socket
import sqlite3
import tempfile
import zipfile
from contextlib import closing

import pytest

from fcd import __version__
from fcd_120.lineage.log import unpacked
from fcd_app.migrations import LATEST
from tests.release.formats import format_versions
from tests.release.scenario import FORMS
from tests.release.write_fixture import STORED, write_fixture
from tests.support.programs import ROOT

CURRENT = STORED / __version__
HINT = "run: python -m tests.release.write_fixture"


def members_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows_of(backup, table):
    names, *rows = map(json.loads, backup[f"tables/{table}.jsonl"].splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.fixture(
    scope="module", params=["committed", pytest.param("written now", marks=pytest.mark.slow)]
)
def fixture(request, tmp_path_factory):
    if request.param == "committed":
        assert CURRENT.is_dir(), f"{__version__} has no fixture; {HINT}"
        return CURRENT
    folder = tmp_path_factory.mktemp("fixture")
    write_fixture(folder)
    return folder


def test_every_table_holds_something(fixture, tmp_path):
    (tmp_path / "fcd.db").write_bytes(members_of(fixture / "home.zip")["fcd.db"])
    with closing(sqlite3.connect(tmp_path / "fcd.db")) as database:
        (schema,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
        assert schema == LATEST, f"raise the version if it is released, and {HINT}"
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            assert database.execute(f"SELECT 1 FROM {table}").fetchone(), f"fill {table}"


def test_records_are_there_in_each_of_their_forms(fixture):
    backup = members_of(fixture / "backup.zip")
    messages = {each["client_id"]: each for each in rows_of(backup, "messages")}
    for form in FORMS:
        assert messages[f"unfinished {form}"]["result"] is None
        assert form in json.loads(messages[f"unfinished {form}"]["envelope"])["records"][0]
        for state in ("delivered", "waiting"):
            assert form in json.loads(messages[f"{state} {form}"]["result"])["records"][0]
        assert any(form in json.loads(s["content"])["records"] for s in rows_of(backup, "sheets"))


def test_it_is_small_and_tells_nothing_of_the_machine(fixture):
    assert sum(file.stat().st_size for file in fixture.iterdir()) < 650_000
    backup = members_of(fixture / "backup.zip")
    contents = [*members_of(fixture / "home.zip").values(), *backup.values()]
    contents += [unpacked(event["body"]) for event in rows_of(backup, "lineage_events")]
    inline = re.findall(rb'inline\\":\\"([\w=-]+)', b"".join(backup.values()))
    contents += map(base64.urlsafe_b64decode, inline)
    assert inline
    own = [str(ROOT), f"{tempfile.gettempdir()}/", "127.0.0.1", f"//{socket.gethostname()}"]
    for word in (*own, f"operator:{getpass.getuser()}"):
        assert not any(word.encode() in content for content in contents), word


@pytest.mark.parametrize("known", sorted(STORED.glob("*/known.json")), ids=lambda p: p.parent.name)
def test_a_new_format_comes_with_a_migration(known):
    """So an earlier release refuses the database as a whole, before it changes anything."""
    then = json.loads(known.read_text())
    assert then["formats"] == format_versions() or then["schema"] < LATEST


@pytest.mark.parametrize("later", [{"format_version": 2}, {"schema_version": "9999"}])
def test_a_later_backup_is_refused_whatever_else_its_manifest_holds(fcd, later):
    manifest = {"format_version": 1, "schema_version": LATEST, "fcd_version": "9.0.0"} | later
    with zipfile.ZipFile("later.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    outcome = fcd("restore", "later.zip")
    assert outcome.status == 2
    assert "the backup is of FCD 9.0.0; upgrade fcd-firewall" in outcome.stderr


@pytest.mark.parametrize(
    ("table", "column", "command"),
    [
        ("alembic_version", "version_num", "app list"),
        ("flow_networks", "format_version", "flows list"),
        ("sheets", "content", "explain S1 --feed suppliers"),
        ("messages", "envelope", "explain S1 --feed suppliers"),
        ("messages", "result", "levels --feed waiting"),
        ("lineage_events", "format_version", "lineage export"),
        ("exchange_passages", "document", "lineage exchanges --feed suppliers"),
        ("rule_set_versions", "document", "trial --feed suppliers --version 1"),
    ],
)
def test_a_later_format_is_refused(fcd, tmp_path, table, column, command):
    with zipfile.ZipFile(CURRENT / "home.zip") as archive:
        archive.extractall(tmp_path / "home")
    raised = f"json_set({column}, '$.format_version', 9999)"
    with closing(sqlite3.connect(tmp_path / "home" / "fcd.db")) as database, database:
        database.execute(f"UPDATE {table} SET {column} = {9999 if 'version' in column else raised}")
    outcome = fcd(*command.split())
    assert outcome.status == 2
    assert "upgrade fcd-firewall" in outcome.stderr
