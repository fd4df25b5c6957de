"""A connection writes calls to an application's inbound topic, and reads the outbound one."""

import atexit
import json
import logging
import re
import threading
import time
import uuid
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import IO, Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient

from fcd.front_door import (
    DEFAULT_PREFIX,
    PASSING_ERRORS,
    REPLY,
    KafkaHeader,
    as_text,
    group_prefix,
    inbound_topic,
    outbound_topic,
)
from fcd.names import checked_name
from icsapi.errors import Error, Refused, as_client_errors

_SECONDS_BETWEEN_LOOKS = 1
_CLOSED = "the client was closed before the answer came"
_URL = re.compile(r"kafka://(?P<brokers>[^/@?#\s]+)(?:/(?P<prefix>[A-Za-z0-9._-]*))?")
_TUNING = {"reconnect.backoff.max.ms": 2000}
_PRODUCER = {"enable.idempotence": True, "linger.ms": 0, "compression.type": "lz4"}
_CONSUMER = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
_REFUSALS = {
    KafkaError._AUTHENTICATION: "unauthenticated",
    KafkaError.SASL_AUTHENTICATION_FAILED: "unauthenticated",
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "forbidden",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "forbidden",
}

_log = logging.getLogger("icsapi.kafka")
_log.addHandler(logging.NullHandler())


@dataclass
class PendingCall:
    """A pending call has gone out. Its reply is written to `file`, or is an `error`."""

    file: IO[bytes]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    done: threading.Event = field(default_factory=threading.Event)
    error: Error | None = None
    pieces: int = 0

    def __post_init__(self) -> None:
        self._start = self.file.tell()

    def take(self, headers: Mapping[str, str], piece: bytes) -> None:
        """Take a piece of the reply. If FCD handles a call twice, the pieces start again."""
        number, count = map(int, headers[KafkaHeader.PIECE].split("/"))
        if KafkaHeader.ERROR in headers:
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
            self.error = (Error if code in PASSING_ERRORS else Refused)(detail, code)
            self.done.set()


class Listener(threading.Thread):
    """A listener thread hands each reply to whoever waits for it, and counts the announcements.

    It closes Kafka's clients itself. The garbage collector may run in one of a client's own
    threads, and librdkafka aborts the process if the client is destroyed there.
    """

    def __init__(
        self, producer: Producer, consumer: Consumer, admin: AdminClient, troubles: list[KafkaError]
    ) -> None:
        super().__init__(name="icsapi-kafka", daemon=True)
        self._producer, self._consumer, self._troubles = producer, consumer, troubles
        self.pending: weakref.WeakValueDictionary[str, PendingCall] = weakref.WeakValueDictionary()
        self.news, self.announcements = threading.Condition(), 0
        self.stopping, self._producing = threading.Event(), threading.Lock()
        self._admin, self._topic = admin, consumer.assignment()[0].topic
        self._topic_id: str | None = None
        self._description: Future[Any] | None = None
        self._look_at = 0.0

    def run(self) -> None:
        with ExitStack() as at_end:
            at_end.callback(self._fail_pending)
            at_end.enter_context(self._admin)
            at_end.callback(self._close_producer)
            at_end.callback(self._consumer.close)
            while not self.stopping.is_set():
                self._producer.poll(0)
                if (message := self._consumer.poll(0.05)) is not None and not message.error():
                    self._take(as_text(message.headers()), message.value() or b"")
                self._troubles.clear()
                self._follow_topic()

    def produce(self, topic: str, value: bytes, **details: Any) -> None:
        with self._producing:
            if self.stopping.is_set():
                raise Error(_CLOSED)
            self._producer.produce(topic, value, **details)

    def stop(self) -> None:
        self.stopping.set()
        if threading.current_thread() is not self:
            self.join()

    def _close_producer(self) -> None:
        with self._producing:
            self.stopping.set()
        with closing(self._producer):
            self._producer.purge()
            self._producer.flush(0)

    def _fail_pending(self) -> None:
        for pending in list(self.pending.values()):
            pending.fail("unavailable", _CLOSED)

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
        if headers.get(KafkaHeader.TYPE) != REPLY or KafkaHeader.CALL_ID not in headers:
            with self.news:
                self.announcements += 1
                self.news.notify_all()
        elif pending := self.pending.get(headers.get(KafkaHeader.CALL_ID, "")):
            try:
                pending.take(headers, value)
            except (OSError, ValueError) as error:
                pending.fail("unavailable", f"the reply cannot be written: {error}")


@atexit.register
def _stop_listeners() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, Listener):
            thread.stop()


