"""A backlog is what a backend still lacks: exchanges, events to forward, and those set aside."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel
from sqlmodel import Session, col, delete, func, select, update

from fcd.errors import NotFoundError, suggest
from fcd_120.exchanges import cursors, store
from fcd_120.exchanges.events.runs import events_of
from fcd_120.exchanges.events.spec import PRODUCT, Json
from fcd_120.exchanges.names import message_ids_of
from fcd_120.exchanges.tables import Backend, Exchange, SetAside
from fcd_120.lineage import log
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import changed
from fcd_runtime.storage.pages import Page, Paging

_EXCHANGES_AT_ONCE, _EVENTS_AT_ONCE = 5, 60


class PendingEvents(NamedTuple):
    """Pending events are a backend's next. Once they are done, its `column` `reaches` a number."""

    column: Literal["exchange", "position"]
    reaches: int
    events: Sequence[Json]


class BackendView(BaseModel):
    name: str
    exchanges_waiting: int
    log_waiting: int | None
    """Forwarding has yet to look at so many events of the log. Without it, this is null."""
    set_aside: int
    last_error: str | None


class SetAsideView(BaseModel):
    backend: str
    at: datetime
    attempts: int
    due_at: datetime | None
    error: str
    event: dict[str, Any]


def has_work(session: Session, backend: Backend, *, forwards: bool) -> bool:
    due = select(SetAside.digest).filter_by(backend=backend.name)
    return (
        cursors.positions(session)[cursors.STORED] > backend.exchange
        or (forwards and log.last_position(session) > backend.position)
        or session.exec(due.where(col(SetAside.due_at) <= now()).limit(1)).first() is not None
    )


def next_pending(session: Session, backend: Backend, *, forwards: bool) -> list[PendingEvents]:
    """Return some exchanges and some events to forward, so that neither kind starves."""
    stored, last = cursors.positions(session)[cursors.STORED], log.last_position(session)
    batches = [
        PendingEvents("exchange", number, events_of(message, sources, None))
        for message, sources, number in store.after(session, backend.exchange, _EXCHANGES_AT_ONCE)
    ]
    if not batches and stored > backend.exchange:  # the rest has expired
        batches.append(PendingEvents("exchange", stored, []))
    if forwards:
        logged = log.read_log(session, backend.position, _EVENTS_AT_ONCE)
        if not logged and last > backend.position:
            batches.append(PendingEvents("position", last, []))
        events = {each.position: each.event for each in logged}
        own = _own_positions(session, events)
        batches += [
            PendingEvents("position", at, [] if at in own else [events[at]]) for at in events
        ]
    return batches


def list_backends(session: Session, *, forwards: bool) -> list[BackendView]:
    stored, logged = cursors.positions(session)[cursors.STORED], log.last_position(session)
    counted = select(SetAside.backend, func.count()).group_by(SetAside.backend)
    set_aside = dict(session.exec(counted).all())
    return [
        BackendView(
            name=backend.name,
            exchanges_waiting=stored - backend.exchange,
            log_waiting=logged - backend.position if forwards else None,
            set_aside=set_aside.get(backend.name, 0),
            last_error=backend.last_error,
        )
        for backend in session.exec(select(Backend).order_by(Backend.name))
    ]


def list_set_aside(session: Session, paging: Paging) -> Page[SetAsideView]:
    view = partial(SetAsideView.model_validate, from_attributes=True)
    return paging.of(session, select(SetAside), [SetAside.backend, SetAside.digest], view)


def retry_set_aside(session: Session, name: str) -> int:
    theirs = update(SetAside).filter_by(backend=_find(session, name).name)
    return changed(session, theirs.values(due_at=now()))


def clear_set_aside(session: Session, name: str) -> int:
    return changed(session, delete(SetAside).filter_by(backend=_find(session, name).name))


def forget_backend(session: Session, name: str) -> None:
    """Drop all that is stored of a backend. If still configured, it gets everything again."""
    clear_set_aside(session, name)
    session.delete(_find(session, name))


def _find(session: Session, name: str) -> Backend:
    backend = session.get(Backend, name)
    if backend is None:
        known = session.exec(select(Backend.name))
        raise NotFoundError(f"there is no backend '{name}'{suggest(name, known)}")
    return backend


def _own_positions(session: Session, events: dict[int, Json]) -> set[int]:
    """Find the exchanges' events, which go out from their rows and so are not forwarded."""
    candidates = {
        position: message_ids_of(event["run"]["runId"])
        for position, event in events.items()
        if str(event.get("producer")).startswith(PRODUCT) and event.get("run")
    }
    ids = {each for own in candidates.values() for each in own}
    known = set(session.exec(select(Exchange.id).where(among(session, Exchange.id, ids))))
    return {position for position, own in candidates.items() if not known.isdisjoint(own)}
