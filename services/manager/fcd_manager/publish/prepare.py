"""Admits providers' records: fixes their plans, stores them, and finds their rulings."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import polars as pl
from sqlmodel import Session

from fcd.errors import FcdError
from fcd.messages.model import Message
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.rules.model import Role
from fcd.scoring.absent_terms import (
    AbsentTermError,
    near_names,
    refuse_absent_terms,
    refuse_renamed_terms,
)
from fcd.scoring.weights import Weights, is_slow_to_start
from fcd.tables.table import Shape, Table
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Span, Tip
from fcd_manager.feeds.planning import BoundPlan, Planner
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import Route, find_route
from fcd_manager.feeds.tables import Feed, StoredRequest, new_id
from fcd_manager.history.checking.batches import ArrivingMessage
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.history.recording import first_key
from fcd_manager.history.storage import log_entries
from fcd_manager.history.storage.stored_records import names_in
from fcd_manager.publish import message_kinds
from fcd_manager.publish.append import PreparedMessage, accept, sent_before
from fcd_manager.publish.earlier_failures import EarlierFailures
from fcd_manager.publish.history_checks import HistorySummary, notice_of, rulings_and_claims_of
from fcd_manager.requests import requests
from fcd_manager.requests.answers import Answer
from fcd_manager.results.changes import NO_CHANGES, RECORD_KEY, stored_keys
from fcd_manager.results.identity import KEY, is_keyed
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.records import stored_records
from fcd_manager.submissions.submission import (
    Outcome,
    ReceiptView,
    Submission,
    or_refusal,
    repeated_receipt,
)
from fcd_runtime.bus.envelope import FORMAT_VERSION, Endpoint, Envelope, EnvelopeMessage, folder_of
from fcd_runtime.callers import Caller
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.columns import now


@dataclass(frozen=True)
class ParsedSubmission:
    """A submission that has been read."""

    submission: Submission
    table: Table
    head: Message
    content_hash: str
    deleted: pl.DataFrame | None = None
    """These are the keys that it deletes, where they have been found before."""
    merged_through: int | None = None
    """It was a partial update, and is completed from the log as far as this entry."""


@dataclass(frozen=True)
class RoutedPlan:
    """What alike messages share."""

    route: Route
    prepared: BoundPlan
    rule_version: int | None
    failures: EarlierFailures
    prepare_for: Callable[[Shape], BoundPlan]
    """For when a steward's fix adds a column."""
    answer: Answer | None
    needs_snapshot: bool

    def precedents(
        self, logs: FeedLogs, message: ArrivingMessage
    ) -> tuple[HistorySummary, RulingsAndClaims]:
        if self.needs_snapshot and not message.is_snapshot:
            raise first_key.refusal_of_a_delta(self.route.feed)
        past = self.failures.past_for(message)
        found = rulings_and_claims_of(logs, message, past, self.prepared, self.prepare_for)
        if self.answer:
            found = self.answer.without_other_fixes(found, self.prepare_for)
        return past, found


def admit_all(
    intake: Intake, caller: Caller, arrivals: Sequence[ParsedSubmission]
) -> list[Outcome]:
    """For each its receipt, or why it is refused and nothing of it is stored."""
    outcomes: list[Outcome] = []
    # A partial update builds on those before it, so they must be in the log first.
    for is_partial, alike in groupby(arrivals, lambda arrival: arrival.table.is_partial):
        own = list(alike)
        if not is_partial:
            with suppress(OutdatedError):
                outcomes += _admit_together(intake, caller, own)
                continue
        alone = (partial(_admit_alone, intake, caller, arrival) for arrival in own)
        outcomes += [or_refusal(log.until_done, each) for each in alone]
    return outcomes


def _admit_alone(intake: Intake, caller: Caller, arrival: ParsedSubmission) -> Outcome:
    """Stewards' decisions wait meanwhile, or a large message might never catch up with them."""
    with intake.logs.database.read() as session:
        planned = _Admission(intake, session, caller, [arrival]).plan(arrival)
    if not isinstance(planned, RoutedPlan):
        return planned
    with log.decisions_held(intake.logs.database, planned.route.feed.name):
        return _admit_together(intake, caller, [completed(intake.logs, arrival, planned)])[0]


def completed(logs: FeedLogs, arrival: ParsedSubmission, planned: RoutedPlan) -> ParsedSubmission:
    """Make whole records of a partial update. Any other message stays as it is."""
    feed, program = planned.route.feed.name, planned.prepared.program
    if not (arrival.table.is_partial and is_keyed(program.plan)) or planned.answer:
        return arrival
    table, head = message_kinds.completed(logs, feed, arrival.table, program)
    return replace(arrival, table=table, merged_through=head)


