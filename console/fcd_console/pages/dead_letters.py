"""The dead letter pages show failed messages, rejected deliveries, and a mesh's refused records."""

from fastapi import APIRouter, Response

from fcd.errors import FcdError
from fcd_console.addresses import url
from fcd_console.page_requests import Steward, Viewer
from fcd_manager.corrections import redelivery
from fcd_manager.dead_letters import failed_messages, letters
from fcd_manager.dead_letters.letters import Kind
from fcd_manager.feeds.tables import DeliveryState

router = APIRouter(prefix="/dead-letters")

_DISMISSED = "It is dismissed, and off the list."


@router.get("")
def list_stuck(request: Viewer) -> Response:
    failed, rejected = (
        letters.list_letters(
            request.db, request.cluster, request.caller, kind, request.paging_by(kind)
        )
        for kind in (Kind.FAILED, Kind.REJECTED)
    )
    return request.page("traffic/stuck.html", failed=failed, rejected=rejected)


@router.get("/kafka")
def list_letters(request: Viewer) -> Response:
    """List Kafka's dead letters apart, so that the others do not wait for a broker that is away."""
    try:
        page = letters.list_letters(
            request.db, request.cluster, request.caller, Kind.KAFKA, request.paging
        )
    except FcdError as error:
        return request.page("traffic/letters.html", outage=error)
    return request.page("traffic/letters.html", page=page, outage=None)


@router.post("")
def settle(request: Steward) -> Response:
    with request.attempt():
        message_id = request.text("message")
        reference = message_id or request.required("delivery")
        if request.is_ticked("dismiss"):
            kind = Kind.FAILED if message_id else Kind.REJECTED
            letters.settle(
                request.intake, request.cluster, request.caller, kind, [reference], retry=False
            )
            return request.redirect(url("dead-letters"), _DISMISSED)
        if message_id:
            new = failed_messages.retry(request.intake, request.caller, message_id)
            notice = "The records are on their way again, as this new message."
            return request.redirect(url("messages", new), notice)
        delivery = redelivery.requeue(request.logs, request.caller, reference)
        notice = f"It is in the inbox of {delivery.recipient} again."
        if delivery.state == DeliveryState.REPLACED:
            notice = (
                f"{delivery.recipient} has newer results, so it gets these records as of today."
            )
        return request.redirect(url("dead-letters"), notice)
    return list_stuck(request)


@router.post("/kafka")
def settle_letter(request: Steward) -> Response:
    with request.attempt():
        references, retry = [request.required("letter")], not request.is_ticked("dismiss")
        letters.settle(
            request.intake, request.cluster, request.caller, Kind.KAFKA, references, retry=retry
        )
        again = "The record is back on its topic. If it is refused again, it returns to this list."
        return request.redirect(url("dead-letters", "kafka"), again if retry else _DISMISSED)
    return list_letters(request)
