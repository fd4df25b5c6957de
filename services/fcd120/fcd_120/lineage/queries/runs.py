"""These queries list the runs of a job, and gather all that is known of one run."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, cast

from pydantic import BaseModel
from pydantic_core import from_json
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd_120.lineage import facets, log
from fcd_120.lineage.events import Event, Facets, read_event, usual_run_id
from fcd_120.lineage.names import NodeIds, NodeName
from fcd_120.lineage.queries.edges import LATEST, When
from fcd_120.lineage.queries.models import Run, RunState
from fcd_120.lineage.queries.nodes import FIRST_PAGE, get_node
from fcd_120.lineage.tables import LogEntry, NodeRow, RunRow
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import moment_at
from fcd_runtime.storage.pages import Page, Paging

_NEWEST_FIRST = (RunRow.first_at, RunRow.id)


class UsedDataset(BaseModel):
    id: str
    namespace: str
    name: str
    facets: Facets


class RunDetails(Run):
    error: str | None
    events: int
    facets: Facets
    job_facets: Facets
    inputs: list[UsedDataset]
    outputs: list[UsedDataset]


def list_runs(
    session: Session,
    caller: Caller,
    job: str,
    paging: Paging = FIRST_PAGE,
    *,
    when: When = LATEST,
    state: RunState | None = None,
) -> Page[Run]:
    """List the runs that had begun by then, the newest first, each as it stands today."""
    get_node(session, caller, job)
    query = select(RunRow).filter_by(job=job).where(RunRow.first_at <= when.until)
    return _page(session, query.filter_by(state=state) if state else query, paging)


def child_runs(
    session: Session, caller: Caller, run_id: str, paging: Paging = FIRST_PAGE
) -> Page[Run]:
    parent = _find_run(session, caller, run_id, None)
    own = {"organization": parent.organization, "parent_run_id": parent.run_id}
    return _page(session, select(RunRow).filter_by(**own), paging)


def run_details(
    session: Session, caller: Caller, run_id: str, job: str | None = None
) -> RunDetails:
    """Add up a run's facets from the log. `job` chooses, should several have used the id."""
    row = _find_run(session, caller, run_id, job)
    bodies = session.exec(select(LogEntry.body).filter_by(run=row.id))
    timed = [(read_event(from_json(text)), text) for text in map(log.unpacked, bodies)]
    events = [event for event, _ in sorted(timed, key=lambda each: (each[0].at, each[1]))]
    run_facets = _added_up(event.run_facets for event in events)
    return RunDetails(
        **dict(views_of(session, [row])[0]),
        error=facets.text_in(run_facets.get("errorMessage", {}), "message"),
        events=len(events),
        facets=run_facets,
        job_facets=_added_up(event.job.facets for event in events if event.job),
        inputs=_used(row.organization, events, "inputs"),
        outputs=_used(row.organization, events, "outputs"),
    )


def views_of(session: Session, rows: Sequence[RunRow]) -> list[Run]:
    is_theirs = among(session, NodeRow.id, {row.job for row in rows})
    jobs = {job.id: job for job in session.exec(select(NodeRow).where(is_theirs))}
    return [_view(row, jobs[row.job]) for row in rows]


def _page(session: Session, query: Any, paging: Paging) -> Page[Run]:
    page: Page[RunRow] = paging.of(session, query, _NEWEST_FIRST, lambda row: row, descending=True)
    return Page(items=views_of(session, page.items), next=page.next)


def _find_run(session: Session, caller: Caller, run_id: str, job: str | None) -> RunRow:
    query = select(RunRow).filter_by(run_id=usual_run_id(run_id))
    for row in session.exec(query.order_by(col(RunRow.first_at), col(RunRow.id))).all():
        if caller.may_see(row.organization) and job in (None, row.job):
            return row
    raise NotFoundError(f"there is no run '{run_id}'")


def _view(row: RunRow, job: NodeRow) -> Run:
    counts = {output: rows for output, (_, rows) in sorted(row.datasets["rows"].items())}
    return Run(
        run_id=row.run_id,
        job=row.job,
        namespace=job.namespace,
        name=job.name,
        parent_run_id=row.parent_run_id,
        state=cast(RunState, row.state),
        first_event_at=moment_at(row.first_at),
        started_at=moment_or_none(row.started_at),
        ended_at=moment_or_none(row.ended_at),
        rows=sum(counts.values()) if counts else None,
        output_rows=counts,
    )


def moment_or_none(at: int | None) -> datetime | None:
    return None if at is None else moment_at(at)


def _added_up(stated: Iterable[Facets]) -> Facets:
    latest = {name: facet for each in stated for name, facet in each.items()}
    return {name: latest[name] for name in sorted(latest) if not facets.is_deleted(latest[name])}


def _used(organization: str, events: list[Event], side: str) -> list[UsedDataset]:
    stated: dict[NodeName, list[Facets]] = {}
    for event in events:
        for part in getattr(event, side):
            stated.setdefault(part.named, []).append(part.facets)
    ids = NodeIds(organization)
    return [
        UsedDataset(id=ids.of(n), namespace=n.namespace, name=n.name, facets=_added_up(own))
        for n, own in sorted(stated.items())
    ]
