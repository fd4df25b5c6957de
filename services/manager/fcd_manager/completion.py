"""The end of a message's way: its result and its delivery are stored, or its failure."""

import logging

from sqlalchemy import bindparam
from sqlmodel import Session, col, insert, select, update

from fcd.bus.envelope import MANAGER, Envelope, folder_of
from fcd.bus.service import WORK, Service
from fcd.scoring.dataset import broken_limits
from fcd.storage.columns import now
from fcd_manager.context import Context
from fcd_manager.judging import Judging
from fcd_manager.results import Side
from fcd_manager.tables import Delivery, DeliveryKind, MessageState, StoredMessage

_log = logging.getLogger("fcd.manager")

_UNFINISHED = select(StoredMessage.intake, StoredMessage.request_id).where(
    StoredMessage.id == bindparam("id"), StoredMessage.state == MessageState.ACCEPTED.value
)
_DELIVER = insert(Delivery)
_END = update(StoredMessage).where(
    col(StoredMessage.id) == bindparam("message"),
    col(StoredMessage.state) == MessageState.ACCEPTED.value,
)


def service(context: Context) -> Service:
    def work(envelope: Envelope) -> Envelope:
        if envelope.failure is not None:
            fail(context, envelope.id, envelope.failure)
        else:
            _complete(context, envelope)
        return envelope

    return Service(MANAGER, work)


def fail(context: Context, message_id: str, cause: str) -> None:
    """End a message without a result, and tell its sender and any requester who waits for it."""
    with context.database.write() as session:
        if not _end(session, message_id, MessageState.FAILED, error=cause):
            return
        message = session.get_one(StoredMessage, message_id)
        news = {message.sender: f"the message failed: {cause}"}
        if message.request_id:
            news.setdefault(message.receiver, f"the answer from '{message.sender}' failed in FCD")
        for recipient, text in news.items():
            delivery = Delivery(
                recipient=recipient,
                sender=message.sender,
                kind=DeliveryKind.FAILURE.value,
                message_id=message_id,
                request_id=message.request_id,
                error_code=MessageState.FAILED.value,
                error=text,
            )
            session.add(delivery)
    context.workshop.blobs.remove(folder_of(message_id, WORK))
    context.metrics.messages.labels("failed").inc()
    _log.error("failed", extra={"message_id": message_id, "cause": cause})
    for recipient in news:
        context.bell.ring(recipient)


def _complete(context: Context, envelope: Envelope) -> None:
    with context.database.read() as session:
        unfinished = session.connection().execute(_UNFINISHED, {"id": envelope.id}).first()
    if unfinished is None:
        return
    intake, request_id = unfinished
    judging = Judging(context.workshop, envelope)
    if broken := broken_limits(judging.programs[Side.SENDER], judging.total):
        judging = Judging(context.workshop, envelope, broken)
    result = judging.result(intake).to_json()
    delivery = {
        "id": envelope.id,
        "recipient": envelope.receiver.application,
        "sender": envelope.sender.application,
        "kind": DeliveryKind.RESULT.value,
        "message_id": envelope.id,
        "request_id": request_id,
    }
    # If a power cut undoes this, the message is still stored, and gets the same result again.
    with context.database.write(durable=False) as session:
        if not _end(session, envelope.id, MessageState.DONE, result=result):
            return
        session.connection().execute(_DELIVER, delivery)
    for application in (envelope.receiver.application, envelope.sender.application):
        context.bell.ring(application)
    context.workshop.blobs.remove(folder_of(envelope.id, WORK))
    metrics, total = context.metrics, judging.total
    metrics.messages.labels("done").inc()
    metrics.records.labels("passed").inc(total.passed)
    metrics.records.labels("quarantined").inc(total.quarantined)
    metrics.message_seconds.observe((now() - envelope.clock).total_seconds())
    _log.info("done", extra={"message_id": envelope.id, "quarantined": total.quarantined})


def _end(session: Session, message_id: str, state: MessageState, **values: str) -> bool:
    """The first end wins."""
    ended = {"message": message_id, "state": state.value, "finished_at": now(), **values}
    return bool(session.connection().execute(_END, ended).rowcount)