def plan_for(
    intake: Intake, session: Session, caller: Caller, arrival: ParsedSubmission
) -> RoutedPlan:
    """Plan it whatever its sender has sent before, and whatever still waits."""
    return _Admission(intake, session, caller, ()).plan_anew(arrival)


def _admit_together(
    intake: Intake, caller: Caller, arrivals: Sequence[ParsedSubmission]
) -> list[Outcome]:
    with intake.logs.database.read() as session:
        admission = _Admission(intake, session, caller, arrivals)
        planned = [or_refusal(admission.plan, arrival) for arrival in arrivals]
    steps = [
        or_refusal(_with_records_stored, intake.logs, arrival, step)
        if isinstance(step, RoutedPlan)
        else step
        for arrival, step in zip(arrivals, planned, strict=True)
    ]
    admitted = [step for step in steps if isinstance(step, PreparedMessage)]
    outcomes = iter(accept(intake.logs, caller, admitted) if admitted else ())
    return [next(outcomes) if isinstance(step, PreparedMessage) else step for step in steps]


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
        self, intake: Intake, session: Session, caller: Caller, arrivals: Sequence[ParsedSubmission]
    ) -> None:
        self._intake, self._session, self._caller = intake, session, caller
        self._earlier = sent_before(session, caller, (each.submission.id for each in arrivals))
        self._plans: dict[Hashable, RoutedPlan] = {}

    def plan(self, arrival: ParsedSubmission) -> ReceiptView | RoutedPlan:
        given = arrival.submission
        if earlier := self._earlier.get(given.id):
            return repeated_receipt(earlier, arrival.content_hash)
        way = (given.to, given.feed, given.request_id)
        inside = [party.rules.fingerprint for party in arrival.head.parties]
        rules = (given.rule_set, given.rules and given.rules.sha256, *inside)
        key = (way, rules, arrival.table.shape)
        if key not in self._plans:
            self._intake.throttle.refuse_if_behind(self._session, self._caller.name)
            self._plans[key] = self.plan_anew(arrival)
        planned, table = self._plans[key], arrival.table
        if (flat := table.flat_names) is not None:
            shape = table.shape
            # A program's own records are read before their feed's terms are known.
            hold_misplaced_objects(table, planned.prepared.plan.expected_terms, flat)
            if table.shape != shape:
                return self.plan(arrival)
        only_deletes = bool(table.deletions) and next(table.batches(()), None) is None
        is_whole = not (planned.answer or table.is_partial or only_deletes)
        try:
            refuse_absent_terms(planned.prepared.program, is_whole=is_whole)
        except AbsentTermError:  # a steward can mend it by mapping the near name
            near = near_names(planned.prepared.program)
            if gaps := [gap for gap in planned.prepared.gaps if gap.term in near]:
                with self._intake.logs.database.write(durable=False) as session:
                    note_gaps(session, gaps)
            raise
        refuse_renamed_terms(planned.prepared.program, table)
        return planned

    def plan_anew(self, arrival: ParsedSubmission) -> RoutedPlan:
        intake, submission, shape = self._intake, arrival.submission, arrival.table.shape
        route, request = route_of(self._session, self._caller, submission)
        intake.logs.store.limits.enforce("terms", len(shape.columns), submission.source.place)
        planner = Planner(intake.logs.store, self._session, route)
        parties = planner.feeds_rules() + planner.own_rules(
            route.source,
            Role.PROVIDER,
            registered=submission.rule_set,
            document=submission.rules,
            inside=[party.rules for party in arrival.head.parties],
        )
        levels, answer = {}, None
        if request is not None:
            requests.refuse_if_closed(request)
            answer = Answer(planner, request, parties, shape)
            parties, shape, levels = answer.parties, answer.shape, request.demands["levels"]

        def prepare_for(wider: Shape) -> BoundPlan:
            with intake.logs.database.read() as session:
                return Planner(intake.logs.store, session, route).prepare(parties, wider, levels)

        prepared = planner.prepare(parties, shape, levels)
        past = HistorySummary.of(self._session, route.feed.name, prepared)
        failures = EarlierFailures(
            intake.logs.database, intake.logs.store, route.feed.name, prepared, past
        )
        may_lack = past.has_expired and is_keyed(prepared.plan) and not answer
        lacks = may_lack and first_key.lacks_earlier(
            intake.logs.store, self._session, route.feed.name
        )
        return RoutedPlan(
            route, prepared, planner.rule_version, failures, prepare_for, answer, lacks
        )


