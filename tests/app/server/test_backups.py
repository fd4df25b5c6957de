"""A backup restores to a working server with all that was accepted before it."""

import itertools
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from icsapi import Client
from tests.support.cranked import firewall
from tests.support.programs import wait_until
from tests.support.server import Server

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}


@pytest.mark.slow
def test_taken_under_load(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    file, accepted, stop = tmp_path / "backup.zip", {}, threading.Event()
    with Server(tmp_path / "old") as server, ThreadPoolExecutor(2) as pool:
        erp, crm = server.app(), server.app()
        feed = server.feed(erp, crm, RULES)

        def load(size):
            for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                records = [
                    {"id": f"{size}-{turn}-{n}", "n": "1" * 18, "x": "." * 300} for n in range(size)
                ]
                accepted[erp.client.publish(records, to=crm.name)] = records[-1]["id"]

        loads = [pool.submit(load, size) for size in (1, 1500)]
        try:
            wait_until(
                lambda: sum(key.startswith("1500") for key in [*accepted.values()]) > 2, "load"
            )
            before = dict(accepted)
            server.command("backup", file)
        finally:
            stop.set()
        for each in loads:
            each.result()
    assert len(accepted) > len(before)
    assert file.stat().st_mode & 0o077 == 0

    restored = Server(tmp_path / "new")
    count = restored.listed("restore", file)["tables"]["messages"]
    with restored, Client(restored.url, token=crm.token) as receiver:
        received = {}
        for _ in range(count):
            result = receiver.receive(30)
            received[result.id] = result.passed["id"][-1]
            result.ack()
        assert before.items() <= received.items() <= accepted.items()
        assert restored.listed("explain", max(before.values()), "--feed", feed)["revision"] == 1
        assert restored.listed("audit", "verify")["is_intact"]


def test_from_each_kind_of_database_to_another(fcd, monkeypatch, tmp_path, postgresql, mariadb):
    with firewall(fcd, monkeypatch) as wall:
        wall.add_feed(RULES, "--snapshot")
        wall.publish(
            "\n".join(["id,n", "🦆,x", "B,y", *(f"S{n},{'0' * 99}{n}" for n in range(4000))])
        )
        wall.case("fix", "🦆", "--set", "n=1")

    def state():
        told = fcd("explain", "🦆", "--feed", "f", "--at", "2999-01-01", "--json").json
        rest = [
            fcd(*each, "--json").json for each in (["audit", "verify"], ["levels", "--feed", "f"])
        ]
        return told, fcd("case", "list", "--feed", "f", "--json").json, rest

    before = state()
    for number, url in enumerate([postgresql.new_database(), mariadb.new_database(), ""]):
        assert fcd("backup", f"{number}.zip").status == 0
        monkeypatch.setenv("FCD_DATABASE", url)
        monkeypatch.setenv("FCD_HOME", str(tmp_path / f"home{number}"))
        assert fcd("restore", f"{number}.zip").stderr == ""
        assert state() == before
    with firewall(fcd, monkeypatch) as wall:
        assert [row["n"] for row in wall.released()] == ["1"]


@pytest.mark.parametrize("damage", ["cut off", "a changed blob", "a lost blob", "a lost row"])
@pytest.mark.slow
def test_a_damaged_backup_restores_nothing(wall, fcd, monkeypatch, tmp_path, damage):
    wall.add_feed(RULES)
    wall.publish("id,n\nA,x\n")
    fcd("backup", "whole.zip")
    assert "it is in use" in fcd("restore", "whole.zip").stderr
    with zipfile.ZipFile("whole.zip") as whole, zipfile.ZipFile("damaged.zip", "w") as damaged:
        for name in whole.namelist():
            content = whole.read(name)
            if damage == "a changed blob" and name.startswith("blobs/plans"):
                content += b" "
            if damage == "a lost blob" and name.startswith("blobs/plans"):
                continue
            if damage == "a lost row" and name == "tables/messages.jsonl":
                content = content.splitlines(keepends=True)[0]
            damaged.writestr(name, content)
    if damage == "cut off":
        fcd.write("damaged.zip", (tmp_path / "whole.zip").read_bytes()[:-100])
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "new"))
    assert "no whole backup" in fcd("restore", "damaged.zip").stderr
    assert "crm" not in fcd("app", "list").stdout
    assert fcd("restore", "whole.zip").status == 0
