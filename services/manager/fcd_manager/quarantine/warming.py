"""Spares the first steward after a start the wait for rules and long lists to be read."""

from contextlib import suppress

from sqlmodel import select

from fcd.errors import FcdError
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.history.storage import stored_cases
from fcd_manager.history.tables import FeedHistory
from fcd_manager.quarantine.cards import CaseQueries
from fcd_manager.quarantine.cases import CaseFilter
from fcd_runtime.callers import FCD_ITSELF
from fcd_runtime.storage.pages import Paging

_FEEDS, _CASES = 5, 50


def warm_up(logs: FeedLogs) -> list[str]:
    """Reads a page of the feeds with the most open cases, and returns their names."""
    with logs.database.read() as session:
        feeds = session.exec(select(FeedHistory.feed)).all()
        totals = {feed: stored_cases.open_counts(session, feed).total for feed in feeds}
    busiest = sorted(filter(totals.__getitem__, totals), key=totals.__getitem__)[-_FEEDS:]
    for feed in busiest:
        with suppress(FcdError):  # the page itself will say what is wrong
            CaseQueries(logs, FCD_ITSELF, feed).open_cases(CaseFilter(), Paging(limit=_CASES))
    return busiest
