"""Reads what a sender hands in, and passes it on by its type."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fcd.databases import TableAddress
from fcd.errors import EncodingError, FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.readers import read_table
from fcd.readers.data_sets import read_data_set
from fcd.readers.options import ReadOptions
from fcd.readers.xml.message import MESSAGE_START_BYTES, is_message
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Role, Rule
from fcd.tables.table import Table, with_records_as_rows
from fcd_dictionary.lists.reference_lists import list_finder
from fcd_manager.alerts.alerts import alert_refusal
from fcd_manager.feeds.feeds import DETECTED
from fcd_manager.feeds.planning import Planner
from fcd_manager.publish import prepare
from fcd_manager.publish.append import sent_before
from fcd_manager.publish.prepare import ParsedSubmission
from fcd_manager.requests import requests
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
from fcd_runtime.storage.database import Database

_ADMISSION = "admission"
_NESTED = re.compile(rb":[\s\[]*+{")
_WITH_RECORDS = (MessageType.MEASURE130, MessageType.MEASURE140, MessageType.RES)


def submit(intake: Intake, caller: Caller, submission: Submission) -> ReceiptView:
    """Store it whole, or refuse it and store nothing."""
    (outcome,) = submit_all(intake, caller, [submission])
    if isinstance(outcome, FcdError):
        raise outcome
    return outcome


def submit_all(intake: Intake, caller: Caller, submissions: Sequence[Submission]) -> list[Outcome]:
    """As `submit` for each, with a refusal in place of the receipt, but far faster for many."""
    known = [(_known_as(caller, each), each) for each in submissions]
    outcomes: list[Outcome] = []
    for run in ATTEMPTS.apart(_ADMISSION, known, lambda each: each[0]):
        try:
            with ATTEMPTS.at(_ADMISSION, [name for name, _ in run]):
                outcomes += _submit_together(intake, caller, [each for _, each in run])
        except CrashedError as error:
            ((_, given),) = run
            outcomes.append(refusal := InputError(error.cause, given.source.place))
            way = {"to": given.to, "feed": given.feed, "request_id": given.request_id}
            alert_refusal(intake.logs.database, caller, refusal, **way)
    return outcomes


def _known_as(caller: Caller, submission: Submission) -> str:
    """Its id plays no part, since a sender may try the same content again under another."""
    content = or_refusal(lambda: submission.content_hash)
    return f"{caller.name} {content[:32] if isinstance(content, str) else 'unreadable'}"


def _submit_together(
    intake: Intake, caller: Caller, submissions: Sequence[Submission]
) -> list[Outcome]:
    reader = _SubmissionReader(intake, caller, submissions)
    read = [or_refusal(reader.read, each) for each in submissions]
    steps = [
        or_refusal(reader.take, each) if isinstance(each, ParsedSubmission) else each
        for each in read
    ]
    arrivals = [step for step in steps if isinstance(step, ParsedSubmission)]
    admitted = iter(prepare.admit_all(intake, caller, arrivals) if arrivals else ())
    outcomes = [next(admitted) if isinstance(step, ParsedSubmission) else step for step in steps]
    if any(isinstance(getattr(each, "__cause__", None), OSError) for each in outcomes):
        intake.logs.store.blobs.try_writing()  # a file that cannot be read may tell of an outage
    for given, found, step, outcome in zip(submissions, read, steps, outcomes, strict=True):
        # A refused request is no message of a feed's sender.
        if isinstance(outcome, FcdError) and step is found:
            meant = found.submission if isinstance(found, ParsedSubmission) else given
            way = {"to": meant.to, "feed": meant.feed, "request_id": meant.request_id}
            alert_refusal(intake.logs.database, caller, outcome, **way)
    return outcomes


def read_records(intake: Intake, caller: Caller, submission: Submission) -> ParsedSubmission:
    """Read it as `submit` does, but refuse a message that brings no records."""
    with ATTEMPTS.at("preview", [_known_as(caller, submission)]):
        submission = replace(
            submission, source=submission.source.unpacked(intake.logs.store.limits)
        )
        table = _SubmissionReader(intake, caller, ()).table_of(submission)
    if (head := _head_of(table)).type not in _WITH_RECORDS:
        raise InputError(f"it is a {head.type}, which brings no records", submission.source.place)
    return ParsedSubmission(_with_head(submission, head), table, head, submission.content_hash)


class _SubmissionReader:
    """Serves the submissions that one sender hands in together."""

    def __init__(self, intake: Intake, caller: Caller, submissions: Sequence[Submission]) -> None:
        self._intake, self._caller = intake, caller
        with intake.logs.database.read() as session:
            self._earlier = sent_before(session, caller, (each.id for each in submissions))
        self._options = ReadOptions(
            limits=intake.logs.store.limits,
            find_list=partial(_find_list, intake.logs.database, caller),
            small_batches=True,
            skip_result_rules=True,
            known_heads={},
        )
        self._options_for_xml = replace(self._options, format="xml")

    def read(self, submission: Submission) -> ParsedSubmission | ReceiptView:
        """One that has come before is not read again, and gets its receipt."""
        intake = self._intake
        if submission.source.is_compressed:
            submission = replace(
                submission, source=submission.source.unpacked(intake.logs.store.limits)
            )
        content_hash = submission.content_hash
        if checked_client_id(submission.id) in self._earlier:
            return repeated_receipt(self._earlier[submission.id], content_hash)
        table = self.table_of(submission)
        head = _head_of(table)
        return ParsedSubmission(_with_head(submission, head), table, head, content_hash)

    def take(self, arrival: ParsedSubmission) -> ParsedSubmission | ReceiptView:
        """Records go on to admission. Anything else is dealt with here."""
        intake, caller = self._intake, self._caller
        submission, table, head = arrival.submission, arrival.table, arrival.head
        match head.type:
            case kind if kind in _WITH_RECORDS:
                return arrival
            case MessageType.REQ1_2:
                return requests.open_from_message(intake, caller, submission, table, head)
            case MessageType.ERROR if submission.request_id and head.error:
                receipt = requests.decline(
                    intake.logs, caller, submission.request_id, head.error.cause
                )
                return receipt.model_copy(update={"client_id": submission.id or receipt.id})
            case MessageType.ERROR:
                raise InputError("to decline a request, give its correlation-id and an <error>")
            case _:
                raise FcdError(f"only FCD sends {head.type}")

    def table_of(self, submission: Submission) -> Table:
        options = self._options_for(submission)
        try:
            return self._read(submission, options)
        except EncodingError:
            # What looked like a program's own records was read without asking for its feed.
            is_named = options.encoding or submission.reader.encoding
            if is_named or not (submission.to or submission.request_id):
                raise
            if (encoding := self._options_of_feed(submission).encoding) is None:
                raise
            return self._read(submission, replace(options, encoding=encoding))

    def _read(self, submission: Submission, options: ReadOptions) -> Table:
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
        """With the rules' terms, by which a header is found."""
        with self._intake.logs.database.read() as session:
            route, _request = prepare.route_of(session, self._caller, submission)
            planner = Planner(self._intake.logs.store, session, route)
            parties = planner.feeds_rules() + planner.own_rules(
                route.source,
                Role.PROVIDER,
                registered=submission.rule_set,
                document=submission.rules,
            )
        terms = frozenset(term for party in parties for term in party.rules.expected_terms)
        return replace(self._options, **route.feed.reader, expected_terms=terms)


def _head_of(table: Table) -> Message:
    head = table.context if isinstance(table.context, Message) else Message(MessageType.MEASURE140)
    if head.type is MessageType.RES:
        # It is being passed on. Its head and its rules were for its last exchange.
        return Message(head.type, provenance=head.provenance, is_snapshot=head.is_snapshot)
    return head


def _with_head(submission: Submission, message: Message) -> Submission:
    """The head's `origin` is never believed: the sender is whose token it is."""
    return replace(
        submission,
        to=submission.to or message.destination,
        id=submission.id or checked_client_id(message.id) or submission.default_id,
        feed=submission.feed or message.feed,
        request_id=submission.request_id or message.correlation_id,
        rule_set=submission.rule_set or message.rule_set,
    )


def _find_list(
    database: Database, caller: Caller, source: Node, rule: Rule
) -> ReferenceList | None:
    with database.read() as session:
        return list_finder(session, caller.owner())(source, rule)
