"""A Spark DataFrame becomes blocks, and the scored blocks become DataFrames again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import ArrayType, DataType, DoubleType, LongType, StringType, StructType

from fcd.errors import InputError, Place
from fcd.spark.blocks import (
    Packet,
    SparkTable,
    in_groups,
    made_from,
    map_in_arrow,
    pickled_packet,
    unpacked,
    unpickled,
)
from fcd.spark.ingest import SUMMARY, UnitSummary, blocks_of, deletions_in, packets_of, summaries_in
from fcd.spark.job import ScoredBlocks
from fcd.tables.deletions import with_deletions_apart
from fcd.tables.frames import table_of_frame
from fcd.tables.table import BATCH_RECORDS, Table, refuse_repeated_names
from fcd.tables.union import united

_PLACE = Place("the DataFrame")
_UNITS_OF_A_PARTITION = 2**16
_TYPES: dict[object, DataType] = {pl.Int64: LongType(), pl.Float64: DoubleType()}


@dataclass(frozen=True)
class TaggedBlock:
    """A block keeps its rows as they were, and new columns, the last of which is the verdict."""

    originals: bytes
    additions: bytes


def read_frame(frame: DataFrame) -> tuple[Table, SparkTable]:
    """Give the table without its records, and its blocks, each with its original rows."""
    names = frame.columns
    refuse_repeated_names(names, _PLACE)
    positional = frame.toDF(*map(_positional, range(len(names))))
    empty = _table(to_arrow_schema(positional.schema, timezone="UTC").empty_table(), names)

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Packet]:
        first = TaskContext.get().partitionId() * _UNITS_OF_A_PARTITION  # type: ignore[union-attr]
        groups = in_groups(filter(len, batches), len, BATCH_RECORDS)
        for unit, rows in enumerate(map(pa.Table.from_batches, groups), first):
            try:
                table = _table(rows, names)
            except InputError as error:
                yield pickled_packet(unit, SUMMARY, UnitSummary(error=error))
            else:
                yield from packets_of(unit, table, originals=_packed(_records_among(rows, table)))

    packets = made_from(positional, read).persist(StorageLevel.DISK_ONLY)
    summaries = summaries_in(packets)
    rows = 0
    for summary in summaries.values():
        if error := summary.error:
            packets.unpersist()
            raise InputError(error.cause, replace(_PLACE, line=rows + (error.place.line or 1)))
        summary.row_shift = rows
        rows += summary.rows
    shape = united([summary.table.shape for summary in summaries.values()] or [empty.shape])
    deletions = deletions_in(summaries.values(), shape)
    counted = {"deletions": len(deletions)} if deletions else {}
    whole = replace(empty, shape=shape, reading={"format": "frame", **counted}, deletions=deletions)
    return whole, blocks_of(packets, summaries, shape)


def frames_of(
    results: ScoredBlocks,
    original: StructType,
    kept: Sequence[int],
    added: Mapping[str, pl.DataType],
    as_checked: Callable[[pl.Series], pl.Series],
) -> list[DataFrame]:
    """Give the passed and the quarantined rows, with the `kept` and the `added` columns."""
    types = [original[position].dataType for position in kept] + list(map(_type, added.values()))
    names = [original[position].name for position in kept] + list(added)
    schema = StructType()
    for position, kind in enumerate(types):
        schema.add(_positional(position), kind)

    def checked(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        found = as_checked(sent := pl.Series(name, column))
        if found is sent:
            return column
        return found.to_arrow(compat_level=pl.CompatLevel.oldest()).cast(column.type)

    def with_verdict(passed: bool) -> DataFrame:
        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for data in (data for batch in batches for data in batch["data"].to_pylist()):
                block: TaggedBlock = unpickled(data)
                originals = pa.ipc.open_stream(block.originals).read_all().select(kept)
                additions = unpacked(block.additions)
                wanted = (additions.to_series(-1) == passed).to_arrow()
                own = map(checked, names, originals.columns) if passed else originals.columns
                columns = [*own, *_as_arrow(additions[:, :-1])]
                yield from pa.table(columns, schema.names).filter(wanted).to_batches()

        return map_in_arrow(results.blocks, rows, schema).toDF(*names)

    return [with_verdict(True), with_verdict(False)]


def _table(rows: pa.Table, names: Sequence[str]) -> Table:
    frame = pl.DataFrame(rows)
    frame.columns = list(names)
    table = with_deletions_apart(table_of_frame(frame.lazy(), _PLACE), _PLACE.file)
    # A block's originals must hold the same rows as its one batch.
    return replace(table, parts=lambda keys: [pl.concat(table.parts(keys))])


def _records_among(rows: pa.Table, table: Table) -> pa.Table:
    if table.deletions is None:
        return rows
    records = pl.int_range(len(rows) - len(table.deletions), eager=True)
    return rows.take(table.positions(records).to_arrow())


def _packed(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_stream(sink, rows.schema, options=options) as stream:
        stream.write_table(rows)
    return bytes(sink.getvalue())


def _as_arrow(frame: pl.DataFrame) -> list[pa.Array]:
    """Give the columns in the narrow layouts of text and lists, which Spark takes."""
    narrow = {pl.String(): pa.string(), pl.List(pl.String): pa.list_(pa.string())}
    arrays = [(each.to_arrow(), narrow.get(each.dtype)) for each in frame]
    return [array if kind is None else array.cast(kind) for array, kind in arrays]


def _type(dtype: pl.DataType) -> DataType:
    if isinstance(dtype, pl.List):
        return ArrayType(StringType())
    return _TYPES.get(dtype.base_type(), StringType())


def _positional(position: int) -> str:
    """Name a column by its position, since Spark stumbles over a name such as `a.b`."""
    return f"c{position}"
