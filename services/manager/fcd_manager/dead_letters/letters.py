"""The three kinds of dead letters are listed, tried again and dismissed in the same way."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from pydantic import BaseModel
from sqlmodel import Session, select

from fcd.errors import count_of
from fcd_manager.corrections import redelivery
from fcd_manager.dead_letters import failed_messages
from fcd_manager.dead_letters.refused_records import RefusedRecord, find_refused, settle_refused
from fcd_manager.delivery import inbox
from fcd_manager.feeds.tables import Delivery, DeliveryKind, StoredMessage, StoredRequest, time_of
from fcd_manager.submissions.intake import Intake
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

if TYPE_CHECKING:
    from fcd_runtime.bus.kafka.cluster import Cluster

_ITEMS = {
    DeliveryKind.RESULT.value: "a result",
    DeliveryKind.REQUEST.value: "a request",
    DeliveryKind.FAILURE.value: "news of a failure",
}


class Kind(StrEnum):
    FAILED = "failed"
    """FCD has accepted the message, and could not finish it."""
    REJECTED = "rejected"
    """An application has set this item of its inbox aside."""
    KAFKA = "kafka"
    """FCD has refused a record of a topic."""


class DeadLetterView(BaseModel):
    kind: Kind
    reference: str
    """A retry or a dismissal names the letter by this reference."""
    id: str
    """The id is the message's or the item's; on Kafka, the one that its sender knows."""
    time: datetime | None
    """The letter got stuck at this time."""
    feed: str | None
    sender: str | None
    receiver: str | None
    reason: str
    content: str = ""
    message_id: str | None = None
    topic: str = ""
    place: str = ""
    can_be_retried: bool = True
    """A record that was too large to keep cannot be retried."""


def list_letters(
    database: Database, cluster: "Cluster | None", caller: Caller, kind: Kind, paging: Paging
) -> Page[DeadLetterView]:
    """List the dead letters of one kind that the caller's organization has to deal with."""
    if kind is Kind.KAFKA:
        return _page_of_refused(find_refused(database, cluster, caller), paging)
    with database.read() as session:
        if kind is Kind.FAILED:
            failed = failed_messages.list_failed(session, caller, paging)
            return Page(items=list(map(_of_failed, failed.items)), next=failed.next)
        rejected = inbox.list_rejected(session, caller, paging)
        return Page(items=_of_rejected(session, rejected.items), next=rejected.next)


def settle(
    intake: Intake,
    cluster: "Cluster | None",
    caller: Caller,
    kind: Kind,
    references: Collection[str],
    *,
    retry: bool,
) -> None:
    """Take dead letters off the list: with `retry` by trying them again, and else for good."""
    caller.require(Right.STEWARD)
    if kind is Kind.KAFKA:
        settle_refused(intake.database, cluster, caller, set(references), retry=retry)
        return
    for reference in references:
        if not retry:
            owner = failed_messages if kind is Kind.FAILED else redelivery
            owner.dismiss(intake.database, caller, reference)
        elif kind is Kind.FAILED:
            failed_messages.retry(intake, caller, reference)
        else:
            redelivery.requeue(intake.logs, caller, reference)


def _of_failed(message: StoredMessage) -> DeadLetterView:
    return DeadLetterView(
        kind=Kind.FAILED,
        reference=message.id,
        id=message.id,
        message_id=message.id,
        time=message.finished_at,
        feed=message.feed,
        sender=message.sender,
        receiver=message.receiver,
        reason=message.error or "",
        content=count_of(message.records, "record"),
    )


def _of_rejected(session: Session, items: list[Delivery]) -> list[DeadLetterView]:
    """Look up each item's feed, which only a result that keeps its turn has itself."""
    subjects = {each.id: each.message_id or each.request_id or each.id for each in items}
    feeds: dict[str, str] = {}
    for table in (StoredMessage, StoredRequest):
        theirs = among(session, table.id, set(subjects.values()))
        feeds.update(session.exec(select(table.id, table.feed).where(theirs)).all())
    return [
        DeadLetterView(
            kind=Kind.REJECTED,
            reference=each.id,
            id=each.id,
            message_id=each.message_id,
            time=each.rejected_at or time_of(each.id),
            feed=feeds.get(subjects[each.id]),
            sender=each.sender,
            receiver=each.recipient,
            reason=each.rejection or "",
            content=_ITEMS[each.kind],
        )
        for each in items
    ]


def _of_refused(record: RefusedRecord) -> DeadLetterView:
    letter = record.letter
    return DeadLetterView(
        **letter.model_dump(include={"id", "time", "topic", "place", "reason"}),
        kind=Kind.KAFKA,
        reference=record.reference,
        feed=record.feed,
        sender=record.sender.name if record.sender else None,
        receiver=letter.to,
        can_be_retried=letter.is_copied,
    )


def _page_of_refused(records: list[RefusedRecord], paging: Paging) -> Page[DeadLetterView]:
    views = {f"{each.time} {each.reference}": each for each in map(_of_refused, records)}
    rest = sorted((name for name in views if name < (paging.after or "~")), reverse=True)
    shown = rest[: paging.limit]
    following = shown[-1] if rest[paging.limit :] else None
    return Page(items=[views[name] for name in shown], next=following)
