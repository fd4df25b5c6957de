"""The HTTP transport retries each call to FCD for a while, since every call is safe to repeat."""

import io
import json
import random
import ssl
import time
from collections.abc import Callable, Sequence
from typing import IO, Any
from urllib.parse import quote

import httpx

from icsapi.errors import Error, Refused
from icsapi.transport import Box, Json, Outgoing

_PASSING_STATUSES = (408, 429, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# A large file is read through and stored before its receipt comes.
_TIMEOUT = httpx.Timeout(900, connect=10)


class HttpTransport:
    def __init__(self, url: str, token: str | None, retry_seconds: float) -> None:
        if not token or not (token.strip().isascii() and token.strip().isprintable()):
            raise Refused("a client over HTTP needs its application's token", "unauthenticated")
        self._url, self._retry_seconds = url, retry_seconds
        headers = {"authorization": f"Bearer {token.strip()}", "accept": "application/json"}
        try:
            self._http = httpx.Client(
                base_url=f"{url.rstrip('/')}/v1",
                headers=headers,
                timeout=_TIMEOUT,
                verify=_trust(url),
            )
        except httpx.InvalidURL as error:
            raise Refused(f"'{url}' is no URL: {error}", "unusable") from error

    def publish(self, outgoing: Outgoing) -> Json:
        given = {**outgoing.parameters, "name": outgoing.name}
        parameters = {name: value for name, value in given.items() if value is not None}
        beside = {"rules": outgoing.rules, "provenance": outgoing.provenance}
        form = {name: (name, json.dumps(part)) for name, part in beside.items() if part is not None}

        def send() -> httpx.Response:
            outgoing.content.seek(0)
            if not form:
                body = _body(outgoing.content)
                return self._http.post("/messages", params=parameters, content=body)
            files: Any = {**form, "records": ("records", outgoing.content)}
            return self._http.post("/messages", params=parameters, files=files)

        return _json(self._retrying(send))

    def request(self, request: Json) -> Json:
        return _json(self._call("POST", "/requests", json=request))

    def result(self, message_id: str, wait: float) -> Json | None:
        return self._poll("GET", f"/messages/{_segment(message_id)}/result", {"wait": wait})

    def next_items(self, wait: float, lease: float | None, limit: int) -> Json | None:
        parameters = {"wait": wait, "limit": limit} | ({"lease": lease} if lease else {})
        return self._poll("POST", "/inbox/batch", parameters)

    def records(self, feed: str, file: IO[bytes]) -> None:
        self._fetch(f"/feeds/{_segment(feed)}/records?format=parquet", file, is_packed=True)

    def like(self, entity_set: str, record: Json, limit: int, reveal: bool) -> Json:
        path = f"/entity-sets/{_segment(entity_set)}/questions"
        parameters = {"limit": limit, "reveal": reveal}
        return _json(self._call("POST", path, params=parameters, json=record))

    def download(self, box: Box, item_id: str, name: str, file: IO[bytes]) -> None:
        path = f"/{box}/{_segment(item_id)}/files/{_segment(name)}"
        self._fetch(path, file, is_packed=name.endswith(".parquet"))

    def acknowledge(self, item_ids: Sequence[str]) -> None:
        self._call("POST", "/inbox/ack", json={"ids": list(item_ids)})

    def reject(self, item_id: str, reason: str) -> None:
        self._call("POST", f"/inbox/{item_id}/reject", json={"reason": reason})

    def extend_lease(self, item_id: str, seconds: float) -> None:
        self._call("POST", f"/inbox/{item_id}/lease", params={"seconds": seconds})

    def decline(self, request_id: str, reason: str) -> None:
        self._call("POST", f"/requests/{_segment(request_id)}/decline", json={"reason": reason})

    def close(self) -> None:
        self._http.close()

    def _fetch(self, path: str, file: IO[bytes], *, is_packed: bool) -> None:
        start, headers = file.tell(), {"accept-encoding": "identity"} if is_packed else {}

        def fetch() -> httpx.Response:
            file.seek(start)
            file.truncate()
            with self._http.stream("GET", path, headers=headers) as response:
                if response.is_success:
                    file.writelines(response.iter_bytes())
                else:
                    response.read()
            return response

        self._retrying(fetch)

    def _poll(self, method: str, path: str, parameters: Json) -> Json | None:
        response = self._call(method, path, params=parameters, timeout=parameters["wait"] + 60)
        return None if response.status_code == 204 else _json(response)

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._retrying(lambda: self._http.request(method, path, **options))

    def _retrying(self, attempt: Callable[[], httpx.Response]) -> httpx.Response:
        """Repeat an attempt that fails for a passing reason. Time counts from the first failure."""
        if self._http.is_closed:
            raise Refused("the client is closed", "unusable")
        pause, end = _FIRST_PAUSE, None
        while True:
            wait = pause * random.uniform(0.5, 1)
            try:
                response = attempt()
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                failure = Error(f"FCD at {self._url} does not answer: {cause}")
            else:
                if response.is_success:
                    return response
                failure = _failure(response)
                if response.status_code not in _PASSING_STATUSES:
                    raise failure
                asked = response.headers.get("retry-after", "")
                wait = max(wait, int(asked) if asked.isdigit() else 0)
            end = end or time.monotonic() + self._retry_seconds
            if time.monotonic() + wait > end:
                raise failure
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)


def _trust(url: str) -> ssl.SSLContext | bool:
    """Trust nothing for plain HTTP, since loading the certificates takes longer than a call."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True


def _body(content: IO[bytes]) -> bytes | IO[bytes]:
    """Give a small body in one piece, and let a large one stream."""
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    return content.read() if size < 2**20 else content


def _segment(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")


def _failure(response: httpx.Response) -> Error:
    try:
        problem = response.json()
        cause, code = str(problem["detail"]), str(problem["code"])
    except (ValueError, KeyError, TypeError):
        cause, code = f"{response.url} answers {response.status_code}", "unavailable"
    is_final = response.status_code < 500 and response.status_code not in _PASSING_STATUSES
    return Refused(cause, code) if is_final else Error(cause, code)


def _json(response: httpx.Response) -> Json:
    try:
        return dict(response.json())
    except (ValueError, TypeError) as error:
        raise Error(f"{response.url} does not answer as FCD does") from error
