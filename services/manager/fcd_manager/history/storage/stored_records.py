"""A feed's stored records are read from its value blocks, or from its messages."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlmodel import Session, select

from fcd.scoring.program import Program
from fcd.tables.batching import BATCH_CELLS
from fcd.tables.table import BATCH_RECORDS, LACKING, RECORD, Shape
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.history.storage import writer
from fcd_manager.history.storage.revisions import IS_VANISHED
from fcd_manager.history.storage.value_blocks import (
    FINDINGS_SCHEMA,
    BlockContent,
    schema_of,
    shape_from_json,
)
from fcd_manager.history.tables import ValueBlock
from fcd_manager.results.identity import identify, is_keyed
from fcd_manager.results.stored_results import read_findings
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among

_BLOCKS_AT_ONCE = 500
_FEW_REVISIONS = 1000
_PLACE = ["block", "position"]


@dataclass(frozen=True)
class StoredRecords:
    """A batch holds records as they were sent, with their keys, digests and plan."""

    plan: str
    shape: Shape
    records: pl.DataFrame


def current(session: Session, feed: str, keys: Collection[str] | None = None) -> pl.DataFrame:
    """Give the latest revisions of the records that have not vanished."""
    return writer.heads(session, feed, keys).filter(~IS_VANISHED)


def current_values(
    store: RecordStore, session: Session, feed: str, keys: Collection[str] | None = None
) -> Iterator[StoredRecords]:
    return values_of(store, session, feed, current(session, feed, keys))


def values_of(
    store: RecordStore, session: Session, feed: str, revisions: pl.DataFrame
) -> Iterator[StoredRecords]:
    """Give the revisions beside their values, a batch at a time and `numbered`."""

    def read(blocks: Sequence[ValueBlock]) -> StoredRecords:
        shape = shape_from_json(blocks[0].shape)
        parts = [BlockContent.from_json(block.content).records for block in blocks]
        if len(blocks) > 1 or revisions.height > _FEW_REVISIONS:
            rows, heights = store.payloads.joined(parts, schema_of(shape)), [p.rows for p in parts]
        else:  # a few revisions may lie in many large blocks, of which only their rows are read
            wanted = revisions.filter(block=blocks[0].number)["position"].implode()
            rows = store.payloads.some(parts[0], schema_of(shape), pl.col(RECORD).is_in(wanted))
            heights = [rows.height]
        records = _placed(rows, blocks, heights).join(revisions, on=_PLACE, maintain_order="left")
        if BlockContent.from_json(blocks[0].content).format_version == 1 and shape.columns:
            shape, records = _as_if_short(shape, records)
        return StoredRecords(blocks[0].plan, shape, records)

    return numbered(map(read, _blocks_of(session, feed, revisions)))


def numbered(batches: Iterable[StoredRecords]) -> Iterator[StoredRecords]:
    """Number the records from 1 through all the batches, and leave out the empty batches."""
    count = 0
    for stored in batches:
        if height := stored.records.height:
            numbers = pl.int_range(count + 1, count + 1 + height).alias(RECORD)
            yield replace(stored, records=stored.records.with_columns(numbers))
            count += height


def block_shapes(session: Session, feed: str) -> list[tuple[int, str, Shape]]:
    """Give the number, plan and shape of each of the feed's value blocks."""
    own = select(ValueBlock.number, ValueBlock.plan, ValueBlock.shape).filter_by(feed=feed)
    return [(number, plan, shape_from_json(text)) for number, plan, text in session.exec(own)]


def has_cleaned(store: RecordStore, session: Session, feed: str) -> bool:
    """Tell whether any revision in the feed's history was judged as cleaned."""
    plans = session.exec(select(ValueBlock.plan).filter_by(feed=feed).distinct())
    return any(store.plans.get(plan).cleans for plan in plans)


