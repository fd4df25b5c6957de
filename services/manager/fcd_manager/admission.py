"""Accepts a provider's records: numbers them, fixes their plan, and stores them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

import polars as pl
from sqlalchemy import bindparam
from sqlmodel import Session, select

from fcd.access import Caller
from fcd.bus.envelope import Endpoint, Envelope, folder_of
from fcd.errors import FcdError, Place
from fcd.limits import Limits
from fcd.messages.model import Message, MessageType
from fcd.readers.source import Source
from fcd.rules.model import Role
from fcd.storage.columns import now
from fcd.storage.database import insert
from fcd.tables.table import RECORD, ROW, Table
from fcd_dictionary.unknown_terms import note_gaps
from fcd_manager import requests
from fcd_manager.context import Context
from fcd_manager.planning import Planner, Prepared
from fcd_manager.routing import Route, find_route
from fcd_manager.submission import ReceiptView, Submission, checked_client_id, repeated_receipt
from fcd_manager.tables import Feed, RequestState, StoredMessage, StoredRequest, new_id

_log = logging.getLogger("fcd.manager")

_SENT_BEFORE = select(StoredMessage.id).where(
    StoredMessage.sender == bindparam("sender"), StoredMessage.client_id == bindparam("client_id")
)


@dataclass(frozen=True)
class _Admitted:
    """A message that has passed every test but those that need each record."""

    submission: Submission
    table: Table
    head: Message
    route: Route
    prepared: Prepared
    id: str = field(default_factory=new_id)


def admit(
    context: Context, caller: Caller, submission: Submission, table: Table, content_hash: str
) -> ReceiptView:
    head = table.context if isinstance(table.context, Message) else Message(MessageType.MEASURE140)
    with context.database.read() as session:
        # An id in the message's head was not known before the message was read.
        if head.id and (receipt := earlier_receipt(session, caller, submission.id, content_hash)):
            return receipt
        context.throttle.refuse_if_behind(session, caller.name)
        route, request = route_of(session, caller, submission)
        prepared = _prepare(Planner(context, session, route), submission, table, head, request)
    admitted = _Admitted(submission, table, head, route, prepared)
    envelope = _store_records(context, admitted)
    stored = _row_of(admitted, envelope, content_hash)
    try:
        _store_row(context, stored, admitted)
    except FcdError:
        # After any other error the commit may have happened all the same, so the blobs stay.
        context.workshop.blobs.remove(folder_of(admitted.id))
        with context.database.read() as session:  # a retry may have overtaken this call
            if receipt := earlier_receipt(session, caller, submission.id, content_hash):
                return receipt
        raise
    context.metrics.messages.labels("accepted").inc()
    facts = {"message_id": stored.id, "feed": stored.feed, "records": stored.records}
    _log.info("accepted", extra=facts)
    if context.bus:
        context.bus.send(envelope)
    return ReceiptView.of(stored)


def earlier_receipt(
    session: Session, caller: Caller, client_id: str | None, content_hash: str
) -> ReceiptView | None:
    if checked_client_id(client_id) is None:
        return None
    found = session.connection().scalar(
        _SENT_BEFORE, {"sender": caller.name, "client_id": client_id}
    )
    return repeated_receipt(session.get_one(StoredMessage, found), content_hash) if found else None


def route_of(
    session: Session, caller: Caller, submission: Submission
) -> tuple[Route, StoredRequest | None]:
    """An answer goes back on its request's feed."""
    if submission.request_id is None:
        if submission.to is None:
            raise FcdError("the message names no destination; give 'to', or the request it answers")
        return find_route(session, caller, caller.name, submission.to, submission.feed), None
    request = requests.addressed_to(session, caller, submission.request_id)
    if submission.to not in (None, request.requester):
        raise FcdError(f"the request came from '{request.requester}', not from '{submission.to}'")
    # A plain feed may have given way to a steward's since the request was made.
    is_plain = session.get_one(Feed, request.feed).is_automatic
    feed = submission.feed if is_plain else request.feed
    return find_route(session, caller, caller.name, request.requester, feed), request


