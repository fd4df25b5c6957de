"""A client is an application's connection to FCD."""

import io
import json
import math
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, Unpack

import polars as pl

from fcd.errors import RuleError
from fcd.files import is_hdfs
from fcd.readers.source import Source
from fcd.rule_files import portable_document
from icsapi.builder import MessageBuilder
from icsapi.entities import LikeEntities, as_texts
from icsapi.errors import Error, Refused, as_client_errors
from icsapi.http import HttpTransport
from icsapi.items import Export, Request, Result
from icsapi.records import PublishOptions, Records, Sql, Stored, as_file, refuse_unknown
from icsapi.transport import Json, Outgoing, Transport

Rules = str | os.PathLike[str] | Mapping[str, Any] | None
"""Rules are a rule file's path, a dict of the same form, or a registered rule set's name."""

_LONGEST_POLL_SECONDS = 25.0
_RULE_FILE_SUFFIXES = (".yaml", ".yml", ".json")


class Client:
    """A client sends and receives for one application. Threads may share it.

    A call that fails for a passing reason is retried under the same id for `retry_seconds`, so
    nothing is lost or arrives twice. Over HTTP it needs the application's `token`. Over Kafka it
    needs its name as `app`, and `kafka_options` are librdkafka's settings, such as those of SASL
    and TLS.
    """

    def __init__(
        self,
        url: str | Transport,
        token: str | None = None,
        *,
        app: str | None = None,
        kafka_options: Mapping[str, Any] | None = None,
        retry_seconds: float | None = None,
    ) -> None:
        if isinstance(url, str):
            url = _transport_to(url, token, app, kafka_options or {}, retry_seconds)
        self._transport = url

    def publish(
        self,
        records: Records,
        to: str | None = None,
        rules: Rules = None,
        id: str | None = None,
        **options: Unpack[PublishOptions],
    ) -> str:
        """Send records, and return FCD's id of the message once it is stored.

        The same `id` with the same content is accepted once. `options` are `feed`, `request_id`,
        `snapshot`, `provenance` (of a result that is passed on), and how to read a file: `format`,
        `encoding`, `delimiter`, `quote`, `escape`, `short_rows`, `header_row`, `columns`, `sheet`,
        `record`.
        """
        return str(self.publish_for_receipt(records, to, rules, id, **options)["id"])

    def publish_for_receipt(
        self,
        records: Records,
        to: str | None = None,
        rules: Rules = None,
        id: str | None = None,
        **options: Unpack[PublishOptions],
    ) -> Json:
        """Do as `publish`, but return the receipt: `id`, `client_id`, `records`, `warnings`."""
        refuse_unknown(options)
        given: Json = dict(options)
        provenance = given.pop("provenance", None)
        if isinstance(records, str) and is_hdfs(records):
            records = Stored(records)
        if isinstance(records, Stored):
            given["reference"] = records.path
        # A database's text is decoded here, and travels as UTF-8.
        encoding = given.pop("encoding", None) if isinstance(records, Sql) else None
        with as_client_errors(), as_file(records, encoding) as (name, content, kind):
            if id is None and isinstance(records, str | os.PathLike):
                id = _id_in_file(Source.at(Path(records)))
            own_id = id or str(uuid.uuid4())
            document, rule_set = _split(rules)
            parameters = {"to": to, "id": own_id, "rule_set": rule_set, "format": kind, **given}
            with _under(own_id):
                outgoing = Outgoing(name, content, parameters, document, provenance)
                return self._transport.publish(outgoing)

    def request(
        self,
        provider: str,
        terms: Sequence[str] | None = None,
        where: str | None = None,
        rules: Rules = None,
        min_completeness: float | None = None,
        min_accuracy: float | None = None,
        *,
        id: str | None = None,
        feed: str | None = None,
        expires_in: float | None = None,
    ) -> str:
        """Ask for records in your own terms. The `Result` with this `request_id` is the answer."""
        own_id = id or str(uuid.uuid4())
        with as_client_errors(), _under(own_id):
            document, rule_set = _split(rules)
            request = {
                "provider": provider,
                "id": own_id,
                "feed": feed,
                "terms": [terms] if isinstance(terms, str) else list(terms or ()),
                "where": where,
                "rules": document,
                "rule_set": rule_set,
                "min_completeness": min_completeness,
                "min_accuracy": min_accuracy,
                "expires_in": expires_in,
            }
            return str(self._transport.request(request)["id"])

    def decline(self, request_id: str, reason: str) -> None:
        """Decline a request of which only the id is at hand."""
        self._transport.decline(request_id, reason)

    def send(self, message: MessageBuilder) -> str:
        """Send a built message, with records or a request, and return FCD's id of it."""
        with as_client_errors(), _under(message.id):
            outgoing = Outgoing("message.xml", io.BytesIO(message.to_xml()))
            return str(self._transport.publish(outgoing)["id"])

    def result(
        self, message_id: str, timeout: float | None = 30, *, fetch: bool = True
    ) -> Result | None:
        """Give your copy of a message's result, or None on timeout. Raise Refused if it failed."""
        found = _poll(lambda wait: self._transport.result(message_id, wait), timeout)
        if found is None:
            return None
        if found["error"] is not None:
            raise Refused(f"the message failed: {found['error']}", found["error_code"])
        result = Result(self._transport, found)
        return _fetched(result) if fetch else result

    def receive(
        self, timeout: float | None = 30, *, lease: float | None = None, fetch: bool = True
    ) -> Request | Result | None:
        """Give the oldest item in your inbox, or None on timeout. Without `ack`, it comes again.

        A feed's next result comes only when this one is acknowledged or rejected. With
        `fetch=False`, a large result's records are fetched only when they are first used.
        """
        return next(iter(self.receive_many(1, timeout, lease=lease, fetch=fetch)), None)

    def receive_many(
        self,
        limit: int = 100,
        timeout: float | None = 30,
        *,
        lease: float | None = None,
        fetch: bool = True,
    ) -> list[Request | Result]:
        """Do as `receive`, and add the results of the same feed that wait behind the first."""
        leased = _poll(lambda wait: self._transport.next_items(wait, lease, limit), timeout)
        items: list[Request | Result] = []
        for item in leased["items"] if leased else ():
            if item["request"] is not None:
                items.append(Request(self, self._transport, item))
            else:
                result = Result(self._transport, item["result"], item)
                items.append(_fetched(result) if fetch else result)
        return items

    def ack(self, items: Iterable[Request | Result]) -> None:
        """Acknowledge several items in one call."""
        if ids := [item._item_id for item in items if item._item_id]:
            self._transport.acknowledge(ids)

    def export(self, feed: str) -> Export:
        """Fetch your whole table of a feed, for a first load or after a mishap."""
        with as_client_errors(), tempfile.TemporaryFile() as file:
            self._transport.records(feed, file)
            file.seek(0)
            facts = json.loads(pl.read_parquet_metadata(file)["fcd"])
            file.seek(0)
            return Export(facts["feed"], facts["sequence"], facts["key"], pl.read_parquet(file))

    def entities_like(
        self, entity_set: str, record: Mapping[str, Any], limit: int = 10, *, reveal: bool = False
    ) -> LikeEntities:
        """Ask which entities are like a record in your terms, before you create it.

        Nothing is stored. With `reveal`, a steward's sensitive terms are compared and shown too.
        """
        with as_client_errors():
            answer = self._transport.like(entity_set, as_texts(record), limit, reveal)
        return LikeEntities._of(answer)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def _transport_to(
    url: str,
    token: str | None,
    app: str | None,
    kafka_options: Mapping[str, Any],
    retry_seconds: float | None,
) -> Transport:
    if url.startswith(("http://", "https://")):
        return HttpTransport(url, token, 10 if retry_seconds is None else retry_seconds)
    if url.startswith("kafka://"):
        from icsapi.kafka import KafkaTransport

        # Longer than another manager needs to take over from one that was killed.
        seconds = 30 if retry_seconds is None else retry_seconds
        return KafkaTransport(url, app, kafka_options, seconds)
    cause = f"FCD's URL starts with http://, https:// or kafka://, unlike '{url}'"
    raise Refused(cause, "unusable")


