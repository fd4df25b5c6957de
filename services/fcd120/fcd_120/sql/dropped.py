"""A dropped view is one that the graph still has, though its database or files no longer do."""

from sqlmodel import Session, col, select

from fcd_120.lineage.queries.edges import LATEST, edges_at
from fcd_120.lineage.tables import FacetRow, NodeRow
from fcd_120.sql.definitions import Definitions
from fcd_120.sql.events import is_of_view


def dropped_views(session: Session, organization: str, found: Definitions) -> list[str]:
    """Return only those stored from their definitions: other jobs are their producers' matter."""
    query = select(NodeRow.id, NodeRow.name, FacetRow.value).where(
        col(FacetRow.node) == NodeRow.id,
        col(FacetRow.name) == "jobType",
        col(NodeRow.organization) == organization,
        col(NodeRow.kind) == "job",
        NodeRow.namespace == found.namespace,
    )
    names = {
        job: name
        for job, name, kind in session.exec(query)
        if is_of_view(kind) and found.has_dropped(name)
    }
    standing = {each.job for each in edges_at(session, "job", names, LATEST)}
    return sorted(name for job, name in names.items() if job in standing)
