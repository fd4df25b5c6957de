"""The old runs of other systems' jobs leave the log, and so the graph."""

from datetime import datetime

from sqlalchemy.orm import aliased
from sqlmodel import col, delete, select

from fcd_120.lineage import log, rebuilding
from fcd_120.lineage.tables import LogEntry, NodeRow, RunRow
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.database import Database, changed

_AT_ONCE = 500


def expire_runs(database: Database, before: datetime, own_namespace: str, sent: int | None) -> int:
    """Return how many runs are gone. The graph keeps them until `rebuild_if_due`.

    A job's latest completed run says what the job does, so it stays. So does a run with an event
    after the position `sent`, which a backend has yet to get.
    """
    later, events = aliased(RunRow), select(LogEntry.position).where(LogEntry.run == RunRow.id)
    is_needed = col(LogEntry.received_at) >= before
    if sent is not None:
        is_needed |= col(LogEntry.position) > sent
    successors = select(later.id).where(
        later.job == RunRow.job, later.first_at > RunRow.first_at, later.state == "completed"
    )
    runs = select(RunRow.id).join(NodeRow, col(NodeRow.id) == RunRow.job)
    old = runs.where(NodeRow.namespace != own_namespace, successors.exists(), events.exists())
    old = old.where(~events.where(is_needed).exists())
    with database.read() as session:
        due = session.exec(old).all()
    count = 0
    for start in range(0, len(due), _AT_ONCE):
        with database.write() as session:
            log.hold_log(session)
            chosen = among(session, RunRow.id, due[start : start + _AT_ONCE])
            some = session.exec(old.where(chosen)).all()  # an event may have come meanwhile
            if changed(session, delete(LogEntry).where(among(session, LogEntry.run, some))):
                rebuilding.note_due(session)
        count += len(some)
    return count
