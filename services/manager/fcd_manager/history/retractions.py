"""Finds the passed revisions that a decision takes back from the receiver."""

import polars as pl
from sqlalchemy import func, select
from sqlmodel import Session, col, update

from fcd.scoring.rulings import RulingKind
from fcd.storage.bulk import among, insert_absent, read_frame
from fcd.storage.database import changed
from fcd.values.text import name_key
from fcd_manager.context import Context
from fcd_manager.history import ledger, revisions, standing
from fcd_manager.history.identity import DIGEST, KEY
from fcd_manager.history.receivers_table import REVISION, ReceiversTable
from fcd_manager.history.tables import IN_FORCE, Cause, Ledger, Retraction, Ruling, Sheet, State
from fcd_manager.tables import Feed

_SINCE = pl.Schema({KEY: pl.String, "name": pl.String, "since": pl.Int64})


def retracted_by(
    context: Context, session: Session, feed: Feed, ended: pl.DataFrame, made: pl.DataFrame
) -> pl.DataFrame:
    """Give the revisions that passed by a ruling which ends, or whose values are discarded."""
    lost_fixes, lost_waivers = _of_kind(ended, RulingKind.FIX), _of_kind(ended, RulingKind.WAIVER)
    lost_waivers = lost_waivers.join(made, on=[KEY, "kind", "name"], how="anti")  # it is renewed
    discards = _of_kind(made, RulingKind.DISCARD)
    keys = {*lost_fixes[KEY], *lost_waivers[KEY], *discards[KEY]}
    passed = revisions.of_keys(session, feed.name, keys).filter(state=State.PASSED.value)
    if passed.is_empty():
        return passed.select(REVISION)
    fixes = pl.col("fixes").str.split(" ")
    by_fix = passed.filter(
        fixes.list.eval(pl.element().is_in(lost_fixes["id"].to_list())).list.any()
    )
    table = ReceiversTable(context, session, feed)
    # Where only a newer version is discarded, the receiver keeps the one that it has.
    delivered = table.versions_in(passed).join(
        discards, left_on=[KEY, DIGEST], right_on=[KEY, "sent"]
    )
    by_discard = passed.join(delivered, on=KEY, how="semi")
    by_waiver = _waived(context, session, table, passed, lost_waivers)
    return pl.concat(each.select(REVISION) for each in (by_fix, by_discard, *by_waiver)).unique()


def retract_earlier(context: Context, name: str) -> None:
    """Once after the upgrade from 0.1.0, find what its stewards' decisions have taken back."""
    lacking = select(col(Ledger.feed)).filter_by(feed=name, lacks_retractions=True)
    with context.database.read() as session:
        if session.scalar(lacking) is None:
            return
    with context.database.write() as session:
        ledger.take_turn(session, name)
        query = standing.RULINGS.add_columns(col(Ruling.ended_at)).filter_by(feed=name)
        rulings = read_frame(session, query, pl.Schema({**standing.SCHEMA, "at": pl.Int64()}))
        known = revisions.of_keys(session, name, set(rulings[KEY]))
        sent = session.scalars(
            select(col(Sheet.number)).filter_by(feed=name, cause=Cause.SENT.value)
        )
        # A fix that a provider's new value has ended took nothing back.
        by_provider = known.filter(
            pl.col("sheet").is_in(pl.Series(sent.all(), dtype=pl.Int64).implode())
        )
        ended = rulings.filter(pl.col("at") != IN_FORCE).join(
            by_provider, on=[KEY, "at"], how="anti"
        )
        made = rulings.filter(
            (pl.col("at") == IN_FORCE) | (pl.col("kind") == RulingKind.DISCARD.value)
        )
        found = retracted_by(
            context, session, session.get_one(Feed, name), ended.drop("at"), made.drop("at")
        )
        past = found.join(revisions.latest(known), on=REVISION, how="anti")
        insert_absent(session, Retraction, past.with_columns(feed=pl.lit(name)).to_dicts())
        changed(session, update(Ledger).filter_by(feed=name).values(lacks_retractions=False))


def _waived(
    context: Context,
    session: Session,
    table: ReceiversTable,
    passed: pl.DataFrame,
    lost: pl.DataFrame,
) -> list[pl.DataFrame]:
    """Find the revisions that would have failed. A comparison with others cannot be repeated."""
    if lost.is_empty():
        return []
    first = select(col(Ruling.key), col(Ruling.name), func.min(Ruling.made_at))
    first = first.filter_by(feed=table.feed.name, kind=RulingKind.WAIVER.value)
    first = first.where(among(session, Ruling.key, set(lost[KEY]))).group_by(
        Ruling.key, Ruling.name
    )
    waivers = read_frame(session, first, _SINCE).join(lost, on=[KEY, "name"], how="semi")
    found = []
    for lot in table.lots(passed.join(waivers, on=KEY, how="semi")):
        outcomes = lot.scored(context).frame
        checks = {name_key(check.id): check for check in lot.program.checks}
        for (name,), own in waivers.group_by("name"):
            if check := checks.get(name_key(name)):
                failing = lot.records.filter(bool(check.grouping) | ~outcomes[check.column])
                found.append(failing.join(own, on=KEY).filter(pl.col("at") >= pl.col("since")))
    return found


def _of_kind(rulings: pl.DataFrame, kind: RulingKind) -> pl.DataFrame:
    return rulings.filter(pl.col("kind") == kind.value)
