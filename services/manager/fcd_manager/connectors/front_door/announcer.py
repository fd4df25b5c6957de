"""Each delivery is written to its recipient's outbound topic, at least once.

A cursor moves only when the broker has confirmed the records. So no crash between the database and
Kafka can lose one, and a feed's results are written in their order, without Kafka transactions.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

import sqlalchemy as sa
from confluent_kafka import KafkaException, TopicCollection
from sqlmodel import select, update

from fcd.errors import FcdError
from fcd_manager.connectors.front_door import announcements
from fcd_manager.connectors.front_door.applications import KafkaApplications
from fcd_manager.connectors.front_door.tables import FeedPartition
from fcd_manager.delivery.party_results import FinishedMessage
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import Delivery, DeliveryState
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.bus.kafka.sender import KafkaSender, Placement, TopicsRefusedError, by_hash
from fcd_runtime.bus.kafka.worker import together_or_singly
from fcd_runtime.bus.service import safe_cause
from fcd_runtime.outages import OUTAGES
from fcd_runtime.runner import FollowerJob
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database, changed, insert_if_absent

Due = TypeVar("Due", FinishedMessage, Delivery)

_THREADS, _PARTITIONS_REMEMBERED, _SECONDS_TO_ASK = 4, 10_000, 5
_NOTICES = select(Delivery).filter_by(is_unannounced=True)

_log = logging.getLogger("fcd.kafka")


class Announcer:
    """The announcer gives the runner the jobs that write results and notices to outbound topics."""

    def __init__(self, logs: FeedLogs, cluster: Cluster, applications: KafkaApplications) -> None:
        self._logs, self._cluster, self._applications = logs, cluster, applications
        self._sources = logs.database, logs.store, cluster
        self._own = threading.local()
        self._placement = kept_in(logs.database, cluster)

    def jobs(self) -> list[FollowerJob]:
        outages = (*OUTAGES, KafkaException, FcdError)
        results = log.behind_delivery(Follower.ANNOUNCEMENTS)
        notices = sa.select(sa.literal(log.ALL_FEEDS)).where(_NOTICES.exists())
        return [
            FollowerJob(
                Follower.ANNOUNCEMENTS, results, self._announce_results, _THREADS, outages=outages
            ),
            FollowerJob(Follower.NOTICES, notices, self._announce_notices, outages=outages),
        ]

    def _announce_results(self, feed: str) -> None:
        database = self._logs.database
        while True:
            with database.read() as session:
                behind = log.delivered_ahead_of(session, feed, Follower.ANNOUNCEMENTS)
                span = log.next_ended(session, behind)
                entries = list(
                    map(FinishedMessage._make, log.read(session, span, FinishedMessage._fields))
                )
            if not entries or not self._can_write_to([entries[0].receiver, entries[0].sender]):
                return
            with self._logs.runner.bursts.handling(len(entries)):
                self._announce([each for each in entries if each.result], self._of_results)
            with database.write(durable=False) as session:
                log.advance(session, Follower.ANNOUNCEMENTS, span)
            if span == behind:
                return

    def _announce_notices(self, _feed: str) -> None:
        """Announce requests and bad news, which are no entries of a log and have no order."""
        database = self._logs.database
        with database.read() as session:
            due = session.exec(_NOTICES.order_by(Delivery.id)).all()
        if notices := [each for each in due if self._can_write_to([each.recipient])]:
            self._announce(notices, self._of_notices)
            with database.write(durable=False) as session:
                theirs = among(session, Delivery.id, [each.id for each in notices])
                changed(session, update(Delivery).where(theirs).values(is_unannounced=False))

    def _can_write_to(self, names: Sequence[str]) -> bool:
        if names[0] not in self._applications.callers:
            self._applications.look()  # it may have been added a moment ago
        return not any(map(self._applications.is_set_aside, names))

    def _announce(
        self, items: Sequence[Due], records_of: Callable[[Sequence[Due]], Iterable[KafkaRecord]]
    ) -> None:
        """Send their records. One that cannot be written does not hold up the others."""

        def send(some: Sequence[Due]) -> None:
            with ATTEMPTS.at_batch("announcement", [item.id for item in some]):
                self._send(records_of(some))

        together_or_singly(items, send, self._give_up)

    def _of_results(self, messages: Sequence[FinishedMessage]) -> Iterable[KafkaRecord]:
        with_sides = ((message, self._sides(message)) for message in messages)
        return announcements.of_results(*self._sources, with_sides)

    def _of_notices(self, notices: Sequence[Delivery]) -> Iterable[KafkaRecord]:
        for notice in notices:
            recipient = self._applications.callers.get(notice.recipient)
            if recipient and notice.state == DeliveryState.WAITING:
                yield announcements.of_item(*self._sources, recipient, notice.id)

    def _sides(self, message: FinishedMessage) -> list[ResultSide]:
        """Tell who gets the result here. A sender does only if it sent the message by Kafka."""
        callers = self._applications.callers
        sides = [ResultSide.RECEIVER] if message.receiver in callers else []
        sender_listens = message.came_by_kafka and message.sender in callers
        if sender_listens and message.sender != message.receiver:
            sides.append(ResultSide.SENDER)
        return sides

    def _give_up(self, item: FinishedMessage | Delivery, error: BaseException) -> None:
        _log.error("cannot be announced", extra={"message_id": item.id}, exc_info=error)
        recipient = item.recipient if isinstance(item, Delivery) else item.receiver
        cause, callers = safe_cause(error), self._applications.callers
        topics = map(self._cluster.outbound, {recipient, item.sender} & callers.keys())
        self._send(announcements.undeliverable(t, item.id, cause, item.feed) for t in topics)

    def _send(self, records: Iterable[KafkaRecord]) -> None:
        if not hasattr(self._own, "sender"):
            self._own.sender = KafkaSender(self._cluster, self._placement)
        try:
            self._own.sender.send_confirmed(records)
        except TopicsRefusedError as error:
            for topic in error.topics:
                self._applications.cannot_write(topic)
            raise


def kept_in(database: Database, cluster: Cluster) -> Placement:
    """Let a feed keep its partition of an outbound topic, and so its order, when that grows."""

    def count_now(topic: str) -> int:
        asked = TopicCollection([topic])
        answers = cluster.admin().describe_topics(asked, request_timeout=_SECONDS_TO_ASK)
        return len(answers[topic].result().partitions)

    @lru_cache(_PARTITIONS_REMEMBERED)
    def partition_of(topic: str, feed: str, count: int) -> int:
        where = {"topic": topic, "feed": feed}
        first = by_hash(topic, feed, count)
        with database.write() as session:
            insert_if_absent(session, FeedPartition(**where, partition_number=first))
            kept = session.get_one(FeedPartition, where).partition_number
        # The caller's count may be some seconds old.
        if kept < count or kept < count_now(topic):
            return kept
        with database.write() as session:  # the topic was made anew, and smaller
            session.get_one(FeedPartition, where).partition_number = first
        return first

    return partition_of
