"""Who got which exchanges, and what they did with them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, func

from fcd.access import Caller
from fcd_120.exchanges.tables import Exchange
from fcd_runtime.exchanges import ExchangeSetup

Deliveries = sa.Subquery
"""The manager's: the `state` of each delivery, by its message's `id`."""


class Reception(BaseModel):
    """What one application got by one feed."""

    application: str
    organization: str
    feed: str
    sender: str
    hops: int
    """0 if it got the messages asked for; 1 if it got what was released or passed on of them."""
    first_at: datetime
    last_at: datetime
    last_message: str
    messages: int = 0
    records: int = 0
    quarantined: int = 0
    """Of those records. A feed that withholds delivers none."""
    withheld: int | None = None
    """Null for a caller who is not of the sender's organization."""
    acknowledged: int = 0
    """Like `rejected` and `waiting`, how many of the messages."""
    rejected: int = 0
    waiting: int = 0


def receipts_of(
    session: Session,
    caller: Caller,
    passages: Mapping[str, ExchangeSetup],
    chosen: sa.ColumnElement[bool],
    deliveries: Deliveries,
    hops: int,
) -> list[Reception]:
    """`chosen` picks exchanges, all of them of these passages."""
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
    for row in session.connection().execute(grouped):
        passage = passages[row.passage]
        key = passage.receiver.application, passage.feed
        if key not in receipts:
            receipts[key] = _empty(caller, passage, row, hops)
        _add(receipts[key], passage, row)
    return [receipts[key] for key in sorted(receipts)]


def _empty(caller: Caller, passage: ExchangeSetup, row: Any, hops: int) -> Reception:
    return Reception(
        application=passage.receiver.application,
        organization=passage.receiver.organization,
        feed=passage.feed,
        sender=passage.sender.application,
        hops=hops,
        first_at=row.first_at,
        last_at=row.last_at,
        last_message=row.last_message,
        withheld=0 if caller.may_see(passage.sender.organization) else None,
    )


def _add(receipt: Reception, passage: ExchangeSetup, row: Any) -> None:
    passed, failing = int(row.passed), int(row.records - row.passed)
    receipt.first_at = min(receipt.first_at, row.first_at)
    receipt.last_at = max(receipt.last_at, row.last_at)
    receipt.last_message = max(receipt.last_message, row.last_message)
    receipt.messages += row.messages
    setattr(receipt, row.state, getattr(receipt, row.state) + row.messages)
    receipt.records += passed
    if not passage.withhold:
        receipt.records += failing
        receipt.quarantined += failing
    elif receipt.withheld is not None:
        receipt.withheld += failing
