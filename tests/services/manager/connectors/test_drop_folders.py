"""A dropped file is taken once it is complete, exactly once, and answered."""

import gzip
import hashlib
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polars as pl
import pytest

from fcd_manager.connectors.drop_folders import arrivals
from fcd_manager.connectors.drop_folders import folder as folders
from fcd_manager.connectors.drop_folders.service import DropFolders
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
    DropFolders(wall.manager.intake, wall.manager.drop_seconds).look()
    results = wall.delivered()
    DropFolders(wall.manager.intake, wall.manager.drop_seconds).look()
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


def test_a_feed_that_cleans_hands_back_its_changes(wall, drop):
    wall.set_feed(None, "--clean")
    (drop / "a.csv").write_text("id,n\nA,1\nB,n/a\n")
    assert see_through(wall) == [2]
    (row,) = read_csv(next(drop.glob("done/*/a.csv.changes.csv")))
    assert (row["key"], row["before"], row["rule"]) == ("B", "n/a", "n.missing")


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
        broken.setattr(folders.TakenFile, step, lambda *_: 1 / 0)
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


@pytest.mark.slow
def test_several_managers_take_each_file_once(wall, drop):
    for count in range(1, 9):
        (drop / f"{count}.csv").write_text("id,n\n" + "A,1\n" * count)

    def all_look():
        with ThreadPoolExecutor(3) as pool:
            list(
                pool.map(
                    lambda _: DropFolders(wall.manager.intake, wall.manager.drop_seconds).look(),
                    range(3),
                )
            )

    all_look()
    assert sorted(result.report["records"] for result in wall.delivered()) == list(range(1, 9))
    all_look()
    assert (len(names_in(drop / "done")), wall.fcd("alerts", "--json").json) == (8 * 4, [])


def test_a_file_that_grows_after_it_was_taken_says_so(wall, drop):
    (drop / "a.csv").write_text(FILE)
    DropFolders(wall.manager.intake, wall.manager.drop_seconds).look()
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


WHOLE = "id,n\nA,1\nB,1005"


def numbers(wall, dropped=None):
    """The values that the receiver gets."""
    dropped = dropped or DropFolders(wall.manager.intake, wall.manager.drop_seconds)
    dropped.look()
    values = [row["n"] for row in wall.released()]
    dropped.look()
    return values


def alerts_of(wall):
    return [alert["text"] for alert in wall.fcd("alerts", "--json").json]


def append(file, text):
    with file.open("a") as opened:
        opened.write(text)


def test_a_half_line_is_held_until_its_writer_ends_it(wall, drop):
    (drop / "a.csv").write_text(WHOLE[:-2])
    assert numbers(wall) == []
    (alert,) = alerts_of(wall)
    assert "no line end" in alert
    assert ".done" in (drop / "a.csv.fcd-held.txt").read_text()
    append(drop / "a.csv", "05\n")
    assert numbers(wall) == ["1", "1005"]
    assert sorted(path.name for path in drop.iterdir()) == [".taken", "done"]


