"""Who received data from a message, a source or a version of rules, and where it went on."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd.errors import FcdError
from fcd_120.exchanges import names
from fcd_120.exchanges.choice import Choice, Chosen, Question
from fcd_120.exchanges.receipts import Deliveries, Reception, receipts_of
from fcd_120.exchanges.tables import Exchange, ExchangeSource
from fcd_120.lineage.names import node_id
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Reached
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.queries.traces import trace
from fcd_runtime.storage.bulk import among

_MOST_NODES = 5000


class Impact(BaseModel):
    receipts: list[Reception]
    datasets: list[Reached] = []
    """What was delivered, at depth 0, and all that has been made of it since."""
    jobs: list[Reached] = []
    is_complete: bool = True
    """False if the graph downstream was too large to list."""


def impact(session: Session, caller: Caller, question: Question, deliveries: Deliveries) -> Impact:
    if not question.model_dump(exclude_none=True).keys() - {"since", "until", "namespace"}:
        raise FcdError("name a message, a feed, a sender, a data set or rules")
    choice = Choice(session, caller)
    receipts = [
        receipt
        for hops, chosen in enumerate(_generations(session, choice, choice.of(question)))
        for receipt in receipts_of(session, caller, choice.passages, chosen, deliveries, hops)
    ]
    found = Impact(receipts=receipts)
    for node, when in _deliveries(caller, choice, receipts).items():
        if start := describe(session, [node]).get(node):
            onward = trace(session, caller, node, "down", when, limit=_MOST_NODES)
            found.datasets += [Reached(**dict(start), depth=0), *onward.same, *onward.datasets]
            found.jobs += onward.jobs
            found.is_complete &= onward.is_complete
    found.datasets, found.jobs = _nearest_first(found.datasets), _nearest_first(found.jobs)
    return found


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


def _deliveries(caller: Caller, choice: Choice, receipts: Iterable[Reception]) -> dict[str, When]:
    """The nodes that got records, each with the time since. Every organization has its own."""
    latest_first = sorted(receipts, key=lambda each: each.first_at, reverse=True)
    since = {receipt.feed: receipt.first_at for receipt in latest_first if receipt.records}
    nodes = {}
    for passage in choice.passages.values():
        for end in (passage.sender, passage.receiver):
            if passage.feed in since and caller.may_see(end.organization):
                node = node_id(end.organization, "dataset", *names.delivered(passage))
                nodes[node] = When(since=since[passage.feed])
    return nodes


def _nearest_first(nodes: Iterable[Reached]) -> list[Reached]:
    found: dict[str, Reached] = {}
    for node in sorted(nodes, key=lambda n: (n.depth, n.namespace, n.name, n.organization)):
        found.setdefault(node.id, node)
    return list(found.values())
