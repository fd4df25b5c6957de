"""What the graph holds, and the log as a list."""

from collections import Counter
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.access import Caller
from fcd_120.lineage import log
from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.tables import LogEntry, NodeRow
from fcd_runtime.storage.pages import Page, Paging


class Namespace(BaseModel):
    name: str
    datasets: int
    jobs: int


class EventView(BaseModel):
    received_at: datetime
    event: dict[str, Any]


def list_namespaces(session: Session, caller: Caller, paging: Paging) -> Page[Namespace]:
    query = sa.select(col(NodeRow.namespace), col(NodeRow.kind), sa.func.count()).where(
        col(NodeRow.kind).in_(["dataset", "job"]), col(NodeRow.first_at).is_not(None)
    )
    query = visible_to(caller, query, NodeRow).group_by(NodeRow.namespace, NodeRow.kind)
    counts = Counter({(name, kind): n for name, kind, n in session.connection().execute(query)})
    page = paging.of_keys({name for name, _ in counts})
    items = [
        Namespace(name=name, datasets=counts[name, "dataset"], jobs=counts[name, "job"])
        for name in page.items
    ]
    return Page(items=items, next=page.next)


def list_events(session: Session, caller: Caller, paging: Paging) -> Page[EventView]:
    query = visible_to(caller, select(LogEntry), LogEntry)

    def view(entry: LogEntry) -> EventView:
        return EventView(received_at=entry.received_at, event=log.logged(entry).event)

    return paging.of(session, query, [LogEntry.position], view)
