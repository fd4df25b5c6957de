"""The rate, backlog, body and message limits, at and just past their values, under a memory cap.

With LIMITS=default, the backlog and the message have their default sizes.
"""

import os
import resource
import time
import zlib

import pytest

from fcd_app.settings import Settings
from tests.support.capped import CappedServer

pytestmark = pytest.mark.slow

CAP = {resource.RLIMIT_DATA: 2**30 + 2**29}
SMALL = {} if os.environ.get("LIMITS") else {"max_backlog": 20, "max_message_bytes": 2**25}
LIMITS = Settings(**SMALL)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with CappedServer(tmp_path_factory.mktemp("limits"), CAP, **SMALL) as running:
        yield running


def refused(reply, status, limit):
    return reply.status_code == status and limit in reply.json()["detail"]


def lines(size):
    """It gives so many bytes of CSV, in lines of 1,024, of which the header takes the rest."""
    yield b"a" * (1023 + size % 1024) + b"\n"
    for number in range(1, size // 1024):
        yield b"%01023d\n" % number


def packed(chunks):
    packer = zlib.compressobj(1, wbits=31)
    yield from filter(None, map(packer.compress, chunks))
    yield packer.flush()


def test_the_message_limit(server):
    app, size = server.app(), LIMITS.max_message_bytes
    path = f"/messages?to={app.name}"
    told = {"content-length": str(size + 1)}
    for past in (
        {"content": lines(size + 1), "headers": told},
        {"content": lines(size + 1)},
        {"content": packed(lines(size + 1))},
    ):
        assert refused(app.http.post(path, **past), 413, "max_message_bytes")
    receipt = app.http.post(path, content=lines(size), timeout=600).json()
    result = app.http.get(f"/messages/{receipt['id']}/result?wait=300", timeout=600).json()
    assert result["report"]["passed"] == size // 1024 - 1
    assert len(app.http.get("/messages").json()["items"]) == 1


def test_the_body_limit(server):
    app, json = server.app(), {"content-type": "application/json"}
    body = f'{{"provider": "{server.app().name}"}}'.encode().ljust(LIMITS.max_body_bytes)
    for past in (body + b" ", iter([body, b" "])):
        reply = app.http.post("/requests", content=past, headers=json)
        assert refused(reply, 413, "max_body_bytes")
    assert app.http.post("/requests", content=body, headers=json).status_code == 202


def test_the_backlog_limit(server):
    app, provider = server.app(), server.app()
    for _ in range(LIMITS.max_backlog):
        last = app.http.post("/requests", json={"provider": provider.name})
        assert last.status_code == 202

    def publish(sender):
        return sender.http.post(f"/messages?to={provider.name}", content="a\n1\n")

    assert refused(publish(app), 429, "max_backlog")
    assert refused(app.http.post("/requests", json={"provider": provider.name}), 429, "max_backlog")
    assert publish(provider).status_code == 202
    provider.http.post(f"/requests/{last.json()['id']}/decline", json={"reason": "no"})
    assert publish(app).status_code == 202


def test_the_rate_limit(tmp_path):
    with CappedServer(tmp_path, CAP, max_rate=3) as server:
        app, other = server.app(), server.app()

        def publish(sender):
            return sender.http.post(f"/messages?to={other.name}", content="a\n1\n")

        started, accepted = time.monotonic(), 0
        while (reply := publish(app)).status_code == 202:
            accepted += 1
        assert refused(reply, 429, "max_rate")
        assert 3 <= accepted <= 3 + 3 * (time.monotonic() - started)
        assert publish(other).status_code == 202
        time.sleep(int(reply.headers["retry-after"]))
        assert [publish(app).status_code for _ in range(3)] == [202] * 3
        assert len(app.http.get("/messages").json()["items"]) == accepted + 3
