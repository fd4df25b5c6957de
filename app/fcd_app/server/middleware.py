"""Middleware authenticates each request's caller, limits its body, and logs its end.

It is middleware and no dependency, because FastAPI reads a body before it solves dependencies,
and because a new route is then closed unless it is listed here. The console has a guard of its own.
"""

import logging
import time
from collections import defaultdict
from collections.abc import MutableMapping
from dataclasses import replace
from typing import Any

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from fcd.errors import BusyError, LimitError
from fcd_app.server.connections import count_connection
from fcd_app.server.problems import reply_to
from fcd_console.addresses import is_in_console, url
from fcd_console.guard import OPEN_PAGES
from fcd_manager.access import applications, people
from fcd_manager.alerts.alerts import alert_refusal
from fcd_manager.feeds import metrics
from fcd_manager.manager import Manager
from fcd_runtime.callers import Caller
from fcd_runtime.storage import edits
from fcd_runtime.web.requests import entry_number, token_of

AS_OF = "FCD-As-Of"
SIGN_IN = "/v1/sign-in"
OPEN_PATHS = frozenset(["/", "/healthz", "/metrics", "/docs", "/openapi.json", SIGN_IN])

_OPEN_BODY_BYTES = 2**14
_MESSAGES = "/v1/messages"
_TAKE_RECORDS = (_MESSAGES, url("check"))

_log = logging.getLogger("fcd.http")


class AccessMiddleware:
    def __init__(self, app: ASGIApp, manager: Manager) -> None:
        self._app, self._manager = app, manager
        self._bodies: defaultdict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        """This counts, by caller, the bytes that each open call holds in memory."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, started, status = Request(scope), time.perf_counter(), 0

        async def noting_status(message: MutableMapping[str, Any]) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
                if (as_of := getattr(request.state, "as_of", None)) is not None:
                    message["headers"].append((AS_OF.lower().encode(), b"%d" % as_of))
            await send(message)

        try:
            if scope["path"] not in OPEN_PATHS and not is_in_console(scope["path"]):
                request.state.caller = await self._authenticate(request)
                count_connection(scope, request.state.caller)
            await self._app(scope, self._limited(request, receive), noting_status)
        except Exception as error:
            if status:
                raise
            await self._alert_if_too_large(request, error)
            await reply_to(request, error)(scope, receive, noting_status)
        finally:
            if caller := getattr(request.state, "caller", None):
                self._bodies[caller.kind, caller.name].pop(id(request), None)
            self._record(request, status, time.perf_counter() - started)

    async def _authenticate(self, request: Request) -> Caller:
        # A reader of SQLite never waits, and is done sooner than a thread is woken.
        if self._manager.database.is_sqlite:
            return self._caller(request)
        return await run_in_threadpool(self._caller, request)

    def _caller(self, request: Request) -> Caller:
        token = token_of(request)
        holders = people if token.startswith(people.TOKEN_PREFIX) else applications
        with self._manager.database.read() as session:
            caller: Caller = holders.authenticate(session, token)
            if not caller.right:
                return caller
            if request.method == "GET":
                request.state.as_of = edits.position(session)
        return replace(
            caller,
            reason=request.query_params.get("reason") or None,
            as_of=entry_number(request.headers.get(AS_OF), AS_OF),
            may_stop=frozenset(request.query_params.getlist("stop_feed")),
        )

    async def _alert_if_too_large(self, request: Request, error: Exception) -> None:
        """Raise the alert for a message that is refused before the manager reads it."""
        caller = getattr(request.state, "caller", None)
        is_message = (request.method, request.scope["path"]) == ("POST", _MESSAGES)
        if isinstance(error, LimitError) and is_message and caller and caller.kind == "application":
            way = {name: request.query_params.get(name) for name in ("to", "feed", "request_id")}
            await run_in_threadpool(alert_refusal, self._manager.database, caller, error, **way)

    def _limited(self, request: Request, receive: Receive) -> Receive:
        limits, received = self._manager.store.limits, 0
        if request.scope["path"] in OPEN_PATHS | OPEN_PAGES:
            limits = replace(limits, body_bytes=_OPEN_BODY_BYTES)
        limit = "message_bytes" if request.scope["path"] in _TAKE_RECORDS else "body_bytes"
        limits.enforce(limit, int(request.headers.get("content-length", 0)))

        async def counting() -> MutableMapping[str, Any]:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            limits.enforce(limit, received)
            caller = getattr(request.state, "caller", None)
            if caller and received > _OPEN_BODY_BYTES and request.scope["path"] != _MESSAGES:
                self._hold(caller, request, received)
            return message

        return counting

    def _hold(self, caller: Caller, request: Request, size: int) -> None:
        """Count a body in memory. Only a message streams to a file, so the others share a limit."""
        most = self._manager.store.limits.body_bytes
        bodies = self._bodies[caller.kind, caller.name]
        bodies.pop(id(request), None)
        if sum(bodies.values()) > most:
            cause = f"your open calls hold more than {most:,} bytes (the limit max_body_bytes)"
            raise BusyError(cause, retry_after=1)
        bodies[id(request)] = size

    def _record(self, request: Request, status: int, seconds: float) -> None:
        route = getattr(request.scope.get("route"), "name", "none")
        metrics.http_seconds.labels(route, status).observe(seconds)
        caller = getattr(request.state, "caller", None)
        facts = {
            "method": request.method,
            "path": request.scope["path"],
            "status": status,
            "caller": caller.title if caller else None,
            "milliseconds": round(seconds * 1000, 1),
        }
        _log.log(logging.INFO if status >= 400 else logging.DEBUG, "request", extra=facts)
