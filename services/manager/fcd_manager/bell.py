"""Wakes the long polls of an application when there is news for it."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

Found = TypeVar("Found")

# The bell does not ring for what another process stores, or for a lease that runs out.
_SECONDS_BETWEEN_LOOKS = 0.25


class Bell:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Callable[[], object]]] = defaultdict(set)
        self._lock = threading.Lock()
        self.is_closed = False

    def ring(self, application: str) -> None:
        with self._lock:
            for wake in self._listeners.get(application, ()):
                wake()

    async def wait_for(
        self, application: str, look: Callable[[], Awaitable[Found | None]], seconds: float
    ) -> Found | None:
        """Look until something is found, the time is up, or the server stops."""
        loop, rung, end = asyncio.get_running_loop(), asyncio.Event(), time.monotonic() + seconds

        def wake() -> None:
            loop.call_soon_threadsafe(rung.set)

        with self._lock:
            self._listeners[application].add(wake)
        try:
            while (found := await look()) is None:
                left = end - time.monotonic()
                if left <= 0 or self.is_closed:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(rung.wait(), min(left, _SECONDS_BETWEEN_LOOKS))
                rung.clear()
            return found
        finally:
            with self._lock:
                self._listeners[application].discard(wake)
