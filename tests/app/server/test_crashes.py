"""A message that ends the process is given up at the third time, and harms no other."""

import mmap
import threading
from contextlib import closing

import pytest

from fcd_app.server.memory import MemoryUse
from fcd_runtime import attempts
from fcd_runtime.attempts import Attempts, Crash, CrashedError, NotNowError, Work
from tests.app.server.test_survival import query
from tests.support.programs import wait_until
from tests.support.server import Server, unique
from tests.support.topics import Topics
from tests.support.troubles import POISONED, TroubledServer

SIZES = (1, 2, POISONED, 3, 4)
GIVEN_UP = "crashed or ran out of memory in each of three attempts"
SOON_MISSED = '{"session.timeout.ms": 1500, "heartbeat.interval.ms": 300}'


def csv_of(size):
    return "id\n" + "".join(f"{size}-{n}\n" for n in range(size))


def post(app, size):
    given = {"params": {"to": app.name}, "headers": {"content-type": "text/csv"}}
    return app.http.post("/messages", content=csv_of(size), **given)


def ends_of(app, ids):
    states = [app.http.get(f"/messages/{each}").json().get("state") for each in ids]
    return {"done", "failed"}.issuperset(states) and states


def with_feed(server, *options):
    app = server.app()
    server.feed(app, app, {"key": "id", "rules": [{"term": "id", "required": True}]}, *options)
    return app


def rows(server, sql):
    return query(f"sqlite:///{server.home / 'fcd.db'}", sql)


def on_kafka(broker):
    names = {"kafka": broker.address, "kafka_prefix": unique("crash")}
    return names | {"kafka_partitions": 1, "kafka_options": SOON_MISSED}


def send_together(server, app):
    """They wait behind a first one, so they are bundled."""
    server.hold()
    ids = [post(app, size).json()["id"] for size in SIZES]
    server.let_go()
    return ids


@pytest.mark.slow
@pytest.mark.parametrize(("trouble", "crashes"), [("crash", 3), ("MemoryError", 0)])
def test_it_fails_at_its_third_crash_and_its_bundle_does_not(tmp_path, trouble, crashes):
    with TroubledServer(tmp_path, "scoring", trouble=trouble) as server:
        app = with_feed(server)
        ids = send_together(server, app)
        ends = server.keep_up_until(lambda: ends_of(app, ids), "every end")
        assert (ends, server.crashes) == (["done", "done", "failed", "done", "done"], crashes)
        assert GIVEN_UP in app.http.get(f"/messages/{ids[2]}").text


def test_a_service_of_the_mesh_gets_past_the_record_that_kafka_hands_it_again(tmp_path, broker):
    mesh = on_kafka(broker) | {"deadline_seconds": 600}
    with (
        Server(tmp_path, ("serve", "--only", "manager"), **mesh) as manager,
        Server(tmp_path, ("serve", "--only", "fcd110"), **mesh),
        Server(tmp_path, ("serve", "--only", "fcd120"), **mesh),
        Server(tmp_path, ("serve", "--only", "measure130"), **mesh),
        TroubledServer(tmp_path, "scoring", ("serve", "--only", "measure140"), **mesh) as service,
    ):
        app = with_feed(manager)
        ids = send_together(service, app)
        ends = service.keep_up_until(lambda: ends_of(app, ids), "every end")
        assert (ends, service.crashes) == (["done", "done", "failed", "done", "done"], 3)


