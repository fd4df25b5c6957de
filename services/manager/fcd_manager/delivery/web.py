"""The routes that carry records share long polls, the choice of XML or JSON, and downloads."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Annotated, TypeVar

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from fcd_manager.delivery.files import MEDIA_TYPES, in_temporary_file, write_file
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.notifier import Awaited

Found = TypeVar("Found")

XML = "application/xml"
ALSO_XML: dict[int | str, dict[str, object]] = {200: {"content": {XML: {}}}}
NOTHING_YET: dict[int | str, dict[str, object]] = {204: {"description": "Nothing yet; ask again."}}


Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait if there is nothing yet.")]


async def long_poll(
    request: Request,
    logs: FeedLogs,
    awaited: Awaited,
    find: Callable[[], Found | None],
    seconds: float,
) -> Found | None:
    """Give what `find` gives as soon as that is something, unless the caller hangs up first."""

    async def look() -> Found | None:
        if await request.is_disconnected():  # nobody would get what was leased
            return None
        return await run_in_threadpool(find)

    async def hung_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    if not seconds:
        return await look()
    return await logs.notifier.wait_for(logs.database, awaited, look, seconds, hung_up)


def wants_xml(request: Request) -> bool:
    """Tell whether the caller asks for XML, or has sent XML and takes anything."""
    accept = request.headers.get("accept", "*/*")
    if accept == "*/*":
        return "xml" in request.headers.get("content-type", "")
    return "xml" in accept and "json" not in accept and "html" not in accept


def as_json(view: BaseModel, status: int = 200) -> Response:
    """Reply without FastAPI's second validation, which takes a tenth of a small message's time."""
    return Response(view.model_dump_json(), status, media_type="application/json")


def file_response(result: PartyResult, name: str) -> Response:
    return download(partial(write_file, result, name), name, MEDIA_TYPES.get(name))


def download(write: Callable[[IO[bytes]], object], name: str, media_type: str | None) -> Response:
    """Write a file in full before it is sent, so that a fault never gives a cut-off file."""
    file = in_temporary_file(write)
    size = file.seek(0, io.SEEK_END)
    headers = {"content-length": str(size), "content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type=media_type)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk
