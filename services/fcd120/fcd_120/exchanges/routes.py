"""These routes serve impact, exchanges and expectations."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request

from fcd_120.exchanges import listing
from fcd_120.exchanges.expectations import declared
from fcd_120.exchanges.filters import ExchangeFilter
from fcd_120.exchanges.impact import Impact, impact
from fcd_120.exchanges.tables import Deliveries
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/lineage", tags=["lineage"])


def _deliveries(request: Request) -> Deliveries:
    """Ask the application, which first has the manager hand over all that has ended."""
    deliveries: Deliveries = request.app.state.deliveries()
    return deliveries


Delivered = Annotated[Deliveries, Depends(_deliveries)]
Asked = Annotated[ExchangeFilter, Depends()]


@router.get("/impact")
def show_impact(caller: Viewer, question: Asked, db: Db, deliveries: Delivered) -> Impact:
    """Tell who received data from a message, a feed, a sender, a data set or a version of rules."""
    with db.read() as session:
        return impact(session, caller, question, deliveries)


@router.get("/exchanges")
def list_exchanges(
    caller: Viewer, question: Asked, db: Db, deliveries: Delivered, paging: Pages
) -> Page[listing.ExchangeView]:
    """List the messages that have ended, the newest first."""
    with db.read() as session:
        return listing.list_exchanges(session, caller, question, deliveries, paging)


@router.get("/exchanges/{message_id}/events")
def show_exchange_events(
    caller: Viewer, message_id: str, db: Db, _deliveries: Delivered
) -> list[dict[str, Any]]:
    """Show one message as OpenLineage events."""
    with db.read() as session:
        return listing.events_of_message(session, caller, message_id)


@router.get("/expectations")
def list_expectations(caller: Viewer, db: Db, paging: Pages) -> Page[declared.ExpectationView]:
    """List the jobs that have a schedule or are muted. All others are held to their history."""
    with db.read() as session:
        return declared.list_expectations(session, caller, paging)


@router.put("/expectations/{node_id}")
def set_expectation(
    node_id: str, wish: declared.Expecting, caller: Steward, db: Db
) -> declared.ExpectationView:
    with db.write() as session:
        return declared.expect(session, caller, node_id, wish)
