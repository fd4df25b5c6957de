"""All that FCD hands to Spark is packets: two numbers to sort them by, and bytes."""

import gc
import io
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame

from fcd import __version__
from fcd.errors import FcdError
from fcd.spark.session import ignore_warning_about_pandas

SCHEMA = "key long, kind long, data binary"

_ARROW_SCHEMA = pa.schema({"key": pa.int64(), "kind": pa.int64(), "data": pa.binary()})
_BYTES_AT_ONCE = 2**22
_VERSIONS = f"FCD {__version__} and Polars {pl.__version__}"


class Packet(NamedTuple):
    key: int
    kind: int
    data: bytes


def mapped(frame: DataFrame, work: Callable[[Iterator[Packet]], Iterable[Packet]]) -> DataFrame:
    """`work` gets a partition's packets in order."""

    def of_packets(batches: Iterator[pa.RecordBatch]) -> Iterable[Packet]:
        return work(Packet(**row) for batch in batches for row in batch.to_pylist())

    return made_from(frame, of_packets)


def made_from(
    frame: DataFrame, work: Callable[[Iterator[pa.RecordBatch]], Iterable[Packet]]
) -> DataFrame:
    drivers_versions = _VERSIONS

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _refuse_other_versions(drivers_versions)
        _spare_the_collector()
        return _as_batches(work(iter(batches)))

    return map_in_arrow(frame, run, SCHEMA)


def map_in_arrow(frame: DataFrame, work: Any, schema: Any) -> DataFrame:
    with warnings.catch_warnings():
        ignore_warning_about_pandas()
        return frame.mapInArrow(work, schema)


def packed(frame: pl.DataFrame) -> bytes:
    encoded = io.BytesIO()
    frame.rechunk().write_ipc_stream(
        encoded, compression="lz4", compat_level=pl.CompatLevel.oldest()
    )
    return encoded.getvalue()


def unpacked(data: bytes, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_ipc_stream(data, columns=columns)


def note(key: int, kind: int, content: object) -> Packet:
    """A packet that holds any Python object."""
    return Packet(key, kind, pickle.dumps(content))


def content_of(data: bytes) -> Any:
    """Of a note, which only this job's own tasks can have written."""
    return pickle.loads(data)


def _refuse_other_versions(drivers: str) -> None:
    """Records meet by Polars' hash of their keys, which differs between its versions."""
    if drivers != _VERSIONS:
        raise FcdError(f"an executor has {_VERSIONS}, but the driver {drivers}; install the same")


@cache
def _spare_the_collector() -> None:
    """Spark collects garbage after every task, and would each time walk all that is imported."""
    gc.freeze()


def _as_batches(packets: Iterable[Packet]) -> Iterator[pa.RecordBatch]:
    waiting: list[dict[str, Any]] = []
    size = 0
    for packet in packets:
        waiting.append(packet._asdict())
        size += len(packet.data)
        if size >= _BYTES_AT_ONCE:
            yield pa.RecordBatch.from_pylist(waiting, _ARROW_SCHEMA)
            waiting, size = [], 0
    if waiting:
        yield pa.RecordBatch.from_pylist(waiting, _ARROW_SCHEMA)
