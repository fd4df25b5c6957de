"""A silent client is dropped, a slow one is not, and no sender can hold every connection."""

import resource
import select
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import pytest

from fcd_console.addresses import static
from tests.support.capped import CappedServer
from tests.support.programs import wait_until
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("silence"), silence_seconds=1, max_connections=3) as server:
        yield server


@pytest.fixture
def connect():
    with ExitStack() as opened:

        def send(server, data):
            client = opened.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
            client.settimeout(30)
            client.connect(("127.0.0.1", server.port))
            with suppress(ConnectionError):
                client.sendall(data)
            return client

        yield send


def head(line, app=None, length=0):
    token = f"authorization: Bearer {app.token}\r\n" if app else ""
    return f"{line} HTTP/1.1\r\nhost: fcd\r\n{token}content-length: {length}\r\n\r\n".encode()


def upload(app, length=1000):
    return head(f"POST /v1/messages?to={app.name}", app, length)


def until_closed(client, pause=0):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := client.recv(2**16):
            received += chunk
            time.sleep(pause)
    return received


def test_a_silent_client_is_dropped_at_any_step(impatient, connect):
    app = impatient.app()
    starts = [
        (b"", b""),
        (b"POST /v1/mess", b"408"),
        (upload(app) + b"a\n1", b"408"),
        (head("POST /v1/sign-in", length=9) + b"{", b"408"),
        (head("POST /v1/messages", length=9) + b"a", b"401"),
        (head("GET /healthz") + b"GET /hea", b"200"),
        (b"GET / HTTP/1.1\r\nx: " + b"x" * 2**18, b"431"),
    ]
    clients = [connect(impatient, start) for start, _ in starts]
    assert [until_closed(each)[9:12] for each in clients] == [status for _, status in starts]
    assert app.http.get("/messages").json()["items"] == []


def test_a_head_that_trickles_gains_no_time(impatient, connect):
    client = connect(impatient, b"GET /healthz HTTP/1.1\r\nx: ")
    with suppress(ConnectionError):
        wait_until(lambda: client.send(b"x") and select.select([client], [], [], 0)[0], "the end")
    assert until_closed(client).startswith(b"HTTP/1.1 408")


def test_only_a_client_that_reads_nothing_loses_its_response(impatient, connect):
    path = static("vendor/swagger-ui/swagger-ui-bundle.js")
    whole = httpx.get(impatient.url + path).content
    deaf, slow = (connect(impatient, head(f"GET {path}")) for _ in range(2))
    assert until_closed(slow, pause=0.04).endswith(whole)
    assert len(until_closed(deaf)) < len(whole)


def test_a_steady_upload_and_a_long_poll_outlast_the_silence(impatient, connect):
    app = impatient.app()
    poll = connect(impatient, head("POST /v1/inbox/next?wait=30", app))
    sending = connect(impatient, upload(app, 20))
    for _ in range(10):
        time.sleep(0.25)
        sending.sendall(b"a\n")
    assert (sending.recv(12), poll.recv(12)) == (b"HTTP/1.1 202", b"HTTP/1.1 200")


def test_a_sender_has_so_many_calls_open_and_no_more(impatient, connect):
    app, other = impatient.app(), impatient.app()
    polls = [connect(impatient, head("POST /v1/inbox/next?wait=300", app)) for _ in range(4)]
    (refused,) = select.select(polls, [], [], 30)[0]
    assert refused.recv(12) == b"HTTP/1.1 429"
    assert "max_connections" in app.http.get("/inbox").text
    assert other.http.get("/inbox").status_code == 200
    next(each for each in polls if each is not refused).close()
    wait_until(lambda: app.http.get("/inbox").status_code == 200, "room")


@pytest.mark.parametrize("senders", [0, 1, 5])
def test_others_are_served_beside_more_stalled_uploads_than_files(tmp_path, connect, senders):
    with CappedServer(tmp_path, {resource.RLIMIT_NOFILE: 256}, silence_seconds=600) as server:
        app = server.app()
        poll = connect(server, head("POST /v1/inbox/next?wait=60", app))
        steady = connect(server, upload(app, 4) + b"a\n")
        starts = [upload(server.app()) + b"a\n" for _ in range(senders)] or [b"POST /v1/mess"]
        stalled = [connect(server, starts[n % len(starts)]) for n in range(300)]
        assert app.http.get("/messages").status_code == 200
        steady.sendall(b"1\n")
        assert (steady.recv(12), poll.recv(12)) == (b"HTTP/1.1 202", b"HTTP/1.1 200")
        for each in stalled:
            each.close()


def test_a_senders_stalled_bodies_share_one_limit(tmp_path, connect):
    with Server(tmp_path, max_body_bytes=100_000) as server:
        app, other = server.app(), server.app()
        body = b'{"ids": []}'.ljust(90_000)

        def status(caller):
            json = {"content-type": "application/json"}
            return caller.http.post("/inbox/ack", content=body, headers=json).status_code

        usual = status(app)
        start = head("POST /v1/inbox/ack", app, len(body)) + body[:-1]
        stalled = [connect(server, start) for _ in range(3)]
        (refused,) = select.select(stalled, [], [], 30)[0]
        reply = refused.recv(1000)
        assert (reply[9:12], b"retry-after" in reply) == (b"429", True)
        assert (status(app), status(other)) == (429, usual)
        assert app.http.post(f"/messages?to={app.name}", content="a\n" * 20_000).status_code == 202
        for each in stalled:
            each.close()
        wait_until(lambda: status(app) == usual, "room")
