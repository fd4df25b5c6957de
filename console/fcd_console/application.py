"""The console is an application of its own, which is mounted at `PREFIX`."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from fcd.errors import FcdError, NotFoundError, OvertakenError, StoppedFeedsError
from fcd_console.addresses import STATIC_FOLDER
from fcd_console.guard import Guard
from fcd_console.host import Host
from fcd_console.page_requests import PageRequest, page_request
from fcd_console.pages import ROUTERS
from fcd_manager.manager import Manager
from fcd_runtime.web.errors import describe_error

_HEADINGS = {
    403: "You may not do this",
    404: "There is no such page",
    413: "This is too large",
    429: "Please wait a moment",
    500: "Something went wrong",
    503: "FCD is not ready",
}


def create_console(manager: Manager, host: Host) -> ASGIApp:
    console = FastAPI(openapi_url=None, dependencies=[Depends(page_request)])
    console.state.manager, console.state.host = manager, host
    for kind in (FcdError, HTTPException, RequestValidationError, Exception):
        console.add_exception_handler(kind, _error_page)
    for router in ROUTERS:
        console.include_router(router)
    console.mount("/static/{edition}", StaticFiles(directory=STATIC_FOLDER))
    return Guard(console, manager)


def _error_page(http: Request, error: Exception) -> Response:
    sent: PageRequest | None = getattr(http.state, "page_request", None)
    if sent and isinstance(sent.problem, OvertakenError) and isinstance(error, NotFoundError):
        error = sent.problem  # the form cannot be shown again, since its subject is gone
    status, _code, detail = describe_error(error)
    if _is_unknown_address(error):
        status, detail = 404, "the address may be mistyped, or out of date"
    heading = _HEADINGS.get(status, "This cannot be done")
    request = PageRequest(http)
    if sent and isinstance(error, StoppedFeedsError):  # the page asks, and can send the form again
        request, heading = sent, "This would stop a feed"
        request.problem, detail = error, ""
    return request.page("error.html", status=status, heading=heading, detail=detail)


def _is_unknown_address(error: Exception) -> bool:
    if isinstance(error, RequestValidationError):
        return any(fault["loc"][0] == "path" for fault in error.errors())
    return isinstance(error, HTTPException) and error.status_code == 404
