"""The tables that executors read become blocks, which the cluster keeps for the passes."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.errors import FcdError
from fcd.messages.model import Message
from fcd.spark.blocks import (
    BLOCK,
    BlockDirectory,
    Packet,
    SparkTable,
    packed,
    pickled_packet,
    unpacked,
    unpickled,
)
from fcd.tables.table import RECORD, ROW, Deletions, Shape, Table
from fcd.tables.union import deletions_of, keys_in, rekeyed

SUMMARY = 2
"""A packet of this kind holds a `UnitSummary`."""
_KEYS_OF_A_UNIT = 2**24


@dataclass
class UnitSummary:
    """A summary is what the driver learns of a unit of reading: a file, segment or partition."""

    table: Table = field(default_factory=lambda: Table(Shape(), no_parts, 0))
    """The table lacks its records, but has its deletions."""
    heights: list[int] = field(default_factory=list)
    checksums: list[int] = field(default_factory=list)
    sha256: str = ""
    error: FcdError | None = None
    row_shift: int = 0

    @property
    def rows(self) -> int:
        """Count the unit's records and deletions."""
        return sum(self.heights) + len(self.table.deletions or ())


def no_parts(_keys: Collection[str]) -> Iterable[pl.DataFrame]:
    raise NotImplementedError("the records are on the executors")


def packets_of(
    unit: int, table: Table, sha256: str = "", originals: bytes = b""
) -> Iterator[Packet]:
    """Yield a unit's blocks and its summary. `originals` travel unread with each block."""
    context = table.context if isinstance(table.context, Message) else None
    deletions = _held(table.deletions) if table.deletions else None
    light = replace(table, parts=no_parts, context=context, cells=None, deletions=deletions)
    summary = UnitSummary(light, sha256=sha256)
    for number, batch in enumerate(table.batches()):
        records = packed(batch.drop(RECORD))
        summary.heights.append(batch.height)
        summary.checksums.append(zlib.crc32(records))
        yield pickled_packet(unit * _KEYS_OF_A_UNIT + number, BLOCK, (records, originals))
    yield pickled_packet(unit, SUMMARY, summary)


def deletions_in(summaries: Collection[UnitSummary], shape: Shape) -> Deletions | None:
    """Gather the deletions of all units. They are on the driver, as they are not scored."""
    tables = [
        replace(each.table, deletions=_held(each.table.deletions, each.row_shift))
        if each.table.deletions
        else each.table
        for each in summaries
    ]
    return deletions_of(tables, [sum(each.heights) for each in summaries], shape)


def _held(deletions: Deletions, row_shift: int = 0) -> Deletions:
    """Read the deletions into memory, so that they can travel without their file."""
    rows = pl.concat(deletions.batches()).drop(RECORD).with_columns(pl.col(ROW) + row_shift)
    return replace(deletions, parts=partial(_only, rows), part_count=1)


def _only(rows: pl.DataFrame, _keys: Collection[str]) -> list[pl.DataFrame]:
    return [rows]


def originals_of(data: bytes) -> bytes:
    return bytes(unpickled(data)[1])


def summaries_in(packets: DataFrame) -> dict[int, UnitSummary]:
    rows = packets.filter(sql.col("kind") == SUMMARY).select("key", "data").collect()
    return {unit: unpickled(data) for unit, data in sorted(rows)}


@dataclass(frozen=True)
class _Loading:
    keys: Sequence[Mapping[str, str]]
    row_shifts: Sequence[int]
    checksums: Sequence[int]

    def __call__(self, number: int, data: bytes, wanted: Collection[str]) -> pl.DataFrame:
        # Spark makes a lost block again, and the passes must all see the same records.
        records, _originals = unpickled(data)
        if zlib.crc32(records) != self.checksums[number]:
            raise FcdError("the input changed while it was read; check it again")
        keys = self.keys[number]
        batch = rekeyed(unpacked(records, [own for own in keys if keys[own] in wanted]), keys)
        return batch.with_columns(pl.col(ROW) + self.row_shifts[number])


def blocks_of(packets: DataFrame, summaries: Mapping[int, UnitSummary], shape: Shape) -> SparkTable:
    """Make a table of these units' packets, which the cluster keeps."""
    keys_by_shape = {
        each.table.shape: keys_in(shape, each.table.shape) for each in summaries.values()
    }
    owners = [summary for summary in summaries.values() for _ in summary.heights]
    loading = _Loading(
        [keys_by_shape[summary.table.shape] for summary in owners],
        [summary.row_shift for summary in owners],
        [checksum for summary in summaries.values() for checksum in summary.checksums],
    )
    keys = [
        unit * _KEYS_OF_A_UNIT + number
        for unit, summary in summaries.items()
        for number in range(len(summary.heights))
    ]
    heights = [height for summary in summaries.values() for height in summary.heights]
    directory = BlockDirectory(shape, keys, heights, loading)
    return SparkTable(packets.filter(sql.col("kind") == BLOCK), directory, packets.unpersist)
