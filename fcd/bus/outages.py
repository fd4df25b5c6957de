"""Work waits for as long as the database, the store or the broker is out."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

from prometheus_client import Counter
from sqlalchemy.exc import DataError

from fcd.bus.envelope import folder_of
from fcd.bus.service import OUTAGES, log_outage
from fcd.storage.blobs import Blobs

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0
_ATTEMPTS_UNTIL_STUCK = 6

_OUTAGES = Counter("fcd_outages", "Batches that had to be tried again.", ["service"])
_log = logging.getLogger("fcd.bus")


class Retrier:
    """For one thread."""

    def __init__(self, name: str, stopping: threading.Event, *more: type[Exception]) -> None:
        self._name, self._stopping = name, stopping
        self._outages: tuple[type[Exception], ...] = (*OUTAGES, *more)
        self.is_stuck = False

    def finish(self, attempt: Callable[[], object]) -> bool:
        """Tries until no outage is raised. Returns false if the process stops before that."""
        failures, pause = 0, _FIRST_PAUSE
        try:
            while True:
                try:
                    attempt()
                    return True
                except self._outages as error:
                    _OUTAGES.labels(self._name).inc()
                    log_outage(_log, error, service=self._name)
                failures += 1
                self.is_stuck = failures >= _ATTEMPTS_UNTIL_STUCK
                if self._stopping.wait(pause):
                    return False
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self.is_stuck = False


def is_own_fault(error: BaseException, blobs: Blobs) -> bool:
    """Whether what looks like an outage concerns one message, for which no other must wait."""
    if isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError):
        return _is_usable(blobs)
    return isinstance(error, DataError)


def _is_usable(blobs: Blobs) -> bool:
    """It writes nothing, since a store that is not mounted is known by being empty."""
    messages = blobs.root / folder_of("")
    try:
        next(iter(messages.iterdir()), None)
    except OSError:
        return False
    return not isinstance(messages, Path) or os.access(messages, os.W_OK | os.X_OK)
