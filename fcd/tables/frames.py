"""Typed Polars frames as tables of text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.binary import with_binary_as_text
from fcd.tables.table import BATCH_RECORDS, ROW, Column, Table, make_table

READING_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""Polars panics at some kinds of damage in a file."""

_TIMESTAMP = "%Y-%m-%dT%H:%M:%S%.f"


@dataclass(frozen=True)
class Leaf:
    """A term of a frame, with its values in their own type."""

    name: str
    column: int
    """The position of the frame's column that holds it."""
    value: pl.Expr
    dtype: pl.DataType
    repeated: bool = False


def table_of_frame(
    frame: pl.LazyFrame, place: Place, *, uuids: Collection[str] = (), encoding: str | None = None
) -> Table:
    """Structs become path terms and lists repeated terms, as in JSON.

    Of the binary terms, `uuids` hold UUIDs, and `encoding` is that of text which is not UTF-8.
    """
    leaves = leaves_of(frame, place)
    columns = []
    expressions = {ROW: pl.int_range(1, pl.len() + 1, dtype=pl.Int64)}
    for position, leaf in enumerate(leaves):
        is_typed = leaf.dtype.is_numeric() or leaf.dtype.is_temporal()
        column = Column(leaf.name, position, leaf.repeated, has_exact=is_typed)
        columns.append(column)
        value = pl.element() if leaf.repeated else leaf.value
        text = _uuid(value) if leaf.name in uuids else _text(value, leaf.dtype)
        expressions[column.key] = leaf.value.list.eval(text) if leaf.repeated else text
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

    binary = {leaf.name for leaf in leaves if leaf.dtype == pl.Binary and leaf.name not in uuids}
    table = make_table(columns, parts, len(offsets), place)
    return with_binary_as_text(table, binary, encoding, place)


def damaged(error: BaseException, place: Place) -> InputError:
    return InputError(f"the data cannot be read: {str(error).splitlines()[0]}", place)


def leaves_of(frame: pl.LazyFrame, place: Place) -> list[Leaf]:
    leaves = [
        leaf
        for position, (name, dtype) in enumerate(frame.collect_schema().items())
        for leaf in _leaves(Leaf(name, position, pl.nth(position), dtype))
    ]
    for leaf in leaves:
        if isinstance(leaf.dtype, pl.Object | pl.BaseExtension):
            held = "Python objects" if leaf.dtype == pl.Object else "pandas' periods"
            raise InputError(f"the column '{leaf.name}' holds {held}; make it text", place)
    return leaves


def _leaves(node: Leaf) -> Iterator[Leaf]:
    value, dtype = _plain(node.value, node.dtype)
    if isinstance(dtype, pl.Struct):
        for index, field in enumerate(dtype.fields):
            path, inner = f"{node.name}/{field.name}", _instance(field.dtype)
            yield from _leaves(Leaf(path, node.column, value.struct[index], inner))
    elif isinstance(dtype, pl.List):
        item = replace(node, value=pl.element(), dtype=_instance(dtype.inner))
        positions = _positions(item.value, item.dtype)
        for leaf in _leaves(item):
            values = leaf.value if positions is None else _with_gaps(leaf, positions)
            yield replace(leaf, value=value.list.eval(values), repeated=True)
    else:
        yield replace(node, value=value, dtype=dtype)


def _plain(value: pl.Expr, dtype: pl.DataType) -> tuple[pl.Expr, pl.DataType]:
    """Give maps and arrays as lists, and an extension type as what it stores."""
    if isinstance(dtype, pl.Map):
        return value.map.entries(), pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
    if isinstance(dtype, pl.Array):
        return value.arr.to_list(), pl.List(dtype.inner)
    # A period is stored as a count from 1970, which would pass for a number.
    if isinstance(dtype, pl.BaseExtension) and dtype.ext_name() != "pandas.period":
        return _plain(value.ext.storage(), _instance(dtype.ext_storage()))
    return value, dtype


def _positions(value: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    """Count the positions that an item takes: those of its longest list. None if it has no list."""
    value, dtype = _plain(value, dtype)
    counts = []
    if isinstance(dtype, pl.Struct):
        inner = (
            _positions(value.struct[i], _instance(f.dtype)) for i, f in enumerate(dtype.fields)
        )
        counts = [each for each in inner if each is not None]
    elif isinstance(dtype, pl.List):
        each = _positions(pl.element(), _instance(dtype.inner))
        counts = [value.list.len() if each is None else value.list.eval(each).list.sum()]
    return pl.max_horizontal(*counts, 1) if counts else None


def _with_gaps(leaf: Leaf, positions: pl.Expr) -> pl.Expr:
    """Put the values of all items in a row, so that each item's start at one position."""
    own = leaf.value.fill_null([]) if leaf.repeated else leaf.value.repeat_by(1)
    padded = own.list.gather(pl.int_ranges(positions), null_on_oob=True)
    return padded.explode(empty_as_null=False)


def _instance(dtype: pl.DataType | type[pl.DataType] | object) -> pl.DataType:
    return dtype if isinstance(dtype, pl.DataType) else pl.Series(dtype=dtype).dtype  # type: ignore[arg-type]


def _text(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Datetime):
        return _with_zone(value) if dtype.time_zone else value.dt.to_string(_TIMESTAMP)
    if isinstance(dtype, pl.Duration | pl.Time):
        return value.dt.to_string("iso")
    if isinstance(dtype, pl.Binary):
        return value.bin.encode("hex")
    if dtype.is_float():
        # A column of whole numbers turns into doubles as soon as one of them is missing.
        return value.cast(pl.String).str.strip_suffix(".0")
    return value.cast(pl.String)


def _with_zone(value: pl.Expr) -> pl.Expr:
    """Give UTC where the local time has no ISO text: by its year, or by seconds in its offset."""
    is_whole = value.dt.base_utc_offset().dt.total_seconds() % 60 == 0
    local, utc = (
        each.dt.to_string(f"{_TIMESTAMP}%:z") for each in (value, value.dt.convert_time_zone("UTC"))
    )
    return pl.when(is_whole & value.dt.year().is_between(1, 9999)).then(local).otherwise(utc)


def _uuid(value: pl.Expr) -> pl.Expr:
    return value.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
