"""The intake holds each sender to its rate and its backlog."""

import math
import threading
import time
from dataclasses import dataclass

from sqlalchemy import Executable, bindparam
from sqlmodel import Session, func, select

from fcd.errors import BusyError, count_of
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import MessageState, RequestState, StoredMessage, StoredRequest
from fcd_runtime.storage.database import Database

_MESSAGES = select(func.count()).where(
    StoredMessage.sender == bindparam("sender"), StoredMessage.state == MessageState.ACCEPTED.value
)
_REQUESTS = select(func.count()).where(
    StoredRequest.requester == bindparam("sender"), StoredRequest.state == RequestState.OPEN.value
)
_BOTH = select(_MESSAGES.scalar_subquery() + _REQUESTS.scalar_subquery())


class Throttle:
    """The throttle refuses a sender that calls too often, or has too much unfinished."""

    def __init__(self, rate: float, backlog: int, counted: Executable = _BOTH) -> None:
        """Let a sender send a second's worth of `rate` at once. Each server counts for itself."""
        self._rate, self._backlog, self._counted = rate, backlog, counted
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def count_call(self, sender: str) -> None:
        moment, full = time.monotonic(), max(self._rate, 1)
        with self._lock:
            left, last = self._buckets.get(sender, (full, moment))
            left = min(full, left + (moment - last) * self._rate)
            self._buckets[sender] = (left - 1 if left >= 1 else left, moment)
        if left < 1:
            cause = f"more than {self._rate:g} messages a second (the limit max_rate)"
            raise BusyError(cause, retry_after=math.ceil((1 - left) / self._rate))

    def for_senders_that_wait(self) -> "Throttle":
        """Count only open requests, for senders whose messages wait when they are ahead."""
        return Throttle(self._rate, self._backlog, _REQUESTS)

    def is_ahead(self, session: Session, sender: str) -> bool:
        """Tell whether the sender's messages alone, which end by themselves, fill its backlog."""
        return _count(session, _MESSAGES, sender) >= self._backlog

    def refuse_if_behind(self, session: Session, sender: str) -> None:
        if (unfinished := _count(session, self._counted, sender)) >= self._backlog:
            cause = f"you have {count_of(unfinished, 'unfinished message')} (the limit max_backlog)"
            raise BusyError(cause, retry_after=1)


def _count(session: Session, query: Executable, sender: str) -> int:
    return int(session.connection().execute(query, {"sender": sender}).scalar_one())


@dataclass(frozen=True)
class Intake:
    """The intake lets senders' messages and requests into the feeds' logs, within their limits."""

    logs: FeedLogs
    throttle: Throttle
    request_seconds: float
    """A request that names no end stays open for so long."""

    @property
    def database(self) -> Database:
        return self.logs.database

    @property
    def store(self) -> RecordStore:
        return self.logs.store
