"""The two routes of OpenLineage's HTTP API stand under `/api/v1`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from fcd.errors import InputError, LimitError, Place
from fcd.limits import Limits
from fcd.readers.source import Source
from fcd_120.lineage.accepting import record_events
from fcd_120.lineage.files import parsed
from fcd_runtime.callers import Caller, Right
from fcd_runtime.web.requests import AnyCaller, Body, Db, SetLimits, takes

router = APIRouter(tags=["OpenLineage"])

_MOST_IN_A_BATCH = 100_000


class EventsTaken(BaseModel):
    status: Literal["stored", "duplicate"]


class Summary(BaseModel):
    received: int
    successful: int
    """Events that were stored before count too."""
    failed: int
    retriable: int
    non_retriable: int


class FailedEvent(BaseModel):
    index: int
    reason: str
    retriable: bool


class BatchReceipt(BaseModel):
    status: Literal["success", "partial_success"]
    summary: Summary
    failed_events: list[FailedEvent]


async def _producer(caller: AnyCaller) -> Caller:
    if caller.kind != "application":
        caller.require(Right.STEWARD)
    return caller


Producer = Annotated[Caller, Depends(_producer)]


@router.post("/lineage", openapi_extra=takes("application/json"))
def post_event(
    caller: Producer, request: Request, body: Body, db: Db, limits: SetLimits
) -> EventsTaken:
    """Store a RunEvent, a JobEvent or a DatasetEvent. It may be gzipped."""
    event = _content(request, body, limits)
    if isinstance(event, list):
        raise InputError("this route takes one event; send an array to /api/v1/lineage/batch")
    (outcome,) = record_events(db, caller.owner(), [event])
    if outcome.status == "refused":
        raise InputError(outcome.reason or "")
    return EventsTaken(status=outcome.status)


@router.post("/lineage/batch", openapi_extra=takes("application/json"))
def post_event_batch(
    caller: Producer, request: Request, body: Body, db: Db, limits: SetLimits
) -> BatchReceipt:
    """Take an array of events. Each is stored, or refused with its reason."""
    events = _content(request, body, limits)
    if not isinstance(events, list):
        raise InputError("a batch is an array of events; send a single one to /api/v1/lineage")
    if len(events) > _MOST_IN_A_BATCH:
        raise LimitError(f"the batch has more than {_MOST_IN_A_BATCH:,} events")
    failed = [
        FailedEvent(index=index, reason=outcome.reason, retriable=False)
        for index, outcome in enumerate(record_events(db, caller.owner(), events))
        if outcome.reason
    ]
    summary = Summary(
        received=len(events),
        successful=len(events) - len(failed),
        failed=len(failed),
        retriable=0,
        non_retriable=len(failed),
    )
    status: Any = "partial_success" if failed else "success"
    return BatchReceipt(status=status, summary=summary, failed_events=failed)


def _content(request: Request, body: bytes, limits: Limits) -> Any:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise InputError(f"the content encoding '{encoding}' is not supported; use gzip or none")
    unpacked = Source("the body", body).unpacked(limits, "body_bytes")
    return parsed(unpacked.whole(), Place("the body"))
