"""An application's items wait in its inbox, and come again until they are acknowledged.

A feed's results are leased only from the first one that waits, so they are dealt with in order.
"""

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy import bindparam
from sqlalchemy.orm import defer
from sqlmodel import Session, col, select, update

from fcd.errors import ConflictError, DamagedError, NotFoundError
from fcd_manager.access.applications import is_application_of
from fcd_manager.delivery.party_results import PartyResult, ResultView, result_without_records
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import (
    IS_UNLEASED,
    Delivery,
    DeliveryKind,
    DeliveryState,
    Feed,
    StoredMessage,
    StoredRequest,
)
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed
from fcd_runtime.storage.pages import Page, Paging

LONGEST_LEASE = 86_400

Reason = Annotated[str, Field(min_length=1, max_length=10_000)]

MOST_ITEMS = 1000
Ids = Annotated[list[str], Field(max_length=MOST_ITEMS)]

_WAITING, _ACKNOWLEDGED = DeliveryState.WAITING.value, DeliveryState.ACKNOWLEDGED.value
_CALLER = bindparam("caller", type_=sa.String)
_IS_WAITING = (col(Delivery.recipient) == _CALLER, col(Delivery.state) == _WAITING)
_IS_LATER = (col(Delivery.feed) == bindparam("log"), col(Delivery.sequence) > bindparam("after"))


def _first_ready() -> Any:
    """Select the oldest free item among the first result of each feed, and those of no feed."""
    own = sa.select(col(Delivery.id)).where(*_IS_WAITING).correlate(Feed).limit(1)
    of_feed = own.where(col(Delivery.feed) == Feed.name).order_by(col(Delivery.sequence))
    of_none = own.where(col(Delivery.feed).is_(None), IS_UNLEASED).order_by(col(Delivery.id) + "")
    firsts = sa.union_all(
        sa.select(of_feed.scalar_subquery().label("id"))
        .where(col(Feed.destination) == _CALLER)
        .select_from(Feed),
        sa.select(of_none.scalar_subquery()),
    ).subquery()
    items = sa.select(col(Delivery.id), col(Delivery.feed), col(Delivery.sequence))
    ready = items.join_from(firsts, Delivery, col(Delivery.id) == firsts.c.id).where(IS_UNLEASED)
    return ready.order_by(firsts.c.id).limit(1)


_FIRST_READY = _first_ready()
_FOLLOWING = (
    sa.select(col(Delivery.id), IS_UNLEASED)
    .where(*_IS_WAITING, *_IS_LATER)
    .order_by(col(Delivery.sequence))
    .limit(bindparam("most"))
)
_LEASE = (
    update(Delivery)
    .where(
        col(Delivery.id).in_(bindparam("items", expanding=True)),
        col(Delivery.state) + "" == _WAITING,
        IS_UNLEASED,
    )
    .values(leased_until=bindparam("until"), attempts=Delivery.attempts + 1)
)
_HAS_RESULT = sa.exists().where(
    col(StoredMessage.id) == Delivery.id, col(StoredMessage.result).is_not(None)
)
# Results that were acknowledged out of turn come again, or an older one would be applied last.
_BRING_BACK = (
    update(Delivery)
    .where(col(Delivery.recipient) == _CALLER, col(Delivery.state) == _ACKNOWLEDGED, *_IS_LATER)
    .where(_HAS_RESULT)
    .values(state=_WAITING, leased_until=None)
)
_WITH_RESULTS = (
    select(Delivery, StoredMessage)
    .outerjoin(StoredMessage, col(StoredMessage.id) == Delivery.id)
    .options(defer(StoredMessage.envelope))  # type: ignore[arg-type]
    .where(col(Delivery.id).in_(bindparam("items", expanding=True)))
    .order_by(col(Delivery.sequence))
)


class RequestView(BaseModel):
    """The provider gets a request in this form, in its own vocabulary."""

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
    """An item of an inbox holds either a request or a result."""

    id: str
    recipient: str
    attempt: int
    request: RequestView | None = None
    result: ResultView | None = None


class Items(BaseModel):
    """Items leased together are consecutive results of one feed, or a single other item."""

    items: list[Item]


def lease_next(
    database: Database, store: RecordStore, caller: Caller, seconds: float
) -> Item | None:
    leased = lease_many(database, store, caller, seconds, 1)
    return leased.items[0] if leased else None


def lease_many(
    database: Database, store: RecordStore, caller: Caller, seconds: float, limit: int
) -> Items | None:
    lease = timedelta(seconds=seconds)
    while True:
        parameters = {"caller": caller.name, "now": now()}
        with database.read() as session:
            if (first := session.connection().execute(_FIRST_READY, parameters).first()) is None:
                return None
        with database.write(durable=False) as session:  # a lost lease only ends early
            parameters["until"] = now() + lease  # the wait for another writer must not use it up
            if not (ids := _lease(session, first, parameters, limit)):
                continue  # another took it first
            found = session.exec(_WITH_RESULTS, params={"items": ids}).all()
            subjects = [(each, message or _subject_of(session, each)) for each, message in found]
        return Items.model_construct(items=[_item(database, store, *each) for each in subjects])


