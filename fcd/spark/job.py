"""A job runs a plan on blocks: a shuffle for the checks that compare records, and then a map."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, reduce
from itertools import groupby

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.checks.kind import HINT
from fcd.scoring import groups
from fcd.scoring.findings import NO_FINDINGS
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.rulings import NO_RULINGS, with_rulings
from fcd.scoring.scorer import with_clock
from fcd.scoring.tally import Tally
from fcd.spark.blocks import (
    BLOCK,
    HINTS,
    BlockDirectory,
    Packet,
    SparkTable,
    gathered,
    mapped,
    packed,
    partitions_for,
    pickled_packet,
    unpacked,
    unpickled,
)
from fcd.tables.table import RECORD, Shape
from fcd.writers.target import ResultBatch

TALLY = 2
"""A packet of this kind holds a partition's tally."""

_KEYS_IN_A_TASK = 1_000_000
_TALLIES_AT_ONCE, _MERGERS = 64, 8

Work = Callable[["JobInputs", Iterator[tuple[Packet, pl.DataFrame]]], Iterable[Packet]]
"""The function gets a partition's blocks: each one's packet, and its batch for the stages."""


@dataclass(frozen=True)
class JobInputs:
    """A job's inputs are broadcast, lists and all, so that an executor binds the plan once."""

    plan: Plan
    shape: Shape
    """This shape is encoded, unlike the blocks' own."""
    now: datetime
    directory: BlockDirectory
    rulings: pl.DataFrame

    @cached_property
    def program(self) -> Program:
        return Program(self.plan, self.shape)

    def batch(self, block: Packet, keys: Collection[str] | None = None) -> pl.DataFrame:
        read = self.directory.batch(block, self.program.columns_for(keys))
        return self.program.cleaned(with_clock(with_rulings(read, self.rulings), self.now))


class ScoringJob:
    def __init__(
        self,
        blocks: SparkTable,
        plan: Plan,
        shape: Shape,
        now: datetime,
        rulings: pl.DataFrame = NO_RULINGS,
    ) -> None:
        self._blocks, self.partitions = blocks, partitions_for(blocks.spark, blocks.directory)
        inputs = JobInputs(plan, shape, now, blocks.directory, rulings)
        self._inputs = blocks.spark.sparkContext.broadcast(inputs)

    def map(self, work: Work, *, compares: bool) -> DataFrame:
        """Run `work` on the blocks in their order. With `compares`, it sees the hints."""
        shared, packets = self._inputs, self._blocks.packets
        if compares:
            packets = self._in_order(packets.union(self._hints()))

        def batches(partition: Iterator[Packet]) -> Iterator[tuple[Packet, pl.DataFrame]]:
            inputs = shared.value
            for _, together in groupby(partition, lambda packet: packet.key):
                *hints, block = together
                batch = inputs.batch(block)
                if compares:
                    batch = groups.with_failures(batch, _failures(inputs.program, hints))
                yield block, batch

        return mapped(packets, lambda partition: work(shared.value, batches(partition)))

    def close(self) -> None:
        self._inputs.destroy()

    def _hints(self) -> DataFrame:
        """Give the hints for the records that fail a grouping, under their blocks' keys."""
        shared, spark = self._inputs, self._blocks.spark
        directory = self._blocks.directory
        by_size = math.ceil(directory.offsets[-1] / _KEYS_IN_A_TASK)
        by_cores = min(spark.sparkContext.defaultParallelism, len(directory.keys))
        buckets = max(by_size, by_cores, 1)
        keys = mapped(self._blocks.packets, lambda blocks: _keys(shared.value, blocks, buckets))
        met = gathered(keys, buckets, sql.col("key"))
        return mapped(met, lambda packets: _decided(shared.value, packets))

    def _in_order(self, packets: DataFrame) -> DataFrame:
        """Shuffle the packets so that each partition takes a run of consecutive blocks."""
        directory, partitions = self._blocks.directory, self.partitions
        step = math.ceil(len(directory.keys) / partitions) or 1
        firsts = sql.lit(",".join(map(str, directory.keys[::step])) or "0")
        runs = sql.split(firsts, ",").cast("array<long>")
        partition = sql.size(sql.filter(runs, lambda first: first <= sql.col("key"))) - 1
        return gathered(packets, partitions, partition)