def _id_in_file(source: Source) -> str | None:
    """Give a message file's own id, so that sending it again is harmless."""
    if source.suffix != ".xml":
        return None
    from fcd.readers.xml.message import id_in_head

    return id_in_head(source)


def _poll(ask: Callable[[float], Json | None], timeout: float | None) -> Json | None:
    end = time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        found = ask(round(min(max(end - time.monotonic(), 0), _LONGEST_POLL_SECONDS), 3))
        if found is not None or time.monotonic() >= end:
            return found


def _fetched(result: Result) -> Result:
    with as_client_errors():
        result.fetch()
    return result


def _split(rules: Rules) -> tuple[Json | None, str | None]:
    """Give the rules either as a document or as a registered name."""
    if rules is None:
        return None, None
    if isinstance(rules, Mapping):
        return portable_document(rules), None
    if not isinstance(rules, str | os.PathLike):
        raise RuleError("rules are a path, a registered name, or a dict like {'rules': [...]}")
    path = Path(rules)
    is_path = path.suffix.lower() in _RULE_FILE_SUFFIXES or path.name != rules or path.is_file()
    is_path |= "#" in path.name  # an object of a data contract
    return (portable_document(path), None) if is_path else (None, str(rules))


@contextmanager
def _under(own_id: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        error.id = own_id
        raise
