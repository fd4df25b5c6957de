"""A feed remembers how its files are read, whichever way they come."""

import sqlite3
from contextlib import closing

import pytest

import icsapi
from fcd_manager.connectors.drop_folders.service import DropFolders
from tests.support.cranked import firewall

CITY = "Łódź"
FILES = {
    "in.csv": f"id,city\n1,{CITY}\n",
    "in.json": f'[{{"id": "1", "city": "{CITY}"}}]',
    "in.jsonl": f'{{"id": "1", "city": "{CITY}"}}',
    "in.xml": f"<all><one><id>1</id><city>{CITY}</city></one></all>",
}


@pytest.fixture
def wall(fcd, monkeypatch):
    monkeypatch.setenv("FCD_DROP_SECONDS", "0")
    with firewall(fcd, monkeypatch) as opened:
        rules = {"rules": [{"term": "city", "required": True}]}
        opened.add_feed(rules, "--encoding", "windows-1250", "--drop-folder", "drop")
        yield opened


def cities(wall):
    return [record["city"] for result in wall.delivered() for record in result.passed]


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_read_in_its_feeds_encoding(wall, fcd, name):
    content = FILES[name].encode("cp1250")
    fcd.write(name, content)
    for route in (["--to", "crm"], ["--to", "crm", "--feed", "f"]):
        done = fcd("publish", name, "--as", "app", *route)
        assert done.status == 0, done.stderr
    wall.client("app").publish(fcd.folder / name, "crm", format=name[3:].replace("jsonl", "json"))
    (fcd.folder / "drop" / name).write_bytes(content)
    for _ in range(2):
        DropFolders(wall.manager.intake, wall.manager.drop_seconds).look()
    assert cities(wall) == [CITY] * 4


def test_what_knows_its_own_encoding_keeps_it(wall, fcd):
    client = wall.client("app")
    client.publish([{"city": CITY}], "crm")
    client.publish(fcd.folder / fcd.write("a.csv", FILES["in.csv"].encode("utf-8-sig")), "crm")
    client.publish(fcd.folder / fcd.write("b.csv", FILES["in.csv"]), "crm", encoding="utf-8")
    with closing(sqlite3.connect(fcd.folder / "a.db")) as database:
        text = f"CAST(x'{CITY.encode('cp1257').hex()}' AS text)"
        database.execute(f"CREATE TABLE t AS SELECT {text} AS city")
    table = icsapi.Sql(f"sqlite:///{fcd.folder}/a.db", table="t")
    client.publish(table, "crm", encoding="windows-1257")
    assert cities(wall) == [CITY] * 4


def test_a_feed_takes_no_unknown_encoding(wall, fcd):
    assert "unknown encoding 'polish'" in fcd("feed", "set", "f", "--encoding", "polish").stderr
