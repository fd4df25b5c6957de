"""A backend is sent what it lacks, at least once and in order, by one process at a time."""

import hashlib
import logging
import secrets
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

from pydantic_core import to_json
from sqlmodel import col, or_, select, update

from fcd_120.exchanges.backends.backlog import PendingEvents, has_work, next_pending
from fcd_120.exchanges.backends.failures import FailureKind, NotTakenError
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.tables import Backend, SetAside
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed, insert_if_absent

if TYPE_CHECKING:
    from fcd_120.exchanges.backends.transports import BackendClient

_LEASE = timedelta(minutes=2)
_LONGEST_PAUSE_SECONDS = 60
_SECONDS_BETWEEN_ATTEMPTS = (5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)
_RETRIES_AT_ONCE = 20
_MOST_DOUBTS = 10
"""After so many failures in a row that might be the events', the backend is given a pause."""

_log = logging.getLogger("fcd.lineage")


class BackendSender:
    def __init__(self, database: Database, client: "BackendClient", *, forwards: bool) -> None:
        self._database, self._client, self._forwards = database, client, forwards
        self._name, self._holder = client.name, secrets.token_hex(16)
        self._doubts = 0

    def send(self, seconds: float = 2, *, at_once: bool = False) -> bool:
        """Send for about that long, and tell whether it did. `at_once` ends a failure's pause."""
        if (backend := self._take_turn(at_once=at_once)) is None:
            return False
        failure, until, self._doubts = None, time.monotonic() + seconds, 0
        try:
            for pending in self._pending(backend):
                for event in pending.events:
                    self._send(event, is_forwarded=pending.column == "position")
                setattr(backend, pending.column, pending.reaches)
                if self._doubts >= _MOST_DOUBTS:
                    raise NotTakenError(FailureKind.BACKEND, "it fails on one event after another")
                if time.monotonic() > until:
                    break
            self._try_again(until)
        except NotTakenError as error:
            failure = error
        finally:
            self._end_turn(backend, failure)
        return failure is None

    def _take_turn(self, *, at_once: bool) -> Backend | None:
        with self._database.read() as session:
            known = session.get(Backend, self._name)
            must_wait = known and known.due_at > now() and not at_once
            if must_wait or (known and not has_work(session, known, forwards=self._forwards)):
                return None
        is_due = col(Backend.due_at) <= now()
        is_free = or_(is_due, col(Backend.holder) == "") if at_once else is_due
        own = update(Backend).filter_by(name=self._name).where(is_free)
        with self._database.write(durable=False) as session:
            if known is None:
                insert_if_absent(session, Backend(name=self._name, due_at=now() - _LEASE))
            if changed(session, own.values(holder=self._holder, due_at=now() + _LEASE)):
                return session.get_one(Backend, self._name)
        return None

    def _end_turn(self, backend: Backend, failure: NotTakenError | None) -> None:
        failures = backend.failures + 1 if failure else 0
        pause = min(2 ** min(failures, 10) - 1, _LONGEST_PAUSE_SECONDS)
        own = update(Backend).filter_by(name=self._name, holder=self._holder)
        ended = own.values(
            **backend.model_dump(include={"exchange", "position"}),
            holder="",
            due_at=now() + timedelta(seconds=pause),
            failures=failures,
            last_error=failure and str(failure),
        )
        with self._database.write(durable=False) as session:
            changed(session, ended)
        if failure:
            facts = {"backend": self._name, "cause": str(failure)}
            _log.warning("a lineage backend failed; trying again", extra=facts)

    def _pending(self, backend: Backend) -> Iterator[PendingEvents]:
        while True:
            with self._database.read() as session:
                batches = next_pending(session, backend, forwards=self._forwards)
            if not batches:
                return
            yield from batches

    def _send(self, event: Json, *, is_forwarded: bool) -> None:
        try:
            self._client.send(event, is_forwarded=is_forwarded)
        except NotTakenError as error:
            digest = hashlib.sha256(to_json(event)).hexdigest()[:32]
            aside = SetAside(
                backend=self._name, digest=digest, event=event, is_forwarded=is_forwarded, error=""
            )
            self._put_off(aside, error)
            self._doubts += error.fault is FailureKind.EITHER
        else:
            self._doubts = 0

    def _try_again(self, until: float) -> None:
        due = select(SetAside).filter_by(backend=self._name).where(col(SetAside.due_at) <= now())
        with self._database.read() as session:
            waiting = session.exec(due.order_by(col(SetAside.at)).limit(_RETRIES_AT_ONCE)).all()
        for aside in waiting:
            try:
                self._client.send(aside.event, is_forwarded=aside.is_forwarded)
            except NotTakenError as error:
                self._put_off(aside, error)
            else:
                with self._database.write(durable=False) as session:
                    session.delete(aside)
            if time.monotonic() > until:
                return

    def _put_off(self, aside: SetAside, error: NotTakenError) -> None:
        """Set an event aside for a later attempt, or raise the error if it is the backend's."""
        if error.fault is FailureKind.BACKEND:
            raise error
        waits = (
            _SECONDS_BETWEEN_ATTEMPTS[aside.attempts :] if error.fault is FailureKind.EITHER else ()
        )
        aside.due_at = now() + timedelta(seconds=waits[0]) if waits else None
        aside.attempts, aside.error = aside.attempts + 1, str(error)
        with self._database.write(durable=False) as session:
            session.merge(aside)
        _log.warning(
            "a lineage event is set aside", extra={"backend": self._name, "id": aside.digest}
        )