def _keys(inputs: JobInputs, blocks: Iterator[Packet], buckets: int) -> Iterator[Packet]:
    """Yield the records' keys in packets whose key is a bucket and whose kind is a grouping."""
    program = inputs.program
    groupings, wanted = groups.groupings_of(program), groups.key_inputs(program)
    found: list[list[pl.DataFrame]] = [[] for _ in groupings]

    def sent() -> Iterator[Packet]:
        for kind, (grouping, parts) in enumerate(zip(groupings, found, strict=True)):
            keys = pl.concat(parts)
            bucket = (keys.select(grouping.by).hash_rows() % buckets).alias("bucket")
            for (key,), part in keys.hstack([bucket]).partition_by("bucket", as_dict=True).items():
                yield Packet(key, kind, packed(part.drop("bucket")))
            parts.clear()

    for block in blocks:
        batch = inputs.batch(block, wanted)
        for grouping, parts in zip(groupings, found, strict=True):
            parts.append(groups.keys_of(program, grouping, batch))
        if sum(part.height for parts in found for part in parts) >= _KEYS_IN_A_TASK:
            yield from sent()
    if found[0]:
        yield from sent()


def _decided(inputs: JobInputs, packets: Iterator[Packet]) -> Iterator[Packet]:
    groupings, directory = groups.groupings_of(inputs.program), inputs.directory
    offsets = pl.Series(directory.offsets)
    for (_, kind), together in groupby(packets, lambda packet: (packet.key, packet.kind)):
        failing = groupings[kind].decide(pl.concat(unpacked(each.data) for each in together))
        block = offsets.search_sorted(failing[RECORD], "left").cast(pl.Int64) - 1
        placed = failing.with_columns(block=block, grouping=pl.lit(kind))
        for (number,), hints in placed.partition_by("block", as_dict=True).items():
            yield Packet(directory.keys[number], HINTS, packed(hints.drop("block")))


def _failures(program: Program, hints: Iterable[Packet]) -> groups.Failures:
    none = pl.DataFrame(schema={RECORD: pl.Int64, HINT: pl.String, "grouping": pl.Int32})
    failing = pl.concat([none, *(unpacked(each.data) for each in hints)])
    return {
        grouping.column: groups.one_for_each_record(failing.filter(pl.col("grouping") == kind))
        for kind, grouping in enumerate(groups.groupings_of(program))
    }


@dataclass(frozen=True)
class PackedBatch:
    """A scored batch travels as bytes. Findings that nobody writes are left out."""

    _records: bytes
    _findings: bytes | None
    _senders_findings: bytes | None
    _changes: bytes

    @classmethod
    def of(cls, batch: ResultBatch, *, findings: bool, senders_findings: bool) -> "PackedBatch":
        return cls(
            packed(batch.records),
            packed(batch.findings) if findings else None,
            packed(batch.senders_findings) if senders_findings else None,
            packed(batch.changes),
        )

    @property
    def records(self) -> pl.DataFrame:
        return unpacked(self._records)

    @property
    def findings(self) -> pl.DataFrame:
        return unpacked(self._findings) if self._findings else NO_FINDINGS

    @property
    def senders_findings(self) -> pl.DataFrame:
        return unpacked(self._senders_findings) if self._senders_findings else NO_FINDINGS

    @property
    def changes(self) -> pl.DataFrame:
        return unpacked(self._changes)


class ScoredBlocks:
    """The cluster holds a tally for each partition, and whatever is kept of each block."""

    def __init__(self, packets: DataFrame, job: ScoringJob, *, is_kept: bool) -> None:
        self._packets = packets.persist(StorageLevel.DISK_ONLY) if is_kept else packets
        self._job = job
        self.blocks = self._packets.filter(sql.col("kind") == BLOCK)

    def tally(self) -> Tally:
        """Run the job. The executors merge tallies until the driver need take only a few."""
        tallies = self._packets.filter(sql.col("kind") == TALLY)
        if self._job.partitions > _TALLIES_AT_ONCE:
            spread = gathered(tallies, _MERGERS, sql.abs(sql.hash("data") % _MERGERS))
            tallies = mapped(
                spread, lambda some: [pickled_packet(0, TALLY, _merged(p.data for p in some))]
            )
        return _merged(row.data for row in tallies.select("data").collect())

    def in_order(self) -> Iterator[ResultBatch]:
        """Yield the batches. The driver holds a partition or two at a time."""
        for row in self.blocks.toLocalIterator(prefetchPartitions=True):
            yield unpickled(row.data)

    def release(self) -> None:
        self._packets.unpersist()
        self._job.close()


def _merged(notes: Iterator[bytes]) -> Tally:
    return reduce(Tally.merged, map(unpickled, notes), Tally())
