"""A decision can take back, or retract, revisions that have passed and gone to the receiver."""

import polars as pl
from sqlalchemy import func, select
from sqlmodel import col

from fcd.scoring.rulings import RulingKind
from fcd.tables.table import RECORD
from fcd.values.text import name_key
from fcd_manager.history.receivers_table import ReceiversTable
from fcd_manager.history.storage import revisions
from fcd_manager.history.storage.revisions import REVISION
from fcd_manager.history.storage.stored_rulings import COVERS, IS_FIX, IS_WAIVER, beside_values
from fcd_manager.history.tables import Ruling
from fcd_manager.results.identity import DIGEST, KEY
from fcd_runtime.storage.bulk import among, read_frame

_SINCE = pl.Schema({KEY: pl.String, "name": pl.String, "since": pl.Int64})


def retracted_by(
    table: ReceiversTable, ended: pl.DataFrame, made: pl.DataFrame, in_force: pl.DataFrame
) -> pl.DataFrame:
    """Give the revisions that passed by a ruling which ends, or whose values are discarded.

    `in_force` are the rulings of these records as they will be afterwards.
    """
    lost_fixes, lost_waivers = ended.filter(IS_FIX), ended.filter(IS_WAIVER)
    discards = made.filter(kind=RulingKind.DISCARD.value)
    keys = {*lost_fixes[KEY], *lost_waivers[KEY], *discards[KEY]}
    passed = revisions.of_keys(table.session, table.feed.name, keys).filter(revisions.IS_PASSED)
    if passed.is_empty():
        return passed.select(REVISION)
    by_fix = passed.filter(revisions.has_any_fix(lost_fixes["id"].to_list()))
    # Where only a newer version is discarded, the receiver keeps the one that it has.
    delivered = table.versions_in(passed).join(discards.rename({"sent": DIGEST}), on=[KEY, DIGEST])
    by_discard = passed.join(delivered, on=KEY, how="semi")
    by_waiver = _waived(table, passed, lost_waivers, in_force.filter(IS_WAIVER))
    return pl.concat(each.select(REVISION) for each in (by_fix, by_discard, *by_waiver)).unique()


def _waived(
    table: ReceiversTable, passed: pl.DataFrame, lost: pl.DataFrame, remaining: pl.DataFrame
) -> list[pl.DataFrame]:
    """Find the revisions that would have failed. A comparison with others cannot be repeated."""
    if lost.is_empty():
        return []
    first = select(col(Ruling.key), col(Ruling.name), func.min(Ruling.made_at))
    first = first.filter_by(feed=table.feed.name, kind=RulingKind.WAIVER.value)
    first = first.where(among(table.session, Ruling.key, set(lost[KEY])))
    first = first.group_by(Ruling.key, Ruling.name)
    firsts = read_frame(table.session, first, _SINCE).join(lost, on=[KEY, "name"], how="semi")
    found = []
    for bound in table.bind_for_todays_checks(passed.join(firsts, on=KEY, how="semi")):
        outcomes = bound.scored(table.store).frame
        checks = {name_key(check.id): check for check in bound.program.checks}
        others = remaining.join(bound.records.select(KEY, RECORD), on=KEY)
        covered = beside_values(others, bound.ruled, bound.shape).filter(COVERS)
        for (name,), own in firsts.group_by("name"):
            if check := checks.get(name_key(name)):
                failing = bound.records.filter(bool(check.grouping) | ~outcomes[check.column])
                failing = failing.join(covered.filter(name=name), on=RECORD, how="anti")
                found.append(failing.join(own, on=KEY).filter(pl.col("at") >= pl.col("since")))
    return found
