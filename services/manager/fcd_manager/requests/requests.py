"""A request is translated for its provider, and stays open until it is answered or ends."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import bindparam
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, select, update

from fcd.errors import ConflictError, FcdError, NotFoundError, Place
from fcd.expressions.sql import names_in
from fcd.lexicon import Gap, GapKind, refuse_if_strict
from fcd.messages.model import Message, RequestQuery
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.translation import RuleTranslator
from fcd.tables.table import Table
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.planning import Planner
from fcd_manager.feeds.routing import find_route
from fcd_manager.feeds.tables import (
    Delivery,
    DeliveryKind,
    DeliveryState,
    RequestState,
    StoredRequest,
    new_id,
)
from fcd_manager.submissions.client_ids import stored_forms
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import (
    ReceiptView,
    Submission,
    checked_client_id,
    hash_of,
    repeated_receipt,
)
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import RaceError, changed
from fcd_runtime.storage.pages import Page, Paging

_LONGEST_WAIT_SECONDS = 366 * 86_400
_EXPIRED = (
    select(StoredRequest)
    .filter_by(state=RequestState.OPEN.value)
    .where(StoredRequest.expires_at <= bindparam("now"))
    .limit(500)
)


class NewRequest(BaseModel):
    """A requester sends a request in this form, in its own vocabulary."""

    model_config = ConfigDict(extra="forbid")

    provider: str
    id: str | None = None
    feed: str | None = None
    terms: list[str] = []
    where: str | None = None
    rules: dict[str, Any] | None = None
    rule_set: str | None = None
    min_completeness: float | None = Field(default=None, ge=0, le=100)
    min_accuracy: float | None = Field(default=None, ge=0, le=100)
    expires_in: float | None = Field(
        default=None, gt=0, le=_LONGEST_WAIT_SECONDS, description="Seconds."
    )


class SentRequest(BaseModel):
    id: str
    client_id: str
    provider: str
    state: RequestState
    accepted_at: datetime
    expires_at: datetime

    @classmethod
    def of(cls, request: StoredRequest) -> "SentRequest":
        return cls.model_validate(request, from_attributes=True)


def open_request(
    intake: Intake,
    caller: Caller,
    new: NewRequest,
    inside: Sequence[RuleSet] = (),
    content_hash: str | None = None,
) -> ReceiptView:
    """Put a request in its provider's inbox. One in XML has rules `inside`, and a hash."""
    content_hash = content_hash or hash_of(new.model_dump())
    intake.store.limits.enforce("terms", len(new.terms))
    with intake.database.read() as session:
        if earlier := _sent_before(session, caller, new.id):
            return repeated_receipt(earlier, content_hash)
        intake.throttle.refuse_if_behind(session, caller.name)
        route = find_route(session, caller, new.provider, caller.name, new.feed)
        planner = Planner(intake.store, session, route)
        rules = None if new.rules is None else Source("the rules", json.dumps(new.rules).encode())
        parties = planner.own_rules(route.destination, Role.REQUESTER, new.rule_set, rules, inside)
        demands, forwarded, gaps = _translated(planner, parties, new)

    request_id, waits = new_id(), new.expires_in or intake.request_seconds
    request = StoredRequest(
        id=request_id,
        requester=caller.name,
        client_id=new.id or request_id,
        content_hash=content_hash,
        provider=new.provider,
        feed=route.feed.name,
        expires_at=now() + timedelta(seconds=waits),
        warnings=[gap.warning for gap in gaps],
        demands=demands,
        forwarded=forwarded,
    )
    delivery = Delivery(
        id=request_id,
        recipient=new.provider,
        sender=caller.name,
        kind=DeliveryKind.REQUEST.value,
        request_id=request_id,
        is_unannounced=True,
    )
    try:
        with intake.database.write() as session:
            route.store(session)
            note_gaps(session, gaps)
            session.add_all([request, delivery])
    except RaceError:  # a retry overtook this call
        with intake.database.read() as session:
            if earlier := _sent_before(session, caller, new.id):
                return repeated_receipt(earlier, content_hash)
        raise
    intake.logs.notify(new.provider)
    return ReceiptView.of(request)


def open_from_message(
    intake: Intake, caller: Caller, submission: Submission, table: Table, message: Message
) -> ReceiptView:
    query = message.query or RequestQuery()
    if submission.to is None:
        raise FcdError("the request names no provider; give the head a 'destination'")
    if submission.rules is not None:
        raise FcdError("a request in XML carries its rules inside")
    waits = (query.expires - now()).total_seconds() if query.expires else None
    new = NewRequest(
        provider=submission.to,
        id=submission.id,
        feed=submission.feed,
        # In the paper, a request lists its terms as a record without values.
        terms=list(query.terms) or [column.name for column in table.shape.columns],
        where=query.where,
        rule_set=submission.rule_set,
        min_completeness=query.min_completeness,
        min_accuracy=query.min_accuracy,
        expires_in=None if waits is None else min(max(waits, 0.001), _LONGEST_WAIT_SECONDS),
    )
    inside = [party.rules for party in message.parties]
    return open_request(intake, caller, new, inside, submission.content_hash)


