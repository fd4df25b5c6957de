"""What got stuck: failed messages, rejected items, and records that were refused on Kafka."""

from fastapi import APIRouter

from fcd_manager.dead_letters import letters
from fcd_manager.dead_letters.letters import DeadLetterView, Kind
from fcd_manager.delivery.web import ManagerDep
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Pages, Steward, Viewer

router = APIRouter(prefix="/dead-letters", tags=["stewardship"])


@router.get("/{kind}")
def list_dead_letters(
    kind: Kind, caller: Viewer, manager: ManagerDep, paging: Pages
) -> Page[DeadLetterView]:
    """Those of your organization's applications that nobody has retried or dismissed."""
    return letters.list_letters(manager, caller, kind, paging)


@router.post("/{kind}/{reference}/retry", status_code=204)
def retry_dead_letter(kind: Kind, reference: str, caller: Steward, manager: ManagerDep) -> None:
    """Try it again. If it gets stuck again, it returns to the list."""
    letters.settle(manager, caller, kind, [reference], retry=True)


@router.post("/{kind}/{reference}/dismiss", status_code=204)
def dismiss_dead_letter(kind: Kind, reference: str, caller: Steward, manager: ManagerDep) -> None:
    """Take it off the list without delivering it."""
    letters.settle(manager, caller, kind, [reference], retry=False)
