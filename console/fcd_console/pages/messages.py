"""Messages: the list, and the way of each."""

from functools import partial

from fastapi import APIRouter, Response

from fcd.errors import InputError, NotFoundError
from fcd_console import choices
from fcd_console.addresses import url
from fcd_console.visit import Steward, Viewer
from fcd_manager.delivery import deadlines
from fcd_manager.delivery.files import MEDIA_TYPES, write_file
from fcd_manager.delivery.web import download
from fcd_manager.feeds.tables import MessageState
from fcd_manager.reports import messages
from fcd_manager.submissions.client_ids import id_meant

router = APIRouter(prefix="/messages")

_FILES = ("report.html", "findings.xlsx")


@router.get("")
def list_messages(visit: Viewer, feed: str = "", state: str = "") -> Response:
    if typed := visit.query.get("id", "").strip():
        with visit.attempt(), visit.db.read() as session:
            return visit.redirect(url("messages", id_meant(session, visit.caller, typed)))
    if state not in ("", *MessageState):
        raise InputError(f"a message has no state '{state}'")
    wanted = MessageState(state) if state else None
    page = messages.list_messages(
        visit.manager.database,
        visit.manager.store,
        visit.caller,
        visit.paging,
        feed or None,
        wanted,
    )
    with visit.db.read() as session:
        names = choices.feed_names(session, visit.caller)
    return visit.page("traffic/messages.html", page=page, feeds=names)


@router.get("/{message_id}")
def show_message(message_id: str, visit: Viewer) -> Response:
    way = messages.message_details(
        visit.manager.database, visit.manager.store, visit.caller, message_id
    )
    return visit.page("traffic/message.html", way=way, line=way.line, report=way.report)


@router.post("/{message_id}/cancellation")
def cancel_message(message_id: str, visit: Steward) -> Response:
    deadlines.cancel(visit.manager.logs, visit.caller, message_id)
    return visit.redirect(url("messages", message_id), "It is cancelled, and its feed goes on.")


@router.get("/{message_id}/{name}")
def download_file(message_id: str, name: str, visit: Steward) -> Response:
    """For stewards, since a term may have been declared sensitive after these were written."""
    if name not in _FILES:
        raise NotFoundError(f"there is no file '{name}'")
    copy = messages.result_for(
        visit.manager.database, visit.manager.store, visit.caller, message_id
    )
    return download(partial(write_file, copy, name), name, MEDIA_TYPES[name])
