"""Any process may raise an alert. A server then logs it, and hands it to the webhooks."""

import logging
from datetime import datetime
from enum import StrEnum

from sqlmodel import Session, col, select, update

from fcd.errors import BusyError, FcdError, OutputError, RuleError, VocabularyError
from fcd.lexicon import UntranslatedError
from fcd.values.written_times import GRACE, duration_of
from fcd_dictionary.rule_sets.rule_sets import place_of
from fcd_manager.alerts.tables import Alert, Webhook, WebhookPost
from fcd_manager.feeds.feeds import find_feed, visible_feeds
from fcd_manager.feeds.tables import Feed, FeedLog, StoredMessage, StoredRequest
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed, insert_if_absent
from fcd_runtime.storage.pages import Page, Paging

_CAUSES = {
    "bad-input": "its records cannot be read",
    "limit": "it is larger than a limit allows",
    "bad-rules": "the rules that came with it cannot be used",
    "bad-terms": "it lacks columns that the rules name",
    "conflict": "its id or its request has been used before",
    "not-found": "it names something that does not exist",
}
_SENDER_KNOWS = "the sender has the details, in its reply or beside the dropped file"

_log = logging.getLogger("fcd.alerts")


class AlertKind(StrEnum):
    """A feed's alerts have these kinds. FCD.120 has its own for jobs."""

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
    """Store an alert once. Its text goes to other systems, and must hold no record's value."""
    insert_if_absent(session, Alert(feed=feed.name, kind=kind.value, about=about, text=text))


def list_alerts(session: Session, caller: Caller, feed: str | None, paging: Paging) -> Page[Alert]:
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
            feed = session.get_one(Feed, alert.feed) if alert.feed else None
            ends = feed.organizations if feed else (alert.organization,)
            theirs = select(Webhook.organization, Webhook.name).filter_by(is_gone=False)
            for owner, name in session.exec(theirs.where(col(Webhook.organization).in_(ends))):
                session.add(WebhookPost(alert=alert.id, organization=owner, webhook=name))
        _log.warning("alert", extra=alert.model_dump(include={"id", "feed", "kind", "text"}))


def _newly_silent(session: Session, feed: Feed) -> datetime | None:
    sent = select(StoredMessage.accepted_at).filter_by(feed=feed.name, revised_by=None)
    newest = sent.order_by(col(StoredMessage.id).desc()).limit(1)
    times = [session.exec(newest.filter_by(is_expired=each)).first() for each in (False, True)]
    since = max(filter(None, [*times, feed.scheduled_at]), default=now())
    if now() - since <= duration_of(feed.schedule or "") * GRACE:
        return None
    known = select(Alert.id).filter_by(feed=feed.name, kind=AlertKind.SILENT.value)
    return None if session.exec(known.filter_by(about=since.isoformat())).first() else since


def alert_refusal(
    database: Database,
    sender: Caller,
    refusal: FcdError,
    *,
    to: str | None,
    feed: str | None = None,
    request_id: str | None = None,
) -> None:
    """Alert each feed that a refused message may be meant for, once a day for each cause."""
    if isinstance(refusal, BusyError | OutputError):
        return  # the same message will be taken later
    about = f"{now():%Y-%m-%d} {refusal.code}"
    known = select(Alert.feed).filter_by(kind=AlertKind.REJECTED.value, about=about)
    with database.read() as session:
        meant = _feeds_meant(session, sender, to, feed, request_id)
        new = [each for each in meant if not session.exec(known.filter_by(feed=each.name)).first()]
    for each in new:
        text = f"a message was refused: {_cause(each, refusal)}"
        with database.write(durable=False) as session:
            raise_alert(session, each, AlertKind.REJECTED, about, text)


def _feeds_meant(
    session: Session, sender: Caller, to: str | None, feed: str | None, request_id: str | None
) -> list[Feed]:
    own = select(Feed).filter_by(source=sender.name, source_organization=sender.organization)
    was_open = col(Feed.is_agreed) | col(Feed.name).in_(select(FeedLog.feed))
    feeds = list(session.exec(own.filter_by(is_retired=False).where(was_open)))
    if request_id and request_id.isalnum() and (request := session.get(StoredRequest, request_id)):
        to, feed = request.requester, feed or request.feed
    feeds = [each for each in feeds if to in (None, each.destination)]
    if named := [each for each in feeds if each.name == feed]:
        return named
    return feeds if to or len(feeds) == 1 else []


def _cause(feed: Feed, refusal: FcdError) -> str:
    """Word the cause. A refusal may quote the file, so only those of stewards' work are quoted."""
    if not feed.is_agreed:
        return "the feed waits for the other organization's agreement"
    if isinstance(refusal, UntranslatedError):
        return f"a strict vocabulary cannot translate its terms; {_SENDER_KNOWS}"
    is_in_rules = isinstance(refusal, RuleError) and refusal.place == place_of(feed.rule_set or "")
    if is_in_rules or isinstance(refusal, VocabularyError):
        return str(refusal)
    return f"{_CAUSES.get(refusal.code, 'it does not fit the feed')}; {_SENDER_KNOWS}"
