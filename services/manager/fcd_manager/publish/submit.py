"""A submission is parsed. Its records are then prepared and appended, or its request is opened."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from fcd.databases import TableAddress
from fcd.errors import EncodingError, FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.readers import read_table
from fcd.readers.data_sets import read_data_set
from fcd.readers.options import ReadOptions
from fcd.readers.xml.message import MESSAGE_START_BYTES, is_message
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Rule
from fcd.tables.table import Table, with_records_as_rows
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_manager.alerts.alerts import alert_refusal
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import DETECTED
from fcd_manager.feeds.planning import Planner
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.publish import prepare
from fcd_manager.publish.append import append_all
from fcd_manager.publish.prepare import ParsedSubmission, PreparedMessage, RoutedPlan
from fcd_manager.requests import requests
from fcd_manager.submissions.client_ids import sent_before
from fcd_manager.submissions.handovers import Handover
from fcd_manager.submissions.intake import Intake
from fcd_manager.submissions.submission import (
    Outcome,
    ReceiptView,
    Submission,
    checked_client_id,
    or_refusal,
    repeated_receipt,
)
from fcd_runtime.attempts import ATTEMPTS, CrashedError
from fcd_runtime.callers import Caller
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.database import Database

_STEP = "admission"
"""Crashes are counted under this name."""
_NESTED = re.compile(rb":[\s\[]*+{")
_WITH_RECORDS = (MessageType.MEASURE130, MessageType.MEASURE140, MessageType.RES)


def submit(intake: Intake, caller: Caller, submission: Submission) -> ReceiptView:
    """Store the submission whole, or raise its refusal and store nothing."""
    (outcome,) = submit_all(intake, caller, [submission])
    if isinstance(outcome, FcdError):
        raise outcome
    return outcome


def submit_all(intake: Intake, caller: Caller, submissions: Sequence[Submission]) -> list[Outcome]:
    """Give each submission's receipt or refusal. For many, this is far faster than `submit`."""
    named = [(_known_as(caller, each), each) for each in submissions]
    outcomes: list[Outcome] = []
    # One that was in hand when a process crashed is a group of its own, so it harms no other.
    for group in ATTEMPTS.apart(_STEP, named, lambda each: each[0]):
        try:
            with ATTEMPTS.at(_STEP, [name for name, _ in group]):
                outcomes += _submit_together(intake, caller, [each for _, each in group])
        except CrashedError as error:
            ((_, suspect),) = group
            outcomes.append(refusal := InputError(error.cause, suspect.source.place))
            _alert(intake.database, caller, suspect, refusal)
    return outcomes


def _submit_together(
    intake: Intake, caller: Caller, submissions: Sequence[Submission]
) -> list[Outcome]:
    """Parse them all, deal with each request, and then append those with records at one go."""
    # Each of these goes by the submission's position.
    outcomes: dict[int, Outcome] = {}
    with_records: dict[int, ParsedSubmission] = {}
    to_alert_if_refused: dict[int, Submission] = {}
    for position, parsed in enumerate(_parse_all(intake, caller, submissions)):
        if not isinstance(parsed, ParsedSubmission):
            outcomes[position] = parsed
            to_alert_if_refused[position] = submissions[position]
        elif parsed.head.type in _WITH_RECORDS:
            with_records[position] = parsed
            to_alert_if_refused[position] = parsed.submission
        else:  # a refused request raises no alert, as it is no message of a feed's sender
            outcomes[position] = or_refusal(_open_or_decline_request, intake, caller, parsed)
    appended = prepare_and_append(intake, caller, list(with_records.values()))
    outcomes.update(zip(with_records, appended, strict=True))

    if any(isinstance(getattr(each, "__cause__", None), OSError) for each in outcomes.values()):
        intake.store.blobs.try_writing()  # a file that cannot be read may tell of an outage
    for position, submission in to_alert_if_refused.items():
        if isinstance(outcome := outcomes[position], FcdError):
            _alert(intake.database, caller, submission, outcome)
    return [outcomes[position] for position in range(len(submissions))]


