"""A message may bring all its sender's records or some, deletions, or parts of records."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from sqlmodel import Session

from fcd.errors import InputError, count_of
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches
from fcd.scoring.weights import Weights
from fcd.tables.deletions import with_rows
from fcd.tables.table import RECORD, ROW, Shape, Table
from fcd.tables.union import merged
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.recording import rekeying
from fcd_manager.history.storage import log_entries, stored_records
from fcd_manager.history.storage.stored_records import StoredRecords
from fcd_manager.results.changes import NO_KEYS, RECORD_KEY
from fcd_manager.results.identity import KEY, is_keyed, keys_in, with_clean_key
from fcd_manager.submissions.submission import Submission
from fcd_runtime.storage.columns import now

_OWN_FILE = (
    "the file has FCD's own columns, so it is taken for a delta; "
    "if it holds all your records, send it as a snapshot"
)


def snapshot_or_delta(
    feed: Feed, submission: Submission, table: Table, said: bool | None
) -> tuple[bool, list[str]]:
    """Tell whether a message is a snapshot, with any warning. `said` is the word of its head."""
    may_be = feed.is_snapshot and submission.request_id is None and not table.is_update
    if submission.snapshot and not may_be:
        cause = "it holds only some records" if feed.is_snapshot else "the feed takes only deltas"
        raise InputError(f"it cannot be a snapshot: {cause}", submission.source.place)
    said = said if submission.snapshot is None else submission.snapshot
    if may_be and said is None and (table.shape.was_scored or table.deletions):
        return False, [submission.source.place.describe(_OWN_FILE)]
    return may_be and said is not False, []


def deleted_keys(table: Table, program: Program, submission: Submission) -> pl.DataFrame:
    """Find the keys that the message deletes, and does not bring again further down."""
    if table.deletions is None:
        return NO_KEYS
    place = submission.source.place
    if submission.request_id:  # an answer changes no table, and a deleted record is no part of it
        return NO_KEYS
    if not is_keyed(program.plan):
        raise InputError("it deletes records, but no rules name a 'key' to find them by", place)
    deleted = _keys_by_row(table.deletions, program)
    if (nameless := deleted.filter(pl.col(KEY).is_null())).height:
        terms = " + ".join(term.label for term in program.key)
        raise InputError(
            f"a deletion needs its key, {terms}", replace(place, line=nameless[ROW][0])
        )
    last_deleted = deleted.select(KEY, preceding=table.deletions.preceding).group_by(KEY).max()
    sent = _keys_by_row(table, program).join(last_deleted, on=KEY)
    lasting = deleted.join(sent.filter(pl.col(RECORD) > pl.col("preceding")), on=KEY, how="anti")
    return lasting.select(pl.col(KEY).unique(maintain_order=True).alias(RECORD_KEY))


def laid_over_last_sent(
    logs: FeedLogs, feed: str, table: Table, program: Program
) -> tuple[Table, int]:
    """Lay a partial update over the records that the provider last sent.

    Returns the whole records, and the last entry of the log that was taken into account.
    """
    wanted = _keys_by_row(table, program).drop_nulls(KEY)
    catch_up(logs, feed)
    with logs.database.snapshot() as session:
        head = log_entries.unrecorded(session, feed).through
        if before := rekeying.earlier_spelling(logs.store, session, feed, program, table.shape):
            wanted = pl.concat([wanted, _keys_by_row(table, before).drop_nulls(KEY)]).unique()
        earlier: list[tuple[Shape, pl.DataFrame]] = [
            (stored.shape, stored.records.drop(RECORD).join(wanted.select(KEY, RECORD), on=KEY))
            for stored in _last_sent(logs.store, session, feed, wanted[KEY].to_list())
        ]
    whole = merged(table, earlier)
    unknown = set(wanted[RECORD]).difference(*(records[RECORD] for _, records in earlier))
    if unknown:  # such a part would reach the receiver as if it were a whole record
        cause = f"left out, since the feed has no such product: {count_of(len(unknown), 'update')}"
        whole = with_rows(whole, ~pl.col(RECORD).is_in(list(unknown)))
        whole.warnings = [*whole.warnings, cause]
    return whole, head


def _last_sent(
    store: RecordStore, session: Session, feed: str, keys: list[str]
) -> Iterator[StoredRecords]:
    left = set(keys)
    for message in reversed(
        log_entries.messages_in(session, log_entries.unrecorded(session, feed))
    ):
        left.difference_update(log_entries.deleted_in(store, message))
        for stored in log_entries.records_in(store, [message], left):
            yield replace(stored, records=stored.records.filter(pl.col(KEY).is_in(list(left))))
            left.difference_update(stored.records[KEY])
        if message.is_snapshot:
            return
    yield from stored_records.values_of(
        store, session, feed, stored_records.current(session, feed, list(left))
    )


def _keys_by_row(table: Table, program: Program) -> pl.DataFrame:
    none = pl.DataFrame(schema={RECORD: pl.Int64, ROW: pl.Int64, KEY: pl.String})
    read = Batches(program, Weights(program, table).table, now()).uncleaned()
    batches = (with_clean_key(program, batch) for batch in read)
    return pl.concat(
        [none, *(b.select(RECORD, ROW).hstack([keys_in(program, b)]) for b in batches)]
    )