@pytest.mark.parametrize("end", ["", "\n", "\r", "\r\n\x1a"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_last_line_end_is_seen_in_any_form(wall, drop, pack, encoding, end):
    (drop / "a.txt").write_bytes(pack((WHOLE + end).encode(encoding)))
    assert numbers(wall) == (["1", "1005"] if end else [])


def digest(algorithm, text=WHOLE):
    return hashlib.new(algorithm, text.encode()).hexdigest()


COMPANIONS = {
    "a.csv.done": b"",
    "a.OK": b"",
    "a.ready": b"2 rows",
    "_SUCCESS": b"",
    ".line-end-optional": b"",
    "a.csv.md5": digest("md5").upper().encode(),
    "a.md5": f"{digest('md5')}\r\n".encode("utf-16"),
    "a.csv.sha1": f"SHA1 (a.csv) = {digest('sha1')}\n".encode(),
    "a.csv.sha256": f"{digest('sha256')} *out/a.tmp\n".encode(),
    "a.csv.sha512": f"{digest('sha512')}  -\n".encode(),
    "SHA256SUMS": f"{digest('sha256', '')}  b.csv\n{digest('sha256')}  ./a.csv\n".encode(),
}


@pytest.mark.parametrize("name", COMPANIONS)
def test_a_companion_vouches_for_a_file_without_its_last_line_end(wall, drop, name):
    (drop / "a.csv").write_text(WHOLE)
    (drop / name).write_bytes(COMPANIONS[name])
    assert (numbers(wall), alerts_of(wall)) == (["1", "1005"], [])
    assert (name in names_in(drop / "done")) == name.startswith("a.")


def test_a_marker_from_before_vouches_for_nothing(wall, drop):
    (drop / "_SUCCESS").touch()
    os.utime(drop / "_SUCCESS", (1, 1))
    for name in ("a.csv", "partial.csv"):
        (drop / name).write_text(WHOLE[:-2])
    os.utime(drop / "partial.csv", (0.5, 0.5))
    assert numbers(wall) == []


@pytest.mark.parametrize("checksum", [digest("sha256", WHOLE + "\n"), ""])
def test_a_file_that_is_cut_at_a_line_end_waits_for_its_checksum(wall, drop, checksum):
    (drop / "a.csv").write_text("id,n\nA,1\n")
    (drop / "a.csv.sha256").write_text(checksum)
    (drop / "a.csv.done").touch()
    assert (numbers(wall), "checksum" in alerts_of(wall)[0]) == ([], True)
    append(drop / "a.csv", "B,1005\n")
    assert numbers(wall) == (["1", "1005"] if checksum else [])


def test_nothing_waits_in_silence(wall, drop, monkeypatch):
    for name in (".markers-required", "a.csv", "b.csv", "b.csv.lock", "c.csv.part", "d.csv.ok"):
        (drop / name).write_text(FILE)
    dropped = DropFolders(wall.manager.intake, wall.manager.drop_seconds)
    with (drop / "e.csv").open("w"):
        assert (numbers(wall, dropped), alerts_of(wall)) == ([], [])
        monkeypatch.setattr(arrivals, "_SHORTEST_QUIET_SECONDS", 0)
        dropped.look()
    notes = [note.read_text() for note in sorted(drop.glob("*.fcd-held.txt"))]
    causes = ["no marker", ".lock", "unfinished", "without its file", "open for writing"]
    assert [cause in note for cause, note in zip(causes, notes, strict=True)] == [True] * 5
    assert len(alerts_of(wall)) == 5
    (drop / "a.csv.ok").touch()
    assert numbers(wall, dropped) == ["1"]


def test_what_is_appended_under_the_name_of_a_taken_file_is_refused(wall, drop):
    wall.set_feed({"rules": [{"term": "n", "type": "integer"}]})
    append(drop / "a.csv", "id,n\nA,1\n")
    assert numbers(wall) == ["1"]
    for rest in ("B,x\nC,y\n", "D,x\nE,y\n"):
        append(drop / "a.csv", rest)
        (drop / "a.csv.done").touch()
        assert see_through(wall) == []
    errors = [path.read_text() for path in drop.glob("refused/*/a.csv.error.txt")]
    assert ["the rest of" in error for error in errors] == [True, True]
    append(drop / "a.csv", "n,id,more\n2,B,x\n")
    assert numbers(wall) == ["2"]


def test_a_new_header_is_taken_when_it_comes_again(wall, drop):
    wall.set_feed({"rules": []})
    for text, counts in (("id,n\nA,1\n", [1]), ("x,y\nA,1\n", []), ("x,y\nA,1\n", [1])):
        (drop / "a.csv").write_text(text)
        assert see_through(wall) == counts


def test_a_file_that_grows_after_its_answer_is_taken_back(wall, drop):
    (drop / "a.csv").write_text(FILE)
    assert see_through(wall) == [2]
    append(next(drop.glob("done/*/a.csv")), "C,3\n")
    assert (see_through(wall), names_in(drop / "done"), len(alerts_of(wall))) == ([], [], 1)
    assert "still written to" in next(drop.glob("refused/*/*.error.txt")).read_text()


@pytest.mark.slow
def test_no_other_format_is_sent_when_it_is_cut(wall, drop):
    frame, parquet = pl.DataFrame({"id": ["A", "B"], "n": [1, 1005]}), io.BytesIO()
    frame.write_parquet(parquet)
    book, workbook = openpyxl.Workbook(), io.BytesIO()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    book.save(workbook)
    xml = b"<all><r><id>A</id><n>1</n></r><r><id>B</id><n>1005</n></r></all>"
    files = {
        "a.json": frame.write_json().encode(),
        "a.jsonl": frame.write_ndjson().strip().encode(),
        "a.xml": xml,
        "a.parquet": parquet.getvalue(),
        "a.xlsx": workbook.getvalue(),
        "a.csv.gz": gzip.compress(f"{WHOLE}\n".encode()),
    }
    for name, content in files.items():
        for cut in (1, 4, 14):
            (drop / f"{cut}{name}").write_bytes(content[:-cut])
        (drop / name).write_bytes(content)
    assert numbers(wall) == ["1", "1005"] * len(files)
    assert len(list(drop.glob("refused/*"))) == 3 * len(files)


@pytest.mark.parametrize("kind", ["--snapshot", "--delta"])
@pytest.mark.parametrize(
    ("line", "options"), [('{"id": "%s", "n": 1}\n', []), ("%s,1\n", ["--columns", "id,n"])]
)
@pytest.mark.slow
def test_the_rest_of_lines_without_a_header_is_no_snapshot(wall, drop, kind, line, options):
    wall.set_feed(None, kind, *options)
    rest = [] if kind == "--snapshot" else [2]
    for keys, counts in (("AB", [2]), ("CD", rest), ("DCB", [3]), ("XY", rest), ("XY", [2])):
        append(drop / "a.txt", "".join(line % key for key in keys))
        assert see_through(wall) == counts
    errors = [path.read_text() for path in drop.glob("refused/*/*.error.txt")]
    assert ["shares no key" in error for error in errors] == ([] if rest else [True, True])


def test_a_folder_that_is_given_up_or_cannot_be_made_is_not_read(wall, drop):
    wall.fcd.write("drop/a.csv", FILE)
    assert "cannot be made" in wall.fcd("feed", "set", "f", "--drop-folder", "drop/a.csv/b").stderr
    wall.set_feed(None, "--drop-folder", "")
    assert (see_through(wall), (drop / "a.csv").read_text()) == ([], FILE)


def test_a_link_in_place_of_its_own_folder_leads_no_file_elsewhere(wall, drop):
    (elsewhere := drop.parent / "elsewhere").mkdir()
    (drop / ".taken").symlink_to(elsewhere)
    wall.fcd.write("drop/a.csv", FILE)
    assert (see_through(wall), list(elsewhere.iterdir())) == ([], [])
    (drop / ".taken").unlink()
    assert see_through(wall) == [2]
