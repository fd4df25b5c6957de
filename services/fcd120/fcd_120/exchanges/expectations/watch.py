"""The watch follows the log, and reports each breach in the transaction that moves past it."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from sqlmodel import Session, col, delete, select

from fcd_120.exchanges import cursors
from fcd_120.exchanges.expectations.jobs import Breach, WatchedJob, latest_runs
from fcd_120.exchanges.tables import Expectation, NextRun
from fcd_120.lineage import log
from fcd_120.lineage.tables import LogEntry, NodeRow, RunRow
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed

Alarm = Callable[[Session, Breach], None]

_EVENTS_AT_ONCE = 5000


def watch(database: Database, own_namespace: str, alarm: Alarm) -> None:
    """Check the runs that are new in the log, but not FCD's own: their feeds have alerts."""
    with database.read() as session:
        start, end = cursors.positions(session)[cursors.WATCHED], log.last_position(session)
    for after in range(start, end, _EVENTS_AT_ONCE):
        _look_at(database, own_namespace, alarm, after, min(after + _EVENTS_AT_ONCE, end))
    _notice_late(database, alarm)


def _look_at(database: Database, own_namespace: str, alarm: Alarm, after: int, until: int) -> None:
    breaches: list[Breach] = []
    due: dict[str, NextRun | None] = {}
    with database.read() as session:
        new_runs = _runs_by_job(session, after, until)
        theirs = select(Expectation).where(among(session, Expectation.job, new_runs))
        declared = {each.job: each for each in session.exec(theirs)}
        runs = latest_runs(session, new_runs)
        for job in session.exec(select(NodeRow).where(among(session, NodeRow.id, new_runs))).all():
            own = declared.get(job.id)
            is_left_out = own.is_muted if own else job.namespace == own_namespace
            if is_left_out:
                continue
            watched = WatchedJob(session, job, own, runs[job.id])
            heard_at = max(new_runs[job.id].values())
            breaches += watched.breaches(new_runs[job.id], heard_at)
            due[job.id] = watched.next_run(heard_at)
    with database.write(durable=False) as session:
        cursor = cursors.locked(session, cursors.WATCHED)
        if cursor.position >= until:
            return  # another process has seen to it
        cursor.position = until
        changed(session, delete(NextRun).where(among(session, NextRun.job, due)))
        session.add_all(filter(None, due.values()))
        for breach in breaches:
            alarm(session, breach)


def _runs_by_job(session: Session, after: int, until: int) -> dict[str, dict[int, datetime]]:
    """Return each job's runs, each with the time at which FCD last heard of it."""
    stated = select(RunRow.job, RunRow.id, LogEntry.received_at).where(LogEntry.run == RunRow.id)
    stated = stated.where(LogEntry.position > after, LogEntry.position <= until)
    runs: dict[str, dict[int, datetime]] = defaultdict(dict)
    for job, run, received_at in session.exec(stated.order_by(col(LogEntry.position))).all():
        runs[job][run] = received_at
    return runs


def _notice_late(database: Database, alarm: Alarm) -> None:
    overdue = select(NextRun).where(NextRun.due_at < now())
    with database.read() as session:
        if session.exec(overdue.limit(1)).first() is None:
            return
    with database.write(durable=False) as session:
        cursors.locked(session, cursors.WATCHED)
        for due in session.exec(overdue).all():
            if job := session.get(NodeRow, due.job):  # a rebuild may be under way
                alarm(session, Breach.late(job, due))
                session.delete(due)
