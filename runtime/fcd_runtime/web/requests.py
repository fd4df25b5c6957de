"""Routes declare with these types what they need of a request and of the application."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request

from fcd.errors import ForbiddenError, InputError, UnauthenticatedError
from fcd.limits import Limits
from fcd_runtime.callers import FCD_ITSELF, Caller, Right
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import LARGEST_PAGE, Paging


def entry_number(text: str | None, name: str) -> int | None:
    """Read how far the audit log had come, as a header or a form gives it back."""
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InputError(f"'{name}' is the number that came with what you read")
    return None if text is None else int(text)


def token_of(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise UnauthenticatedError("give your token in the header 'Authorization: Bearer TOKEN'")
    return token.strip()


async def _caller(request: Request) -> Caller:
    """Give whom the middleware has authenticated. On a route that is open to all, this fails."""
    caller: Caller = request.state.caller
    return caller


async def _application(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
    if caller.kind != "application":
        raise ForbiddenError("records are sent and received with an application's token")
    return caller


def _with(right: Right) -> Any:
    async def checked(caller: Annotated[Caller, Depends(_caller)]) -> Caller:
        caller.require(right)
        return caller

    return Depends(checked)


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database.used_by(getattr(request.state, "caller", FCD_ITSELF))


def provided(name: str) -> Any:
    """Make a route's parameter of what the application has put into its state under that name."""

    async def get(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(get)


async def _paging(
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=LARGEST_PAGE)] = 100,
) -> Paging:
    return Paging(after, limit)


async def _body(request: Request) -> bytes:
    return await request.body()


AnyCaller = Annotated[Caller, Depends(_caller)]
AnyApplication = Annotated[Caller, Depends(_application)]
Viewer = Annotated[Caller, _with(Right.VIEWER)]
Steward = Annotated[Caller, _with(Right.STEWARD)]
Admin = Annotated[Caller, _with(Right.ADMIN)]
Db = Annotated[Database, Depends(_database)]
SetLimits = Annotated[Limits, provided("limits")]
Pages = Annotated[Paging, Depends(_paging)]
Body = Annotated[bytes, Depends(_body)]


def takes(*media_types: str) -> dict[str, object]:
    """Tell OpenAPI of a body that the route reads itself."""
    content = {each: {"schema": {"type": "string", "format": "binary"}} for each in media_types}
    return {"requestBody": {"required": True, "content": content}}
