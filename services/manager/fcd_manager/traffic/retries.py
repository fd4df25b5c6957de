"""A failed message is tried again as a new one, since its sender has been told of its end."""

from dataclasses import replace
from functools import cached_property

from sqlalchemy.orm import aliased, load_only
from sqlmodel import Session, col, select

from fcd.access import Caller, Right
from fcd.bus.bundles import bundled
from fcd.bus.envelope import Envelope, folder_of
from fcd.errors import ConflictError, FcdError, ForbiddenError
from fcd.messages.model import Message, MessageType
from fcd.readers.source import Source
from fcd.rules.model import Role
from fcd.scoring.rulings import SCHEMA as RULINGS
from fcd.storage import audit
from fcd.storage.columns import now
from fcd.storage.pages import Page, Paging
from fcd_manager.context import Context
from fcd_manager.delivery.outbox import SentMessage
from fcd_manager.history import stock
from fcd_manager.history.identity import KEY, is_keyed
from fcd_manager.publish.admission import Arrival, admit_all
from fcd_manager.publish.submission import Submission
from fcd_manager.tables import Application, Feed, MessageState, StoredMessage, new_id
from fcd_manager.traffic.messages import find_message

_RETRY = "retry-of-"
"""With the failed message's id it is the new one's `client_id`, so there can be only one."""
_MOST_LATER_MESSAGES = 5000
_SEND_ANEW = "the provider must send its records anew"


def list_failed(session: Session, caller: Caller, paging: Paging) -> Page[SentMessage]:
    """Those of the organization's applications that nobody has retried; the newest first."""
    light = load_only(*(getattr(StoredMessage, name) for name in SentMessage.model_fields))
    query = select(StoredMessage).options(light)
    query = query.filter_by(state=MessageState.FAILED.value, is_expired=False)
    if caller.organization:
        own = select(Application.name).filter_by(organization=caller.organization)
        query = query.where(col(StoredMessage.sender).in_(own))
    later = aliased(StoredMessage)
    retries = select(later.id).where(
        later.sender == StoredMessage.sender, later.client_id == _RETRY + col(StoredMessage.id)
    )
    query = query.where(~retries.exists())
    return paging.of(session, query, [StoredMessage.id], SentMessage.of, descending=True)


def retry_of(session: Session, message: StoredMessage) -> str | None:
    own = select(StoredMessage.id).filter_by(sender=message.sender, client_id=_RETRY + message.id)
    return session.exec(own).first()


def original_of(message: StoredMessage) -> str | None:
    return message.client_id.removeprefix(_RETRY) if message.client_id.startswith(_RETRY) else None


def retry(context: Context, caller: Caller, message_id: str) -> str:
    """Returns the new message's id. Retrying twice does no harm."""
    caller.require(Right.STEWARD)
    with context.database.read() as session:
        message, feed = find_message(session, caller, message_id)
        if not caller.may_see(feed.source_organization):
            raise ForbiddenError(f"only the stewards of '{feed.source_organization}' retry it")
        if earlier := retry_of(session, message):
            return earlier
        _refuse_if_unfit(message, feed)
        envelope = Envelope.from_json(message.envelope)
        _refuse_if_overtaken(context, session, message, envelope)
    send = _released_again if message.revised_by else _admitted_again
    new = send(context, message, envelope)
    subject = audit.Subject("message", message.id, feed.source_organization)
    with context.database.used_by(caller).write() as session:
        audit.note(session, audit.Change(subject, "retried", after={"message": new}))
    return new


def _refuse_if_unfit(message: StoredMessage, feed: Feed) -> None:
    if message.state != MessageState.FAILED:
        raise ConflictError("the message has not failed")
    if message.is_expired:
        raise ConflictError(f"its records have expired; {_SEND_ANEW}")
    if message.request_id:
        raise ConflictError("it answered a request, which has ended; the requester must ask again")
    if feed.is_retired or not feed.is_agreed:
        raise ConflictError(f"the feed '{feed.name}' is closed")
    if feed.is_snapshot and not (message.is_snapshot or message.revised_by):
        raise ConflictError(f"it was no snapshot, but might now be taken for one; {_SEND_ANEW}")


