"""Scored blocks, which the cluster keeps: their tally, and their records for the writers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.scoring.findings import SCHEMA
from fcd.scoring.tally import Tally
from fcd.spark.blocks import BLOCK, gathered
from fcd.spark.job import Job
from fcd.spark.packets import content_of, mapped, note, packed, unpacked
from fcd.writers.target import ResultBatch

TALLY = 2
"""A kind of packet."""

_TALLIES_AT_ONCE, _MERGERS = 64, 8


@dataclass(frozen=True)
class PackedBatch:
    """Findings that nobody writes are not made, and read as none."""

    _records: bytes
    _findings: bytes | None = None
    _senders_findings: bytes | None = None

    @classmethod
    def of(cls, batch: ResultBatch, *, findings: bool, senders_findings: bool) -> "PackedBatch":
        return cls(
            packed(batch.records),
            packed(batch.findings) if findings else None,
            packed(batch.senders_findings) if senders_findings else None,
        )

    @property
    def records(self) -> pl.DataFrame:
        return unpacked(self._records)

    @property
    def findings(self) -> pl.DataFrame:
        return unpacked(self._findings) if self._findings else pl.DataFrame(schema=SCHEMA)

    @property
    def senders_findings(self) -> pl.DataFrame:
        found = self._senders_findings
        return unpacked(found) if found else pl.DataFrame(schema=SCHEMA)


class Results:
    """Of packets that hold a tally for each partition, and whatever is kept of each block."""

    def __init__(self, packets: DataFrame, job: Job, *, is_kept: bool) -> None:
        self._packets = packets.persist(StorageLevel.DISK_ONLY) if is_kept else packets
        self._job = job
        self.blocks = self._packets.filter(sql.col("kind") == BLOCK)

    def tally(self) -> Tally:
        """It runs the job. The executors merge tallies until the driver need take only a few."""
        tallies = self._packets.filter(sql.col("kind") == TALLY)
        if self._job.partitions > _TALLIES_AT_ONCE:
            spread = gathered(tallies, _MERGERS, sql.abs(sql.hash("data") % _MERGERS))
            tallies = mapped(spread, lambda some: [note(0, TALLY, _merged(p.data for p in some))])
        return _merged(row.data for row in tallies.select("data").collect())

    def in_order(self) -> Iterator[ResultBatch]:
        """The driver holds a partition or two at a time."""
        for row in self.blocks.toLocalIterator(prefetchPartitions=True):
            yield content_of(row.data)

    def release(self) -> None:
        self._packets.unpersist()
        self._job.close()


def _merged(notes: Iterator[bytes]) -> Tally:
    return reduce(Tally.merged, map(content_of, notes), Tally())
