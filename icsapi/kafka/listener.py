"""Reads the outbound topic, and hands each reply to whoever waits for it."""

import json
import threading
import time
import uuid
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from fcd.front_door import REPLY, Header, as_text
from icsapi.transport import Json

_SECONDS_BETWEEN_LOOKS = 1


@dataclass
class Waiting:
    """A call that has gone out. Its reply is written to `file`, or is a `problem`."""

    file: IO[bytes]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    done: threading.Event = field(default_factory=threading.Event)
    problem: Json | None = None
    pieces: int = 0

    def __post_init__(self) -> None:
        self._start = self.file.tell()

    def take(self, headers: Mapping[str, str], piece: bytes) -> None:
        """A call that FCD handles twice is answered twice, from the first piece on."""
        number, count = map(int, headers[Header.PIECE].split("/"))
        if Header.ERROR in headers:
            self.fail(**json.loads(piece))
        elif number in (1, self.pieces + 1) and not self.done.is_set():
            if number == 1 and self.pieces:
                self.file.seek(self._start)
                self.file.truncate()
            self.file.write(piece)
            self.pieces = number
            if number == count:
                self.done.set()

    def fail(self, code: str, detail: str) -> None:
        if not self.done.is_set():
            self.problem = {"code": code, "detail": detail}
            self.done.set()


class Listener(threading.Thread):
    def __init__(
        self, producer: Producer, consumer: Consumer, admin: AdminClient, troubles: list[KafkaError]
    ) -> None:
        super().__init__(name="icsapi-kafka", daemon=True)
        self.producer, self._consumer, self._troubles = producer, consumer, troubles
        self.waiting: weakref.WeakValueDictionary[str, Waiting] = weakref.WeakValueDictionary()
        self.news, self.announcements = threading.Condition(), 0
        self._stopping = threading.Event()
        self._admin, self._topic = admin, consumer.assignment()[0].topic
        self._topic_id: str | None = None
        self._description: Future[Any] | None = None
        self._look_at = 0.0

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                self.producer.poll(0)
                if (message := self._consumer.poll(0.05)) is not None and not message.error():
                    self._take(as_text(message.headers()), message.value() or b"")
                self._troubles.clear()
                self._follow_topic()
        finally:
            self._consumer.close()
            self.producer.purge()
            self.producer.flush(0)
            for waiting in list(self.waiting.values()):
                waiting.fail("unavailable", "the client was closed before the answer came")

    def stop(self) -> None:
        self._stopping.set()
        if threading.current_thread() is not self:
            self.join()

    def _follow_topic(self) -> None:
        """Read the partitions that are added, and all of a topic that is made anew."""
        if self._description is None:
            if time.monotonic() > self._look_at:
                answers = self._admin.describe_topics(
                    TopicCollection([self._topic]), request_timeout=_SECONDS_BETWEEN_LOOKS
                )
                self._description = answers[self._topic]
                self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        elif self._description.done():
            answer, self._description = self._description, None
            with suppress(KafkaException):  # the next look asks again
                described = answer.result()
                if self._topic_id not in (None, str(described.topic_id)):
                    self._consumer.incremental_unassign(self._consumer.assignment())
                self._topic_id = str(described.topic_id)
                new = range(len(self._consumer.assignment()), len(described.partitions))
                if places := [TopicPartition(self._topic, n, OFFSET_BEGINNING) for n in new]:
                    self._consumer.incremental_assign(places)

    def _take(self, headers: Mapping[str, str], value: bytes) -> None:
        if headers.get(Header.TYPE) != REPLY or Header.CALL_ID not in headers:
            with self.news:
                self.announcements += 1
                self.news.notify_all()
        elif waiting := self.waiting.get(headers.get(Header.CALL_ID, "")):
            try:
                waiting.take(headers, value)
            except (OSError, ValueError) as error:
                waiting.fail("unavailable", f"the reply cannot be written: {error}")
