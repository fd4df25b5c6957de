"""A parsed message gets its route, its plan and its rulings, and its records are stored."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from sqlmodel import Session

from fcd.errors import FcdError
from fcd.messages.model import Message
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.scoring.absent_terms import (
    AbsentTermError,
    near_names,
    refuse_absent_terms,
    refuse_renamed_terms,
)
from fcd.scoring.weights import Weights
from fcd.tables.table import Shape, Table
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Span, Tip
from fcd_manager.feeds.planning import BoundPlan, Planner, new_envelope
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import Route, find_route
from fcd_manager.feeds.tables import Feed, StoredRequest, new_id
from fcd_manager.history.checking.batches import ArrivingMessage
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.history.recording import first_key
from fcd_manager.history.storage import log_entries
from fcd_manager.history.storage.stored_records import names_in
from fcd_manager.publish import message_kinds
from fcd_manager.publish.history_checks import HistoryChecks, notice_of
from fcd_manager.requests import requests
from fcd_manager.requests.answers import Answer
from fcd_manager.results.changes import NO_CHANGES, RECORD_KEY, stored_keys
from fcd_manager.results.identity import KEY, is_keyed
from fcd_manager.submissions.client_ids import sent_before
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
from fcd_runtime.bus.envelope import Envelope, EnvelopeMessage, folder_of
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database


@dataclass(frozen=True)
class ParsedSubmission:
    """A parsed submission is one whose file has been read into a table and a message's head."""

    submission: Submission
    table: Table
    head: Message
    content_hash: str
    deleted: pl.DataFrame | None = None
    """A retried message brings the keys that it deletes, since they are no part of its table."""
    merged_through: int | None = None
    """A partial update has been laid over the feed's records as they were after this entry."""


@dataclass(frozen=True)
class RoutedPlan:
    """A routed plan is the route, plan and checks of messages with one feed, rules and columns."""

    route: Route
    bound: BoundPlan
    rule_version: int | None
    history: HistoryChecks
    answer: Answer | None
    needs_snapshot: bool
    """The feed has got its first key, and lacks the earlier records to which a delta would add."""

    def rulings_and_claims(self, message: ArrivingMessage) -> RulingsAndClaims:
        if self.needs_snapshot and not message.is_snapshot:
            raise first_key.refusal_of_a_delta(self.route.feed)
        found = self.history.rulings_and_claims(message)
        return self.answer.without_other_fixes(found, self.history.bind) if self.answer else found


@dataclass(frozen=True)
class PreparedMessage:
    """A prepared message has its records and plan stored, and lacks only its entry in the log."""

    route: Route
    rulings_and_claims: RulingsAndClaims
    envelope: Envelope
    row: dict[str, Any]
    """The row of `StoredMessage` has these values, and the envelope."""
    decisions: int | None
    """The log counted so many stewards' decisions before the rulings were looked up."""
    merged_through: int | None

    def with_rulings(self, store: RecordStore, rulings: pl.DataFrame) -> "PreparedMessage":
        if rulings.is_empty():
            return self
        (message,), folder = self.envelope.messages, folder_of(self.envelope.id, "records")
        payload = (*message.rulings, store.payloads.put_alone(folder, rulings))
        envelope = replace(self.envelope, messages=(replace(message, rulings=payload),))
        return replace(self, envelope=envelope)

    def is_outdated(self, store: RecordStore, session: Session, tip: Tip) -> bool:
        """Tell whether the log has since got a decision, or a record that this one builds on."""
        if self.decisions not in (None, tip.decisions):
            return True
        if self.merged_through in (None, tip.head):
            return False
        since = Span(self.route.feed.name, self.merged_through or 0, tip.head)
        keys = names_in(store, self.envelope)[KEY].to_list()
        return log_entries.concerns(store, session, since, keys)


