"""The manager's short replies can be written as master data messages."""

from typing import cast

from fcd.checks.parse import parse_rules
from fcd.messages.model import Message, MessageFailure, MessageType, Receipt, RequestQuery
from fcd.messages.writer import HeadAndTail
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd_manager.delivery.inbox import Item, RequestView
from fcd_manager.delivery.party_results import ResultView
from fcd_manager.submissions.submission import ReceiptView


def receipt_xml(receipt: ReceiptView) -> bytes:
    accepted = Receipt(receipt.id, receipt.accepted_at, receipt.records)
    return _xml(Message(MessageType.RECEIPT, correlation_id=receipt.client_id, receipt=accepted))


def error_xml(code: str, cause: str, *, id: str | None = None, about: str | None = None) -> bytes:
    carried = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in cause)
    return _xml(
        Message(MessageType.ERROR, id, correlation_id=about, error=MessageFailure(code, carried))
    )


def item_xml(item: Item) -> bytes:
    """Write an item without records: a request, or the news of a failure."""
    if item.request:
        return _request_xml(item.request, item.recipient)
    news = cast(ResultView, item.result)
    about = news.request_id or news.id
    return error_xml(news.error_code or "failed", news.error or "", id=item.id, about=about)


def _request_xml(request: RequestView, provider: str) -> bytes:
    levels = request.min_completeness, request.min_accuracy
    rule_sets = (parse_rules(Node.of(document)) for document in request.rules)
    message = Message(
        MessageType.REQ2_2,
        id=request.id,
        origin=request.sender,
        destination=provider,
        feed=request.feed,
        vocabulary=request.vocabulary,
        query=RequestQuery(tuple(request.terms), request.where, *levels, request.expires_at),
        parties=tuple(Party(request.sender, Role.REQUESTER, rules) for rules in rule_sets),
    )
    return _xml(message)


def _xml(message: Message) -> bytes:
    surroundings = HeadAndTail(parties=message.parties)
    return (surroundings.opening(message) + surroundings.closing(message)).encode()
