"""Walks the list of commands: their help, and what each does where there is no installation."""

import io
import re
import sqlite3
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa
import typer.main

from fcd.databases import open_engine, parse_url
from fcd.errors import FcdError
from fcd_app.cli import command_line
from fcd_app.installation import open_database, open_for_adding
from fcd_app.settings import load_settings

FILES = {
    "in.csv": "id\n1\n",
    "rules.yaml": "rules: []\n",
    "terms.csv": "vocabulary,term,identifier\nerp,id,a#1\n",
    "views.sql": "CREATE VIEW v AS SELECT a FROM t;\n",
    "events.json": "[]",
    "flows/systems.csv": "name,type\nerp,application\n",
}
ADDING = {
    "app add": "erp",
    "user add": "ann --role viewer",
    "webhook set": "hook https://hooks.example/fcd",
    "rules add": "mine rules.yaml",
    "lists add": "mine in.csv",
    "dictionary add": "erp id",
    "dictionary import": "terms.csv",
    "dictionary vocabulary": "erp",
    "lineage import": "events.json",
    "lineage sql": "views.sql --namespace db --dialect postgres",
    "flows import": "flows",
}
WITHOUT_STATE = {
    "plugins": "",
    "check": "in.csv",
    "clean": "in.csv --rules rules.yaml",
    "match": "in.csv",
    "profile": "in.csv",
    "rules schema": "",
    "rules export": "rules.yaml",
    "asyncapi": "",
}
NEEDING_MORE = {"serve", "restore", "lineage drill", "app acls"}  # a port, a backup, a server
# The others get a word for each argument that they require.
NEEDING_STATE = {
    "check": "in.csv --from erp",
    "rules export": "mine",
    "dictionary vocabulary": "",
    "publish": "in.csv --to crm --as erp",
    "request": "erp --as crm",
    "decline": "id why --as erp",
    "receive": "--as crm",
    "erase": "key --feed f --yes",
    "trial": "--feed f --version 1",
    "flows export": "out",
    "flows trace": "erp --up",
    "lineage trace": "set --up",
    "case fix": "key --feed f --set a=1",
    "case waive": "key --feed f --until 1d --reason why",
    "case discard": "key --feed f",
    "case recheck": "key --feed f",
    "case undo": "key --feed f",
    "case export": "out.xlsx --feed f",
    "case import": "in.csv --feed f",
    "entity like": "set a=1",
    "entity remove": "set --yes",
    "entity set": "set --learn",
    "entity undo": "set 1",
    "feed export": "f --out out.csv",
    "lineage assign": "set column concept",
}


def commands(command=None, words=()):
    command = command or typer.main.get_command(command_line(None))
    yield " ".join(words), command
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, (*words, name))


def required_words(command):
    for each in command.params:
        if each.required:
            yield from ["x"] if each.param_type_name == "argument" else [each.opts[0], "x"]


@pytest.fixture
def folder(fcd, monkeypatch):
    """It holds only the inputs."""
    for name, content in FILES.items():
        fcd.write(name, content)
    monkeypatch.setattr("sys.stdin", io.StringIO("correct horse battery"))
    return fcd.folder


@pytest.mark.slow
def test_only_commands_that_add_something_make_an_installation(fcd, folder):
    before, wrong = set(folder.rglob("*")), {}
    for name, command in commands():
        is_spared = name in {*ADDING, *WITHOUT_STATE, *NEEDING_MORE} - NEEDING_STATE.keys()
        if is_spared or hasattr(command, "commands"):
            continue
        words = NEEDING_STATE[name].split() if name in NEEDING_STATE else required_words(command)
        done = fcd(*name.split(), *words)
        if done.status != 2 or f"no installation in {folder / 'home'}" not in done.stderr:
            wrong[name] = done.stderr
    assert wrong == {}
    for name, words in WITHOUT_STATE.items():
        assert fcd(*name.split(), *words.split()).status == 0, name
    assert set(folder.rglob("*")) == before


@pytest.mark.slow
def test_each_that_adds_something_can_be_the_first(fcd, folder, monkeypatch):
    for name, words in ADDING.items():
        monkeypatch.setenv("FCD_HOME", str(folder / name))
        done = fcd(*name.split(), *words.split())
        assert (done.status, fcd("audit", "verify").status) == (0, 0), (name, done.stderr)


@pytest.mark.parametrize(
    "words",
    [
        ["app", "add", "no/name"],
        ["app", "add", "erp", "--organization", "no/name"],
        ["dictionary", "import", "broken.json"],
        ["rules", "add", "r", "broken.json"],
        ["lineage", "import", "broken.json"],
    ],
    ids=" ".join,
)
@pytest.mark.slow
def test_one_that_is_refused_leaves_no_installation_and_removes_none(fcd, words):
    fcd.write("broken.json", '{"rules": 1')
    done = fcd(*words)
    assert (done.status, (fcd.folder / "home").exists()) == (2, False), done.stderr
    assert (fcd("app", "add", "crm").status, fcd(*words).status) == (0, 2)
    assert "crm" in fcd("app", "list").stdout


def test_a_new_installation_that_another_has_opened_stays(fcd):
    with ExitStack() as others:
        with pytest.raises(FcdError), open_for_adding(load_settings()):  # noqa: PT012
            others.enter_context(open_database(load_settings()))
            raise FcdError("refused")
        assert fcd("audit", "verify").status == 0


def test_an_empty_database_is_no_installation(fcd, database_url, monkeypatch):
    monkeypatch.setenv("FCD_DATABASE", database_url)
    engine = open_engine(parse_url(database_url), poolclass=sa.NullPool)
    for _ in ("a SQLite file is absent", "and then empty"):
        done = fcd("audit", "verify")
        assert (done.status, "which FCD_DATABASE names" in done.stderr) == (2, True)
        assert sa.inspect(engine).get_table_names() == []
    assert fcd("app", "add", "erp").status == fcd("alerts").status == 0
    assert not (fcd.folder / "home").exists()


def test_another_programs_database_stays_as_it_is(fcd, monkeypatch):
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE t (a)")
    before = (fcd.folder / "other.db").read_bytes()
    monkeypatch.setenv("FCD_DATABASE", "sqlite:///other.db")
    assert fcd("lineage", "search").status == 2
    assert (fcd.folder / "other.db").read_bytes() == before


@pytest.mark.slow
def test_no_help_speaks_of_pythons_types(capsys):
    root = typer.main.get_command(command_line(None))
    for name, command in commands(root):
        command.get_help(typer.Context(command, info_name=name))
        text = capsys.readouterr().out
        assert "--help" in text
        assert re.findall(r"<[\w |\[\]]+>|\{\w+\}|\[\[|x[<>]=|\bNone\b|\bTrue\b", text) == [], name
