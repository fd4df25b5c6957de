"""Sees to it that every accepted message ends, and every request."""

import logging
import threading
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select, update

from fcd.bus.bus import Bus
from fcd.bus.envelope import Envelope
from fcd.storage.columns import now
from fcd.storage.database import changed
from fcd_manager.context import Context
from fcd_manager.requests.requests import expire_requests
from fcd_manager.results.completion import fail
from fcd_manager.tables import IS_UNFINISHED, MessageState, StoredMessage

_RESENDS = 3

_SECONDS_BETWEEN_ROUNDS = 0.2
_AT_ONCE = 200
_DUE = select(StoredMessage.id).where(
    IS_UNFINISHED,
    or_(col(StoredMessage.deadline).is_(None), col(StoredMessage.deadline) <= bindparam("now")),
)

_log = logging.getLogger("fcd.manager")


class Watch:
    def __init__(self, context: Context, bus: Bus) -> None:
        self._context, self._bus = context, bus
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="fcd-watch", daemon=True)

    def start(self) -> None:
        """What an earlier process left unfinished resumes at once; downtime does not count."""
        with self._context.database.write() as session:
            changed(session, update(StoredMessage).where(IS_UNFINISHED).values(deadline=None))
        self._context.metrics.backlog.set_function(self._backlog)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def round(self) -> None:
        with self._context.database.read() as session:
            message_ids = sorted(session.connection().scalars(_DUE, {"now": now()}))
        for start in range(0, len(message_ids), _AT_ONCE):
            if not self._stopping.is_set():
                self._send_again(message_ids[start : start + _AT_ONCE])
        expire_requests(self._context)

    def _send_again(self, message_ids: Sequence[str]) -> None:
        context, theirs = self._context, col(StoredMessage.id).in_(message_ids)
        with context.database.read() as session:
            stored = session.exec(select(StoredMessage.envelope).where(theirs)).all()
        envelopes = {each.id: each for each in map(Envelope.from_json, stored)}
        under_way = {each.id for each in envelopes.values() if self._bus.holds(each)}
        due = select(StoredMessage).where(theirs).order_by(StoredMessage.id).with_for_update()
        sending, given_up = [], []
        with context.database.write(durable=False) as session:
            for message in session.exec(due).all():
                is_unsent = message.deadline is None
                if message.state != MessageState.ACCEPTED or (message.deadline or now()) > now():
                    continue  # another manager has seen to it
                is_lost = not (is_unsent or message.id in under_way)
                message.deadline = now() + timedelta(seconds=context.timing.deadline_seconds)
                if is_lost and message.resent >= _RESENDS:
                    given_up.append(message.id)
                elif is_unsent or is_lost:
                    message.resent += is_lost
                    context.metrics.messages.labels("resent" if is_lost else "resumed").inc()
                    sending.append(envelopes[message.id])
        for message_id in given_up:
            fail(context, message_id, f"it did not finish in {_RESENDS + 1} attempts")
        self._bus.send(*sending)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self.round()
            except Exception:
                _log.exception("deadlines could not be looked at")
                self._stopping.wait(2)
            self._stopping.wait(_SECONDS_BETWEEN_ROUNDS)

    def _backlog(self) -> float:
        with self._context.database.read() as session:
            return session.exec(select(func.count()).where(IS_UNFINISHED)).one()
