"""The result's tables are cut into parts of about one size, which are sorted and in order."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fcd.spark.blocks import Packet, unpacked
from fcd.spark.matching.buckets import (
    BUCKET,
    Bucket,
    Buckets,
    Rows,
    Work,
    addressed,
    counted,
    in_place,
    staying,
)

Write = Callable[[int, Mapping[str, pl.DataFrame]], object]
"""Such a function is given a part's number, and the rows that each table has in that part."""

_ROWS_IN_A_PART, _RANKS_OF_A_PART = 500_000, 50
_RANK, _TIE = "rank", "tie"


@dataclass(frozen=True)
class Order:
    """Rows are sorted by two whole numbers. Rows that are equal in both keep their order."""

    rank: pl.Expr
    tie: pl.Expr


@dataclass(frozen=True)
class Ordering:
    columns: Mapping[str, Sequence[str]]
    """Each table has these columns. They travel by position, since the names are the user's."""
    orders: Mapping[str, Order]
    step: int
    """The driver learns one of about so many ranks."""

    @classmethod
    def of(cls, tables: Mapping[str, pl.DataFrame], orders: Mapping[str, Order]) -> "Ordering":
        columns = {name: rows.columns for name, rows in tables.items()}
        return cls(columns, orders, _ROWS_IN_A_PART // _RANKS_OF_A_PART)

    def kept(self, number: int, tables: Mapping[str, pl.DataFrame]) -> Iterator[Packet]:
        """Keep a bucket's rows where they are, and put a sample of their ranks in the totals."""
        for kind, name in self._names.items():
            if (rows := tables.get(name)) is not None and rows.height:
                order = self.orders[name]
                keys = rows.select(order.rank.alias(_RANK), order.tie.alias(_TIE))
                own = pl.DataFrame([each.alias(str(at)) for at, each in enumerate(rows)])
                yield from staying(number, kind, own.hstack(keys))
                ranks = keys[_RANK].filter(keys.with_row_index().hash_rows(number) % self.step == 0)
                yield counted(Counter((kind, rank) for rank in ranks))

    def stream(
        self, kept: DataFrame, totals: Counter[object]
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield each table's parts in order. The driver holds a part or two at a time."""

        def keep(number: int, bucket: Bucket) -> Iterator[Packet]:
            for kind, rows in bucket.items():
                yield from staying(number, kind, _sorted(rows))

        for row in self._parts(kept, totals, keep).toLocalIterator(prefetchPartitions=True):
            yield self._named(row.kind, unpacked(bytes(row.data)))

    def write(self, kept: DataFrame, totals: Counter[object], write: Write) -> None:
        """Let the executors write the parts."""

        def written(number: int, bucket: Bucket) -> Iterable[Packet]:
            write(number, dict(self._named(kind, _sorted(rows)) for kind, rows in bucket.items()))
            return ()

        self._parts(kept, totals, written).collect()

    @property
    def _names(self) -> dict[int, str]:
        return dict(enumerate(self.columns, Rows.RESULTS))

    def _named(self, kind: int, rows: pl.DataFrame) -> tuple[str, pl.DataFrame]:
        name = self._names[kind]
        rows.columns = list(self.columns[name])
        return name, rows

    def _parts(
        self,
        kept: DataFrame,
        totals: Counter[object],
        work: Work,
    ) -> DataFrame:
        sample = sorted(each for each in totals.elements() if isinstance(each, tuple))
        starts = {
            kind: [rank for own, rank in sample if own == kind][::_RANKS_OF_A_PART][1:]
            for kind in self._names
        }

        def send(_number: int, bucket: Bucket) -> Iterator[Packet]:
            for kind, rows in bucket.items():
                part = pl.Series(starts[kind], dtype=pl.Int64).search_sorted(rows[_RANK], "right")
                yield from addressed(kind, rows.with_columns(part.alias(BUCKET)))

        parts = Buckets(1 + max(map(len, starts.values())))
        return parts.step(work, in_place(send, kept.filter(sql.col("kind") >= int(Rows.RESULTS))))


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(_RANK, _TIE, maintain_order=True).drop(_RANK, _TIE)
