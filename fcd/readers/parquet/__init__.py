"""The Parquet reader mends what Polars would misread in the files of Spark and pandas."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from fcd.errors import InputError, Place
from fcd.readers.encoding import known_encoding
from fcd.readers.nesting.misplaced import hold_misplaced_objects
from fcd.readers.options import ReadOptions
from fcd.readers.parquet.footer import LeafKind, kinds_of_leaves, values_in_leaf
from fcd.readers.parquet.safety_read import fault_in, scan
from fcd.readers.source import Source
from fcd.tables.frames import READING_FAULTS, Conversion, damaged, table_of_frame, text_of
from fcd.tables.leaves import Leaf, leaves_of, single, values_of
from fcd.tables.table import BATCH_RECORDS, Table
from fcd.values.text import name_key

# Polars gives this for every INT96 timestamp that nanoseconds cannot count.
_LAST_NANOSECOND = 2**63 - 1

# These are days from 1970.
_FIRST_GREGORIAN_DAY, _JULIAN_MARCH_OF_YEAR_0 = -141_427, -719_470
_DAYS_OF_FOUR_YEARS = 1461

_UNNAMED = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read(source: Source, options: ReadOptions) -> Table:
    source.head(1)  # refuses an empty file
    unpacked, place = source.unpacked(), source.place
    content = unpacked.content
    # An absolute path cannot be taken for a URL or for a home folder.
    stored = content if isinstance(content, bytes) else Path(str(content)).absolute()
    if (fault := fault_in(stored, options.limits.message_bytes)) is not None:
        raise InputError(f"the data cannot be read: {fault}", place)
    try:
        frame, metadata = scan(stored), pl.read_parquet_metadata(stored)
        kinds = _kinds(stored, frame, place)
        if far := {leaf.column for leaf, kind in kinds if kind == "int96" and _is_far(frame, leaf)}:
            schema = {
                name: _in_microseconds(dtype) if position in far else dtype
                for position, (name, dtype) in enumerate(frame.collect_schema().items())
            }
            frame = scan(stored, schema)
        _refuse_lost_times(stored, frame, place)
        frame = _with_index_as_data(frame, metadata.get("pandas"))
    except READING_FAULTS as error:
        raise damaged(error, place) from error
    conversions: dict[str, Conversion] = {}
    for leaf, kind in kinds:
        if kind == "uuid":
            conversions[leaf.name] = _uuid
        elif leaf.dtype in (pl.Date, pl.Datetime) and _is_julian(
            metadata, is_int96=kind == "int96"
        ):
            conversions[leaf.name] = partial(_julian, leaf.dtype)
    encoding = options.encoding and known_encoding(options.encoding)
    table = table_of_frame(frame, place, conversions, encoding, unpacked.size)
    _refuse_keys_as_terms(frame.collect_schema(), options.expected_terms, place)
    hold_misplaced_objects(table, options.expected_terms, flat=frame.collect_schema().names())
    table.context = unpacked  # its temporary file must last as long as the table
    return table


def _kinds(stored: bytes | Path, frame: pl.LazyFrame, place: Place) -> list[tuple[Leaf, LeafKind]]:
    """Give each leaf's kind, if any is binary, a date or a timestamp and so may differ."""
    leaves = leaves_of(frame.collect_schema())
    if not any(leaf.dtype in (pl.Binary, pl.Date, pl.Datetime) for leaf in leaves):
        return []
    with _footer(stored, place) as file:
        return list(zip(leaves, kinds_of_leaves(file), strict=True))


@contextmanager
def _footer(stored: bytes | Path, place: Place) -> Iterator[IO[bytes]]:
    with io.BytesIO(stored) if isinstance(stored, bytes) else stored.open("rb") as file:
        try:
            yield file
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError("the data cannot be read: its schema is damaged", place) from error


