"""The Kafka transport sends each call to the inbound topic, and gets its reply on the outbound.

It makes calls, and does not consume results in a group, because offsets cannot say that one item is
leased, rejected or done while an earlier one is not.
"""

import io
import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

from fcd.front_door import PIECE_BYTES, KafkaHeader
from icsapi.errors import Error, Refused
from icsapi.kafka.connection import Connection, PendingCall
from icsapi.transport import Box, Json, Outgoing

_PIECES_IN_FLIGHT = 8
# FCD reads a file through before its receipt, and writes one in full before its first piece.
_BYTES_A_SECOND = 2**20
_SECONDS_FOR_A_FILE = 900


class KafkaTransport:
    def __init__(
        self, url: str, app: str | None, options: Mapping[str, Any], retry_seconds: float
    ) -> None:
        self._connection = Connection(url, app, options, retry_seconds)
        self._retry_seconds = retry_seconds

    def publish(self, outgoing: Outgoing) -> Json:
        beside = {"name": outgoing.name, "rules": outgoing.rules, "provenance": outgoing.provenance}
        arguments = {**outgoing.parameters, **beside}
        size = outgoing.content.seek(0, io.SEEK_END)

        def attempt() -> Json | None:
            outgoing.content.seek(0)
            if size <= PIECE_BYTES // 2:
                longer = _SECONDS_FOR_A_FILE if "reference" in arguments else 0
                return self._ask("publish", arguments, outgoing.content.read(), longer)
            upload = uuid.uuid4().hex
            pieces = {"upload": upload, "pieces": self._upload(upload, outgoing.content)}
            return self._ask("publish", arguments | pieces, extra_seconds=size / _BYTES_A_SECOND)

        return self._retrying(attempt) or {}

    def request(self, request: Json) -> Json:
        return self._call("request", **request) or {}

    def result(self, message_id: str, wait: float) -> Json | None:
        return self._look("result", wait, message_id=message_id)

    def next_items(self, wait: float, lease: float | None, limit: int) -> Json | None:
        return self._look("batch", wait, lease=lease or None, limit=limit)

    def records(self, feed: str, file: IO[bytes]) -> None:
        self._fetch("records", {"feed": feed}, file)

    def like(self, entity_set: str, record: Json, limit: int, reveal: bool) -> Json:
        asked = {"entity_set": entity_set, "record": record, "limit": limit, "reveal": reveal}
        return self._call("like", **asked) or {}

    def download(self, box: Box, item_id: str, name: str, file: IO[bytes]) -> None:
        self._fetch("download", {"box": box, "item_id": item_id, "name": name}, file)

    def acknowledge(self, item_ids: Sequence[str]) -> None:
        self._call("ack-all", ids=list(item_ids))

    def reject(self, item_id: str, reason: str) -> None:
        self._call("reject", item_id=item_id, reason=reason)

    def extend_lease(self, item_id: str, seconds: float) -> None:
        self._call("lease", item_id=item_id, seconds=seconds)

    def decline(self, request_id: str, reason: str) -> None:
        self._call("decline", request_id=request_id, reason=reason)

    def close(self) -> None:
        self._connection.close()

    def _fetch(self, name: str, arguments: Json, file: IO[bytes]) -> None:
        pending = self._send(name, arguments, into=file)
        self._connection.wait_for(pending, self._retry_seconds + _SECONDS_FOR_A_FILE)

    def _look(self, name: str, wait: float, **arguments: Any) -> Json | None:
        """Ask; and if there is nothing, ask again once FCD says that there is news."""
        end = time.monotonic() + wait
        while True:
            seen = self._connection.announcements
            found = self._call(name, **arguments)
            if found is not None or (left := end - time.monotonic()) <= 0:
                return found
            if not self._connection.wait_for_news(seen, left):
                return None

    def _call(self, call: str, /, **arguments: Any) -> Json | None:
        return self._retrying(lambda: self._ask(call, arguments))

    def _retrying(self, attempt: Callable[[], Json | None]) -> Json | None:
        """Repeat a call that FCD turned away as busy. Kafka keeps any other until FCD takes it."""
        end = time.monotonic() + self._retry_seconds
        while True:
            try:
                return attempt()
            except Error as error:
                if error.code != "busy" or time.monotonic() > end:
                    raise
            time.sleep(0.2)

    def _ask(
        self, name: str, arguments: Json, content: bytes = b"", extra_seconds: float = 0
    ) -> Json | None:
        return self._reply(self._send(name, arguments, content), extra_seconds)

    def _send(
        self, name: str, arguments: Json, content: bytes = b"", into: IO[bytes] | None = None
    ) -> PendingCall:
        given = {key: value for key, value in arguments.items() if value is not None}
        headers: dict[str, str] = {KafkaHeader.CALL: name}
        try:
            line = json.dumps(given).encode()
        except (TypeError, ValueError) as error:
            raise Refused(f"the arguments cannot be sent: {error}", "bad-input") from error
        if len(line) > PIECE_BYTES // 2:
            headers[KafkaHeader.UPLOAD] = upload = uuid.uuid4().hex
            line = " ".join(self._upload(upload, io.BytesIO(line))).encode()
        return self._connection.send(headers, line + b"\n" + content, into or io.BytesIO())

    def _upload(self, upload: str, file: IO[bytes]) -> list[str]:
        hashes: list[str] = []
        unread = iter(partial(file.read, PIECE_BYTES), b"")
        while pieces := list(islice(unread, _PIECES_IN_FLIGHT)):
            sent = [self._send("piece", {"upload": upload}, piece) for piece in pieces]
            hashes += [(self._reply(pending) or {})["sha256"] for pending in sent]
        return hashes

    def _reply(self, pending: PendingCall, extra_seconds: float = 0) -> Json | None:
        self._connection.wait_for(pending, self._retry_seconds + extra_seconds)
        pending.file.seek(0)
        reply: Json | None = json.load(pending.file)
        return reply
