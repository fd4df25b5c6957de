"""What waits for an application. An item comes again and again until it is acknowledged."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import bindparam
from sqlmodel import Session, col, or_, select, update

from fcd.access import Caller
from fcd.errors import ConflictError, NotFoundError
from fcd.storage import audit
from fcd.storage.columns import now
from fcd.storage.database import changed
from fcd.storage.pages import Page, Paging
from fcd_manager.context import Context
from fcd_manager.results.copies import Copy, ResultView
from fcd_manager.results.stored_results import Side
from fcd_manager.tables import (
    Application,
    Delivery,
    DeliveryKind,
    DeliveryState,
    StoredMessage,
    StoredRequest,
)

LONGEST_LEASE = 86_400

Reason = Annotated[str, Field(min_length=1, max_length=10_000)]

_IS_READY = (
    col(Delivery.state) == DeliveryState.WAITING.value,
    or_(col(Delivery.leased_until).is_(None), col(Delivery.leased_until) <= bindparam("now")),
)
_OLDEST_READY = (
    select(Delivery.id)
    .where(Delivery.recipient == bindparam("caller"), *_IS_READY)
    .order_by(Delivery.id)
    .limit(1)
)
_WITH_RESULT = (
    select(Delivery, StoredMessage)
    .outerjoin(StoredMessage, col(StoredMessage.id) == Delivery.id)
    .where(Delivery.id == bindparam("id"))
)
_LEASE = (
    update(Delivery)
    .where(col(Delivery.id) == bindparam("item"), *_IS_READY)
    .values(leased_until=bindparam("until"), attempts=Delivery.attempts + 1)
)


class RequestView(BaseModel):
    """A request in the provider's vocabulary."""

    id: str
    sender: str
    feed: str
    expires_at: datetime
    vocabulary: str | None
    terms: list[str]
    where: str | None
    rules: list[dict[str, Any]]
    min_completeness: float | None
    min_accuracy: float | None


class Item(BaseModel):
    """It holds either a request or a result."""

    id: str
    recipient: str
    attempt: int
    request: RequestView | None = None
    result: ResultView | None = None


def lease_next(context: Context, caller: Caller, seconds: float | None) -> Item | None:
    lease = timedelta(seconds=seconds or context.timing.lease_seconds)
    while True:
        with context.database.read() as session:
            ready = session.connection().scalar(
                _OLDEST_READY, {"caller": caller.name, "now": now()}
            )
        if ready is None:
            return None
        with context.database.write(durable=False) as session:  # a lost lease only ends early
            terms = {"item": ready, "now": now(), "until": now() + lease}
            if not session.connection().execute(_LEASE, terms).rowcount:
                continue  # another took it first
            delivery, message = session.exec(_WITH_RESULT, params={"id": ready}).one()
            subject = message or _subject_of(session, delivery)
        return _item(context, delivery, subject)


def show_item(context: Context, caller: Caller, item_id: str) -> Item:
    with context.database.read() as session:
        delivery = _own(session, caller, item_id)
        subject = _subject_of(session, delivery)
    return _item(context, delivery, subject)


def received_copy(context: Context, caller: Caller, item_id: str) -> Copy:
    with context.database.read() as session:
        subject = _subject_of(session, _own(session, caller, item_id))
    if not isinstance(subject, StoredMessage):
        raise ConflictError("this item is no result, so it has no files")
    return Copy(context, subject, Side.RECEIVER)


def acknowledge(context: Context, caller: Caller, item_id: str) -> None:
    """Also after the lease has run out, and twice."""
    with context.database.write() as session:
        own = update(Delivery).filter_by(id=item_id, recipient=caller.name)
        if not changed(session, own.values(state=DeliveryState.ACKNOWLEDGED.value)):
            raise _no_such_item(item_id)


def reject(context: Context, caller: Caller, item_id: str, reason: str) -> None:
    """Set it aside for a steward."""
    with context.database.write() as session:
        delivery = _own(session, caller, item_id)
        if delivery.state == DeliveryState.ACKNOWLEDGED:
            raise ConflictError("the item is already acknowledged")
        delivery.state, delivery.rejection = DeliveryState.REJECTED.value, reason


def extend_lease(context: Context, caller: Caller, item_id: str, seconds: float) -> None:
    """From now. With 0 seconds, the item is ready again at once."""
    with context.database.write() as session:
        _own(session, caller, item_id).leased_until = now() + timedelta(seconds=seconds)


def list_items(
    session: Session, caller: Caller, state: DeliveryState, paging: Paging
) -> Page[Delivery]:
    query = select(Delivery).filter_by(recipient=caller.name, state=state.value)
    return paging.of(session, query, [Delivery.id], lambda row: row)


def list_rejected(session: Session, steward: Caller, paging: Paging) -> Page[Delivery]:
    query = select(Delivery).filter_by(state=DeliveryState.REJECTED.value)
    if steward.organization:
        own = select(Application.name).filter_by(organization=steward.organization)
        query = query.where(col(Delivery.recipient).in_(own))
    return paging.of(session, query, [Delivery.id], lambda row: row)


def requeue(session: Session, steward: Caller, item_id: str) -> Delivery:
    delivery = session.get(Delivery, item_id)
    owner = session.get_one(Application, delivery.recipient).organization if delivery else ""
    if delivery is None or delivery.state != DeliveryState.REJECTED or not steward.may_see(owner):
        raise NotFoundError(f"there is no rejected item '{item_id}'")
    delivery.state, delivery.leased_until = DeliveryState.WAITING.value, None
    audit.note(session, audit.Change(audit.Subject("delivery", item_id, owner), "retried"))
    return delivery


def _own(session: Session, caller: Caller, item_id: str) -> Delivery:
    delivery = session.get(Delivery, item_id)
    if delivery is None or delivery.recipient != caller.name:
        raise _no_such_item(item_id)
    return delivery


def _no_such_item(item_id: str) -> NotFoundError:
    return NotFoundError(f"there is no item '{item_id}' in your inbox")


def _subject_of(session: Session, delivery: Delivery) -> StoredMessage | StoredRequest | None:
    if delivery.kind == DeliveryKind.RESULT:
        return session.get(StoredMessage, delivery.id)
    if delivery.kind == DeliveryKind.REQUEST:
        return session.get(StoredRequest, delivery.id)
    return None


def _item(
    context: Context,
    delivery: Delivery,
    subject: StoredMessage | StoredRequest | None,
) -> Item:
    item = Item(id=delivery.id, recipient=delivery.recipient, attempt=delivery.attempts)
    if isinstance(subject, StoredMessage):
        item.result = Copy(context, subject, Side.RECEIVER).view()
    elif isinstance(subject, StoredRequest):
        facts = subject.model_dump(include={"id", "feed", "expires_at"})
        item.request = RequestView(**facts, sender=subject.requester, **subject.forwarded)
    else:
        facts = delivery.model_dump(include={"request_id", "sender", "error", "error_code"})
        item.result = ResultView(**facts, id=delivery.message_id, receiver=delivery.recipient)
    return item
