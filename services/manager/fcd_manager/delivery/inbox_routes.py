"""Receiving: requests and results, under a lease."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from fcd.access import Caller
from fcd_manager.delivery import inbox
from fcd_manager.delivery.replies import item_xml
from fcd_manager.delivery.web import (
    ALSO_XML,
    NOTHING_YET,
    XML,
    Wait,
    as_json,
    file_response,
    long_poll,
    wants_xml,
)
from fcd_manager.feeds.notifier import Awaited
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState
from fcd_manager.feeds.web import Logs, Store
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import AnyApplication, Db, Pages

router = APIRouter(prefix="/inbox", tags=["receiving"])

Lease = Annotated[float | None, Query(gt=0, le=inbox.LONGEST_LEASE, description="Seconds.")]


class Reason(BaseModel):
    reason: inbox.Reason


class Acknowledgement(BaseModel):
    ids: inbox.Ids


@router.get("")
def list_items(
    caller: AnyApplication, db: Db, paging: Pages, state: DeliveryState = DeliveryState.WAITING
) -> Page[Delivery]:
    """Your items, oldest first. Looking leases nothing."""
    with db.read() as session:
        return inbox.list_items(session, caller, state, paging)


@router.post("/next", response_model=inbox.Item, responses=ALSO_XML | NOTHING_YET)
async def lease_next(
    request: Request,
    caller: AnyApplication,
    database: Db,
    store: Store,
    wait: Wait = 0,
    lease: Lease = None,
) -> Response:
    """Take the oldest item. Unless you acknowledge it within the lease, it comes again.

    A feed's next result comes only when the one before it is acknowledged or rejected.

    With `Accept: application/xml` it is a REQ2_2, a RES or an ERROR, whose head has its id.
    """

    leased = await _leased(request, caller, database, store, wait, lease, 1)
    if leased is None:
        return Response(status_code=204)
    if wants_xml(request):
        return await run_in_threadpool(_as_xml, database, store, caller, leased.items[0])
    return as_json(leased.items[0])


@router.post("/batch", response_model=inbox.Items, responses=NOTHING_YET)
async def lease_batch(
    request: Request,
    caller: AnyApplication,
    database: Db,
    store: Store,
    wait: Wait = 0,
    lease: Lease = None,
    limit: Annotated[int, Query(ge=1, le=inbox.MOST_ITEMS)] = 100,
) -> Response:
    """Take the oldest item, and with a result those of its feed that wait behind it."""
    leased = await _leased(request, caller, database, store, wait, lease, limit)
    return Response(status_code=204) if leased is None else as_json(leased)


@router.post("/ack", status_code=204)
def acknowledge_all(given: Acknowledgement, caller: AnyApplication, logs: Logs) -> None:
    """Acknowledge several items at once."""
    inbox.acknowledge(logs, caller, *given.ids)


@router.get("/{item_id}", response_model=inbox.Item, responses=ALSO_XML)
def show_item(
    item_id: str, request: Request, caller: AnyApplication, database: Db, store: Store
) -> Response:
    """Read an item again, also after it is acknowledged."""
    item = inbox.show_item(database, store, caller, item_id)
    return _as_xml(database, store, caller, item) if wants_xml(request) else as_json(item)


@router.get("/{item_id}/files/{name}", response_class=Response)
def fetch_file(
    item_id: str, name: str, caller: AnyApplication, database: Db, store: Store
) -> Response:
    """One of the files that `fcd check` writes, such as `passed.csv` or `result.xml`."""
    return file_response(inbox.received_copy(database, store, caller, item_id), name)


@router.post("/{item_id}/ack", status_code=204)
def acknowledge(item_id: str, caller: AnyApplication, logs: Logs) -> None:
    inbox.acknowledge(logs, caller, item_id)


@router.post("/{item_id}/reject", status_code=204)
def reject(item_id: str, given: Reason, caller: AnyApplication, logs: Logs) -> None:
    """Set an item aside for a steward."""
    inbox.reject(logs, caller, item_id, given.reason)


@router.post("/{item_id}/lease", status_code=204)
def extend_lease(
    item_id: str,
    seconds: Annotated[float, Query(ge=0, le=inbox.LONGEST_LEASE)],
    caller: AnyApplication,
    database: Db,
) -> None:
    """Keep an item for so many seconds from now. 0 gives it back."""
    inbox.extend_lease(database, caller, item_id, seconds)


async def _leased(
    request: Request,
    caller: Caller,
    database: Database,
    store: RecordStore,
    wait: float,
    lease: float | None,
    limit: int,
) -> inbox.Items | None:
    find = partial(
        inbox.lease_many, database, store, caller, lease or request.app.state.lease_seconds, limit
    )
    return await long_poll(request, Awaited(caller.name), find, wait)


def _as_xml(database: Database, store: RecordStore, caller: Caller, item: inbox.Item) -> Response:
    if item.result is None or item.result.report is None:
        response = Response(item_xml(item), media_type=XML)
    else:
        response = file_response(
            inbox.received_copy(database, store, caller, item.id), "result.xml"
        )
    response.headers["fcd-item"] = item.id
    return response
