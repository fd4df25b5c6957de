"""Work waits for as long as the database, the store or the broker is out.

Background work is tried again later, after `try_once`. Work that must keep its place in a queue is
tried again at once, by a `Retrier`. Either way an outage is counted, and a long one shows in
`/healthz`.
"""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping

from polars.exceptions import PanicException
from prometheus_client import Counter
from sqlalchemy.exc import DataError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from fcd.errors import OutputError

Outages = tuple[type[Exception], ...]

OUTAGES = (OSError, OutputError, DBAPIError, PoolTimeoutError, sqlite3.OperationalError)
"""Outages are faults of the disk or the database, and not of the work, so it is tried again."""

_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_AFTER_A_FAULT = 0.2, 2.0, 5
_ATTEMPTS_UNTIL_STUCK, _SECONDS_UNTIL_STUCK = 6, 3
_SECONDS_A_FAILURE_HOLDS = 15  # work that is not tried again by then has gone to another process

_OUTAGES = Counter("fcd_outages", "Work that had to be tried again.", ["service"])
_log, _managers_log = logging.getLogger("fcd.bus"), logging.getLogger("fcd.manager")

_failing: dict[tuple[str, str], tuple[float, float]] = {}
"""Each service and subject has here when its present run of outages began, and last grew."""


def log_outage(log: logging.Logger, error: BaseException, **facts: str) -> None:
    """Log only the first line of the cause: a database's error goes on to quote the statement."""
    log.warning("outage; trying again", extra={**facts, "cause": str(error).partition("\n")[0]})


def count_outage(error: BaseException, service: str) -> None:
    _OUTAGES.labels(service).inc()
    log_outage(_log, error, service=service)


def try_once(
    work: Callable[[], object],
    service: str,
    subject: str,
    outages: Outages,
    seconds_after_an_outage: float,
    facts: Mapping[str, str],
) -> float:
    """Do the work, and return how many seconds must pass before it is tried again.

    It raises nothing. An outage is noted under the service and the subject, until they succeed.
    Any other error is logged as a fault, with the `facts`.
    """
    try:
        work()
    except outages as error:
        count_outage(error, service)
        if isinstance(error, OUTAGES) and not isinstance(error, DataError):
            moment = time.monotonic()
            first, last = _failing.get((service, subject), (moment, moment))
            goes_on = moment < last + _SECONDS_A_FAILURE_HOLDS
            _failing[service, subject] = first if goes_on else moment, moment
        return seconds_after_an_outage
    except (Exception, PanicException):
        _managers_log.exception("fault", extra=facts)
        return _PAUSE_AFTER_A_FAULT
    _failing.pop((service, subject), None)
    return 0


def is_work_stuck() -> bool:
    """Tell whether some background work has met one outage after another for seconds."""
    recently = time.monotonic() - _SECONDS_A_FAILURE_HOLDS
    runs = list(_failing.values())
    return any(last > max(first + _SECONDS_UNTIL_STUCK, recently) for first, last in runs)


class Retrier:
    """A retrier repeats the work of one thread through an outage, with growing pauses."""

    def __init__(self, name: str, stopping: threading.Event, *more: type[Exception]) -> None:
        self._name, self._stopping, self._failures = name, stopping, 0
        self._outages: Outages = (*OUTAGES, *more)

    @property
    def is_failing(self) -> bool:
        return self._failures > 0

    @property
    def is_stuck(self) -> bool:
        return self._failures >= _ATTEMPTS_UNTIL_STUCK

    def finish(self, attempt: Callable[[], object]) -> bool:
        """Try until no outage is raised. Return false if the process stops before that."""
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
