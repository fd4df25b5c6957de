"""Every file is read through `read_table`.

Each input format is a reader in this package, an `InputFormat` here, and an entry point in
pyproject.toml.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import cast

import polars as pl

from fcd.errors import InputError, suggest
from fcd.readers.no_tables import refuse_if_no_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.registry import Interface, PlugIn, Registry
from fcd.tables.deletions import with_deletions_apart
from fcd.tables.table import Table

_ZIP = b"PK\x03\x04"
# A compound document, and the bare records of Excel 2 to 8.
_XLS = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00..\x10\x00", re.S)

_DELIMITED = ("encoding", "delimiter", "quote", "escape", "short_rows", "header_row", "columns")
_OPTIONS = (*_DELIMITED, "sheet", "record")


@dataclass(frozen=True)
class InputFormat:
    """An input format says how files of one kind are recognized and read."""

    read: Callable[[Source, ReadOptions], Table | pl.DataFrame | pl.LazyFrame]
    """This raises InputError for a fault in the file. It must not leave that to the batches."""
    suffixes: tuple[str, ...] = ()
    """A file whose name ends in one of these, such as `.csv`, has the format, gzipped or not."""
    options: tuple[str, ...] = ()
    """The reader heeds these fields of `ReadOptions`. A user who gives another gets a warning."""


def _read_with(module: str) -> Callable[[Source, ReadOptions], Table]:
    """Load a reader only when it is used: lxml and its like would slow every small run."""
    return lambda source, options: import_module(module).read(source, options)


CSV = InputFormat(_read_with("fcd.readers.delimited"), (".csv", ".tsv", ".tab", ".psv"), _DELIMITED)
JSON = InputFormat(
    _read_with("fcd.readers.json.records"), (".json", ".jsonl", ".ndjson"), ("encoding", "record")
)
PARQUET = InputFormat(_read_with("fcd.readers.parquet"), (".parquet", ".pq"), ("encoding",))
XML = InputFormat(_read_with("fcd.readers.xml.files"), (".xml",), ("encoding", "record"))
# Only its content tells a workbook: many programs name their delimited text `.xls`.
WORKBOOK = InputFormat(_read_with("fcd.readers.workbook"), (), ("header_row", "columns", "sheet"))


@cache
def _built_in_suffixes() -> dict[str, str | None]:
    """Name the format for each suffix of FCD's own. It is None where only the content tells."""
    named = {suffix: name for name in READERS.built_in for suffix in READERS[name].suffixes}
    return {**dict.fromkeys(["", ".xlsx", ".xls", ".ods"]), **named}


def _fault_of(_name: str, given: InputFormat) -> str | None:
    if not all(re.fullmatch(r"\.\w+", each) and each == each.lower() for each in given.suffixes):
        return "its suffixes must be written like ('.toml',)"
    if unknown := [option for option in given.options if option not in _OPTIONS]:
        return f"there is no reading option '{unknown[0]}'{suggest(unknown[0], _OPTIONS)}"
    taken = [suffix for suffix in given.suffixes if suffix in _built_in_suffixes()]
    return f"FCD itself reads {taken[0]}" if taken else None


def _read(
    plug_in: PlugIn, read: Callable[..., pl.LazyFrame], source: Source, options: ReadOptions
) -> Table:
    from fcd.tables.frames import table_of_frame  # most of FCD's own readers need none of it

    frame, plug_in = read(source, options), replace(plug_in, place=source.place)
    wanted = "a Polars DataFrame or LazyFrame"
    plug_in.require("its result", frame, pl.DataFrame | pl.LazyFrame, wanted)
    return table_of_frame(frame.lazy(), source.place, guard=plug_in.blamed)


READERS: Registry[InputFormat] = Registry(
    Interface(
        "fcd.input_formats", "input format", InputFormat, "read", _read, InputError, _fault_of
    )
)


def read_table(source: Source, options: ReadOptions | None = None) -> Table:
    """Read a file through, so that any fault in it is raised here, and return its records."""
    options = options or ReadOptions()
    name = options.format or detect_format(source, options)
    table = cast(Table, READERS[name].read(source, options))  # `_read` converts a plug-in's frame
    return finished(table, name, source, options)


def finished(table: Table, name: str, source: Source, options: ReadOptions) -> Table:
    """Do what is the same for the table of every reader."""
    table = table if options.keeps_deletions else with_deletions_apart(table, source.name)
    table.reading = {"format": name, **table.reading}
    if source.is_compressed:
        table.reading["compression"] = "gzip"
    table.warnings += map(source.place.describe, ignored_options(name, options))
    return table


def ignored_options(name: str, options: ReadOptions) -> list[str]:
    """Warn of each option that is given in vain. The name is a format's, or `sql`."""
    heeded = ("encoding",) if name == "sql" else READERS[name].options
    return [
        f"--{option.replace('_', '-')} is ignored: it does not apply to {name} input"
        for option in _OPTIONS
        if option not in heeded and getattr(options, option) not in (None, ())
    ]


def plug_in_format(source: Source) -> str | None:
    """Name the plug-in that reads files with the source's suffix, if one does."""
    suffix = source.suffix
    if suffix in _built_in_suffixes():
        return None
    names = [name for name in READERS if suffix in READERS[name].suffixes]
    if names[1:]:
        cause = f"the input formats {' and '.join(names)} all read {suffix}; name the one to use"
        raise InputError(cause, source.place)
    if not names and suffix[1:] in READERS:
        READERS.find(suffix[1:], source.place)  # or a broken plug-in's file would be read as CSV
    return names[0] if names else None


def detect_format(source: Source, options: ReadOptions) -> str:
    """Name the format. A plug-in's suffix goes first, since its files may be ZIP or markup."""
    head = source.head(4096)
    if name := plug_in_format(source):
        return name
    if head.startswith(_ZIP):
        return "ods" if b"opendocument" in head[:128] else "xlsx"
    if _XLS.match(head):
        return "xls"
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    refuse_if_no_table(head, start, source)
    if name := _built_in_suffixes().get(source.suffix):
        return name
    if options.columns or {options.delimiter, options.quote, options.escape} != {None}:
        return "csv"
    if start.startswith(b"<"):
        return "xml"
    return "json" if start.lstrip(b"[ \t\r\n").startswith(b"{") else "csv"
