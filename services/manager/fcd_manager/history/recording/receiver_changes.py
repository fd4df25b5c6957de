"""A snapshot, a deletion or a changed key can take records out of the receiver's table."""

from dataclasses import replace

import polars as pl

from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.receivers_table import (
    HELD_AS,
    IS_LATEST,
    ReceiversTable,
    keys_not_among,
    stacked,
)
from fcd_manager.history.recording import absences, rekeying
from fcd_manager.history.recording.comparison import Recording
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.storage.log_entries import EndedMessage
from fcd_manager.results.changes import NO_KEYS, RECORD_KEY, keys_at, stored_keys
from fcd_manager.results.identity import FIRST_COPY, KEY
from fcd_runtime.storage.columns import microseconds


class ReceiverChanges:
    """The receiver's changes are what vanishes or goes stale once a message is in history.

    Only blobs are stored here. After a crash the changes come out the same, since nothing
    vanishes before the last transaction. Only the keys that a respelling replaces are then left to
    the result that moves the other records.
    """

    def __init__(
        self,
        table: ReceiversTable,
        message: EndedMessage,
        recording: Recording,
        respelling: rekeying.Respelling | None,
    ) -> None:
        self._table, self._at = table, microseconds(message.accepted_at)
        payloads = table.store.payloads
        deleted = keys_at(payloads, message.changes.deleted)[RECORD_KEY].implode()
        self.kept, count, self.reason = self._kept(message, recording, deleted)
        absent = recording.absent.join(self.kept, on=KEY, how="anti")[KEY]
        # Most records that fail have never passed, and need not be read again.
        may_have_passed = (pl.col("number") > 1) | revisions.IS_PASSED
        is_held_back = pl.col(KEY).is_in(recording.held_back.implode())
        doubtful = recording.known.filter(may_have_passed, is_held_back)[KEY]
        known = table.revisions_of(pl.concat([absent, deleted[0], doubtful]).to_list())
        heads = revisions.latest(known)
        by_fixed_key = table.fixed_to(heads, deleted)
        is_named = pl.col(KEY).is_in(pl.concat([absent, by_fixed_key]).implode())
        is_gone = is_named | FIRST_COPY.is_in(deleted)
        self.vanished = writer.vanishings(heads.filter(is_gone), self._at)
        pending = self.vanished.select(list(revisions.SCHEMA))
        after = table.versions_in(pl.concat([known, pending]))
        gone = self._held_before(known).join(after, on=HELD_AS, how="anti")
        held_back = recording.held_back.to_frame().select(FIRST_COPY).to_series()
        stale = after.filter(~pl.col(IS_LATEST), FIRST_COPY.is_in(held_back.implode()))
        removed, self.uncovered = table.removal_of(gone, pending)
        if respelling:
            passed = recording.keys.filter(~recording.keys.is_in(recording.held_back.implode()))
            if (replaced := respelling.replaced_by(table, passed)).height:
                removed = keys_not_among(stacked([replaced, removed]), NO_KEYS)
        self.changes = replace(
            message.changes,
            removed=stored_keys(payloads, message.id, removed),
            stale=stored_keys(payloads, message.id, table.keys_of(stale)),
            is_incomplete=message.is_snapshot and bool(stale.height or count),
            kept=count,
        )

    def _kept(
        self, message: EndedMessage, recording: Recording, deleted: pl.Series
    ) -> tuple[pl.DataFrame, int, str]:
        """Find the absent records that `max_vanished` keeps, count them, and say why."""
        none = recording.absent.clear()
        if not message.is_snapshot or message.changes.is_confirmed:
            return none, 0, ""
        is_there = ~revisions.IS_VANISHED
        is_first = pl.col(KEY) == FIRST_COPY
        records = recording.before.filter(is_there, is_first).height
        absent = recording.absent.filter(is_there, ~FIRST_COPY.is_in(deleted))
        lacking = absent.filter(is_first)[KEY]
        count = len(lacking)
        session, feed = self._table.session, self._table.feed.name
        had_key = rekeying.had_key(self._table.store, session, feed)
        if not had_key and (last := last_snapshot(session, feed)):
            # History does not know the earlier records, but only how many they were.
            records, count, lacking = last.records, last.records - message.records, lacking.clear()
        if limit := absences.broken_limit(recording.plan, count, records):
            kept = absent.filter(FIRST_COPY.is_in(lacking.implode()))
            return kept, count, absences.reason_for(count, records, limit)
        return none, 0, ""

    def _held_before(self, known: pl.DataFrame) -> pl.DataFrame:
        """Give what the receiver held, also under a fixed key that the message has taken away."""
        with_message = self._table.versions_in(known)
        without = self._table.versions_in(known.filter(pl.col("at") < self._at))
        return pl.concat([with_message, without.filter(pl.col(HELD_AS) != FIRST_COPY)])
