"""Work waits for as long as the database, the store or the broker is out."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable

from prometheus_client import Counter
from sqlalchemy.exc import DataError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from fcd.errors import OutputError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0
_ATTEMPTS_UNTIL_STUCK = 6
_SECONDS_UNTIL_STUCK = 3
_SECONDS_A_FAILURE_HOLDS = 15  # work that is not tried again by then has gone to another process

_OUTAGES = Counter("fcd_outages", "Work that had to be tried again.", ["service"])
_log = logging.getLogger("fcd.bus")


_failing: dict[tuple[str, str], tuple[float, float]] = {}
"""By who works on what: when its present run of outages began, and when it met the last."""


def count_outage(error: BaseException, name: str) -> None:
    _OUTAGES.labels(name).inc()
    log_outage(_log, error, service=name)


def note_outage(error: BaseException, name: str, about: str) -> None:
    """Count it. Work that meets one outage after another is stuck until `note_success`."""
    count_outage(error, name)
    if isinstance(error, OUTAGES) and not isinstance(error, DataError):
        moment = time.monotonic()
        first, last = _failing.get((name, about), (moment, moment))
        goes_on = moment < last + _SECONDS_A_FAILURE_HOLDS
        _failing[name, about] = first if goes_on else moment, moment


def note_success(name: str, about: str) -> None:
    _failing.pop((name, about), None)


def is_work_stuck() -> bool:
    recently = time.monotonic() - _SECONDS_A_FAILURE_HOLDS
    runs = list(_failing.values())
    return any(last > max(first + _SECONDS_UNTIL_STUCK, recently) for first, last in runs)


class Retrier:
    """For one thread."""

    def __init__(self, name: str, stopping: threading.Event, *more: type[Exception]) -> None:
        self._name, self._stopping = name, stopping
        self._outages: tuple[type[Exception], ...] = (*OUTAGES, *more)
        self._failures = 0

    @property
    def is_failing(self) -> bool:
        return self._failures > 0

    @property
    def is_stuck(self) -> bool:
        return self._failures >= _ATTEMPTS_UNTIL_STUCK

    def finish(self, attempt: Callable[[], object]) -> bool:
        """Tries until no outage is raised. Returns false if the process stops before that."""
        pause = _FIRST_PAUSE
        try:
            while True:
                try:
                    attempt()
                    return True
                except self._outages as error:
                    count_outage(error, self._name)
                self._failures += 1
                if self._stopping.wait(pause):
                    return False
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._failures = 0


OUTAGES = (OSError, OutputError, DBAPIError, PoolTimeoutError, sqlite3.OperationalError)
"""Faults of the disk or the database. They are not the message's, so it is tried again."""


def log_outage(log: logging.Logger, error: BaseException, **facts: str) -> None:
    """Only the first line of the cause: a database's error goes on to quote the statement."""
    log.warning("outage; trying again", extra={**facts, "cause": str(error).partition("\n")[0]})
