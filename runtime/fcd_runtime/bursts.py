"""In a burst, messages come faster than they are dealt with, and other work gives way."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_MANY_MESSAGES = 200
_SECONDS_OF_CALM = 0.5
_LONGEST_WAIT_SECONDS = 30
_SECONDS_BETWEEN_LOOKS = 0.25


class Bursts:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._batches_in_hand = 0
        self._calm_at = -math.inf

    @contextmanager
    def handling(self, messages: int) -> Iterator[None]:
        """Mark the work on a batch. None waits to be filled, so a large one means a queue."""
        if messages < _MANY_MESSAGES:
            yield
            return
        with self._lock:
            self._batches_in_hand += 1
        try:
            yield
        finally:
            with self._lock:
                self._calm_at = self._clock() + _SECONDS_OF_CALM
                self._batches_in_hand -= 1

    def wait_for_calm(self, stopping: threading.Event, since: float | None = None) -> None:
        """Wait for the end of a burst, but only for so long, since a load may never let up."""
        latest = (since or self._clock()) + _LONGEST_WAIT_SECONDS
        while not self._is_calm() and self._clock() < latest:
            if stopping.wait(_SECONDS_BETWEEN_LOOKS):
                return

    def _is_calm(self) -> bool:
        with self._lock:
            return not self._batches_in_hand and self._clock() >= self._calm_at
