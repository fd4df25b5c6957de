"""The message pages list messages, and show the steps of each."""

from functools import partial

from fastapi import APIRouter, Response

from fcd.errors import InputError, NotFoundError
from fcd_console import forms
from fcd_console.addresses import url
from fcd_console.page_requests import Steward, Viewer
from fcd_manager.delivery import deadlines
from fcd_manager.delivery.files import MEDIA_TYPES, write_file
from fcd_manager.delivery.web import download
from fcd_manager.feeds.tables import MessageState
from fcd_manager.reports import messages
from fcd_manager.submissions.client_ids import id_meant

router = APIRouter(prefix="/messages")

_FILES = ("report.html", "findings.xlsx", "changes.csv")


@router.get("")
def list_messages(request: Viewer, feed: str = "", state: str = "") -> Response:
    if typed := request.asked("id"):
        with request.attempt():
            return request.redirect(url("messages", request.read(id_meant, typed)))
    if state not in ("", *MessageState):
        raise InputError(f"a message has no state '{state}'")
    wanted = MessageState(state) if state else None
    page = messages.list_messages(
        request.db, request.store, request.caller, request.paging, feed or None, wanted
    )
    return request.page("traffic/messages.html", page=page, feeds=forms.feed_names(request))


@router.get("/{message_id}")
def show_message(message_id: str, request: Viewer) -> Response:
    details = messages.message_details(request.db, request.store, request.caller, message_id)
    return request.page(
        "traffic/message.html", details=details, line=details.line, report=details.report
    )


@router.post("/{message_id}/cancellation")
def cancel_message(message_id: str, request: Steward) -> Response:
    deadlines.cancel(request.logs, request.caller, message_id)
    return request.redirect(url("messages", message_id), "It is cancelled, and its feed goes on.")


@router.get("/{message_id}/{name}")
def download_file(message_id: str, name: str, request: Steward) -> Response:
    """Give stewards a file. Viewers get none, since a term may have become sensitive meanwhile."""
    if name not in _FILES:
        raise NotFoundError(f"there is no file '{name}'")
    result = messages.result_for(request.db, request.store, request.caller, message_id)
    return download(partial(write_file, result, name), name, MEDIA_TYPES[name])
