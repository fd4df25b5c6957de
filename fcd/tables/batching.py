"""Cuts batches by what they weigh, so that memory follows neither their width nor their gaps."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from fcd.tables.table import BATCH_RECORDS, Table

CELL_BYTES = 16
"""A cell of text takes so much in a batch, even an empty one."""
BATCH_CELLS = 2_000_000


def batch_records(width: int) -> int:
    """Tell how many records with so many cells make a batch."""
    return max(min(BATCH_RECORDS, BATCH_CELLS // max(width, 1)), 1)


def cut_by_width(table: Table) -> Table:
    """A reader may learn of most columns only after it has made its first batches."""
    width = len(table.shape.schema)

    def parts(own: Table, keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in own.parts(keys):
            yield from evenly(part, part.height * width / BATCH_CELLS)

    if deletions := table.deletions:
        deletions = replace(deletions, parts=partial(parts, deletions))
    return replace(table, parts=partial(parts, table), deletions=deletions)


def evenly(batch: pl.DataFrame, batches: float) -> Iterable[pl.DataFrame]:
    """Cut what weighs as much as so many batches. One that is a little too heavy stays whole."""
    return batch.iter_slices(-(-batch.height // round(batches))) if batches > 1.5 else [batch]
