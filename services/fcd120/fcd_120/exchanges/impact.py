"""Impact tells who got data from a message, a source or a version of rules, and where it went."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, func, select

from fcd.errors import FcdError
from fcd_120.exchanges import names
from fcd_120.exchanges.filters import Condition, ExchangeFilter, VisibleExchanges
from fcd_120.exchanges.tables import Deliveries, Exchange, ExchangeSource
from fcd_120.lineage.names import node_id
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.models import Reached
from fcd_120.lineage.queries.nodes import describe
from fcd_120.lineage.queries.traces import trace
from fcd_runtime.callers import Caller
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.bulk import among

_MOST_NODES = 5000


class Reception(BaseModel):
    """A reception sums up what one application got by one feed."""

    application: str
    organization: str
    feed: str
    sender: str
    hops: int
    """The messages asked for are 0 hops away, and what was released or passed on of them is 1."""
    first_at: datetime
    last_at: datetime
    last_message: str
    messages: int = 0
    records: int = 0
    quarantined: int = 0
    """So many of those records failed. A feed that withholds delivers none."""
    withheld: int | None = None
    """A caller who is not of the sender's organization gets null."""
    acknowledged: int = 0
    """Like `rejected` and `waiting`, this counts messages."""
    rejected: int = 0
    waiting: int = 0


class Impact(BaseModel):
    receipts: list[Reception]
    datasets: list[Reached] = []
    """What was delivered has depth 0, and all that has been made of it since follows."""
    jobs: list[Reached] = []
    is_complete: bool = True
    """The answer is incomplete if the graph downstream was too large to list."""


def impact(
    session: Session, caller: Caller, question: ExchangeFilter, deliveries: Deliveries
) -> Impact:
    if not question.model_dump(exclude_none=True).keys() - {"since", "until", "namespace"}:
        raise FcdError("name a message, a feed, a sender, a data set or rules")
    visible = VisibleExchanges(session, caller)
    receipts = [
        receipt
        for hops, chosen in enumerate(_generations(visible, visible.matching(question)))
        for receipt in _receipts(visible, chosen, deliveries, hops)
    ]
    found = Impact(receipts=receipts)
    for node, when in _deliveries(visible, receipts).items():
        if start := describe(session, [node]).get(node):
            onward = trace(session, caller, node, "down", when, limit=_MOST_NODES)
            found.datasets += [Reached(**dict(start), depth=0), *onward.same, *onward.datasets]
            found.jobs += onward.jobs
            found.is_complete &= onward.is_complete
    found.datasets, found.jobs = _nearest_first(found.datasets), _nearest_first(found.jobs)
    return found


def _receipts(
    visible: VisibleExchanges, chosen: Condition, deliveries: Deliveries, hops: int
) -> list[Reception]:
    """Sum up the chosen exchanges for each receiver and feed."""
    query = sa.select(
        col(Exchange.passage),
        deliveries.c.state,
        func.min(Exchange.finished_at).label("first_at"),
        func.max(Exchange.finished_at).label("last_at"),
        func.max(Exchange.id).label("last_message"),
        func.count().label("messages"),
        func.sum(Exchange.records).label("records"),
        func.sum(Exchange.passed).label("passed"),
    ).join(deliveries, deliveries.c.id == Exchange.id)
    grouped = query.where(chosen).group_by(Exchange.passage, deliveries.c.state)
    receipts: dict[tuple[str, str], Reception] = {}
    for row in visible.session.connection().execute(grouped):
        setup = visible.setups[row.passage]
        key = setup.receiver.application, setup.feed
        if key not in receipts:
            receipts[key] = Reception(
                application=setup.receiver.application,
                organization=setup.receiver.organization,
                feed=setup.feed,
                sender=setup.sender.application,
                hops=hops,
                first_at=row.first_at,
                last_at=row.last_at,
                last_message=row.last_message,
                withheld=0 if visible.caller.may_see(setup.sender.organization) else None,
            )
        _add(receipts[key], setup, row)
    return [receipts[key] for key in sorted(receipts)]


def _add(receipt: Reception, setup: ExchangeSetup, row: Any) -> None:
    passed, failing = int(row.passed), int(row.records - row.passed)
    receipt.first_at = min(receipt.first_at, row.first_at)
    receipt.last_at = max(receipt.last_at, row.last_at)
    receipt.last_message = max(receipt.last_message, row.last_message)
    receipt.messages += row.messages
    setattr(receipt, row.state, getattr(receipt, row.state) + row.messages)
    receipt.records += passed
    if not setup.withhold:
        receipt.records += failing
        receipt.quarantined += failing
    elif receipt.withheld is not None:
        receipt.withheld += failing


def _generations(visible: VisibleExchanges, asked: Condition) -> Iterator[Condition]:
    """Yield the exchanges asked for, then those made of them, and so on. Each has one origin."""
    parents, made = asked, select(Exchange.id).where(visible.all, ~asked)
    made = made.join(ExchangeSource, col(ExchangeSource.message_id) == Exchange.id)
    while True:
        yield parents
        theirs = select(Exchange.id).where(parents).correlate(None)
        if not (
            ids := visible.session.exec(made.where(col(ExchangeSource.origin).in_(theirs))).all()
        ):
            return
        parents = among(visible.session, Exchange.id, ids)


def _deliveries(visible: VisibleExchanges, receipts: Iterable[Reception]) -> dict[str, When]:
    """Return the nodes that got records, and since when. Every organization has its own."""
    latest_first = sorted(receipts, key=lambda each: each.first_at, reverse=True)
    since = {receipt.feed: receipt.first_at for receipt in latest_first if receipt.records}
    nodes = {}
    for setup in visible.setups.values():
        for end in (setup.sender, setup.receiver):
            if setup.feed in since and visible.caller.may_see(end.organization):
                node = node_id(end.organization, "dataset", *names.delivered(setup))
                nodes[node] = When(since=since[setup.feed])
    return nodes


def _nearest_first(nodes: Iterable[Reached]) -> list[Reached]:
    found: dict[str, Reached] = {}
    for node in sorted(nodes, key=lambda n: (n.depth, n.namespace, n.name, n.organization)):
        found.setdefault(node.id, node)
    return list(found.values())
