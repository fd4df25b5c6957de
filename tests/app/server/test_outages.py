"""An accepted message outlasts an outage, which shows for as long as it lasts."""

import re
import resource
import shutil
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.app.server.test_crashes import ends_of, on_kafka, post, with_feed
from tests.app.server.test_survival import query
from tests.support.programs import wait_until
from tests.support.server import Server
from tests.support.troubles import TroubledServer

LARGE = 150_000  # its records go to blobs, and its upload to a temporary file


@contextmanager
def full_disk(server):
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    yield {"blobs", "database", "temporary"}
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def unmounted_store(server):
    away = (blobs := server.home / "blobs").rename(server.folder / "away")
    blobs.mkdir()
    yield {"blobs"}
    away.replace(blobs)  # which fails if anything has been put there


def out_at(server):
    """The parts that are out, by the metric."""
    metrics = httpx.get(f"{server.url}/metrics", timeout=30).raise_for_status().text
    return set(re.findall(r'fcd_unavailable{part="(\w+)"} 1', metrics))


def expect_outage(server, parts, app):
    wait_until(lambda: out_at(server) >= parts, "the metric")
    health = httpx.get(f"{server.url}/healthz", timeout=30)
    assert (health.status_code, all(part in health.text for part in parts)) == (503, True)
    refusal = post(app, LARGE + 1)
    assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")


def expect_recovery(server, app):
    server.wait_until_ready()
    assert out_at(server) == set()
    assert post(app, LARGE + 1).is_success


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outage", "bus"),
    [(full_disk, "embedded"), (unmounted_store, "embedded"), (full_disk, "kafka")],
)
def test_it_outlasts_all_its_deadlines(request, tmp_path, outage, bus):
    settings = on_kafka(request.getfixturevalue("broker")) if bus == "kafka" else {}
    deadline = 1.5 if settings else 0.2
    with TroubledServer(tmp_path, "scoring", deadline_seconds=deadline, **settings) as server:
        app = with_feed(server)
        server.hold()
        ids = [post(app, size).json()["id"] for size in (LARGE, 1)]
        server.wait_until_held()
        with outage(server) as parts:
            server.let_go()
            expect_outage(server, parts, app)
            time.sleep(5 * deadline)
        assert wait_until(lambda: ends_of(app, ids), "their ends") == ["done", "done"]
        expect_recovery(server, app)


@pytest.mark.slow
def test_a_server_that_starts_without_its_store_waits_for_it(tmp_path):
    with TroubledServer(tmp_path, "scoring") as server:
        app = with_feed(server)
        server.hold()
        sent = post(app, LARGE).json()["id"]
        server.kill()
        server.let_go()
        with unmounted_store(server):
            server.launch()
            server.keep_up_until(lambda: "work" in out_at(server), "the work to be stuck")
            expect_outage(server, {"blobs"}, app)
        assert wait_until(lambda: ends_of(app, [sent]), "its end") == ["done"]


@pytest.mark.slow
def test_an_idle_server_shows_that_it_has_no_folder_for_temporary_files(tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    server = Server(tmp_path)
    server.settings["TMPDIR"] = str(folder)
    with server:
        app = with_feed(server)
        shutil.rmtree(folder)
        expect_outage(server, {"temporary"}, app)
        folder.mkdir()
        expect_recovery(server, app)


def test_a_database_that_is_down_or_only_reads_shows(tmp_path, postgresql):
    url = postgresql.new_database()

    def set_read_only(value):
        name = url.rpartition("/")[2].partition("?")[0]
        change = f'ALTER DATABASE "{name}" SET default_transaction_read_only = {value}'
        query(url, f"SET TRANSACTION READ WRITE; {change}")

    with Server(tmp_path, database=url) as server:
        app = with_feed(server)
        set_read_only("on")
        postgresql.stop()
        try:
            expect_outage(server, {"database"}, app)
        finally:
            postgresql.start()
        time.sleep(1)  # an answer holds for so long
        expect_outage(server, {"database"}, app)
        set_read_only("off")
        postgresql.stop()
        postgresql.start()
        expect_recovery(server, app)