def _parse_all(
    intake: Intake, caller: Caller, submissions: Sequence[Submission]
) -> list[ParsedSubmission | Outcome]:
    """Give each submission parsed, or its refusal, or its receipt if it was sent before."""
    with intake.database.read() as session:
        earlier = sent_before(session, caller, (each.id for each in submissions))
    parser = _SubmissionParser(intake.database, intake.store, caller)

    def parse(submission: Submission) -> ParsedSubmission | ReceiptView:
        if submission.source.is_compressed:
            submission = _unpacked(submission, intake.store)
        if repeated := earlier.get(checked_client_id(submission.id)):
            return repeated_receipt(repeated, submission.content_hash)
        return parser.parse(submission)

    return [or_refusal(parse, each) for each in submissions]


def _open_or_decline_request(
    intake: Intake, caller: Caller, parsed: ParsedSubmission
) -> ReceiptView:
    """Do what a message without records asks for, or refuse its type."""
    submission, head = parsed.submission, parsed.head
    match head.type:
        case MessageType.REQ1_2:
            return requests.open_from_message(intake, caller, submission, parsed.table, head)
        case MessageType.ERROR if submission.request_id and head.error:
            receipt = requests.decline(intake.logs, caller, submission.request_id, head.error.cause)
            return receipt.model_copy(update={"client_id": submission.id or receipt.id})
        case MessageType.ERROR:
            raise InputError("to decline a request, give its correlation-id and an <error>")
        case _:
            raise FcdError(f"only FCD sends {head.type}")


def prepare_and_append(
    intake: Intake, caller: Caller, messages: Sequence[ParsedSubmission]
) -> list[Outcome]:
    """Give each message's receipt, or why it is refused and nothing of it is stored."""
    outcomes: list[Outcome] = []
    # A partial update builds on those before it, so they must be in the log first.
    for is_partial, alike in groupby(messages, lambda each: each.table.is_partial):
        group = list(alike)
        if not is_partial:
            with suppress(OutdatedError):  # if the feed changes meanwhile, they go one by one
                outcomes += _append_together(intake, caller, group)
                continue
        for each in group:
            attempt = partial(_append_while_decisions_wait, intake, caller, each)
            outcomes.append(or_refusal(log.until_done, attempt))
    return outcomes


def _append_together(
    intake: Intake, caller: Caller, messages: Sequence[ParsedSubmission]
) -> list[Outcome]:
    """Plan and prepare each message, and append all that get so far in one transaction."""
    plans = prepare.plan_all(intake, caller, messages)
    prepared = [
        or_refusal(prepare.prepare, intake.store, parsed, plan)
        if isinstance(plan, RoutedPlan)
        else plan  # it is refused already, or was sent before
        for parsed, plan in zip(messages, plans, strict=True)
    ]
    ready = [each for each in prepared if isinstance(each, PreparedMessage)]
    appended = iter(append_all(intake.logs, caller, ready) if ready else ())
    return [next(appended) if isinstance(each, PreparedMessage) else each for each in prepared]


def _append_while_decisions_wait(
    intake: Intake, caller: Caller, parsed: ParsedSubmission
) -> Outcome:
    """Append one message, and complete its records first if it is a partial update.

    Stewards' decisions wait meanwhile, or a large message might never get past them.
    """
    (routed,) = prepare.plan_all(intake, caller, [parsed])
    if not isinstance(routed, RoutedPlan):
        return routed
    with log.decisions_held(intake.database, routed.route.feed.name):
        whole = prepare.with_whole_records(intake.logs, parsed, routed)
        return _append_together(intake, caller, [whole])[0]


def read_records(logs: FeedLogs, caller: Caller, submission: Submission) -> ParsedSubmission:
    """Parse a submission as `submit` does, but refuse one that brings no records."""
    with ATTEMPTS.at("preview", [_known_as(caller, submission)]):
        submission = _unpacked(submission, logs.store)
        parsed = _SubmissionParser(logs.database, logs.store, caller).parse(submission)
    if (kind := parsed.head.type) not in _WITH_RECORDS:
        raise InputError(f"it is a {kind}, which brings no records", submission.source.place)
    return parsed


def _unpacked(submission: Submission, store: RecordStore) -> Submission:
    return replace(submission, source=submission.source.unpacked(store.limits))


