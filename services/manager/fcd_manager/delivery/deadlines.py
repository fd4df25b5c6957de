"""Every entry of a log must end, since all after it wait. One that is lost is sent again."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
from sqlmodel import col, func, or_, select, update

from fcd.errors import ConflictError
from fcd_manager.feeds import metrics
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import IS_UNFINISHED, MessageState, StoredMessage
from fcd_manager.results.service import fail
from fcd_manager.submissions.client_ids import find_message, id_meant
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.service import Bus
from fcd_runtime.callers import Caller, Right
from fcd_runtime.outages import OUTAGES
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage import audit
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed

_RESENDS = 3
_AT_ONCE = 200
_IS_DUE = (
    IS_UNFINISHED,
    or_(col(StoredMessage.deadline).is_(None), col(StoredMessage.deadline) <= sa.bindparam("now")),
)


def job(logs: FeedLogs, bus: Bus) -> FollowerJob:
    due = sa.select(col(StoredMessage.feed)).where(*_IS_DUE).distinct()
    return FollowerJob(Follower.DEADLINES, due, partial(_send_due, logs, bus))


def resume(database: Database) -> None:
    """Make due at once what an earlier process left unfinished. Downtime does not count."""

    def backlog() -> float:
        with suppress(*OUTAGES), database.read() as session:
            return session.exec(select(func.count()).where(IS_UNFINISHED)).one()
        return math.nan  # the other metrics must still tell of the outage

    with database.write() as session:
        changed(session, update(StoredMessage).where(IS_UNFINISHED).values(deadline=None))
    metrics.backlog.set_function(backlog)


def cancel(logs: FeedLogs, caller: Caller, typed_id: str) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    caller.require(Right.STEWARD)
    with logs.database.read() as session:
        message, feed = find_message(session, caller, id_meant(session, caller, typed_id))
    if not fail(logs, message.id, f"{caller.title} has cancelled it"):
        raise ConflictError(f"the message '{typed_id}' has already ended")
    with logs.database.used_by(caller).write() as session:
        subject = audit.Subject("message", message.id, feed.source_organization)
        audit.note(session, audit.AuditChange(subject, "cancelled"))


def _send_due(logs: FeedLogs, bus: Bus, feed: str) -> None:
    # As an expression, the feed lets the database go by the deadlines and not by the whole log.
    own = select(StoredMessage.sequence, StoredMessage.id).where(
        col(StoredMessage.feed) + "" == feed
    )
    with logs.database.read() as session:
        due = sorted(session.exec(own.where(*_IS_DUE), params={"now": now()}))
    for start in range(0, len(due), _AT_ONCE):
        _send_again(logs, bus, [message_id for _, message_id in due[start : start + _AT_ONCE]])


def _send_again(logs: FeedLogs, bus: Bus, message_ids: Sequence[str]) -> None:
    theirs = col(StoredMessage.id).in_(message_ids)
    with logs.database.read() as session:
        stored = session.exec(select(StoredMessage.envelope).where(theirs)).all()
    envelopes = {each.id: each for each in map(Envelope.from_json, stored)}
    under_way = {each.id for each in envelopes.values() if bus.holds(each)}
    if len(under_way) < len(envelopes):
        logs.store.blobs.try_writing()  # no attempt is spent during an outage
    due = select(StoredMessage).where(theirs).order_by(StoredMessage.id).with_for_update()
    sending, given_up = [], []
    with logs.database.write(durable=False) as session:
        for message in session.exec(due).all():
            is_unsent = message.deadline is None
            if message.state != MessageState.ACCEPTED or (message.deadline or now()) > now():
                continue  # another manager has seen to it
            is_lost = not (is_unsent or message.id in under_way)
            message.deadline = now() + timedelta(seconds=logs.deadline_seconds)
            if is_lost and message.resent >= _RESENDS:
                given_up.append(message.id)
            elif is_unsent or is_lost:
                message.resent += is_lost
                metrics.messages.labels("resent" if is_lost else "resumed").inc()
                sending.append(envelopes[message.id])
    for message_id in given_up:
        fail(logs, message_id, f"it did not finish in {_RESENDS + 1} attempts")
    bus.send(*sending)
