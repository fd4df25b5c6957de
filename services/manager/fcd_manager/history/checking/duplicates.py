"""A record has a duplicate if another shares its key, or its value in a `unique` check."""

from collections.abc import Collection, Iterable

import polars as pl
from sqlmodel import Session

from fcd.tables.table import RECORD
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.rescoring import BoundRecords, Rescorer
from fcd_manager.history.storage import revisions, stored_records, stored_rulings
from fcd_manager.history.storage.stored_rulings import IS_FIX
from fcd_manager.results.identity import KEY, SHARED_KEY, is_keyed


def with_copies(session: Session, feed: str, keys: Collection[str]) -> set[str]:
    """Name the current records that share their key with another, among these and their copies."""
    kin = revisions.latest(revisions.with_copies(session, feed, keys))
    there = kin.filter(~revisions.IS_VANISHED)
    return set(there.filter(SHARED_KEY.is_duplicated())[KEY])


def with_duplicates(session: Session, rescorer: Rescorer, keys: Collection[str]) -> set[str]:
    """Name those of the records that have a current duplicate, even one that is discarded."""
    feed = rescorer.feed
    rulings = stored_rulings.in_force(session, feed.name).filter(IS_FIX)

    def bound_of(wanted: list[str] | None) -> Iterable[BoundRecords]:
        current = stored_records.current_values(rescorer.store, session, feed.name, wanted)
        return (rescorer.bind(stored, rulings) for stored in current)

    found = with_copies(session, feed.name, keys) & set(keys)
    subjects = [each for each in bound_of(list(set(keys) - found)) if is_keyed(each.program.plan)]
    values = [pair for bound in subjects for pair in _unique_values(bound).items()]
    for bound in bound_of(None) if values else ():
        theirs = _unique_values(bound)
        for own, other in ((own, theirs[name]) for name, own in values if name in theirs):
            pairs = own.join(other.group_by("value").head(2), on="value")
            found.update(pairs.filter(pl.col(KEY) != pl.col(f"{KEY}_right"))[KEY])
    for bound in subjects:
        elsewhere = claims.clashes_of(session, feed.name, claims.claims_of(feed, [bound]), None)
        found.update(bound.records.join(elsewhere, on=RECORD)[KEY])
    return found


def _unique_values(bound: BoundRecords) -> dict[str, pl.DataFrame]:
    """Give each `unique` check's values. The key's own is left out: its copies need no values."""
    key, found = frozenset(term.identity for term in bound.program.key), {}
    for check in bound.program.checks:
        if check.grouping and check.id.endswith(".unique") and check.identity != key:
            value = pl.concat_str(list(check.grouping.keys), separator="\x1f")
            found[check.id] = bound.compared_values(check).select(KEY, value=value).unique()
    return found
