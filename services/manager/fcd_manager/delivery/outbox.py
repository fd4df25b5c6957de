"""What an application has sent, and what became of it."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy.orm import load_only
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, NotFoundError
from fcd_manager.delivery.party_results import PartyResult, ResultView
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.notifier import Awaited
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import IS_UNFINISHED, MessageState, StoredMessage
from fcd_manager.results.stored_results import ResultSide
from fcd_manager.submissions.client_ids import stored_forms
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging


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
    """By FCD's id, or by the sender's own."""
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
    """None while the message is under way."""
    message = find_sent(database, caller, message_id)
    if message.state == MessageState.DONE and not _is_delivered(database, message):
        if _is_next(database, message):
            return None
    elif message.needs_history:  # its delivery may just have changed it
        message = find_sent(database, caller, message_id)
    if message.state == MessageState.FAILED:
        facts = message.model_dump(
            include={"id", "request_id", "sender", "receiver", "feed", "sequence"}
        )
        return ResultView(**facts, error=message.error, error_code=message.state)
    if message.state == MessageState.DONE:
        return PartyResult(database, store, message, ResultSide.SENDER).view()
    return None


def awaited_result(database: Database, caller: Caller, message_id: str) -> Awaited:
    return Awaited(caller.name, find_sent(database, caller, message_id).id)


def senders_result(
    database: Database, store: RecordStore, caller: Caller, message_id: str
) -> PartyResult:
    message = find_sent(database, caller, message_id)
    if message.state != MessageState.DONE:
        raise ConflictError(f"the message has no result: it is {message.state}")
    return PartyResult(database, store, message, ResultSide.SENDER)


def _is_delivered(database: Database, message: StoredMessage) -> bool:
    with database.read() as session:
        return log.position(session, message.feed, Follower.DELIVERY) >= message.sequence


def _is_next(database: Database, message: StoredMessage) -> bool:
    """Then its sender waits a moment for the delivery. It does not wait for earlier messages."""
    earlier = select(StoredMessage.id).where(
        IS_UNFINISHED,
        col(StoredMessage.feed) + "" == message.feed,
        StoredMessage.sequence < message.sequence,
    )
    with database.read() as session:
        return session.exec(earlier.limit(1)).first() is None
