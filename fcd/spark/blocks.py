"""All that FCD hands to Spark is packets: two numbers to sort them by, and bytes."""

import gc
import io
import math
import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from fcd import __version__
from fcd.errors import FcdError
from fcd.spark.session import ignore_warning_about_pandas
from fcd.tables.table import RECORD, Shape, Table

SCHEMA = "key long, kind long, data binary"

_ARROW_SCHEMA = pa.schema({"key": pa.int64(), "kind": pa.int64(), "data": pa.binary()})
_BYTES_AT_ONCE = 2**22
_VERSIONS = f"FCD {__version__} and Polars {pl.__version__}"


class Packet(NamedTuple):
    key: int
    kind: int
    data: bytes


def mapped(frame: DataFrame, work: Callable[[Iterator[Packet]], Iterable[Packet]]) -> DataFrame:
    """`work` gets a partition's packets in order."""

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
        return _as_batches(work(iter(batches)))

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
    """A packet that holds any Python object."""
    return Packet(key, kind, pickle.dumps(content))


def unpickled(data: bytes) -> Any:
    """Of a note, which only this job's own tasks can have written."""
    return pickle.loads(data)


def _refuse_other_versions(drivers: str) -> None:
    """Records meet by Polars' hash of their keys, which differs between its versions."""
    if drivers != _VERSIONS:
        raise FcdError(f"an executor has {_VERSIONS}, but the driver {drivers}; install the same")


@cache
def _spare_the_collector() -> None:
    """Spark collects garbage after every task, and would each time walk all that is imported."""
    gc.freeze()


def _as_batches(packets: Iterable[Packet]) -> Iterator[pa.RecordBatch]:
    waiting: list[dict[str, Any]] = []
    size = 0
    for packet in packets:
        waiting.append(packet._asdict())
        size += len(packet.data)
        if size >= _BYTES_AT_ONCE:
            yield pa.RecordBatch.from_pylist(waiting, _ARROW_SCHEMA)
            waiting, size = [], 0
    if waiting:
        yield pa.RecordBatch.from_pylist(waiting, _ARROW_SCHEMA)


HINTS, BLOCK = 0, 1
"""Kinds of packets. Sorted, a block's hints come before it."""

_RECORDS_IN_A_TASK = 500_000

Load = Callable[[int, bytes, Collection[str]], pl.DataFrame]
"""From a block's number and its packet's data, its columns; at least those of these keys."""


@dataclass(frozen=True)
class BlockIndex:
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
class SparkTable:
    packets: DataFrame
    directory: BlockIndex
    release: Callable[[], object] = lambda: None
    """Frees what the cluster keeps of them."""

    @classmethod
    def stored(
        cls, spark: SparkSession, shape: Shape, heights: Sequence[int], load: Load
    ) -> "SparkTable":
        """Blocks that `load` fetches by their number."""
        directory = BlockIndex(shape, range(len(heights)), heights, load)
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


def partitions_for(spark: SparkSession, directory: BlockIndex) -> int:
    """Enough for the size and for every core, but no more than there are blocks."""
    by_size = math.ceil(directory.offsets[-1] / _RECORDS_IN_A_TASK)
    wanted = max(by_size, spark.sparkContext.defaultParallelism)
    return min(wanted, len(directory.keys)) or 1


def gathered(packets: DataFrame, partitions: int, partition: Column) -> DataFrame:
    """A shuffle. Each packet goes to the partition of that number, which is then sorted."""
    shuffled = packets.repartitionById(partitions, partition.cast("int"))
    return shuffled.sortWithinPartitions("key", "kind")
