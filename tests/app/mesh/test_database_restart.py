"""Messages that are under way when PostgreSQL stops end as soon as it is back, in order."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import icsapi
from fcd.databases import parse_url
from tests.support.programs import wait_until
from tests.support.server import Server, unique

SECONDS = 15


@pytest.mark.parametrize("bus", ["embedded", "kafka"])
def test_no_message_waits_for_its_deadline(request, tmp_path, postgresql, bus):
    settings = {"database": postgresql.new_database(), "deadline_seconds": 600}
    if bus == "kafka":
        address = request.getfixturevalue("broker").address
        settings |= {"kafka": address, "kafka_prefix": unique("restart"), "kafka_partitions": 1}
    engine = sa.create_engine(parse_url(settings["database"]), poolclass=sa.NullPool)
    accepted, stopping = [], threading.Event()

    def count(sql):
        with engine.connect() as connection:
            return connection.exec_driver_sql(f"SELECT count(*) FROM {sql}").scalar()

    with Server(tmp_path, **settings) as server, ThreadPoolExecutor(3) as pool:
        app = server.app()

        def stream(lane):
            with icsapi.Client(server.url, app.token, retry_seconds=60) as client:
                for number in itertools.takewhile(
                    lambda _: not stopping.is_set(), itertools.count()
                ):
                    accepted.append(client.publish([{"n": f"{lane}-{number}"}], app.name))

        streams = [pool.submit(stream, lane) for lane in range(3)]
        try:
            wait_until(lambda: len(accepted) > 20, "messages")
            # The lock keeps one result from being stored, so the stop surely meets it.
            holder = engine.connect()
            unfinished = "SELECT id FROM messages WHERE state = 'accepted' FOR UPDATE SKIP LOCKED"
            while not count("pg_locks WHERE NOT granted"):
                holder.exec_driver_sql(unfinished)
            postgresql.stop()
            holder.invalidate()
            time.sleep(2)
            postgresql.start()
        finally:
            stopping.set()
        for each in streams:
            each.result()
        wait_until(lambda: not count("messages WHERE state <> 'done'"), "every end", SECONDS)
        assert count("messages") == len(set(accepted))
        values = []
        while len(values) < len(accepted):
            results = app.client.receive_many(1000)
            values += [result.passed["n"].item() for result in results]
            app.client.ack(results)
        for lane in "012":
            own = [value for value in values if value.startswith(lane)]
            assert own == [f"{lane}-{number}" for number in range(len(own))]
    assert "until its deadline" not in server.log
