"""These routes list, retry and dismiss dead letters."""

from fastapi import APIRouter

from fcd_manager.dead_letters import letters
from fcd_manager.dead_letters.letters import DeadLetterView, Kind
from fcd_manager.feeds.web import Kafka
from fcd_manager.submissions.web import OpenIntake
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import Db, Pages, Steward, Viewer

router = APIRouter(prefix="/dead-letters", tags=["stewardship"])


@router.get("/{kind}")
def list_dead_letters(
    kind: Kind, caller: Viewer, database: Db, cluster: Kafka, paging: Pages
) -> Page[DeadLetterView]:
    """List your organization's dead letters that nobody has retried or dismissed."""
    return letters.list_letters(database, cluster, caller, kind, paging)


@router.post("/{kind}/{reference}/retry", status_code=204)
def retry_dead_letter(
    kind: Kind, reference: str, caller: Steward, intake: OpenIntake, cluster: Kafka
) -> None:
    """Try a dead letter again. If it gets stuck again, it returns to the list."""
    letters.settle(intake, cluster, caller, kind, [reference], retry=True)


@router.post("/{kind}/{reference}/dismiss", status_code=204)
def dismiss_dead_letter(
    kind: Kind, reference: str, caller: Steward, intake: OpenIntake, cluster: Kafka
) -> None:
    """Take a dead letter off the list without delivering it."""
    letters.settle(intake, cluster, caller, kind, [reference], retry=False)
