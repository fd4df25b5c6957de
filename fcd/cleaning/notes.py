"""The columns beside a cleaned one are started, and kept in step with its changes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

import polars as pl

from fcd.cleaning.columns import FAILURE, KEPT, RULE, SAFETY, SENT, Safety, beside
from fcd.tables.table import RECORD, Column, nulls

SAFETIES = pl.Enum(Safety)


def with_notes(batch: pl.DataFrame, columns: Iterable[Column]) -> pl.DataFrame:
    """Add the columns that tell of each cell's changes, unless the batch has them."""
    text = nulls("", pl.String(), batch.height)
    blank = {RULE: text, FAILURE: text, SAFETY: nulls("", SAFETIES, batch.height)}
    blank[KEPT] = pl.Series([False]).new_from_index(0, batch.height)
    present, added = set(batch.columns), []
    for column in columns:
        added += [batch[key].alias(beside(key, SENT)) for key in column.schema]
        added += [each.alias(beside(column, note)) for note, each in blank.items()]
    return batch.hstack([each for each in added if each.name not in present])


def noted(
    column: Column, is_changed: pl.Expr, value: pl.Expr, rule: pl.Expr, safety: Safety
) -> dict[str, pl.Expr]:
    """Give a column with these cells changed, and the notes that say by what and how surely."""
    earlier, so_far = pl.col(beside(column, RULE)), pl.col(beside(column, SAFETY))
    own = pl.lit(safety.value, SAFETIES)
    rules = pl.coalesce(earlier + "; " + rule, rule)
    least_sure = pl.when((so_far < own).fill_null(True)).then(own).otherwise(so_far)
    differs = value.ne_missing(pl.col(beside(column, SENT)))  # a repair may undo another

    def note(new: pl.Expr, old: pl.Expr) -> pl.Expr:
        return pl.when(~is_changed).then(old).when(differs).then(new)

    return {
        column.key: value,
        beside(column, RULE): note(rules, earlier),
        beside(column, SAFETY): note(least_sure, so_far),
    }


def with_paired(batch: pl.DataFrame, columns: Iterable[Column]) -> pl.DataFrame:
    """Change the copies of an item's value that stand beside the values of its inner lists."""
    for column in (each for each in columns if each.has_paired):
        sent, key = beside(column, SENT), column.paired_key
        changed = batch.filter(
            pl.col(beside(column, RULE)).is_not_null(), pl.col(key).is_not_null()
        )
        copies = [list(_copies(*row)) for row in changed.select(sent, column.key, key).iter_rows()]
        new = changed.select(RECORD).hstack([pl.Series(key, copies, pl.List(pl.String))])
        batch = batch.update(new, on=RECORD, maintain_order="left")
    return batch


def _copies(*lists: Sequence[str | None]) -> Iterator[str | None]:
    item = None
    for sent, cleaned, copy in zip_longest(*lists):
        item = item if sent is None and copy is not None else cleaned
        yield item
