"""An envelope's records are compared with their history, and those that have changed enter it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice

import polars as pl
from sqlmodel import Session, select

from fcd.checks.parameters import PARAMETERS
from fcd.parallel import in_parallel
from fcd.scoring.rulings import RulingKind
from fcd.scoring.scorer import with_clock
from fcd.tables.batching import batch_records
from fcd.tables.table import FINDINGS, PASSED, RECORD
from fcd.values.text import cleaned
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.levels import Turnover
from fcd_manager.history.storage import key_hashes, revisions, stored_rulings, writer
from fcd_manager.history.storage.key_hashes import Handles
from fcd_manager.history.storage.log_entries import JudgedEnvelope
from fcd_manager.history.storage.stored_cases import with_case_facts
from fcd_manager.history.storage.value_blocks import BlockContent
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.history.tables import Cause, RecordState
from fcd_manager.results.identity import (
    KEY,
    MESSAGE,
    NUMBER,
    digests_of,
    identify,
    is_keyed,
    values_of_shared_keys,
    with_clean_key,
)
from fcd_runtime.runner import OutdatedError
from fcd_runtime.storage.bulk import among
from fcd_runtime.storage.columns import microseconds
from fcd_runtime.storage.database import Database

_BLOCKS_IN_A_TRANSACTION = 5


class Recording:
    """A recording takes several transactions, so that a large message holds up no other writer.

    After a crash, what was left is still a change. The next batches are compared and stored while
    the database takes one.
    """

    def __init__(
        self, database: Database, store: RecordStore, history: HistoryWriter, judged: JudgedEnvelope
    ) -> None:
        self._database, self._store, self._history, self._judged = database, store, history, judged
        self._envelope = envelope = judged.envelope
        self._program = store.program_as_sent(envelope.plan, envelope.shape)
        self._shared = values_of_shared_keys(self._program)
        self._batches = store.as_sent(envelope, self._program)
        self._rulings = store.rulings(envelope)
        self._loose: list[BlockContent] = []
        """These blocks are written, but the database does not yet refer to them."""
        times = {message.id: microseconds(message.accepted_at) for message in judged.messages}
        at = pl.col(MESSAGE).replace_strict(times, return_dtype=pl.Int64)
        ids = [message.id for message in judged.messages if message.records]
        self._names = identify(self._batches, ids, with_digests=False)
        seen = self._names.hstack(judged.verdicts()).with_columns(at=at)
        comparing = [check.id for check in self._program.checks if check.grouping]
        has_others = comparing and seen[FINDINGS].str.contains_any(comparing).any()
        with database.read() as session:
            self.known, self._handles = self._heads(session, seen), Handles(session, history.feed)
            self._take_back(session, list(times.values()))
            seen = writer.with_verdicts(seen, self._rulings, self._findings if has_others else None)
            if not is_keyed(self._program.plan):  # then only what has failed gets a history
                seen = seen.filter(~pl.col(PASSED) | pl.col(KEY).is_in(self.known[KEY].implode()))
            self._seen = self._with_batches(session, writer.beside_heads(seen, self.known))
        self.plan, self.keys, self._at = self._program.plan, seen[KEY], max(times.values())
        self.absent = self.known.join(seen, on=KEY, how="anti")
        self.held_back = seen.filter(~pl.col(PASSED))[KEY]

    def vanishings(self) -> pl.DataFrame:
        return writer.vanishings(self.absent, self._at)

    def enter_changes(self) -> Turnover:
        added, changed, _ = self._so_far
        found = _gathered(in_parallel(self._changes_in, self._batches.table.batches()))
        with_findings = ((changes, _between(self._findings, changes)) for changes in found)
        try:
            with closing(in_parallel(self._stored, with_findings)) as slices:
                while some := list(islice(slices, _BLOCKS_IN_A_TRANSACTION)):
                    was = self._enter(some)["was"]
                    new = int((was == RecordState.VANISHED.value).fill_null(True).sum())
                    added, changed = added + new, changed + len(was) - new
        except OutdatedError:
            self._store.blobs.discard(b for each in self._loose for b in each.blobs())
            raise
        return Turnover(added, changed)

    def _take_back(self, session: Session, times: Sequence[int]) -> None:
        """Find the heads before these messages, if a crash or a rival has left their revisions."""
        is_own = pl.col("at").is_in(times)
        own = self.known.filter(is_own)
        self.before, self._so_far = self.known, Turnover()
        if own.is_empty():
            return
        replaced = own.filter(pl.col("number") > 1).select(KEY, pl.col("number") - 1)
        earlier = revisions.of_numbers(session, self._history.feed, replaced.rows())
        self.before = pl.concat([self.known.filter(~is_own), earlier])
        sent, was_there = (each.filter(~revisions.IS_VANISHED) for each in (own, earlier))
        changed = sent.join(was_there, on=KEY, how="semi").height
        self._so_far = Turnover(sent.height - changed, changed)

    def _heads(self, session: Session, seen: pl.DataFrame) -> pl.DataFrame:
        """Read the heads to compare with: all for a snapshot, else those of these keys' copies."""
        if self._judged.messages[0].is_snapshot:
            return writer.heads(session, self._history.feed)
        return revisions.latest(
            revisions.with_copies(session, self._history.feed, seen[KEY].to_list())
        )

    def _with_batches(self, session: Session, seen: pl.DataFrame) -> pl.DataFrame:
        """Add each record's batch: its message, unless it failed against the one it came from."""
        is_clash = (pl.col("kind") == RulingKind.CLASH.value) & pl.col("id").is_not_null()
        earlier = self._rulings.filter(is_clash).unique(RECORD).select(RECORD, batch="id")
        sizes = {message.id: message.records for message in self._judged.messages}
        batch = pl.col(MESSAGE)
        if earlier.height:
            theirs = among(session, StoredMessage.id, set(earlier["batch"]))
            counts = select(StoredMessage.id, StoredMessage.records).where(theirs)
            sizes.update(session.exec(counts).all())
            seen = seen.join(earlier, on=RECORD, how="left", maintain_order="left")
            batch = pl.coalesce("batch", MESSAGE)
        size = batch.replace_strict(sizes, return_dtype=pl.Int64)
        return seen.with_columns(batch=batch, batch_records=size)

    def _changes_in(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Give the batch's records that have changed, with their values."""
        seen = _between(self._seen, batch)
        if seen.height < batch.height:
            batch = batch[seen[RECORD] - batch[RECORD][0]]
        seen = seen.hstack([*batch.drop(RECORD), digests_of(self._program, batch)])
        if self._shared:
            keys = with_clean_key(self._program, with_clock(batch, self._batches.now))
            is_shared = (cleaned(pl.lit(keys[k])).is_in(own) for k, own in self._shared.items())
            comes_again = pl.col(PASSED) & pl.any_horizontal(is_shared)
            seen = seen.with_columns(comes_again.alias(writer.COMES_AGAIN))
        return with_case_facts(writer.changes_in(seen), self._program)

    def _stored(self, both: tuple[pl.DataFrame, pl.DataFrame]) -> tuple[pl.DataFrame, BlockContent]:
        content = BlockContent.stored(self._store.payloads, self._envelope.shape, *both)
        self._loose.append(content)
        return both[0], content

    @cached_property
    def _findings(self) -> pl.DataFrame:
        """Read the findings, and name each duplicate by its handle instead of its number."""
        if not (findings := self._judged.findings())[PARAMETERS].count():
            return findings
        messages = self._names.select(RECORD, MESSAGE)
        placed = findings.join(messages, on=RECORD, maintain_order="left")
        names = self._names.select(MESSAGE, KEY, pl.col(NUMBER).alias(RECORD))
        by_message = names.partition_by(MESSAGE, as_dict=True)
        return pl.concat(
            self._handles.name_duplicates(own, by_message[message])
            for message, own in placed.group_by(MESSAGE, maintain_order=True)
        ).drop(MESSAGE)

    def _enter(self, slices: Sequence[tuple[pl.DataFrame, BlockContent]]) -> pl.DataFrame:
        history, shape, first = self._history, self._envelope.shape, self._judged.messages[0]
        fields = {"cause": Cause.SENT.value, "plan": self._envelope.plan}
        rules = {"rule_set": first.rule_set, "rule_version": first.rule_version}
        with self._database.write(durable=False) as session:
            changes = pl.concat(
                history.add_block(session, some, shape, content, **fields, **rules)
                for some, content in slices
            )
            writer.enter(session, history, changes, Cause.SENT)
            stored_rulings.end_outdated(session, history.feed, changes, shape)
            key_hashes.notice_returns(session, history.feed, changes)
        for _, content in slices:
            self._loose.remove(content)
        return changes


def _gathered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join small batches, so that a snapshot's few changes make one value block and not many."""
    waiting: list[pl.DataFrame] = []
    for batch in filter(len, batches):
        waiting.append(batch)
        if sum(map(len, waiting)) >= batch_records(batch.width) // 2:
            yield pl.concat(waiting)
            waiting = []
    if waiting:
        yield pl.concat(waiting)


def _between(frame: pl.DataFrame, span: pl.DataFrame) -> pl.DataFrame:
    """Give the rows from the span's first record to its last."""
    ends = pl.Series([span[RECORD][0], span[RECORD][-1] + 1])
    start, stop = frame[RECORD].search_sorted(ends, "left")
    return frame[start:stop]
