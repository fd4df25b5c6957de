"""Records that no service could handle, kept with the reason until someone replays them."""

from collections.abc import Callable
from contextlib import closing

from confluent_kafka import KafkaException, Message
from pydantic import BaseModel

from fcd.bus.kafka.backlog import waiting_records
from fcd.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd.bus.kafka.records import (
    KNOWN_AS,
    NOT_COPIED,
    ORIGIN,
    PLACE,
    REASON,
    TIME,
    Record,
    headers_of,
    without_notes,
)
from fcd.bus.kafka.sender import Sender


class DeadLetter(BaseModel):
    time: str
    topic: str
    place: str
    id: str
    """As its sender knows it; else the record's key."""
    reason: str


def dead_letters(
    cluster: Cluster,
    *,
    replay: bool = False,
    clear: bool = False,
    wanted: Callable[[DeadLetter], bool] = lambda _letter: True,
) -> list[DeadLetter]:
    """Those not yet dealt with. Replaying or clearing deals with them."""
    sender, topic, found = Sender(cluster), cluster.topic(DEAD_LETTERS), []
    try:
        with closing(cluster.consumer(DEAD_LETTERS)) as consumer:
            for message in waiting_records(consumer, topic):
                headers = headers_of(message)
                letter = _letter(message, headers)
                if wanted(letter):
                    found.append(letter)
                if not (replay or clear):
                    continue
                # An offset passes all before it, so one that is to stay goes to the end.
                if not wanted(letter):
                    sender.send_confirmed([Record(topic, message.key(), message.value(), headers)])
                elif replay and _can_be_replayed(cluster, letter, headers):
                    original = Record(
                        letter.topic, message.key(), message.value(), without_notes(headers)
                    )
                    sender.send_confirmed([original])
                consumer.commit(message=message, asynchronous=False)
    except KafkaException as error:
        raise cluster.unusable(error) from error
    return found


def _can_be_replayed(cluster: Cluster, letter: DeadLetter, headers: dict[str, str]) -> bool:
    return NOT_COPIED not in headers and letter.topic.startswith(cluster.topic(""))


def _letter(message: Message, headers: dict[str, str]) -> DeadLetter:
    lost = "; it is too large to copy or replay" if NOT_COPIED in headers else ""
    return DeadLetter(
        time=headers.get(TIME, ""),
        topic=headers.get(ORIGIN, ""),
        place=headers.get(PLACE, ""),
        id=headers.get(KNOWN_AS) or (message.key() or b"").decode(errors="replace"),
        reason=headers.get(REASON, "") + lost,
    )
