"""Accepts providers' records: fixes their plans, and stores them in one transaction."""

import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlmodel import Session, select

from fcd.access import Caller
from fcd.bus.envelope import FORMAT_VERSION, Carried, Endpoint, Envelope, folder_of
from fcd.errors import FcdError
from fcd.messages.model import Message
from fcd.rules.model import Role
from fcd.storage.bulk import among, insert_all
from fcd.storage.columns import now
from fcd.tables.table import Table
from fcd_dictionary.unknown_terms import note_gaps
from fcd_manager import requests
from fcd_manager.context import Context
from fcd_manager.planning import Planner, Prepared
from fcd_manager.records import stored_records
from fcd_manager.routing import Route, find_route
from fcd_manager.submission import Outcome, ReceiptView, Submission, attempt, repeated_receipt
from fcd_manager.tables import Feed, RequestState, StoredMessage, StoredRequest, new_id

_log = logging.getLogger("fcd.manager")


@dataclass(frozen=True)
class Arrival:
    """A submission that has been read."""

    submission: Submission
    table: Table
    head: Message
    content_hash: str


@dataclass(frozen=True)
class _Admitted:
    """It lacks only its row in the database."""

    route: Route
    prepared: Prepared
    envelope: Envelope
    row: dict[str, Any]


def admit_all(context: Context, caller: Caller, arrivals: Sequence[Arrival]) -> list[Outcome]:
    """For each its receipt, or why it is refused and nothing of it is stored."""
    with context.database.read() as session:
        admission = _Admission(context, session, caller, arrivals)
        planned = [attempt(admission.plan, arrival) for arrival in arrivals]
    steps = [
        attempt(_with_records_stored, context, arrival, *step) if isinstance(step, tuple) else step
        for arrival, step in zip(arrivals, planned, strict=True)
    ]
    admitted = [step for step in steps if isinstance(step, _Admitted)]
    outcomes = iter(_accept(context, caller, admitted) if admitted else ())
    return [next(outcomes) if isinstance(step, _Admitted) else step for step in steps]


def sent_before(
    session: Session, caller: Caller, client_ids: Iterable[str | None]
) -> dict[str | None, StoredMessage]:
    given = [each for each in client_ids if each and each.isprintable()]
    if not given:
        return {}
    own = select(StoredMessage).filter_by(sender=caller.name)
    found = session.exec(own.where(among(session, StoredMessage.client_id, given)))
    return {message.client_id: message for message in found}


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


class _Admission:
    """Messages that arrive together are mostly alike, so the database is asked once for them."""

    def __init__(
        self, context: Context, session: Session, caller: Caller, arrivals: Sequence[Arrival]
    ) -> None:
        self._context, self._session, self._caller = context, session, caller
        self._earlier = sent_before(session, caller, (each.submission.id for each in arrivals))
        self._plans: dict[Hashable, tuple[Route, Prepared]] = {}

    def plan(self, arrival: Arrival) -> ReceiptView | tuple[Route, Prepared]:
        given = arrival.submission
        if earlier := self._earlier.get(given.id):
            return repeated_receipt(earlier, arrival.content_hash)
        way = (given.to, given.feed, given.request_id)
        inside = [party.rules.fingerprint for party in arrival.head.parties]
        key = (
            way,
            given.rule_set,
            given.rules and given.rules.sha256,
            *inside,
            arrival.table.shape,
        )
        if key not in self._plans:
            self._plans[key] = self._plan_anew(arrival)
        return self._plans[key]

    def _plan_anew(self, arrival: Arrival) -> tuple[Route, Prepared]:
        context, submission, shape = self._context, arrival.submission, arrival.table.shape
        context.throttle.refuse_if_behind(self._session, self._caller.name)
        route, request = route_of(self._session, self._caller, submission)
        context.limits.enforce("terms", len(shape.columns), submission.source.place)
        planner = Planner(context, self._session, route)
        parties = planner.feeds_rules() + planner.own_rules(
            route.source,
            Role.PROVIDER,
            registered=submission.rule_set,
            document=submission.rules,
            inside=[party.rules for party in arrival.head.parties],
        )
        if request is None:
            return route, planner.prepare(parties, shape, {})
        requests.refuse_if_closed(request)
        parties += planner.requesters_rules(request)
        return route, planner.prepare(parties, shape, request.demands["levels"])