def _values(frame: pl.LazyFrame, leaf: Leaf) -> Iterator[pl.Series]:
    for batch in frame.select(pl.nth(leaf.column)).collect_batches(chunk_size=BATCH_RECORDS):
        yield dict(values_of(batch.to_series(), batch.columns[0]))[leaf.name]


def _is_far(frame: pl.LazyFrame, leaf: Leaf) -> bool:
    """Tell whether it goes beyond the years 1677 to 2262, which is all that nanoseconds reach."""
    return any((single(v).to_physical() == _LAST_NANOSECOND).any() for v in _values(frame, leaf))


def _refuse_lost_times(stored: bytes | Path, frame: pl.LazyFrame, place: Place) -> None:
    """Refuse a time outside the day. Polars makes it null, and only the footer shows the loss."""
    for position, leaf in enumerate(leaves_of(frame.collect_schema())):
        if leaf.dtype != pl.Time:
            continue
        with _footer(stored, place) as file:
            written = values_in_leaf(file, position)
        if written > sum(single(each).count() for each in _values(frame, leaf)):
            cause = f"the column '{leaf.name}' holds a time outside the day, such as 24:00"
            raise InputError(f"{cause}; store it as text", place)


def _refuse_keys_as_terms(schema: pl.Schema, terms: frozenset[str], place: Place) -> None:
    """Refuse rules that name a map's keys as terms, since their checks would meet no value."""
    absent = terms - {name_key(leaf.name) for leaf in leaves_of(schema)}
    for name in (name for name, dtype in schema.items() if isinstance(dtype, pl.Map)):
        if any(re.match(rf"{re.escape(name_key(name))}/(?!(key|value)(/|$))", t) for t in absent):
            cause = f"the map '{name}' gives the terms '{name}/key' and '{name}/value'"
            raise InputError(f"{cause}, but the rules name one of its keys", place)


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


def _uuid(value: pl.Expr) -> pl.Expr:
    return value.bin.encode("hex").str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _is_julian(metadata: Mapping[str, str], *, is_int96: bool) -> bool:
    """Tell whether days before 1582 are Julian, as in Spark 2 and in later ones' legacy mode."""
    version = metadata.get("org.apache.spark.version", "")
    if is_int96:
        return version.startswith(("2.", "3.0.")) or "org.apache.spark.legacyINT96" in metadata
    return version.startswith("2.") or "org.apache.spark.legacyDateTime" in metadata


def _julian(dtype: pl.DataType, value: pl.Expr) -> pl.Expr:
    """Give a date or a timestamp the year, month and day that it has in the Julian calendar."""
    day = value.cast(pl.Date).cast(pl.Int64)
    year = (4 * (day - _JULIAN_MARCH_OF_YEAR_0) + 3) // _DAYS_OF_FOUR_YEARS
    ahead = pl.when(day < _FIRST_GREGORIAN_DAY).then(year // 100 - year // 400 - 2).otherwise(0)
    return text_of(dtype, value.dt.offset_by(pl.format("{}d", -ahead)))


def _with_index_as_data(frame: pl.LazyFrame, metadata: str | None) -> pl.LazyFrame:
    """Drop pandas' row numbers and copies of a column, and add an index that it only describes."""
    schema = frame.collect_schema()
    unnamed = set(filter(_UNNAMED.fullmatch, schema))
    dropped = {name for name in unnamed if schema[name].is_integer()}
    added = []
    # Like pandas, pass over metadata that does not fit: other programs copy it without a look.
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
        described = json.loads(metadata or "")
        copies = {each["field_name"] for each in described["columns"] if each["name"] in schema}
        dropped |= unnamed & (copies - {each["name"] for each in described["columns"]})
        for index in described["index_columns"]:
            if isinstance(index, dict) and index["name"] not in (None, *schema):
                numbers = range(index["start"], index["stop"], index["step"])
                if len(numbers) == frame.select(pl.len()).collect().item():
                    added.append(pl.Series(str(index["name"]), numbers, pl.Int64))
    kept = frame.drop(pl.selectors.by_name(dropped))
    return kept.with_columns(added) if added else kept
