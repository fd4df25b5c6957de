"""A dropped file is taken once it is complete, exactly once, and answered."""

import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fcd_manager.drop_folders import folder as folders
from fcd_manager.drop_folders.service import DropFolders
from tests.support.commands import read_csv
from tests.support.cranked import firewall
from tests.support.programs import wait_until
from tests.support.server import Server

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
FILE = "id,n\nA,1\nB,x\n"


@pytest.fixture
def wall(fcd, monkeypatch):
    monkeypatch.setenv("FCD_DROP_SECONDS", "0")
    with firewall(fcd, monkeypatch) as opened:
        opened.add_feed(RULES, "--drop-folder", "drop")
        yield opened


@pytest.fixture
def drop(wall):
    return wall.fcd.folder / "drop"


def see_through(wall):
    """How many records each message has."""
    DropFolders(wall.context).look()
    results = wall.delivered()
    DropFolders(wall.context).look()
    return [result.report["records"] for result in results]


def names_in(shelf):
    return sorted(path.name for path in shelf.glob("*/*"))


@pytest.mark.slow
def test_the_server_waits_for_a_slow_copy_and_answers_beside_it(tmp_path):
    drop = tmp_path / "drop"
    with Server(tmp_path, drop_seconds=0.5) as server:
        erp, crm = server.app("--steward"), server.app()
        feed = server.feed(erp, crm, RULES, "--drop-folder", drop)
        assert erp.http.patch(f"/feeds/{feed}", json={"drop_folder": "/"}).status_code == 422
        with (drop / "slow.csv").open("w") as slow:
            slow.write("id,n\nA,1\n")
            slow.flush()
            (drop / "quick.csv.gz").write_bytes(gzip.compress(b"id,n\nQ,1\n"))
            (quick := crm.client.receive(20)).ack()
            assert quick.passed["id"].to_list() == ["Q"]
            slow.write("B,x\n")
        assert crm.client.receive(20).report["records"] == 2
        (findings,) = wait_until(lambda: list(drop.glob("done/*/slow.csv.findings.csv")), "answer")
    assert [(row["key"], row["check"]) for row in read_csv(findings)] == [("B", "n.type")]
    assert (findings.parent / "slow.csv").read_text() == FILE


def test_what_is_unfinished_or_no_file_is_left_or_refused(wall, drop):
    for name in ("a.csv.part", ".a.csv", "~$a.xlsx", "sub/a.csv", "Thumbs.db", "../secret.csv"):
        wall.fcd.write(f"drop/{name}", FILE)
    (drop / "link.csv").symlink_to(drop.parent / "secret.csv")
    (drop / "bad.csv").write_text('id,n\nA,"1\n')
    assert see_through(wall) == []
    assert names_in(drop / "refused") == [
        "bad.csv",
        "bad.csv.error.txt",
        "link.csv",
        "link.csv.error.txt",
    ]
    assert "bad.csv, line 2" in next(drop.glob("refused/*/bad.csv.error.txt")).read_text()
    assert [alert["kind"] for alert in wall.fcd("alerts", "--json").json] == ["rejected"]
    (drop / "a.csv.part").rename(drop / "a.csv")
    assert see_through(wall) == [2]


@pytest.mark.parametrize("step", ["write_beside", "hand_back"])
def test_a_crash_before_the_answer_sends_nothing_twice(wall, drop, monkeypatch, step):
    (drop / "a.csv").write_text(FILE)
    with monkeypatch.context() as broken:
        broken.setattr(folders.Taken, step, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            see_through(wall)
    assert see_through(wall) == []
    assert names_in(drop / "done") == [
        "a.csv",
        "a.csv.findings.csv",
        "a.csv.report.html",
        "a.csv.report.json",
    ]
    (drop / "a.csv").write_text(FILE)
    assert see_through(wall) == [2]


def test_several_managers_take_each_file_once(wall, drop):
    for count in range(1, 9):
        (drop / f"{count}.csv").write_text("id,n\n" + "A,1\n" * count)

    def all_look():
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: DropFolders(wall.context).look(), range(3)))

    all_look()
    assert sorted(result.report["records"] for result in wall.delivered()) == list(range(1, 9))
    all_look()
    assert (len(names_in(drop / "done")), wall.fcd("alerts", "--json").json) == (8 * 4, [])


def test_a_file_that_grows_after_it_was_taken_says_so(wall, drop):
    (drop / "a.csv").write_text(FILE)
    DropFolders(wall.context).look()
    next(drop.glob(".taken/*/a.csv")).write_text(FILE + "C,3\n")
    see_through(wall)
    assert "still written to" in next(drop.glob("refused/*/*.error.txt")).read_text()


def test_a_folder_serves_one_feed_and_leads_nowhere_else(wall, drop, tmp_path):
    taken = wall.fcd(
        "feed", "add", "g", "--from", "app", "--to", "crm", "--drop-folder", "drop/done"
    )
    assert "the drop folder of the feed 'f'" in taken.stderr
    assert "FCD's own state" in wall.fcd("feed", "set", "f", "--drop-folder", "home").stderr
    (tmp_path / "elsewhere").mkdir()
    (drop / "done").symlink_to(tmp_path / "elsewhere")
    (drop / "a.csv").write_text(FILE)
    see_through(wall)
    assert list((tmp_path / "elsewhere").iterdir()) == []
    shutil.rmtree(drop)
    see_through(wall)
    assert wall.fcd("alerts", "--json").json[0]["kind"] == "drop-folder"
