"""Parquet keeps its nesting, and each term keeps its type if all its values still fit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import polars as pl

from fcd.errors import InputError
from fcd.readers.parquet.safety_read import scan
from fcd.readers.source import Source
from fcd.tables.batching import Spool
from fcd.tables.frames import READING_FAULTS, text_of
from fcd.tables.leaves import leaves_of, single, values_of
from fcd.writers.parquet_files import write_parquet
from fcd.writers.same_format.records import CleanedRecords


def write(records: CleanedRecords, source: Source, file: IO[bytes]) -> list[str]:
    unpacked = source.unpacked()
    content = unpacked.content
    frame = scan(content if isinstance(content, bytes) else Path(str(content)).absolute())
    sent = {leaf.name: leaf.dtype for leaf in leaves_of(frame.collect_schema())}
    types = {name: _types_for(dtype) for name, dtype in sent.items()}
    try:
        while True:  # a value that does not fit changes the type of the batches before it too
            choices, batches = sum(map(len, types.values())), Spool()
            for batch in _batches(records, frame, types):
                batches.append(batch)
            if len(batches) < 2 or choices == sum(map(len, types.values())):
                break
        write_parquet(batches, batches[0].schema if batches else frame.collect_schema(), file)
    except READING_FAULTS as error:
        raise InputError("the changes do not fit the file's nested types") from error
    return [
        f"has '{name}' as {types[name][0]}, since not all its values fit {dtype}"
        for name, dtype in sent.items()
        if types[name][0] != dtype
    ]


def _types_for(dtype: pl.DataType) -> list[pl.DataType]:
    """List the types to try, the term's own first. Text fits all values."""
    numbers = [pl.Int64(), pl.Float64()] if dtype.is_numeric() else []
    times = [pl.Date(), pl.Datetime("us", getattr(dtype, "time_zone", None))]
    return [dtype, *(times if dtype.is_temporal() else numbers), pl.String()]


def _batches(
    records: CleanedRecords, frame: pl.LazyFrame, types: dict[str, list[pl.DataType]]
) -> Iterator[pl.DataFrame]:
    start = 0
    for batch in records.batches:
        texts = {column.name: batch[column.key] for column in records.columns}
        sent = frame.slice(start, batch.height).collect()
        columns = {column.name: _changed(column, texts, types) for column in sent}
        yield pl.DataFrame(columns | {name: texts[name] for name in texts if name not in types})
        start += batch.height


def _changed(
    column: pl.Series, texts: dict[str, pl.Series], types: dict[str, list[pl.DataType]]
) -> pl.Series:
    """Put the texts into a column. Its values are numbered, to see where the reader puts each."""
    numbered = _with_leaves(column, column.name, lambda _, v: pl.int_range(len(v), eager=True))
    places = dict(values_of(numbered, column.name))

    def change(name: str, values: pl.Series) -> pl.Series:
        if name not in texts:
            return values
        pairs = pl.DataFrame({"at": single(places[name]), "text": single(texts[name])})
        pairs = pairs.drop_nulls("at")
        wanted = pl.repeat(None, len(values), dtype=pl.String, eager=True).scatter(*pairs)
        while (typed := _typed(types[name][0], values, wanted)) is None:
            del types[name][0]
        return typed

    return _with_leaves(column, column.name, change)


def _typed(dtype: pl.DataType, sent: pl.Series, texts: pl.Series) -> pl.Series | None:
    """Give the texts in a type, or None if they would not be read back as they are."""

    def is_read_back(values: pl.Series) -> bool:
        return pl.select(text_of(dtype, pl.lit(values))).to_series().equals(texts)

    with suppress(pl.exceptions.PolarsError):
        if sent.dtype == dtype and is_read_back(sent):
            return sent
        if isinstance(dtype, pl.Datetime):
            pattern = "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else "")
            typed = texts.str.to_datetime(
                pattern, time_unit=dtype.time_unit, time_zone=dtype.time_zone
            )
        elif dtype in (pl.Date, pl.Time):
            typed = texts.str.strptime(pl.Date if dtype == pl.Date else pl.Time)
        else:
            typed = texts == "true" if dtype == pl.Boolean else texts.cast(dtype)
        return typed if is_read_back(typed) else None
    return None


def _with_leaves(
    column: pl.Series, name: str, change: Callable[[str, pl.Series], pl.Series]
) -> pl.Series:
    """Change each term of a nested column. `change` gets its values out of their lists."""
    column = column.alias("")
    match column.dtype:
        case pl.Struct(fields=[_, *_]):
            fields = column.struct.unnest()
            new = pl.DataFrame(
                {f.name: _with_leaves(f, f"{name}/{f.name}", change) for f in fields}
            )
            is_there = new.select(pl.any_horizontal(pl.all().is_not_null()) | column.is_not_null())
            return pl.select(pl.when(is_there.to_series()).then(new.to_struct())).to_series()
        case pl.List():
            return _in_lists(_with_leaves(single(column), name, change), column.list.len())
        case pl.Array(size=size):
            return _with_leaves(column.arr.to_list(), name, change).list.to_array(size)
        case pl.Map():
            entries = _with_leaves(column.map.entries(), name, change)
            return entries.cast(pl.Map(*single(entries).struct.schema.values()))
    return change(name, column)


def _in_lists(items: pl.Series, sizes: pl.Series) -> pl.Series:
    rows = sizes.to_frame("size").with_row_index("row")
    owners = single(rows.select(pl.col("row").repeat_by("size")).to_series())
    lists = pl.DataFrame({"row": owners, "items": items}).group_by("row").agg("items")
    found = rows.join(lists, "row", "left", maintain_order="left")
    whole = pl.when(pl.col("size").is_not_null()).then(pl.col("items").fill_null([]))
    return found.select(whole).to_series()
