"""Receiving: requests and results, under a lease."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from fcd.access import Caller
from fcd.storage.pages import Page
from fcd.web import AnyApplication, Db, Pages
from fcd_manager.context import Context
from fcd_manager.delivery import inbox
from fcd_manager.delivery.replies import item_xml
from fcd_manager.routes.exchange import (
    ALSO_XML,
    NOTHING_YET,
    XML,
    Manager,
    Wait,
    as_json,
    file_response,
    wants_xml,
)
from fcd_manager.routes.messages import Reason
from fcd_manager.tables import Delivery, DeliveryState

router = APIRouter(prefix="/inbox", tags=["receiving"])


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
    manager: Manager,
    wait: Wait = 0,
    lease: Annotated[
        float | None, Query(gt=0, le=inbox.LONGEST_LEASE, description="Seconds.")
    ] = None,
) -> Response:
    """Take the oldest item. Unless you acknowledge it within the lease, it comes again.

    With `Accept: application/xml` it is a REQ2_2, a RES or an ERROR, whose head has its id.
    """

    async def look() -> inbox.Item | None:
        if await request.is_disconnected():  # nobody would get what was leased
            return None
        return await run_in_threadpool(inbox.lease_next, manager, caller, lease)

    item = await manager.bell.wait_for(caller.name, look, wait)
    if item is None:
        return Response(status_code=204)
    if wants_xml(request):
        return await run_in_threadpool(_as_xml, manager, caller, item)
    return as_json(item)


@router.get("/{item_id}", response_model=inbox.Item, responses=ALSO_XML)
def show_item(item_id: str, request: Request, caller: AnyApplication, manager: Manager) -> Response:
    """Read an item again, also after it is acknowledged."""
    item = inbox.show_item(manager, caller, item_id)
    return _as_xml(manager, caller, item) if wants_xml(request) else as_json(item)


@router.get("/{item_id}/files/{name}", response_class=Response)
def fetch_file(item_id: str, name: str, caller: AnyApplication, manager: Manager) -> Response:
    """One of the files that `fcd check` writes, such as `passed.csv` or `result.xml`."""
    return file_response(inbox.received_copy(manager, caller, item_id), name)


@router.post("/{item_id}/ack", status_code=204)
def acknowledge(item_id: str, caller: AnyApplication, manager: Manager) -> None:
    inbox.acknowledge(manager, caller, item_id)


@router.post("/{item_id}/reject", status_code=204)
def reject(item_id: str, given: Reason, caller: AnyApplication, manager: Manager) -> None:
    """Set an item aside for a steward."""
    inbox.reject(manager, caller, item_id, given.reason)


@router.post("/{item_id}/lease", status_code=204)
def extend_lease(
    item_id: str,
    seconds: Annotated[float, Query(ge=0, le=inbox.LONGEST_LEASE)],
    caller: AnyApplication,
    manager: Manager,
) -> None:
    """Keep an item for so many seconds from now. 0 gives it back."""
    inbox.extend_lease(manager, caller, item_id, seconds)


def _as_xml(manager: Context, caller: Caller, item: inbox.Item) -> Response:
    if item.result is None or item.result.error:
        response = Response(item_xml(item), media_type=XML)
    else:
        response = file_response(inbox.received_copy(manager, caller, item.id), "result.xml")
    response.headers["fcd-item"] = item.id
    return response
