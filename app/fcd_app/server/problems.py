"""An error is answered as problem+json (RFC 9457), or as an ERROR message to a caller of XML."""

from http import HTTPStatus

from fastapi import Request, Response
from pydantic import BaseModel

from fcd_manager.delivery.replies import error_xml
from fcd_manager.delivery.web import XML
from fcd_runtime.web.errors import describe_error

MEDIA_TYPE = "application/problem+json"


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str
    """The code names the kind of error, for programs."""
    detail: str
    """The detail gives the place and the cause, for people."""


def reply_to(request: Request, error: Exception) -> Response:
    status, code, detail = describe_error(error)
    headers = dict(getattr(error, "headers", None) or {})
    if status in (429, 503):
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
