"""Records that a change of cleaning has made one are parted when their keys differ again.

Or a fix that was a mistake would cost the receiver records which the provider never deleted. Keys
that have met only in later messages are not parted, since the provider may have respelt one record.
"""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from fcd.errors import FcdError
from fcd.scoring.rulings import NO_RULINGS
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.storage import revisions, stored_records
from fcd_manager.history.storage.revisions import IS_PASSED, IS_VANISHED, REVISION
from fcd_manager.results.identity import KEY, keys_in
from fcd_runtime.storage.columns import microseconds, now

_SHARED, _SENT = "shared key", "sent key"
_PLACE = ["block", "position"]
_HAS_MOVED = IS_VANISHED & (pl.col("verdict") == revisions.MOVED)
_IS_DELETED = IS_VANISHED & ~_HAS_MOVED

AddKeys = Callable[[pl.DataFrame, str], pl.DataFrame]
"""The function gives versions a column of this name, with their keys as history spells them."""


def covered_versions(
    table: ReceiversTable, known: pl.DataFrame, current: pl.DataFrame, add_keys: AddKeys
) -> pl.DataFrame:
    """Give the last passed version of each record that a merge has left behind another."""
    session, feed = table.session, table.feed.name
    passed = known.filter(IS_PASSED)
    passed = passed.join(revisions.retractions_of(session, feed), on=REVISION, how="anti")
    # A version that has moved is there under each of its keys.
    earlier = passed.sort("at").unique(_PLACE, keep="last").join(current, on=_PLACE, how="anti")
    earlier = earlier.join(_ends(known), on=REVISION)
    if snapshot := last_snapshot(session, feed):  # it had only one record under each key
        earlier = earlier.filter(pl.col("ended") > microseconds(snapshot.first_at))
    if not earlier["by move"].any():
        return passed.clear()
    earlier = _still_there(add_keys(earlier, _SHARED), known)
    times = {"first merge": pl.col("ended").min(), "last merge": pl.col("ended").max()}
    merges = earlier.filter("by move").group_by(_SHARED).agg(**times)
    if merges.is_empty():
        return passed.clear()
    sent = _with_sent_keys(table, pl.concat([passed, known.filter(_IS_DELETED)]))
    sent = sent.with_columns(since=pl.col("at").min().over(_SENT))
    last = sent.sort(*_PLACE, IS_VANISHED, "at").unique(_SENT, keep="last")
    covered = earlier.join(merges, on=_SHARED).join(last.select(*REVISION, "since"), on=REVISION)
    was_merged = pl.col("since") <= pl.col("last merge"), pl.col("ended") >= pl.col("first merge")
    return covered.filter(*was_merged).select(known.columns)


def _ends(known: pl.DataFrame) -> pl.DataFrame:
    """Tell when each revision was followed by another, and whether a change of keys made that."""
    moves = known.filter(_HAS_MOVED).group_by(_PLACE).agg(moved=pl.col("at").min())
    # A version arrives under its new key one microsecond before it leaves the old one.
    has_arrived = ~IS_VANISHED & (pl.col("moved") <= pl.col("at") + 1).fill_null(False)
    return known.join(moves, on=_PLACE, how="left").select(
        KEY,
        pl.col("number") - 1,
        (_HAS_MOVED | has_arrived).alias("by move"),
        ended=pl.col("at") + has_arrived.cast(pl.Int64),
    )


def _still_there(versions: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Keep the versions whose shared record has been there ever since. A deletion ends them all."""
    there = revisions.latest(known).filter(~IS_VANISHED)
    versions = versions.join(there, left_on=_SHARED, right_on=KEY, how="semi")
    deleted = known.filter(_IS_DELETED).group_by(KEY).agg(deleted=pl.col("at").max())
    for key in (KEY, _SHARED):
        theirs = versions.join(deleted, left_on=key, right_on=KEY)
        gone = theirs.filter(pl.col("deleted") >= pl.col("at"))
        versions = versions.join(gone, on=REVISION, how="anti")
    return versions


def _with_sent_keys(table: ReceiversTable, versions: pl.DataFrame) -> pl.DataFrame:
    store = table.store
    found = [pl.DataFrame(schema={**revisions.REVISION_SCHEMA, _SENT: pl.String})]
    for stored in stored_records.values_of(store, table.session, table.feed.name, versions):
        with suppress(FcdError):  # the key may be a column that only a fix adds
            program = store.program_without_cleaning(store.plans.get(stored.plan), stored.shape)
            bound = BoundRecords.of(program, stored.shape, stored.records, NO_RULINGS, now())
            keys = keys_in(program, bound.ruled).alias(_SENT)
            found.append(stored.records.select(REVISION).hstack([keys]))
    return versions.join(pl.concat(found), on=REVISION).drop_nulls(_SENT)
