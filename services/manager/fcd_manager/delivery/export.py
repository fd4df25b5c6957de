"""An export gives the receiver's whole table, for a first load or after a mishap."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, cast

import polars as pl
from sqlmodel import col, select

from fcd.errors import ConflictError, ForbiddenError
from fcd.tables.batching import Spool, batch_records
from fcd.tables.table import PASSED, conformed
from fcd.values.text import name_key
from fcd.writers.parquet_files import write_parquet
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.delivery.files import TABLE_TYPES, write_table
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds import log
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.log import Follower
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Delivery, DeliveryState, MessageState, StoredMessage
from fcd_manager.history.receivers_table import ReceiversTable, stacked
from fcd_manager.results.identity import is_keyed, key_columns
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.database import Database

_BLOCK, _FRAME, _ROW = "dq_record", "dq_findings", "dq_accuracy"  # no term has these names
FORMATS = {"json": "application/json", **TABLE_TYPES}


class _SpooledRecords:
    """The spool keeps frames without their empty columns, and gives them back with every term."""

    def __init__(self, none: pl.DataFrame) -> None:
        self.none = none
        self._spool = Spool()
        self.wanted: list[tuple[int, pl.Series]] = []
        """Only these frames are given back, and of each the rows at these positions."""

    def add(self, frame: pl.DataFrame) -> tuple[int, pl.Series]:
        if frame.schema != self.none.schema:
            self.none = stacked([self.none, frame.clear()])
        filled = (each for n, each in enumerate(frame) if not n or each.null_count() < len(each))
        return self._spool.append(pl.DataFrame(list(filled))), pl.int_range(len(frame), eager=True)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        schema = self.none.schema
        names = {name_key(name): name for name in schema}
        for index, rows in self.wanted:
            frame = self._spool[index][rows].rename(lambda name: names[name_key(name)])
            for some in frame.iter_slices(batch_records(len(schema))):
                yield pl.DataFrame(list(conformed(some, schema)))


@dataclass(frozen=True)
class TableExport:
    feed: str
    sequence: int
    """The receiver goes on with the results after this one."""
    key: list[str]
    records: _SpooledRecords
    """The records have the receiver's terms and values, and none of FCD's own columns."""

    @property
    def facts(self) -> dict[str, object]:
        return {"feed": self.feed, "sequence": self.sequence, "key": self.key}

    @property
    def count(self) -> int:
        return sum(len(rows) for _, rows in self.records.wanted)

    def write(self, suffix: str, file: IO[bytes]) -> None:
        """Write the table in one format. JSON and Parquet also hold the sequence and the key."""
        facts, none = json.dumps(self.facts), self.records.none
        if suffix == "parquet":
            write_parquet(self.records, none.schema, file, {"fcd": facts})
        elif suffix == "json":
            file.write(f'{facts[:-1]}, "records": ['.encode())
            for number, batch in enumerate(self.records):
                file.write(f"{',' if number else ''}{batch.write_json()[1:-1]}".encode())
            file.write(b"]}\n")
        else:
            write_table(none, self.records, "records", suffix, file)


def export(logs: FeedLogs, caller: Caller, name: str) -> TableExport:
    """Read the receiver's table, for the receiver itself or for a steward at either end."""
    with logs.database.read() as session:
        feed = find_feed(session, caller, name)
    receiver = ("application", feed.destination, feed.destination_organization)
    is_receiver = (caller.kind, caller.name, caller.organization) == receiver
    if not is_receiver and caller.right < Right.STEWARD:
        raise ForbiddenError(f"the records of '{name}' are for its receiver and for stewards")
    catch_up(logs, name)
    with logs.database.snapshot() as session:
        sequence = log.position(session, name, Follower.HISTORY)
        entries = select(StoredMessage).filter_by(feed=name, request_id=None)
        entries = entries.filter_by(state=MessageState.DONE.value)
        place = col(StoredMessage.sequence)
        entries = entries.where(place <= sequence).order_by(place.desc())
        latest = session.exec(entries.limit(1)).first()
        if latest is None:
            return TableExport(name, sequence, [], _SpooledRecords(pl.DataFrame()))
        envelope = Envelope.from_json(latest.envelope)
        program = logs.store.program_as_sent(envelope.plan, envelope.shape)
        columns = logs.store.decode(program).columns
        none = pl.DataFrame(schema={each.name: each.schema[each.key] for each in columns})
        terms = {each.key for each in key_columns(program.plan, program.columns)}
        key = [each.name for each in columns if each.key in terms]
        records = _SpooledRecords(none)
        if is_keyed(program.plan):
            _add_history(records, ReceiversTable(logs.store, session, feed), key)
        else:
            replaced = select(Delivery.id).filter_by(feed=name, state=DeliveryState.REPLACED.value)
            standing = entries.where(col(StoredMessage.id).not_in(replaced))
            with session.exec(standing.execution_options(yield_per=100)) as newest_first:
                messages = _from_results(logs.database, logs.store, newest_first)
                backwards = [list(map(records.add, frames)) for frames in messages]
            records.wanted = [each for frames in reversed(backwards) for each in frames]
    return TableExport(name, sequence, key, records)


def _add_history(records: _SpooledRecords, table: ReceiversTable, key: list[str]) -> None:
    """Add the current records. Of several that a value map gives one key, the latest stays."""
    terms, places = set(map(name_key, key)), []
    for group in table.bind_versions(table.versions(None)):
        frame = table.as_received(group, group.program.columns)
        index, rows = records.add(frame)
        keys = (frame[name] for name in frame.columns if name_key(name) in terms)
        place = pl.DataFrame([*keys, group.records["block"].alias(_BLOCK), rows.alias(_ROW)])
        places.append(place.with_columns(pl.lit(index).alias(_FRAME)))
    if not places:
        return
    held = stacked(places).sort(_BLOCK, maintain_order=True)
    if (named := held.drop(_BLOCK, _FRAME, _ROW)).width:
        is_keyless = named.select(pl.all_horizontal(pl.all().is_null())).to_series()
        held = held.filter(named.to_struct().is_last_distinct() | is_keyless)
    by_frame = held.select(_FRAME, _ROW).group_by(_FRAME, maintain_order=True)
    records.wanted = [(cast(int, index), rows[_ROW]) for (index,), rows in by_frame]


def _from_results(
    database: Database, store: RecordStore, newest_first: Iterable[StoredMessage]
) -> Iterator[Iterator[pl.DataFrame]]:
    """Give what has passed since the last snapshot, which without a key is the table."""
    for message in newest_first:
        if message.is_expired:
            raise ConflictError(
                "the rules name no key, and some of the feed's records have expired"
            )
        result = PartyResult(database, store, message, ResultSide.RECEIVER)
        columns = result.party_layout.wording.columns
        passed = (batch.records.filter(PASSED) for batch in result.batches())
        yield (
            pl.DataFrame([rows[each.key].alias(each.name) for each in columns]) for rows in passed
        )
        if result.is_snapshot:
            return