def keyless_heads(store: RecordStore, session: Session, feed: str) -> pl.DataFrame:
    """Give the latest revisions of the current records that were judged without a key."""
    blocks = block_shapes(session, feed)
    if not (keyless := [n for n, plan, _ in blocks if not is_keyed(store.plans.get(plan))]):
        return writer.NO_HEADS
    return current(session, feed).filter(pl.col("block").is_in(keyless))


def findings_of(
    store: RecordStore, session: Session, feed: str, revisions: pl.DataFrame
) -> pl.DataFrame:
    """Read the revisions' findings, each with its record's block and position."""
    found = [_placed(pl.DataFrame(schema=FINDINGS_SCHEMA), [], [])]
    for blocks in _blocks_of(session, feed, revisions):
        parts = [BlockContent.from_json(block.content).findings for block in blocks]
        rows = read_findings(store.payloads, parts, FINDINGS_SCHEMA)
        placed = _placed(rows, blocks, [part.rows for part in parts])
        found.append(placed.join(revisions, on=_PLACE, how="semi", maintain_order="left"))
    return pl.concat(found)


def names_in(
    store: RecordStore, envelope: Envelope, program: Program | None = None
) -> pl.DataFrame:
    """Give the keys and digests of an envelope's records, by its own plan or another program."""
    program = program or store.program_as_sent(envelope.plan, envelope.shape)
    ids = [message.id for message in envelope.messages if message.records]
    return identify(store.as_sent(envelope, program), ids)


def records_of(store: RecordStore, envelope: Envelope) -> Iterator[StoredRecords]:
    """Read the records of messages whose payload is still there."""
    names, program = names_in(store, envelope), store.program_as_sent(envelope.plan, envelope.shape)
    for batch in store.as_sent(envelope, program).table.batches():
        theirs = names.slice(batch[RECORD][0] - 1, batch.height).drop(RECORD)
        yield StoredRecords(envelope.plan, envelope.shape, batch.hstack(theirs))


def _as_if_short(shape: Shape, records: pl.DataFrame) -> tuple[Shape, pl.DataFrame]:
    """Let any row that ends in empty cells lack them, since release 0.1.0 did not note which do."""
    sent = [column.key for column in shape.columns if not column.is_added]
    empty = (pl.when(pl.col(key).is_not_null()).then(n) for n, key in enumerate(reversed(sent)))
    lacking = pl.min_horizontal(len(sent), *empty).cast(pl.Int32)
    return replace(shape, has_short_rows=True), records.with_columns(lacking.alias(LACKING))


def _blocks_of(session: Session, feed: str, revisions: pl.DataFrame) -> Iterator[list[ValueBlock]]:
    """Group the value blocks of one plan and shape that together make about one batch."""
    numbers = revisions["block"].unique().sort().to_list()
    for start in range(0, len(numbers), _BLOCKS_AT_ONCE):
        theirs = among(session, ValueBlock.number, numbers[start : start + _BLOCKS_AT_ONCE])
        blocks = session.exec(select(ValueBlock).filter_by(feed=feed).where(theirs)).all()
        alike: dict[object, list[ValueBlock]] = defaultdict(list)
        cells: Counter[object] = Counter()
        for block in sorted(blocks, key=lambda each: each.number):
            content = BlockContent.from_json(block.content)
            is_large = content.records.rows > BATCH_RECORDS // 100
            kind = block.plan, block.shape, content.format_version
            rows = 0 if is_large else content.records.rows
            cells[kind] += rows * len(shape_from_json(block.shape).columns)
            alike[block.number if is_large else (kind, cells[kind] // BATCH_CELLS)].append(block)
        yield from alike.values()


def _placed(
    rows: pl.DataFrame, blocks: Sequence[ValueBlock], heights: Sequence[int]
) -> pl.DataFrame:
    numbers = pl.DataFrame(
        {"block": [block.number for block in blocks], "height": heights},
        schema={"block": pl.Int64, "height": pl.Int64},
    ).filter(pl.col("height") > 0)
    each = numbers.select(pl.col("block").repeat_by("height").explode(empty_as_null=False))
    return rows.rename({RECORD: "position"}).with_columns(each)
