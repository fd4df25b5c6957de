"""An application's outbox tells what it has sent, and what became of that."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import bindparam
from sqlalchemy.orm import load_only
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, NotFoundError
from fcd_manager.delivery.party_results import PartyResult, ResultView, result_without_records
from fcd_manager.feeds.notifier import HAS_OUTCOME, Awaited
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import MessageState, StoredMessage
from fcd_manager.results.stored_results import ResultSide
from fcd_manager.submissions.client_ids import stored_forms
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

_HAS_OUTCOME = select(StoredMessage.id).filter_by(id=bindparam("message")).where(HAS_OUTCOME)


class SentMessage(BaseModel):
    id: str
    client_id: str
    receiver: str
    feed: str
    request_id: str | None
    state: MessageState
    records: int
    accepted_at: datetime
    finished_at: datetime | None
    error: str | None
    revised_by: str | None
    is_expired: bool

    @classmethod
    def of(cls, message: StoredMessage) -> "SentMessage":
        return cls.model_validate(message, from_attributes=True)


def list_sent(
    session: Session, caller: Caller, state: MessageState | None, paging: Paging
) -> Page[SentMessage]:
    light = load_only(*(getattr(StoredMessage, name) for name in SentMessage.model_fields))
    query = select(StoredMessage).options(light).filter_by(sender=caller.name)
    query = query.filter_by(state=state.value) if state else query
    return paging.of(session, query, [StoredMessage.id], SentMessage.of)


def find_sent(database: Database, caller: Caller, message_id: str) -> StoredMessage:
    """Find one of the caller's messages by FCD's id, or by the caller's own."""
    own = select(StoredMessage).filter_by(sender=caller.name)
    with database.read() as session:
        found = session.exec(own.filter_by(id=message_id)).first()
        if found is None:
            is_named = col(StoredMessage.client_id).in_(stored_forms(session, message_id))
            found = session.exec(own.where(is_named)).first()
    if found is None:
        raise NotFoundError(f"you have sent no message '{message_id}'")
    return found


def own_result(
    database: Database, store: RecordStore, caller: Caller, message_id: str
) -> ResultView | None:
    """Give the sender's result, or None while the message is under way."""
    message = find_sent(database, caller, message_id)
    if message.state == MessageState.ACCEPTED:
        return None
    if message.state == MessageState.FAILED:
        return result_without_records(message, message.error, message.state)
    with database.read() as session:
        if not session.connection().scalar(_HAS_OUTCOME, {"message": message.id}):
            return None
    if message.needs_history:  # its delivery may just have changed it
        message = find_sent(database, caller, message_id)
    return PartyResult(database, store, message, ResultSide.SENDER).view()


def awaited_result(database: Database, caller: Caller, message_id: str) -> Awaited:
    return Awaited(caller.name, find_sent(database, caller, message_id).id)


def senders_result(
    database: Database, store: RecordStore, caller: Caller, message_id: str
) -> PartyResult:
    message = find_sent(database, caller, message_id)
    if message.state != MessageState.DONE:
        raise ConflictError(f"the message has no result: it is {message.state}")
    return PartyResult(database, store, message, ResultSide.SENDER)
