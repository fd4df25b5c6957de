"""What the scheduler promises to the periodic tasks."""

import logging
import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import pytest
from apscheduler.schedulers import base

from fcd.errors import InputError
from fcd_runtime import outages
from fcd_runtime import scheduler as scheduling
from fcd_runtime.bursts import Bursts
from fcd_runtime.periodic_tasks import Cron, PeriodicTask
from fcd_runtime.scheduler import Scheduler, cron_trigger


class Rounds:
    """It counts its calls, each of which then does what it was given."""

    def __init__(self, then=lambda: None):
        self.begun, self._then, self._new = [], then, threading.Semaphore(0)

    def __call__(self):
        self.begun.append(time.monotonic())
        self._new.release()
        self._then()

    def wait_for(self, more):
        assert all(self._new.acquire(timeout=10) for _ in range(more))


@pytest.fixture
def run():
    def add(every, then=lambda: None, **options):
        scheduler.add([PeriodicTask("test", every, rounds := Rounds(then), **options)])
        return rounds

    with Scheduler() as scheduler:
        add.stop = scheduler.stop
        yield add


def test_the_first_round_is_at_the_start_unless_a_cron_line_says_when(run):
    yearly, hourly = run(Cron("0 0 29 2 *")), run(3600)
    hourly.wait_for(1)
    assert (len(hourly.begun), yearly.begun) == (1, [])


def test_long_rounds_neither_overlap_nor_touch_and_none_is_logged(run, caplog):
    rounds = run(0.02, lambda: time.sleep(0.03))
    rounds.wait_for(3)
    assert min(later - earlier for earlier, later in pairwise(rounds.begun)) >= 0.04
    assert [each for each in caplog.records if each.levelno >= logging.WARNING] == []


def test_tasks_that_hang_delay_neither_another_nor_the_stop(run, monkeypatch):
    monkeypatch.setattr(scheduling, "_SECONDS_TO_STOP", 0.01)
    may_end, before = threading.Event(), set(threading.enumerate())
    hanging = [run(0.01, may_end.wait) for _ in range(40)]
    run(0.005).wait_for(3)
    for each in hanging:
        each.wait_for(1)
    run.stop()
    left = set(threading.enumerate()) - before
    may_end.set()
    assert {len(each.begun) for each in hanging} == {1}
    assert len(left) >= 40
    assert all(thread.daemon for thread in left)


def test_the_stop_waits_for_a_round_in_hand(run):
    ended = []
    run(3600, lambda: ended.append(time.sleep(0.02))).wait_for(1)
    run.stop()
    assert ended == [None]


@pytest.mark.parametrize(
    ("error", "event"), [(OSError, "outage; trying again"), (KeyError, "fault")]
)
def test_a_failure_is_logged_and_followed_by_a_pause(run, monkeypatch, caplog, error, event):
    monkeypatch.setattr(outages, "_PAUSE_AFTER_A_FAULT", 0.05)
    monkeypatch.setattr(outages, "_failing", {})

    def fail():
        raise error

    rounds = run(0.005, fail, seconds_after_an_outage=0.05)
    rounds.wait_for(2)
    assert rounds.begun[1] - rounds.begun[0] >= 0.05
    assert caplog.messages[0] == event


def test_work_is_stuck_from_its_second_outage_until_it_succeeds(monkeypatch):
    monkeypatch.setattr(outages, "_SECONDS_UNTIL_STUCK", 0)
    monkeypatch.setattr(outages, "_failing", {})
    errors = [OSError(), OSError()]

    def work():
        if errors:
            raise errors.pop()

    task = PeriodicTask("test", 1, work)
    outcomes = [(task.run_round(), outages.is_work_stuck()) for _ in range(3)]
    assert outcomes == [(5, False), (5, True), (0, False)]


def test_a_task_gives_way_to_a_burst(run, monkeypatch):
    monkeypatch.setattr("fcd_runtime.bursts._SECONDS_OF_CALM", 0)
    monkeypatch.setattr("fcd_runtime.bursts._SECONDS_BETWEEN_LOOKS", 0.005)
    with (bursts := Bursts()).handling(1000):
        polite = run(0.005, gives_way_to=bursts)
        run(0.005).wait_for(3)
        assert polite.begun == []
    polite.wait_for(1)


@pytest.mark.parametrize("days", [-30, 30])
def test_a_step_of_the_wall_clock_stalls_nothing(run, monkeypatch, days):
    shift = timedelta()

    class Stepping(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + shift

    wall = SimpleNamespace(
        time=lambda: time.time() + shift.total_seconds(), monotonic=time.monotonic
    )
    monkeypatch.setattr(base, "datetime", Stepping)
    monkeypatch.setattr(scheduling, "time", wall)
    often, seldom = run(0.005), run(3600)
    often.wait_for(2)
    seldom.wait_for(1)
    shift = timedelta(days=days)
    often.wait_for(len(often.begun) + 3)
    assert len(seldom.begun) == 1


@pytest.mark.parametrize(
    ("line", "days"),
    [
        ("0 6 * * 0", [3, 10, 17]),
        ("0 6 * * 7", [3, 10, 17]),
        ("0 6 * * 1-5", [1, 4, 5]),
        ("0 6 * * SAT-SUN", [2, 3, 9]),
        ("0 6 * * sun-mon", [3, 4, 10]),
        ("0 6 * * */3", [2, 3, 6]),
        ("0 6 5 * mon", [4, 5, 11]),
        ("0 6 */2 * mon", [11, 25, 1]),
        ("0 6 2 jan-dec/2 *", [2, 2, 2]),
    ],
)
def test_a_cron_line_means_what_it_means_to_cron(line, days):
    trigger, times = cron_trigger(Cron(line, "Europe/Madrid")), []
    moment = datetime(2027, 1, 1, tzinfo=UTC)  # a Friday
    for _ in days:
        moment = trigger.get_next_fire_time(None, moment + timedelta(seconds=1))
        times.append(moment)
    assert [each.day for each in times] == days
    assert times[0].astimezone(UTC).hour == 5
    assert "jan" not in line or [each.month for each in times] == [1, 3, 5]


@pytest.mark.parametrize(
    "cron",
    [Cron("* * * *"), Cron("61 * * * *"), Cron("0 0 * * 8"), Cron("0 0 * * *", "Europe/Nowhere")],
)
def test_a_wrong_cron_line_is_refused(cron):
    with pytest.raises(InputError, match="is no cron line"):
        cron_trigger(cron)
