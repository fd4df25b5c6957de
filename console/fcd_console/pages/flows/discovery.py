"""Declared flows beside those that are seen, and accepting one."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from fcd_120.flows.discovery import DAYS, MOST_DAYS, STATES, State, accept
from fcd_console.addresses import url
from fcd_console.pages.flows.own import discovering
from fcd_console.visit import Steward, Viewer

router = APIRouter(prefix="/discovery")

Days = Annotated[int, Query(ge=1, le=MOST_DAYS)]


@router.get("")
def discover(visit: Viewer, state: State | None = None, days: Days = DAYS) -> Response:
    with discovering(visit, days) as discovery:
        page, counts = discovery.page(visit.paging, state), discovery.counts()
    return visit.page(
        "flows/discovery.html", page=page, counts=counts, states=STATES, state=state, days=days
    )


@router.post("")
def accept_flow(visit: Steward, state: State | None = None, days: Days = DAYS) -> Response:
    with visit.attempt():
        producer, consumer = visit.required("producer"), visit.required("consumer")
        flow = accept(visit.db, visit.caller.owner(), producer, consumer, days)
        address = url("flows", "discovery", state=state, days=visit.query.get("days"))
        message = f"The flow from {producer} to {consumer} is declared."
        if not all(group.elements for group in flow.groups):
            message += " No concept is known on it, so it carries everything until you narrow it."
        return visit.redirect(address, message)
    return discover(visit, state, days)
