"""These routes send, list and decline requests."""

from fastapi import APIRouter

from fcd_manager.delivery.routes import Reason
from fcd_manager.feeds.tables import RequestState
from fcd_manager.feeds.web import Logs
from fcd_manager.requests import requests
from fcd_manager.submissions.submission import ReceiptView
from fcd_manager.submissions.web import OpenIntake
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import AnyApplication, Db, Pages

router = APIRouter(tags=["sending"])


@router.post("/requests", status_code=202)
def send_request(
    new: requests.NewRequest, caller: AnyApplication, intake: OpenIntake
) -> ReceiptView:
    """Ask a provider for records. The answer, or why there is none, comes to your inbox."""
    intake.throttle.count_call(caller.name)
    return requests.open_request(intake, caller, new)


@router.get("/requests")
def list_requests(
    caller: AnyApplication, db: Db, paging: Pages, state: RequestState | None = None
) -> Page[requests.SentRequest]:
    """List the requests that you have sent."""
    with db.read() as session:
        return requests.list_requests(session, caller, state, paging)


@router.post("/requests/{request_id}/decline", status_code=204)
def decline_request(request_id: str, given: Reason, caller: AnyApplication, logs: Logs) -> None:
    requests.decline(logs, caller, request_id, given.reason)
