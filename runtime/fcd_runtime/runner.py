"""Runs all who follow the feeds' logs, and gives each its wake-up, its lease and its retries."""

import logging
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
from polars.exceptions import PanicException
from sqlmodel import Field, Session, SQLModel, col

from fcd.parallel import join_all
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bursts import Bursts
from fcd_runtime.outages import OUTAGES, note_outage, note_success
from fcd_runtime.storage.columns import Moment, Name, column, now
from fcd_runtime.storage.database import Database, changed, insert_if_absent

_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_OF_REST = 2  # a round costs much the same for one message as for a hundred
_SECONDS_AFTER_AN_OUTAGE, _SECONDS_AFTER_A_FAULT = 1, 5
_SECONDS_TO_STOP = 30
_SECONDS_LEASED, _SECONDS_BETWEEN_RENEWALS = 8, 2

_log = logging.getLogger("fcd.manager")


class OutdatedError(Exception):
    """What a change was prepared from is no longer true, so it must be prepared again."""


@dataclass(frozen=True)
class FollowerJob:
    """It says what one follower does. Its work must do no harm when it is done twice."""

    follower: str
    due: sa.Select[str]
    """It selects the feeds that have work. It may use the parameter `now`."""
    work: Callable[[str], object]
    threads: int = 1
    """So many feeds are worked on at once."""
    can_wait: bool = False
    """No delivery waits for it, so it works in few rounds, and gives way to a burst."""
    outages: tuple[type[Exception], ...] = OUTAGES

    def feeds_due(self, session: Session) -> list[str]:
        return list(session.connection().scalars(self.due, {"now": now()}))


@dataclass
class _Crew:
    """These are the threads of one job, with the feeds that wait for them."""

    job: FollowerJob
    threads: list[threading.Thread] = field(default_factory=list)
    waiting: queue.SimpleQueue[tuple[str, float] | None] = field(default_factory=queue.SimpleQueue)
    in_hand: dict[str, bool] = field(default_factory=dict)
    """For each feed that waits or is worked on, it tells whether it was woken again since."""
    not_before: dict[str, float] = field(default_factory=dict)
    looked_at: float = 0


class Runner:
    """A command has one that is never started, and wakes nobody."""

    def __init__(self, database: Database, bursts: Bursts, *, is_alone: bool) -> None:
        """A manager that `is_alone` needs no leases."""
        self._database, self.bursts, self._is_alone = database, bursts, is_alone
        self._crews: dict[str, _Crew] = {}
        self._holder, self._leases = secrets.token_hex(16), set[tuple[str, str]]()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._looking = threading.Thread(target=self._keep_looking, name="fcd-runner", daemon=True)

    def start(self, jobs: Iterable[FollowerJob]) -> None:
        self._crews = {job.follower: _Crew(job) for job in jobs}
        self._looking.start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
        for crew in self._crews.values():
            crew.waiting.put(None)
        threads = [thread for crew in self._crews.values() for thread in crew.threads]
        join_all([self._looking, *threads], _SECONDS_TO_STOP)

    def wake(self, follower: str, feed: str) -> None:
        """Have the follower work on the feed now, or again when it has finished there."""
        crew = self._crews.get(follower)
        with self._lock:
            if crew is None or self._stopping.is_set():
                return
            if feed in crew.in_hand:
                crew.in_hand[feed] = True
            elif time.monotonic() >= crew.not_before.get(feed, 0):
                crew.in_hand[feed] = False
                crew.waiting.put((feed, time.monotonic()))
                if len(crew.threads) < min(len(crew.in_hand), crew.job.threads):
                    name = f"fcd-{follower}"
                    thread = threading.Thread(None, self._serve, name, [crew], daemon=True)
                    crew.threads.append(thread)
                    thread.start()

    def _keep_looking(self) -> None:
        """Nobody wakes a follower for what another process has stored, or after a failure."""
        renewed_at, pause = 0.0, 0.0
        while not self._stopping.wait(pause):
            pause = _attempt("runner", "look", self._look, OUTAGES) or _SECONDS_BETWEEN_LOOKS
            if self._leases and time.monotonic() > renewed_at + _SECONDS_BETWEEN_RENEWALS:
                renewed_at = time.monotonic()
                _attempt("runner", "leases", self._renew_leases, OUTAGES)

    def _look(self) -> None:
        """Of the jobs that can wait, each look takes one: together they would delay a message."""
        crews, moment = self._crews.values(), time.monotonic()
        rested = (c for c in crews if c.job.can_wait and moment > c.looked_at + _SECONDS_OF_REST)
        with self._database.read() as session:
            for crew in [*(c for c in crews if not c.job.can_wait), *islice(rested, 1)]:
                crew.looked_at = moment
                for feed in crew.job.feeds_due(session):
                    if feed not in crew.in_hand:
                        self.wake(crew.job.follower, feed)

    def _serve(self, crew: _Crew) -> None:
        job = crew.job
        while (taken := crew.waiting.get()) and not self._stopping.is_set():
            feed, since = taken
            if job.can_wait:
                self.bursts.wait_for_calm(self._stopping, since)
            pause = _attempt(job.follower, feed, partial(self._work, job, feed), job.outages)
            with self._lock:
                crew.not_before[feed] = time.monotonic() + pause
                is_woken = crew.in_hand.pop(feed)
            if is_woken:
                self.wake(job.follower, feed)
        crew.waiting.put(None)  # for the next thread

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
        own = sa.update(Cursor).filter_by(feed=feed, follower=str(follower))
        is_free = sa.or_(col(Cursor.holder).is_(None), col(Cursor.leased_until) < now())
        taking = own.where(is_free | (col(Cursor.holder) == self._holder)).values(self._terms())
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
                changed(session, own.filter_by(holder=self._holder).values(holder=None))

    def _renew_leases(self) -> None:
        for follower, feed in list(self._leases):
            own = sa.update(Cursor).filter_by(feed=feed, follower=str(follower))
            with self._database.write(durable=False) as session:
                changed(session, own.filter_by(holder=self._holder).values(self._terms()))

    def _terms(self) -> dict[str, object]:
        return {"holder": self._holder, "leased_until": now() + timedelta(seconds=_SECONDS_LEASED)}


def _attempt(
    name: str, about: str, work: Callable[[], None], outages: tuple[type[Exception], ...]
) -> float:
    """Do the work, and return how many seconds must pass before it is tried again."""
    try:
        work()
    except outages as error:
        note_outage(error, name, about)
        return _SECONDS_AFTER_AN_OUTAGE
    except (Exception, PanicException):
        _log.exception("fault", extra={"follower": name})
        return _SECONDS_AFTER_A_FAULT
    note_success(name, about)
    return 0


class Cursor(SQLModel, table=True):
    """It tells how far one follower has come in a feed's log, and which manager works there."""

    __tablename__ = "feed_cursors"

    feed: str = column(Name(140), primary_key=True)
    follower: str = column(Name(32), primary_key=True)
    position: int = Field(default=0, sa_type=sa.BigInteger)
    holder: str | None = column(Name(32), default=None)
    leased_until: datetime | None = column(Moment(), default=None)
