"""Alerts about other systems' jobs."""

from datetime import timedelta

from sqlmodel import select

from fcd_120.exchanges.expectations.jobs import latest_runs, rhythm_of
from fcd_120.lineage.accepting import record_events
from fcd_120.lineage.tables import NodeRow
from fcd_app import lineage
from fcd_app.migrations import bring_up_to_date
from fcd_manager.alerts.alerts import list_alerts
from fcd_manager.results.service import fail
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Paging
from tests.services.fcd120.exchanges.suppliers import run_event, viewer_of

MART = ("db", "mart")
DAY = 86_400 * 10**6


def nightly(job, rows, until=timedelta(hours=1)):
    """The last run was so long ago."""
    times = [now() - until - timedelta(days=n) for n in reversed(range(len(rows)))]
    return [run_event(job, at=at, writes=MART, rows=n) for at, n in zip(times, rows, strict=True)]


def kinds(suppliers):
    lineage.catch_up(suppliers.manager)
    alerts = suppliers.ask(list_alerts, None, Paging()).items
    return sorted((alert.job, alert.kind) for alert in alerts if not alert.feed)


def test_a_failure_a_delay_and_an_odd_count_raise_one_alert_each(suppliers, fcd, clock):
    suppliers.tell(*nightly("load", [1000, 1010, 990, 1005, 995, 1020]))
    assert kinds(suppliers) == []
    clock.advance(days=1)
    suppliers.tell(*nightly("load", [400]), run_event("copy", "FAIL"))
    assert kinds(suppliers) == [("copy", "job-failed"), ("load", "job-volume")]
    for _ in range(2):
        clock.advance(days=1, hours=2)
        assert kinds(suppliers)[1:] == [("load", "job-late"), ("load", "job-volume")]

    late, *others = fcd("alerts", "--json").json
    assert (late["feed"], late["namespace"], late["organization"]) == (None, "etl", "default")
    assert late["text"].endswith("it usually runs every 24 hours")
    assert "the job 'load' wrote 400 rows to 'mart'; about 1,002 are usual" in str(others)
    assert suppliers.ask(list_alerts, None, Paging(), caller=viewer_of("other")).items == []


def test_old_history_and_fcds_own_runs_raise_nothing(suppliers):
    long_ago = timedelta(days=40)
    suppliers.tell(*nightly("load", [100] * 8 + [5], until=long_ago))
    suppliers.tell(*(run_event("copy", "FAIL", now() - long_ago * n) for n in range(1, 9)))
    fail(suppliers.manager.logs, suppliers.open().accept(), "it broke")
    assert kinds(suppliers) == []


def test_what_was_news_when_it_came_is_still_raised_days_later(suppliers, clock):
    suppliers.tell(*nightly("load", [100] * 6), run_event("copy", "FAIL"))
    clock.advance(days=3)
    assert kinds(suppliers) == [("copy", "job-failed"), ("load", "job-late")]


def test_a_job_that_keeps_failing_raises_one_alert_until_it_has_recovered(suppliers, clock):
    clock.set((now() + timedelta(days=1)).replace(hour=12))
    for kind, expected in [("FAIL", 1), ("FAIL", 1), ("COMPLETE", 1), ("FAIL", 2)]:
        clock.advance(minutes=1)
        suppliers.tell(run_event("copy", kind), run_event("copy", kind))
        assert len(kinds(suppliers)) == expected


def test_a_steward_gives_a_schedule_or_mutes_a_job(suppliers, clock):
    suppliers.tell(run_event("rare"), *nightly("retired", [1] * 7))
    assert "is late after" in suppliers.do("lineage", "expect", "rare", "--schedule", "1w").stdout
    suppliers.do("lineage", "expect", "retired", "--mute")
    assert suppliers.fcd("lineage", "expect", "rare", "--schedule", "often").status == 2
    suppliers.tell(run_event("retired", "FAIL"))
    clock.advance(days=7)
    assert kinds(suppliers) == []
    clock.advance(days=1)
    assert kinds(suppliers) == [("rare", "job-late")]

    suppliers.do("lineage", "expect", "rare")
    assert [each["name"] for each in suppliers.do("lineage", "expect", "--json").json] == [
        "retired"
    ]
    assert "expectation" in suppliers.do("audit", "list").stdout


def test_weekends_are_part_of_a_rhythm_and_runs_by_hand_make_none():
    weekdays = [day * DAY for day in range(19) if day % 7 < 5]
    assert timedelta(days=3) < rhythm_of(weekdays).longest < timedelta(days=4)
    assert rhythm_of([minute * DAY // 1440 for minute in range(10)]) is None
    assert rhythm_of([day * DAY for day in (0, 1, 3, 20, 24, 60, 69)]) is None


def test_each_job_is_judged_by_its_own_newest_run_and_the_thirty_before(database_url):
    database = Database(database_url)
    bring_up_to_date(database)
    record_events(database, "default", nightly("long", range(40)) + nightly("short", range(2)))
    with database.read() as session:
        jobs = {job.id: job.name for job in session.exec(select(NodeRow).filter_by(kind="job"))}
        runs = latest_runs(session, jobs)
    database.close()
    rows = {
        jobs[job]: [count for run in own for _, count in run.datasets["rows"].values()]
        for job, own in runs.items()
    }
    assert rows == {"long": list(range(39, 8, -1)), "short": [1, 0]}
