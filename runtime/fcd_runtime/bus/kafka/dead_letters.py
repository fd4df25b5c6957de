"""A record that no service could handle is kept with the reason until someone replays it.

The broker forgets an idle group's offset, so that only says where the open letters start at the
earliest. Which are handled is noted elsewhere.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import takewhile
from typing import Protocol

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from pydantic import BaseModel

from fcd.front_door import KafkaHeader
from fcd.readers.source import Source
from fcd.readers.xml.message import head_of
from fcd_runtime.bus.kafka.cluster import DEAD_LETTERS, Cluster
from fcd_runtime.bus.kafka.inspection import committed_offsets, waiting_records
from fcd_runtime.bus.kafka.records import (
    FIRST_PLACE,
    KNOWN_AS,
    NOT_COPIED,
    ORIGIN,
    PLACE,
    REASON,
    TIME,
    KafkaRecord,
    first_place_of,
    headers_of,
    without_notes,
)
from fcd_runtime.bus.kafka.sender import KafkaSender

_NOTED = "noted"
"""This mark stands beside an offset before which all letters are noted as handled."""


class Handled(Protocol):
    """This store keeps the keys of the letters that have been replayed or cleared."""

    def among(self, keys: Sequence[str]) -> set[str]: ...

    def add(self, keys: Sequence[str]) -> None: ...


class DeadLetter(BaseModel):
    time: datetime | None
    topic: str
    place: str
    id: str
    """The id is the one that the record's sender knows, or else the record's key."""
    reason: str
    to: str | None
    feed: str | None
    """Like `to`, the feed is the one that the record names, if it names one."""
    is_copied: bool


def dead_letters(
    cluster: Cluster,
    handled: Handled | None = None,
    *,
    replay: bool = False,
    clear: bool = False,
    wanted: Callable[[DeadLetter], bool] = lambda _letter: True,
) -> list[DeadLetter]:
    """List the open letters. Replaying or clearing deals with them, and needs `handled`."""
    topic, letters = cluster.topic(DEAD_LETTERS), dict[str, DeadLetter]()
    places: dict[int, list[tuple[int, str]]] = {}
    with _reading(cluster) as consumer:
        for message in waiting_records(consumer, topic):
            letters.setdefault(key := _key(message), _letter(message))
            places.setdefault(message.partition() or 0, []).append((message.offset() or 0, key))
        done = handled.among(list(letters)) if handled else set()
        found = {key: each for key, each in letters.items() if key not in done and wanted(each)}
        if handled:
            _note_passed(consumer, topic, handled)
            if replay:
                _replay(consumer, cluster, found, handled)
            if replay or clear:
                handled.add(list(found))
                done.update(found)
            for partition, own in places.items():
                if passed := list(takewhile(lambda each: each[1] in done, own)):
                    start = TopicPartition(topic, partition, passed[-1][0] + 1, _NOTED)
                    consumer.commit(offsets=[start], asynchronous=False)
    return list(found.values())


def note_passed(cluster: Cluster, handled: Handled) -> None:
    """Note the letters that an earlier release has handled, of which only the offset tells."""
    with _reading(cluster) as consumer:
        _note_passed(consumer, cluster.topic(DEAD_LETTERS), handled)


@contextmanager
def _reading(cluster: Cluster) -> Iterator[Consumer]:
    try:
        with closing(cluster.consumer(DEAD_LETTERS)) as consumer:
            yield consumer
    except KafkaException as error:
        raise cluster.unusable(error) from error


def _note_passed(consumer: Consumer, topic: str, handled: Handled) -> None:
    offsets = [each for each in committed_offsets(consumer, topic) if each.offset > 0]
    if all(each.metadata == _NOTED for each in offsets):
        return
    # That release wrote a letter anew if it was to stay.
    every, waiting = (
        set(map(_key, waiting_records(consumer, topic, from_start=way))) for way in (True, False)
    )
    handled.add(list(every - waiting))
    noted = [TopicPartition(topic, each.partition, each.offset, _NOTED) for each in offsets]
    consumer.commit(offsets=noted, asynchronous=False)


def _replay(
    consumer: Consumer, cluster: Cluster, letters: dict[str, DeadLetter], handled: Handled
) -> None:
    """Send the records again. One that a crash lets go twice is known by its first place."""
    sender, left = KafkaSender(cluster), dict(letters)
    for message in waiting_records(consumer, cluster.topic(DEAD_LETTERS)):
        letter = left.pop(key := _key(message), None)
        if letter and letter.is_copied and letter.topic.startswith(cluster.topic("")):
            headers = without_notes(headers_of(message))
            original = KafkaRecord(letter.topic, message.key(), message.value(), headers)
            sender.send_confirmed([original])
            handled.add([key])


def _key(message: Message) -> str:
    """Give a key that is the same for two letters of one record that was consumed twice."""
    headers = headers_of(message)
    written = headers.get(FIRST_PLACE) or headers.get(TIME) or first_place_of(message, headers)
    named = f"{headers.get(ORIGIN)} {headers.get(PLACE)} {written}"
    return hashlib.sha256(named.encode()).hexdigest()[:32]


def _letter(message: Message) -> DeadLetter:
    headers = headers_of(message)
    lost = "; it is too large to copy or replay" if NOT_COPIED in headers else ""
    head = head_of(Source("message.xml", message.value() or b""))
    return DeadLetter(
        time=_time_in(headers),
        topic=headers.get(ORIGIN, ""),
        place=headers.get(PLACE, ""),
        id=headers.get(KNOWN_AS) or (message.key() or b"").decode(errors="replace"),
        reason=headers.get(REASON, "") + lost,
        to=headers.get(KafkaHeader.TO) or head.get("destination"),
        feed=headers.get(KafkaHeader.FEED) or head.get("feed"),
        is_copied=NOT_COPIED not in headers,
    )


def _time_in(headers: dict[str, str]) -> datetime | None:
    try:
        return datetime.fromisoformat(headers.get(TIME, "")).astimezone(UTC)
    except ValueError:
        return None
