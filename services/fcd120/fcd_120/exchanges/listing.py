"""Exchanges can be listed, and each can be shown as its events."""

from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, select

from fcd_120.exchanges.events.runs import events_of
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.filters import ExchangeFilter, VisibleExchanges
from fcd_120.exchanges.names import run_id
from fcd_120.exchanges.store import StoredExchange, read_back
from fcd_120.exchanges.tables import Deliveries, Exchange
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.pages import Page, Paging


class Source(BaseModel):
    namespace: str
    name: str


class ExchangeView(BaseModel):
    message: str
    run_id: str
    feed: str
    sender: str
    receiver: str
    is_revision: bool
    accepted_at: datetime
    finished_at: datetime
    state: str
    """An exchange has `failed`, or its delivery is `waiting`, `acknowledged` or `rejected`."""
    records: int
    """So many were delivered."""
    rule_set: str | None
    rule_version: int | None
    sources: list[Source]
    """Only a caller of the sender's organization is shown these."""


def list_exchanges(
    session: Session,
    caller: Caller,
    question: ExchangeFilter,
    deliveries: Deliveries,
    paging: Paging,
) -> Page[ExchangeView]:
    """List those that match, the newest first."""
    query = select(Exchange).where(VisibleExchanges(session, caller).matching(question))
    page = paging.of(session, query, [Exchange.id], lambda row: row, descending=True)
    theirs = among(session, deliveries.c.id, [row.id for row in page.items])
    found = session.connection().execute(sa.select(deliveries).where(theirs))
    states = {row.id: row.state for row in found}
    views = [_view(caller, each, states) for each in read_back(session, page.items)]
    return Page(items=views, next=page.next)


def events_of_message(session: Session, caller: Caller, message_id: str) -> list[Json]:
    chosen = VisibleExchanges(session, caller).matching(ExchangeFilter(message=message_id))
    (exchange,) = read_back(session, session.exec(select(Exchange).where(chosen)).all())
    return events_of(exchange.message, exchange.sources, caller.organization)


def _view(caller: Caller, exchange: StoredExchange, states: dict[str, str]) -> ExchangeView:
    message, setup = exchange.message, exchange.message.passage
    records, passed, *_ = message.counts
    sources = exchange.sources if caller.may_see(setup.sender.organization) else ()
    return ExchangeView(
        message=message.id,
        run_id=run_id(message.id),
        feed=setup.feed,
        sender=setup.sender.application,
        receiver=setup.receiver.application,
        is_revision=setup.is_release,
        accepted_at=message.accepted_at,
        finished_at=message.finished_at,
        state=states.get(message.id, "failed"),
        records=passed if setup.withhold or message.is_failed else records,
        rule_set=setup.rule_set,
        rule_version=setup.rule_version,
        sources=[Source(**each._asdict()) for each in sources],
    )
