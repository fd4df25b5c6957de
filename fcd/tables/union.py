"""Several tables are joined or merged. Columns are matched by name, and a table may lack some."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import polars as pl

from fcd.errors import Place
from fcd.tables.batching import cut_by_width
from fcd.tables.deletions import with_deletions_apart
from fcd.tables.table import (
    DELETE,
    LACKING,
    RECORD,
    ROW,
    SURPLUS,
    TIDY,
    Column,
    Deletions,
    Shape,
    Table,
    refuse_repeated_names,
)
from fcd.values.text import name_key


def united(shapes: Sequence[Shape]) -> Shape:
    """Join the shapes. A column keeps its name and place from the first that has it."""
    if len(set(shapes)) == 1:
        return shapes[0]
    columns: dict[str, Column] = {}
    for column in (column for shape in shapes for column in shape.columns):
        known = columns.get(name_key(column.name)) or replace(column, position=len(columns))
        columns[name_key(column.name)] = replace(
            known,
            repeated=known.repeated or column.repeated,
            has_exact=known.has_exact or column.has_exact,
            has_paired=known.has_paired or column.has_paired,
            has_provenance=known.has_provenance or column.has_provenance,
        )
    return Shape(
        tuple(columns.values()),
        has_surplus=any(each.has_surplus for each in shapes),
        was_scored=any(each.was_scored for each in shapes),
        has_short_rows=any(each.has_short_rows for each in shapes),
    )


def keys_in(whole: Shape, own: Shape) -> dict[str, str]:
    """Map each key in a batch of one table to its key in the whole."""
    places = {name_key(column.name): column.position for column in whole.columns}
    keys = {key: key for key in (ROW, TIDY, SURPLUS, LACKING) if key in own.schema}
    for column in own.columns:
        moved = replace(column, position=places[name_key(column.name)])
        keys.update(zip(column.schema, moved.schema, strict=True))
    return keys


def rekeyed(batch: pl.DataFrame, keys: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame([each.alias(keys[each.name]) for each in batch if each.name in keys])


def reshaped(table: Table, shape: Shape) -> Table:
    """Give the table a shape that has all of its columns."""
    return table.with_parts(lambda own, wanted: _parts(shape, [own], wanted), shape)


def concatenated(tables: Sequence[Table]) -> Table:
    shape = united([table.shape for table in tables])
    parts, count = partial(_parts, shape, tables), sum(table.part_count for table in tables)
    if not any(table.deletions for table in tables):
        return cut_by_width(Table(shape, parts, count))
    sizes = [sum(batch.height for batch in table.batches(())) for table in tables]
    return cut_by_width(Table(shape, parts, count, deletions=deletions_of(tables, sizes, shape)))


def deletions_of(tables: Sequence[Table], sizes: Sequence[int], shape: Shape) -> Deletions | None:
    """Gather the deletions of tables that follow one another, and hold `sizes` records."""
    starts = zip(tables, accumulate(sizes, initial=0), strict=False)
    found = [(table.deletions, start) for table, start in starts if table.deletions]
    if not found:
        return None
    parts = partial(_parts, shape, [own for own, _ in found])
    preceding = pl.concat(own.preceding + start for own, start in found)
    return Deletions(shape, parts, sum(own.part_count for own, _ in found), preceding=preceding)


def _parts(
    shape: Shape, tables: Sequence[Table], wanted: Collection[str]
) -> Iterator[pl.DataFrame]:
    for table in tables:
        keys = keys_in(shape, table.shape)
        for batch in table.batches([own for own, key in keys.items() if key in wanted]):
            yield rekeyed(batch, keys)


def with_constants(table: Table, values: Mapping[str, str | None], place: Place) -> Table:
    """Add columns that each have one value. One that the table has already stays as it is."""
    shape = table.shape
    taken = {name_key(column.name) for column in shape.columns}
    taken |= {DELETE} if table.deletions else set()
    names = [name for name in values if name_key(name) not in taken]
    refuse_repeated_names(names, place)
    first = max((column.position + 1 for column in shape.columns), default=0)
    columns = [Column(name, position) for position, name in enumerate(names, first)]
    constants = {column.key: pl.lit(values[column.name], pl.String) for column in columns}
    if not constants:
        return table

    def parts(own: Table, wanted: Collection[str]) -> Iterator[pl.DataFrame]:
        for batch in own.batches(wanted):
            yield batch.with_columns(**constants, **{TIDY: pl.lit(False)})

    wider = replace(shape, columns=(*shape.columns, *columns))
    return with_deletions_apart(table.with_parts(parts, wider), place.file)


def merged(update: Table, earlier: Iterable[tuple[Shape, pl.DataFrame]]) -> Table:
    """Give the update's records, each with the earlier values of the groups that it lacks.

    A group is all the terms whose paths start with one name, and a record brings it if it has a
    value in one of them. In an earlier frame, `RECORD` names the update's record.
    """
    known = [(shape, records) for shape, records in earlier if records.height]
    if not known:
        return replace(update, is_partial=False)
    shape = united([*(own for own, _ in known), update.shape])
    before = pl.concat(_in_shape(shape, own, records) for own, records in known)
    before = before.unique(RECORD, keep="first")
    news, choices = reshaped(update, shape), list(_choices(shape))

    def parts(_keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for batch in news.batches():
            both = batch.join(before, RECORD, "left", suffix=" earlier", maintain_order="left")
            yield both.select(ROW, *choices)

    return replace(news, parts=parts, is_partial=False)


def _in_shape(shape: Shape, own: Shape, records: pl.DataFrame) -> pl.DataFrame:
    table = reshaped(Table(own, lambda _keys: [records], 1), shape)
    return next(table.batches()).with_columns(records[RECORD].cast(pl.Int64))


def _choices(shape: Shape) -> Iterator[pl.Expr]:
    groups: dict[str, list[Column]] = defaultdict(list)
    for column in shape.columns:
        groups[name_key(column.name).partition("/")[0]].append(column)
    for columns in groups.values():
        is_brought = pl.any_horizontal(pl.col(column.key).is_not_null() for column in columns)
        for key in (key for column in columns for key in column.schema):
            yield pl.when(is_brought).then(key).otherwise(f"{key} earlier")
    if shape.has_surplus:
        yield pl.coalesce(SURPLUS, f"{SURPLUS} earlier")
