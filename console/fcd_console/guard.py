"""The guard lets nobody in who has not signed in, so a new page is closed unless it is listed."""

from collections.abc import MutableMapping
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fcd.errors import UnauthenticatedError
from fcd_console import cookies
from fcd_console.addresses import PREFIX, local_or_home, url
from fcd_manager.access import people
from fcd_manager.manager import Manager
from fcd_runtime.callers import Caller
from fcd_runtime.storage import edits

OPEN_PAGES = frozenset([url("sign-in"), url("set-up")])

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]
_KEPT, _NOT_KEPT = b"max-age=31536000, immutable", b"no-store"


class Guard:
    def __init__(self, app: ASGIApp, manager: Manager) -> None:
        self._app, self._manager = app, manager

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        is_static = scope["path"].startswith(f"{PREFIX}/static/")

        async def with_headers(message: MutableMapping[str, Any]) -> None:
            if message["type"] == "http.response.start":
                caching = _KEPT if is_static and message["status"] < 400 else _NOT_KEPT
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", caching)]
            await send(message)

        reply = self._app
        if not is_static and scope["path"] not in OPEN_PAGES:
            try:
                request.state.caller = await run_in_threadpool(self._signed_in, request)
            except UnauthenticatedError:
                reply = _to_sign_in(request)
        await reply(scope, receive, with_headers)

    def _signed_in(self, request: Request) -> Caller:
        with self._manager.database.read() as session:
            request.state.opened_at = edits.position(session)
            return people.authenticate(session, request.cookies.get(cookies.SIGN_IN, ""))


def _to_sign_in(request: Request) -> Response:
    """Lead to the sign-in. A page that sent a form stays if `sign_in.js` is there to say why."""
    is_part = "hx-request" in request.headers
    is_form = request.method == "POST" and request.scope["path"] != url("sign-out")
    if is_form and (is_part or cookies.PAGE_STAYS in request.cookies):
        return Response(status_code=204, headers={"x-sign-in": "ended"})
    if request.method == "GET" and not is_part:
        wanted = _address(request.scope["raw_path"].decode("latin-1"), request.url.query)
    else:
        wanted = _page_that_asked(request)
    address = url(
        "sign-in",
        next=None if wanted == url() else wanted,
        ended="yes" if cookies.SIGN_IN in request.cookies else None,
    )
    if is_part:
        return Response(status_code=204, headers={"hx-redirect": address})
    return RedirectResponse(address, 303)


def _page_that_asked(request: Request) -> str:
    try:
        page = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return url()
    return local_or_home(_address(page.path, page.query))


def _address(path: str, query: str) -> str:
    return f"{path}?{query}" if query else path
