"""The network of the visitor's organization."""

from collections.abc import Iterator
from contextlib import contextmanager

from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.discovery import DAYS, Discovery
from fcd_120.flows.network import network_of
from fcd_console.visit import Visit
from fcd_manager.history.lineage import hand_over


def network_for(visit: Visit) -> Network:
    with visit.db.read() as session:
        return network_of(session, visit.caller.owner())


@contextmanager
def discovering(visit: Visit, days: int = DAYS) -> Iterator[Discovery]:
    hand_over(visit.manager.database, visit.manager.store, visit.manager.lineage)
    with visit.db.read() as session:
        yield Discovery(session, visit.caller.owner(), days)
