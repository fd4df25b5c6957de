"""Whatever a program holds its records in becomes a file that FCD reads, with options for that."""

import io
import json
import math
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol, TypedDict
from uuid import UUID

import polars as pl

from fcd.errors import InputError, Place, suggest
from fcd.messages.model import Message, MessageType
from fcd.tables.cells import record_of
from fcd.tables.collector import Collector
from icsapi.errors import Refused


class ArrowTable(Protocol):
    """An Arrow table is anything that hands out Arrow batches, such as a pandas frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class Stored:
    """`Stored` names a file, a folder or a glob, relative to your own folder of FCD's store."""

    path: str


@dataclass(frozen=True)
class Sql:
    """`Sql` names a table, a view or a query. The client reads it; FCD learns only its address."""

    url: str = field(repr=False)
    table: str | None = None
    query: str | None = None


Records = (
    Stored
    | Sql
    | Iterable[Mapping[str, Any]]
    | str
    | os.PathLike[str]
    | pl.DataFrame
    | pl.LazyFrame
    | ArrowTable
)

_IN_MEMORY_RECORDS = 10_000


@contextmanager
def as_file(
    records: Records, encoding: str | None = None
) -> Iterator[tuple[str, IO[bytes], str | None]]:
    """Yield a name, the content, and its format unless FCD is to detect it.

    `encoding` is that of a database's text.
    """
    if isinstance(records, Stored):
        yield records.path, io.BytesIO(), None
        return
    if isinstance(records, Sql):
        with tempfile.TemporaryFile() as selected:
            yield _write_selection(records, encoding, selected), selected, "xml"
        return
    if isinstance(records, str | os.PathLike):
        with _opened(Path(records)) as file:
            yield Path(records).name, file, None
        return
    held = _frame_or_list(records)
    is_small = not isinstance(held, pl.LazyFrame) and len(held) <= _IN_MEMORY_RECORDS
    with io.BytesIO() if is_small else tempfile.TemporaryFile() as copy:
        kind = _write_dicts(held, copy) if isinstance(held, list) else _write_frame(held, copy)
        yield f"records.{kind}", copy, kind


def _write_selection(sql: Sql, encoding: str | None, file: IO[bytes]) -> str:
    """Write a message, in which a number or a date keeps its reading. Return the address."""
    from fcd.messages.writer import write_message
    from fcd.readers.sql import read_database

    selection = read_database(sql.url, table=sql.table, query=sql.query, encoding=encoding)
    write_message(file, Message(MessageType.MEASURE140), selection.table)
    return selection.address


def _opened(path: Path) -> IO[bytes]:
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError("a pipe cannot be sent again; save it to a file", Place(str(path)))
        return path.open("rb")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Place(str(path))) from error


def _frame_or_list(records: Any) -> pl.DataFrame | pl.LazyFrame | list[Mapping[str, Any]]:
    if isinstance(records, pl.DataFrame | pl.LazyFrame):
        return records
    if type(records).__module__.partition(".")[0] == "pandas":
        return _of_pandas(records)
    if hasattr(records, "__arrow_c_stream__"):
        return pl.DataFrame(records)
    is_iterable = isinstance(records, Iterable) and not isinstance(records, Mapping | bytes)
    items: list[Any] = list(records) if is_iterable else [None]
    if not all(isinstance(item, Mapping) for item in items):
        raise InputError("records are a list of dicts, a file's path, or a table")
    return [{name: _as_meant(value) for name, value in item.items()} for item in items]


def _as_meant(value: Any) -> Any:
    """Undo pandas' `to_dict`, which gives NaN, NA or NaT for no value, and floats for integers."""
    if isinstance(value, float) and str(value).endswith(".0"):
        return int(value)
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def _of_pandas(frame: Any) -> pl.DataFrame | list[Mapping[str, Any]]:
    """Convert a pandas frame. A named index is data, and NaN means "missing"."""
    frame = frame.reset_index() if any(frame.index.names) else frame
    if not frame.columns.is_unique:
        raise InputError("two columns of the frame have one name; rename one")
    with suppress(ImportError, TypeError, ValueError):  # no pyarrow, or a column of mixed types
        typed = pl.from_pandas(frame)
        # Polars takes a UUID for bytes.
        binary = (frame.iloc[:, at] for at, kind in enumerate(typed.dtypes) if kind == pl.Binary)
        if not any(isinstance(value, UUID) for column in binary for value in column):
            return typed
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _write_frame(frame: pl.DataFrame | pl.LazyFrame, file: IO[bytes]) -> str:
    try:
        if isinstance(frame, pl.LazyFrame):
            frame.sink_parquet(file)
        else:
            frame.rechunk().write_parquet(file)  # so that equal frames give equal bytes
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the table cannot be sent: {str(error).splitlines()[0]}") from error
    return "parquet"


def _write_dicts(records: list[Mapping[str, Any]], file: IO[bytes]) -> str:
    try:
        file.write(b"[")
        for number, record in enumerate(records):
            file.write(f"{',' if number else ''}{json.dumps(record)}\n".encode())
        file.write(b"]")
    except TypeError:
        # As JSON text, a date or a Decimal would lose its one reading. A message keeps it.
        file.seek(0)
        file.truncate()
        write_as_message(file, Message(MessageType.MEASURE140), records)
        return "xml"
    except (ValueError, RecursionError) as error:
        raise InputError(f"the records cannot be sent: {error}") from error
    return "json"


def write_as_message(
    file: IO[bytes], message: Message, records: Iterable[Mapping[str, Any]]
) -> None:
    from fcd.messages.writer import write_message

    collector = Collector("the records")
    for number, record in enumerate(records, start=1):
        collector.add(record_of(record, Place("the records", number)))
    write_message(file, message, collector.finish())


class ReadingOptions(TypedDict, total=False):
    """The reading options say how to read a file. What is left out is detected."""

    format: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    escape: str | None
    short_rows: bool | None
    header_row: int | None
    columns: Sequence[str] | None
    sheet: str | int | None
    record: str | None


class AnswerOptions(ReadingOptions, total=False):
    feed: str | None
    provenance: list[dict[str, Any]] | None
    """This is the provenance of a result that is passed on."""


class PublishOptions(AnswerOptions, total=False):
    request_id: str | None
    snapshot: bool | None
    """On a snapshot feed, this says whether these are all your records, or only some."""


def refuse_unknown(options: Mapping[str, object]) -> None:
    known = PublishOptions.__annotations__
    for name in options:
        if name not in known:
            raise Refused(f"unknown option '{name}'{suggest(name, known)}", "unusable")