def plan_all(
    intake: Intake, caller: Caller, messages: Sequence[ParsedSubmission]
) -> list[RoutedPlan | Outcome]:
    """Give each message's plan, or its refusal, or its receipt if it was sent before.

    Messages that arrive together are mostly alike, so the database is asked once for them.
    """
    plans: dict[Hashable, RoutedPlan] = {}

    def plan(parsed: ParsedSubmission) -> RoutedPlan | ReceiptView:
        given, table, shape = parsed.submission, parsed.table, parsed.table.shape
        if repeated := earlier.get(given.id):
            return repeated_receipt(repeated, parsed.content_hash)
        inside = [party.rules.fingerprint for party in parsed.head.parties]
        rules = (given.rule_set, given.rules and given.rules.sha256, *inside)
        key = (given.to, given.feed, given.request_id, rules, shape)
        if key not in plans:
            intake.throttle.refuse_if_behind(session, caller.name)
            plans[key] = plan_for(intake.logs, session, caller, parsed)
        routed = plans[key]
        if (flat := table.flat_names) is not None:
            # A program's own records are read before their feed's terms are known.
            hold_misplaced_objects(table, routed.bound.plan.expected_terms, flat)
            if table.shape != shape:
                return plan(parsed)
        _refuse_unfit_columns(intake.database, table, routed)
        return routed

    with intake.database.read() as session:
        earlier = sent_before(session, caller, (each.submission.id for each in messages))
        return [or_refusal(plan, each) for each in messages]


def plan_for(
    logs: FeedLogs, session: Session, caller: Caller, parsed: ParsedSubmission
) -> RoutedPlan:
    """Plan a message, whatever its sender has sent before, and whatever still waits."""
    store, submission, shape = logs.store, parsed.submission, parsed.table.shape
    route, request = route_of(session, caller, submission)
    store.limits.enforce("terms", len(shape.columns), submission.source.place)
    planner, inside = Planner(store, session, route), [party.rules for party in parsed.head.parties]
    parties = planner.feeds_and_providers_rules(submission.rule_set, submission.rules, inside)
    levels, answer = {}, None
    if request is not None:
        requests.refuse_if_closed(request)
        answer = Answer(planner, request, parties, shape)
        parties, shape, levels = answer.parties, answer.shape, request.demands["levels"]

    def bind(wider: Shape) -> BoundPlan:
        with logs.database.read() as later:
            return Planner(store, later, route).bind(parties, wider, levels)

    bound = planner.bind(parties, shape, levels)
    history = HistoryChecks(logs, session, route.feed.name, bound, bind)
    may_lack = history.has_expired and is_keyed(bound.plan) and not answer
    needs_snapshot = may_lack and first_key.lacks_earlier(store, session, route.feed.name)
    return RoutedPlan(route, bound, planner.rule_version, history, answer, needs_snapshot)


def route_of(
    session: Session, caller: Caller, submission: Submission
) -> tuple[Route, StoredRequest | None]:
    """Find a message's route, and the request that it answers and on whose feed it goes back."""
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


def _refuse_unfit_columns(database: Database, table: Table, routed: RoutedPlan) -> None:
    program = routed.bound.program
    only_deletes = bool(table.deletions) and next(table.batches(()), None) is None
    is_whole = not (routed.answer or table.is_partial or only_deletes)
    try:
        refuse_absent_terms(program, is_whole=is_whole)
    except AbsentTermError:  # a steward can mend it by mapping the near name
        near = near_names(program)
        if gaps := [gap for gap in routed.bound.gaps if gap.term in near]:
            with database.write(durable=False) as session:
                note_gaps(session, gaps)
        raise
    refuse_renamed_terms(program, table)


def with_whole_records(
    logs: FeedLogs, parsed: ParsedSubmission, routed: RoutedPlan
) -> ParsedSubmission:
    """Make whole records of a partial update. Any other message stays as it is."""
    feed, program = routed.route.feed.name, routed.bound.program
    if not (parsed.table.is_partial and is_keyed(program.plan)) or routed.answer:
        return parsed
    table, head = message_kinds.laid_over_last_sent(logs, feed, parsed.table, program)
    return replace(parsed, table=table, merged_through=head)


