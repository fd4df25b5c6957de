"""Scored blocks, which the cluster keeps: their tally, and their records for the writers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import polars as pl
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.scoring.findings import SCHEMA
from fcd.scoring.tally import Tally
from fcd.spark.blocks import BLOCK, gathered
from fcd.spark.packets import Packet, content_of, mapped, note, packed, unpacked
from fcd.writers.target import ResultBatch

_TALLY = 2
_TALLIES_AT_ONCE = 64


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


def result_packets(key: int, tally: Tally, content: object) -> list[Packet]:
    return [note(key, _TALLY, tally), *([] if content is None else [note(key, BLOCK, content)])]


class Results:
    def __init__(self, packets: DataFrame) -> None:
        self._packets = packets.persist(StorageLevel.DISK_ONLY)
        self.blocks = self._packets.filter(sql.col("kind") == BLOCK)

    def tally(self, blocks: int) -> Tally:
        """The executors merge them until the driver need take only a few."""
        tallies = self._packets.filter(sql.col("kind") == _TALLY)
        if blocks > _TALLIES_AT_ONCE:
            spread = gathered(tallies, 8, sql.pmod(sql.hash("key"), sql.lit(8)))
            tallies = mapped(spread, lambda some: [note(0, _TALLY, _merged(p.data for p in some))])
        return _merged(row.data for row in tallies.select("data").collect())

    def in_order(self) -> Iterator[ResultBatch]:
        """The driver holds a partition or two at a time."""
        for row in self.blocks.toLocalIterator(prefetchPartitions=True):
            yield content_of(row.data)

    def write_with(self, write: Callable[[Iterator[ResultBatch]], None]) -> None:
        """On the executors."""

        def write_all(packets: Iterator[Packet]) -> list[Packet]:
            write(content_of(packet.data) for packet in packets)
            return []

        mapped(self.blocks, write_all).collect()

    def release(self) -> None:
        self._packets.unpersist()


def _merged(notes: Iterator[bytes]) -> Tally:
    return reduce(Tally.merged, map(content_of, notes), Tally())
