"""One job under watch: its latest runs, what is amiss with them, and when the next is due."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlmodel import Session, col, select

from fcd.errors import count_of
from fcd.report.wording import visible
from fcd.storage.columns import microseconds, moment_at
from fcd.values.durations import GRACE, duration_of
from fcd_120.exchanges.expectations.judging import HISTORY, departs, in_words, rhythm_of
from fcd_120.exchanges.tables import Expectation, NextRun
from fcd_120.lineage.names import id_of
from fcd_120.lineage.tables import NodeRow, RunRow

_NEWS = timedelta(days=1)
"""What had ended longer ago when it was told is history."""

Kind = Literal["job-failed", "job-late", "job-volume"]


class Breach(NamedTuple):
    organization: str
    namespace: str
    job: str
    kind: Kind
    about: str
    """The same for the same breach, so that it raises one alert."""
    text: str

    @classmethod
    def of(cls, job: NodeRow, kind: Kind, about: str, words: str) -> "Breach":
        text = f"the job '{visible(job.name, 200)}' {words}"
        return cls(job.organization, job.namespace, job.name, kind, id_of(job.id, about), text)

    @classmethod
    def late(cls, job: NodeRow, due: NextRun) -> "Breach":
        words = f"has not run since {_time(due.since)}; {due.expected}"
        return cls.of(job, "job-late", due.since.isoformat(), words)


class WatchedJob:
    def __init__(self, session: Session, job: NodeRow, declared: Expectation | None) -> None:
        self._session, self._job, self._declared = session, job, declared
        self._newest = (
            select(RunRow)
            .filter_by(job=job.id)
            .order_by(col(RunRow.first_at).desc(), col(RunRow.id))
        )
        self._runs = session.exec(self._newest.limit(HISTORY + 1)).all()

    def breaches(self, told_of: Collection[int], told_at: datetime) -> list[Breach]:
        """Among these runs; of each kind only the newest, so that a backlog does not flood."""
        since = microseconds(told_at - _NEWS)
        news = [run for run in self._runs if run.id in told_of and (run.ended_at or 0) > since]
        failures = (self._failure(run) for run in news if run.state == "failed")
        volumes = (each for run in news if run.state == "completed" for each in self._volumes(run))
        return list(filter(None, [next(failures, None), next(volumes, None)]))

    def next_run(self, moment: datetime) -> NextRun | None:
        """None if nothing is expected, or if by its history it had stopped by that moment."""
        schedule = self._declared.schedule if self._declared else None
        since = min(moment_at(self._runs[0].first_at), moment) if self._runs else moment
        if schedule:
            longest, expected = duration_of(schedule) * GRACE, f"the schedule is {schedule}"
            due_at = since + longest if since + longest > moment else moment + longest
            return NextRun(job=self._job.id, since=since, due_at=due_at, expected=expected)
        # A task is late with its parent, which raises the one alert.
        rhythm = rhythm_of([run.first_at for run in reversed(self._runs) if not run.parent_run_id])
        if (
            rhythm is None
            or rhythm.longest > timedelta(days=3650)
            or since + rhythm.longest < moment
        ):
            return None
        expected = f"it usually runs every {in_words(rhythm.usual)}"
        return NextRun(
            job=self._job.id, since=since, due_at=since + rhythm.longest, expected=expected
        )

    def _failure(self, run: RunRow) -> Breach:
        """A job that keeps failing raises one alert a day. Its error may quote values."""
        good = self._newest.filter_by(state="completed").where(RunRow.first_at < run.first_at)
        last_good, at = self._session.exec(good.limit(1)).first(), moment_at(run.ended_at or 0)
        about = f"{last_good and last_good.id} {at.date()}"
        words = f"failed at {_time(at)}, in the run {visible(run.run_id, 100)}"
        return Breach.of(self._job, "job-failed", about, words)

    def _volumes(self, run: RunRow) -> Iterator[Breach]:
        earlier = [each for each in self._runs if each.first_at < run.first_at]
        counts = [each.datasets["rows"] for each in earlier if each.state == "completed"]
        for output, (_, rows) in sorted(run.datasets["rows"].items()):
            usual = departs(rows, [each[output][1] for each in counts if output in each])
            if usual is not None:
                name = visible(self._session.get_one(NodeRow, output).name, 200)
                words = f"wrote {count_of(rows, 'row')} to '{name}'; about {usual:,.0f} are usual"
                yield Breach.of(self._job, "job-volume", run.run_id, words)


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
