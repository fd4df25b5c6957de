"""These routes take messages, and tell their senders what became of them."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, TypeAdapter, ValidationError

from fcd.errors import InputError
from fcd.messages.model import ProvenanceEvent
from fcd.readers.source import Source
from fcd_manager.delivery import outbox
from fcd_manager.delivery.party_results import ResultView
from fcd_manager.delivery.replies import error_xml, receipt_xml
from fcd_manager.delivery.web import (
    ALSO_XML,
    NOTHING_YET,
    XML,
    Wait,
    as_json,
    file_response,
    long_poll,
    wants_xml,
)
from fcd_manager.feeds.tables import MessageState
from fcd_manager.feeds.web import Logs, Store
from fcd_manager.publish.submit import submit
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.submission import ReceiptView, Submission
from fcd_manager.submissions.web import OpenIntake, receive_parts
from fcd_runtime.reader_settings import ReaderSettings
from fcd_runtime.storage.pages import Page
from fcd_runtime.web.requests import AnyApplication, Db, Pages, takes

router = APIRouter(tags=["sending"])

_EVENTS = TypeAdapter(tuple[ProvenanceEvent, ...])
_PASSED_ON = {"to", "id", "feed", "request_id", "rule_set", "snapshot"}
_BODIES = takes(
    XML, "text/csv", "application/json", "application/x-ndjson", "application/octet-stream"
)


class Sending(ReaderSettings):
    to: str | None = Field(default=None, description="The receiving application.")
    id: str | None = Field(default=None, description="Your own id. Sending it again is harmless.")
    feed: str | None = Field(default=None, description="Where there are several to this receiver.")
    request_id: str | None = Field(default=None, description="The request that this answers.")
    rule_set: str | None = Field(
        default=None, description="A registered rule set to apply as well."
    )
    snapshot: bool | None = Field(
        default=None, description="On a snapshot feed: whether it holds all your records."
    )
    name: str | None = Field(
        default=None, description="The file's name, for reports and its format."
    )
    reference: str | None = Field(
        default=None, description="In place of a body: a data set in your own folder of the store."
    )


@router.post("/messages", status_code=202, response_model=ReceiptView, openapi_extra=_BODIES)
async def publish(
    request: Request,
    sending: Annotated[Sending, Query()],
    caller: AnyApplication,
    intake: OpenIntake,
) -> Response:
    """Send records, as any file that `fcd check` reads, gzipped or not.

    The body may also be a master data message: MEASURE130 or MEASURE140 with records, REQ1_2 to
    ask for some, ERROR to decline a request, or a RES to pass on. Its head then gives what the
    parameters do not. To send a rule file along, post a form with the parts `records` and `rules`.

    202 means stored. A refusal stores nothing.
    """
    intake.throttle.count_call(caller.name)
    limits, blobs = intake.store.limits, intake.store.blobs
    parts = await receive_parts(request, sending.name, limits)
    rules, reference = parts.get("rules"), sending.reference

    def hand_in() -> ReceiptView:
        submission = Submission(
            parts["records"] if reference is None else Handover(blobs, caller, reference),
            **sending.model_dump(include=_PASSED_ON),
            rules=rules.unpacked(limits, "body_bytes") if rules else None,
            reader=ReaderSettings(**sending.model_dump(include=set(ReaderSettings.model_fields))),
            provenance=_events(parts.get("provenance")),
        )
        return submit(intake, caller, submission)

    receipt = await run_in_threadpool(hand_in)
    if wants_xml(request):
        return Response(receipt_xml(receipt), 202, media_type=XML)
    return as_json(receipt, 202)


@router.get("/messages")
def list_messages(
    caller: AnyApplication, db: Db, paging: Pages, state: MessageState | None = None
) -> Page[outbox.SentMessage]:
    """List the messages of your outbox, the oldest first."""
    with db.read() as session:
        return outbox.list_sent(session, caller, state, paging)


@router.get("/messages/{message_id}")
def show_message(message_id: str, caller: AnyApplication, database: Db) -> outbox.SentMessage:
    return outbox.SentMessage.of(outbox.find_sent(database, caller, message_id))


@router.get(
    "/messages/{message_id:path}/result",
    response_model=ResultView,
    responses=ALSO_XML | NOTHING_YET,
)
async def show_result(
    message_id: str, request: Request, caller: AnyApplication, logs: Logs, wait: Wait = 0
) -> Response:
    """Show your own result, in your own vocabulary."""
    database, store = logs.database, logs.store
    find = partial(outbox.own_result, database, store, caller, message_id)
    if (result := await run_in_threadpool(find)) is None and wait:
        awaited = await run_in_threadpool(outbox.awaited_result, database, caller, message_id)
        result = await long_poll(request, logs, awaited, find, wait)
    if result is None:
        return Response(status_code=204)
    if not wants_xml(request):
        return as_json(result)
    if result.error:
        return Response(error_xml("failed", result.error, about=result.id), media_type=XML)
    return await run_in_threadpool(
        fetch_own_file, message_id, "result.xml", caller, database, store
    )


@router.get("/messages/{message_id:path}/files/{name}", response_class=Response)
def fetch_own_file(
    message_id: str, name: str, caller: AnyApplication, database: Db, store: Store
) -> Response:
    """Fetch a file that `fcd check` writes, such as `quarantined.csv` or `findings.csv`."""
    return file_response(outbox.senders_result(database, store, caller, message_id), name)


def _events(part: Source | None) -> tuple[ProvenanceEvent, ...]:
    if part is None:
        return ()
    try:
        return _EVENTS.validate_json(b"".join(part.chunks()))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise InputError(f"'provenance' is no list of events: {cause}") from error
