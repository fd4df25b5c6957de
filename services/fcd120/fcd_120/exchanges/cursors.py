"""A cursor stores how far each kind of background work has come."""

from collections import Counter

from sqlmodel import Session, select

from fcd_120.exchanges.tables import ExchangeCursor
from fcd_runtime.storage.database import Database, insert_if_absent

STORED = "stored"
"""The last exchange has this number."""
ENTERED = "entered"
"""Every exchange up to this number is in the graph's log."""
NEWEST_ENTERED = "glanced"
"""Up to this number, at least the newest exchange of each setup is in the graph's log."""
WATCHED = "watched"
"""Up to this position in the log, runs have been checked against expectations."""


def positions(session: Session) -> Counter[str]:
    return Counter(dict(session.exec(select(ExchangeCursor.name, ExchangeCursor.position)).all()))


def locked(session: Session, name: str) -> ExchangeCursor:
    cursor = session.get(ExchangeCursor, name, with_for_update=True)
    if cursor is None:
        insert_if_absent(session, ExchangeCursor(name=name))
    return cursor or session.get_one(ExchangeCursor, name, with_for_update=True)


def advance(database: Database, name: str, position: int) -> None:
    with database.write(durable=False) as session:
        cursor = locked(session, name)
        cursor.position = max(cursor.position, position)
