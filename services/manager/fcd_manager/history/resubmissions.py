"""Tells a provider's whole file from failed records that it sends back, and from a stray file."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl
from sqlalchemy import func, select
from sqlmodel import Session, col

from fcd.errors import InputError
from fcd.scoring.scorer import Batches
from fcd.storage.bulk import among, read_frame
from fcd.tables.table import RECORD, Table
from fcd_manager.context import Context
from fcd_manager.feeds.planning import Prepared
from fcd_manager.history.identity import DIGEST, KEY, identify, is_keyed
from fcd_manager.history.recorder import catch_up
from fcd_manager.history.tables import OPEN, Case, Unrecorded
from fcd_manager.tables import Feed
from fcd_manager.watching.levels import last_snapshot

_CASES = pl.Schema({KEY: pl.String, DIGEST: pl.Int64, "batch": pl.String, "among": pl.Int64})
_FEWEST_TO_TELL = 5


@dataclass(frozen=True)
class Arriving:
    id: str
    feed: Feed
    table: Table
    records: int
    clock: datetime
    is_snapshot: bool


def refuse_if_keyless(message: Arriving, prepared: Prepared) -> None:
    """A stray file would make every record vanish."""
    program = prepared.program
    absent = [term.label for term in program.key if term.is_absent]
    if message.records and is_keyed(program.plan) and len(absent) == len(program.key):
        cause = f"a snapshot of '{message.feed.name}' needs its key, and '{absent[0]}' is no column"
        raise InputError(cause)


def is_return_of_failures(context: Context, message: Arriving, prepared: Prepared) -> bool:
    """A provider that sends back its quarantined records does not mean the rest to vanish."""
    feed = message.feed.name
    with context.database.read() as session:
        last = last_snapshot(session, feed, message.clock)
        queued = session.scalar(select(func.max(Unrecorded.records)).filter_by(feed=feed))
    usual = max(last.records if last else 0, queued or 0)
    if usual < _FEWEST_TO_TELL or not 0 < 2 * message.records <= usual:
        return False
    catch_up(context, feed)
    names = identify(Batches(prepared.program, message.table, message.clock), [message.id])
    same = KEY if is_keyed(prepared.plan) else DIGEST
    with context.database.read() as session:
        known = select(getattr(Case, same)).filter_by(feed=feed, closed_in=OPEN)
        held = session.scalars(
            known.where(among(session, getattr(Case, same), set(names[same])))
        ).all()
    return 2 * int(names[same].is_in(held).sum()) >= names.height


def sent_again(
    session: Session, message: Arriving, names: pl.DataFrame, same: str
) -> dict[str, pl.Expr]:
    """By batch, the records that failed a comparison there, and now come without most of it.

    Without a key, one that is nearly as large and holds other records too is the next whole file.
    """
    query = select(col(Case.key), col(Case.digest), col(Case.batch), col(Case.compared_among))
    query = query.filter_by(feed=message.feed.name).where(
        col(Case.compared_among) > message.records,
        among(session, getattr(Case, same), names[same].to_list()),
    )
    cases = read_frame(session, query, _CASES).select(same, "batch", "among")
    again = names.join(cases.sort("among").unique(same, keep="last"), on=same)
    if same == DIGEST and again.height < names.height:
        again = again.filter(pl.col("among") >= 2 * message.records)
    return {
        batch: pl.col(RECORD).is_in(resent[RECORD].implode())
        for (batch,), resent in again.group_by("batch")
    }
