"""Turns tables that the executors read into blocks, which the cluster keeps for the passes."""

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
    BlockIndex,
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
"""A kind of packet."""
_KEYS_OF_A_UNIT = 2**24


@dataclass
class UnitSummary:
    """What the driver learns of one unit of reading: a file, a segment of one, or a partition."""

    table: Table = field(default_factory=lambda: Table(Shape(), no_parts, 0))
    """Without its records, but with its deletions."""
    heights: list[int] = field(default_factory=list)
    checksums: list[int] = field(default_factory=list)
    sha256: str = ""
    error: FcdError | None = None
    row_shift: int = 0

    @property
    def rows(self) -> int:
        """Count its records and its deletions."""
        return sum(self.heights) + len(self.table.deletions or ())


def no_parts(_keys: Collection[str]) -> Iterable[pl.DataFrame]:
    raise NotImplementedError("the records are on the executors")


def packets_of(unit: int, table: Table, sha256: str = "", rider: bytes = b"") -> Iterator[Packet]:
    """A `rider` travels with each block unread, such as a DataFrame's rows in their own types."""
    context = table.context if isinstance(table.context, Message) else None
    deletions = _held(table.deletions) if table.deletions else None
    light = replace(table, parts=no_parts, context=context, cells=None, deletions=deletions)
    survey = UnitSummary(light, sha256=sha256)
    for number, batch in enumerate(table.batches()):
        records = packed(batch.drop(RECORD))
        survey.heights.append(batch.height)
        survey.checksums.append(zlib.crc32(records))
        yield pickled_packet(unit * _KEYS_OF_A_UNIT + number, BLOCK, (records, rider))
    yield pickled_packet(unit, SUMMARY, survey)


def deletions_in(surveys: Collection[UnitSummary], shape: Shape) -> Deletions | None:
    """Gather the deletions of all units. They are on the driver, as they are not scored."""
    tables = [
        replace(each.table, deletions=_held(each.table.deletions, each.row_shift))
        if each.table.deletions
        else each.table
        for each in surveys
    ]
    return deletions_of(tables, [sum(each.heights) for each in surveys], shape)


def _held(deletions: Deletions, row_shift: int = 0) -> Deletions:
    """Read them into memory, so that they can travel without their file."""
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
        records, _rider = unpickled(data)
        if zlib.crc32(records) != self.checksums[number]:
            raise FcdError("the input changed while it was read; check it again")
        keys = self.keys[number]
        batch = rekeyed(unpacked(records, [own for own in keys if keys[own] in wanted]), keys)
        return batch.with_columns(pl.col(ROW) + self.row_shifts[number])


def blocks_of(packets: DataFrame, surveys: Mapping[int, UnitSummary], shape: Shape) -> SparkTable:
    """`packets` are those of these units, and are kept by the cluster."""
    keys_by_shape = {
        each.table.shape: keys_in(shape, each.table.shape) for each in surveys.values()
    }
    owners = [survey for survey in surveys.values() for _ in survey.heights]
    loading = _Loading(
        [keys_by_shape[survey.table.shape] for survey in owners],
        [survey.row_shift for survey in owners],
        [checksum for survey in surveys.values() for checksum in survey.checksums],
    )
    keys = [
        unit * _KEYS_OF_A_UNIT + number
        for unit, survey in surveys.items()
        for number in range(len(survey.heights))
    ]
    heights = [height for survey in surveys.values() for height in survey.heights]
    directory = BlockIndex(shape, keys, heights, loading)
    return SparkTable(packets.filter(sql.col("kind") == BLOCK), directory, packets.unpersist)
