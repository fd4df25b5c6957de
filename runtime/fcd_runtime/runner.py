"""The runner gives each follower of the feeds' logs its wake-up, its lease and its retries."""

import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

import sqlalchemy as sa
from sqlmodel import Field, SQLModel, col

from fcd.parallel import join_all
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bursts import Bursts
from fcd_runtime.outages import OUTAGES, Outages, try_once
from fcd_runtime.periodic_tasks import PeriodicTask
from fcd_runtime.storage.columns import Moment, Name, column, now
from fcd_runtime.storage.database import Database, changed, insert_if_absent

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_OF_REST = 2  # a round costs much the same for one message as for a hundred
_SECONDS_AFTER_AN_OUTAGE, _SECONDS_TO_STOP = 1, 30
_SECONDS_LEASED, _SECONDS_BETWEEN_RENEWALS = 8, 2


class OutdatedError(Exception):
    """What a change was prepared from is no longer true, so it must be prepared again."""


@dataclass(frozen=True)
class FollowerJob:
    """A job says what one follower does. Its work must do no harm when it is done twice."""

    follower: str
    due: sa.Select[str]
    """This query selects the feeds that have work. It may use the parameter `now`."""
    work: Callable[[str], object]
    threads: int = 1
    """So many feeds are worked on at once."""
    can_wait: bool = False
    """No delivery waits for it, so it works in few rounds, and gives way to a burst."""
    outages: Outages = OUTAGES

    def feeds_due(self, connection: sa.Connection) -> list[str]:
        return list(connection.scalars(self.due, {"now": now()}))


@dataclass
class _JobQueue:
    """The feeds on which one job has work wait here for its threads."""

    job: FollowerJob
    threads: list[threading.Thread] = field(default_factory=list)
    waiting: queue.SimpleQueue[tuple[str, float] | None] = field(default_factory=queue.SimpleQueue)
    in_hand: dict[str, bool] = field(default_factory=dict)
    """Each feed that waits or is worked on has here whether it was woken again since."""
    not_before: dict[str, float] = field(default_factory=dict)
    looked_at: float = 0


class Runner:
    """A runner works on the jobs' feeds. A command's is never started, and wakes nobody."""

    def __init__(self, database: Database, bursts: Bursts, *, is_alone: bool) -> None:
        """Make a runner, which takes no leases if its manager `is_alone`."""
        self._database, self.bursts, self._is_alone = database, bursts, is_alone
        self._queues: dict[str, _JobQueue] = {}
        self._holder, self._leases = secrets.token_hex(16), set[tuple[str, str]]()
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def start(self, jobs: Iterable[FollowerJob]) -> list[PeriodicTask]:
        """Take on the jobs, and return the runner's own tasks for the scheduler."""
        self._queues = {job.follower: _JobQueue(job) for job in jobs}
        task = partial(
            PeriodicTask, is_counted=False, seconds_after_an_outage=_SECONDS_AFTER_AN_OUTAGE
        )
        looking = task("followers", _SECONDS_BETWEEN_LOOKS, self._look)
        renewing = task("leases", _SECONDS_BETWEEN_RENEWALS, self._renew_leases)
        return [looking] if self._is_alone else [looking, renewing]

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        for own in self._queues.values():
            own.waiting.put(None)
        threads = [thread for own in self._queues.values() for thread in own.threads]
        join_all(threads, _SECONDS_TO_STOP)

    def wake(self, follower: str, feed: str) -> None:
        """Have the follower work on the feed now, or again when it has finished there."""
        own = self._queues.get(follower)
        with self._lock:
            if own is None or self._stopping.is_set():
                return
            if feed in own.in_hand:
                own.in_hand[feed] = True
            elif time.monotonic() >= own.not_before.get(feed, 0):
                own.in_hand[feed] = False
                own.waiting.put((feed, time.monotonic()))
                if len(own.threads) < min(len(own.in_hand), own.job.threads):
                    name = f"fcd-{follower}"
                    thread = threading.Thread(None, self._serve, name, [own], daemon=True)
                    own.threads.append(thread)
                    thread.start()

    def _look(self) -> None:
        """Find work that no wake-up tells of: what another process has stored, or has failed.

        Of the jobs that can wait, each look takes one: together they would delay a message.
        """
        queues, moment = self._queues.values(), time.monotonic()
        rested = (q for q in queues if q.job.can_wait and moment > q.looked_at + _SECONDS_OF_REST)
        with self._database.engine.connect() as connection:
            for own in [*(q for q in queues if not q.job.can_wait), *islice(rested, 1)]:
                own.looked_at = moment
                for feed in own.job.feeds_due(connection):
                    if feed not in own.in_hand:
                        self.wake(own.job.follower, feed)

    def _serve(self, own: _JobQueue) -> None:
        job = own.job
        while (taken := own.waiting.get()) and not self._stopping.is_set():
            feed, since = taken
            if job.can_wait:
                self.bursts.wait_for_calm(self._stopping, since)
            work, facts = partial(self._work, job, feed), {"follower": job.follower}
            pause = try_once(work, job.follower, feed, job.outages, _SECONDS_AFTER_AN_OUTAGE, facts)
            with self._lock:
                own.not_before[feed] = time.monotonic() + pause
                is_woken = own.in_hand.pop(feed)
            if is_woken:
                self.wake(job.follower, feed)
        own.waiting.put(None)  # for the next thread

    def _work(self, job: FollowerJob, feed: str) -> None:
        with self._lease(job.follower, feed) as is_ours, suppress(OutdatedError):
            if is_ours:
                with ATTEMPTS.at(f"follower {job.follower}", [feed]):
                    job.work(feed)

    @contextmanager
    def _lease(self, follower: str, feed: str) -> Iterator[bool]:
        """Tell whether this manager may work there. A killed one's lease runs out by itself."""
        if self._is_alone:
            yield True
            return
        row = sa.update(Cursor).filter_by(feed=feed, follower=str(follower))
        is_free = sa.or_(col(Cursor.holder).is_(None), col(Cursor.leased_until) < now())
        taking = row.where(is_free | (col(Cursor.holder) == self._holder)).values(self._claim())
        with self._database.write(durable=False) as session:
            if not (is_ours := changed(session, taking)):
                insert_if_absent(session, Cursor(feed=feed, follower=str(follower)))
                is_ours = changed(session, taking)
        if not is_ours:
            yield False
            return
        self._leases.add((follower, feed))
        try:
            yield True
        finally:
            self._leases.discard((follower, feed))
            with self._database.write(durable=False) as session:
                changed(session, row.filter_by(holder=self._holder).values(holder=None))

    def _renew_leases(self) -> None:
        for follower, feed in list(self._leases):
            row = sa.update(Cursor).filter_by(feed=feed, follower=str(follower))
            with self._database.write(durable=False) as session:
                changed(session, row.filter_by(holder=self._holder).values(self._claim()))

    def _claim(self) -> dict[str, object]:
        return {"holder": self._holder, "leased_until": now() + timedelta(seconds=_SECONDS_LEASED)}


class Cursor(SQLModel, table=True):
    """A cursor tells how far a follower has come in a feed's log, and who works there."""

    __tablename__ = "feed_cursors"

    feed: str = column(Name(140), primary_key=True)
    follower: str = column(Name(32), primary_key=True)
    position: int = Field(default=0, sa_type=sa.BigInteger)
    holder: str | None = column(Name(32), default=None)
    leased_until: datetime | None = column(Moment(), default=None)
