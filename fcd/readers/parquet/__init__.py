"""Parquet."""

import io
from pathlib import Path

import polars as pl

from fcd.errors import InputError, Place
from fcd.readers.encoding import known_encoding
from fcd.readers.options import ReadOptions
from fcd.readers.parquet.footer import Kind, kinds_of_leaves
from fcd.readers.parquet.pandas_index import with_index_as_data
from fcd.readers.parquet.trial import fault_in
from fcd.readers.source import Source
from fcd.tables.frames import READING_FAULTS, Leaf, damaged, leaves_of, table_of_frame
from fcd.tables.table import Table

_NANOSECONDS = pl.Datetime("ns", "*"), pl.Datetime("ns")
# Polars gives this for every INT96 timestamp that nanoseconds cannot count.
_LAST_NANOSECOND = 2**63 - 1


def read(source: Source, options: ReadOptions) -> Table:
    source.head(1)  # refuses an empty file
    unpacked, place = source.unpacked(), source.place
    content = unpacked.content
    # An absolute path cannot be taken for a URL or for a home folder.
    stored = content if isinstance(content, bytes) else Path(str(content)).absolute()
    if (fault := fault_in(stored, options.limits.message_bytes)) is not None:
        raise InputError(f"the data cannot be read: {fault}", place)
    try:
        frame = _scan(stored)
        kinds = _kinds(stored, leaves_of(frame, place), place)
        if schema := _schema_for_far_timestamps(frame, [a for a, kind in kinds if kind == "int96"]):
            frame = _scan(stored, schema)
        frame = with_index_as_data(frame, pl.read_parquet_metadata(stored).get("pandas"))
    except READING_FAULTS as error:
        raise damaged(error, place) from error
    uuids = {leaf.name for leaf, kind in kinds if kind == "uuid"}
    encoding = options.encoding and known_encoding(options.encoding)
    table = table_of_frame(frame, place, uuids=uuids, encoding=encoding)
    table.context = unpacked  # its temporary file must last as long as the table
    return table


def _scan(stored: bytes | Path, schema: dict[str, pl.DataType] | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(stored, glob=False, hive_partitioning=False, schema=schema)


def _kinds(stored: bytes | Path, leaves: list[Leaf], place: Place) -> list[tuple[Leaf, Kind]]:
    """Only binary values and nanoseconds may be more than Polars says."""
    if not any(leaf.dtype in (pl.Binary, *_NANOSECONDS) for leaf in leaves):
        return []
    with io.BytesIO(stored) if isinstance(stored, bytes) else stored.open("rb") as file:
        try:
            kinds = list(zip(leaves, kinds_of_leaves(file), strict=True))
        except (ValueError, IndexError, TypeError, AttributeError, RecursionError) as error:
            raise InputError("the data cannot be read: its schema is damaged", place) from error
    if variant := next((leaf for leaf, kind in kinds if kind == "variant"), None):
        name = variant.name.rpartition("/")[0]
        raise InputError(
            f"the column '{name}' is a VARIANT; store it as a struct or as text", place
        )
    return kinds


def _schema_for_far_timestamps(
    frame: pl.LazyFrame, timestamps: list[Leaf]
) -> dict[str, pl.DataType] | None:
    """Nanoseconds reach from 1677 to 2262, so a column that goes further takes microseconds."""
    far = {leaf.column for leaf in timestamps if _overflows(frame, leaf)}
    if not far:
        return None
    return {
        name: _in_microseconds(dtype) if position in far else dtype
        for position, (name, dtype) in enumerate(frame.collect_schema().items())
    }


def _overflows(frame: pl.LazyFrame, leaf: Leaf) -> bool:
    values = leaf.value.explode(empty_as_null=False) if leaf.repeated else leaf.value
    is_last = values.to_physical() == _LAST_NANOSECOND
    return bool(frame.select(is_last.any()).collect(engine="streaming").item())


def _in_microseconds(dtype: object) -> pl.DataType:
    match dtype:
        case pl.Datetime(time_unit="ns"):
            return pl.Datetime("us", dtype.time_zone)
        case pl.Struct():
            return pl.Struct({field.name: _in_microseconds(field.dtype) for field in dtype.fields})
        case pl.List():
            return pl.List(_in_microseconds(dtype.inner))
        case pl.Array():
            return pl.Array(_in_microseconds(dtype.inner), dtype.size)
        case pl.Map():
            return _in_microseconds(pl.List(pl.Struct({"key": dtype.key, "value": dtype.value})))
    return dtype  # type: ignore[return-value]
