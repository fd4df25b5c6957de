"""What the installation in the environment has stored, for benchmarks to check against."""

import time
from typing import NamedTuple

from sqlmodel import func, select

from fcd_120.exchanges.tables import Exchange
from fcd_app.installation import connect
from fcd_app.settings import Settings
from fcd_manager.feeds import log
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.tables import MessageState, StoredMessage
from fcd_manager.history.tables import Level

LONGEST_WAIT_SECONDS = 900


class Stored(NamedTuple):
    messages: int
    in_history: int
    in_lineage: int
    records_in_history: int

    def __str__(self):
        return (
            f"{self.messages:,} are stored with their results, {self.in_lineage:,} are in lineage,"
            f" and {self.in_history:,} in history, with {self.records_in_history:,} records"
        )


def stored():
    queries = [
        select(func.count()).where(StoredMessage.state == MessageState.DONE.value),
        select(func.sum(Level.messages)),
        select(func.count()).select_from(Exchange),
        select(func.sum(Level.records)),
    ]
    with connect(Settings()) as database, database.read() as session:
        return Stored(*(int(session.exec(query).one() or 0) for query in queries))


def wait_until_recorded():
    """Returns the seconds until no message waits for history or lineage."""
    start = time.perf_counter()
    waiting = [log.with_ended_entry(each) for each in (Follower.HISTORY, Follower.LINEAGE)]
    with connect(Settings()) as database:
        while (seconds := time.perf_counter() - start) < LONGEST_WAIT_SECONDS:
            with database.read() as session:
                if not any(session.scalars(query).first() for query in waiting):
                    return seconds
            time.sleep(0.25)
    raise TimeoutError("history or lineage does not catch up")
