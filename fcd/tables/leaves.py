"""A column of structs, lists and maps holds the terms that `record_of` finds in Python values."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

_ROW = "row"


@dataclass(frozen=True)
class Leaf:
    """A leaf is one term of a column that may be nested."""

    name: str
    column: int
    """The frame's column at this position holds the term."""
    dtype: pl.DataType
    """Each of the term's values has this type."""
    repeated: bool
    has_gaps: bool
    """A list in a list may leave gaps among the values."""


def leaves_of(schema: pl.Schema) -> list[Leaf]:
    return [
        Leaf(
            name, position, single(values).dtype, _depth(values.dtype) > 0, _depth(column.dtype) > 1
        )
        for position, column in enumerate(pl.DataFrame(schema=schema))
        for name, values in values_of(column, column.name)
    ]


def _depth(dtype: object) -> int:
    match dtype:
        case pl.Struct():
            return max((_depth(field.dtype) for field in dtype.fields), default=0)
        case pl.List() | pl.Array():
            return 1 + _depth(dtype.inner)
        case pl.Map():
            return 1 + _depth(dtype.value)
    return 0


def single(values: pl.Series) -> pl.Series:
    """Take a repeated term's values out of their lists."""
    is_repeated = isinstance(values.dtype, pl.List)
    return values.explode(empty_as_null=False, keep_nulls=False) if is_repeated else values


def values_of(
    column: pl.Series, name: str, paired: bool = False
) -> Iterator[tuple[str, pl.Series]]:
    """Give each term with its values, which for a repeated term are flat lists.

    If they are `paired`, an item's one value fills the gaps beside its lists.
    """
    column = column.alias("")  # Polars would take a name such as `^a$` for a pattern
    match column.dtype:
        case pl.Struct(fields=[]):
            yield name, pl.repeat(None, len(column), dtype=pl.String, eager=True)
        case pl.Struct():
            for field in column.struct.unnest():
                yield from values_of(field, f"{name}/{field.name}", paired)
        case pl.List():
            yield from _side_by_side(column, name, paired)
        case pl.Array():
            yield from _side_by_side(column.arr.to_list(), name, paired)
        case pl.Map():
            yield from _side_by_side(column.map.entries(), name, paired)
        # A period is stored as a count from 1970, which would pass for a number.
        case pl.BaseExtension() if column.dtype.ext_name() != "pandas.period":
            yield from values_of(column.ext.storage(), name, paired)
        case _:
            yield name, column


def _side_by_side(lists: pl.Series, name: str, paired: bool) -> Iterator[tuple[str, pl.Series]]:
    """Give each item as many positions as its longest list, with gaps in its other terms."""
    names, terms = zip(*values_of(single(lists), name, paired), strict=True)
    items = pl.DataFrame({str(number): each for number, each in enumerate(terms)})
    rows = pl.DataFrame({"size": lists.list.len()}).with_row_index(_ROW)
    owners = rows.filter(pl.col("size") > 0).select(pl.col(_ROW).repeat_by("size"))
    items = items.with_columns(single(owners.to_series()))
    of_each_row = [pl.exclude(_ROW)]
    if repeated := [key for key, dtype in items.schema.items() if isinstance(dtype, pl.List)]:
        positions = pl.max_horizontal(pl.col(repeated).list.len(), 1)
        indices = items.select(pl.int_ranges(positions)).to_series()
        own = items.select(
            pl.col(key).fill_null([]) if key in repeated else pl.col(key).repeat_by(1)
            for key in items.columns
        )
        places = (indices * (e.list.len() != 1).cast(pl.Int64) if paired else indices for e in own)
        items = pl.DataFrame(
            single(each.list.gather(at, null_on_oob=True))
            for each, at in zip(own, places, strict=True)
        )
        items = items.with_columns(pl.col(_ROW).forward_fill())
        # A row's only item needs no gaps.
        has_several = own[_ROW].list.first().is_duplicated()
        for key in (keys := items.columns[:-1]):
            needed = indices.list.len().zip_with(has_several, own[key].list.len().clip(1))
            is_kept = single(indices) < single(needed.repeat_by(indices.list.len()))
            items = items.with_columns(is_kept.alias(f"has {key}"))
        of_each_row = [pl.col(key).filter(pl.col(f"has {key}")) for key in keys]
    grouped = rows.join(items.group_by(_ROW).agg(of_each_row), _ROW, "left", maintain_order="left")
    values = pl.exclude(_ROW, "size")
    whole = grouped.select(pl.when(pl.col("size").is_not_null()).then(values.fill_null([])))
    return zip(names, whole, strict=True)
