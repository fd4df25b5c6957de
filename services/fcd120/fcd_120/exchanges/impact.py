"""Who received data from a message, a source or a version of rules, and where it went on."""

from collections.abc import Iterator

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd.errors import FcdError
from fcd.storage.bulk import among
from fcd_120.exchanges import names
from fcd_120.exchanges.choice import Choice, Chosen, Question
from fcd_120.exchanges.names import Named
from fcd_120.exchanges.receipts import Deliveries, Receipt, receipts_of
from fcd_120.exchanges.tables import Exchange, ExchangeSource


class Reached(BaseModel):
    namespace: str
    name: str


class Impact(BaseModel):
    receipts: list[Receipt]
    datasets: list[Reached] = []
    """What was delivered, and all that the graph has downstream of it."""
    jobs: list[Reached] = []


def impact(session: Session, caller: Caller, question: Question, deliveries: Deliveries) -> Impact:
    if not question.model_dump(exclude_none=True).keys() - {"since", "until", "namespace"}:
        raise FcdError("name a message, a feed, a sender, a data set or rules")
    choice = Choice(session, caller)
    sources = [Named(question.namespace or "", question.dataset or "")]
    receipts = [
        receipt
        for hops, chosen in enumerate(_generations(session, choice, choice.of(question, sources)))
        for receipt in receipts_of(session, caller, choice.passages, chosen, deliveries, hops)
    ]
    feeds = {receipt.feed for receipt in receipts}
    delivered = {names.delivered(each) for each in choice.passages.values() if each.feed in feeds}
    return Impact(receipts=receipts, datasets=[Reached(**d._asdict()) for d in sorted(delivered)])


def _generations(session: Session, choice: Choice, asked: Chosen) -> Iterator[Chosen]:
    """The exchanges asked for, then those made of them, and so on. Each has one origin at most."""
    parents, made = asked, select(Exchange.id).where(choice.visible, ~asked)
    made = made.join(ExchangeSource, col(ExchangeSource.message_id) == Exchange.id)
    while True:
        yield parents
        theirs = select(Exchange.id).where(parents).correlate(None)
        if not (ids := session.exec(made.where(col(ExchangeSource.origin).in_(theirs))).all()):
            return
        parents = among(session, Exchange.id, ids)
