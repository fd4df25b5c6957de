"""The overview shows the figures of all feeds and of one, the alerts, and how the services are."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from fastapi import APIRouter, Response
from sqlmodel import Session

from fcd_console.charts import Chart, Period, level_chart, volume_chart
from fcd_console.page_requests import PageRequest, Viewer
from fcd_manager.alerts.alerts import list_alerts
from fcd_manager.entities.sets import list_sets
from fcd_manager.feeds.feeds import find_feed, list_feeds
from fcd_manager.feeds.tables import Feed
from fcd_manager.history import levels
from fcd_manager.history.levels import FailingCheck
from fcd_manager.history.storage import stored_cases
from fcd_manager.history.tables import FeedHistory, LevelSums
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
    sums: dict[datetime, LevelSums]
    charts: dict[str, Chart]
    checks: list[FailingCheck]
    open_cases: int | None
    """The count is None for a caller who may not see the feed's records."""

    @property
    def total(self) -> LevelSums:
        return sum(self.sums.values(), LevelSums())

    @property
    def latest(self) -> LevelSums:
        return next(reversed(self.sums.values()), LevelSums())


@router.get("/")
def overview(request: Viewer) -> Response:
    period = _period(request)
    with request.db.read() as session:
        page = list_feeds(session, request.caller, request.paging_by(limit=_FEEDS_A_PAGE))
        shown = [_figures(request, session, feed, period) for feed in page.items]
        alerts = list_alerts(session, request.caller, None, Paging(limit=_ALERTS_SHOWN))
    return request.page(
        "overview/all.html",
        page=page,
        unsure=[each for each in request.read_all(list_sets) if each.unsure_pairs],
        shown=shown,
        total=sum((each.total for each in shown), LevelSums()),
        checks=_worst(check for each in shown for check in each.checks),
        alerts=alerts.items,
        **_periods(period),
    )


@router.get("/feeds/{name}")
def feed_overview(name: str, request: Viewer) -> Response:
    period = _period(request)
    with request.db.read() as session:
        figures = _figures(request, session, find_feed(session, request.caller, name), period)
        alerts = list_alerts(session, request.caller, name, Paging(limit=_ALERTS_SHOWN))
        history = session.get(FeedHistory, name)
    return request.page(
        "overview/feed.html",
        history=history,
        figures=figures,
        checks=_worst(figures.checks),
        alerts=alerts.items,
        **_periods(period),
    )


@router.get("/alerts")
def alerts(request: Viewer, feed: str = "") -> Response:
    page = request.read(list_alerts, feed or None, request.paging)
    return request.page("overview/alerts.html", page=page, feed=feed)


@router.get("/services")
def services(request: Viewer) -> Response:
    """Show the services apart, because a broker that is down takes seconds to say so."""
    return request.page("overview/services.html", states=request.host.service_states())


def _period(request: PageRequest) -> Period:
    wanted = _PERIODS.get(request.query.get("period", ""), _PERIODS[_USUAL_PERIOD])
    return Period.until(now(), *wanted)


def _periods(period: Period) -> dict[str, Any]:
    return {"period": period, "periods": {key: each[0] for key, each in _PERIODS.items()}}


def _figures(request: PageRequest, session: Session, feed: Feed, period: Period) -> FeedFigures:
    sums = levels.sums_over_time(session, feed, period.start, by_hour=period.is_hourly)
    changes = levels.rule_changes(session, feed, period.start)
    charts = {
        name: level_chart(period, {at: getattr(each, name) for at, each in sums.items()}, changes)
        for name in ("accuracy", "completeness")
    }
    records = {at: each.records for at, each in sums.items()}
    charts["volume"] = volume_chart(period, records, changes)
    is_reader = any(map(request.caller.may_see, feed.readers))
    cases = stored_cases.open_counts(session, feed.name).total if is_reader else None
    checks = levels.failing_checks(request.store, session, feed, period.start)
    return FeedFigures(feed, sums, charts, checks, cases)


def _worst(checks: Iterable[FailingCheck]) -> list[FailingCheck]:
    return sorted(checks, key=lambda each: -each.failed / max(each.records, 1))[:_CHECKS_SHOWN]
