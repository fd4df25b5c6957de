"""A typed Polars frame becomes a table of text. Bytes become hex, unless their column is text."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from types import MappingProxyType

import polars as pl

from fcd.errors import InputError, Place
from fcd.tables.batching import BATCH_CELLS, batch_records
from fcd.tables.leaves import leaves_of, values_of
from fcd.tables.table import ROW, Column, Table, make_table
from fcd.values.text import map_distinct

READING_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""Polars raises these at a damaged file, and at some kinds of damage it panics."""

_TIMESTAMP = "%Y-%m-%dT%H:%M:%S%.f"
# Text has no control characters but the tab and the line ends.
_CONTROL_IN_HEX = "^(?:..)*(?:0[0-8bcef]|1.|7f)"
# Random bytes are half ASCII. More than this is text, even if it is not UTF-8.
_ASCII_IN_TEXT = 0.8

Conversion = Callable[[pl.Expr], pl.Expr]
Guard = Callable[[], AbstractContextManager[None]]


def table_of_frame(
    frame: pl.LazyFrame,
    place: Place,
    conversions: Mapping[str, Conversion] = MappingProxyType({}),
    encoding: str | None = None,
    stored_bytes: int | None = None,
    guard: Guard = nullcontext,
) -> Table:
    """Make a table in which structs are path terms and lists repeated terms, as in JSON.

    A term's conversion gives its text, where its type alone does not. `encoding` is that of text
    which is stored as binary and is not UTF-8. `stored_bytes` is the size of the frame's file.
    The frame is computed inside `guard`, which may put its failure in other words.
    """
    leaves = leaves_of(frame.collect_schema())
    columns, texts = [], {}
    for position, leaf in enumerate(leaves):
        if isinstance(leaf.dtype, pl.Object | pl.BaseExtension):
            held = "Python objects" if leaf.dtype == pl.Object else "pandas' periods"
            raise InputError(f"the column '{leaf.name}' holds {held}; make it text", place)
        is_typed = leaf.dtype.is_numeric() or leaf.dtype.is_temporal()
        has_paired = leaf.repeated and leaf.has_gaps
        column = Column(leaf.name, position, leaf.repeated, is_typed, has_paired=has_paired)
        columns.append(column)
        convert = conversions.get(leaf.name, partial(text_of, leaf.dtype))
        key, value = column.key, pl.col(column.key)
        texts[key] = value.list.eval(convert(pl.element())) if leaf.repeated else convert(value)
        texts[column.exact_key] = pl.lit(True)
        if has_paired:
            texts[column.paired_key] = pl.col(column.paired_key).list.eval(convert(pl.element()))
    try:
        with guard():
            records: int = frame.select(pl.len()).collect().item()
    except READING_FAULTS as error:
        raise damaged(error, place) from error
    offsets = range(0, records, batch_records(len(leaves)))

    def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        wanted = {key: texts[key] for key in keys if key in texts}
        needed = {leaves[each.position].column for each in columns if each.schema.keys() & keys}
        own = [each for each in columns if leaves[each.position].column in needed]
        forms = {False: [each.key for each in own]}
        if any(each.has_paired for each in own):
            forms[True] = [each.paired_key for each in own]
        first = 1
        try:
            for batch in _guarded_batches(frame, records, stored_bytes, guard):
                typed = {ROW: pl.int_range(first, first + batch.height, eager=True)}
                for paired, names in forms.items():
                    found = (
                        v for at in sorted(needed) for _, v in values_of(batch[:, at], "", paired)
                    )
                    typed.update(zip(names, found, strict=True))
                yield pl.DataFrame(typed).select(ROW, **wanted)
                first += batch.height
        except READING_FAULTS as error:
            raise damaged(error, place) from error

    binary = {leaf.name for leaf in leaves if leaf.dtype == pl.Binary} - conversions.keys()
    table = make_table(columns, parts, len(offsets), place)
    return with_binary_as_text(table, binary, encoding, place)


