"""These routes lease an inbox's items, export the receiver's table, and cancel a message."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from fcd_manager.delivery import deadlines, inbox
from fcd_manager.delivery.export import FORMATS, export
from fcd_manager.delivery.replies import item_xml
from fcd_manager.delivery.web import (
    ALSO_XML,
    NOTHING_YET,
    XML,
    Wait,
    as_json,
    download,
    file_response,
    long_poll,
    wants_xml,
)
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.notifier import Awaited
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState
from fcd_manager.feeds.web import Logs, Store
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import AnyApplication, AnyCaller, Db, Pages, Steward, provided

router = APIRouter(tags=["delivery"])
inbox_router = APIRouter(prefix="/inbox", tags=["receiving"])

Lease = Annotated[float | None, Query(gt=0, le=inbox.LONGEST_LEASE, description="Seconds.")]
UsualLease = Annotated[float, provided("lease_seconds")]


class Reason(BaseModel):
    reason: inbox.Reason


class Acknowledgement(BaseModel):
    ids: inbox.Ids


@inbox_router.get("")
def list_items(
    caller: AnyApplication, db: Db, paging: Pages, state: DeliveryState = DeliveryState.WAITING
) -> Page[Delivery]:
    """List your items, the oldest first. Looking leases nothing."""
    with db.read() as session:
        return inbox.list_items(session, caller, state, paging)


@inbox_router.post("/next", response_model=inbox.Item, responses=ALSO_XML | NOTHING_YET)
async def lease_next(
    request: Request,
    caller: AnyApplication,
    logs: Logs,
    usual_lease: UsualLease,
    wait: Wait = 0,
    lease: Lease = None,
) -> Response:
    """Take the oldest item. Unless you acknowledge it within the lease, it comes again.

    A feed's next result comes only when the one before it is acknowledged or rejected.

    With `Accept: application/xml` it is a REQ2_2, a RES or an ERROR, whose head has its id.
    """
    leased = await _leased(request, logs, caller, wait, lease or usual_lease, 1)
    if leased is None:
        return Response(status_code=204)
    if wants_xml(request):
        return await run_in_threadpool(_as_xml, logs.database, logs.store, caller, leased.items[0])
    return as_json(leased.items[0])


@inbox_router.post("/batch", response_model=inbox.Items, responses=NOTHING_YET)
async def lease_batch(
    request: Request,
    caller: AnyApplication,
    logs: Logs,
    usual_lease: UsualLease,
    wait: Wait = 0,
    lease: Lease = None,
    limit: Annotated[int, Query(ge=1, le=inbox.MOST_ITEMS)] = 100,
) -> Response:
    """Take the oldest item, and with a result those of its feed that wait behind it."""
    leased = await _leased(request, logs, caller, wait, lease or usual_lease, limit)
    return Response(status_code=204) if leased is None else as_json(leased)


@inbox_router.post("/ack", status_code=204)
def acknowledge_all(given: Acknowledgement, caller: AnyApplication, logs: Logs) -> None:
    """Acknowledge several items at once."""
    inbox.acknowledge(logs, caller, *given.ids)


@inbox_router.get("/{item_id}", response_model=inbox.Item, responses=ALSO_XML)
def show_item(
    item_id: str, request: Request, caller: AnyApplication, database: Db, store: Store
) -> Response:
    """Read an item again, also after it is acknowledged."""
    item = inbox.show_item(database, store, caller, item_id)
    return _as_xml(database, store, caller, item) if wants_xml(request) else as_json(item)


@inbox_router.get("/{item_id}/files/{name}", response_class=Response)
def fetch_file(
    item_id: str, name: str, caller: AnyApplication, database: Db, store: Store
) -> Response:
    """Fetch one of the files that `fcd check` writes, such as `passed.csv` or `result.xml`."""
    return file_response(inbox.receivers_result(database, store, caller, item_id), name)


@inbox_router.post("/{item_id}/ack", status_code=204)
def acknowledge(item_id: str, caller: AnyApplication, logs: Logs) -> None:
    inbox.acknowledge(logs, caller, item_id)


@inbox_router.post("/{item_id}/reject", status_code=204)
def reject(item_id: str, given: Reason, caller: AnyApplication, logs: Logs) -> None:
    """Set an item aside for a steward."""
    inbox.reject(logs, caller, item_id, given.reason)


@inbox_router.post("/{item_id}/lease", status_code=204)
def extend_lease(
    item_id: str,
    seconds: Annotated[float, Query(ge=0, le=inbox.LONGEST_LEASE)],
    caller: AnyApplication,
    database: Db,
) -> None:
    """Keep an item for so many seconds from now. 0 gives it back."""
    inbox.extend_lease(database, caller, item_id, seconds)


async def _leased(
    request: Request, logs: FeedLogs, caller: Caller, wait: float, lease: float, limit: int
) -> inbox.Items | None:
    find = partial(inbox.lease_many, logs.database, logs.store, caller, lease, limit)
    return await long_poll(request, logs, Awaited(caller.name), find, wait)


def _as_xml(database: Database, store: RecordStore, caller: Caller, item: inbox.Item) -> Response:
    if item.result is None or item.result.report is None:
        response = Response(item_xml(item), media_type=XML)
    else:
        response = fetch_file(item.id, "result.xml", caller, database, store)
    response.headers["fcd-item"] = item.id
    return response


@router.get(
    "/feeds/{name}/records",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in FORMATS.values()}}},
)
def export_records(
    name: str,
    caller: AnyCaller,
    logs: Logs,
    format: Literal["json", "csv", "jsonl", "parquet", "xlsx"] = "json",
) -> Response:
    """Export the receiver's whole table. Go on with the results after the header `FCD-Sequence`.

    It is for the feed's receiver and for stewards. In JSON it has `feed`, `sequence`, `key` and
    `records`.
    """
    table = export(logs, caller, name)
    response = download(partial(table.write, format), f"records.{format}", FORMATS[format])
    response.headers["fcd-sequence"] = str(table.sequence)
    return response


@router.post("/messages/{message_id}/cancel", status_code=204)
def cancel_message(message_id: str, caller: Steward, logs: Logs) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    deadlines.cancel(logs, caller, message_id)
