"""A file that FCD has written is read without the guard that it put before formulas."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from fcd.tables.table import TIDY, Table
from fcd.values.formulas import without_guard


def unguarded_table(table: Table) -> Table:
    names = without_guard(pl.Series([each.name for each in table.shape.columns], dtype=pl.String))
    columns = tuple(replace(c, name=n) for c, n in zip(table.shape.columns, names, strict=True))
    own = {column.key for column in columns}

    def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in table.parts(keys):
            texts = [each for each in part if each.name in own]
            changed = [plain for each in texts if (plain := without_guard(each)) is not each]
            yield part.with_columns(*changed, pl.lit(False).alias(TIDY)) if changed else part

    return replace(table, shape=replace(table.shape, columns=columns), parts=parts, cells=None)
