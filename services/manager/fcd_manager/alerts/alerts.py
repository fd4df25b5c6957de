"""Alerts. Any process may raise one; a server then logs it and hands it to the webhooks."""

import logging
from datetime import datetime
from enum import StrEnum

from sqlmodel import Session, col, select, update

from fcd.access import Caller
from fcd.values.written_times import GRACE, duration_of
from fcd_manager.alerts.tables import Alert, Post, Webhook
from fcd_manager.feeds.feeds import find_feed, visible_feeds
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed, insert_if_absent
from fcd_runtime.storage.pages import Page, Paging

_log = logging.getLogger("fcd.alerts")


class AlertKind(StrEnum):
    """Those of feeds. FCD.120 has its own for jobs."""

    SILENT = "silent"
    REJECTED = "rejected"
    LEVEL = "level"
    VOLUME = "volume"
    ERASED_AGAIN = "erased-again"
    DROP_FOLDER = "drop-folder"
    UNRECORDED = "unrecorded"
    VANISHING = "vanishing"
    DAMAGED = "damaged"


def raise_alert(session: Session, feed: Feed, kind: AlertKind, about: str, text: str) -> None:
    """The text goes to other systems, so it holds no value of a record."""
    insert_if_absent(session, Alert(feed=feed.name, kind=kind.value, about=about, text=text))


def list_alerts(session: Session, caller: Caller, feed: str | None, paging: Paging) -> Page[Alert]:
    """The newest first."""
    names = visible_feeds(caller).with_only_columns(col(Feed.name))
    query = select(Alert)
    if own := caller.organization:
        query = query.where(col(Alert.feed).in_(names) | (col(Alert.organization) == own))
    if feed is not None:
        query = query.where(Alert.feed == find_feed(session, caller, feed).name)
    return paging.of(session, query, [Alert.id], lambda row: row, descending=True)


def notice_silence(database: Database) -> None:
    scheduled = select(Feed).where(col(Feed.schedule).is_not(None))
    with database.read() as session:
        feeds = session.exec(scheduled.filter_by(is_agreed=True, is_retired=False)).all()
        silent = [(feed, since) for feed in feeds if (since := _newly_silent(session, feed))]
    for feed, since in silent:
        text = f"nothing has come since {since:%Y-%m-%d %H:%M} UTC; the schedule is {feed.schedule}"
        with database.write() as session:
            raise_alert(session, feed, AlertKind.SILENT, since.isoformat(), text)


def announce(database: Database) -> None:
    with database.read() as session:
        alerts = session.exec(select(Alert).filter_by(is_announced=False).order_by(Alert.id)).all()
    for alert in alerts:
        with database.write() as session:
            new = update(Alert).filter_by(id=alert.id, is_announced=False)
            if not changed(session, new.values(is_announced=True)):
                continue  # another manager has
            ends = _concerned(session, alert)
            theirs = select(Webhook).where(col(Webhook.organization).in_(ends))
            for hook in session.exec(theirs.filter_by(is_gone=False)):
                session.add(Post(alert=alert.id, organization=hook.organization, webhook=hook.name))
        _log.warning("alert", extra=alert.model_dump(include={"id", "feed", "kind", "text"}))


def _concerned(session: Session, alert: Alert) -> list[str | None]:
    if not alert.feed:
        return [alert.organization]
    feed = session.get_one(Feed, alert.feed)
    return [feed.source_organization, feed.destination_organization]


def _newly_silent(session: Session, feed: Feed) -> datetime | None:
    sent = select(StoredMessage.accepted_at).filter_by(feed=feed.name, revised_by=None)
    newest = sent.order_by(col(StoredMessage.id).desc()).limit(1)
    times = [session.exec(newest.filter_by(is_expired=each)).first() for each in (False, True)]
    since = max(filter(None, [*times, feed.scheduled_at]), default=now())
    if now() - since <= duration_of(feed.schedule or "") * GRACE:
        return None
    known = select(Alert.id).filter_by(feed=feed.name, kind=AlertKind.SILENT.value)
    return None if session.exec(known.filter_by(about=since.isoformat())).first() else since
