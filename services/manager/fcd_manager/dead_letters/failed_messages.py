"""A failed message is tried again as a new one, since its sender and lineage know of its end."""

from dataclasses import replace
from functools import cached_property

import polars as pl
from sqlalchemy.orm import aliased, load_only
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, FcdError, ForbiddenError
from fcd.messages.model import Message, MessageType
from fcd.readers.source import Source
from fcd.rules.model import Role
from fcd_manager.access.applications import is_application_of
from fcd_manager.corrections.redelivery import restate
from fcd_manager.feeds import golden, log
from fcd_manager.feeds.log import Span
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, MessageState, StoredMessage
from fcd_manager.history.storage import log_entries, stored_records
from fcd_manager.publish.prepare import ParsedSubmission
from fcd_manager.publish.submit import prepare_and_append
from fcd_manager.results.changes import RECORD_KEY, TableChanges, keys_at
from fcd_manager.results.identity import KEY, is_keyed
from fcd_manager.submissions.client_ids import find_message
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import Submission
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Page, Paging

_RETRY = "retry-of-"
"""A retry's `client_id` is this prefix and the failed message's id, so there is only one."""
_MOST_LATER_MESSAGES = 5000
_LISTED = ("id", "feed", "sender", "receiver", "records", "finished_at", "error")
_SEND_ANEW = "the provider must send its records anew"


def list_failed(session: Session, caller: Caller, paging: Paging) -> Page[StoredMessage]:
    """List the organization's failed messages that wait for a steward, the newest first."""
    light = load_only(*(getattr(StoredMessage, name) for name in _LISTED))
    query = select(StoredMessage).options(light)
    query = query.filter_by(state=MessageState.FAILED.value, is_expired=False, dismissed_at=None)
    later = aliased(StoredMessage)
    retries = select(later.id).where(
        later.sender == StoredMessage.sender, later.client_id == _RETRY + col(StoredMessage.id)
    )
    query = query.where(is_application_of(caller, StoredMessage.sender), ~retries.exists())
    return paging.of(session, query, [StoredMessage.id], lambda row: row, descending=True)


def retry_of(session: Session, message: StoredMessage) -> str | None:
    own = select(StoredMessage.id).filter_by(sender=message.sender, client_id=_RETRY + message.id)
    return session.exec(own).first()


def original_of(message: StoredMessage) -> str | None:
    return message.client_id.removeprefix(_RETRY) if message.client_id.startswith(_RETRY) else None


def retry(intake: Intake, caller: Caller, message_id: str) -> str:
    """Send a failed message again, and give the new id. Retrying twice does no harm."""
    with intake.database.read() as session:
        message, feed = _own_failure(session, caller, message_id)
        if earlier := retry_of(session, message):
            return earlier
        envelope = Envelope.from_json(message.envelope)
        if not (is_golden := feed.is_golden and feed.is_open and not message.revised_by):
            _refuse_if_unfit(message, feed)
        if not (is_golden or message.revised_by):
            _refuse_if_overtaken(intake.store, session, message, envelope)
    if is_golden:
        new = _owed_again(intake, message, envelope)
    elif not message.revised_by:
        new = _sent_again(intake, message, envelope)
    elif not (new := next(iter(restate(intake.logs, caller, message, _RETRY + message.id)), "")):
        raise ConflictError("later messages have brought the receiver all that it held")
    subject = audit.Subject("message", message.id, feed.source_organization)
    with intake.database.used_by(caller).write() as session:
        audit.note(session, audit.AuditChange(subject, "retried", after={"message": new}))
    return new


def dismiss(database: Database, caller: Caller, message_id: str) -> None:
    """Take a failed message off the list. It can still be retried until it expires."""
    with database.used_by(caller).write() as session:
        message, feed = _own_failure(session, caller, message_id)
        if retry_of(session, message):
            raise ConflictError("the message has been retried meanwhile")
        if message.dismissed_at is None:
            message.dismissed_at = now()
            subject = audit.Subject("message", message.id, feed.source_organization)
            audit.note(session, audit.AuditChange(subject, "dismissed"))


def _own_failure(session: Session, caller: Caller, message_id: str) -> tuple[StoredMessage, Feed]:
    caller.require(Right.STEWARD)
    message, feed = find_message(session, caller, message_id)
    if not caller.may_see(feed.source_organization):
        raise ForbiddenError(f"only the stewards of '{feed.source_organization}' deal with it")
    if message.state != MessageState.FAILED:
        raise ConflictError("the message has not failed")
    return message, feed


