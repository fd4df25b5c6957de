"""The deliverer puts a feed's results in its receiver's inbox, in the order of the log.

An entry that can remove records or change their keys is recorded in history first. A plain delta is
delivered before it is recorded, since it removes nothing, and recording would double its latency.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

from sqlmodel import Session, col, or_, select

from fcd.errors import DamagedError
from fcd_manager.delivery.stale import stale_in
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import readable_feed
from fcd_manager.feeds.log import Follower, Span, turn_at
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import (
    Delivery,
    DeliveryKind,
    DeliveryState,
    Feed,
    MessageState,
    StoredMessage,
)
from fcd_manager.history.recording import rekeying
from fcd_manager.history.recording.recorder import record_and_deliver, record_delivered
from fcd_manager.history.storage.log_entries import EndedMessage, read_ended, stored_layout
from fcd_manager.results.changes import TableChanges
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.attempts import ATTEMPTS
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import insert_absent, update_all
from fcd_runtime.storage.database import Database

_log = logging.getLogger("fcd.manager")


def deliver_ended(logs: FeedLogs, feed: str) -> None:
    """Deliver what has been accepted by now, up to the first entry that is still under way."""
    with turn_at(feed, Follower.DELIVERY):
        with logs.database.read() as session:
            rest = log.ahead_of(session, feed, Follower.DELIVERY)
            messages, needs_history = _next_of(logs.store, session, rest)
        while messages:
            span = rest._replace(through=messages[-1].sequence)
            _deliver(logs.database, logs.store, span, messages, needs_history=needs_history)
            if needs_history:
                logs.runner.wake(Follower.SPELLINGS, feed)
            for application in {messages[0].receiver, messages[0].sender}:
                logs.notifier.wake(application)
            if logs.announces:
                logs.runner.wake(Follower.ANNOUNCEMENTS, feed)
            if not (rest := rest._replace(after=span.through)):
                return
            with logs.database.read() as session:
                messages, needs_history = _next_of(logs.store, session, rest)


def _next_of(store: RecordStore, session: Session, rest: Span) -> tuple[list[EndedMessage], bool]:
    """Choose the entries to deliver together, and tell whether history must have them first.

    Such an entry goes alone, and so does a suspect.
    """
    ended = read_ended(session, log.next_ended(session, rest), with_envelopes=False)
    may_respell = cache(partial(_may_respell, store, session, rest.feed))

    def is_plain(message: EndedMessage) -> bool:
        is_judged = message.is_sent and message.has_verdicts
        return not (message.needs_history or (is_judged and may_respell(message.result.layout)))

    if plain := list(takewhile(is_plain, ended)):
        return ATTEMPTS.apart(Follower.DELIVERY, plain, lambda each: each.id)[0], False
    return ended[:1], True


def _may_respell(store: RecordStore, session: Session, feed: str, layout_digest: str) -> bool:
    with suppress(DamagedError):  # history alerts
        layout = stored_layout(store, layout_digest)
        before = rekeying.keying_plan(session, feed) if layout.has_keys else None
        if before and before != layout.plan:
            plans = store.plans.get(before), store.plans.get(layout.plan)
            return rekeying.may_respell(*plans, layout.sides[ResultSide.SENDER].columns)
    return False


def _deliver(
    database: Database,
    store: RecordStore,
    span: Span,
    messages: Sequence[EndedMessage],
    *,
    needs_history: bool,
) -> None:
    deliver = partial(_put_in_inbox, span, messages)
    if needs_history:
        first = messages[0]
        record_and_deliver(
            database, store, span, lambda session, own: deliver(session, {first.id: own})
        )
        return
    try:
        with ATTEMPTS.at(Follower.DELIVERY, [message.id for message in messages]):
            changes = stale_in(database, store, span, messages)
    except DamagedError as error:  # the table comes right without them, and history alerts
        _log.error("stale records are not named", extra={"feed": span.feed, "cause": str(error)})
        changes = {}
    # If a power cut undoes this, the cursor goes back with it.
    with database.write(durable=False) as session:
        deliver(session, changes)


def _put_in_inbox(
    span: Span,
    messages: Sequence[EndedMessage],
    session: Session,
    changes: Mapping[str, TableChanges],
) -> None:
    log.advance(session, Follower.DELIVERY, span)
    if texts := {message: text for message, own in changes.items() if (text := own.to_json())}:
        update_all(session, StoredMessage, [{"id": m, "changes": t} for m, t in texts.items()], {})
    deliveries = [
        {
            "id": message.id,
            "message_id": message.id,
            "request_id": message.request_id,
            "recipient": message.receiver,
            "sender": message.sender,
            "feed": span.feed,
            "sequence": message.sequence,
            "kind": DeliveryKind.RESULT.value,
            "state": DeliveryState.WAITING.value,
            "attempts": 0,
        }
        for message in messages
        if message.state == MessageState.DONE
    ]
    insert_absent(session, Delivery, deliveries)


def catch_up(logs: FeedLogs, feed: str) -> None:
    """Deliver and record what has been accepted by now, as far as it has ended."""
    log.until_done(partial(deliver_ended, logs, feed))
    record_delivered(logs.database, logs.store, feed)


def caught_up_feed(logs: FeedLogs, caller: Caller, name: str) -> Feed:
    """Check the caller's access, and bring the feed's history up to date."""
    with logs.database.read() as session:
        feed = readable_feed(session, caller, name)
    catch_up(logs, feed.name)
    return feed


def feeds_behind(
    database: Database, follower: Follower = Follower.HISTORY, application: str | None = None
) -> list[str]:
    """Name the feeds, or the application's, where the follower has yet to take an ended entry."""
    behind = select(Feed.name).where(col(Feed.name).in_(log.with_ended_entry(follower)))
    if application:
        behind = behind.where(or_(Feed.source == application, Feed.destination == application))
    with database.read() as session:
        return list(session.exec(behind))
