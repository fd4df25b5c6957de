"""A caller may list the messages of its organization's feeds, and look at each in detail."""

from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Literal

from sqlalchemy.orm import defer
from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import ConflictError
from fcd.messages.model import ProvenanceEvent
from fcd.report.model import Report
from fcd.tables.table import PASSED
from fcd_manager.dead_letters.failed_messages import original_of, retry_of
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds.feeds import find_feed, visible_feeds
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, MessageState, StoredMessage
from fcd_manager.history.storage.log_entries import stored_layout
from fcd_manager.results.stored_results import ResultSide, StoredResult
from fcd_manager.submissions.client_ids import find_message
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller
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
    """The stage is `under way`, `failed`, `done`, `delivered`, or the state of the delivery."""
    revised_by: str | None
    passed: int | None
    """The count is None while there is no result, and once that has expired."""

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
    """List messages, the newest first."""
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
    """Narrow the query to one page. A feed's index orders the expired apart from the rest."""
    ids: list[str] = []
    one_more, id_of = Paging(paging.after, paging.limit + 1), attrgetter("id")
    for is_expired in (False, True):
        part = query.filter_by(is_expired=is_expired).options(defer(StoredMessage.result))  # type: ignore[arg-type]
        ids += one_more.of(session, part, [StoredMessage.id], id_of, descending=True).items
    return select(StoredMessage).where(among(session, StoredMessage.id, ids))


def _stage_of(message: StoredMessage, delivery: Delivery | None) -> str:
    if message.state == MessageState.ACCEPTED:
        return UNDER_WAY
    if delivery is None:
        return message.state
    if delivery.state == DeliveryState.WAITING:
        return DELIVERED if delivery.attempts else message.state
    return delivery.state


@dataclass(frozen=True)
class ServiceStep:
    """A step is one service's. None reports as it goes, so the message's end tells its state."""

    service: str
    state: Literal["done", "failed", "not reached", "unknown"]


@dataclass(frozen=True)
class MessageDetails:
    line: MessageLine
    feed: Feed
    side: ResultSide
    """This side looks at it. The sender's id and the cause of a failure are the sender's alone."""
    client_id: str | None
    request_id: str | None
    is_snapshot: bool
    sequence: int
    is_expired: bool
    rule_set: str | None
    rule_version: int | None
    engine: str
    resent: int
    finished_at: datetime | None
    error: str | None
    dismissed_at: datetime | None
    steps: list[ServiceStep]
    fetches: int
    rejection: str | None
    """Only the receiver's people see why it was rejected."""
    provenance: tuple[ProvenanceEvent, ...]
    report: Report | None
    """The report has no examples, so it holds no value."""
    retried_as: str | None
    retry_of: str | None


def message_details(
    database: Database, store: RecordStore, caller: Caller, message_id: str
) -> MessageDetails:
    with database.snapshot() as session:
        message, feed = find_message(session, caller, message_id)
        delivery = session.get(Delivery, message.id)
        retried_as = retry_of(session, message)
    envelope, side = Envelope.from_json(message.envelope), _side_of(caller, feed)
    result = PartyResult(database, store, message, side) if message.result else None
    is_sender, is_receiver = (
        side is ResultSide.SENDER,
        caller.may_see(feed.destination_organization),
    )
    return MessageDetails(
        line=MessageLine.of(store, message, delivery),
        feed=feed,
        side=side,
        client_id=message.client_id if is_sender and message.client_id != message.id else None,
        request_id=message.request_id,
        is_snapshot=message.is_snapshot,
        sequence=message.sequence,
        is_expired=message.is_expired,
        rule_set=message.rule_set,
        rule_version=message.rule_version,
        engine=envelope.engine,
        resent=message.resent,
        finished_at=message.finished_at,
        error=message.error if is_sender else None,
        dismissed_at=message.dismissed_at,
        steps=_steps_of(envelope.route, message),
        fetches=delivery.attempts if delivery else 0,
        rejection=delivery.rejection if delivery and is_receiver else None,
        provenance=result.stored.provenance if result else envelope.messages[0].provenance,
        report=_without_examples(result.report(with_examples=False)) if result else None,
        retried_as=retried_as,
        retry_of=original_of(message),
    )


def result_for(
    database: Database, store: RecordStore, caller: Caller, message_id: str
) -> PartyResult:
    """Give the result as the caller's application has it: a receiver's has no withheld record."""
    with database.read() as session:
        message, feed = find_message(session, caller, message_id)
    if message.state != MessageState.DONE:
        raise ConflictError("the message has no result")
    return PartyResult(database, store, message, _side_of(caller, feed))


def _steps_of(route: tuple[str, ...], message: StoredMessage) -> list[ServiceStep]:
    """Tell how far it came. A failure names its service, which may be on the route twice."""
    if message.state == MessageState.DONE:
        return [ServiceStep(service, "done") for service in route]
    culprit = (message.error or "").partition(": ")[0]
    suspects = [place for place, service in enumerate(route) if service == culprit]
    steps = []
    for place, service in enumerate(route):
        if suspects and place < suspects[0]:
            steps.append(ServiceStep(service, "done"))
        elif suspects and place > suspects[-1]:
            steps.append(ServiceStep(service, "not reached"))
        else:
            steps.append(ServiceStep(service, "failed" if suspects == [place] else "unknown"))
    return steps


def _side_of(caller: Caller, feed: Feed) -> ResultSide:
    return ResultSide.SENDER if caller.may_see(feed.source_organization) else ResultSide.RECEIVER


def _without_examples(report: Report) -> Report:
    return {**report, "checks": [{**check, "examples": []} for check in report["checks"]]}
