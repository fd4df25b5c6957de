"""A table on Spark: blocks of records, of which the driver knows only how many each holds."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import polars as pl
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from fcd.spark.packets import Packet
from fcd.tables.table import RECORD, Shape, Table

HINTS, BLOCK = 0, 1
"""Kinds of packets. Sorted, a block's hints come before it."""

_RECORDS_IN_A_TASK = 500_000

Load = Callable[[int, bytes, Collection[str]], pl.DataFrame]
"""From a block's number and its packet's data, its columns; at least those of these keys."""


@dataclass(frozen=True)
class Directory:
    """What every executor is told of the blocks."""

    shape: Shape
    keys: Sequence[int]
    """The key of each block's packet, in the order of their records."""
    heights: Sequence[int]
    load: Load

    @cached_property
    def numbers(self) -> dict[int, int]:
        return {key: number for number, key in enumerate(self.keys)}

    @cached_property
    def offsets(self) -> list[int]:
        """How many records come before each block, and at the end, how many there are."""
        return list(accumulate(self.heights, initial=0))

    def batch(self, packet: Packet, keys: Collection[str] | None = None) -> pl.DataFrame:
        """As the whole table would give it."""
        number = self.numbers[packet.key]
        table = Table(self.shape, lambda wanted: [self.load(number, packet.data, wanted)], 1)
        (batch,) = table.batches(keys)
        return batch.with_columns(pl.col(RECORD) + self.offsets[number])


@dataclass(frozen=True)
class Blocks:
    packets: DataFrame
    directory: Directory
    release: Callable[[], object] = lambda: None
    """Frees what the cluster keeps of them."""

    @classmethod
    def stored(
        cls, spark: SparkSession, shape: Shape, heights: Sequence[int], load: Load
    ) -> "Blocks":
        """Blocks that `load` fetches by their number."""
        directory = Directory(shape, range(len(heights)), heights, load)
        return cls(tasks(spark, len(heights), partitions_for(spark, directory)), directory)

    @property
    def spark(self) -> SparkSession:
        return self.packets.sparkSession


def tasks(spark: SparkSession, count: int, partitions: int) -> DataFrame:
    """So many empty packets, numbered from 0."""
    numbers = spark.range(count, numPartitions=partitions)
    kind = sql.lit(BLOCK).cast("long")
    return numbers.select(
        sql.col("id").alias("key"), kind.alias("kind"), sql.lit(b"").alias("data")
    )


def partitions_for(spark: SparkSession, directory: Directory) -> int:
    """Enough for the size and for every core, but no more than there are blocks."""
    by_size = math.ceil(directory.offsets[-1] / _RECORDS_IN_A_TASK)
    wanted = max(by_size, spark.sparkContext.defaultParallelism)
    return min(wanted, len(directory.keys)) or 1


def gathered(packets: DataFrame, partitions: int, partition: Column) -> DataFrame:
    """A shuffle. Each packet goes to the partition of that number, which is then sorted."""
    shuffled = packets.repartitionById(partitions, partition.cast("int"))
    return shuffled.sortWithinPartitions("key", "kind")
