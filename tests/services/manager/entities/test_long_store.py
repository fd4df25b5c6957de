"""On SQLite, all other writers wait while a full match is stored."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from fcd_app.cli import main
from fcd_manager.delivery import inbox
from fcd_manager.entities.updating.rounds import Round
from fcd_runtime.callers import Caller
from fcd_runtime.storage import database
from fcd_runtime.storage.columns import clock_set_back
from tests.support.entities import RULES, Entities, firm
from tests.support.programs import wait_until
from tests.support.server import Server

pytestmark = pytest.mark.slow


@contextmanager
def another_process_writing(path):
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_the_servers_own_writers_wait_and_a_lease_begins_afterwards(wall, monkeypatch):
    wall.add_feed(RULES)
    suppliers, crm = Entities(wall), Caller("crm", "default")
    wall.accept([firm(1)])
    wall.run()
    has_begun, may_end, store = threading.Event(), threading.Event(), Round.store

    def store_slowly(*arguments):
        store(*arguments)
        has_begun.set()
        assert may_end.wait(30)

    monkeypatch.setattr(Round, "store", store_slowly)
    asked = suppliers.database, suppliers.store, crm, 30
    with ThreadPoolExecutor() as pool:
        matching = pool.submit(suppliers.ids)
        assert has_begun.wait(30)
        with clock_set_back(timedelta(minutes=5)):
            calls = pool.submit(inbox.lease_next, *asked), pool.submit(wall.accept, [firm(2)])
            time.sleep(0.3)
        have_waited = not any(call.done() for call in calls)
        may_end.set()
        item, _, _ = (call.result() for call in (*calls, matching))
    assert have_waited
    assert inbox.lease_next(*asked) is None
    inbox.acknowledge(suppliers.logs, crm, item.id)
    assert [row["id"] for row in wall.released()] == ["S2"]


def main_with_little_patience():
    database._SQLITE_WAIT_SECONDS = 0.1
    main()


class Impatient(Server):
    main = staticmethod(main_with_little_patience)


def test_calls_that_wait_too_long_for_another_process_are_retried(tmp_path):
    with Impatient(tmp_path) as server, ThreadPoolExecutor() as pool:
        erp, crm = server.app(), server.app()
        server.command("entity", "add", "firms", "--feed", server.feed(erp, crm, RULES))
        erp.client.publish([firm(1)], crm.name)
        first = crm.client.receive(30)
        erp.client.publish([firm(2)], crm.name)
        with another_process_writing(server.home / "fcd.db"):
            calls = pool.submit(first.ack), pool.submit(erp.client.publish, [firm(3)], crm.name)
            refused = crm.http.post(f"/inbox/{first.id}/ack")
            wait_until(lambda: server.log.count('"status": 503') > 3, "the refusals")
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        for call in calls:
            call.result()
        for key in ("S2", "S3"):
            result = crm.client.receive(30)
            assert result.passed["id"].to_list() == [key]
            result.ack()
        assert crm.client.receive(0) is None
        assert len(server.listed("entity", "list", "firms")) == 3


def test_a_command_that_waits_too_long_says_to_try_again(wall, monkeypatch):
    wall.add_feed(RULES)
    monkeypatch.setattr(database, "_SQLITE_WAIT_SECONDS", 0.05)
    command = "publish", wall.fcd.write("in.csv", "id,name\n1,Ada\n"), "--to", "crm", "--as", "app"
    with another_process_writing(wall.manager.database.engine.url.database):
        assert "the database is busy with another writer; try again" in wall.fcd(*command).stderr
    assert wall.fcd(*command).status == 0
    assert len(wall.released()) == 1
