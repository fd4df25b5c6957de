"""Typed Polars frames as tables of text."""

from collections.abc import Collection, Iterator

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.table import BATCH_RECORDS, ROW, Column, Table, make_table

READING_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""Polars panics at some kinds of damage in a file."""


def table_of_frame(frame: pl.LazyFrame, place: Place) -> Table:
    """Structs become path terms and lists repeated terms, as in JSON."""
    leaves = [
        leaf
        for position, (name, dtype) in enumerate(frame.collect_schema().items())
        for leaf in _leaves(name, pl.nth(position), dtype, place)
    ]
    columns = []
    expressions = {ROW: pl.int_range(1, pl.len() + 1, dtype=pl.Int64)}
    for position, (name, text, repeated, exact) in enumerate(leaves):
        column = Column(name, position, repeated, has_exact=exact)
        columns.append(column)
        expressions[column.key] = text
        expressions[column.exact_key] = pl.lit(True)
    try:
        records: int = frame.select(pl.len()).collect().item()
    except READING_FAULTS as error:
        raise damaged(error, place) from error
    offsets = range(0, records, BATCH_RECORDS)

    def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        wanted = {key: expressions[key] for key in keys if key in expressions}
        first = 0
        try:
            for batch in frame.collect_batches(chunk_size=BATCH_RECORDS):
                yield batch.select(**wanted).with_columns(pl.col(ROW) + first)
                first += batch.height
        except READING_FAULTS as error:
            raise damaged(error, place) from error

    return make_table(columns, parts, len(offsets), place)


def damaged(error: BaseException, place: Place) -> InputError:
    return InputError(f"the data cannot be read: {str(error).splitlines()[0]}", place)


def _leaves(
    name: str, value: pl.Expr, dtype: pl.DataType, place: Place
) -> Iterator[tuple[str, pl.Expr, bool, bool]]:
    """Each term in a column: its name, its text, whether it repeats, whether it is typed."""
    if isinstance(dtype, pl.Struct):
        for index, field in enumerate(dtype.fields):
            inner = _instance(field.dtype)
            yield from _leaves(f"{name}/{field.name}", value.struct[index], inner, place)
    elif isinstance(dtype, pl.Map):
        entry = pl.Struct({"key": dtype.key, "value": dtype.value})
        yield from _leaves(name, value.map.entries(), pl.List(entry), place)
    elif isinstance(dtype, pl.Array):
        yield from _leaves(name, value.arr.to_list(), pl.List(dtype.inner), place)
    elif isinstance(dtype, pl.List):
        for path, text, nested, exact in _leaves(name, pl.element(), _instance(dtype.inner), place):
            flat = text.explode(empty_as_null=False) if nested else text
            yield path, value.list.eval(flat), True, exact
    elif isinstance(dtype, pl.Object):
        raise InputError(f"the column '{name}' holds Python objects; make it text", place)
    else:
        is_typed = dtype.is_numeric() or dtype.is_temporal()
        yield name, _text(value, dtype), False, is_typed


def _instance(dtype: pl.DataType | type[pl.DataType] | object) -> pl.DataType:
    return dtype if isinstance(dtype, pl.DataType) else pl.Series(dtype=dtype).dtype  # type: ignore[arg-type]


def _text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Datetime):
        return value.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if isinstance(dtype, pl.Duration | pl.Time):
        return value.dt.to_string("iso")
    if isinstance(dtype, pl.Binary):
        return value.bin.encode("hex")
    return value.cast(pl.String)
