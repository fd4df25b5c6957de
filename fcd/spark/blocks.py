"""A table on Spark is blocks of records, of which the driver knows only how many each holds.

All that FCD hands to Spark is packets: two numbers to sort them by, and bytes.
"""

import gc
import io
import math
import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from fcd import __version__
from fcd.errors import FcdError
from fcd.spark.session import ignore_warning_about_pandas
from fcd.tables.table import RECORD, Shape, Table

Item = TypeVar("Item")

SCHEMA = "key long, kind long, data binary"

_ARROW_SCHEMA = pa.schema({"key": pa.int64(), "kind": pa.int64(), "data": pa.binary()})
_BYTES_AT_ONCE = 2**22
_VERSIONS = f"FCD {__version__} and Polars {pl.__version__}"

HINTS, BLOCK = 0, 1
"""These are kinds of packets. Once sorted, a block's hints come before it."""

_RECORDS_IN_A_TASK = 500_000

Load = Callable[[int, bytes, Collection[str]], pl.DataFrame]
"""The function takes a block's number, its packet's data and some keys, and gives those columns."""


class Packet(NamedTuple):
    key: int
    kind: int
    data: bytes


def mapped(frame: DataFrame, work: Callable[[Iterator[Packet]], Iterable[Packet]]) -> DataFrame:
    """Run `work` on each partition's packets, in their order."""

    def of_packets(batches: Iterator[pa.RecordBatch]) -> Iterable[Packet]:
        return work(Packet(**row) for batch in batches for row in batch.to_pylist())

    return made_from(frame, of_packets)


def made_from(
    frame: DataFrame, work: Callable[[Iterator[pa.RecordBatch]], Iterable[Packet]]
) -> DataFrame:
    drivers_versions = _VERSIONS

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _refuse_other_versions(drivers_versions)
        _spare_the_collector()
        groups = in_groups(work(iter(batches)), lambda packet: len(packet.data), _BYTES_AT_ONCE)
        rows = ([packet._asdict() for packet in group] for group in groups)
        return (pa.RecordBatch.from_pylist(each, _ARROW_SCHEMA) for each in rows)

    return map_in_arrow(frame, run, SCHEMA)


def map_in_arrow(frame: DataFrame, work: Any, schema: Any) -> DataFrame:
    with warnings.catch_warnings():
        ignore_warning_about_pandas()
        return frame.mapInArrow(work, schema)


def packed(frame: pl.DataFrame) -> bytes:
    encoded = io.BytesIO()
    frame.rechunk().write_ipc_stream(
        encoded, compression="lz4", compat_level=pl.CompatLevel.oldest()
    )
    return encoded.getvalue()


def unpacked(data: bytes, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_ipc_stream(data, columns=columns)


def pickled_packet(key: int, kind: int, content: object) -> Packet:
    """Make a packet that holds any Python object."""
    return Packet(key, kind, pickle.dumps(content))


def unpickled(data: bytes) -> Any:
    """Read a pickled packet, which only this job's own tasks can have written."""
    return pickle.loads(data)


def _refuse_other_versions(drivers: str) -> None:
    """Raise unless versions agree. Records meet by Polars' hash, which may change."""
    if drivers != _VERSIONS:
        raise FcdError(f"an executor has {_VERSIONS}, but the driver {drivers}; install the same")


@cache
def _spare_the_collector() -> None:
    """Freeze what is imported, or the garbage collector would walk it after every task."""
    gc.freeze()


def in_groups(
    items: Iterable[Item], size_of: Callable[[Item], int], least: int
) -> Iterator[list[Item]]:
    """Gather consecutive items until their sizes add up to `least`."""
    group, size = [], 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= least:
            yield group
            group, size = [], 0
    if group:
        yield group


@dataclass(frozen=True)
class BlockDirectory:
    """The directory tells every executor where each block stands, and how to load it."""

    shape: Shape
    keys: Sequence[int]
    """These are the keys of the blocks' packets, in the order of their records."""
    heights: Sequence[int]
    load: Load

    @cached_property
    def numbers(self) -> dict[int, int]:
        return {key: number for number, key in enumerate(self.keys)}

    @cached_property
    def offsets(self) -> list[int]:
        """Count the records before each block, and at the end all of them."""
        return list(accumulate(self.heights, initial=0))

    def batch(self, packet: Packet, keys: Collection[str] | None = None) -> pl.DataFrame:
        """Give a block's records as the whole table would."""
        number = self.numbers[packet.key]
        table = Table(self.shape, lambda wanted: [self.load(number, packet.data, wanted)], 1)
        (batch,) = table.batches(keys)
        return batch.with_columns(pl.col(RECORD) + self.offsets[number])


@dataclass(frozen=True)
class SparkTable:
    packets: DataFrame
    directory: BlockDirectory
    release: Callable[[], object] = lambda: None
    """This frees what the cluster keeps of the blocks."""

    @classmethod
    def stored(
        cls, spark: SparkSession, shape: Shape, heights: Sequence[int], load: Load
    ) -> "SparkTable":
        """Make a table of blocks that `load` fetches by their number."""
        directory = BlockDirectory(shape, range(len(heights)), heights, load)
        return cls(tasks(spark, len(heights), partitions_for(spark, directory)), directory)

    @property
    def spark(self) -> SparkSession:
        return self.packets.sparkSession


def tasks(spark: SparkSession, count: int, partitions: int) -> DataFrame:
    """Make so many empty packets, numbered from 0."""
    numbers = spark.range(count, numPartitions=partitions)
    kind = sql.lit(BLOCK).cast("long")
    return numbers.select(
        sql.col("id").alias("key"), kind.alias("kind"), sql.lit(b"").alias("data")
    )


def partitions_for(spark: SparkSession, directory: BlockDirectory) -> int:
    """Choose enough partitions for the size and for every core, but at most one for a block."""
    by_size = math.ceil(directory.offsets[-1] / _RECORDS_IN_A_TASK)
    wanted = max(by_size, spark.sparkContext.defaultParallelism)
    return min(wanted, len(directory.keys)) or 1


def gathered(packets: DataFrame, partitions: int, partition: Column) -> DataFrame:
    """Shuffle each packet to the partition of that number, and sort the partitions."""
    shuffled = packets.repartitionById(partitions, partition.cast("int"))
    return shuffled.sortWithinPartitions("key", "kind")
