"""The messages of the feeds at whose ends the caller's organization stands."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.access import Caller
from fcd.tables.table import PASSED
from fcd_manager.feeds.feeds import find_feed, visible_feeds
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, MessageState, StoredMessage
from fcd_manager.history.storage.ended_messages import stored_layout
from fcd_manager.results.stored_results import StoredResult
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

UNDER_WAY, DELIVERED = "under way", "delivered"


@dataclass(frozen=True)
class MessageLine:
    id: str
    feed: str
    sender: str
    receiver: str
    input: str
    accepted_at: datetime
    records: int
    stage: str
    """`under way`, `failed`, `done`, `delivered`, or the state of its delivery."""
    revised_by: str | None
    passed: int | None
    """None while there is no result, and once it has expired."""

    @classmethod
    def of(
        cls, store: RecordStore, message: StoredMessage, delivery: Delivery | None
    ) -> "MessageLine":
        passed = None
        if message.result:
            result = StoredResult.from_json(message.result)
            passed = result.counts[stored_layout(store, result.layout).counters.index(PASSED)]
        return cls(
            message.id,
            message.feed,
            message.sender,
            message.receiver,
            message.intake["input"],
            message.accepted_at,
            message.records,
            _stage_of(message, delivery),
            message.revised_by,
            passed,
        )


def list_messages(
    database: Database,
    store: RecordStore,
    caller: Caller,
    paging: Paging,
    feed: str | None = None,
    state: MessageState | None = None,
) -> Page[MessageLine]:
    """The newest first."""
    with database.snapshot() as session:
        query = select(StoredMessage).options(defer(StoredMessage.envelope))  # type: ignore[arg-type]
        if feed is not None:
            query = query.filter_by(feed=find_feed(session, caller, feed).name)
        elif caller.organization:
            own = visible_feeds(caller).with_only_columns(col(Feed.name))
            # As an expression, it lets the database go by the ids and stop at a page's end.
            query = query.where((col(StoredMessage.feed) + "").in_(own))
        if state is not None:
            query = query.filter_by(state=state.value)
        if feed is not None:
            query = _newest_of_a_feed(session, query, paging)
        page = paging.of(session, query, [StoredMessage.id], lambda row: row, descending=True)
        theirs = among(session, Delivery.id, [message.id for message in page.items])
        deliveries = {each.id: each for each in session.exec(select(Delivery).where(theirs))}
    lines = [MessageLine.of(store, each, deliveries.get(each.id)) for each in page.items]
    return Page.model_construct(items=lines, next=page.next)


def _newest_of_a_feed(
    session: Session, query: SelectOfScalar[StoredMessage], paging: Paging
) -> SelectOfScalar[StoredMessage]:
    """A feed's index is in order among its expired messages, and among the others."""
    ids: list[str] = []
    for is_expired in (False, True):
        part = query.filter_by(is_expired=is_expired).options(defer(StoredMessage.result))  # type: ignore[arg-type]
        one_more = Paging(paging.after, paging.limit + 1)
        ids += one_more.of(session, part, [StoredMessage.id], _id_of, descending=True).items
    return select(StoredMessage).where(among(session, StoredMessage.id, ids))


def _id_of(message: StoredMessage) -> str:
    return message.id


def _stage_of(message: StoredMessage, delivery: Delivery | None) -> str:
    if message.state == MessageState.ACCEPTED:
        return UNDER_WAY
    if delivery is None:
        return message.state
    if delivery.state == DeliveryState.WAITING:
        return DELIVERED if delivery.attempts else message.state
    return delivery.state
