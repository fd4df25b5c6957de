"""A steward may give a job a schedule or mute it, where its history would mislead."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field
from sqlmodel import Session, delete, select

from fcd.errors import FcdError
from fcd.values.written_times import duration_of
from fcd_120.exchanges import cursors
from fcd_120.exchanges.expectations.jobs import WatchedJob, latest_runs
from fcd_120.exchanges.tables import Expectation, NextRun
from fcd_120.lineage.listing import visible_to
from fcd_120.lineage.queries.nodes import get_node
from fcd_120.lineage.tables import NodeRow
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import changed
from fcd_runtime.storage.pages import Page, Paging


class Expecting(BaseModel):
    """A steward gives a job a schedule or mutes it. With neither, it is held to its history."""

    model_config = ConfigDict(extra="forbid")

    schedule: str | None = Field(default=None, description="A length of time, such as `1d`.")
    is_muted: bool = Field(default=False, description="It raises no alert at all.")


class ExpectationView(BaseModel):
    job: str
    """The graph knows the job by this id."""
    namespace: str
    name: str
    schedule: str | None
    is_muted: bool
    due_at: datetime | None
    """The job is late if no run has begun by then."""


def expect(session: Session, caller: Caller, node: str, wish: Expecting) -> ExpectationView:
    caller.require(Right.STEWARD)
    job = get_node(session, caller, node)
    if job.kind != "job":
        raise FcdError(f"'{job.name}' is no job")
    row = Expectation(job=job.id, organization=job.organization, label=job.name[:200])
    row.schedule, row.is_muted = _checked(wish.schedule), wish.is_muted
    cursors.locked(session, cursors.WATCHED)
    if row.schedule or row.is_muted:
        session.merge(row)
    elif earlier := session.get(Expectation, job.id):
        session.delete(earlier)
    changed(session, delete(NextRun).filter_by(job=job.id))
    watched = WatchedJob(session, job, row, latest_runs(session, [job.id])[job.id])
    if not row.is_muted and (due := watched.next_run(now())):
        session.add(due)
    return _view(session, row)


def list_expectations(session: Session, caller: Caller, paging: Paging) -> Page[ExpectationView]:
    query = visible_to(caller, select(Expectation), Expectation)
    keys = [Expectation.label, Expectation.job]
    return paging.of(session, query, keys, lambda row: _view(session, row))


def _checked(schedule: str | None) -> str | None:
    if schedule is None:
        return None
    try:
        if len(schedule) <= 16 and 0 < duration_of(schedule).total_seconds() < 10**9:
            return schedule
    except (ValueError, OverflowError):
        pass
    raise FcdError(f"a schedule is a length of time such as 6h or 1d, not '{schedule[:40]}'")


def _view(session: Session, row: Expectation) -> ExpectationView:
    job, due = session.get(NodeRow, row.job), session.get(NextRun, row.job)
    return ExpectationView(
        **row.model_dump(include={"job", "schedule", "is_muted"}),
        namespace=job.namespace if job else "",
        name=job.name if job else row.label,
        due_at=due.due_at if due else None,
    )
