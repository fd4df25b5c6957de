"""Events on their way to other backends."""

import json
import os
import subprocess
import sys

import pytest

from fcd_app.lineage import senders_of
from fcd_app.settings import Settings
from tests.services.fcd120.exchanges.backends import Backend, ends
from tests.services.fcd120.exchanges.suppliers import RECORDS, RULES, read_from, run_event
from tests.services.fcd120.exchanges.validity import assert_valid
from tests.support.programs import free_port


def send(suppliers):
    outcome = suppliers.fcd("lineage", "backend", "send", "--json")
    return outcome.status, {each["name"]: each for each in outcome.json}


def messages(events):
    return [end["run"]["facets"]["fcd_exchange"]["message"] for end in ends(events)]


@pytest.mark.slow
def test_a_dead_backend_loses_nothing_and_holds_up_no_other(suppliers, fcd):
    no_broker = {"bootstrap.servers": f"127.0.0.1:{free_port()}", "message.timeout.ms": 50}
    with Backend() as steady, Backend() as shaky:
        transports = {
            "steady": {
                "type": "http",
                "url": steady.url,
                "auth": {"type": "api_key", "apiKey": "k"},
            },
            "shaky": {"type": "async_http", "url": shaky.url},
            "gone": {"type": "http", "url": f"http://127.0.0.1:{free_port()}"},
            "queue": {"type": "kafka", "topic": "events", "config": no_broker},
        }
        configuration = {
            "transport": {"type": "composite", "transports": transports},
            "filters": [{"type": "regex", "regex": r".*\.stamp"}],
        }
        fcd.write("openlineage.yml", json.dumps(configuration))
        sent = [suppliers.open().send(), suppliers.send()]
        shaky.status_for = lambda _event: 503
        status, backends = send(suppliers)
        assert (status, backends["shaky"]["last_error"]) == (1, "it answered 503")
        waiting = {name: each["exchanges_waiting"] for name, each in backends.items()}
        assert waiting == {"gone": 2, "queue": 2, "shaky": 2, "steady": 0}

        shaky.status_for = lambda _event: 200
        send(suppliers)
        assert messages(steady.events) == messages(shaky.events) == sent
        assert (len(steady.events), steady.tokens) == (2 * 10, {"Bearer k"})
        assert_valid(steady.events)


@pytest.mark.parametrize(("answer", "comes_again"), [(422, False), (500, True)])
@pytest.mark.slow
def test_a_refused_event_is_set_aside(suppliers, backend, clock, answer, comes_again):
    odd, plain = suppliers.open().send(), suppliers.send()
    backend.status_for = lambda event: answer if odd in json.dumps(event) else 200
    assert send(suppliers)[0] == 0
    assert messages(backend.events) == [plain]
    (refused,) = suppliers.do("lineage", "backend", "refused", "--json").json
    assert (refused["error"], messages([refused["event"]])) == (f"it answered {answer}", [odd])

    backend.status_for = lambda _event: 200
    clock.advance(minutes=1)
    assert send(suppliers)[1]["http"]["set_aside"] == (not comes_again)
    suppliers.do("lineage", "backend", "retry", "http")
    send(suppliers)
    assert messages(backend.events) == [plain, odd]


@pytest.mark.slow
def test_one_manager_sends_at_a_time_and_another_takes_over(suppliers, backend, clock):
    message = suppliers.open().send()
    first, second = (senders_of(Settings(), suppliers.manager.database)["http"] for _ in "ab")
    assert first._take_turn(at_once=False)  # and then it is killed
    assert not second.send(at_once=True)
    clock.advance(minutes=3)
    assert second.send()
    assert (messages(backend.events), first.send()) == ([message], False)


@pytest.mark.slow
def test_received_events_are_forwarded_as_they_came_and_own_ones_go_once(suppliers, backend):
    message = suppliers.open(receiver="partner").send()
    suppliers.tell(received := run_event("extract", writes=("db", "raw"), rows=5))
    send(suppliers)
    assert messages(backend.events) == [message]
    os.environ["FCD_LINEAGE_FORWARD"] = "true"
    send(suppliers)
    assert backend.events[12:] == [received]


@pytest.mark.parametrize(
    ("configuration", "words"),
    [
        ("", "no OpenLineage backend is configured"),
        ("transport: {url: x}", "has no 'type'"),
        ("transport: {type: http}", "`url`"),
        (
            "transport: {type: composite, transports: "
            "[{type: console, name: a}, {type: console, name: a}]}",
            "two transports have one name",
        ),
    ],
)
def test_a_wrong_configuration_is_refused_before_the_check(fcd, configuration, words):
    if configuration:
        fcd.write("openlineage.yml", configuration)
    outcome = fcd.check("a\n1\n", None, "--lineage")
    assert (outcome.status, words in outcome.stderr, outcome.out.exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("file", "words"), [("absent.yml", "cannot be read"), ("other.yml", "names no 'transport'")]
)
def test_a_named_configuration_is_not_passed_over(fcd, file, words):
    fcd.write("other.yml", "facets: {}")
    os.environ["OPENLINEAGE_CONFIG"] = file
    outcome = fcd.check("a\n1\n", None, "--lineage")
    assert (outcome.status, words in outcome.stderr) == (2, True)