def _with_records_stored(
    context: Context, arrival: Arrival, route: Route, prepared: Prepared
) -> _Admitted:
    submission, table, message_id = arrival.submission, arrival.table, new_id()
    try:
        records = stored_records(
            context, table, submission.source, folder_of(message_id, "records")
        )
        plan = context.workshop.plans.put(prepared.plan)
    except BaseException:
        context.workshop.blobs.remove(folder_of(message_id))
        raise
    source, count = submission.source, sum(part.rows for part in records)
    provenance = (*arrival.head.provenance, *submission.provenance)
    message = Carried(message_id, now(), count, source.size, source.sha256, provenance)
    envelope = Envelope(
        (message,),
        prepared.services,
        plan,
        Endpoint(route.source.name, route.source.organization),
        Endpoint(route.destination.name, route.destination.organization),
        table.shape,
        records,
        route.feed.engine,
        format_version=FORMAT_VERSION,
    )
    warnings = [*table.warnings, *(gap.warning for gap in prepared.gaps)]
    warnings += _vocabulary_warnings(arrival.head, route)
    row = {
        "id": message_id,
        "sender": envelope.sender.application,
        "client_id": submission.id or message_id,
        "content_hash": arrival.content_hash,
        "receiver": envelope.receiver.application,
        "feed": route.feed.name,
        "request_id": submission.request_id,
        "records": count,
        "accepted_at": message.clock,
        "came_by_kafka": submission.came_by_kafka,
        "intake": {"input": source.name, "reading": table.reading, "warnings": warnings},
        "envelope": envelope.to_json().decode(),
    }
    return _Admitted(route, prepared, envelope, row)


def _accept(context: Context, caller: Caller, admitted: Sequence[_Admitted]) -> list[Outcome]:
    refusal = attempt(_store_rows, context, admitted)
    if refusal is not None and len(admitted) > 1:
        return [outcome for each in admitted for outcome in _accept(context, caller, [each])]
    rows = [each.row for each in admitted]
    if refusal is not None:
        # After any other error the commit may have happened all the same, so the blobs stay.
        context.workshop.blobs.remove(folder_of(rows[0]["id"]))
        with context.database.read() as session:  # a retry may have overtaken this call
            earlier = sent_before(session, caller, [rows[0]["client_id"]]).get(rows[0]["client_id"])
        return [attempt(repeated_receipt, earlier, rows[0]["content_hash"]) if earlier else refusal]
    context.metrics.messages.labels("accepted").inc(len(rows))
    facts = {"sender": caller.name, "records": sum(row["records"] for row in rows)}
    _log.info("accepted", extra={"message_ids": [row["id"] for row in rows], **facts})
    if context.bus:
        context.bus.send(*(each.envelope for each in admitted))
    return [ReceiptView(**row, warnings=row["intake"]["warnings"]) for row in rows]


def _store_rows(context: Context, admitted: Sequence[_Admitted]) -> None:
    deadline = now() + timedelta(seconds=context.timing.deadline_seconds) if context.bus else None
    with context.database.write() as session:
        for route in {each.route.feed.name: each.route for each in admitted}.values():
            route.store(session)
        for request_id in filter(None, (each.row["request_id"] for each in admitted)):
            requests.close(session, request_id, RequestState.ANSWERED)
        note_gaps(session, (gap for each in admitted for gap in each.prepared.gaps))
        insert_all(session, StoredMessage, [each.row for each in admitted], {"deadline": deadline})


def _vocabulary_warnings(message: Message, route: Route) -> list[str]:
    """A sender cannot choose its vocabulary: that would let it rename a term past the rules."""
    if message.vocabulary is None or not route.sender:
        return []
    actual = route.sender.vocabulary
    cause = f"the message names the vocabulary '{message.vocabulary}', but is read in '{actual}'"
    return [] if message.vocabulary == actual else [cause]
