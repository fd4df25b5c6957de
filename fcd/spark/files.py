"""The executors read a data set's files, with the readers that the local engine uses.

Spark's own CSV reader takes stray quotes and surplus cells otherwise than FCD's, and cannot split a
file whose cells hold line breaks.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from fcd.errors import FcdError, InputError, Place
from fcd.files.listing import DataFile
from fcd.readers import plug_in_format, read_table
from fcd.readers.data_sets import described, hash_of_files
from fcd.readers.delimited.segments import SegmentReader, of_whole_file
from fcd.readers.grid.skipped import NeedsWholeFileError
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.spark.blocks import Packet, SparkTable, mapped, pickled_packet, tasks
from fcd.spark.ingest import (
    SUMMARY,
    UnitSummary,
    blocks_of,
    deletions_in,
    no_parts,
    packets_of,
    summaries_in,
)
from fcd.tables.table import Table
from fcd.tables.union import united, with_constants

SEGMENT_BYTES = 16 * 2**20
_SEGMENTS_IN_A_TASK = 4
_ROUNDS_OF_JOINING = 3


@dataclass(frozen=True)
class _Unit:
    """One call of a reader takes a unit: a whole file, or a segment of delimited text."""

    file: int
    data_file: DataFile
    size: int
    segmenting: SegmentReader | None = None
    start: int = 0
    end: int = 0
    plug_in: str | None = None
    """The driver names a plug-in's format, or an executor that lacks it would guess another."""

    def packets(self, number: int, options: ReadOptions) -> Iterator[Packet]:
        """Read the unit. Bad input is news for the driver, and no reason for Spark to try again."""
        try:
            source = Source.at(self.data_file.path, name=self.data_file.name)
            if self.segmenting is None:
                table = read_table(source, replace(options, format=self.plug_in or options.format))
            else:
                table = self.segmenting.read(source, self.start, self.end)
            table = with_constants(table, self.data_file.partition, source.place)
            yield from packets_of(number, table, "" if self.start else source.sha256)
        except FcdError as error:
            yield pickled_packet(number, SUMMARY, UnitSummary(error=error))


def read_files(
    spark: SparkSession, data_files: Sequence[DataFile], options: ReadOptions
) -> tuple[Table, str, SparkTable]:
    """Give the table without its records, its hash, and its records on the cluster."""
    units = [unit for file, each in enumerate(data_files) for unit in _units(file, each, options)]
    for attempt in range(_ROUNDS_OF_JOINING + 2):
        packets = _read(spark, units, options)
        summaries = summaries_in(packets)
        failed = {number: each.error for number, each in summaries.items() if each.error}
        if not failed:
            break
        packets.unpersist()
        for number, error in failed.items():
            if units[number].segmenting is None:
                raise error
        units = _joined(units, failed, at_last=attempt >= _ROUNDS_OF_JOINING)
    by_file = groupby(zip(units, summaries.values(), strict=True), lambda pair: pair[0].file)
    tables = [_of_file(list(pairs)) for _, pairs in by_file]
    shape = united([table.shape for table in tables])
    blocks = blocks_of(packets, summaries, shape)
    deletions = deletions_in(summaries.values(), shape)
    whole = Table(shape, no_parts, len(blocks.directory.keys), deletions=deletions)
    hashes = [summary.sha256 for summary in summaries.values() if summary.sha256]
    return described(whole, data_files, tables), hash_of_files(data_files, hashes), blocks


def _units(file: int, data_file: DataFile, options: ReadOptions) -> list[_Unit]:
    source = Source.at(data_file.path, name=data_file.name)
    if source.content != data_file.path:
        raise InputError("Spark reads files, and no pipe; save it to one", Place(source.name))
    segmenting = SegmentReader.of(source, options) if source.size > SEGMENT_BYTES else None
    if segmenting is None:
        plug_in = None if options.format else plug_in_format(source)
        return [_Unit(file, data_file, source.size, plug_in=plug_in)]
    bounds = pairwise([*range(0, source.size, SEGMENT_BYTES), source.size])
    return [_Unit(file, data_file, end - start, segmenting, start, end) for start, end in bounds]


def _read(spark: SparkSession, units: Sequence[_Unit], options: ReadOptions) -> DataFrame:
    shared = spark.sparkContext.broadcast(units)

    def read(numbers: Iterator[Packet]) -> Iterator[Packet]:
        for number in numbers:
            yield from shared.value[number.key].packets(number.key, options)

    by_size = math.ceil(sum(unit.size for unit in units) / SEGMENT_BYTES / _SEGMENTS_IN_A_TASK)
    partitions = min(max(by_size, spark.sparkContext.defaultParallelism), len(units))
    return mapped(tasks(spark, len(units), partitions), read).persist(StorageLevel.DISK_ONLY)


def _joined(
    units: Sequence[_Unit], failed: Mapping[int, FcdError], *, at_last: bool
) -> list[_Unit]:
    """Join each failed segment to the next, since it may end inside a quoted cell.

    If that cannot help, the file is read whole, which also finds the true place of a fault.
    """
    lasts = {unit.file: number for number, unit in enumerate(units)}
    hopeless = {
        units[number].file
        for number, error in failed.items()
        if at_last
        or isinstance(error, NeedsWholeFileError)
        or (number == lasts[units[number].file] and number - 1 not in failed)
    }
    joined: list[_Unit] = []
    takes_next = False
    for number, unit in enumerate(units):
        if unit.file in hopeless:
            if not unit.start:
                joined.append(_Unit(unit.file, unit.data_file, unit.size))
        elif takes_next and unit.start:
            joined[-1] = replace(joined[-1], end=unit.end, size=joined[-1].size + unit.size)
            takes_next = False
        else:
            joined.append(unit)
            takes_next = number in failed
    return joined


def _of_file(pairs: Sequence[tuple[_Unit, UnitSummary]]) -> Table:
    segmenting, summaries = pairs[0][0].segmenting, [summary for _, summary in pairs]
    tables = [summary.table for summary in summaries]
    if segmenting is None:
        return tables[0]
    shifts = segmenting.row_shifts(tables, [summary.rows for summary in summaries])
    for summary, shift in zip(summaries, shifts, strict=True):
        summary.row_shift = shift
    return of_whole_file(tables, shifts)