def test_a_transformed_event_is_confirmed_like_any_other(suppliers, fcd):
    transformer = "openlineage.client.transport.transform.JobNamespaceReplaceTransformer"
    os.environ["FCD_LINEAGE_FORWARD"] = "true"
    with Backend() as backend:
        part = {
            "type": "transform",
            "transport": {"type": "http", "url": backend.url},
            "transformer_class": transformer,
            "transformer_properties": {"new_job_namespace": "moved"},
        }
        transport = {"type": "composite", "transports": [part]}
        fcd.write("openlineage.yml", json.dumps({"transport": transport}))
        suppliers.tell(run_event("extract", writes=("db", "raw"), rows=5))
        backend.status_for = lambda _event: 302
        status, backends = send(suppliers)
        assert (status, "it answered 302" in backends["transform-1"]["last_error"]) == (1, True)
        backend.status_for = lambda _event: 200
        assert send(suppliers)[0] == 0
    (event,) = backend.events
    assert (event["job"]["namespace"], event["job"]["name"]) == ("moved", "extract")
    assert event["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 5


def test_an_event_that_is_refused_again_stays_until_it_is_given_up(suppliers, backend):
    def set_aside():
        return suppliers.do("lineage", "backend", "list", "--json").json[0]["set_aside"]

    os.environ["FCD_LINEAGE_FORWARD"] = "true"
    suppliers.tell(run_event("extract", writes=("db", "raw"), rows=5))
    backend.status_for = lambda _event: 422
    send(suppliers)
    suppliers.do("lineage", "backend", "retry", "http")
    send(suppliers)
    assert set_aside() == 1
    assert "the nearest is 'http'" in suppliers.fcd("lineage", "backend", "clear", "htp").stderr
    assert suppliers.do("lineage", "backend", "clear", "http").stdout == "gave up 1 event\n"
    assert set_aside() == 0


@pytest.mark.slow
def test_erasure_reaches_the_events_that_are_set_aside(suppliers, backend):
    def set_aside():
        return suppliers.do("lineage", "backend", "refused", "--json").stdout

    suppliers.open().send(**read_from("/in/S1001.csv"))
    backend.status_for = lambda event: 422 if "S1001" in json.dumps(event) else 200
    send(suppliers)
    assert "/in/S1001.csv" in set_aside()
    suppliers.do("erase", "S1001", "--feed", "suppliers", "--yes")
    assert ("/in/" in set_aside(), "S1001" in set_aside()) == (True, False)


@pytest.mark.slow
def test_a_backend_that_fails_on_every_event_is_taken_to_be_down(suppliers, backend):
    suppliers.open().send()
    backend.status_for = lambda _event: 500
    status, backends = send(suppliers)
    assert (status, backends["http"]["last_error"]) == (1, "it fails on one event after another")


def test_a_check_tells_its_run_and_a_dead_backend_is_only_a_warning(fcd, backend):
    outcome = fcd.check(RECORDS, json.dumps(RULES), "--lineage")
    assert_valid(backend.events)
    (end,) = ends(backend.events)
    assert (end["job"]["name"], end["inputs"][0]["name"]) == ("check.rules", f"{fcd.folder}/in.csv")
    rows = {o["name"]: o["outputFacets"]["outputStatistics"]["rowCount"] for o in end["outputs"]}
    assert rows == {f"{outcome.out}/passed.csv": 1, f"{outcome.out}/quarantined.csv": 2}
    assert not (fcd.folder / "home").exists()

    backend.status_for = lambda _event: 401
    outcome = fcd.check("a\n1\n", None, "--lineage")
    assert (outcome.status, "lacks this run: it answered 401" in outcome.stderr) == (0, True)


@pytest.mark.slow
def test_a_plain_check_loads_none_of_it(fcd, backend):
    program = (
        "import sys; from fcd_app.cli import run; run(['check', 'in.csv']); print(*sys.modules)"
    )
    fcd.write("in.csv", "a\n1\n")
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "fcd_app.checking" in loaded
    assert ("openlineage" in loaded, "fcd_120.exchanges" in loaded) == (False, False)
    assert backend.events == []


@pytest.mark.parametrize("status", [301, 302, 303, 307])
def test_a_redirect_counts_as_taken_only_if_the_event_has_arrived(fcd, backend, status):
    answers = iter([status])
    backend.status_for = lambda _event: next(answers, 200)
    outcome = fcd.check("a\n1\n", None, "--lineage")
    is_kept = status == 307
    assert (f"it answered {status}" in outcome.stderr) != is_kept
    assert ("START" in [event["eventType"] for event in backend.events]) == is_kept


@pytest.mark.slow
def test_an_exchange_expires_only_when_each_backend_has_it(suppliers, fcd, clock, monkeypatch):
    def expired():
        return fcd("expire", "--json").json[0]["exchanges"]

    monkeypatch.setenv("FCD_LINEAGE_FORWARD", "true")
    with Backend() as backend:
        fcd.write(
            "openlineage.yml", json.dumps({"transport": {"type": "http", "url": backend.url}})
        )
        sent = suppliers.open("--keep-payloads", "1d", "--keep-history", "1d").send()
        backend.status_for = lambda _event: 503
        send(suppliers)
        clock.advance(days=2)
        assert expired() == 0
        backend.status_for = lambda _event: 200
        (name,) = send(suppliers)[1]
        assert (messages(backend.events), expired()) == ([sent], 1)
        fcd("lineage", "backend", "forget", name)  # it starts again, at what has expired
        waiting = send(suppliers)[1][name]
        assert (waiting["exchanges_waiting"], waiting["log_waiting"]) == (0, 0)
