"""Every accepted message ends, with exactly one result, on each database."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import icsapi
from fcd.databases import parse_url
from tests.support.long_form import sized
from tests.support.programs import wait_until
from tests.support.server import Server

DATABASES = sized(usual=["sqlite", "postgresql"], long=["sqlite", "postgresql", "mariadb"])
ON_DATABASES = pytest.mark.parametrize("database_url", DATABASES, indirect=True)
RULES = {"rules": [{"term": "n", "required": True, "unique": True}]}


def drain(client, expected):
    results = []
    while (result := client.receive(30 if len(results) < expected else 0.5)) is not None:
        results.append(result)
        result.ack()
    return results


def query(url, sql):
    engine = sa.create_engine(parse_url(url))
    with engine.begin() as connection:
        result = connection.exec_driver_sql(sql)
        rows = result.all() if result.returns_rows else None
    engine.dispose()
    return rows


@pytest.mark.slow
@ON_DATABASES
def test_kill_9_during_a_stream_of_publishes(tmp_path, database_url):
    with Server(tmp_path, database=database_url) as server:
        sender, receiver = server.app(), server.app()
        patient = icsapi.Client(server.url, sender.token, retry_seconds=120)
        accepted, stopping, unfinished = {}, threading.Event(), 0

        def stream(lane):
            number = 0
            while not stopping.is_set():
                number += 1
                mark, size = f"{lane}-{number}", 30_000 if lane == 0 else 1
                records = [{"n": f"{mark}-{row}"} for row in range(size)]
                accepted[patient.publish(records, receiver.name, RULES, id=mark)] = (mark, size)

        with ThreadPoolExecutor(5) as pool:
            streams = [pool.submit(stream, lane) for lane in range(5)]
            try:
                for _ in range(2):
                    enough = len(accepted) + 25
                    wait_until(lambda enough=enough: len(accepted) >= enough, "messages")
                    server.kill()
                    unfinished += len(
                        query(database_url, "SELECT id FROM messages WHERE state = 'accepted'")
                    )
                    server.start()
            finally:
                stopping.set()
            for each in streams:
                each.result()

        results = drain(receiver.client, len(accepted))
        assert unfinished > 0  # else the kills tested nothing
        assert sorted(result.id for result in results) == sorted(accepted)
        for result in results:
            mark, size = accepted[result.id]
            assert result.passed["n"].to_list() == [f"{mark}-{row}" for row in range(size)]
        assert query(database_url, "SELECT DISTINCT state FROM messages") == [("done",)]


@pytest.mark.slow
@ON_DATABASES
def test_a_result_that_is_made_twice_is_delivered_once(tmp_path, database_url):
    with Server(tmp_path, database=database_url) as server:
        sender, receiver = server.app(), server.app()
        server.stop()
        path = server.write(".csv", "n\n" + "".join(f"{n}\n" for n in range(200_000)))
        sent = [
            server.command("publish", path, "--to", receiver.name, "--as", sender.name).strip()
            for _ in "12"
        ]
        # Each of two servers resumes what it finds unfinished.
        twin = Server(tmp_path, database=database_url)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(Server.start, [server, twin]))
        results = drain(receiver.client, 2)
        twin.stop()
        assert sorted(result.id for result in results) == sent
        assert [result.passed.height for result in results] == [200_000] * 2


def make_unreadable(blob):
    blob.unlink()
    blob.mkdir()


@pytest.mark.parametrize(
    ("harm", "says"),
    [
        (make_unreadable, "in 4 attempts"),
        (lambda blob: blob.unlink(), "is gone"),
        (lambda blob: blob.write_text("x"), "damaged"),
    ],
)
@pytest.mark.slow
def test_a_message_that_cannot_finish_fails_and_both_sides_are_told(tmp_path, harm, says):
    with Server(tmp_path, deadline_seconds=0.1) as server:
        sender, receiver = server.app(), server.app()
        request_id = receiver.client.request(sender.name)
        server.stop()
        path = server.write(".csv", "n\n" + "a long enough value\n" * 50_000)
        message_id = server.command(
            "publish", path, "--answer", request_id, "--as", sender.name
        ).strip()
        harm(next((server.home / "blobs" / "messages").rglob("*.parquet")))
        server.start()

        with pytest.raises(icsapi.Refused, match=says):
            sender.client.result(message_id, 30)
        assert says in sender.client.receive(10).error
        told = receiver.client.receive(10)
        assert (told.request_id, "failed" in told.error) == (request_id, True)
        assert (
            sender.client.result(sender.client.publish([{"n": "1"}], to=receiver.name)).error
            is None
        )


@pytest.mark.slow
def test_work_that_outlasts_its_deadline_is_not_given_up(tmp_path):
    with Server(tmp_path, deadline_seconds=0.001) as server:
        app = server.app()
        path = server.write(".csv", "n\n" + "".join(f"{n}\n" for n in range(1_000_000)))
        assert (
            app.client.result(app.client.publish(path, app.name, RULES), 60).report["passed"]
            == 10**6
        )


def test_an_outage_of_the_database_loses_nothing(tmp_path, postgresql):
    with Server(tmp_path, database=postgresql.new_database(), deadline_seconds=1) as server:
        app = server.app()
        postgresql.stop()
        try:
            reply = app.http.post("/messages", params={"to": app.name}, content="n\n1\n")
        finally:
            postgresql.start()
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert (
            app.client.result(app.client.publish([{"n": "1"}], to=app.name)).report["passed"] == 1
        )


@pytest.mark.slow
def test_a_request_to_end_is_graceful_and_the_log_is_json_without_values(tmp_path):
    with Server(tmp_path) as server, ThreadPoolExecutor(1) as pool:
        app = server.app()
        app.client.result(app.client.publish([{"n": "a value"}], to=server.app().name))
        waiting = pool.submit(app.http.post, "/inbox/next", params={"wait": 200})
        app.client.receive(0.5)
        assert server.stop() == 0
        assert waiting.result().status_code == 204
    events = [json.loads(line)["event"] for line in server.log.splitlines()]
    assert events == ["serving", "accepted", "done", "stopped"]
    assert "a value" not in server.log
