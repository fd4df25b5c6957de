"""Exchanges enter the graph's log, for the organizations at both their ends.

That costs some thirty times as much as storing their rows. So it follows at its own pace, and
during a burst enters only the newest of each setup, which keeps the graph current. The log takes an
event once and the graph depends on no order, so entering ahead or twice does no harm.
"""

import time
from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa
from sqlmodel import col, func, select

from fcd_120.exchanges import cursors
from fcd_120.exchanges.events.runs import events_of
from fcd_120.exchanges.events.spec import Json
from fcd_120.exchanges.store import StoredExchange, after, read_back
from fcd_120.exchanges.tables import Exchange
from fcd_120.lineage.accepting import record_events
from fcd_runtime.storage.database import Database

_AT_ONCE = 10
"""With SQLite, messages wait for each of these transactions."""
_BURST = 40
"""One round has no time to enter more new exchanges than this."""
_MOST_AHEAD = 100
_SECONDS_WHEN_QUIET, _SECONDS_BESIDE_TRAFFIC = 1, 0.2


def keep_up(database: Database) -> None:
    """Do a server's round, which comes every two seconds. The busier it is, the less it does."""
    with database.read() as session:
        positions = cursors.positions(session)
    arrived = positions[cursors.STORED] - positions[cursors.NEWEST_ENTERED]
    seconds = _SECONDS_BESIDE_TRAFFIC if arrived else _SECONDS_WHEN_QUIET
    enter(database, 0 if arrived > _BURST else seconds)


def enter(database: Database, seconds: float) -> int:
    """Enter the oldest for that long, then each setup's newest. Return how many still wait."""
    with database.read() as session:
        positions = cursors.positions(session)
    stored, entered, until = (
        positions[cursors.STORED],
        positions[cursors.ENTERED],
        time.monotonic() + seconds,
    )
    while entered < stored and time.monotonic() < until:
        with database.read() as session:
            entered = max(entered, cursors.positions(session)[cursors.ENTERED])  # another process's
            batch = after(session, entered, _AT_ONCE)
        _enter(database, batch)
        entered = batch[-1].number if batch else max(entered, stored)  # the rest has expired
        cursors.advance(database, cursors.ENTERED, entered)
    if positions[cursors.NEWEST_ENTERED] < stored:
        _enter_newest(database, max(positions[cursors.NEWEST_ENTERED], entered))
        cursors.advance(database, cursors.NEWEST_ENTERED, stored)
    return max(stored - entered, 0)


def _enter_newest(database: Database, since: int) -> None:
    newest = select(func.max(Exchange.number)).where(Exchange.number > since)
    # By the bare column, SQLite would walk the whole index of setups.
    by_setup = newest.group_by(col(Exchange.passage).concat(sa.literal_column("''")))
    each = by_setup.order_by(func.max(Exchange.number).desc())
    with database.read() as session:
        numbers = session.exec(each.limit(_MOST_AHEAD)).all()
        rows = session.exec(select(Exchange).where(col(Exchange.number).in_(numbers))).all()
        batch = read_back(session, rows)
    for start in range(0, len(batch), _AT_ONCE):
        _enter(database, batch[start : start + _AT_ONCE])


def _enter(database: Database, batch: Sequence[StoredExchange]) -> None:
    events: dict[str, list[Json]] = defaultdict(list)
    for message, sources, _ in batch:
        ends = message.passage.sender, message.passage.receiver
        for organization in {end.organization for end in ends}:
            events[organization] += events_of(message, sources, organization)
    for organization, own in events.items():
        record_events(database, organization, own)