def _known_as(caller: Caller, submission: Submission) -> str:
    """Name a submission by its content, which its sender may try again under another id."""
    content = or_refusal(lambda: submission.content_hash)
    return f"{caller.name} {content[:32] if isinstance(content, str) else 'unreadable'}"


def _alert(database: Database, caller: Caller, sent: Submission, refusal: FcdError) -> None:
    alert_refusal(database, caller, refusal, to=sent.to, feed=sent.feed, request_id=sent.request_id)


class _SubmissionParser:
    """One parser reads the files that a sender hands in together, with their feeds' settings."""

    def __init__(self, database: Database, store: RecordStore, caller: Caller) -> None:
        self._database, self._store, self._caller = database, store, caller
        self._options = ReadOptions(
            limits=store.limits,
            find_list=partial(_find_list, database, caller),
            small_batches=True,
            skip_result_rules=True,
            known_heads={},
        )
        self._options_for_xml = replace(self._options, format="xml")

    def parse(self, given: Submission) -> ParsedSubmission:
        """Read the records, and take from the message's head what the submission leaves open.

        The head's `origin` is never believed: the sender is whose token it is.
        """
        content_hash, table = given.content_hash, self.table_of(given)
        head = _head_of(table)
        submission = replace(
            given,
            to=given.to or head.destination,
            id=given.id or checked_client_id(head.id) or given.default_id,
            feed=given.feed or head.feed,
            request_id=given.request_id or head.correlation_id,
            rule_set=given.rule_set or head.rule_set,
        )
        return ParsedSubmission(submission, table, head, content_hash)

    def table_of(self, submission: Submission) -> Table:
        options = self._options_for(submission)
        try:
            return _read(submission, options)
        except EncodingError:
            # What looked like a program's own records was read without asking for its feed.
            is_named = options.encoding or submission.reader.encoding
            if is_named or not (submission.to or submission.request_id):
                raise
            if (encoding := self._options_of_feed(submission).encoding) is None:
                raise
            return _read(submission, replace(options, encoding=encoding))

    def _options_for(self, submission: Submission) -> ReadOptions:
        source = submission.source
        start = source.head(MESSAGE_START_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
        if start.startswith(b"[{"):
            # The client names the format of a program's own records, which may be nested.
            needs_feed = submission.reader.format != "json" and bool(_NESTED.search(start))
        elif start.startswith(b"<"):
            # A message may be a request, whose route runs the other way.
            needs_feed = not is_message(start)
            if not needs_feed and source.name.endswith(".xml"):
                return self._options_for_xml  # which spares detecting it again
        else:
            needs_feed = not start.startswith((b"[]", b"PAR1"))
        if needs_feed and (submission.to or submission.request_id):
            return self._options_of_feed(submission)
        return self._options

    def _options_of_feed(self, submission: Submission) -> ReadOptions:
        """Give the feed's reader settings, and the rules' terms, by which a header is found."""
        with self._database.read() as session:
            route, _request = prepare.route_of(session, self._caller, submission)
            planner = Planner(self._store, session, route)
            parties = planner.feeds_and_providers_rules(submission.rule_set, submission.rules)
        terms = frozenset(term for party in parties for term in party.rules.expected_terms)
        return replace(self._options, **route.feed.reader, expected_terms=terms)


def _read(submission: Submission, options: ReadOptions) -> Table:
    source = submission.source
    if submission.reader is not DETECTED:
        options = replace(options, **submission.reader.model_dump(exclude_none=True))
    if isinstance(source, Handover):
        table = read_data_set(source.members, options)[0]
    else:
        table = read_table(source, options)
    if "://" in source.name and TableAddress.parse(source.name):
        return with_records_as_rows(table)  # a database's rows travel as XML
    return table


def _head_of(table: Table) -> Message:
    head = table.context if isinstance(table.context, Message) else Message(MessageType.MEASURE140)
    if head.type is MessageType.RES:
        # It is being passed on. Its head and its rules were for its last exchange.
        return Message(head.type, provenance=head.provenance, is_snapshot=head.is_snapshot)
    return head


def _find_list(
    database: Database, caller: Caller, source: Node, rule: Rule
) -> ReferenceList | None:
    with database.read() as session:
        return list_finder(session, caller.owner())(source, rule)
