"""What got stuck: failed messages, rejected deliveries, and on the mesh refused records."""

from fastapi import APIRouter, Response

from fcd.errors import FcdError
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer
from fcd_manager.corrections import redelivery
from fcd_manager.dead_letters import failed_messages, letters
from fcd_manager.dead_letters.letters import Kind
from fcd_manager.feeds.tables import DeliveryState

router = APIRouter(prefix="/dead-letters")

_DISMISSED = "It is dismissed, and off the list."


@router.get("")
def list_stuck(visit: Viewer) -> Response:
    failed, rejected = (
        letters.list_letters(
            visit.manager.database, visit.manager.cluster, visit.caller, kind, visit.paging_by(kind)
        )
        for kind in (Kind.FAILED, Kind.REJECTED)
    )
    return visit.page("traffic/stuck.html", failed=failed, rejected=rejected)


@router.get("/kafka")
def list_letters(visit: Viewer) -> Response:
    """A page of its own, so that the other does not wait for a broker that is away."""
    try:
        page = letters.list_letters(
            visit.manager.database, visit.manager.cluster, visit.caller, Kind.KAFKA, visit.paging
        )
    except FcdError as error:
        return visit.page("traffic/letters.html", outage=error)
    return visit.page("traffic/letters.html", page=page, outage=None)


@router.post("")
def settle(visit: Steward) -> Response:
    with visit.attempt():
        message_id = visit.text("message")
        reference = message_id or visit.required("delivery")
        if visit.is_ticked("dismiss"):
            kind = Kind.FAILED if message_id else Kind.REJECTED
            letters.settle(
                visit.manager.intake,
                visit.manager.cluster,
                visit.caller,
                kind,
                [reference],
                retry=False,
            )
            return visit.redirect(url("dead-letters"), _DISMISSED)
        if message_id:
            new = failed_messages.retry(visit.manager.intake, visit.caller, message_id)
            notice = "The records are on their way again, as this new message."
            return visit.redirect(url("messages", new), notice)
        delivery = redelivery.requeue(visit.manager.logs, visit.caller, reference)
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
        references, retry = [visit.required("letter")], not visit.is_ticked("dismiss")
        letters.settle(
            visit.manager.intake,
            visit.manager.cluster,
            visit.caller,
            Kind.KAFKA,
            references,
            retry=retry,
        )
        again = "The record is back on its topic. If it is refused again, it returns to this list."
        return visit.redirect(url("dead-letters", "kafka"), again if retry else _DISMISSED)
    return list_letters(visit)
