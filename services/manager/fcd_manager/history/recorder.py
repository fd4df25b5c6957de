"""Enters finished messages in their feed's history, in the order in which they were accepted.

It follows delivery and never holds it up. Whoever reads a history first lets it catch up.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlmodel import Session, col, delete, select, update

from fcd.access import Caller
from fcd.errors import DamagedError
from fcd.storage import audit
from fcd.storage.bulk import among
from fcd.storage.database import changed
from fcd.tables.table import PASSED
from fcd_manager.context import Context
from fcd_manager.feeds.feeds import readable_feed
from fcd_manager.history import ledger
from fcd_manager.history.finished import Ended, Judged, layout_of, next_ended, runs_of
from fcd_manager.history.identity import is_keyed
from fcd_manager.history.ledger import OvertakenError, Pen
from fcd_manager.history.recording import Recording
from fcd_manager.history.tables import Cause, Ledger, Unrecorded
from fcd_manager.tables import Feed, new_id
from fcd_manager.watching.alerts import AlertKind, raise_alert
from fcd_manager.watching.levels import Turnover, add_levels


def catch_up(context: Context, feed: str) -> None:
    """Record what has been accepted by now, as far as it has ended."""
    record_some = partial(_record_some, context, feed, new_id())
    with context.turn_at(feed):
        while ledger.until_done(record_some):
            pass


def keep_up(context: Context, feed: str) -> bool:
    """As `catch_up`, but false at once if another process is at the same work."""
    accepted_before = new_id()
    with context.turn_at(feed), suppress(OvertakenError):
        while _record_some(context, feed, accepted_before):
            pass
        return True
    return False


def caught_up_feed(context: Context, caller: Caller, name: str) -> Feed:
    """For one who may see the feed's records, and is about to."""
    with context.database.read() as session:
        feed = readable_feed(session, caller, name)
    catch_up(context, feed.name)
    return feed


def feeds_behind(session: Session) -> Sequence[str]:
    return session.exec(select(Unrecorded.feed).distinct()).all()


def _record_some(context: Context, feed: str, accepted_before: str) -> bool:
    with context.database.read() as session:
        pen = Pen(session, feed)
        messages = next_ended(session, feed, accepted_before)
    for run in runs_of(messages):
        if not (run[0].has_verdicts and _leaves_a_trace(context, run)):
            with context.database.write(durable=False) as session:
                pen.advance(session)
                _finish(context, session, feed, run, Turnover())
            continue
        for judged in Judged.all_of(context, run):
            try:
                _record(context, pen, judged)
            except DamagedError as error:  # or every later message would wait behind it for good
                _pass_over(context, pen, judged.messages, error)
    return bool(messages)


def _record(context: Context, pen: Pen, judged: Judged) -> None:
    recording = Recording(context, pen, judged)
    turnover = recording.enter_changes()
    with context.database.write(durable=False) as session:
        pen.advance(session)
        ledger.enter(session, pen, recording.vanished, Cause.VANISHED)
        _finish(context, session, pen.feed, judged.messages, turnover)


def _pass_over(context: Context, pen: Pen, messages: Sequence[Ended], error: DamagedError) -> None:
    with context.database.write() as session:
        pen.advance(session)
        _dequeue(session, pen.feed, messages)
        feed, text = session.get_one(Feed, pen.feed), f"a message is missing from history: {error}"
        raise_alert(session, feed, AlertKind.UNRECORDED, messages[0].id, text)


def _dequeue(session: Session, feed: str, messages: Sequence[Ended]) -> None:
    theirs = among(session, Unrecorded.message_id, [message.id for message in messages])
    changed(session, delete(Unrecorded).filter_by(feed=feed).where(theirs))


def _leaves_a_trace(context: Context, run: Sequence[Ended]) -> bool:
    """Without a key, only quarantined records have a history."""
    layout = layout_of(context, run[0])
    passed = layout.counters.index(PASSED)
    has_cases = any(message.result.counts[passed] < message.records for message in run)
    return has_cases or run[0].is_snapshot or is_keyed(context.workshop.plans.get(layout.plan))


def _finish(
    context: Context, session: Session, name: str, run: Sequence[Ended], turnover: Turnover
) -> None:
    feed = session.get_one(Feed, name)
    _dequeue(session, name, run)
    add_levels(context, session, feed, run, turnover)
    if not (run[0].has_verdicts and _has_made_claims(context, run[0])):
        claimed = update(Ledger).filter_by(feed=name).where(col(Ledger.claimed_under).is_not(None))
        changed(session, claimed.values(claimed_under=""))
    if any(turnover):
        subject = audit.Subject("records", name, feed.organization)
        told = {"first_message": run[0].id, "messages": len(run), **turnover._asdict()}
        audit.note(session, audit.Change(subject, "sent", after=told | {"sender": feed.source}))


def _has_made_claims(context: Context, message: Ended) -> bool:
    plan = context.workshop.plans.get(layout_of(context, message).plan)
    return plan.parties[0].reaches_beyond_message
