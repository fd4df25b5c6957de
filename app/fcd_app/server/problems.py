"""Errors as replies: problem+json (RFC 9457), or an ERROR message for a caller who speaks XML."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fcd.bus.service import OUTAGES
from fcd.errors import BusyError, FcdError
from fcd_manager.replies import error_xml
from fcd_manager.routes.exchange import XML

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    "unauthenticated": 401,
    "forbidden": 403,
    "not-found": 404,
    "conflict": 409,
    "limit": 413,
    "busy": 429,
}
_log = logging.getLogger("fcd.server")


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str
    """The kind of error, for programs."""
    detail: str
    """The place and the cause, for people."""


def reply_to(request: Request, error: Exception) -> Response:
    status, code, detail = _describe(error)
    headers = dict(getattr(error, "headers", None) or {})
    if isinstance(error, BusyError) or status == 503:
        headers["retry-after"] = str(getattr(error, "retry_after", 1))
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    if request.headers.get("accept", "").partition(",")[0] in (XML, "text/xml"):
        return Response(error_xml(code, detail), status, headers, XML)
    problem = Problem(
        type=f"urn:fcd:problem:{code}",
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail.encode(errors="backslashreplace").decode(),
    )
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def _describe(error: Exception) -> tuple[int, str, str]:
    if isinstance(error, HTTPException) and isinstance(error.__cause__, FcdError):
        error = error.__cause__  # FastAPI wraps what is raised while it reads a body
    if isinstance(error, OUTAGES):
        _log.error("outage", exc_info=error)
        return 503, "unavailable", "the database or the disk is unavailable; try again"
    if isinstance(error, FcdError):
        return _STATUSES.get(error.code, 422), error.code, str(error)
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        return 422, "bad-input", "; ".join(faults)
    if isinstance(error, HTTPException):
        return (
            error.status_code,
            "not-found" if error.status_code == 404 else "unusable",
            error.detail,
        )
    if isinstance(error, ClientDisconnect):
        return 400, "bad-input", "the body is cut off"
    if isinstance(error, UnicodeEncodeError):
        return 422, "bad-input", "a text holds half of a surrogate pair, which is no character"
    _log.error("fault", exc_info=error)
    return 500, "fault", "a fault in FCD; its log has the details"
