"""An erased record is masked in the labels around others: ids, file names, reasons and requests."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sqlmodel import Session, col, or_, select

from fcd.messages.model import ProvenanceEvent
from fcd_manager.feeds.tables import Delivery, Feed, StoredMessage, StoredRequest
from fcd_manager.history.tables import Ruling
from fcd_manager.results.stored_results import StoredResult
from fcd_manager.retention.mentions import Mentions, map_texts
from fcd_manager.retention.rewriting import Mask, rewrite_column
from fcd_manager.submissions.client_ids import erased_form, is_senders_own
from fcd_runtime.bus.envelope import Envelope

_INTAKE_TEXTS = ("input", "location", "warnings", "reading")
_SETTINGS = {"format", "encoding", "kind"}
_AT_ONCE = 200


def in_sequence(session: Session, query: Any, after: int = 0) -> Iterator[Sequence[Any]]:
    """Run a query of one feed's messages in their order, a few at a time."""
    query = query.order_by(StoredMessage.sequence).limit(_AT_ONCE)
    while some := session.exec(query.where(StoredMessage.sequence > after)).all():
        after = some[-1].sequence
        yield some


def messages_of(session: Session, feed: Feed) -> Iterator[StoredMessage]:
    """Give all the feed's messages, the expired ones too."""
    return chain.from_iterable(
        in_sequence(session, select(StoredMessage).filter_by(feed=feed.name))
    )


def is_labelled_by(message: StoredMessage, envelope: Envelope, mentions: Mentions) -> bool:
    """Tell whether its id, its sources, its warnings or its error name the record."""
    is_named = mentions.masked_if_named
    return (
        (is_senders_own(message) and mentions.are_in(message.client_id))
        or mentions.are_in(message.error or "")
        or _masked_intake(message.intake, is_named) != message.intake
        or _renamed(events := envelope.messages[0].provenance, is_named) != events
    )


def is_named(session: Session, feed: Feed, key: str) -> bool:
    """Tell whether a label or a request names the key. A mere word is too likely a slip."""
    if not re.search(r"[\d@]", key):
        return False
    mentions = Mentions(key, ())
    requests = session.exec(select(StoredRequest).filter_by(feed=feed.name)).all()
    return any(
        mentions.in_rules(each.demands) != each.demands
        or (is_senders_own(each) and mentions.are_in(each.client_id))
        for each in requests
    ) or any(
        is_labelled_by(each, Envelope.from_json(each.envelope), mentions)
        for each in messages_of(session, feed)
    )


def mask_labels(session: Session, message: StoredMessage, mask: Mask) -> None:
    envelope = Envelope.from_json(message.envelope)
    (carried,) = envelope.messages
    carried = replace(carried, provenance=_renamed(carried.provenance, mask))
    message.envelope = replace(envelope, messages=(carried,)).to_json().decode()
    message.intake = _masked_intake(message.intake, mask)
    message.error = message.error and mask(message.error)
    _mask_id(session, message, mask)
    if message.result:
        result = StoredResult.from_json(message.result)
        message.result = replace(result, provenance=_renamed(result.provenance, mask)).to_json()


def mask_requests(session: Session, feed: Feed, mentions: Mentions) -> int:
    """Mask the record in the feed's requests, and return how many of them named it."""
    count = 0
    for request in session.exec(select(StoredRequest).filter_by(feed=feed.name)).all():
        before = request.model_dump()
        request.demands = mentions.in_rules(request.demands)
        request.forwarded = mentions.in_rules(request.forwarded)
        _mask_id(session, request, mentions.masked_if_named)
        count += request.model_dump() != before
    return count


def mask_reasons(session: Session, feed: Feed, mentions: Mentions, holding: set[str]) -> None:
    """Mask rejections, failures and other records' rulings. These messages hold the record."""
    told = or_(col(Delivery.rejection).is_not(None), col(Delivery.error).is_not(None))
    ends = (feed.source, feed.destination)
    theirs = col(Delivery.recipient).in_(ends), col(Delivery.sender).in_(ends)
    for delivery in session.exec(select(Delivery).where(told, *theirs)).all():
        is_about_it = not holding.isdisjoint((delivery.id, delivery.message_id))
        mask = mentions.masked if is_about_it else mentions.masked_if_named
        delivery.rejection = delivery.rejection and mask(delivery.rejection)
        delivery.error = delivery.error and mask(delivery.error)
    rewrite_column(session, Ruling.reason, mentions.masked_if_named, Ruling.feed == feed.name)


def _mask_id(session: Session, sent: StoredMessage | StoredRequest, mask: Mask) -> None:
    if is_senders_own(sent) and mask(sent.client_id) != sent.client_id:
        sent.client_id = erased_form(session, sent.client_id)


def _masked_intake(intake: dict[str, Any], mask: Mask) -> Any:
    def masked(text: str, path: Sequence[str]) -> str:
        return mask(text) if path[0] in _INTAKE_TEXTS and _SETTINGS.isdisjoint(path) else text

    return map_texts(intake, masked)


def _renamed(events: tuple[ProvenanceEvent, ...], mask: Mask) -> tuple[ProvenanceEvent, ...]:
    """Mask the sources that are files' names. A message's id holds a key only by chance."""
    return tuple(
        replace(event, source=mask(event.source))
        if event.source and not (event.source.isalnum() and len(event.source) == 32)
        else event
        for event in events
    )
