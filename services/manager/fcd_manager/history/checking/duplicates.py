"""Tells which records have a duplicate: under their own key, or by a `unique` check."""

from collections.abc import Collection, Iterable

import polars as pl
from sqlmodel import Session

from fcd.scoring import groups
from fcd.scoring.check import Check
from fcd.scoring.rulings import RulingKind
from fcd.tables.table import RECORD
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.storage import revisions, stored_records, stored_rulings
from fcd_manager.history.tables import RecordState
from fcd_manager.results.identity import KEY, SHARED_KEY, is_keyed


def with_copies(session: Session, feed: str, keys: Collection[str]) -> set[str]:
    """Name the current records that share their key with another, among these and their copies."""
    kin = revisions.latest(revisions.with_copies(session, feed, keys))
    there = kin.filter(pl.col("state") != RecordState.VANISHED.value)
    return set(there.filter(SHARED_KEY.is_duplicated())[KEY])


def with_duplicates(
    store: RecordStore, session: Session, rescorer: Rescorer, keys: Collection[str]
) -> set[str]:
    """Name those of the records that have a current duplicate, even one that is discarded."""
    feed = rescorer.planner.route.feed
    rulings = stored_rulings.in_force(session, feed.name).filter(kind=RulingKind.FIX.value)

    def bound_of(wanted: list[str] | None) -> Iterable[BoundRecords]:
        current = stored_records.current(session, feed.name, wanted)
        return (
            rescorer.bind(s, rulings)
            for s in stored_records.values_of(store, session, feed.name, current)
        )

    found = with_copies(session, feed.name, keys) & set(keys)
    subjects = [
        bound for bound in bound_of(list(set(keys) - found)) if is_keyed(bound.program.plan)
    ]
    values = [
        (check.id, _values_of(bound, check)) for bound in subjects for check in _uniques(bound)
    ]
    for bound in bound_of(None) if values else ():
        theirs = {check.id: _values_of(bound, check) for check in _uniques(bound)}
        for own, other in ((own, theirs[name]) for name, own in values if name in theirs):
            pairs = own.join(other.group_by("value").head(2), on="value")
            found.update(pairs.filter(pl.col(KEY) != pl.col(f"{KEY}_right"))[KEY])
    for bound in subjects:
        elsewhere = claims.clashes_of(session, feed.name, claims.claims_of(feed, [bound]), None)
        found.update(bound.records.join(elsewhere, on=RECORD)[KEY])
    return found


def _uniques(bound: BoundRecords) -> list[Check]:
    """A check of the key itself is left out, since its copies are found without any values."""
    key = frozenset(term.identity for term in bound.program.key)
    return [c for c in bound.comparing if c.id.endswith(".unique") and c.identity != key]


def _values_of(bound: BoundRecords, check: Check) -> pl.DataFrame:
    assert check.grouping
    values = groups.keys_of(bound.program, check.grouping, bound.ruled)
    joined = values.select(RECORD, value=pl.concat_str(list(check.grouping.keys), separator="\x1f"))
    return joined.join(bound.records.select(RECORD, KEY), on=RECORD).select(KEY, "value").unique()