def _refuse_if_unfit(message: StoredMessage, feed: Feed) -> None:
    if message.is_expired:
        raise ConflictError(f"its records have expired; {_SEND_ANEW}")
    if message.request_id:
        raise ConflictError("it answered a request, which has ended; the requester must ask again")
    if not feed.is_open:
        raise ConflictError(f"the feed '{feed.name}' is closed")


def _refuse_if_overtaken(
    store: RecordStore, session: Session, message: StoredMessage, envelope: Envelope
) -> None:
    """Refuse a retry by which the receiver would get older values after newer ones."""
    if not is_keyed(store.plans.get(envelope.plan)):
        return
    since = Span(message.feed, message.sequence, log.tip_of(session, message.feed).head)
    is_unknowable = since.through - since.after > _MOST_LATER_MESSAGES
    fields = ("state", "is_expired", "is_snapshot", "request_id")
    rows = () if is_unknowable else log.read(session, since, fields)
    later = [row for row in rows if row.state != MessageState.FAILED and not row.request_id]
    if any(row.is_snapshot for row in later):
        raise ConflictError("a later snapshot has taken its place")
    if is_unknowable or any(row.is_expired for row in later) or (later and message.is_snapshot):
        raise ConflictError(f"it might undo what later messages have brought; {_SEND_ANEW}")
    brought, deleted = stored_records.names_in(store, envelope), _deleted_by(store, message)
    keys = [*brought[KEY], *deleted[RECORD_KEY]]
    if log_entries.concerns(store, session, since, keys):
        raise ConflictError(f"a later message holds some of the same records; {_SEND_ANEW}")


def _deleted_by(store: RecordStore, message: StoredMessage) -> pl.DataFrame:
    return keys_at(store.payloads, TableChanges.from_json(message.changes).deleted)


class _ReadBefore(Source):
    """This source stands for an input that is gone, and whose records are stored."""

    def __init__(self, name: str, envelope: Envelope) -> None:
        super().__init__(name, b"")
        self._message = envelope.messages[0]

    @property
    def size(self) -> int:
        return self._message.size

    @cached_property
    def sha256(self) -> str:
        return self._message.sha256


def _owed_again(intake: Intake, message: StoredMessage, envelope: Envelope) -> str:
    """Have a golden feed send those entities as they are now. That message has no id yet."""
    store, feed = intake.store, message.feed
    with intake.database.write() as session:
        if message.is_expired:  # it may have held any
            sent = session.exec(select(golden.SentEntity.entity).filter_by(feed=feed))
            keys = [*map(str, sent), *stored_records.current(session, feed)[KEY]]
        else:
            brought = stored_records.names_in(store, envelope)[KEY]
            keys = [*brought, *_deleted_by(store, message)[RECORD_KEY]]
        golden.owe(session, feed, [int(key) for key in keys if key.isdigit()])
        session.get_one(StoredMessage, message.id).dismissed_at = now()
    return message.id


def _sent_again(intake: Intake, message: StoredMessage, envelope: Envelope) -> str:
    """Append the records anew under today's rules and rulings, which may be the cure."""
    sent = tuple(column for column in envelope.shape.columns if not column.is_added)
    envelope = replace(envelope, shape=replace(envelope.shape, columns=sent))
    program = intake.store.program_as_sent(envelope.plan, envelope.shape)
    table = intake.store.as_sent(envelope, program).table
    table.reading = message.intake["reading"]
    table.warnings = [f"a steward has retried the message {message.id}, which had failed"]
    head = Message(
        MessageType.MEASURE140,
        parties=tuple(party for party in program.plan.parties if party.role is Role.PROVIDER),
        provenance=envelope.messages[0].provenance,
    )
    source = _ReadBefore(message.intake["input"], envelope)
    own_id, is_snapshot = _RETRY + message.id, message.is_snapshot
    submission = Submission(source, message.receiver, own_id, message.feed, snapshot=is_snapshot)
    sender = Caller(message.sender, envelope.sender.organization)
    deleted = _deleted_by(intake.store, message)
    parsed = ParsedSubmission(submission, table, head, message.content_hash, deleted)
    (outcome,) = prepare_and_append(intake, sender, [parsed])
    if isinstance(outcome, FcdError):
        raise outcome
    return outcome.id
