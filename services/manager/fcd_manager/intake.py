"""Reads what a sender hands in, and passes it on by its type."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fcd.access import Caller
from fcd.databases import TableAddress
from fcd.errors import FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.readers import read_table
from fcd.readers.data_sets import read_data_set
from fcd.readers.options import ReadOptions
from fcd.readers.xml_message import MESSAGE_START_BYTES, is_message
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Role, Rule
from fcd.tables.table import with_records_as_rows
from fcd_dictionary.reference_lists import list_finder
from fcd_manager import admission, requests
from fcd_manager.acceptance import sent_before
from fcd_manager.admission import Arrival
from fcd_manager.context import Context
from fcd_manager.feeds import DETECTED
from fcd_manager.handovers import Handover
from fcd_manager.planning import Planner
from fcd_manager.submission import (
    Outcome,
    ReceiptView,
    Submission,
    attempt,
    checked_client_id,
    repeated_receipt,
)
from fcd_manager.tables import StoredMessage


def submit(context: Context, caller: Caller, submission: Submission) -> ReceiptView:
    """Store it whole, or refuse it and store nothing."""
    (outcome,) = submit_all(context, caller, [submission])
    if isinstance(outcome, FcdError):
        raise outcome
    return outcome


def submit_all(
    context: Context, caller: Caller, submissions: Sequence[Submission]
) -> list[Outcome]:
    """As `submit` for each, with a refusal in place of the receipt, but far faster for many."""
    with context.database.read() as session:
        earlier = sent_before(session, caller, (each.id for each in submissions))
    options = _options(context, caller)
    steps = [attempt(_take_in, context, caller, each, earlier, options) for each in submissions]
    arrivals = [step for step in steps if isinstance(step, Arrival)]
    admitted = iter(admission.admit_all(context, caller, arrivals) if arrivals else ())
    return [next(admitted) if isinstance(step, Arrival) else step for step in steps]


def _take_in(
    context: Context,
    caller: Caller,
    submission: Submission,
    earlier: Mapping[str | None, StoredMessage],
    options: ReadOptions,
) -> Arrival | ReceiptView:
    """Records go on to admission. Anything else is dealt with here."""
    if submission.source.is_compressed:
        submission = replace(submission, source=submission.source.unpacked(context.limits))
    content_hash = submission.content_hash
    if checked_client_id(submission.id) in earlier:
        return repeated_receipt(earlier[submission.id], content_hash)
    source, options = submission.source, _own_options(context, caller, submission, options)
    table = (
        read_data_set(source.members, options)[0]
        if isinstance(source, Handover)
        else read_table(source, options)
    )
    if "://" in source.name and TableAddress.parse(source.name):
        table = with_records_as_rows(table)  # a database's rows travel as XML
    head = table.context if isinstance(table.context, Message) else Message(MessageType.MEASURE140)
    if head.type is MessageType.RES:
        # It is being passed on. Its head and its rules were for its last exchange.
        head = Message(head.type, provenance=head.provenance)
    submission = _with_head(submission, head)
    match head.type:
        case MessageType.MEASURE130 | MessageType.MEASURE140 | MessageType.RES:
            return Arrival(submission, table, head, content_hash)
        case MessageType.REQ1_2:
            return requests.open_from_message(context, caller, submission, table, head)
        case MessageType.ERROR if submission.request_id and head.error:
            receipt = requests.decline(context, caller, submission.request_id, head.error.cause)
            return receipt.model_copy(update={"client_id": submission.id or receipt.id})
        case MessageType.ERROR:
            raise InputError("to decline a request, give its correlation-id and an <error>")
        case _:
            raise FcdError(f"only FCD sends {head.type}")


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


def _options(context: Context, caller: Caller) -> ReadOptions:
    def find_list(source: Node, rule: Rule) -> ReferenceList | None:
        with context.database.read() as session:
            return list_finder(session, caller.owner())(source, rule)

    return ReadOptions(
        limits=context.limits, find_list=find_list, skip_result_rules=True, known_heads={}
    )


def _own_options(
    context: Context, caller: Caller, submission: Submission, options: ReadOptions
) -> ReadOptions:
    """With the sender's and the feed's, and the rules' terms, by which a header is found."""
    start = submission.source.head(MESSAGE_START_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
    if start.startswith(b"[{"):
        # The client names the format of a program's own records, which may be nested.
        needs_none = submission.reader.format == "json" or not re.search(rb":[\s\[]*+{", start)
    elif start.startswith(b"<"):
        needs_none = is_message(start)  # it may be a request, whose route runs the other way
    else:
        needs_none = start.startswith((b"[]", b"PAR1"))
    if not needs_none and (submission.to or submission.request_id):
        with context.database.read() as session:
            route, _request = admission.route_of(session, caller, submission)
            planner = Planner(context, session, route)
            parties = planner.feeds_rules() + planner.own_rules(
                route.source,
                Role.PROVIDER,
                registered=submission.rule_set,
                document=submission.rules,
            )
        terms = frozenset(term for party in parties for term in party.rules.expected_terms)
        options = replace(options, **route.feed.reader, expected_terms=terms)
    if submission.reader is DETECTED:
        return options
    return replace(options, **submission.reader.model_dump(exclude_none=True))