def test_a_record_at_the_front_door_becomes_a_dead_letter(tmp_path, broker):
    with TroubledServer(tmp_path, "admission", **on_kafka(broker)) as server:
        app = with_feed(server)
        with closing(Topics(server, app.name)) as topics:
            server.hold()
            topics.send(*(csv_of(size).encode() for size in SIZES), to=app.name)
            server.let_go()
            done = "SELECT records FROM messages WHERE state = 'done' ORDER BY sequence"
            server.keep_up_until(lambda: len(rows(server, done)) == 4, "the other records")
        assert (rows(server, done), server.crashes) == ([(1,), (2,), (3,), (4,)], 3)
        (letter,) = wait_until(lambda: server.listed("dead-letters", "list"), "the dead letter")
        assert GIVEN_UP in letter["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("step", ["admission", "answer"])
def test_a_file_in_a_drop_folder_is_refused(tmp_path, step):
    folder = tmp_path / "drop"
    with TroubledServer(tmp_path, step, drop_seconds=0) as server:
        with_feed(server, "--drop-folder", folder)
        for size in SIZES:
            (tmp_path / "new").write_text(csv_of(size))
            (tmp_path / "new").rename(folder / f"{size}.csv")
        server.keep_up_until(lambda: len(list(folder.glob("done/*"))) == 4, "the other files")
        (error,) = folder.glob("refused/*/*.error.txt")
        assert (error.name, server.crashes) == (f"{POISONED}.csv.error.txt", 3)
        assert GIVEN_UP in error.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("follower", ["delivery", "history", "lineage"])
def test_a_follower_goes_on_without_it(tmp_path, follower):
    with TroubledServer(tmp_path, follower) as server:
        app = with_feed(server)
        ids = send_together(server, app)
        ahead = "SELECT follower FROM feed_cursors WHERE position = 5"
        last = {("history",), ("lineage",)}
        server.keep_up_until(lambda: last <= set(rows(server, ahead)), "the followers")
        server.wait_until_ready()
        assert [each.id for each in app.client.receive_many(10)] == ids
        alerts = [each["text"] for each in server.listed("alerts") if each["kind"] == "unrecorded"]
        told = [f"missing from {follower}: FCD {GIVEN_UP}" in text for text in alerts]
        assert (told, server.crashes) == ([] if follower == "delivery" else [True], 3)


@pytest.mark.slow
def test_kills_fail_nothing(tmp_path):
    with TroubledServer(tmp_path, "scoring") as server:
        app = with_feed(server)
        server.hold()
        sent = post(app, 1).json()["id"]
        for _ in range(7):  # the last two find it running alone
            server.wait_until_held()
            server.kill()
            server.hold()
            server.launch()
        server.let_go()
        assert server.keep_up_until(lambda: ends_of(app, [sent]), "its end") == ["done"]


@pytest.mark.slow
def test_it_can_be_cancelled_while_the_server_is_down(tmp_path):
    with TroubledServer(tmp_path, "scoring") as server:
        app = with_feed(server)
        ids = send_together(server, app)
        server.process.wait(60)
        server.command("message", "cancel", ids[2])
        server.launch()
        ends = server.keep_up_until(lambda: ends_of(app, ids), "every end")
        assert (ends, server.crashes) == (["done", "done", "failed", "done", "done"], 0)
        assert "has cancelled it" in app.http.get(f"/messages/{ids[2]}").text


@pytest.fixture
def counting(monkeypatch):
    monkeypatch.setattr(attempts, "_SECONDS_OF_PATIENCE", 0.01)
    counting = Attempts()
    counting.keep_notes(lambda _in_hand: None)
    return counting


def can_run_beside(counting, name):
    outcome = []

    def run():
        try:
            with counting.at("step", [name]):
                outcome.append(True)
        except NotNowError:
            outcome.append(False)

    (thread := threading.Thread(target=run)).start()
    thread.join()
    return outcome == [True]


def test_a_suspect_runs_alone_until_it_has_got_through(counting):
    counting.count(Crash([Work("step", ["suspect"])], is_crash=True))
    with counting.at("step", ["other"]):
        assert not can_run_beside(counting, "suspect")
        assert can_run_beside(counting, "third")
    for is_cleared in (False, True):
        with counting.at("outer", ["any"]), counting.at("step", ["suspect"]):
            assert can_run_beside(counting, "other") == is_cleared


def test_crashes_in_different_services_add_up(counting):
    for is_alone in (False, True, True):
        with counting.at(attempts.SERVICES, ["m"]):
            pass  # an earlier service gets through
        counting.count(Crash([Work(attempts.SERVICES, ["m"], is_alone)], is_crash=True))
    with pytest.raises(CrashedError), counting.at(attempts.SERVICES, ["m"]):
        pass


def test_only_crashes_with_nothing_beside_it_make_it_fail(counting):
    alone, other = Work("step", ["m"], is_alone=True), Work("step", ["other"])
    for in_hand in [[alone._replace(is_alone=False)], [alone, other]] * 5 + [[alone]]:
        counting.count(Crash(in_hand, is_crash=True))
    with pytest.raises(KeyError), counting.at("step", ["m"]):
        raise KeyError
    counting.count(last := Crash([alone], is_crash=True))
    with pytest.raises(CrashedError), counting.at("step", ["m"]):
        pass
    counting.forget(last)
    assert can_run_beside(counting, "m")


@pytest.mark.parametrize(
    ("group", "limit"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/host/c", "memory/memory.limit_in_bytes"), ("", "")],
)
def test_memory_is_short_when_half_of_what_was_free_is_taken(tmp_path, group, limit):
    def use(megabytes):
        free = 10**6 if limit else 1000 - megabytes
        files = {
            "proc/self/statm": f"0 {megabytes * 2**20 // mmap.PAGESIZE}",
            "proc/meminfo": f"MemAvailable:   {free * 1024} kB",
            "proc/self/cgroup": group,
            "sys/fs/cgroup/a/b/memory.max": "max",
            f"sys/fs/cgroup/{limit or 'none'}": str(1000 * 2**20),
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    use(200)
    memory = MemoryUse(tmp_path)
    assert [use(now) or memory.is_short() for now in (200, 590, 610)] == [False, False, True]


@pytest.mark.slow
def test_a_kill_after_much_growth_is_a_crash_whatever_is_left():
    memory = MemoryUse()
    assert not memory.is_short()
    taken = b"x" * (600 * 2**20)
    assert memory.is_short(), len(taken)
