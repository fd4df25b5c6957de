"""What a receiver has rejected or never got is delivered again, and undoes nothing newer."""

from collections.abc import Callable

import polars as pl
from sqlmodel import Session, col, or_, select

from fcd.errors import ConflictError, NotFoundError
from fcd_manager.access.tables import Application
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, Feed, StoredMessage
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST
from fcd_manager.history.storage.stored_records import names_in
from fcd_manager.publish.own_entries import OwnEntryWriter, TakeTurn, in_turn
from fcd_manager.results.changes import RECORD_KEY, TableChanges, keys_at
from fcd_manager.results.identity import KEY, is_keyed
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.database import Database

_SET_ASIDE = (DeliveryState.REJECTED, DeliveryState.DISMISSED)


def requeue(logs: FeedLogs, steward: Caller, item_id: str) -> Delivery:
    """Put a rejected item back. If later results have gone out, a new entry takes its place."""
    steward.require(Right.STEWARD)
    with logs.database.used_by(steward).write() as session:
        delivery = _rejected(session, steward, item_id)
        message = session.get(StoredMessage, item_id)
        if message and message.is_expired:
            raise ConflictError("it was dismissed, and its records have since expired")
        if message is None or _can_go_back(logs.store, session, delivery, message):
            _end_rejection(session, delivery, DeliveryState.WAITING)
            return delivery

    def replace_it(session: Session) -> None:
        nonlocal delivery
        delivery = _rejected(session, steward, item_id)
        _end_rejection(session, delivery, DeliveryState.REPLACED)

    restate(logs, steward, message, also=replace_it)
    return delivery


def dismiss(database: Database, steward: Caller, item_id: str) -> None:
    """Take a rejected item off the list. It can still be put back until it expires."""
    steward.require(Right.STEWARD)
    with database.used_by(steward).write() as session:
        delivery = _rejected(session, steward, item_id)
        if delivery.state != DeliveryState.DISMISSED:
            _end_rejection(session, delivery, DeliveryState.DISMISSED)


def restate(
    logs: FeedLogs,
    steward: Caller,
    message: StoredMessage,
    id: str | None = None,
    also: Callable[[Session], None] = lambda _session: None,
) -> list[str]:
    """Bring the receiver up to date on every record that the message brought or removed.

    Returns the ids of the new entries. `also` is run in their transaction.
    """
    envelope = Envelope.from_json(message.envelope)
    has_key = is_keyed(logs.store.plans.get(envelope.plan))
    removed = keys_at(logs.store.payloads, TableChanges.from_json(message.changes).removed)
    keys = [*names_in(logs.store, envelope)[KEY], *removed[RECORD_KEY]] if has_key else []

    def action(take_turn: TakeTurn) -> list[str]:
        with logs.database.used_by(steward).write() as session:
            take_turn(session)
            also(session)
            feed = session.get_one(Feed, message.feed)
            entries = OwnEntryWriter(logs, session, steward, feed, id)
            if has_key:
                _tell_of(entries, keys, removed)
            elif not _is_superseded(session, message):
                entries.repeat(message, revised_by=steward.title)
        return entries.send()

    return in_turn(logs, message.feed, keys, action)


def _tell_of(entries: OwnEntryWriter, keys: list[str], removed: pl.DataFrame) -> None:
    table = entries.table
    versions = table.versions_under(keys)
    still_gone = removed.filter(~pl.col(RECORD_KEY).is_in(versions[HELD_AS].implode()))
    entries.deliver(versions, still_gone, table.keys_of(versions.filter(~pl.col(IS_LATEST))))


def _can_go_back(
    store: RecordStore, session: Session, delivery: Delivery, message: StoredMessage
) -> bool:
    """Tell whether the item can return to its place in the inbox.

    A snapshot without a key always can, since all that followed it is then delivered again too.
    """
    if message.request_id:
        delivery.feed = None  # an answer is no part of the table, and needs no turn
        return True
    later = select(Delivery.id).filter_by(recipient=delivery.recipient, feed=message.feed)
    has_gone_out = or_(Delivery.attempts > 0, Delivery.state != DeliveryState.WAITING.value)
    later = later.where(col(Delivery.sequence) > message.sequence, has_gone_out)
    if not session.exec(later.limit(1)).first():
        return True
    plan = store.plans.get(Envelope.from_json(message.envelope).plan)
    return message.is_snapshot and not is_keyed(plan) and not _is_superseded(session, message)


def _is_superseded(session: Session, message: StoredMessage) -> bool:
    """Tell whether a later snapshot has come. Without a key, nothing else is known to be newer."""
    last = last_snapshot(session, message.feed)
    snapshot = last and session.get_one(StoredMessage, last.message_id)
    return bool(snapshot and snapshot.sequence > message.sequence)


def _rejected(session: Session, steward: Caller, item_id: str) -> Delivery:
    delivery = session.get(Delivery, item_id, with_for_update=True)
    owner = session.get_one(Application, delivery.recipient).organization if delivery else ""
    if delivery is None or delivery.state not in _SET_ASIDE or not steward.may_see(owner):
        raise NotFoundError(f"there is no rejected item '{item_id}'")
    return delivery


def _end_rejection(session: Session, delivery: Delivery, state: DeliveryState) -> None:
    delivery.state, delivery.leased_until = state.value, None
    owner = session.get_one(Application, delivery.recipient).organization
    action = "dismissed" if state is DeliveryState.DISMISSED else "retried"
    audit.note(session, audit.AuditChange(audit.Subject("delivery", delivery.id, owner), action))