def _prepare(
    planner: Planner,
    submission: Submission,
    table: Table,
    message: Message,
    request: StoredRequest | None,
) -> Prepared:
    planner.context.limits.enforce("terms", len(table.shape.columns), submission.source.place)
    parties = planner.feeds_rules() + planner.own_rules(
        planner.route.source,
        Role.PROVIDER,
        registered=submission.rule_set,
        document=submission.rules,
        inside=[party.rules for party in message.parties],
    )
    if request is None:
        return planner.prepare(parties, table.shape, {})
    requests.refuse_if_closed(request)
    parties += planner.requesters_rules(request)
    return planner.prepare(parties, table.shape, request.demands["levels"])


def _store_records(context: Context, admitted: _Admitted) -> Envelope:
    workshop, route, submission = context.workshop, admitted.route, admitted.submission
    try:
        batches = _within_limits(admitted.table, submission.source, context.limits)
        records = workshop.payloads.put_all(folder_of(admitted.id, "records"), batches)
        plan = workshop.plans.put(admitted.prepared.plan)
    except BaseException:
        workshop.blobs.remove(folder_of(admitted.id))
        raise
    return Envelope(
        admitted.id,
        admitted.prepared.services,
        plan,
        now(),
        Endpoint(route.source.name, route.source.organization),
        Endpoint(route.destination.name, route.destination.organization),
        admitted.table.shape,
        records,
        submission.source.sha256,
        provenance=(*admitted.head.provenance, *submission.provenance),
    )


def _row_of(admitted: _Admitted, envelope: Envelope, content_hash: str) -> StoredMessage:
    submission, table = admitted.submission, admitted.table
    warnings = [*table.warnings, *(gap.warning for gap in admitted.prepared.gaps)]
    warnings += _vocabulary_warnings(admitted.head, admitted.route)
    return StoredMessage(
        id=admitted.id,
        sender=envelope.sender.application,
        client_id=submission.id or admitted.id,
        content_hash=content_hash,
        receiver=envelope.receiver.application,
        feed=admitted.route.feed.name,
        request_id=submission.request_id,
        records=sum(part.rows for part in envelope.records),
        accepted_at=envelope.clock,
        intake={"input": submission.source.name, "reading": table.reading, "warnings": warnings},
        envelope=envelope.to_json(),
    )


def _store_row(context: Context, stored: StoredMessage, admitted: _Admitted) -> None:
    if context.bus:
        stored.deadline = now() + timedelta(seconds=context.timing.deadline_seconds)
    with context.database.write() as session:
        admitted.route.store(session)
        if stored.request_id:
            requests.close(session, stored.request_id, RequestState.ANSWERED)
        note_gaps(session, admitted.prepared.gaps)
        insert(session, stored)


def _within_limits(table: Table, source: Source, limits: Limits) -> Iterator[pl.DataFrame]:
    """Parquet is small until it is read, so its size is counted here."""
    is_small = source.size * 3 <= limits.value_bytes and table.reading["format"] != "parquet"
    total = 0
    for batch in table.batches():
        for key, dtype in () if is_small else batch.schema.items():
            if dtype in (pl.String, pl.List(pl.String)):
                texts = batch.select(ROW, key)
                texts = texts if dtype == pl.String else texts.explode(key, empty_as_null=True)
                sizes = texts[key].str.len_bytes().cast(pl.Int64)
                total += int(sizes.sum())
                if rows := texts[ROW].filter(sizes > limits.value_bytes).head(1).to_list():
                    raise limits.exceeded("value_bytes", Place(source.name, rows[0]))
        if table.reading["format"] == "parquet":
            limits.enforce("message_bytes", total + batch[RECORD][-1] * batch.width, source.place)
        yield batch


def _vocabulary_warnings(message: Message, route: Route) -> list[str]:
    """A sender cannot choose its vocabulary: that would let it rename a term past the rules."""
    actual = route.sender.vocabulary if route.sender else None
    if actual is None or message.vocabulary in (None, actual):
        return []
    return [f"the message names the vocabulary '{message.vocabulary}', but is read in '{actual}'"]
