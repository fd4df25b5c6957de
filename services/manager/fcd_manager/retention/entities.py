"""An erased record leaves its entity sets, and is found in the golden feeds that it went into.

Every golden record lists the keys of the records that it was made from. So a golden feed's own
stored records tell which of them to erase, also after the set or the source has let go of them.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd.tables.table import ENTITY_KEYS
from fcd_manager.access.audit_log import erase_decisions
from fcd_manager.entities import tables
from fcd_manager.entities.updating.follower import catch_up
from fcd_manager.feeds import golden
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.golden import GoldenState, SentEntity
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.storage import revisions, stored_records
from fcd_manager.results.identity import FIRST_COPY, KEY
from fcd_manager.retention.mentions import Mentions
from fcd_manager.retention.rewriting import rewrite_column
from fcd_manager.retention.traces import Traces, kept_records
from fcd_runtime.storage.audit import AuditEntry

HOLDING_VALUES = (tables.SetRecord, tables.IndexPage, tables.EntityDecision, SentEntity)


def sets_with(session: Session, feed: str) -> list[str]:
    """Name the sets that have the feed, or have had it."""
    added = select(AuditEntry.subject).filter_by(action="entity-member.added")
    theirs = added.where(col(AuditEntry.subject).endswith(f"/{feed}", autoescape=True))
    present = session.exec(select(tables.Member.entity_set).filter_by(feed=feed)).all()
    return sorted({*present, *(subject.partition("/")[0] for subject in session.exec(theirs))})


def golden_feeds_with(session: Session, feed: str) -> list[str]:
    """Name the golden feeds that have ever had the feed's records."""
    states = session.exec(select(GoldenState.feed, GoldenState.carried)).all()
    return sorted(name for name, carried in states if feed in carried)


def keys_in_sets(session: Session, traces: Traces) -> set[str]:
    """Give the keys that a set may have known the record by. A steward's fix may change a key."""
    keys = {traces.key, *traces.keys}
    if not sets_with(session, traces.feed.name):
        return keys
    fixed = ReceiversTable(traces.store, session, traces.feed).fixed_keys_of(keys)
    return {*pl.DataFrame({KEY: list(keys)}).select(FIRST_COPY)[KEY], *keys, *fixed}


def mask_reasons(session: Session, feed: str, mentions: Mentions) -> int:
    """Mask the record in the reasons for decisions, and count the audit entries that had it."""
    if not (sets := sets_with(session, feed)):
        return 0
    decision = tables.EntityDecision
    rewrite_column(session, decision.reason, mentions.masked, col(decision.entity_set).in_(sets))
    return erase_decisions(session, sets, lambda text: mentions.masked(text) != text)


def take_out_of_sets(logs: FeedLogs, feed: str) -> None:
    """Let the sets drop what history has lost. No golden record with it is sent after this."""
    with logs.database.read() as session:
        sets = sets_with(session, feed)
    for name in sets:
        with suppress(NotFoundError):  # the set has been removed
            catch_up(logs.database, logs.store, name)
    if sets:
        with logs.database.write() as session:
            for name in golden_feeds_with(session, feed):
                golden.note(session, name)


def entities_with(
    store: RecordStore, session: Session, feed: str, keys: Collection[str]
) -> dict[str, list[str]]:
    """Find in each golden feed the ids under which these records of a feed have gone out."""
    return {
        name: sorted(set(found[KEY]), key=int)
        for name in golden_feeds_with(session, feed)
        if (found := _sources(store, session, name, feed).filter(pl.col("own").is_in(keys))).height
    }


def keys_in_golden_feeds(store: RecordStore, session: Session, feed: Feed) -> Iterator[str]:
    for name in golden_feeds_with(session, feed.name):
        yield from _sources(store, session, name, feed.name)["own"].unique()


def _sources(store: RecordStore, session: Session, name: str, feed: str) -> pl.DataFrame:
    """Pair each id that a golden feed stores with the `own` keys of one feed's records in it."""
    found = [pl.DataFrame(schema={KEY: pl.String, "own": pl.String})]
    past = stored_records.values_of(store, session, name, revisions.of_all(session, name))
    for stored in chain(past, kept_records(store, session, name)):
        for column in (each for each in stored.shape.columns if each.name == ENTITY_KEYS):
            pairs = stored.records.select(KEY, own=column.key).explode("own", empty_as_null=True)
            theirs = pairs.filter(pl.col("own").str.starts_with(f"{feed}/"))
            found.append(theirs.with_columns(pl.col("own").str.strip_prefix(f"{feed}/")))
    return pl.concat(found)
