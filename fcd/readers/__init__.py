"""The one reading layer. A new format is one module here, and one line in `READERS`."""

import re
from collections.abc import Callable
from importlib import import_module

from fcd.errors import InputError, suggest
from fcd.readers.no_tables import refuse_if_no_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.deletions import with_deletions_apart
from fcd.tables.table import Table

_WORKBOOKS = ("xlsx", "xls", "ods")
_ZIP = b"PK\x03\x04"
# A compound document, and the bare records of Excel 2 to 8.
_XLS = re.compile(rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04\x06\x08\x10]\x00..\x10\x00", re.S)

# Modules are loaded on use: lxml and SQLAlchemy would slow every small run.
READERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "csv": ("fcd.readers.delimited", (".csv", ".tsv", ".tab", ".psv")),
    "json": ("fcd.readers.json.records", (".json", ".jsonl", ".ndjson")),
    "parquet": ("fcd.readers.parquet", (".parquet", ".pq")),
    "xml": ("fcd.readers.xml.files", (".xml",)),
    # Only its content tells a workbook: many programs name their delimited text `.xls`.
    **dict.fromkeys(_WORKBOOKS, ("fcd.readers.workbook", ())),
}

# The formats that each of these options applies to.
_APPLIES_TO = {
    "encoding": ("csv", "json", "xml", "parquet", "sql"),
    "delimiter": ("csv",),
    "quote": ("csv",),
    "escape": ("csv",),
    "short_rows": ("csv",),
    "header_row": ("csv", *_WORKBOOKS),
    "columns": ("csv", *_WORKBOOKS),
    "sheet": _WORKBOOKS,
    "record": ("json", "xml"),
}


def read_table(source: Source, options: ReadOptions | None = None) -> Table:
    """Read a file through, so that any fault in it is raised here, and return its records."""
    options = options or ReadOptions()
    name = options.format or detect_format(source, options)
    if name not in READERS:
        raise InputError(f"unknown input format '{name}'{suggest(name, READERS)}")
    read: Callable[[Source, ReadOptions], Table] = import_module(READERS[name][0]).read
    return finished(read(source, options), name, source, options)


def finished(table: Table, name: str, source: Source, options: ReadOptions) -> Table:
    """Do what is the same for the table of every reader."""
    table = with_deletions_apart(table, source.name)
    table.reading = {"format": name, **table.reading}
    if source.is_compressed:
        table.reading["compression"] = "gzip"
    table.warnings += map(source.place.describe, ignored_options(name, options))
    return table


def ignored_options(name: str, options: ReadOptions) -> list[str]:
    return [
        f"--{option.replace('_', '-')} is ignored: it does not apply to {name} input"
        for option, formats in _APPLIES_TO.items()
        if name not in formats and getattr(options, option) not in (None, ())
    ]


def detect_format(source: Source, options: ReadOptions) -> str:
    head = source.head(4096)
    if head.startswith(_ZIP):
        return "ods" if b"opendocument" in head[:128] else "xlsx"
    if _XLS.match(head):
        return "xls"
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    refuse_if_no_table(head, start, source)
    for name, (_module, suffixes) in READERS.items():
        if source.suffix in suffixes:
            return name
    if options.columns or {options.delimiter, options.quote, options.escape} != {None}:
        return "csv"
    if start.startswith(b"<"):
        return "xml"
    return "json" if start.lstrip(b"[ \t\r\n").startswith(b"{") else "csv"
