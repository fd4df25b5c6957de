"""What a snapshot, a deletion or a changed key does to history and to the receiver's table."""

from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd.storage.columns import microseconds
from fcd_manager.context import Context
from fcd_manager.history import absences, ledger, revisions
from fcd_manager.history.finished import Ended
from fcd_manager.history.identity import FIRST_COPY, KEY
from fcd_manager.history.receivers_table import HELD_AS, IS_LATEST, ReceiversTable
from fcd_manager.history.recording import Recording
from fcd_manager.history.tables import State
from fcd_manager.results.changes import RECORD_KEY, keys_at, stored_keys
from fcd_manager.tables import Feed


class Consequences:
    """It is made once the message's own records are in history, and stores only blobs.

    After a crash it comes out the same, since nothing vanishes before the last transaction.
    """

    def __init__(
        self, context: Context, session: Session, feed: Feed, message: Ended, recording: Recording
    ) -> None:
        payloads, self._at = context.workshop.payloads, microseconds(message.accepted_at)
        self._table = table = ReceiversTable(context, session, feed)
        deleted = keys_at(payloads, message.changes.deleted)[RECORD_KEY].implode()
        self.kept, self.reason = self._kept(message, recording, deleted)
        absent = recording.absent.join(self.kept, on=KEY, how="anti")[KEY]
        known = table.revisions_of([*absent, *deleted.explode().drop_nulls(), *recording.held_back])
        is_gone = pl.col(KEY).is_in(absent.implode()) | FIRST_COPY.is_in(deleted)
        self.vanished = ledger.vanishings(revisions.latest(known).filter(is_gone), self._at)
        pending = self.vanished.select(list(revisions.SCHEMA))
        after = table.versions_in(pl.concat([known, pending]))
        gone = self._held_before(known).join(after, on=HELD_AS, how="anti")
        is_named = FIRST_COPY.is_in(
            recording.held_back.to_frame().select(FIRST_COPY).to_series().implode()
        )
        stale = after.filter(~pl.col(IS_LATEST), is_named)
        self.changes = replace(
            message.changes,
            removed=stored_keys(payloads, message.id, table.removed_keys(gone, pending)),
            stale=stored_keys(payloads, message.id, table.keys_of(stale)),
            is_incomplete=message.is_snapshot and bool(stale.height or self.kept.height),
            kept=self.kept.height,
        )

    def _kept(
        self, message: Ended, recording: Recording, deleted: pl.Series
    ) -> tuple[pl.DataFrame, str]:
        """Find the absent records that `max_vanished` keeps, and say why."""
        none = recording.absent.clear()
        if not message.is_snapshot:
            return none, ""
        is_there = pl.col("state") != State.VANISHED.value
        is_new = (pl.col("number") == 1) & (pl.col("at") == self._at)  # it came before a crash
        is_first = pl.col(KEY) == FIRST_COPY
        records = recording.known.filter(is_there, is_first, ~is_new).height
        absent = recording.absent.filter(is_there, ~FIRST_COPY.is_in(deleted))
        lacking = absent.filter(is_first)[KEY]
        if limit := absences.broken_limit(recording.plan, len(lacking), records):
            kept = absent.filter(FIRST_COPY.is_in(lacking.implode()))
            return kept, absences.reason_for(len(lacking), records, limit)
        return none, ""

    def _held_before(self, known: pl.DataFrame) -> pl.DataFrame:
        """The message's own revisions may have taken away a key that a fix had given."""
        with_message = self._table.versions_in(known)
        without = self._table.versions_in(known.filter(pl.col("at") < self._at))
        return pl.concat([with_message, without.filter(pl.col(HELD_AS) != FIRST_COPY)])
