"""What every router needs of a request. The application puts it there."""

from typing import Annotated

from fastapi import Depends, Query, Request

from fcd.access import Caller
from fcd.errors import ForbiddenError
from fcd.limits import Limits
from fcd.storage.database import Database
from fcd.storage.pages import LARGEST_PAGE, Paging


async def _caller(request: Request) -> Caller:
    """Set by the authentication dependency. On a route without it, this fails."""
    caller: Caller = request.state.caller
    return caller


async def _steward(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
    if not caller.is_steward:
        raise ForbiddenError(f"this needs a steward's token, and '{caller.name}' is no steward")
    return caller


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _limits(request: Request) -> Limits:
    limits: Limits = request.app.state.limits
    return limits


async def _paging(
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=LARGEST_PAGE)] = 100,
) -> Paging:
    return Paging(after, limit)


async def _body(request: Request) -> bytes:
    return await request.body()


AnyCaller = Annotated[Caller, Depends(_caller)]
Steward = Annotated[Caller, Depends(_steward)]
Db = Annotated[Database, Depends(_database)]
SetLimits = Annotated[Limits, Depends(_limits)]
Pages = Annotated[Paging, Depends(_paging)]
Body = Annotated[bytes, Depends(_body)]


def takes(*media_types: str) -> dict[str, object]:
    """Tells OpenAPI of a body that the route reads itself."""
    content = {each: {"schema": {"type": "string", "format": "binary"}} for each in media_types}
    return {"requestBody": {"required": True, "content": content}}
