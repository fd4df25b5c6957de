"""Wakes the long polls of an application when there is news for it.

Of the polls that wait for the same thing one is woken, and if it finds something, the next.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from fcd.storage.database import Database
from fcd_manager.delivery.news import SECONDS_BETWEEN_LOOKS, Awaited, arrived

Found = TypeVar("Found")


class Bell:
    """Any thread may ring it. All else happens in the server's event loop."""

    def __init__(self) -> None:
        self._polls: dict[str, dict[Awaited, deque[asyncio.Event]]] = {}
        self._watching: asyncio.Task[None] | None = None
        self.is_closed = False

    def ring(self, application: str) -> None:
        if application in self._polls and (watching := self._watching):
            watching.get_loop().call_soon_threadsafe(self._wake_each_of, application)

    async def wait_for(
        self,
        database: Database,
        awaited: Awaited,
        look: Callable[[], Awaitable[Found | None]],
        seconds: float,
        hung_up: Callable[[], Coroutine[Any, Any, None]],
    ) -> Found | None:
        """Look until something is found, the time is up, `hung_up` ends, or the server stops."""
        loop, rung = asyncio.get_running_loop(), asyncio.Event()
        end, has_missed_nothing = loop.time() + seconds, False
        if self._watching is None:
            self._watching = loop.create_task(self._watch(database))
        self._polls.setdefault(awaited.application, {}).setdefault(awaited, deque()).append(rung)
        leaving: asyncio.Task[None] | None = None
        try:
            while (found := await look()) is None:
                if leaving is None:
                    leaving = loop.create_task(hung_up())
                    leaving.add_done_callback(lambda _: rung.set())
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(end):
                        await rung.wait()
                if loop.time() >= end or not rung.is_set() or self.is_closed:
                    has_missed_nothing = not rung.is_set()
                    break
                if leaving.done():
                    leaving.result()  # it may have been refused
                    break
                rung.clear()
            return found
        finally:
            if leaving:
                leaving.cancel()
            self._leave(awaited, rung)
            if not has_missed_nothing:
                self._wake(awaited)

    def _leave(self, awaited: Awaited, rung: asyncio.Event) -> None:
        own = self._polls[awaited.application]
        own[awaited].remove(rung)
        if not own[awaited]:
            del own[awaited]
        if not own:
            del self._polls[awaited.application]

    def _wake(self, awaited: Awaited) -> None:
        if polls := self._polls.get(awaited.application, {}).get(awaited):
            polls[0].set()
            polls.rotate(-1)

    def _wake_each_of(self, application: str) -> None:
        for awaited in self._polls.get(application, ()):
            self._wake(awaited)

    async def _watch(self, database: Database) -> None:
        """Nobody rings for what another process stores, or for a lease that runs out."""
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        while due := {awaited for own in self._polls.values() for awaited in own}:
            if not self.is_closed:
                with suppress(Exception):  # then each poll looks itself, and reports the error
                    due = await asyncio.to_thread(arrived, database, due)
            for awaited in due:
                self._wake(awaited)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        self._watching = None
