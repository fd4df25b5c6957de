"""The consumer of the manager's queue."""

from collections.abc import Sequence

from sqlmodel import Session

from fcd.bus.completed import Completed
from fcd_120.exchanges.store import store


def record(session: Session, batch: Sequence[Completed]) -> None:
    store(session, batch)
