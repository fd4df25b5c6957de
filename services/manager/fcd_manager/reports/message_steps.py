"""One message's way. Services report to nobody as they go, so only its end tells of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fcd.access import Caller
from fcd.errors import ConflictError
from fcd.messages.model import ProvenanceEvent
from fcd.report.model import Report
from fcd_manager.dead_letters.retries import original_of, retry_of
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, Feed, MessageState, StoredMessage
from fcd_manager.reports.messages import MessageLine
from fcd_manager.results.stored_results import Side
from fcd_manager.submissions.client_ids import find_message
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.database import Database


@dataclass(frozen=True)
class Station:
    service: str
    state: Literal["done", "failed", "not reached", "unknown"]


@dataclass(frozen=True)
class Way:
    line: MessageLine
    feed: Feed
    side: Side
    """Whose view this is. The sender's id and the cause of a failure are the sender's alone."""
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
    stations: list[Station]
    fetches: int
    rejection: str | None
    """For the receiver's people."""
    provenance: tuple[ProvenanceEvent, ...]
    report: Report | None
    """Without examples, so it holds no value."""
    retried_as: str | None
    retry_of: str | None


def way_of(database: Database, store: RecordStore, caller: Caller, message_id: str) -> Way:
    with database.snapshot() as session:
        message, feed = find_message(session, caller, message_id)
        delivery = session.get(Delivery, message.id)
        retried_as = retry_of(session, message)
    envelope, side = Envelope.from_json(message.envelope), _side_of(caller, feed)
    copy = PartyResult(database, store, message, side) if message.result else None
    is_sender, is_receiver = side is Side.SENDER, caller.may_see(feed.destination_organization)
    return Way(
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
        stations=stations_of(envelope.route, message),
        fetches=delivery.attempts if delivery else 0,
        rejection=delivery.rejection if delivery and is_receiver else None,
        provenance=copy.stored.provenance if copy else envelope.messages[0].provenance,
        report=_without_examples(copy.report(with_examples=False)) if copy else None,
        retried_as=retried_as,
        retry_of=original_of(message),
    )


def copy_of(database: Database, store: RecordStore, caller: Caller, message_id: str) -> PartyResult:
    """The result as the caller's own application has it: a receiver's has no withheld record."""
    with database.read() as session:
        message, feed = find_message(session, caller, message_id)
    if message.state != MessageState.DONE:
        raise ConflictError("the message has no result")
    return PartyResult(database, store, message, _side_of(caller, feed))


def stations_of(route: tuple[str, ...], message: StoredMessage) -> list[Station]:
    """A failure names its service. One that is on the route twice may have failed either time."""
    if message.state == MessageState.DONE:
        return [Station(service, "done") for service in route]
    culprit = (message.error or "").partition(": ")[0]
    suspects = [place for place, service in enumerate(route) if service == culprit]
    stations = []
    for place, service in enumerate(route):
        if suspects and place < suspects[0]:
            stations.append(Station(service, "done"))
        elif suspects and place > suspects[-1]:
            stations.append(Station(service, "not reached"))
        else:
            stations.append(Station(service, "failed" if suspects == [place] else "unknown"))
    return stations


def _side_of(caller: Caller, feed: Feed) -> Side:
    return Side.SENDER if caller.may_see(feed.source_organization) else Side.RECEIVER


def _without_examples(report: Report) -> Report:
    return {**report, "checks": [{**check, "examples": []} for check in report["checks"]]}