def decline(logs: FeedLogs, caller: Caller, request_id: str, reason: str) -> ReceiptView:
    """Close a request, and tell its requester why. Declining again is harmless."""
    with logs.database.write() as session:
        request = addressed_to(session, caller, request_id)
        if request.state != RequestState.DECLINED:
            close(session, request_id, RequestState.DECLINED)
            session.add(_bad_news(request, f"'{caller.name}' declined the request: {reason}"))
    logs.notify(request.requester)
    return ReceiptView(id=request_id, client_id=request_id, accepted_at=now())


def expire_requests(logs: FeedLogs) -> None:
    with logs.database.read() as session:
        expired = session.exec(_EXPIRED, params={"now": now()}).all()
    for request in expired:
        with logs.database.write() as session:
            if _leave_open_state(session, request.id, RequestState.EXPIRED):
                cause = f"the request expired before '{request.provider}' answered"
                session.add(_bad_news(request, cause, RequestState.EXPIRED))
        logs.notify(request.requester)


def addressed_to(session: Session, caller: Caller, request_id: str) -> StoredRequest:
    request = session.get(StoredRequest, request_id)
    if request is None or request.provider != caller.name:
        raise NotFoundError(f"there is no request '{request_id}' addressed to you")
    return request


def refuse_if_closed(request: StoredRequest) -> None:
    is_late = request.state == RequestState.OPEN and request.expires_at <= now()
    if is_late or request.state != RequestState.OPEN:
        state = RequestState.EXPIRED if is_late else request.state
        raise ConflictError(f"the request '{request.id}' is already {state}")


def close(session: Session, request_id: str, state: RequestState) -> None:
    """Close an open request. Of two who do so at once, one is refused."""
    if not _leave_open_state(session, request_id, state):
        refuse_if_closed(session.get_one(StoredRequest, request_id, populate_existing=True))


def list_requests(
    session: Session, caller: Caller, state: RequestState | None, paging: Paging
) -> Page[SentRequest]:
    query = select(StoredRequest).filter_by(requester=caller.name)
    query = query.filter_by(state=state.value) if state else query
    return paging.of(session, query, [StoredRequest.id], SentRequest.of)


def _leave_open_state(session: Session, request_id: str, state: RequestState) -> bool:
    still_open = update(StoredRequest).filter_by(id=request_id, state=RequestState.OPEN.value)
    if not changed(session, still_open.values(state=state.value)):
        return False
    delivered = update(Delivery).where(col(Delivery.id) == request_id)
    changed(session, delivered.values(state=DeliveryState.ACKNOWLEDGED.value))
    return True


def _bad_news(
    request: StoredRequest, cause: str, code: RequestState = RequestState.DECLINED
) -> Delivery:
    return Delivery(
        recipient=request.requester,
        sender=request.provider,
        kind=DeliveryKind.FAILURE.value,
        request_id=request.id,
        error_code=code.value,
        error=cause,
        is_unannounced=True,
    )


def _sent_before(session: Session, caller: Caller, client_id: str | None) -> StoredRequest | None:
    if (client_id := checked_client_id(client_id)) is None:
        return None
    has_id = col(StoredRequest.client_id).in_(stored_forms(session, client_id))
    query = select(StoredRequest).filter_by(requester=caller.name).where(has_id)
    if request := session.exec(query).first():
        set_committed_value(request, "client_id", client_id)
    return request


def _translated(
    planner: Planner, parties: Sequence[Party], new: NewRequest
) -> tuple[dict[str, Any], dict[str, Any], list[Gap]]:
    """Give a request's `demands`, its `forwarded` form, and the gaps in its translation."""
    terms, where = new.terms, new.where
    levels = new.model_dump(include={"min_completeness", "min_accuracy"})
    requester = planner.route.receiver
    own = requester.vocabulary if requester else None
    parties = [
        replace(party, rules=replace(party.rules, vocabulary=party.rules.vocabulary or own))
        for party in parties
    ]
    asked = [*terms, *(names_in(Node(where, "'where'", Place("the request"))) if where else ())]
    plan = planner.plan(parties, names=(), levels={}, receivers_names=asked)
    gaps = list(dict.fromkeys(_gaps(plan, asked)))
    refuse_if_strict(gaps, [plan.sender, plan.receiver])

    translator = RuleTranslator(plan.receiver, plan.sender)
    theirs = [
        RuleTranslator(plan.lexicon_of(party), plan.sender).rules(party.rules) for party in parties
    ]
    for_provider = {
        "terms": [translator.term(term) for term in terms],
        "where": translator.sql(where) if where else None,
        "rules": [rules.to_document() for rules in theirs],
        "vocabulary": plan.sender.vocabulary if plan.sender else None,
        **levels,
    }
    query = {"terms": list(terms), "where": where, "vocabulary": own}
    documents = [party.rules.to_document() for party in parties]
    return {"rules": documents, "levels": levels, "query": query}, for_provider, gaps


def _gaps(plan: Plan, names: Sequence[str]) -> Iterator[Gap]:
    requester, provider = plan.receiver, plan.sender
    if requester is None:
        return
    for name in names:
        concept = requester.concept_of(name)
        if concept is None:
            yield requester.gap_for(name)
        elif provider and concept not in provider.terms:
            yield Gap(provider.vocabulary, name, GapKind.NAMELESS, concept)
