"""The notifier wakes an application's long polls when there is news for it.

Of the polls that wait for the same thing one is woken, and if it finds something, the next. One
query looks for all of them, and so also sees other processes' deliveries, on every database.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import aliased
from sqlmodel import col

from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import (
    IS_UNFINISHED,
    IS_UNLEASED,
    Delivery,
    DeliveryState,
    Feed,
    MessageState,
    StoredMessage,
)
from fcd_runtime.runner import Cursor
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database

SECONDS_BETWEEN_LOOKS = 0.25


class Awaited(NamedTuple):
    """A poll awaits the result of a message with FCD's id, or else the application's next item."""

    application: str
    message: str | None = None


_FIRST = aliased(Delivery)
_WAITING = DeliveryState.WAITING.value
_FIRST_OF_FEED = (
    sa.select(col(_FIRST.id))
    .where(col(_FIRST.recipient) == Feed.destination, col(_FIRST.state) == _WAITING)
    .where(col(_FIRST.feed) == Feed.name)
    .order_by(col(_FIRST.sequence))
    .limit(1)
    .correlate(Feed)
    .scalar_subquery()
)
_WITH_RESULT = sa.select(col(Feed.destination)).where(
    sa.exists().where(col(Delivery.id) == _FIRST_OF_FEED, IS_UNLEASED)
)
_WITH_OTHER_ITEM = sa.select(col(Delivery.recipient)).where(
    col(Delivery.state) == _WAITING, col(Delivery.feed).is_(None), IS_UNLEASED
)

_EARLIER = aliased(StoredMessage)
_IS_DELIVERED = sa.exists().where(
    col(Cursor.feed) == StoredMessage.feed,
    col(Cursor.follower) == Follower.DELIVERY.value,
    col(Cursor.position) >= StoredMessage.sequence,
)
_IS_BEHIND_ANOTHER = sa.exists().where(
    col(_EARLIER.state) == MessageState.ACCEPTED.value,
    col(_EARLIER.feed) + "" == StoredMessage.feed,
    col(_EARLIER.sequence) < StoredMessage.sequence,
)
HAS_OUTCOME = ~IS_UNFINISHED & (
    (col(StoredMessage.state) == MessageState.FAILED.value) | _IS_DELIVERED | _IS_BEHIND_ANOTHER
)
"""A sender waits a moment for its result's delivery, but not for earlier messages to end."""
_WITH_OUTCOME = sa.select(col(StoredMessage.sender), col(StoredMessage.id)).where(HAS_OUTCOME)


def arrived(database: Database, awaited: Collection[Awaited]) -> set[Awaited]:
    """Give those for which `inbox.lease_many` or `outbox.own_result` would now find something."""
    found: set[Awaited] = set()
    with database.read() as session:
        if recipients := [each.application for each in awaited if each.message is None]:
            with_items = sa.union(
                _WITH_RESULT.where(among(session, Feed.destination, recipients)),
                _WITH_OTHER_ITEM.where(among(session, Delivery.recipient, recipients)),
            )
            found.update(map(Awaited, session.connection().scalars(with_items, {"now": now()})))
        if messages := [each.message for each in awaited if each.message]:
            ended = _WITH_OUTCOME.where(among(session, StoredMessage.id, messages))
            found.update(map(Awaited._make, session.connection().execute(ended)))
    return found


Found = TypeVar("Found")


class Notifier:
    """A notifier wakes long polls. Any thread may call `wake`; all else is in the event loop."""

    def __init__(self) -> None:
        self._polls: dict[str, dict[Awaited, deque[asyncio.Event]]] = {}
        self._watching: asyncio.Task[None] | None = None
        self.is_closed = False

    def wake(self, application: str) -> None:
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
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        end, has_missed_nothing = loop.time() + seconds, False
        if self._watching is None:
            self._watching = loop.create_task(self._watch(database))
        self._polls.setdefault(awaited.application, {}).setdefault(awaited, deque()).append(woken)
        leaving: asyncio.Task[None] | None = None
        try:
            while (found := await look()) is None:
                if leaving is None:
                    leaving = loop.create_task(hung_up())
                    leaving.add_done_callback(lambda _: woken.set())
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(end):
                        await woken.wait()
                if loop.time() >= end or not woken.is_set() or self.is_closed:
                    has_missed_nothing = not woken.is_set()
                    break
                if leaving.done():
                    leaving.result()  # it may have been refused
                    break
                woken.clear()
            return found
        finally:
            if leaving:
                leaving.cancel()
            self._leave(awaited, woken)
            if not has_missed_nothing:
                self._wake_one(awaited)

    def _leave(self, awaited: Awaited, woken: asyncio.Event) -> None:
        own = self._polls[awaited.application]
        own[awaited].remove(woken)
        if not own[awaited]:
            del own[awaited]
        if not own:
            del self._polls[awaited.application]

    def _wake_one(self, awaited: Awaited) -> None:
        if polls := self._polls.get(awaited.application, {}).get(awaited):
            polls[0].set()
            polls.rotate(-1)

    def _wake_each_of(self, application: str) -> None:
        for awaited in self._polls.get(application, ()):
            self._wake_one(awaited)

    async def _watch(self, database: Database) -> None:
        """Look for what wakes nobody: another process's delivery, or a lease that runs out."""
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        while due := {awaited for own in self._polls.values() for awaited in own}:
            if not self.is_closed:
                with suppress(Exception):  # then each poll looks itself, and reports the error
                    due = await asyncio.to_thread(arrived, database, due)
            for awaited in due:
                self._wake_one(awaited)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        self._watching = None
