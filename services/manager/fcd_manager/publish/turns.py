"""Gives a steward's action its place in a feed's log, after every message with its records.

Or the receiver would get older values, fixed, on top of the provider's newer ones.
"""

import time
from collections.abc import Callable, Collection
from functools import partial

from sqlmodel import Session

from fcd.errors import BusyError
from fcd_manager.delivery.catching_up import catch_up
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.log import Done, Span, turn_at
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.storage import under_way
from fcd_runtime.runner import OutdatedError

TakeTurn = Callable[[Session], None]
"""It locks the log, and raises if a message with the records has come meanwhile."""

_SECONDS_TO_WAIT = 10


def in_turn(
    logs: FeedLogs, feed: str, keys: Collection[str], action: Callable[[TakeTurn], Done]
) -> Done:
    """Run an action on records once history has all that the log holds of them.

    The action calls its argument in the transaction that stores it. If it is overtaken, it is run
    again.
    """

    def take_turn(checked: int, session: Session) -> None:
        since = Span(feed, checked, log.note_decision(session, feed).head)
        if _must_wait(logs.store, session, since, keys):
            raise OutdatedError

    def attempt() -> Done:
        checked = _wait_for_messages(logs, feed, keys)
        with turn_at(feed):
            return action(partial(take_turn, checked))

    return log.until_done(attempt)


def _wait_for_messages(logs: FeedLogs, feed: str, keys: Collection[str]) -> int:
    """Returns how far the log has been looked through."""
    give_up_at = time.monotonic() + _SECONDS_TO_WAIT
    while True:
        catch_up(logs, feed)
        with logs.database.read() as session:
            span = under_way.unrecorded(session, feed)
            if not _must_wait(logs.store, session, span, keys):
                return span.through
        if time.monotonic() > give_up_at:
            cause = "a newer message with one of these records is still under way"
            raise BusyError(f"{cause}; try again when it has ended", retry_after=5)
        time.sleep(0.1)


def _must_wait(store: RecordStore, session: Session, span: Span, keys: Collection[str]) -> bool:
    is_held = log.are_decisions_held(session, span.feed)
    return is_held or under_way.concerns(store, session, span, keys)
