"""The receiver's whole table, and what stewards do when a feed is held up."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fcd.web import AnyCaller, Steward
from fcd_manager.delivery import confirmation, deadlines
from fcd_manager.delivery.export import FORMATS, export
from fcd_manager.routes.exchange import Manager, download

router = APIRouter(tags=["delivery"])


@router.get(
    "/feeds/{name}/records",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in FORMATS.values()}}},
)
def export_records(
    name: str,
    caller: AnyCaller,
    manager: Manager,
    format: Literal["json", "csv", "jsonl", "parquet", "xlsx"] = "json",
) -> Response:
    """The receiver's whole table. Go on with the results after the header `FCD-Sequence`.

    It is for the feed's receiver and for stewards. In JSON it has `feed`, `sequence`, `key` and
    `records`.
    """
    table = export(manager, caller, name)
    response = download(partial(table.write, format), f"records.{format}", FORMATS[format])
    response.headers["fcd-sequence"] = str(table.sequence)
    return response


@router.post("/feeds/{name}/confirmation")
def confirm_vanishing(
    name: str,
    caller: Steward,
    manager: Manager,
    records: Annotated[int | None, Query(description="Refuse if another number waits.")] = None,
) -> confirmation.Confirmation:
    """Let the records vanish that `max_vanished` has kept."""
    return confirmation.confirm(manager, caller, name, records)


@router.post("/messages/{message_id}/cancel", status_code=204)
def cancel_message(message_id: str, caller: Steward, manager: Manager) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    deadlines.cancel(manager, caller, message_id)
