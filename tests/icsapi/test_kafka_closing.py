"""librdkafka aborts the process if a client is destroyed in one of its own threads."""

import gc
import io
import queue
import socket
import threading

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

import icsapi
from icsapi.kafka import connection as connections
from icsapi.kafka.connection import Connection


@pytest.fixture(autouse=True)
def _own_clients():
    """These tests need no server."""


@pytest.fixture
def url():
    """Of librdkafka's mock broker."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        (broker,) = host.list_topics("fcd.out.erp", timeout=10).brokers.values()
        yield f"kafka://{broker.host}:{broker.port}"


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        yield server


@pytest.fixture
def questions(silent, monkeypatch):
    """What the listener asks about its topic. No answer comes, so each runs out of time."""
    asked, address = queue.Queue(), f"127.0.0.1:{silent.getsockname()[1]}"

    class Unanswered(AdminClient):
        def __init__(self, settings):
            super().__init__({**settings, "bootstrap.servers": address})

        def describe_topics(self, topics, **options):
            answers = super().describe_topics(topics, **options)
            asked.put(*answers.values())
            return answers

    monkeypatch.setattr(connections, "AdminClient", Unanswered)
    return asked


def test_closing_leaves_no_question_to_be_answered_later(url, questions, silent):
    connection = Connection(url, "erp", {}, 10)
    pending = connection.send({}, b"call", io.BytesIO())
    questions.get(timeout=10)
    line, _ = silent.accept()
    connection.close()
    line.settimeout(3)
    with line, line.makefile("rb") as sent:
        sent.read()  # it ends only if the admin client has hung up
    with pytest.raises(icsapi.Error):
        connection.wait_for(pending, 0)


def test_a_call_that_meets_the_closing_is_an_icsapi_error(url, monkeypatch):
    connection = Connection(url, "erp", {}, 10)
    listener = connection._connected()
    connection.close()
    monkeypatch.setattr(connection, "_connected", lambda: listener)
    with pytest.raises(icsapi.Error, match="closed"):
        connection.send({}, b"call", io.BytesIO())


@pytest.mark.slow
def test_a_forgotten_connection_may_be_collected_in_a_thread_of_kafkas(url, questions):
    held = [Connection(url, "erp", {}, 10)]
    held[0].cycle, collected = held[0], threading.Event()
    listener = held[0]._connected()

    def collect(_question):
        held.clear()
        gc.collect()
        collected.set()

    questions.get(timeout=10).add_done_callback(collect)
    assert collected.wait(10)
    listener.join(10)
    assert not listener.is_alive()
