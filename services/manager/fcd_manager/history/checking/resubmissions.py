"""Recognizes failed records that a provider sends back, and a stray file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import InputError
from fcd.tables.table import RECORD, Table
from fcd_manager.feeds.planning import Prepared
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.tables import Case
from fcd_manager.results.identity import DIGEST, KEY, is_keyed
from fcd_runtime.storage.bulk import among, read_frame

_CASES = pl.Schema({KEY: pl.String, DIGEST: pl.Int64, "batch": pl.String, "among": pl.Int64})


@dataclass(frozen=True)
class Arriving:
    id: str
    feed: Feed
    table: Table
    records: int
    clock: datetime
    is_snapshot: bool
    is_answer: bool
    deleted: Sequence[str]

    @property
    def is_part(self) -> bool:
        """Tell whether it is a delta on a feed of snapshots."""
        return self.feed.is_snapshot and not (self.is_snapshot or self.is_answer)


def refuse_if_keyless(message: Arriving, prepared: Prepared) -> None:
    """A stray file would make every record vanish."""
    program = prepared.program
    absent = [term.label for term in program.key if term.is_absent]
    if message.records and is_keyed(program.plan) and len(absent) == len(program.key):
        cause = f"a snapshot of '{message.feed.name}' needs its key, and '{absent[0]}' is no column"
        raise InputError(cause)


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
