"""Whom the server calls, and how it heeds the answer. Only its own listener is ever called."""

import socket
import threading
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_network

import pytest
from sqlmodel import select, update

from fcd.errors import ForbiddenError
from fcd_manager.alerts import alerts, webhooks
from fcd_manager.alerts.addresses import may_call
from fcd_manager.alerts.tables import Alert, Webhook, WebhookPost
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.columns import now

ADMIN = Caller("ada", "default", Right.ADMIN, "person")
LOOPBACK = [ip_network("127.0.0.0/8"), ip_network("::1")]
OWN = """
127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1 fe80::1
fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::
"""


@pytest.mark.parametrize("address", OWN.split())
def test_an_address_of_the_own_network_is_refused(address):
    assert not may_call(address, [])


def test_public_and_allowed_addresses_pass_the_check():
    assert all(may_call(each, []) for each in ("1.2.3.4", "2600::1", "64:ff9b::102:304"))
    allowed = [ip_network("10.8.0.0/16")]
    assert [may_call(each, allowed) for each in ("10.8.1.1", "10.9.1.1")] == [True, False]


class Listener(HTTPServer):
    status, retry_after, delay = 204, "0", 0

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hosts, self.hurry = [], threading.Event()
        self.url = f"http://localhost:{self.server_port}/hook"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.hosts.append(self.headers["host"])
        self.server.hurry.wait(self.server.delay)
        self.send_response(self.server.status)
        self.send_header("retry-after", self.server.retry_after)
        self.end_headers()


@pytest.fixture
def listener(wall):
    wall.add_feed({"dataset": {"min_records": 2}})
    with Listener() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.hurry.set()
        server.shutdown()


def aim(wall, caller, url, allowed=()):
    with wall.manager.database.used_by(caller).write() as session:
        webhooks.set_webhook(session, caller, "default", "chat", url, allowed)


def alert(wall, allowed=()):
    """Raise one, post what is due, and give the webhook and the posts that wait."""
    database = wall.manager.database
    wall.publish([{"id": str(now())}])
    wall.cases()  # history raises the alert
    alerts.announce(database)
    webhooks.post_due(database, allowed)
    with database.read() as session:
        return session.exec(select(Webhook)).one(), session.exec(select(WebhookPost)).all()


def test_an_admins_address_is_checked_when_it_is_set_and_at_each_post(wall, listener):
    with pytest.raises(ForbiddenError, match="FCD_WEBHOOK_NETWORKS"):
        aim(wall, ADMIN, listener.url)
    aim(wall, ADMIN, listener.url, LOOPBACK)
    hook, waiting = alert(wall)
    assert (listener.hosts, len(waiting), "private address" in hook.last_error) == ([], 1, True)
    with wall.manager.database.write() as session:
        session.execute(update(WebhookPost).values(due_at=now()))
    webhooks.post_due(wall.manager.database, LOOPBACK)
    assert listener.hosts == [f"localhost:{listener.server_port}"]


def test_a_webhook_that_is_gone_gets_nothing_until_it_is_set_again(wall, listener):
    aim(wall, OPERATOR, listener.url)
    listener.status = 410
    assert [alert(wall)[1], alert(wall)[1], len(listener.hosts)] == [[], [], 1]
    aim(wall, OPERATOR, listener.url)
    alert(wall)
    assert len(listener.hosts) == 2


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(wall, listener, as_date):
    aim(wall, OPERATOR, listener.url)
    later = now() + timedelta(hours=2)
    listener.status, listener.retry_after = 429, format_datetime(later) if as_date else "7200"
    (post,) = alert(wall)[1]
    assert abs(post.due_at - later) < timedelta(minutes=5)


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "error"), [(12, None), (600, "ReadTimeout")])
def test_an_answer_is_awaited_for_30_seconds(wall, listener, monkeypatch, seconds, error):
    """The sockets' time runs twenty times as fast."""
    asked, set_timeout = set(), socket.socket.settimeout

    def shortened(connection, timeout):
        asked.add(timeout)
        set_timeout(connection, timeout and timeout / 20)

    monkeypatch.setattr(socket.socket, "settimeout", shortened)
    aim(wall, OPERATOR, listener.url)
    listener.delay = seconds / 20
    hook, waiting = alert(wall)
    assert hook.last_error == (error and f"it did not answer: {error}")
    assert (len(waiting), asked) == (bool(error), {30})


def test_the_backlog_of_a_failing_webhook_holds_up_no_other(wall, listener):
    with wall.manager.database.used_by(OPERATOR).write() as session:
        for name in ("dead", "well"):
            hook = (OPERATOR if name == "well" else ADMIN, "default", name, listener.url, LOOPBACK)
            webhooks.set_webhook(session, *hook)
        for number in range(150):
            each = Alert(id=f"{number:03}", kind="volume", about=str(number), text="", feed="f")
            name = "well" if number == 149 else "dead"
            session.add_all(
                [each, WebhookPost(alert=each.id, organization="default", webhook=name)]
            )
    webhooks.post_due(wall.manager.database, ())
    assert len(listener.hosts) == 1
