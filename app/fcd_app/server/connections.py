"""The server drops silent clients, and lets no sender hold all its connections.

A full server drops connections of the largest party, and does not refuse new ones: who is calling
shows only after a request's head, and behind a proxy all have one address.
"""

import asyncio
import logging
import socket
import sys
from collections import defaultdict
from http import HTTPStatus
from typing import Any, cast

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fcd.errors import BusyError
from fcd_app.server.problems import reply_to
from fcd_app.settings import Settings
from fcd_runtime.callers import Caller

_IN_SCOPE = "fcd.connection"
_MOST_FILES = 2**15
_HEAD_BYTES = 2**17
_UNSENT_BYTES = 2**17
_CHECKS = 10  # in the time for which a client may be silent

_log = logging.getLogger("fcd.http")


def protocol_for(settings: Settings) -> type[asyncio.Protocol]:
    """Raise the process's limit of open files, and give uvicorn a protocol that stays within it."""
    # A quarter is for the database, the blobs and the broker. An upload also has a temporary file.
    capacity = _raise_file_limit() * 3 // 8

    class Connection(_HttpConnection):
        silence_seconds = settings.silence_seconds
        most, most_for_one = capacity, min(settings.max_connections, capacity * 7 // 8)
        by_caller = defaultdict(set)  # noqa: RUF012

    return Connection


def count_connection(scope: Scope, caller: Caller) -> None:
    """Count the request's connection as the caller's, or refuse it if the caller has too many."""
    if connection := scope.get(_IN_SCOPE):
        connection.count_for((caller.kind, caller.name))


class _HttpConnection(HttpToolsProtocol):
    silence_seconds: float
    most: int
    most_for_one: int
    by_caller: defaultdict[tuple[str, str], set["_HttpConnection"]]

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._caller: tuple[str, str] | None = None
        self._is_in_body = False
        self._head_bytes = self._unsent = self._silent_checks = 0
        self._active_at = self.loop.time()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if sys.platform != "win32":
            # Or the kernel would take megabytes at once, and a slow reader would seem silent.
            own = transport.get_extra_info("socket")
            own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
        self._timer = self.loop.call_later(self.silence_seconds / _CHECKS, self._check)
        if len(self.connections) > self.most:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._release()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Note progress: a head must come whole in time, but any byte of a body shows life."""
        if self._is_in_body:
            self._note_activity()
        else:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _HEAD_BYTES:
            self._end(431, f"the request's head has more than {_HEAD_BYTES:,} bytes")

    def on_headers_complete(self) -> None:
        cast(Scope, self.scope)[_IN_SCOPE] = self
        self._is_in_body, self._head_bytes = True, 0
        self._note_activity()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._is_in_body = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._note_activity()
        if not self.transport.get_write_buffer_size():
            self._release()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._note_activity()
        super().resume_writing()

    def count_for(self, caller: tuple[str, str]) -> None:
        self._release()
        if len(self.by_caller[caller]) >= self.most_for_one:
            cause = f"you have {self.most_for_one:,} calls open (the limit max_connections)"
            raise BusyError(cause, retry_after=1)
        if self in self.connections:  # it may have been lost while the token was looked up
            self._caller = caller
            self.by_caller[caller].add(self)

    def _release(self) -> None:
        if self._caller:
            self.by_caller[self._caller].discard(self)
            self._caller = None

    def _note_activity(self) -> None:
        self._silent_checks, self._active_at = 0, self.loop.time()

    def _waits_for_client(self) -> bool:
        if self.transport.get_write_buffer_size() or not self.cycle or self.cycle.response_complete:
            return True
        is_held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return self._is_in_body and not is_held_back

    def _check(self) -> None:
        """Count silent checks, not seconds, so the server's own pauses are held against nobody."""
        self._timer = self.loop.call_later(self.silence_seconds / _CHECKS, self._check)
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        if self._unsent < before:
            self._note_activity()
        self._silent_checks = self._silent_checks + 1 if self._waits_for_client() else 0
        if self._silent_checks > _CHECKS:
            self._end(408, f"the client was silent for {self.silence_seconds:g} seconds")

    def _make_room(self) -> None:
        """Drop connections of whoever has the most, the stalled ones first.

        Those without a token count by their address. Behind a proxy they are all one party, whose
        newest connections stay.
        """
        parties: dict[object, list[_HttpConnection]] = defaultdict(list)
        for each in cast(set[_HttpConnection], self.connections):
            parties[each._caller or (each.client and each.client[0])].append(each)
        largest = max(parties.values(), key=len)
        largest.sort(key=lambda each: (not each._waits_for_client(), each._active_at))
        for each in largest[: len(largest) // 16 + 1]:
            each._end(503, "the server has too many connections; try again")

    def _end(self, status: int, cause: str) -> None:
        facts = {"status": status, "cause": cause, "caller": self._caller and self._caller[1]}
        _log.info("connection dropped", extra=facts)
        self.connections.discard(self)
        is_in_call = self.cycle and not self.cycle.response_complete
        is_unanswered = not self.cycle.response_started if is_in_call else self._head_bytes
        if is_in_call:
            self.cycle.disconnected = True
        if is_unanswered and not self.transport.is_closing():
            self.transport.write(_last_reply(status, cause))
        self.transport.abort()  # `close` would wait until the client has read everything


def _last_reply(status: int, cause: str) -> bytes:
    reply = reply_to(Request({"type": "http", "headers": []}), HTTPException(status, cause))
    start = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()
    headers = map(b": ".join, [*reply.raw_headers, (b"connection", b"close")])
    return b"\r\n".join([start, *headers, b"", reply.body])


def _raise_file_limit() -> int:
    """Return how many files the server may count on."""
    if sys.platform == "win32":
        return _MOST_FILES
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted
