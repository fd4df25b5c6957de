"""Writes each delivery to its recipient's outbound topic, at least once.

A delivery is stored as due, in the transaction that makes it, and stays due until the broker has
confirmed its record. So no crash between the database and Kafka can lose one.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any, NamedTuple

from confluent_kafka import KafkaException
from polars.exceptions import PanicException
from sqlalchemy import bindparam, select
from sqlmodel import Session, col, update

from fcd.bus.kafka.cluster import Cluster
from fcd.bus.kafka.records import Record
from fcd.bus.kafka.sender import Sender, TopicsRefusedError
from fcd.bus.service import OUTAGES, log_outage, safe_cause
from fcd.errors import FcdError
from fcd.storage.bulk import among
from fcd.storage.columns import now
from fcd_manager.context import Context
from fcd_manager.front_door import announcements
from fcd_manager.front_door.keeper import Keeper
from fcd_manager.results.copies import Finished
from fcd_manager.results.stored_results import Side
from fcd_manager.tables import Delivery, DeliveryKind, DeliveryState, StoredMessage

_DELIVERIES_AT_ONCE, _RECORDS_AT_ONCE = 1000, 10_000
_SECONDS_BETWEEN_LOOKS = 0.25
_CLAIM = timedelta(seconds=12)
"""After this long, what one manager has taken on is any manager's again."""


class Due(NamedTuple):
    id: str
    kind: str
    state: str
    recipient: str
    sender: str


_DUE = (
    select(*(getattr(Delivery, name) for name in Due._fields))
    .where(col(Delivery.announce_at) <= bindparam("now"))
    .order_by(col(Delivery.announce_at))
    .limit(_DELIVERIES_AT_ONCE)
    .with_for_update(skip_locked=True)
)
_SIZES = select(col(StoredMessage.id), col(StoredMessage.records))
_RESULTS = select(*(getattr(StoredMessage, name) for name in Finished._fields))

_log = logging.getLogger("fcd.kafka")


class Announcer(threading.Thread):
    def __init__(
        self, context: Context, cluster: Cluster, keeper: Keeper, stopping: threading.Event
    ) -> None:
        super().__init__(name="fcd-announcer", daemon=True)
        self._context, self._cluster, self._keeper = context, cluster, keeper
        self._stopping, self._sender = stopping, Sender(cluster)

    def run(self) -> None:
        has_rung = self._context.bell.has_rung
        while not self._stopping.is_set():
            has_rung.clear()
            try:
                if not self._round():
                    has_rung.wait(_SECONDS_BETWEEN_LOOKS)
            except (*OUTAGES, KafkaException, FcdError) as error:
                log_outage(_log, error)
                self._stopping.wait(2)

    def _round(self) -> bool:
        database = self._context.database
        with database.write(durable=False) as session:
            deliveries = _claim(session)
        if not deliveries:
            return False
        if any(each.recipient not in self._keeper.callers for each in deliveries):
            self._keeper.look()  # it may have been added a moment ago
        # Those that are left out here are due again when their claim runs out.
        deliveries = [each for each in deliveries if not self._is_set_aside(each)]
        again = None
        try:
            with self._context.bursts.handling(len(deliveries)):
                self._announce(deliveries)
        except TopicsRefusedError as error:
            log_outage(_log, error)
            for topic in error.topics:
                self._keeper.cannot_write(topic)
            again = now()
        with database.write(durable=False) as session:
            _put_off(session, deliveries, again)
        return True

    def _is_set_aside(self, delivery: Due) -> bool:
        return any(map(self._keeper.is_set_aside, (delivery.recipient, delivery.sender)))

    def _announce(self, deliveries: Sequence[Due]) -> None:
        """One that cannot be written must not hold up the others."""
        try:
            self._sender.send_confirmed(self._records(deliveries))
        except (*OUTAGES, KafkaException):
            raise
        except (Exception, PanicException) as error:
            if len(deliveries) == 1:
                self._give_up(deliveries[0], error)
                return
            for delivery in deliveries:
                self._announce([delivery])

    def _records(self, deliveries: Sequence[Due]) -> Iterator[Record]:
        context, callers = self._context, self._keeper.callers
        for delivery in deliveries:
            is_news = (
                delivery.kind != DeliveryKind.RESULT and delivery.state == DeliveryState.WAITING
            )
            if is_news and (recipient := callers.get(delivery.recipient)):
                yield announcements.of_item(context, self._cluster, recipient, delivery.id)
        ids = [each.id for each in deliveries if each.kind == DeliveryKind.RESULT]
        with context.database.read() as session:
            rows = _of_messages(session, _RESULTS, ids)
        messages = sorted(map(Finished._make, rows), key=lambda message: message.id)
        copies = ((message, self._sides(message)) for message in messages)
        yield from announcements.of_results(context, self._cluster, copies)

    def _sides(self, message: Finished) -> list[Side]:
        """A sender gets its own copy here only if it sent the message by Kafka."""
        callers = self._keeper.callers
        sides = [Side.RECEIVER] if message.receiver in callers else []
        sender_listens = message.came_by_kafka and message.sender in callers
        if sender_listens and message.sender != message.receiver:
            sides.append(Side.SENDER)
        return sides

    def _give_up(self, delivery: Due, error: BaseException) -> None:
        _log.error("cannot be announced", extra={"message_id": delivery.id}, exc_info=error)
        cause = safe_cause(error)
        told = {delivery.recipient, delivery.sender} & self._keeper.callers.keys()
        topics = map(self._cluster.outbound, told)
        self._sender.send_confirmed(
            announcements.undeliverable(topic, delivery.id, cause) for topic in topics
        )


def _claim(session: Session) -> list[Due]:
    connection = session.connection()
    due = list(map(Due._make, connection.execute(_DUE, {"now": now()})))
    if not due:
        return []
    sizes = dict(_of_messages(session, _SIZES, [each.id for each in due]))
    before = accumulate((sizes.get(each.id, 0) for each in due), initial=0)
    claimed = [
        each for each, records in zip(due, before, strict=False) if records < _RECORDS_AT_ONCE
    ]
    _put_off(session, claimed, now() + _CLAIM)
    return claimed


def _put_off(session: Session, deliveries: Sequence[Due], until: datetime | None) -> None:
    theirs = among(session, Delivery.id, [delivery.id for delivery in deliveries])
    session.connection().execute(update(Delivery).where(theirs).values(announce_at=until))


def _of_messages(session: Session, query: Any, ids: Sequence[str]) -> Sequence[Any]:
    return session.connection().execute(query.where(among(session, StoredMessage.id, ids))).all()
