"""Rows that must meet are sent to one bucket, and a step works on one bucket at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import reduce
from itertools import groupby
from typing import Any, Self

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from fcd.matching.records import FORM
from fcd.spark.blocks import Packet, gathered, mapped, packed, pickled_packet, unpacked, unpickled

LEFT, RIGHT, BUCKET = "left", "right", "bucket"

_RECORDS_IN_A_BUCKET = 200_000


class Rows(IntEnum):
    """A packet holds rows of one of these kinds. A pair is the `FORM` of its two ends."""

    RECORDS = auto()
    SAMPLE = auto()
    FORMS = auto()
    """Each distinct form has the number of its first record."""
    COUNTED = auto()
    """So many forms of one bucket have each key."""
    COUNTS = auto()
    """So many of all forms have each key."""
    RARITY = auto()
    """These are the counts that each form needs."""
    CANDIDATE_KEYS = auto()
    GROUPS = auto()
    """These are the candidate keys that make pairs."""
    CANDIDATES = auto()
    WANTED = auto()
    """Another bucket has a pair with each of these forms."""
    LIKELY = auto()
    LINKS = auto()
    ENDS = auto()
    """Each row is one end of a likely pair, with that end's entity."""
    TOTALS = auto()
    RESULTS = auto()
    """The results' tables take this kind and those after it."""


Bucket = dict[int, pl.DataFrame]
"""A bucket has a frame for each kind of which any rows came."""
Work = Callable[[int, Bucket], Iterable[Packet]]
"""The function gets a bucket's number and its rows."""


@dataclass(frozen=True)
class Buckets:
    """A row's bucket follows from a hash of it. A form's own bucket is that of its `FORM`."""

    count: int

    @classmethod
    def for_records(cls, spark: SparkSession, records: int) -> Self:
        by_size = math.ceil(records / _RECORDS_IN_A_BUCKET)
        return cls(max(by_size, spark.sparkContext.defaultParallelism))

    def of(self, hashes: str | pl.Expr) -> pl.Expr:
        column = pl.col(hashes) if isinstance(hashes, str) else hashes
        return (column % self.count).cast(pl.Int64).alias(BUCKET)

    def sent(self, kind: int, rows: pl.DataFrame, by: str | pl.Expr) -> Iterator[Packet]:
        return addressed(kind, rows.with_columns(self.of(by)))

    def sent_to_both_ends(self, kind: int, pairs: pl.DataFrame) -> Iterator[Packet]:
        both = [pairs.with_columns(self.of(end)) for end in (LEFT, RIGHT)]
        return addressed(kind, pl.concat(both).unique())

    def step(self, work: Work, *sources: DataFrame) -> DataFrame:
        """Shuffle the sources' packets to their buckets, and work on each."""
        met = gathered(reduce(DataFrame.union, sources), self.count, sql.col("key") % self.count)
        return in_place(work, met)


def in_place(work: Work, packets: DataFrame) -> DataFrame:
    """Work on each run of packets that have one key, with no shuffle."""

    def run(partition: Iterator[Packet]) -> Iterator[Packet]:
        for number, together in groupby(partition, lambda packet: packet.key):
            parts = defaultdict[int, list[pl.DataFrame]](list)
            for packet in together:
                parts[packet.kind].append(unpacked(packet.data))
            bucket = {kind: pl.concat(parts.pop(kind), rechunk=True) for kind in list(parts)}
            yield from work(number, bucket)

    return mapped(packets, run)


def addressed(kind: int, rows: pl.DataFrame) -> Iterator[Packet]:
    """Send each row to its `BUCKET`."""
    for (number,), part in rows.partition_by(BUCKET, as_dict=True, include_key=False).items():
        yield Packet(number, kind, packed(part))


def staying(number: int, kind: int, rows: pl.DataFrame) -> Iterator[Packet]:
    if rows.height:
        yield Packet(number, kind, packed(rows))


def sent_along(bucket: Bucket, kinds: Iterable[Rows], places: pl.DataFrame) -> Iterator[Packet]:
    """Send what the bucket has of each `FORM` in `places` to the `BUCKET` that is beside it."""
    places = places.select(FORM, BUCKET).unique()
    for kind in kinds:
        if kind in bucket:
            yield from addressed(kind, bucket[kind].join(places, on=FORM))


def only(packets: DataFrame, *kinds: int) -> DataFrame:
    return packets.filter(sql.col("kind").isin(*map(int, kinds)))


def counted(totals: Mapping[Any, int]) -> Packet:
    """Tell the driver some numbers, which `totals_in` adds up."""
    return pickled_packet(0, Rows.TOTALS, dict(totals))


def totals_in(*sources: DataFrame) -> Counter[object]:
    found: Counter[object] = Counter()
    for row in only(reduce(DataFrame.union, sources), Rows.TOTALS).select("data").collect():
        found.update(unpickled(row.data))
    return found


class Storage:
    """The cluster keeps the packets that several steps read, until the end of the block."""

    def __init__(self) -> None:
        self._kept: list[DataFrame] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        for packets in self._kept:
            packets.unpersist()

    def keep(self, packets: DataFrame) -> DataFrame:
        # A query plan repeats a step's own for each reader, and so doubles with every step. An RDD
        # hides the plan, and unlike a checkpoint can be made again if an executor is lost.
        spark, java = packets.sparkSession, packets._jdf
        hidden = DataFrame(spark._jsparkSession.createDataFrame(java.rdd(), java.schema()), spark)
        self._kept.append(hidden.persist(StorageLevel.DISK_ONLY))
        return hidden