def _lease(
    session: Session, first: sa.Row[Any], parameters: dict[str, Any], limit: int
) -> list[str]:
    connection = session.connection()
    if not connection.execute(_LEASE, parameters | {"items": [first.id]}).rowcount:
        return []
    if first.feed is None:
        return [first.id]
    later = parameters | {"log": first.feed, "after": first.sequence}
    connection.execute(_BRING_BACK, {name: later[name] for name in ("caller", "log", "after")})
    rows = connection.execute(_FOLLOWING, later | {"most": limit - 1}).all() if limit > 1 else ()
    if following := [item for item, _ in takewhile(lambda row: row[1], rows)]:
        connection.execute(_LEASE, parameters | {"items": following})
    return [first.id, *following]


def show_item(database: Database, store: RecordStore, caller: Caller, item_id: str) -> Item:
    with database.read() as session:
        delivery = _own(session, caller, item_id)
        subject = _subject_of(session, delivery)
    return _item(database, store, delivery, subject)


def receivers_result(
    database: Database, store: RecordStore, caller: Caller, item_id: str
) -> PartyResult:
    with database.read() as session:
        subject = _subject_of(session, _own(session, caller, item_id))
    if not isinstance(subject, StoredMessage):
        raise ConflictError("this item is no result, so it has no files")
    return PartyResult(database, store, subject, ResultSide.RECEIVER)


def acknowledge(logs: FeedLogs, caller: Caller, *item_ids: str) -> None:
    """Acknowledge all the items, or none. That may be done after the lease, and twice."""
    with logs.database.write() as session:
        named = among(session, Delivery.id, set(item_ids))
        own = update(Delivery).where(named, col(Delivery.recipient) + "" == caller.name)
        if changed(session, own.values(state=_ACKNOWLEDGED)) < len(set(item_ids)):
            for item_id in item_ids:
                _own(session, caller, item_id)
    logs.notifier.wake(caller.name)  # another copy of the receiver may wait for the next


def reject(logs: FeedLogs, caller: Caller, item_id: str, reason: str) -> None:
    """Set an item aside for a steward."""
    with logs.database.write() as session:
        delivery = _own(session, caller, item_id)
        if delivery.state == DeliveryState.ACKNOWLEDGED:
            raise ConflictError("the item is already acknowledged")
        if delivery.state not in (DeliveryState.REPLACED, DeliveryState.DISMISSED):
            delivery.state, delivery.rejection = DeliveryState.REJECTED.value, reason
            delivery.rejected_at = now()
    logs.notifier.wake(caller.name)


def extend_lease(database: Database, caller: Caller, item_id: str, seconds: float) -> None:
    """Hold an item, and the results leased behind it, for so long from now. 0 frees them."""
    with database.write() as session:
        delivery, until = _own(session, caller, item_id), now() + timedelta(seconds=seconds)
        if delivery.feed and delivery.leased_until:
            later = update(Delivery).where(*_IS_WAITING, *_IS_LATER)
            behind = later.filter_by(leased_until=delivery.leased_until)
            place = {"caller": caller.name, "log": delivery.feed, "after": delivery.sequence}
            session.connection().execute(behind.values(leased_until=until), place)
        delivery.leased_until = until


def list_items(
    session: Session, caller: Caller, state: DeliveryState, paging: Paging
) -> Page[Delivery]:
    query = select(Delivery).filter_by(recipient=caller.name, state=state.value)
    return paging.of(session, query, [Delivery.id], lambda row: row)


def list_rejected(session: Session, steward: Caller, paging: Paging) -> Page[Delivery]:
    query = select(Delivery).filter_by(state=DeliveryState.REJECTED.value)
    query = query.where(is_application_of(steward, Delivery.recipient))
    return paging.of(session, query, [Delivery.id], lambda row: row)


def _own(session: Session, caller: Caller, item_id: str) -> Delivery:
    delivery = session.get(Delivery, item_id)
    if delivery is None or delivery.recipient != caller.name:
        raise NotFoundError(f"there is no item '{item_id}' in your inbox")
    return delivery


def _subject_of(session: Session, delivery: Delivery) -> StoredMessage | StoredRequest | None:
    if delivery.kind == DeliveryKind.RESULT:
        return session.get(StoredMessage, delivery.id)
    if delivery.kind == DeliveryKind.REQUEST:
        return session.get(StoredRequest, delivery.id)
    return None


def _item(
    database: Database,
    store: RecordStore,
    delivery: Delivery,
    subject: StoredMessage | StoredRequest | None,
) -> Item:
    item = Item(id=delivery.id, recipient=delivery.recipient, attempt=delivery.attempts)
    if isinstance(subject, StoredMessage):
        try:
            item.result = PartyResult(database, store, subject, ResultSide.RECEIVER).view()
        except DamagedError as error:  # the receiver must be able to get past it
            item.result = result_without_records(subject, str(error), error.code)
    elif isinstance(subject, StoredRequest):
        facts = subject.model_dump(include={"id", "feed", "expires_at"})
        item.request = RequestView(**facts, sender=subject.requester, **subject.forwarded)
    else:
        facts = delivery.model_dump(include={"request_id", "sender", "error", "error_code"})
        item.result = ResultView(**facts, id=delivery.message_id, receiver=delivery.recipient)
    return item
