"""Levels over time, the alerts that they raise, and webhooks."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from fcd.errors import FcdError
from tests.support.programs import wait_until
from tests.support.server import Server

RULES = {"key": ["id"], "dataset": {"min_records": 2}, "rules": [{"term": "n", "type": "integer"}]}


def night(records, wrong=0):
    return "\n".join(
        ["id,n", *(f"S{n},{'x' if n >= records - wrong else n}" for n in range(records))]
    )


def alerts(wall):
    return [(each["kind"], each["text"]) for each in wall.fcd("alerts", "--json").json][::-1]


@pytest.mark.parametrize("mode", ["--snapshot", "--delta"])
@pytest.mark.slow
def test_a_departure_raises_an_alert_and_the_usual_noise_does_not(wall, mode):
    wall.add_feed(RULES, mode)
    for records, wrong in ((100, 2), (103, 1), (98, 3), (101, 2), (100, 0), (110, 5), (97, 2)):
        wall.accept(night(records, wrong))
    wall.run()
    assert alerts(wall) == []
    for file in (night(100, 30), night(40, 1), night(1), night(100, 2)):
        wall.publish(file)
    kept = (
        "a snapshot lacks 60 of 100 records; the limit is 20%. They stay until a steward confirms"
    )
    assert sorted(alerts(wall)) == [
        ("level", "accuracy is 70.0; about 98.0 is usual"),
        ("rejected", "a data set was rejected: the data set has 1 record, but needs at least 2"),
        *([("vanishing", f"{kept}: fcd feed confirm f")] if mode == "--snapshot" else []),
        ("volume", "40 records came; about 100 are usual"),
    ]
    _, rejected, short, bad, *_ = wall.fcd("levels", "--feed", "f", "--json").json
    assert (rejected["is_rejected"], short["vanished"]) == (True, 0)
    assert (bad["passed"], bad["accuracy"], bad["failed"]) == (70, 70, {"n.type": 30})


@pytest.mark.slow
def test_small_messages_are_summed_by_the_hour(wall, clock):
    wall.add_feed({"rules": RULES["rules"]})
    for minutes, values in ((0, "11x"), (10, "1"), (60, "x")):
        clock.advance(minutes=minutes)
        for value in values:
            wall.accept([{"n": value}])
        wall.run()
        levels = wall.fcd("levels", "--feed", "f", "--json").json
    assert [(each["messages"], each["accuracy"]) for each in levels] == [(1, 0), (4, 75)]


@pytest.mark.slow
def test_each_silence_raises_one_alert(wall, clock):
    wall.add_feed(RULES, "--schedule", "1d")
    counts = []
    for hours, sends in ((25, False), (2, False), (48, True), (25, False), (2, False)):
        clock.advance(hours=hours)
        counts.append(len(alerts(wall)))
        if sends:
            wall.publish(night(2))
    assert (counts, alerts(wall)[0][0]) == ([0, 1, 1, 1, 2], "silent")
    assert "is written like" in wall.fcd("feed", "set", "f", "--schedule", "daily").stderr


@pytest.fixture
def listener():
    """It turns the first post away, with a redirect that must not be followed."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            posts.append((self.path, dict(self.headers), body))
            self.send_response(204 if posts[1:] else 307)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


@pytest.mark.slow
def test_an_alert_is_logged_and_posted_signed_until_it_is_taken(tmp_path, listener):
    url, posts = listener
    with Server(tmp_path, webhook_networks="192.0.2.0/24, 127.0.0.1") as server:
        assert server.person("admin").http.head(f"{server.url}/healthz").status_code == 200
        erp, crm = server.app("--steward"), server.app()
        feed = server.feed(erp, crm, RULES)
        admin, steward = server.person("admin"), server.person("steward")
        for http in (erp.http, steward.http):
            assert http.put("/webhooks/chat", json={"url": url}).status_code == 403
        assert admin.http.put("/webhooks/chat", json={"url": "file:///x"}).status_code == 422
        secret = admin.http.put("/webhooks/chat", json={"url": f"{url}/hook"}).json()["secret"]
        server.command("webhook", "set", "chat", f"{url}/theirs", "--organization", "other")
        erp.client.publish([{"id": "1"}], to=crm.name)
        wait_until(lambda: len(posts) == 2, "the second post")
        assert secret not in admin.http.get("/webhooks").text + admin.http.get("/audit").text
        assert '"event": "alert"' in server.log
        assert (
            'fcd_message_seconds_bucket{le="3600.0"} 1'
            in admin.http.get(f"{server.url}/metrics").text
        )
    assert [path for path, _, _ in posts] == ["/hook"] * 2
    _, headers, body = posts[1]
    told = Webhook(secret).verify(body, headers)
    assert (told["type"], told["data"]["feed"]) == ("alert.rejected", feed)
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"rejected", b"accepted"), headers)


def test_the_alert_for_a_file_without_the_rules_columns_gives_that_cause(wall):
    wall.add_feed({"rules": [{"term": "name", "required": True}]})
    with pytest.raises(FcdError, match="name"):
        wall.accept("secret,other\n1,2\n")
    (alert,) = wall.fcd("alerts", "--json").json
    assert alert["text"].startswith("a message was refused: it lacks columns that the rules name;")
