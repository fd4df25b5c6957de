"""The routes that export the receiver's table, and cancel a message that holds up its feed."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Response

from fcd_manager.delivery import deadlines
from fcd_manager.delivery.export import FORMATS, export
from fcd_manager.delivery.web import download
from fcd_manager.feeds.web import Logs
from fcd_runtime.web.requests import AnyCaller, Steward

router = APIRouter(tags=["delivery"])


@router.get(
    "/feeds/{name}/records",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in FORMATS.values()}}},
)
def export_records(
    name: str,
    caller: AnyCaller,
    logs: Logs,
    format: Literal["json", "csv", "jsonl", "parquet", "xlsx"] = "json",
) -> Response:
    """The receiver's whole table. Go on with the results after the header `FCD-Sequence`.

    It is for the feed's receiver and for stewards. In JSON it has `feed`, `sequence`, `key` and
    `records`.
    """
    table = export(logs, caller, name)
    response = download(partial(table.write, format), f"records.{format}", FORMATS[format])
    response.headers["fcd-sequence"] = str(table.sequence)
    return response


@router.post("/messages/{message_id}/cancel", status_code=204)
def cancel_message(message_id: str, caller: Steward, logs: Logs) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    deadlines.cancel(logs, caller, message_id)
