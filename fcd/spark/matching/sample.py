"""Copies of a record meet to get their identities, and the lowest of all go to the driver."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.matching.learning import SAMPLE
from fcd.matching.records import IDENTITY, Records, contents_of, with_identities
from fcd.spark.blocks import Packet, unpacked
from fcd.spark.matching.buckets import Bucket, Buckets, Rows, only, staying
from fcd.tables.table import RECORD

Compared = Callable[[pl.DataFrame], Records]
"""Such a function gives the values by which some rows are matched."""

_SAMPLES_AT_ONCE = 8


@dataclass(frozen=True)
class IdentitySteps:
    buckets: Buckets
    compared: Compared

    def send(self, rows: pl.DataFrame) -> Iterator[Packet]:
        """Send rows to the buckets of their contents. `RECORD` numbers them among all rows."""
        records = self.compared(rows)
        contents = contents_of(records.frame, _keys_of(records))
        return self.buckets.sent(Rows.RECORDS, rows, pl.lit(contents))

    def identify(self, number: int, bucket: Bucket) -> Iterator[Packet]:
        rows = bucket[Rows.RECORDS].sort(RECORD)
        records = self.compared(rows)
        identified = with_identities(records.frame, _keys_of(records))
        yield from staying(number, Rows.RECORDS, rows.with_columns(identified[IDENTITY]))
        yield from staying(number, Rows.SAMPLE, lowest_identities(identified))


def lowest_identities(records: pl.DataFrame) -> pl.DataFrame:
    return records.bottom_k(SAMPLE, by=IDENTITY).sort(IDENTITY)


def merged_sample(
    samples: DataFrame, count: int, lowest: Callable[[pl.DataFrame], pl.DataFrame]
) -> list[pl.DataFrame]:
    """Give the few samples that the executors make of so many, which are numbered by their keys."""

    def merge(number: int, bucket: Bucket) -> Iterator[Packet]:
        return staying(number, Rows.SAMPLE, lowest(bucket[Rows.SAMPLE]))

    samples = only(samples, Rows.SAMPLE)
    while count > _SAMPLES_AT_ONCE:
        count = math.ceil(count / _SAMPLES_AT_ONCE)
        samples = Buckets(count).step(merge, samples.withColumn("key", sql.col("key") % count))
    return [unpacked(bytes(row.data)) for row in samples.select("data").collect()]


def _keys_of(records: Records) -> list[str]:
    return [f"c{position}" for position in range(len(records.terms))]