def _with_records_stored(
    logs: FeedLogs, arrival: ParsedSubmission, planned: RoutedPlan
) -> PreparedMessage:
    store = logs.store
    submission, table, message_id = arrival.submission, arrival.table, new_id()
    route, source, clock = planned.route, submission.source, now()
    is_snapshot, notes = message_kinds.snapshot_or_delta(
        route.feed, submission, table, arrival.head.is_snapshot
    )
    is_answer, deleted, changes = planned.answer is not None, arrival.deleted, NO_CHANGES
    if deleted is None:
        deleted = message_kinds.deleted_keys(table, planned.prepared.program, submission)
    table, told = planned.answer.cut(table, source) if planned.answer else (table, {})
    try:
        weights = Weights(planned.prepared.program, table, source.name)
        records, weight = stored_records(store, weights, source, folder_of(message_id, "records"))
        table = weights.table if records[1:] else table
        count, keys = sum(part.rows for part in records), deleted[RECORD_KEY].to_list()
        arriving = ArrivingMessage(
            message_id, route.feed, table, count, clock, is_snapshot, is_answer, keys
        )
        past, found = planned.precedents(logs, arriving)
        plan = store.plans.put(found.prepared.plan)
        if keys:
            stored = stored_keys(store.payloads, message_id, deleted)
            changes = replace(changes, deleted=stored)
    except BaseException:
        store.blobs.remove(folder_of(message_id))
        raise
    provenance = (*arrival.head.provenance, *submission.provenance)
    sent = (source.size, source.sha256, provenance)
    carried = EnvelopeMessage(
        message_id, clock, count, *sent, deleted=len(keys), is_part=arriving.is_part
    )
    envelope = Envelope(
        (replace(carried, weight=weight),),
        found.prepared.services,
        plan,
        Endpoint(route.source.name, route.source.organization),
        Endpoint(route.destination.name, route.destination.organization),
        found.shape,
        records,
        route.feed.engine,
        is_slow=is_slow_to_start(found.prepared.program),
        format_version=FORMAT_VERSION,
    )
    warnings = [*table.warnings, *(gap.warning for gap in found.prepared.gaps)]
    warnings += [*warnings_of(arrival, route, found), *notes]
    location = source.location if isinstance(source, Handover) else submission.location
    given = {
        "location": location,
        # By these, an edit can tell whether the same message would still be taken.
        "rule_set": submission.rule_set,
        "names_no_feed": None if submission.feed or is_answer else True,
        "said_snapshot": submission.snapshot,
    }
    more = told | {name: value for name, value in given.items() if value is not None}
    facts = {
        "id": message_id,
        "sender": envelope.sender.application,
        "client_id": submission.id or message_id,
        "content_hash": arrival.content_hash,
        "receiver": envelope.receiver.application,
        "feed": route.feed.name,
        "request_id": submission.request_id,
        "records": count,
        "accepted_at": clock,
        "came_by_kafka": submission.came_by_kafka,
        "is_snapshot": is_snapshot,
        "needs_history": not is_answer and bool(is_snapshot or keys or found.has_fixed_keys),
        "changes": changes.to_json(),
        "rule_set": route.feed.rule_set,
        "rule_version": planned.rule_version,
        "intake": {"input": source.name, "reading": table.reading, "warnings": warnings} | more,
    }
    is_outdated = partial(_is_outdated, store, arrival, route.feed.name, past, envelope)
    admitted = PreparedMessage(route, found, envelope, facts, is_outdated)
    return admitted.with_rulings(store, found.rulings)


def _is_outdated(
    store: RecordStore,
    arrival: ParsedSubmission,
    feed: str,
    past: HistorySummary,
    envelope: Envelope,
    session: Session,
    tip: Tip,
) -> bool:
    """Tell whether a decision has come meanwhile, or a record that a partial update builds on."""
    if past.decisions not in (None, tip.decisions):
        return True
    if arrival.merged_through in (None, tip.head):
        return False
    since = Span(feed, arrival.merged_through or 0, tip.head)
    return log_entries.concerns(store, session, since, names_in(store, envelope)[KEY].to_list())


def warnings_of(arrival: ParsedSubmission, route: Route, found: RulingsAndClaims) -> list[str]:
    return [*_vocabulary_warnings(arrival.head, route), *notice_of(found.rulings)]


def _vocabulary_warnings(message: Message, route: Route) -> list[str]:
    """A sender cannot choose its vocabulary: that would let it rename a term past the rules."""
    if message.vocabulary is None or not route.sender:
        return []
    actual = route.sender.vocabulary
    cause = f"the message names the vocabulary '{message.vocabulary}', but is read in '{actual}'"
    return [] if message.vocabulary == actual else [cause]
