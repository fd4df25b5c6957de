"""Follows the log, and tells of each breach in the transaction that moves past it."""

from collections import defaultdict
from collections.abc import Callable

from sqlmodel import Session, col, delete, select

from fcd.storage.bulk import among
from fcd.storage.columns import now
from fcd.storage.database import Database, changed
from fcd_120.exchanges import marks
from fcd_120.exchanges.expectations.jobs import Breach, WatchedJob
from fcd_120.exchanges.tables import Expectation, NextRun
from fcd_120.lineage import log
from fcd_120.lineage.tables import LogEntry, NodeRow, RunRow

Alarm = Callable[[Session, Breach], None]

_EVENTS_AT_ONCE = 5000


def watch(database: Database, own_namespace: str, alarm: Alarm) -> None:
    """FCD's own jobs are left out: their feeds have alerts."""
    with database.read() as session:
        start, end = marks.positions(session)[marks.WATCHED], log.last_position(session)
    for after in range(start, end, _EVENTS_AT_ONCE):
        _look_at(database, own_namespace, alarm, after, min(after + _EVENTS_AT_ONCE, end))
    _notice_late(database, alarm)


def _look_at(database: Database, own_namespace: str, alarm: Alarm, after: int, until: int) -> None:
    breaches: list[Breach] = []
    due: dict[str, NextRun | None] = {}
    with database.read() as session:
        told_of = _runs_by_job(session, after, until)
        theirs = select(Expectation).where(among(session, Expectation.job, told_of))
        declared = {each.job: each for each in session.exec(theirs)}
        for job in session.exec(select(NodeRow).where(among(session, NodeRow.id, told_of))).all():
            own = declared.get(job.id)
            if own.is_muted if own else job.namespace == own_namespace:
                continue
            watched = WatchedJob(session, job, own)
            breaches += watched.breaches(told_of[job.id])
            due[job.id] = watched.next_run()
    with database.write(durable=False) as session:
        mark = marks.locked(session, marks.WATCHED)
        if mark.position >= until:
            return  # another process has seen to it
        mark.position = until
        changed(session, delete(NextRun).where(among(session, NextRun.job, due)))
        session.add_all(filter(None, due.values()))
        for breach in breaches:
            alarm(session, breach)


def _runs_by_job(session: Session, after: int, until: int) -> dict[str, set[int]]:
    told_of = select(LogEntry.run).where(LogEntry.position > after, LogEntry.position <= until)
    runs = defaultdict(set)
    for job, run in session.exec(select(RunRow.job, RunRow.id).where(col(RunRow.id).in_(told_of))):
        runs[job].add(run)
    return runs


def _notice_late(database: Database, alarm: Alarm) -> None:
    overdue = select(NextRun).where(NextRun.due_at < now())
    with database.read() as session:
        if session.exec(overdue.limit(1)).first() is None:
            return
    with database.write(durable=False) as session:
        marks.locked(session, marks.WATCHED)
        for due in session.exec(overdue).all():
            if job := session.get(NodeRow, due.job):  # a rebuild may be under way
                alarm(session, Breach.late(job, due))
                session.delete(due)
