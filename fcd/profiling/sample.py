"""One pass over a table, in bounded memory, takes a sample and counts where values are few."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.profiling.counts import ValueCounts
from fcd.progress import Progress, tracked
from fcd.rules.model import DEFAULT_MISSING
from fcd.tables.leaves import single
from fcd.tables.table import RECORD, SURPLUS, TIDY, Column, Table
from fcd.values.text import cleaned, is_filled

MOST_COLUMNS = 200
"""Only so many columns are profiled, since each takes its time however few its values."""

_SAMPLE_RECORDS = 100_000
_SAMPLE_CELLS = 3_000_000
_SAMPLE_BYTES = 128 * 2**20
_COUNTED_VALUES = 2000
_COUNTED_BYTES = 2**18
_RANK = "rank"


@dataclass(frozen=True)
class Sample:
    total: int
    well_shaped: int
    """So many records have no surplus cells. The others may have shifted, and are ignored."""
    records: pl.DataFrame
    """The records stand in random order, with the values that checks see."""
    filled: dict[str, int]
    counted: dict[str, ValueCounts]
    """The columns with few distinct values are counted here over all records."""

    @property
    def is_partial(self) -> bool:
        return self.records.height < self.well_shaped

    def counts(self, column: Column, most: int | None = None) -> ValueCounts:
        """Count the column's values; where they are many, only the first `most` of the sample."""
        if column.key in self.counted:
            return self.counted[column.key]
        return ValueCounts.of(single(self.records[column.key]).drop_nulls()[:most])


def take_sample(
    table: Table, columns: Sequence[Column], size: int | None, progress: Progress
) -> Sample:
    size = size or min(_SAMPLE_RECORDS, _SAMPLE_CELLS // max(len(columns), 1))
    schema = {column.key: column.schema[column.key] for column in columns}
    kept = pl.DataFrame(schema={_RANK: pl.UInt64(), **schema})
    filled = dict.fromkeys(schema, 0)
    counted = dict.fromkeys(schema, ValueCounts.of(pl.Series(dtype=pl.String)))
    total = well_shaped = 0
    batches = seen_batches(table, columns)
    for height, batch in tracked(batches, table.part_count, "Sampling", progress):
        total, well_shaped = total + height, well_shaped + batch.height
        for key in schema:
            filled[key] += _cells_with_content(batch[key])
        for key in list(counted):
            counts = counted.pop(key) + ValueCounts.of(single(batch[key]))
            size_of_values = counts.values.str.len_bytes().sum()
            if len(counts) <= _COUNTED_VALUES and size_of_values <= _COUNTED_BYTES:
                counted[key] = counts
        kept = _with_lowest_ranks(kept, batch, size)
        if (used := kept.estimated_size()) > _SAMPLE_BYTES:
            size = max(int(kept.height * _SAMPLE_BYTES / used), 1)
            kept = kept.head(size)
    return Sample(total, well_shaped, kept.drop(_RANK), filled, counted)


def seen_batches(table: Table, columns: Sequence[Column]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each batch's height, and its well-shaped records with null for missing values."""
    values = [_seen(column).alias(column.key) for column in columns]
    for batch in table.batches([SURPLUS, *(column.key for column in columns)]):
        shaped = batch.filter(pl.col(SURPLUS).is_null()) if table.shape.has_surplus else batch
        yield batch.height, shaped.select(RECORD, *values)


def _seen(column: Column) -> pl.Expr:
    def unless_missing(clean: pl.Expr) -> pl.Expr:
        return pl.when(is_filled(clean, DEFAULT_MISSING)).then(clean)

    if column.repeated:
        each = unless_missing(cleaned(pl.element()))
        return pl.col(column.key).list.eval(each).list.drop_nulls()
    return unless_missing(cleaned(pl.col(column.key), pl.col(TIDY)))


def _with_lowest_ranks(kept: pl.DataFrame, batch: pl.DataFrame, size: int) -> pl.DataFrame:
    """Rank each record by its number's hash, so that the sample is even and repeatable."""
    ranked = batch.select(pl.col(RECORD).hash().alias(_RANK), pl.exclude(RECORD))
    if kept.height >= size:
        ranked = ranked.filter(pl.col(_RANK) < kept[_RANK][-1])
    return pl.concat([kept, ranked]).sort(_RANK).head(size)


def fullest_columns(table: Table, most: int) -> Sequence[Column]:
    """Give the fullest columns in the table's order. Of equally full ones, take the first."""
    columns = table.shape.columns
    if len(columns) <= most:
        return columns
    filled: Counter[str] = Counter()
    for batch in table.batches([column.key for column in columns]):
        for column in columns:
            filled[column.key] += _cells_with_content(batch[column.key])
    chosen = set(sorted(columns, key=lambda column: -filled[column.key])[:most])
    return [column for column in columns if column in chosen]


def _cells_with_content(cells: pl.Series) -> int:
    has_content = cells.list.len() > 0 if isinstance(cells.dtype, pl.List) else cells != ""
    return int(has_content.sum())
