"""What got stuck: failed messages, rejected items, and records that were refused on Kafka."""

from fastapi import APIRouter

from fcd.storage.pages import Page
from fcd.web import Pages, Steward, Viewer
from fcd_manager.routes.exchange import Manager
from fcd_manager.traffic import dead_letters
from fcd_manager.traffic.dead_letters import DeadLetterView, Kind

router = APIRouter(prefix="/dead-letters", tags=["stewardship"])


@router.get("/{kind}")
def list_dead_letters(
    kind: Kind, caller: Viewer, manager: Manager, paging: Pages
) -> Page[DeadLetterView]:
    """Those of your organization's applications that nobody has retried or dismissed."""
    return dead_letters.list_letters(manager, caller, kind, paging)


@router.post("/{kind}/{reference}/retry", status_code=204)
def retry_dead_letter(kind: Kind, reference: str, caller: Steward, manager: Manager) -> None:
    """Try it again. If it gets stuck again, it returns to the list."""
    dead_letters.settle(manager, caller, kind, [reference], retry=True)


@router.post("/{kind}/{reference}/dismiss", status_code=204)
def dismiss_dead_letter(kind: Kind, reference: str, caller: Steward, manager: Manager) -> None:
    """Take it off the list without delivering it."""
    dead_letters.settle(manager, caller, kind, [reference], retry=False)