class Connection:
    """A connection to the application's two topics is opened at the first call."""

    def __init__(
        self, url: str, app: str | None, options: Mapping[str, Any], seconds: float
    ) -> None:
        if (parts := _URL.fullmatch(url)) is None:
            forms = "kafka://host:9092 or kafka://host:9092/prefix"
            raise Refused(f"'{url}' is not like {forms}", "unusable")
        if not app:
            raise Refused("a client over Kafka needs app=, its application's name", "unusable")
        with as_client_errors():
            checked_name(app, "an application")
        self._url, self._seconds, prefix = url, seconds, parts["prefix"] or DEFAULT_PREFIX
        self._inbound, self._outbound = inbound_topic(prefix, app), outbound_topic(prefix, app)
        self._settings = {
            **_TUNING,
            **options,
            "bootstrap.servers": parts["brokers"],
            "logger": _log,
        }
        self._group = f"{group_prefix(prefix, app)}icsapi"
        self._lock = threading.Lock()
        self._listener: Listener | None = None
        self._is_closed = False

    @property
    def announcements(self) -> int:
        """Count the announcements that have come so far."""
        return self._connected().announcements

    def send(self, headers: Mapping[str, str], value: bytes, into: IO[bytes]) -> PendingCall:
        listener, pending = self._connected(), PendingCall(into)
        listener.pending[pending.id] = pending

        def report(failure: KafkaError | None, _message: Message | None = None) -> None:
            if failure:
                pending.fail(_REFUSALS.get(failure.code(), "unavailable"), self._cause(failure))

        labelled: Any = [*headers.items(), (KafkaHeader.CALL_ID, pending.id)]
        try:
            listener.produce(self._inbound, value, on_delivery=report, headers=labelled)
        except BufferError:
            pending.fail("busy", "too many calls wait for Kafka")
        except KafkaException as error:
            report(error.args[0])
        return pending

    def wait_for(self, pending: PendingCall, seconds: float) -> None:
        """Wait until the reply is whole, or raise the call's error."""
        if not pending.done.wait(seconds):
            cause = f"FCD at {self._url} has not answered in {seconds:.0f} seconds"
            pending.fail("unavailable", f"{cause}; the call may yet take effect")
        if pending.error:
            raise pending.error

    def wait_for_news(self, seen: int, seconds: float) -> bool:
        listener = self._connected()
        with listener.news:
            return listener.news.wait_for(lambda: listener.announcements != seen, seconds)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._listener:
                self._listener.stop()

    def _connected(self) -> Listener:
        with self._lock:
            if self._is_closed:
                raise Refused("the client is closed", "unusable")
            if self._listener is None or not self._listener.is_alive():
                self._listener = self._connect()
                # It must not wait: the listener may be waiting for the thread that collects.
                weakref.finalize(self, self._listener.stopping.set)
            return self._listener

    def _connect(self) -> Listener:
        troubles: list[KafkaError] = []
        # A call that is still queued when its caller has given up is dropped.
        timeout = {"message.timeout.ms": max(round(self._seconds * 1000), 1000)}
        consuming = {**_CONSUMER, "group.id": self._group, "error_cb": troubles.append}
        try:
            producer = Producer({**_PRODUCER, **timeout, **self._settings})
            consumer = Consumer({**self._settings, **consuming})
            admin = AdminClient(self._settings)
        except KafkaException as error:
            raise Refused(self._cause(error.args[0]), "unusable") from error
        try:
            consumer.assign(self._ends(consumer, troubles))
        except BaseException:
            consumer.close()
            raise
        listener = Listener(producer, consumer, admin, troubles)
        listener.start()
        return listener

    def _ends(self, consumer: Consumer, troubles: list[KafkaError]) -> list[TopicPartition]:
        """Find where the outbound topic ends now. A new application's appears within a moment."""
        end, topic = time.monotonic() + self._seconds, self._outbound
        while True:
            try:
                described = consumer.list_topics(topic, timeout=1).topics[topic]
                if described.error:
                    raise KafkaException(described.error)
                latest = [TopicPartition(topic, number) for number in described.partitions]
                for place in latest:
                    place.offset = consumer.get_watermark_offsets(place, timeout=2)[1]
                return latest
            except KafkaException as error:
                consumer.poll(0.1)  # which also tells of a failed sign-in
                failure = error.args[0]
            for trouble in (failure, *troubles):
                if trouble.code() in _REFUSALS:
                    raise Refused(self._cause(trouble), _REFUSALS[trouble.code()])
            if time.monotonic() > end:
                if failure.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise Error(self._cause(troubles[-1] if troubles else failure))
                doubt = "is the application registered, and a manager running?"
                raise Error(f"there is no topic {topic}: {doubt}")

    def _cause(self, failure: KafkaError) -> str:
        return f"Kafka at {self._url} cannot be used: {failure.str()}"
