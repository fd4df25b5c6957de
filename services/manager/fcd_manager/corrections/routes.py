"""These routes put rejected items back, and let records go that `max_vanished` has kept."""

from typing import Annotated

from fastapi import APIRouter, Query

from fcd_manager.corrections import confirmation, redelivery
from fcd_manager.delivery import inbox
from fcd_manager.feeds.tables import Delivery
from fcd_manager.feeds.web import Logs
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(tags=["stewardship"])
delivery_router = APIRouter(tags=["delivery"])


@router.get("/rejected")
def list_rejected(caller: Viewer, db: Db, paging: Pages) -> Page[Delivery]:
    """List the items that your organization's applications have set aside."""
    with db.read() as session:
        return inbox.list_rejected(session, caller, paging)


@router.post("/rejected/{item_id}/requeue")
def requeue(item_id: str, caller: Steward, logs: Logs) -> Delivery:
    """Deliver an item again. If later results have gone out, its records come as they are today."""
    return redelivery.requeue(logs, caller, item_id)


@delivery_router.post("/feeds/{name}/confirmation")
def confirm_vanishing(
    name: str,
    caller: Steward,
    logs: Logs,
    records: Annotated[int | None, Query(description="Refuse if another number waits.")] = None,
) -> confirmation.Confirmation:
    """Let the records vanish that `max_vanished` has kept."""
    return confirmation.confirm(logs, caller, name, records)