def prepare(store: RecordStore, parsed: ParsedSubmission, routed: RoutedPlan) -> PreparedMessage:
    """Store a message's records, plan and rulings, and make its envelope and its row."""
    submission, table, head = parsed.submission, parsed.table, parsed.head
    route, program, source = routed.route, routed.bound.program, submission.source
    feed, message_id, clock, is_answer = route.feed, new_id(), now(), routed.answer is not None
    is_snapshot, notes = message_kinds.snapshot_or_delta(feed, submission, table, head.is_snapshot)
    if (deleted := parsed.deleted) is None:
        deleted = message_kinds.deleted_keys(table, program, submission)
    table, about_answer = routed.answer.cut(table, source) if routed.answer else (table, {})
    keys, changes = deleted[RECORD_KEY].to_list(), NO_CHANGES
    try:
        weights = Weights(program, table, source.name)
        records, weight = stored_records(store, weights, source, folder_of(message_id, "records"))
        table, count = weights.table if records[1:] else table, sum(part.rows for part in records)
        sent = ArrivingMessage(message_id, feed, table, count, clock, is_snapshot, is_answer, keys)
        found = routed.rulings_and_claims(sent)
        if keys:
            changes = replace(changes, deleted=stored_keys(store.payloads, message_id, deleted))
        origin = (source.size, source.sha256, (*head.provenance, *submission.provenance))
        message = EnvelopeMessage(
            message_id,
            clock,
            count,
            *origin,
            deleted=len(keys),
            is_part=sent.is_part,
            weight=weight,
        )
        envelope = new_envelope(
            store, route, found.bound.program, message, found.shape, records, feed.engine
        )
    except BaseException:
        store.blobs.remove(folder_of(message_id))
        raise
    gaps = [gap.warning for gap in found.bound.gaps]
    warnings = [*table.warnings, *gaps, *warnings_of(head, route, found), *notes]
    about_input = {"input": source.name, "reading": table.reading, "warnings": warnings}
    row = {
        "id": message_id,
        "sender": route.source.name,
        "client_id": submission.id or message_id,
        "content_hash": parsed.content_hash,
        "receiver": route.destination.name,
        "feed": feed.name,
        "request_id": submission.request_id,
        "records": count,
        "accepted_at": clock,
        "came_by_kafka": submission.came_by_kafka,
        "is_snapshot": is_snapshot,
        "needs_history": not is_answer and bool(is_snapshot or keys or found.has_fixed_keys),
        "changes": changes.to_json(),
        "rule_set": feed.rule_set,
        "rule_version": routed.rule_version,
        "intake": about_input | about_answer | _how_sent(submission),
    }
    decisions = routed.history.decisions
    prepared = PreparedMessage(route, found, envelope, row, decisions, parsed.merged_through)
    return prepared.with_rulings(store, found.rulings)


def _how_sent(submission: Submission) -> dict[str, Any]:
    source = submission.source
    given = {
        "location": source.location if isinstance(source, Handover) else submission.location,
        # By these, an edit can tell whether the same message would still be taken.
        "rule_set": submission.rule_set,
        "names_no_feed": None if submission.feed or submission.request_id else True,
        "said_snapshot": submission.snapshot,
    }
    return {name: value for name, value in given.items() if value is not None}


def warnings_of(head: Message, route: Route, found: RulingsAndClaims) -> list[str]:
    """Warn of stewards' rulings, and of a vocabulary that the head names in vain.

    A sender cannot choose its vocabulary: that would let it rename a term past the rules.
    """
    named, warnings = head.vocabulary, notice_of(found.rulings)
    if route.sender and named not in (None, actual := route.sender.vocabulary):
        return [f"the message names the vocabulary '{named}', but is read in '{actual}'", *warnings]
    return warnings
