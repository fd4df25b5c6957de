"""Records that no service could handle, kept with the reason until someone replays them."""

from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime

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
from fcd.front_door import Header
from fcd.readers.source import Source
from fcd.readers.xml.message import head_of


class DeadLetter(BaseModel):
    time: datetime | None
    topic: str
    place: str
    id: str
    """As its sender knows it; else the record's key."""
    reason: str
    to: str | None
    feed: str | None
    """Like `to`, it is what the record says, if it says so."""
    is_copied: bool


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
                elif replay and letter.is_copied and letter.topic.startswith(cluster.topic("")):
                    original = Record(
                        letter.topic, message.key(), message.value(), without_notes(headers)
                    )
                    sender.send_confirmed([original])
                consumer.commit(message=message, asynchronous=False)
    except KafkaException as error:
        raise cluster.unusable(error) from error
    return found


def _letter(message: Message, headers: dict[str, str]) -> DeadLetter:
    lost = "; it is too large to copy or replay" if NOT_COPIED in headers else ""
    head = head_of(Source("message.xml", message.value() or b""))
    return DeadLetter(
        time=_time_in(headers),
        topic=headers.get(ORIGIN, ""),
        place=headers.get(PLACE, ""),
        id=headers.get(KNOWN_AS) or (message.key() or b"").decode(errors="replace"),
        reason=headers.get(REASON, "") + lost,
        to=headers.get(Header.TO) or head.get("destination"),
        feed=headers.get(Header.FEED) or head.get("feed"),
        is_copied=NOT_COPIED not in headers,
    )


def _time_in(headers: dict[str, str]) -> datetime | None:
    try:
        return datetime.fromisoformat(headers.get(TIME, "")).astimezone(UTC)
    except ValueError:
        return None
