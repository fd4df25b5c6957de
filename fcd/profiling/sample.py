"""One pass over a table, in bounded memory: exact counts where they are few, and a sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from fcd.profiling.counts import ValueCounts
from fcd.progress import Progress
from fcd.rules.model import DEFAULT_MISSING
from fcd.tables.table import RECORD, SURPLUS, TIDY, Column, Table
from fcd.values.text import cleaned, is_filled

_SAMPLE_RECORDS = 100_000
_SAMPLE_CELLS = 3_000_000
_SAMPLE_BYTES = 128 * 2**20
_COUNTED_VALUES = 2000
_COUNTED_BYTES = 2**18
_LOT = "lot"


@dataclass(frozen=True)
class Sample:
    total: int
    well_shaped: int
    """A row with surplus cells may have shifted, so it tells nothing of the columns."""
    records: pl.DataFrame
    """In random order, under the columns' keys, with the values that checks see."""
    filled: dict[str, int]
    counted: dict[str, ValueCounts]
    """Over all records, for the columns with few distinct values."""

    @property
    def is_partial(self) -> bool:
        return self.records.height < self.well_shaped

    def counts(self, column: Column) -> ValueCounts:
        if column.key in self.counted:
            return self.counted[column.key]
        return ValueCounts.of(_each_value(self.records[column.key]))

    def some_counts(self, column: Column) -> ValueCounts:
        """Count only the first few of the column's values, which are as random as any."""
        if column.key in self.counted:
            return self.counted[column.key]
        return ValueCounts.of(
            _each_value(self.records[column.key]).drop_nulls().head(_COUNTED_VALUES)
        )


def take_sample(
    table: Table, columns: Sequence[Column], size: int | None, progress: Progress
) -> Sample:
    size = size or min(_SAMPLE_RECORDS, _SAMPLE_CELLS // max(len(columns), 1))
    schema = {column.key: column.schema[column.key] for column in columns}
    kept = pl.DataFrame(schema={_LOT: pl.UInt64(), **schema})
    filled = dict.fromkeys(schema, 0)
    counted = dict.fromkeys(schema, ValueCounts.of(pl.Series(dtype=pl.String)))
    total = well_shaped = 0
    for done, (height, batch) in enumerate(seen_batches(table, columns)):
        progress("Sampling", done / max(table.part_count, 1))
        total, well_shaped = total + height, well_shaped + batch.height
        for key in schema:
            filled[key] += _filled_records(batch[key])
        for key in list(counted):
            counts = counted.pop(key) + ValueCounts.of(_each_value(batch[key]))
            if len(counts) <= _COUNTED_VALUES and _bytes(counts.values) <= _COUNTED_BYTES:
                counted[key] = counts
        kept = _with_lowest_lots(kept, batch, size)
        if (used := kept.estimated_size()) > _SAMPLE_BYTES:
            size = max(int(kept.height * _SAMPLE_BYTES / used), 1)
            kept = kept.head(size)
    return Sample(total, well_shaped, kept.drop(_LOT), filled, counted)


def seen_batches(table: Table, columns: Sequence[Column]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each batch's height, and its well-shaped records as checks see them: missing is null."""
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


def _with_lowest_lots(kept: pl.DataFrame, batch: pl.DataFrame, size: int) -> pl.DataFrame:
    """Each record draws a lot from its number, so the sample is even and can be repeated."""
    drawn = batch.select(pl.col(RECORD).hash().alias(_LOT), pl.exclude(RECORD))
    if kept.height >= size:
        drawn = drawn.filter(pl.col(_LOT) < kept[_LOT][-1])
    return pl.concat([kept, drawn]).sort(_LOT).head(size)


def _each_value(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.List):
        return cells.explode(empty_as_null=False)
    return cells


def _filled_records(cells: pl.Series) -> int:
    if isinstance(cells.dtype, pl.List):
        return int((cells.list.len() > 0).sum())
    return cells.count()


def _bytes(texts: pl.Series) -> int:
    return int(texts.str.len_bytes().sum())


MOST_COLUMNS = 200


def fullest_columns(table: Table, most: int) -> Sequence[Column]:
    """In the table's order. Of equally full ones, the first are taken."""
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
