"""The projection turns events into the graph. The result depends only on which events there are.

Every part is a set that grows, a least value or a greatest one. So neither the order of events
nor their repetition can matter, and a rebuild may run while new events arrive.
"""

from collections.abc import Sequence

from sqlmodel import Session

from fcd_120.lineage.events import Event
from fcd_120.lineage.names import NodeIds
from fcd_120.lineage.projection.declarations import add_declared
from fcd_120.lineage.projection.edge_sets import EdgeSetWriter
from fcd_120.lineage.projection.nodes import store_facets, store_gists, store_nodes
from fcd_120.lineage.projection.runs import store_runs


def project(session: Session, organization: str, events: Sequence[Event]) -> None:
    """Add the events to the graph. The caller holds the log."""
    if not events:
        return
    ids, writer = NodeIds(organization), EdgeSetWriter(organization)
    store_runs(session, ids, events, writer)
    for event in events:
        add_declared(ids, event, writer)
    writer.store(session)
    store_facets(session, ids, events)
    store_gists(session, ids, events)
    store_nodes(session, ids, events)
