"""The manager is the last service on a message's route, and stores its result or its failure."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from sqlmodel import Session, col, select, update

from fcd_manager.feeds import metrics
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import (
    IS_UNFINISHED,
    Delivery,
    DeliveryKind,
    MessageState,
    StoredMessage,
)
from fcd_manager.results.judging import Judge
from fcd_runtime.bus.envelope import MANAGER, Envelope, folder_of
from fcd_runtime.bus.service import WORK, Service
from fcd_runtime.storage.bulk import AmongNames, update_all
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed

_log = logging.getLogger("fcd.manager")

_STATES = select(StoredMessage.id, StoredMessage.state, StoredMessage.feed)
# The state is no part of the condition, or a planner might walk all the unfinished ones.
_LOCKED_STATES = AmongNames(
    StoredMessage.id, _STATES.order_by(StoredMessage.id).with_for_update().where
)


def service(logs: FeedLogs) -> Service:
    def work(envelope: Envelope) -> Envelope:
        if envelope.failure is None:
            with logs.runner.bursts.handling(len(envelope.messages)):
                _judge_and_store(logs, envelope)
        elif len(envelope.messages) == 1:
            fail(logs, envelope.id, envelope.failure)
        else:
            _retry_one_by_one(logs, envelope)
        return envelope

    return Service(MANAGER, work)


def fail(logs: FeedLogs, message_id: str, cause: str) -> bool:
    """End a message without a result, and tell its sender and any requester who waits for it.

    Returns false if it has ended already.
    """
    unfinished = update(StoredMessage).filter_by(id=message_id).where(IS_UNFINISHED)
    failed = unfinished.values(state=MessageState.FAILED.value, finished_at=now(), error=cause)
    with logs.database.write() as session:
        if not changed(session, failed):
            return False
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
                is_unannounced=True,
            )
            session.add(delivery)
    logs.store.blobs.remove(folder_of(message_id, WORK))
    metrics.messages.labels("failed").inc()
    _log.error("failed", extra={"message_id": message_id, "cause": cause})
    logs.runner.wake(Follower.DELIVERY, message.feed)
    for recipient in news:
        logs.notify(recipient)
    return True


def _retry_one_by_one(logs: FeedLogs, bundle: Envelope) -> None:
    """Send a failed bundle's messages alone, so that one's fault does not fail the others."""
    ids = [message.id for message in bundle.messages]
    stored = select(StoredMessage.envelope).where(col(StoredMessage.id).in_(ids), IS_UNFINISHED)
    with logs.database.read() as session:
        envelopes = map(Envelope.from_json, session.exec(stored).all())
    logs.send([replace(envelope, is_sealed=True) for envelope in envelopes])


def _judge_and_store(logs: FeedLogs, envelope: Envelope) -> None:
    if not envelope.is_small and _has_ended(logs.database, envelope.id):  # spare the work
        logs.store.blobs.remove(folder_of(envelope.id, WORK))
        return
    judge = Judge(logs.store, envelope)
    results = judge.results()
    texts = {message_id: result.to_json() for message_id, result in results.items()}
    # If a power cut undoes this, the messages are still stored, and get the same results again.
    with logs.database.write(durable=False) as session:
        ended = _store(session, texts)
    for feed in set(ended.values()):
        logs.runner.wake(Follower.DELIVERY, feed)
    logs.store.blobs.remove(folder_of(envelope.id, WORK))
    if not ended:
        return
    logs.notifier.wake(envelope.sender.application)
    moment = now()
    done = [message for message in envelope.messages if message.id in ended]
    passed = sum(results[message.id].passed(judge.layout) for message in done)
    quarantined = sum(message.records for message in done) - passed
    metrics.messages.labels("done").inc(len(ended))
    metrics.records.labels("passed").inc(passed)
    metrics.records.labels("quarantined").inc(quarantined)
    for message in done:
        metrics.message_seconds.observe((moment - message.clock).total_seconds())
    _log.info("done", extra={"message_ids": list(ended), "quarantined": quarantined})


def _has_ended(database: Database, message_id: str) -> bool:
    with database.read() as session:
        found = session.connection().execute(_STATES.filter_by(id=message_id)).first()
    return found is None or found.state != MessageState.ACCEPTED


def _store(session: Session, results: Mapping[str, str]) -> dict[str, str]:
    """Store results where none is yet, and give the messages that end here with their feeds."""
    states = _LOCKED_STATES.rows(session, results.keys(), {})
    ending = {row.id: row.feed for row in states if row.state == MessageState.ACCEPTED}
    if ending:
        rows = [{"id": each, "result": results[each]} for each in ending]
        end = {"state": MessageState.DONE.value, "finished_at": now()}
        update_all(session, StoredMessage, rows, end)
    return ending
