"""Records that no service could handle, kept with the reason until someone replays them."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import KafkaException, Message
from pydantic import BaseModel

from fcd.bus.kafka.backlog import waiting_records
from fcd.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd.bus.kafka.records import ORIGIN, REASON, Record
from fcd.bus.kafka.sender import Sender


class DeadLetter(BaseModel):
    time: datetime
    topic: str
    key: str
    reason: str


def dead_letters(
    cluster: Cluster, *, replay: bool = False, clear: bool = False
) -> list[DeadLetter]:
    """Those not yet dealt with. Replaying or clearing deals with them."""
    try:
        return list(_each(cluster, replay=replay, clear=clear or replay))
    except KafkaException as error:
        raise cluster.unusable(error) from error


def _each(cluster: Cluster, *, replay: bool, clear: bool) -> Iterator[DeadLetter]:
    sender = Sender(cluster)
    with closing(cluster.consumer(DEAD_LETTERS)) as consumer:
        for message in waiting_records(consumer, cluster.topic(DEAD_LETTERS)):
            letter = _letter(message)
            if replay and letter.topic.startswith(cluster.topic("")):
                sender.send_confirmed([Record(letter.topic, message.key(), message.value(), {})])
            if clear:
                consumer.commit(message=message, asynchronous=False)
            yield letter


def _letter(message: Message) -> DeadLetter:
    def text(content: str | bytes | None) -> str:
        return content.decode(errors="replace") if isinstance(content, bytes) else content or ""

    headers = dict(message.headers() or ())
    return DeadLetter(
        time=datetime.fromtimestamp(message.timestamp()[1] / 1000, UTC),
        topic=text(headers.get(ORIGIN)),
        key=text(message.key()),
        reason=text(headers.get(REASON)),
    )
