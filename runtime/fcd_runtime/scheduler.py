"""A server's one scheduler runs its periodic tasks. APScheduler tells when each is due.

Two rounds of a task never overlap, and at least half its period lies between the end of one and
the start of the next. A round that is due sooner, or in the pause after a failure, is left out.

The library's own thread pool is not used: it can run dry, keeps a process from exiting while a
task hangs, and logs every round that is left out.
"""

import math
import queue
import random
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Self
from zoneinfo import ZoneInfo

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.cron.expressions import MONTHS

from fcd.errors import InputError
from fcd.parallel import join_all
from fcd_runtime.periodic_tasks import Cron, PeriodicTask

_SECONDS_TO_STOP, _SECONDS_OF_A_BEAT = 30, 0.25
_SPARE_THREADS = 6
_LONGEST_SLEEP, _SMALLEST_STEP = 1, 0.1
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")


class Scheduler:
    """A scheduler runs the tasks that are added within its `with` block."""

    def __init__(self) -> None:
        # This executor calls `_begin` in the timer's own thread.
        self._timer = _Timer(timezone=UTC, executors={"default": DebugExecutor()})
        self._pool, self._stopping = _GrowingPool(), threading.Event()
        self._not_before: dict[PeriodicTask, float] = {}
        """The times are monotonic. While a task runs, its time is infinite."""

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *_details: object) -> None:
        self.stop()

    def add(self, tasks: Iterable[PeriodicTask]) -> None:
        for task in tasks:
            if isinstance(task.every, Cron):
                when = {"trigger": cron_trigger(task.every)}
            else:
                when = {"trigger": _PeriodTrigger(task.every), "next_run_time": datetime.now(UTC)}
            self._timer.add_job(self._begin, args=[task], misfire_grace_time=None, **when)

    def stop(self) -> None:
        """Begin no more rounds, and wait a while for those in hand. A second call does nothing."""
        if not self._stopping.is_set():
            self._stopping.set()
            self._timer.shutdown()
            join_all(self._pool.close(), _SECONDS_TO_STOP)

    def _begin(self, task: PeriodicTask) -> None:
        if time.monotonic() >= self._not_before.get(task, 0):
            self._pool.reserve_thread()  # first, so that a failure leaves the task free
            self._not_before[task] = math.inf
            self._pool.run(partial(self._run, task))

    def _run(self, task: PeriodicTask) -> None:
        pause = 0.0 if isinstance(task.every, Cron) else task.every / 2
        try:
            if task.gives_way_to:
                task.gives_way_to.wait_for_calm(self._stopping)
            if not self._stopping.is_set():
                pause += task.run_round()
        finally:
            self._not_before[task] = time.monotonic() + pause


class _GrowingPool:
    """The pool grows so that no call waits for a thread. None keeps the process from exiting."""

    def __init__(self) -> None:
        self._calls = queue.SimpleQueue[Callable[[], None] | None]()
        self._threads: list[threading.Thread] = []
        self._lock, self._spare = threading.Lock(), 0

    def reserve_thread(self) -> None:
        with self._lock:
            if self._spare:
                self._spare -= 1
            else:
                thread = threading.Thread(target=self._serve, name="fcd-task", daemon=True)
                thread.start()
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def run(self, call: Callable[[], None]) -> None:
        self._calls.put(call)

    def close(self) -> list[threading.Thread]:
        """Return the threads, which end when their calls have."""
        for _ in self._threads:
            self._calls.put(None)
        return self._threads

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            with self._lock:
                if self._spare >= _SPARE_THREADS:
                    return
                self._spare += 1


@dataclass
class _PeriodTrigger(BaseTrigger):  # type: ignore[misc]
    """The trigger counts from the present, so rounds missed while suspended are not made up."""

    seconds: float

    def get_next_fire_time(self, _previous: datetime | None, now: datetime) -> datetime:
        """Let rounds begin on a common beat, which saves wake-ups, but not all on the same one.

        Together they would delay a message.
        """
        beat = min(self.seconds, _SECONDS_OF_A_BEAT)
        due = now.timestamp() + self.seconds + random.uniform(-0.15, 0.15) * min(self.seconds, 1)
        return datetime.fromtimestamp(round(due / beat) * beat, UTC)


class _Timer(BackgroundScheduler):  # type: ignore[misc]
    """The timer notices when the wall clock steps back, which would stall APScheduler as long."""

    _wall_offset = -math.inf

    def _process_jobs(self) -> float:
        before, self._wall_offset = self._wall_offset, time.time() - time.monotonic()
        if (step := before - self._wall_offset) > _SMALLEST_STEP:
            for job in self.get_jobs():
                if isinstance(job.trigger, _PeriodTrigger):
                    job.modify(next_run_time=job.next_run_time - timedelta(seconds=step))
        seconds: float | None = super()._process_jobs()
        return _LONGEST_SLEEP if seconds is None else min(seconds, _LONGEST_SLEEP)


def cron_trigger(cron: Cron) -> BaseTrigger:
    """Read the line as cron does, or raise `InputError`.

    Unlike in APScheduler's `from_crontab`, 0 and 7 are Sunday; and if both the day and the weekday
    are restricted, either suffices.
    """
    try:
        minute, hour, day, month, weekday = cron.line.lower().split()
        month, zone = _numbered(month, MONTHS, 1), ZoneInfo(cron.time_zone)
        at = partial(CronTrigger, month=month, hour=hour, minute=minute, timezone=zone)
        if day.startswith("*") or weekday.startswith("*"):
            return at(day=day, day_of_week=_weekday_names(weekday))
        return OrTrigger([at(day=day), at(day_of_week=_weekday_names(weekday))])
    except (ValueError, LookupError, OSError) as error:
        raise InputError(f"'{cron.line}' in '{cron.time_zone}' is no cron line: {error}") from error


def _numbered(field: str, names: Sequence[str], first: int) -> str:
    return re.sub("|".join(names), lambda name: str(names.index(name[0]) + first), field)


def _weekday_names(field: str) -> str:
    days: list[int] = []
    for item in _numbered(field.replace("-sun", "-7"), _WEEKDAYS, 0).split(","):
        span, _, step = item.replace("*", "0-7").partition("/")
        first, _, last = span.partition("-")
        start, end = int(first), int(last or (7 if step else first))
        if not start <= end <= 7 or int(step or 1) < 1:
            raise ValueError("the weekdays go from 0 to 7")
        days += range(start, end + 1, int(step or 1))
    return ",".join(_WEEKDAYS[day % 7] for day in days)
