"""The example plug-in, installed by pip, works wherever a built-in check or format does."""

import gzip
import json
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import jsonschema
import pytest

from fcd_console.pages.rules.editor import _rule_in_form, offered_checks
from fcd_manager.connectors.drop_folders.service import DropFolders
from fcd_manager.dead_letters.failed_messages import retry
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.plans import Plans
from icsapi import Refused
from tests.docs.pages import blocks_of
from tests.support.cranked import firewall
from tests.support.plugins import installed
from tests.support.programs import ROOT
from tests.support.server import Server

EXAMPLE = ROOT / "examples" / "plugin"
RULES = {"rules": [{"term": "id", "prefix": ["S", "T"]}, {"term": "isbn", "format": "isbn"}]}
BOOKS = """
[[record]]
id = "S1"
isbn = "978-0-306-40615-7"
[[record]]
id = "X2"
isbn = "9780306406158"
[[record]]
id = "T3"
"""
MESSAGE = """<md><head destination="{to}"><type-message type="FCD.MEASURE130"/></head>
<data><id>S1</id></data><data><id>X2</id></data>
<data-quality-rules><measure130>
<set term="id" {key}="S"/>
</measure130></data-quality-rules></md>"""
HINT = "if it is a plug-in's, install the package that adds it to"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", folder, EXAMPLE]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture
def example(site):
    with installed(site):
        yield


def test_the_manual_shows_the_example_as_it_is():
    files = "".join(file.read_text() for file in EXAMPLE.glob("*.*"))
    blocks = blocks_of(ROOT / "docs" / "plugins.md")
    shown = [each.text for each in blocks if each.language in ("python", "ini")]
    assert len(shown) == 4
    assert [text for text in shown if text not in files] == []


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.slow
def test_fcd_check_uses_all_three(fcd, example, pack):
    name = "in.toml" if pack is bytes else "in.toml.gz"
    checked = fcd.check(pack(BOOKS.encode()), json.dumps(RULES), "--sheet", "1", file=name)
    assert checked.column("dq_findings") == ["", "id.prefix; isbn.format", ""]
    assert checked.check("isbn.format")["not_applicable"] == 1
    assert "--sheet is ignored: it does not apply to toml input" in checked.stderr


def test_a_list_may_be_in_a_plug_ins_format(fcd, example):
    rules = f"rules: [{{term: id, source: {fcd.write('books.toml', BOOKS)}}}]"
    assert fcd.check("id\nS1\nS2\n", rules).quarantined == [2]


def test_editors_are_told_of_them(fcd, example):
    validator = jsonschema.Draft7Validator(fcd("rules", "schema").json)
    assert validator.is_valid(RULES)
    assert not validator.is_valid({"rules": [{"term": "id", "prefix": {"a": "b"}}]})


@pytest.mark.parametrize(
    ("entry", "option", "refusal"),
    [
        ("prefix: S", (), "line 1: unknown key 'prefix'"),
        ("format: isbn", (), "line 1: unknown format 'isbn'"),
        ("required: true", ("--input-format", "toml"), "unknown input format 'toml'"),
    ],
)
def test_without_the_plug_in_its_names_are_refused(fcd, entry, option, refusal):
    outcomes = [fcd.check("id\nS1\n", f"rules: [{{term: id, {entry}}}]", *option)]
    outcomes += [] if option else [fcd("rules", "add", "books", "rules.yaml")]
    for outcome in outcomes:
        assert outcome.status == 2
        assert refusal in outcome.stderr
        assert HINT in outcome.stderr


def test_a_drop_folder_takes_its_format(fcd, example, monkeypatch):
    with firewall(fcd, monkeypatch) as wall:
        wall.add_feed(RULES, "--drop-folder", "drop")
        fcd.write("drop/books.toml.gz", gzip.compress(BOOKS.encode()))
        DropFolders(wall.manager.intake, 0).look()
        assert [row["id"] for row in wall.released()] == ["S1", "T3"]


@pytest.mark.parametrize(
    ("entry", "name"), [(RULES["rules"][0], "prefix"), (RULES["rules"][1], "isbn")]
)
def test_a_service_that_lacks_it_fails_the_message_until_it_has_it(wall, site, entry, name):
    store = wall.manager.store
    with installed(site):
        wall.add_feed({"rules": [entry]})
        lost = wall.accept("id,isbn\nS1,9780306406157\nX2,1\n").id
        while wall.waiting[-1].route[0] != "measure130":
            wall.step()
    store.plans = Plans(store.blobs)  # as another process, it has not seen the plan
    wall.step()
    with installed(site):
        assert wall.released() == []
        (letter,) = wall.fcd("dead-letters", "list", "--json").json
        assert "measure130: the rules of" in letter["reason"]
        assert f"'{name}'" in letter["reason"]
        assert HINT in letter["reason"]
        retry(wall.manager.intake, OPERATOR, lost)
        assert [row["id"] for row in wall.released()] == ["S1"]


@pytest.mark.slow
def test_a_server_uses_it_and_refuses_its_rules_when_it_is_gone(site, tmp_path):
    server = Server(tmp_path)
    books = tmp_path / "books.toml"
    books.write_text(BOOKS)

    def post(key):
        message = MESSAGE.format(to=crm.name, key=key)
        return erp.http.post("/messages", content=message, headers={"content-type": "text/xml"})

    def passed():
        result = crm.client.receive(timeout=60)
        result.ack()
        return result.passed["id"].to_list()

    with ExitStack() as running:
        with installed(site):
            running.enter_context(server)
            erp, crm, shop = server.app(), server.app(), server.app()
            plain = server.feed(erp, crm)
            server.feed(shop, crm, {"key": "id", **RULES})
            assert post("prefix").is_success
            assert passed() == ["S1"]
            assert "line 4: unknown key 'prefx'; the nearest is 'prefix'" in post("prefx").text
            shop.client.publish_for_receipt(books, to=crm.name)
            assert passed() == ["S1", "T3"]
            server.command("alerts")  # brings history up to date
        server.stop()
        server.start()
        assert "line 4: unknown key 'prefix'" in post("prefix").text
        with pytest.raises(Refused, match=f"unknown key 'prefix'.*{HINT}"):
            shop.client.publish_for_receipt([{"id": "X4"}], to=crm.name)
        erp.client.publish_for_receipt([{"id": "X5"}], to=crm.name)
        assert passed() == ["X5"]
        server.command("feed", "set", plain, "--withhold")


def test_the_consoles_form_offers_its_check(example):
    assert offered_checks()["prefix"] == ("prefix: The value starts with one of these.", "[S, T]")
    fields = {"term": "id", "check": "prefix", "value": "[S, T]"}
    assert _rule_in_form(SimpleNamespace(required=fields.get), None) == RULES["rules"][0]
