"""An error has one status and one text over HTTP, in the API and the console alike."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fcd.errors import FcdError
from fcd_runtime.outages import OUTAGES, count_outage

_STATUSES = {
    "unauthenticated": 401,
    "forbidden": 403,
    "not-found": 404,
    "conflict": 409,
    "limit": 413,
    "busy": 429,
}
_log = logging.getLogger("fcd.server")


def status_of(refusal: FcdError) -> int:
    return _STATUSES.get(refusal.code, 422)


def describe_error(error: Exception) -> tuple[int, str, str]:
    """Give its status, its code and its text. Log what is not the caller's fault."""
    if isinstance(error, HTTPException) and isinstance(error.__cause__, FcdError):
        error = error.__cause__  # FastAPI wraps what is raised while it reads a body
    if isinstance(error, OUTAGES):
        count_outage(error, "http")
        return 503, "unavailable", "the database or the disk is unavailable; try again"
    if isinstance(error, FcdError):
        return status_of(error), error.code, str(error)
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        return 422, "bad-input", "; ".join(faults)
    if isinstance(error, HTTPException):
        code = "not-found" if error.status_code == 404 else "unusable"
        return error.status_code, code, error.detail
    if isinstance(error, ClientDisconnect):
        return 400, "bad-input", "the body is cut off"
    if isinstance(error, UnicodeEncodeError):
        return 422, "bad-input", "a text holds half of a surrogate pair, which is no character"
    _log.error("fault", exc_info=error)
    return 500, "fault", "a fault in FCD; its log has the details"
