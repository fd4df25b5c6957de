"""The overview of all feeds, that of one, the alerts, and how the services are."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd_console.charts import Chart, Period, level_chart, volume_chart
from fcd_console.host import ItsHost
from fcd_console.visit import Viewer, Visit
from fcd_manager.alerts.alerts import list_alerts
from fcd_manager.feeds.feeds import find_feed, list_feeds
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.levels import trends
from fcd_manager.history.levels.trends import FailingCheck, Sums
from fcd_manager.history.storage import stored_cases
from fcd_manager.history.tables import FeedHistory
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.pages import Paging

router = APIRouter()

_PERIODS = {
    "48h": ("48 hours", timedelta(hours=1), 48),
    "30d": ("30 days", timedelta(days=1), 30),
    "90d": ("90 days", timedelta(days=1), 90),
}
_USUAL_PERIOD = "30d"
_FEEDS_A_PAGE, _ALERTS_SHOWN, _CHECKS_SHOWN = 10, 4, 6


@dataclass(frozen=True)
class FeedFigures:
    feed: Feed
    sums: dict[datetime, Sums]
    charts: dict[str, Chart]
    checks: list[FailingCheck]
    open_cases: int | None
    """None for one who may not see its records."""

    @property
    def total(self) -> Sums:
        return sum(self.sums.values(), Sums())

    @property
    def latest(self) -> Sums:
        return next(reversed(self.sums.values()), Sums())


@router.get("/")
def overview(visit: Viewer) -> Response:
    period = _period(visit)
    with visit.db.read() as session:
        page = list_feeds(session, visit.caller, visit.paging_by(limit=_FEEDS_A_PAGE))
        shown = [_figures(visit, session, feed, period) for feed in page.items]
        alerts = list_alerts(session, visit.caller, None, Paging(limit=_ALERTS_SHOWN))
    return visit.page(
        "overview/all.html",
        page=page,
        shown=shown,
        total=sum((each.total for each in shown), Sums()),
        checks=_worst(check for each in shown for check in each.checks),
        alerts=alerts.items,
        **_periods(period),
    )


@router.get("/feeds/{name}")
def feed_overview(name: str, visit: Viewer) -> Response:
    period = _period(visit)
    with visit.db.read() as session:
        figures = _figures(visit, session, find_feed(session, visit.caller, name), period)
        alerts = list_alerts(session, visit.caller, name, Paging(limit=_ALERTS_SHOWN))
        ledger = session.get(FeedHistory, name)
    return visit.page(
        "overview/feed.html",
        ledger=ledger,
        figures=figures,
        checks=_worst(figures.checks),
        alerts=alerts.items,
        **_periods(period),
    )


@router.get("/alerts")
def alerts(visit: Viewer, feed: str = "") -> Response:
    with visit.db.read() as session:
        page = list_alerts(session, visit.caller, feed or None, visit.paging)
    return visit.page("overview/alerts.html", page=page, feed=feed)


@router.get("/services")
def services(visit: Viewer, host: ItsHost) -> Response:
    """A part of its own, because a broker that is down takes seconds to say so."""
    return visit.page("overview/services.html", states=host.service_states())


def _period(visit: Visit) -> Period:
    wanted = _PERIODS.get(visit.query.get("period", ""), _PERIODS[_USUAL_PERIOD])
    return Period.until(now(), *wanted)


def _periods(period: Period) -> dict[str, Any]:
    return {"period": period, "periods": {key: each[0] for key, each in _PERIODS.items()}}


def _figures(visit: Visit, session: Session, feed: Feed, period: Period) -> FeedFigures:
    sums = trends.sums_over_time(session, feed, period.start, by_hour=period.is_hourly)
    changes = trends.rule_changes(session, feed, period.start)
    charts = {
        name: level_chart(period, {at: getattr(each, name) for at, each in sums.items()}, changes)
        for name in ("accuracy", "completeness")
    }
    records = {at: each.records for at, each in sums.items()}
    charts["volume"] = volume_chart(period, records, changes)
    is_reader = any(map(visit.caller.may_see, feed.readers))
    cases = stored_cases.open_counts(session, feed.name).total if is_reader else None
    checks = trends.failing_checks(visit.manager.store, session, feed, period.start)
    return FeedFigures(feed, sums, charts, checks, cases)


def _worst(checks: Iterable[FailingCheck]) -> list[FailingCheck]:
    return sorted(checks, key=lambda each: -each.failed / max(each.records, 1))[:_CHECKS_SHOWN]
