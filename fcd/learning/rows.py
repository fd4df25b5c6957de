"""Learning looks at a sample of a table's rows, which is the same every time."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from fcd.profiling.rule_file import can_be_named
from fcd.profiling.sample import MOST_COLUMNS, fullest_columns
from fcd.profiling.sensitivity import holds_sensitive
from fcd.progress import Progress, tracked
from fcd.tables.table import RECORD, SURPLUS, Column, Table
from fcd.values.text import clean_texts

_RECORDS, _CELLS, _BYTES = 50_000, 1_500_000, 64 * 2**20


@dataclass(frozen=True)
class Rows:
    columns: list[Column]
    """Repairs are learnt for these. Lists of values are not among them."""
    sent: pl.DataFrame
    """The rows stand in random order, as they were read. None has surplus cells."""
    total: int
    is_partial: bool

    def values(self, missing: Collection[str]) -> pl.DataFrame:
        """Give the values as fixes see them, with an empty text for no value."""
        blanks = dict.fromkeys(missing, "")
        texts = (clean_texts(self.sent[column.key]).fill_null("") for column in self.columns)
        return pl.DataFrame([each.replace(blanks) if blanks else each for each in texts])

    def as_table(self, whole: Table) -> Table:
        """Give the rows in their order, as a table in which they are numbered anew."""
        records = self.sent.sort(RECORD).drop(RECORD)
        return replace(whole, parts=lambda _keys: [records], part_count=1, cells=None)


def take_rows(
    table: Table, size: int | None, most: int | None, progress: Progress, also: Collection[int] = ()
) -> Rows:
    """Sample the table by the hash of each record's number, and add the records `also`."""
    size = size or min(_RECORDS, _CELLS // max(len(table.shape.columns), 1))
    kept = wanted = pl.DataFrame(schema={RECORD: pl.Int64(), **table.shape.schema})
    total = well_shaped = 0
    for batch in tracked(table.batches(), table.part_count, "Sampling", progress):
        shaped = batch.filter(pl.col(SURPLUS).is_null()) if table.shape.has_surplus else batch
        total, well_shaped = total + batch.height, well_shaped + shaped.height
        wanted = pl.concat([wanted, shaped.filter(pl.col(RECORD).is_in(list(also)))])
        if kept.height >= size:
            shaped = shaped.filter(pl.col(RECORD).hash() < kept[RECORD].hash()[-1])
        kept = pl.concat([kept, shaped]).sort(pl.col(RECORD).hash()).head(size)
        if (used := kept.estimated_size()) > _BYTES:
            kept = kept.head(size := max(int(kept.height * _BYTES / used), 1))
    sent = pl.concat([kept, wanted]).unique(RECORD, keep="first", maintain_order=True)
    columns = [
        column
        for column in fullest_columns(table, most or MOST_COLUMNS)
        if not column.repeated and can_be_named(column.name) and not holds_sensitive(column.name)
    ]
    return Rows(columns, sent.rechunk(), total, sent.height < well_shaped)


def counts_of(values: pl.Series) -> dict[str, int]:
    """Count the values that are not empty. The most frequent comes first."""
    counted = values.filter(values != "").alias("value").value_counts()
    return dict(counted.sort("count", "value", descending=[True, False]).iter_rows())
