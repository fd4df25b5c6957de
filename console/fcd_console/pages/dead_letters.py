"""What got stuck: failed messages, rejected deliveries, and on the mesh refused records."""

from typing import Any

from fastapi import APIRouter, Response

from fcd.errors import FcdError
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer
from fcd_manager.delivery import inbox, redelivery
from fcd_manager.tables import DeliveryState
from fcd_manager.traffic import dead_letters, retries

router = APIRouter(prefix="/dead-letters")


@router.get("")
def list_stuck(visit: Viewer) -> Response:
    with visit.db.read() as session:
        failed = retries.list_failed(session, visit.caller, visit.paging_by("failed"))
        rejected = inbox.list_rejected(session, visit.caller, visit.paging_by("rejected"))
    return visit.page("traffic/stuck.html", failed=failed, rejected=rejected)


@router.get("/kafka")
def list_letters(visit: Viewer) -> Response:
    """A page of its own, so that the other does not wait for a broker that is away."""
    values: dict[str, Any] = {"page": None, "outage": None, "name_of": dead_letters.name_of}
    try:
        values["page"] = dead_letters.list_letters(visit.manager, visit.caller, visit.paging)
    except FcdError as error:
        values["outage"] = error
    return visit.page("traffic/letters.html", **values)


@router.post("")
def retry(visit: Steward) -> Response:
    with visit.attempt():
        if message_id := visit.text("message"):
            new = retries.retry(visit.manager, visit.caller, message_id)
            notice = "The records are on their way again, as this new message."
            return visit.redirect(url("messages", new), notice)
        delivery = redelivery.requeue(visit.manager, visit.caller, visit.required("delivery"))
        notice = f"It is in the inbox of {delivery.recipient} again."
        if delivery.state == DeliveryState.REPLACED:
            notice = (
                f"{delivery.recipient} has newer results, so it gets these records as of today."
            )
        return visit.redirect(url("dead-letters"), notice)
    return list_stuck(visit)


@router.post("/kafka")
def settle_letter(visit: Steward) -> Response:
    with visit.attempt():
        name, replay = visit.required("letter"), not visit.is_ticked("clear")
        dead_letters.settle_letter(visit.manager, visit.caller, name, replay=replay)
        again = "The record is back on its topic. If it is refused again, it returns to this list."
        notice = again if replay else "The record is off the list."
        return visit.redirect(url("dead-letters", "kafka"), notice)
    return list_letters(visit)
