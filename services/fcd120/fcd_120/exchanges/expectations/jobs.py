"""A job is judged by its latest runs: what is amiss with them, and when the next is due."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from fcd.errors import count_of
from fcd.report.wording import visible
from fcd.values.departures import UsualRange
from fcd.values.written_times import GRACE, duration_of
from fcd_120.exchanges.tables import Expectation, NextRun
from fcd_120.lineage.names import id_of
from fcd_120.lineage.tables import NodeRow, RunRow
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds, moment_at

_NEWS = timedelta(days=1)
"""A run that had ended longer ago than this when FCD heard of it raises no alert."""

_LONGEST_RHYTHM = timedelta(days=3650)
_BEFORE_ALL = -(2**62)

HISTORY = 30
_LEAST_SHARE, _LEAST_ROWS = 0.2, 10
_MICROSECOND = timedelta(microseconds=1)
_LEAST_DELAY = timedelta(minutes=5)
_LEAST_SPAN = timedelta(hours=1)
"""A few runs by hand, one after the other, make no rhythm."""

Kind = Literal["job-failed", "job-late", "job-volume"]


class RecentRun(NamedTuple):
    id: int
    job: str
    run_id: str
    parent_run_id: str | None
    state: str
    first_at: int
    ended_at: int | None
    datasets: dict[str, Any]


class Breach(NamedTuple):
    """A breach is a job's failure, lateness or unusual row count, which becomes an alert."""

    organization: str
    namespace: str
    job: str
    kind: Kind
    about: str
    """The same breach always has the same value here, so that it raises one alert."""
    text: str

    @classmethod
    def of(cls, job: NodeRow, kind: Kind, about: str, words: str) -> "Breach":
        text = f"the job '{visible(job.name, 200)}' {words}"
        return cls(job.organization, job.namespace, job.name, kind, id_of(job.id, about), text)

    @classmethod
    def late(cls, job: NodeRow, due: NextRun) -> "Breach":
        words = f"has not run since {_time(due.since)}; {due.expected}"
        return cls.of(job, "job-late", due.since.isoformat(), words)


def latest_runs(session: Session, jobs: Collection[str]) -> dict[str, list[RecentRun]]:
    """Return each job's last runs, the newest first. However many it has, only these are read."""
    older = aliased(RunRow)
    starts = select(older.first_at).where(older.job == NodeRow.id)
    oldest = starts.order_by(col(older.first_at).desc()).offset(HISTORY).limit(1).scalar_subquery()
    since = func.coalesce(oldest, _BEFORE_ALL).label("since")
    of_jobs = select(NodeRow.id, since).where(among(session, NodeRow.id, jobs))
    # With a LIMIT, no planner merges it into the join and finds the bound anew for every run.
    bounds = of_jobs.limit(len(jobs)).subquery()
    recent = (col(RunRow.job) == bounds.c.id) & (col(RunRow.first_at) >= bounds.c.since)
    query = sa.select(*(getattr(RunRow, name) for name in RecentRun._fields)).join(bounds, recent)
    runs: dict[str, list[RecentRun]] = {job: [] for job in jobs}
    found = map(RecentRun._make, session.connection().execute(query).all())
    for run in sorted(found, key=lambda run: (-run.first_at, run.id)):
        runs[run.job].append(run)
    return {job: own[: HISTORY + 1] for job, own in runs.items()}


class RunIntervals(NamedTuple):
    usual: timedelta
    longest: timedelta
    """After a pause of more than this, the job is late."""


def rhythm_of(starts: Sequence[int]) -> RunIntervals | None:
    """Find how often a job runs, if it is regular. `starts` are microseconds, in order."""
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = UsualRange.of(gaps)
    if usual is None or usual.spread > usual.middle or sum(gaps) * _MICROSECOND < _LEAST_SPAN:
        return None
    middle = usual.middle * _MICROSECOND
    # A long pause that has come twice, such as a weekend, is part of the rhythm.
    repeated = sorted(gaps)[-2] * _MICROSECOND * GRACE
    return RunIntervals(
        middle, max(repeated, middle + max(usual.spread * _MICROSECOND, _LEAST_DELAY))
    )


class WatchedJob:
    def __init__(
        self,
        session: Session,
        job: NodeRow,
        declared: Expectation | None,
        runs: Sequence[RecentRun],
    ) -> None:
        self._session, self._job, self._declared, self._runs = session, job, declared, runs

    def breaches(self, new_runs: Collection[int], heard_at: datetime) -> list[Breach]:
        """Find breaches in these runs; of each kind the newest, so that a backlog is no flood."""
        since = microseconds(heard_at - _NEWS)
        news = [run for run in self._runs if run.id in new_runs and (run.ended_at or 0) > since]
        failures = (self._failure(run) for run in news if run.state == "failed")
        volumes = (each for run in news if run.state == "completed" for each in self._volumes(run))
        return list(filter(None, [next(failures, None), next(volumes, None)]))

    def next_run(self, moment: datetime) -> NextRun | None:
        """Return when a run is due; None if none is expected, or the job had stopped by then."""
        schedule = self._declared.schedule if self._declared else None
        since = min(moment_at(self._runs[0].first_at), moment) if self._runs else moment
        if schedule:
            longest, expected = duration_of(schedule) * GRACE, f"the schedule is {schedule}"
            due_at = since + longest if since + longest > moment else moment + longest
            return NextRun(job=self._job.id, since=since, due_at=due_at, expected=expected)
        # A task is late with its parent, which raises the one alert.
        rhythm = rhythm_of([run.first_at for run in reversed(self._runs) if not run.parent_run_id])
        if rhythm is None or rhythm.longest > _LONGEST_RHYTHM:
            return None
        due_at, expected = (
            since + rhythm.longest,
            f"it usually runs every {_in_words(rhythm.usual)}",
        )
        if due_at < moment:
            return None
        return NextRun(job=self._job.id, since=since, due_at=due_at, expected=expected)

    def _failure(self, run: RecentRun) -> Breach:
        """Make a failure's breach: one a day if they go on. The run's error may quote values."""
        good = select(RunRow).filter_by(job=run.job, state="completed")
        good = good.where(RunRow.first_at < run.first_at)
        good = good.order_by(col(RunRow.first_at).desc(), col(RunRow.id))
        last_good, at = self._session.exec(good.limit(1)).first(), moment_at(run.ended_at or 0)
        about = f"{last_good and last_good.id} {at.date()}"
        words = f"failed at {_time(at)}, in the run {visible(run.run_id, 100)}"
        return Breach.of(self._job, "job-failed", about, words)

    def _volumes(self, run: RecentRun) -> Iterator[Breach]:
        earlier = [each for each in self._runs if each.first_at < run.first_at]
        counts = [each.datasets["rows"] for each in earlier if each.state == "completed"]
        for output, (_, rows) in sorted(run.datasets["rows"].items()):
            usual = UsualRange.of([each[output][1] for each in counts if output in each])
            if usual and usual.is_left_by(rows, max(usual.middle * _LEAST_SHARE, _LEAST_ROWS)):
                name = visible(self._session.get_one(NodeRow, output).name, 200)
                words = f"wrote {count_of(rows, 'row')} to '{name}'; "
                words += f"about {usual.middle:,.0f} are usual"
                yield Breach.of(self._job, "job-volume", run.run_id, words)


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _in_words(length: timedelta) -> str:
    seconds = length.total_seconds()
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"
