"""Once for each feed, brings what the stewards of release 0.1.0 decided up to today's meaning.

A migration cannot do this, since it needs the records' values and their rules.
"""

import polars as pl
from sqlalchemy import select
from sqlmodel import Session, col, update

from fcd.scoring.rulings import RulingKind
from fcd.storage.bulk import insert_absent, read_frame, update_all
from fcd.storage.columns import microseconds, now
from fcd.storage.database import changed
from fcd.tables.table import RECORD
from fcd_manager.context import Context
from fcd_manager.history import ledger, revisions, standing, waivers
from fcd_manager.history.identity import KEY
from fcd_manager.history.receivers_table import REVISION, ReceiversTable
from fcd_manager.history.retractions import retracted_by
from fcd_manager.history.tables import IN_FORCE, Cause, Ledger, Retraction, Ruling, Sheet
from fcd_manager.tables import Feed


def finish_upgrade(context: Context, name: str) -> None:
    due = select(col(Ledger.feed)).filter_by(feed=name, needs_upgrade=True)
    with context.database.read() as session:
        if session.scalar(due) is None:
            return
    with context.database.write() as session:
        ledger.take_turn(session, name)
        if session.scalar(due) is not None:
            feed = session.get_one(Feed, name)
            _tie_waivers(ReceiversTable(context, session, feed), session)
            _retract(context, session, feed)
            changed(session, update(Ledger).filter_by(feed=name).values(needs_upgrade=False))


def _tie_waivers(table: ReceiversTable, session: Session) -> None:
    """Each gets the values that it was given for. One that has let others pass ends now."""
    name = table.feed.name
    untied = standing.in_force(session, name).filter(standing.IS_WAIVER)
    known = revisions.of_keys(session, name, set(untied[KEY]))
    earlier = known.join(untied.select(KEY, "id", "made_at"), on=KEY)
    then = (
        earlier.filter(pl.col("at") <= pl.col("made_at")).sort("number").unique("id", keep="last")
    )
    latest = revisions.latest(known).join(untied.select(KEY, "id"), on=KEY)
    given, found = (_found_in(table, untied, each) for each in (then, latest))
    rows = []
    for waiver, until in untied.select("id", "until").iter_rows():
        terms, digest = given.get(waiver, (None, None))
        is_outgrown = waiver not in given or found.get(waiver, (terms, digest))[1] != digest
        until = min(until, microseconds(now())) if is_outgrown else until
        rows.append({"id": waiver, "value": terms, "sent": digest, "until": until})
    if rows:
        update_all(session, Ruling, rows, {})


def _found_in(
    table: ReceiversTable, untied: pl.DataFrame, chosen: pl.DataFrame
) -> dict[str, tuple[str, int]]:
    """By waiver, give its terms and their digest in the revision that is chosen for it."""
    found: dict[str, tuple[str, int]] = {}
    versions = chosen.unique(REVISION).select(list(revisions.SCHEMA))
    for lot in table.lots(versions, lambda stored: stored.plan):
        terms = {check.id: waivers.terms_text(check, lot.program) for check in lot.program.checks}
        own = chosen.select("id", *REVISION).join(
            lot.records.select(RECORD, *REVISION), on=REVISION
        )
        own = own.join(untied.select("id", "name"), on="id").filter(
            pl.col("name").is_in(list(terms))
        )
        own = own.with_columns(value=pl.col("name").replace_strict(terms, return_dtype=pl.String))
        beside = waivers.beside_values(own, lot.ruled, lot.shape)
        found |= {row[0]: row[1:] for row in beside.select("id", "value", waivers.FOUND).rows()}
    return found


def _retract(context: Context, session: Session, feed: Feed) -> None:
    """Find the passed revisions that decisions have taken back."""
    query = standing.RULINGS.add_columns(col(Ruling.ended_at)).filter_by(feed=feed.name)
    rulings = read_frame(session, query, pl.Schema({**standing.SCHEMA, "at": pl.Int64()}))
    known = revisions.of_keys(session, feed.name, set(rulings[KEY]))
    sent = select(col(Sheet.number)).filter_by(feed=feed.name, cause=Cause.SENT.value)
    sheets = pl.Series(session.scalars(sent).all(), dtype=pl.Int64)
    # A fix that a provider's new value has ended took nothing back.
    by_provider = known.filter(pl.col("sheet").is_in(sheets.implode()))
    ended = rulings.filter(pl.col("at") != IN_FORCE).join(by_provider, on=[KEY, "at"], how="anti")
    discards = rulings.filter(kind=RulingKind.DISCARD.value)
    frames = (each.drop("at") for each in (ended, discards, rulings.filter(at=IN_FORCE)))
    found = retracted_by(context, session, feed, *frames)
    past = found.join(revisions.latest(known), on=REVISION, how="anti")
    insert_absent(session, Retraction, past.with_columns(feed=pl.lit(feed.name)).to_dicts())