def _refuse_if_overtaken(
    context: Context, session: Session, message: StoredMessage, envelope: Envelope
) -> None:
    """Or the receiver would get older values after newer ones."""
    if not is_keyed(context.workshop.plans.get(envelope.plan)):
        return
    since = select(StoredMessage.envelope, StoredMessage.is_snapshot, StoredMessage.is_expired)
    since = since.filter_by(feed=message.feed).where(
        StoredMessage.id > message.id, StoredMessage.state != MessageState.FAILED.value
    )
    later = session.exec(since.limit(_MOST_LATER_MESSAGES + 1)).all()
    if any(is_snapshot for _, is_snapshot, _ in later):
        raise ConflictError("a later snapshot has taken its place")
    is_unknowable = later[_MOST_LATER_MESSAGES:] or any(is_expired for *_, is_expired in later)
    if is_unknowable or (later and message.is_snapshot):
        raise ConflictError(f"it might undo what later messages have brought; {_SEND_ANEW}")
    if not later:
        return
    own = stock.names_in(context, envelope)
    for other in bundled(Envelope.from_json(text) for text, *_ in later):
        if stock.names_in(context, other).join(own, on=KEY, how="semi").height:
            raise ConflictError(f"a later message holds some of the same records; {_SEND_ANEW}")


class _ReadBefore(Source):
    """The input is gone, and its records are stored."""

    def __init__(self, name: str, envelope: Envelope) -> None:
        super().__init__(name, b"")
        self._carried = envelope.messages[0]

    @property
    def size(self) -> int:
        return self._carried.size

    @cached_property
    def sha256(self) -> str:
        return self._carried.sha256


def _admitted_again(context: Context, message: StoredMessage, envelope: Envelope) -> str:
    """Under today's rules and rulings, one of which may be the cure."""
    sent = tuple(column for column in envelope.shape.columns if not column.is_added)
    envelope = replace(envelope, shape=replace(envelope.shape, columns=sent))
    program = context.program(envelope.plan, envelope.shape)
    table = context.workshop.as_sent(envelope, program).table
    table.reading = message.intake["reading"]
    table.warnings = [f"a steward has retried the message {message.id}, which had failed"]
    head = Message(
        MessageType.MEASURE140,
        parties=tuple(party for party in program.plan.parties if party.role is Role.PROVIDER),
        provenance=envelope.messages[0].provenance,
    )
    source = _ReadBefore(message.intake["input"], envelope)
    submission = Submission(source, message.receiver, _RETRY + message.id, message.feed)
    sender = Caller(message.sender, envelope.sender.organization)
    (outcome,) = admit_all(
        context, sender, [Arrival(submission, table, head, message.content_hash)]
    )
    if isinstance(outcome, FcdError):
        raise outcome
    return outcome.id


def _released_again(context: Context, message: StoredMessage, envelope: Envelope) -> str:
    """History has these records as passed already; only their delivery is owed."""
    payloads, (carried,), message_id = context.workshop.payloads, envelope.messages, new_id()
    folder = folder_of(message_id, "records")
    records = (payloads.get(part, envelope.shape.schema) for part in envelope.records)
    rulings = (payloads.put_alone(folder, payloads.get(part, RULINGS)) for part in carried.rulings)
    carried = replace(carried, id=message_id, rulings=tuple(rulings))
    envelope = replace(envelope, messages=(carried,), records=payloads.put_all(folder, records))
    facts = message.model_dump(exclude={"state", "resent", "finished_at", "error"})
    facts |= {"id": message_id, "client_id": _RETRY + message.id, "accepted_at": now()}
    facts |= {"envelope": envelope.to_json().decode(), "deadline": context.next_deadline()}
    with context.database.write() as session:
        session.add(StoredMessage(**facts))
    if context.bus:
        context.bus.send(envelope)
    return message_id
