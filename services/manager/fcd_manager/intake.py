"""The front door: reads what a sender hands in, and passes it on by its type."""

from dataclasses import replace

from fcd.access import Caller
from fcd.errors import FcdError, InputError
from fcd.messages.model import Message, MessageType
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.rules.document import Node
from fcd.rules.lists import ReferenceList
from fcd.rules.model import Role, Rule
from fcd.tables.table import Table
from fcd_dictionary.reference_lists import list_finder
from fcd_manager import admission, requests
from fcd_manager.context import Context
from fcd_manager.planning import Planner
from fcd_manager.submission import ReceiptView, Submission, checked_client_id


def submit(context: Context, caller: Caller, submission: Submission) -> ReceiptView:
    """Store it whole, or refuse it and store nothing."""
    submission = replace(submission, source=submission.source.unpacked(context.limits))
    content_hash = submission.content_hash
    with context.database.read() as session:
        if receipt := admission.earlier_receipt(session, caller, submission.id, content_hash):
            return receipt
    table = _read(context, caller, submission, _feeds_options(context, caller, submission))
    message = table.context if isinstance(table.context, Message) else None
    if message is None:
        return admission.admit(context, caller, submission, table, content_hash)
    if message.type is MessageType.RES:
        # It is being passed on. Its head and its rules were for its last exchange.
        table.context = Message(message.type, provenance=message.provenance)
        return admission.admit(context, caller, submission, table, content_hash)
    return _by_type(context, caller, _with_head(submission, message), table, message, content_hash)


def _by_type(
    context: Context,
    caller: Caller,
    submission: Submission,
    table: Table,
    message: Message,
    content_hash: str,
) -> ReceiptView:
    match message.type:
        case MessageType.MEASURE130 | MessageType.MEASURE140:
            return admission.admit(context, caller, submission, table, content_hash)
        case MessageType.REQ1_2:
            return requests.open_from_message(context, caller, submission, table, message)
        case MessageType.ERROR if submission.request_id and message.error:
            return requests.decline(context, caller, submission.request_id, message.error.cause)
        case MessageType.ERROR:
            raise InputError("to decline a request, give its correlation-id and an <error>")
        case _:
            raise FcdError(f"only FCD sends {message.type}")


def _with_head(submission: Submission, message: Message) -> Submission:
    """The head's `origin` is never believed: the sender is whose token it is."""
    return replace(
        submission,
        to=submission.to or message.destination,
        id=submission.id or checked_client_id(message.id),
        feed=submission.feed or message.feed,
        request_id=submission.request_id or message.correlation_id,
        rule_set=submission.rule_set or message.rule_set,
    )


def _feeds_options(context: Context, caller: Caller, submission: Submission) -> ReadOptions:
    """The feed's reader options, and the rules' terms, by which a header or records are found."""
    start = submission.source.head(4096).lstrip(b"\xef\xbb\xbf \t\r\n")
    # A message may be a request, whose route runs the other way.
    needs_none = start.startswith((b"<", b"[{", b"[]", b"PAR1"))
    if needs_none or not (submission.to or submission.request_id):
        return ReadOptions()
    with context.database.read() as session:
        route, _request = admission.route_of(session, caller, submission)
        planner = Planner(context, session, route)
        parties = planner.feeds_rules() + planner.own_rules(
            route.source, Role.PROVIDER, registered=submission.rule_set, document=submission.rules
        )
    terms = frozenset(term for party in parties for term in party.rules.expected_terms)
    return ReadOptions(**route.feed.reader, expected_terms=terms)


def _read(context: Context, caller: Caller, submission: Submission, options: ReadOptions) -> Table:
    def find_list(source: Node, rule: Rule) -> ReferenceList | None:
        with context.database.read() as session:
            return list_finder(session, caller.owner())(source, rule)

    given = submission.reader.model_dump(exclude_none=True)
    options = replace(
        options, **given, limits=context.limits, find_list=find_list, skip_result_rules=True
    )
    return read_table(submission.source, options)
