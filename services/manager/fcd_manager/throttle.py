"""Each sender's rate and backlog."""

import math
import threading
import time

from sqlalchemy import bindparam
from sqlmodel import Session, func, select

from fcd.errors import BusyError, count_of
from fcd_manager.tables import MessageState, RequestState, StoredMessage, StoredRequest

_UNFINISHED = select(
    select(func.count())
    .where(
        StoredMessage.sender == bindparam("sender"),
        StoredMessage.state == MessageState.ACCEPTED.value,
    )
    .scalar_subquery()
    + select(func.count())
    .where(
        StoredRequest.requester == bindparam("sender"),
        StoredRequest.state == RequestState.OPEN.value,
    )
    .scalar_subquery()
)


class Throttle:
    def __init__(self, rate: float, backlog: int | None) -> None:
        """A sender may send a second's worth of `rate` at once. Each server counts for itself."""
        self._rate, self._backlog = rate, backlog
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

    def refuse_if_behind(self, session: Session, sender: str) -> None:
        if self._backlog is None:
            return
        unfinished = session.connection().execute(_UNFINISHED, {"sender": sender}).scalar_one()
        if unfinished >= self._backlog:
            cause = f"you have {count_of(unfinished, 'unfinished message')} (the limit max_backlog)"
            raise BusyError(cause, retry_after=1)
