"""Levels by the day and the hour, and when the rules changed."""

from datetime import UTC, datetime, timedelta

import pytest

from fcd_app.migrations import bring_up_to_date
from fcd_console.charts import Period, level_chart, volume_chart
from fcd_manager.feeds.tables import Feed, new_id
from fcd_manager.history import levels as feed_levels
from fcd_manager.history.tables import Level
from fcd_runtime.storage.database import Database

FEED, DAY = Feed(name="f"), datetime(2030, 3, 10, tzinfo=UTC)
# The hour, the version of the rules, the records, their completeness, and the failures of a check.
MEASURED = [
    (-5, 1, 9, 0, 9),
    (1, 2, 10, 50, 9),
    (1.5, 2, 30, 100, 9),
    (23, 1, 10, 80, 1),
    (24, 1, 30, 90, 3),
]


def at(hours):
    return DAY + timedelta(hours=hours)


def test_sums_changes_and_checks_are_those_worked_out_by_hand(database_url):
    database = Database(database_url)
    bring_up_to_date(database)
    with database.write() as session:
        for hour, version, records, completeness, failed in MEASURED:
            level = Level(feed="f", message_id=new_id(), is_snapshot=False, is_rejected=False)
            level.first_at = level.last_at = at(hour)
            level.rule_set, level.rule_version, level.failed = "r", version, {"c": failed}
            level.records, level.completeness_sum = records, records * completeness
            session.add(level)
    with database.read() as session:
        days = feed_levels.sums_over_time(session, FEED, DAY, by_hour=False)
        hours = feed_levels.sums_over_time(session, FEED, DAY, by_hour=True)
        assert feed_levels.rule_changes(session, FEED, DAY) == [(at(1), "r", 2), (at(23), "r", 1)]
        assert feed_levels.failing_checks(None, session, FEED, DAY) == [("f", "c", 4, 40, False)]
    database.close()
    assert {day: sums.completeness for day, sums in days.items()} == {at(0): 86, at(24): 90}
    assert {hour: sums.records for hour, sums in hours.items()} == {
        at(1): 40,
        at(23): 10,
        at(24): 30,
    }
    assert days[DAY].accuracy is None


def test_a_chart_puts_each_day_in_its_place():
    period = Period.until(at(30), "4 days", timedelta(days=1), 4)
    change = feed_levels.RuleChange(at(7), "r", 2)
    levels = level_chart(period, {at(-48): 100, at(0): None, at(24): 92.5}, [change])
    assert (levels.bottom, levels.top) == ("90%", "100%")
    assert levels.points == [(12.5, 0, "8 Mar: 100%"), (87.5, 75, "11 Mar: 92.5%")]
    assert levels.marks == [(62.5, "v2", "10 Mar: the rules change to r, version 2")]


@pytest.mark.parametrize(("most", "top", "y"), [(0, "1", 100), (150, "200", 25), (2400, "3k", 20)])
def test_the_volumes_axis_ends_at_a_round_figure(most, top, y):
    chart = volume_chart(Period.until(DAY, "a day", timedelta(hours=1), 24), {DAY: most}, [])
    assert (chart.top, chart.points[0].y) == (top, y)
