"""A preview prepares a submission without storing it, to learn what its feed would do."""

from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from fcd.errors import count_of
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.scoring.scorer import Batches
from fcd.scoring.weights import Weights
from fcd.tables.table import Shape, Table
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, new_id
from fcd_manager.history.checking import claims
from fcd_manager.history.checking.batches import ArrivingMessage
from fcd_manager.history.checking.claims import RulingsAndClaims
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.recording import absences
from fcd_manager.history.showing.masking import DuplicateNames
from fcd_manager.history.storage import stored_records
from fcd_manager.publish import message_kinds, prepare, submit
from fcd_manager.results.changes import RECORD_KEY
from fcd_manager.results.identity import FIRST_COPY, KEY, identify, is_keyed
from fcd_manager.submissions.records import within_limits
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database


@dataclass(frozen=True)
class FeedPreview:
    """A preview holds all that the verdicts depend on."""

    table: Table
    plan: Plan
    clock: datetime
    rulings: pl.DataFrame
    deleted: int | None = None
    """The message deletes so many keys for good, where a feed has found them."""
    is_part: bool = False
    """The message is a delta on a feed of snapshots."""
    vanishing: str | None = None
    """The sentence says what would become of the feed's records that a snapshot lacks."""


def preview(logs: FeedLogs, caller: Caller, submission: Submission) -> FeedPreview:
    """Refuse what the feed would refuse. Else give the records as the services would get them."""
    parsed = submit.read_records(logs, caller, submission)
    with logs.database.read() as session:
        routed = prepare.plan_for(logs, session, caller, parsed)
    feed, program, submission = routed.route.feed, routed.bound.program, parsed.submission
    catch_up(logs, feed.name)
    table = prepare.with_whole_records(logs, parsed, routed).table
    head, source, is_answer = parsed.head, submission.source, routed.answer is not None
    is_snapshot, notes = message_kinds.snapshot_or_delta(feed, submission, table, head.is_snapshot)
    keys = message_kinds.deleted_keys(table, program, submission)[RECORD_KEY].to_list()
    table = routed.answer.cut(table, source)[0] if routed.answer else table
    table = Weights(program, table, source.name).table
    count = sum(batch.height for batch in within_limits(table, source, logs.store.limits))
    message = ArrivingMessage(new_id(), feed, table, count, now(), is_snapshot, is_answer, keys)
    found = routed.rulings_and_claims(message)
    warnings = [*table.warnings, *prepare.warnings_of(head, routed.route, found), *notes]
    return FeedPreview(
        replace(_widened(table, found.shape), warnings=warnings),
        found.bound.plan,
        message.clock,
        _rulings_and_clashes(logs.database, logs.store, feed, found),
        len(keys),
        message.is_part,
        _vanishing(logs.database, message, program) if is_snapshot else None,
    )


def _rulings_and_clashes(
    database: Database, store: RecordStore, feed: Feed, found: RulingsAndClaims
) -> pl.DataFrame:
    """Meet the claims without making any, and name duplicates as the sender's result would."""
    rulings, is_clash = found.rulings, pl.col("kind") == RulingKind.CLASH.value
    if found.claims is not None:
        with database.write(durable=False) as session:
            claims.lock(session, feed.organization)
            claims.bring_up_to_date(store, session, feed.organization)
            clashes = replace(found, is_answer=True).make_claims(session, feed.name)
            session.rollback()
        rulings = pl.concat([rulings, clashes])
    with database.read() as session:
        names = DuplicateNames.for_application(store, session, feed.name, feed.source)
        named = names.filled_in(rulings.filter(is_clash), "value")
    return pl.concat([rulings.filter(~is_clash), named])


def _widened(table: Table, shape: Shape) -> Table:
    """Give the table the columns that stewards' fixes add, which are empty."""
    if shape is table.shape:
        return table
    deletions = table.deletions and _widened(table.deletions, shape)
    return replace(table, shape=shape, parts=table.batches, cells=None, deletions=deletions)  # type: ignore[arg-type]


def _vanishing(database: Database, message: ArrivingMessage, program: Program) -> str | None:
    plan, feed = program.plan, message.feed
    with database.snapshot() as session:
        held = stored_records.current(session, feed.name).filter(pl.col(KEY) == FIRST_COPY)
        last = last_snapshot(session, feed.name)
    if is_keyed(plan) and held.height:
        batches = Batches(program, message.table, message.clock)
        sent = identify(batches, [message.id], with_digests=False)
        lacking = held.join(sent, on=KEY, how="anti").filter(~pl.col(KEY).is_in(message.deleted))
        records, absent = held.height, lacking.height
    else:
        records = last.records if last else 0
        absent = records - message.records
    if absent <= 0:
        return None
    lack = f"this snapshot lacks {absent:,} of the feed's {count_of(records, 'record')}"
    if (limit := absences.broken_limit(plan, absent, records)) is None:
        return f"{lack}, which {feed.destination} would drop"
    held_back = "they would stay" if is_keyed(plan) else "none of it would be delivered"
    return f"{lack}; the limit is {limit}, so {held_back} until a steward confirms"
