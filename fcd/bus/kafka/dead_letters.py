"""Records that no service could handle, kept with the reason until someone replays them."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from confluent_kafka import KafkaException, Message
from pydantic import BaseModel

from fcd.bus.kafka.backlog import waiting_records
from fcd.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd.bus.kafka.records import LEFT_AT, ORIGIN, REASON, Record, headers_of, without_notes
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
            headers = headers_of(message)
            letter = _letter(message, headers)
            if replay and LEFT_AT not in headers and letter.topic.startswith(cluster.topic("")):
                again = Record(letter.topic, message.key(), message.value(), without_notes(headers))
                sender.send_confirmed([again])
            if clear:
                consumer.commit(message=message, asynchronous=False)
            yield letter


def _letter(message: Message, headers: dict[str, str]) -> DeadLetter:
    reason = headers.get(REASON, "")
    if LEFT_AT in headers:
        reason += f"; it is too large to copy or replay, and lies at {headers[LEFT_AT]}"
    return DeadLetter(
        time=datetime.fromtimestamp(message.timestamp()[1] / 1000, UTC),
        topic=headers.get(ORIGIN, ""),
        key=(message.key() or b"").decode(errors="replace"),
        reason=reason,
    )
