"""`max_vanished` keeps the records that a snapshot lacks from vanishing, if they are too many."""

import polars as pl
from sqlmodel import Session, delete, func, select

from fcd.errors import count_of
from fcd.rules.model import Role
from fcd.scoring.judge import allowed
from fcd.scoring.plan import Plan
from fcd_manager.alerts.alerts import AlertKind, raise_alert
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.storage import writer
from fcd_manager.history.tables import FeedHistory, KeptRecord
from fcd_manager.results.identity import KEY
from fcd_runtime.storage.bulk import among, insert_frame
from fcd_runtime.storage.database import changed

_DEFAULT_LIMIT, _FEWEST_FOR_THE_DEFAULT = "20%", 10


def broken_limit(plan: Plan, absent: int, records: int) -> str | None:
    """Name the limit that forbids so many of the feed's records to vanish, if there is one.

    A provider's rules can tighten the limit of the feed's, and cannot loosen it.
    """
    limits = [party.rules.dataset.max_vanished for party in plan.parties]
    is_default = not (limits[0] if plan.parties[0].role is Role.FEED else any(limits))
    if is_default and records >= _FEWEST_FOR_THE_DEFAULT:
        limits.append(_DEFAULT_LIMIT)
    return next((each for each in limits if each and absent > allowed(each, records)), None)


def keep(
    session: Session, feed: Feed, message_id: str, keys: pl.DataFrame, count: int, reason: str
) -> None:
    """Note the records that stay although this snapshot lacks them, and raise the alert."""
    insert_frame(session, KeptRecord, keys.select(KEY, feed=pl.lit(feed.name)).sort(KEY))
    writer.note(session, feed.name, kept=count, kept_by=message_id)
    text = f"{reason}. They stay until a steward confirms: fcd feed confirm {feed.name}"
    raise_alert(session, feed, AlertKind.VANISHING, message_id, text)


def reason_for(absent: int, records: int, limit: str) -> str:
    return f"a snapshot lacks {absent:,} of {count_of(records, 'record')}; the limit is {limit}"


def forget(session: Session, feed: str, keys: pl.Series | None = None) -> None:
    """Let these records, or without keys all, no longer wait for a confirmation."""
    if not kept_in(session, feed):
        return
    own, left = delete(KeptRecord).filter_by(feed=feed), 0
    if keys is None:
        changed(session, own)
    elif changed(session, own.where(among(session, KeptRecord.key, keys.to_list()))):
        left = session.exec(select(func.count()).where(KeptRecord.feed == feed)).one()
    else:
        return
    writer.note(session, feed, kept=left)


def kept_in(session: Session, feed: str) -> int:
    """Count the records that wait for a steward's confirmation."""
    return session.exec(select(FeedHistory.kept).filter_by(feed=feed)).first() or 0


def kept_keys(session: Session, feed: str) -> list[str]:
    return list(session.exec(select(KeptRecord.key).filter_by(feed=feed)))