def _guarded_batches(
    frame: pl.LazyFrame, records: int, stored_bytes: int | None, guard: Guard
) -> Iterator[pl.DataFrame]:
    with guard():
        yield from batches_of(frame, records, stored_bytes)


def batches_of(
    frame: pl.LazyFrame, records: int, stored_bytes: int | None
) -> Iterator[pl.DataFrame]:
    """Yield the batches. Polars decodes a row group at once, so a highly packed file is sliced."""
    width = len(leaves_of(frame.collect_schema()))
    size = batch_records(width)
    if stored_bytes is not None and records * width > max(stored_bytes, BATCH_CELLS):
        yield from (frame.slice(start, size).collect() for start in range(0, records, size))
        return
    found = 0
    for batch in frame.collect_batches(chunk_size=size):
        found += batch.height
        yield batch
    if found < records:  # when Polars panics, its batches end without an error
        raise pl.exceptions.ComputeError(f"it ends after {found:,} of its {records:,} records")


def damaged(error: BaseException, place: Place) -> InputError:
    return InputError(f"the data cannot be read: {str(error).splitlines()[0]}", place)


def text_of(dtype: pl.DataType, value: pl.Expr) -> pl.Expr:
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


def with_binary_as_text(
    table: Table, names: Collection[str], encoding: str | None, place: Place
) -> Table:
    """Decode those of the named columns of hex in which every value is text."""
    encodings = {
        column: found
        for column in table.shape.columns
        if column.name in names and (found := _encoding_of(table, column, encoding, place))
    }

    def parts(keys: Collection[str]) -> Iterator[pl.DataFrame]:
        for part in table.parts(keys):
            wanted = ((key, e) for c, e in encodings.items() for key in (c.key, c.paired_key))
            yield part.with_columns(_decoded(part[key], e) for key, e in wanted if key in part)

    return replace(table, parts=parts, cells=None) if encodings else table


def _encoding_of(table: Table, column: Column, named: str | None, place: Place) -> str | None:
    """Return UTF-8 if it fits, else the named encoding, or None if the column is no text."""
    digits = ascii_digits = 0
    faults: dict[str, int] = {}
    for batch in table.batches([column.key]):
        cells = batch.explode(column.key, empty_as_null=False) if column.repeated else batch
        cells = cells.drop_nulls(column.key)
        values = cells[column.key]
        if values.str.contains(_CONTROL_IN_HEX).any():
            return None
        digits += int(values.str.len_bytes().cast(pl.Int64).sum())
        in_ascii = values.str.replace_all("([0-7].)|..", "$1")
        ascii_digits += int(in_ascii.str.len_bytes().cast(pl.Int64).sum())
        for encoding in {"utf-8", named or "utf-8"} - faults.keys():
            if len(rows := cells[ROW].filter(_decoded(values, encoding).is_null())):
                faults[encoding] = rows[0]
    for encoding in ("utf-8", named or "utf-8"):
        if encoding not in faults:
            return encoding
    if ascii_digits <= _ASCII_IN_TEXT * digits:
        return None
    cause = f"the text in '{column.name}' is not {named or 'UTF-8'}"
    advice = "name its encoding with --encoding, such as windows-1252"
    raise InputError(f"{cause}; {advice}", replace(place, line=faults[named or "utf-8"]))


def _decoded(values: pl.Series, encoding: str) -> pl.Series:
    """Decode hex. A value that is not in this encoding gives null."""
    if isinstance(values.dtype, pl.List):
        each = pl.element().map_batches(
            partial(_decoded, encoding=encoding), pl.String, is_elementwise=True
        )
        return values.list.eval(each)
    if encoding == "utf-8":
        with suppress(pl.exceptions.ComputeError):  # it does not tell which value is at fault
            return values.str.decode("hex").cast(pl.String)
    return map_distinct(values, partial(_text_or_none, encoding), pl.String()).alias(values.name)


def _text_or_none(encoding: str, digits: str) -> str | None:
    try:
        return bytes.fromhex(digits).decode(encoding)
    except UnicodeError:
        return None
